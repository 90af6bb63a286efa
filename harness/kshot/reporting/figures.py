"""Scores as every table shows them, out of 100, and what a reader must know of them, in the same words everywhere."""

from collections.abc import Iterable, Iterator, Sequence

from kshot.predictor import CONTROLS
from kshot.results.comparison import Comparison, Performance, QueryCost
from kshot.stats.scores import effective_sizes
from kshot.stats.statistics import Difference, Estimate

MISSING = "-"


def points(score: float, sign: str = "") -> str:
    """Rounded twice, so that a score that ends in 5 shows alike whatever the order in which it was summed."""
    return f"{round(100 * score, 8):{sign}z.1f}"


def with_interval(score: Estimate) -> str:
    return points(score.score) + f" [{points(score.low)}, {points(score.high)}]" * (not score.withheld)


def difference(gain: Difference) -> str:
    interval = f" [{points(gain.low, '+')}, {points(gain.high, '+')}]"
    return points(gain.difference, "+") + interval * (not gain.withheld)


def p_value(gain: Difference) -> str:
    return MISSING if gain.withheld else "<0.001" if gain.p < 0.001 else f"{gain.p:.3f}"


def tokens_read(cost: QueryCost) -> str:
    return "~" * cost.estimated + f"{cost.input_tokens:,.0f}"


def demos(mean: float) -> str:
    return f"{mean:.1f}".removesuffix(".0")


def interval_caveats(performances: Sequence[Performance], comparisons: Iterable[Comparison]) -> Iterator[str]:
    """Each that applies, once."""
    lines = []
    for each in performances:
        rows, worth = len(each.scores.units), round(effective_sizes(each.scores.units).sum())
        if worth < rows:
            lines.append(f"{each.task}: the {rows:,} rows count as {worth:,}, since some share an input or a group.")
        for name, scores in each.metrics.items():
            if scores.withheld and not any(line.startswith(f"{each.task}: {name} ") for line in lines):
                lines.append(f"{each.task}: {name} has no interval: {scores.withheld}.")
    annotations = [len(set(each.scores.annotations)) for each in performances]
    if max(annotations, default=0) > 1:
        lines.append("Intervals and p cover the luck of an annotation, where it was repeated.")
    if 1 in annotations:
        lines.append("A score from one annotation holds for the rows that it labelled: its luck is in no interval.")
    lines += [f"Annotators are not tested: {each.gain.withheld}." for each in comparisons if each.gain.withheld]
    yield from dict.fromkeys(lines)


def control_caveats(names: Iterable[str]) -> Iterator[str]:
    present = set(names)
    if explained := [f"{name}: {meaning}" for name, meaning in CONTROLS.items() if name in present]:
        yield f"With no model, {'; '.join(explained)}."
