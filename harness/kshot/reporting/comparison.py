"""A run as tables, with sentences for what the numbers could be mistaken to say."""

from collections.abc import Iterator, Sequence

from kshot.models.meter import amount
from kshot.predictor import CONTROLS
from kshot.reporting import figures
from kshot.reporting.blocks import Block, Table, Words
from kshot.reporting.figures import MISSING, control_caveats, interval_caveats, points, with_interval
from kshot.results.comparison import Comparison, Performance, by_task


def blocks(
    performances: Sequence[Performance], gains: Sequence[Comparison], over_controls: Sequence[Comparison]
) -> Iterator[Block]:
    for task, given in by_task(performances).items():
        shown = sorted(given, key=lambda each: each.method.ceiling)
        tested, controlled = ([each for each in some if each.method.task == task] for some in (gains, over_controls))
        named_by = len(_method(shown[0]))
        yield from _heading(shown)
        yield Table.of([_method(each) | _scores(each, shown, tested) for each in shown], named_by)
        if len(shown[0].metrics) > 1:
            yield Table.of([_method(each) | _other_metrics(each) for each in shown], named_by)
        if controlled:
            absent = {name: MISSING for name in CONTROLS if any(name in each.method.controls for each in controlled)}
            yield Table.of([_method(each.method) | absent | against_control(each) for each in controlled], named_by)
        if shown[0].result.cost.usage:
            yield Table.of([_method(each) | _costs(each) for each in shown], named_by)
        if sentences := list(_sentences(shown, tested, controlled)):
            yield Words("\n".join(sentences) + "\n")
    yield Words("\n".join(_legend(performances, gains, over_controls)), "dim")


def against_control(comparison: Comparison) -> dict[str, str]:
    return {
        **{name: points(each.score) for name, each in comparison.method.control_estimates.items()},
        "model - best": figures.difference(comparison.gain),
        "p": figures.p_value(comparison.gain),
    }


def _heading(shown: Sequence[Performance]) -> Iterator[Words]:
    first, task = shown[0], shown[0].result.task
    yield Words(f"{task.name}: {task.rows:,} rows, a pool of {task.pool_size:,} ({task.source} data)", "bold")
    others = [_conditions(performance) for performance in shown if performance.has_setup]
    yield Words(", ".join(part for part in _conditions(first) if all(part in other for other in others)))


def _conditions(first: Performance) -> list[str]:
    if first.without_model:
        return ["no language model"]
    task, protocol = first.result.task, first.result.protocol
    seeds, draws = (len({getattr(each.result, name) for each in first.records}) for name in ("seed", "draw"))
    return [
        protocol.model + (" (chat)" if protocol.chat_template else ""),
        f"k = {protocol.k}",
        *([f"{protocol.budget:,} rows labelled"] if protocol.budget else []),
        protocol.order,
        f"{protocol.scoring} scoring"
        if task.kind != "generation"
        else "sampled"
        if first.result.sampled
        else "greedy decoding",
        *(["a system prompt"] if protocol.system else []),
        *([f"labels {'described' if protocol.label_descriptions else 'listed'}"] if protocol.list_labels else []),
        *(["only those that are shown"] if protocol.shortlist else []),
        *([f"a request with {', '.join(protocol.request)}"] if protocol.request else []),
        *([f"mean of {seeds} seeds"] if seeds > 1 else []),
        *([f"{draws} draws of the pool"] if draws > 1 else []),
    ]


def _method(performance: Performance) -> dict[str, str]:
    annotator = {"annotator": _annotator(performance)} if performance.method.annotation else {}
    return {"retriever": performance.name, **annotator}


def _annotator(performance: Performance) -> str:
    annotation = performance.method.annotation
    assert annotation is not None  # a budget holds for the whole run
    return "its own" if annotation.origin == "own" else annotation.annotator


def _scores(performance: Performance, shown: Sequence[Performance], gains: Sequence[Comparison]) -> dict[str, str]:
    cells = {"demos": figures.demos(performance.demos), performance.metric: with_interval(performance.estimate)}
    if any("vote" in each.controls for each in shown):
        vote = performance.control_estimates.get("vote")
        cells["vote"] = points(vote.score) if vote else MISSING
    if gain := next((each.gain for each in gains if each.method is performance), None):
        return cells | {"difference": figures.difference(gain), "p": figures.p_value(gain)}
    return cells | ({"difference": "baseline"} if gains and performance is shown[0] else {})


def _other_metrics(performance: Performance) -> dict[str, str]:
    return {name: with_interval(each) for name, each in list(performance.estimates.items())[1:]}


def _costs(performance: Performance) -> dict[str, str]:
    cost = performance.cost
    mark = "~" * cost.estimated
    cells = {"tokens read": figures.tokens_read(cost), "written": f"{mark}{cost.output_tokens:,.1f}"}
    if cost.total is None or cost.per_1000_queries is None:
        return cells
    return cells | {"cost": mark + amount(cost.total), "per 1,000 queries": mark + amount(cost.per_1000_queries)}


def _sentences(
    shown: Sequence[Performance], gains: Sequence[Comparison], over_controls: Sequence[Comparison]
) -> Iterator[str]:
    def name(performance: Performance) -> str:
        if performance.has_setup:
            return performance.name
        alone = sum(other.retriever == performance.retriever for other in shown) == 1
        return performance.retriever if alone else f"{_annotator(performance)} + {performance.retriever}"

    rows = shown[0].result.task.rows
    for each in gains:
        if not (gain := each.gain).significant and not gain.withheld:
            corrected, drawn = gain.p != each.uncorrected_p, len(set(each.method.scores.annotations))
            evidence = f"{rows:,} row{'s' * (rows > 1)}" + f" and {drawn} annotations" * (drawn > 1)
            yield (
                f"{evidence} {'is' if evidence == '1 row' else 'are'} too few to tell {name(each.method)} from "
                f"{name(each.baseline)}: "
                f"the difference may be anywhere from {points(gain.low, '+')} to {points(gain.high, '+')} points"
                + (f", and is not significant{' after correction' * corrected}." if gain.low * gain.high > 0 else ".")
            )
    for control in dict.fromkeys(["vote", *(each.baseline.facts["control"] for each in over_controls)]):
        methods = (each.method for each in over_controls if control in each.method.controls)
        if idle := [name(each) for each in methods if each.control_estimates[control].score >= each.estimate.score]:
            yield f"With {', '.join(idle)}, the {control} alone scores at least as well as the model."


def _legend(
    performances: Sequence[Performance], gains: Sequence[Comparison], over_controls: Sequence[Comparison]
) -> Iterator[str]:
    yield "Scores are out of 100, with 95% intervals."
    yield from interval_caveats(performances, gains)
    yield from control_caveats(name for each in performances for name in each.controls)
    if any(each.result.cost.usage for each in performances):
        guessed = any(each.cost.estimated for each in performances)
        yield "Tokens are those of one query. Answers from the cache count as if they were asked for now."
        yield from ["~: a high estimate, as the server did not count its tokens."] * guessed
    if any(each.method.ceiling for each in performances):
        yield "ceiling: chooses with the gold answer in hand, so it is not compared with the others."
    for rival, comparisons in (("the baseline", gains), ("the best control", over_controls)):
        if count := sum(not each.gain.withheld for each in comparisons):
            correction = f", with Holm's correction for {count} comparisons" if count > 1 else ""
            yield f"p: paired by row against {rival}{correction}."
