"""The race's winner and its rivals on the rows that measure them, and the frontier of score against cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kshot.evaluation.trials import Trial
from kshot.results.comparison import Performance, compared
from kshot.stats.scores import Scores
from kshot.stats.statistics import Difference, compare, estimate
from kshot.tuning.candidates import Option, scores_of
from kshot.tuning.race import mean, out_of_fold
from kshot.tuning.stored import Described, LabelRecall, Latency, Measured


@dataclass(frozen=True, eq=False)
class Finalist:
    """An option with the trial that has its rows. A `rival` is tested against the choice, and may overrule it."""

    option: Option
    trial: Trial
    setup: str = ""
    latency: Latency | None = None
    faulty_replies: int = 0
    rival: bool = True

    @property
    def scores(self) -> Scores:
        return self.option.scores

    @property
    def cost(self) -> float:
        return self.option.cost

    @property
    def described(self) -> Described:
        return Described.of(self.option.pipeline, self.option.share, self.setup)


def upheld(winner: Finalist, finalists: Sequence[Finalist], tolerance: float) -> Finalist:
    """The race's winner, unless a rival is significantly ahead of it by more than the tolerance; then the best such."""
    rivals = [finalist for finalist in finalists if finalist.rival and finalist is not winner]
    gains = zip(rivals, _gains(winner, rivals), strict=True)
    leads = {rival: -gain.difference for rival, gain in gains if gain.significant and -gain.difference > tolerance}
    return max(leads, key=leads.__getitem__, default=winner)


def cross_validated(chosen: Finalist, finalists: Sequence[Finalist], tolerance: float) -> Finalist:
    """The choice, with each fold's answers from the finalist that the other folds choose."""
    options = [finalists[position].option for position in out_of_fold(finalists, tolerance)]
    answers = [option.answers[row] for row, option in enumerate(options)]
    asked = [option.asked[row] for row, option in enumerate(options)]
    option = replace(chosen.option, answers=answers, scores=scores_of(chosen.trial, answers), asked_rows=asked)
    return replace(chosen, option=option)


def measured(chosen: Finalist, finalists: Sequence[Finalist]) -> list[Measured]:
    """The choice, and then its rivals."""
    rivals = [finalist for finalist in finalists if finalist.rival and finalist is not chosen]
    return [_measured(chosen, None), *map(_measured, rivals, _gains(chosen, rivals))]


def frontier(chosen: Finalist, finalists: Sequence[Finalist]) -> list[Measured]:
    """Each scores more than any that costs less. The choice is among them if it merely ties."""
    kept: list[Finalist] = []
    for finalist in sorted(finalists, key=lambda finalist: (finalist.cost, -mean(finalist), finalist is not chosen)):
        if not kept or mean(finalist) > mean(kept[-1]) or (finalist is chosen and mean(chosen) == mean(kept[-1])):
            kept.append(finalist)
    return [_measured(point, None if point is chosen else compare(chosen.scores, point.scores)) for point in kept]


def _gains(chosen: Finalist, rivals: Sequence[Finalist]) -> list[Difference]:
    """With Holm's correction."""
    ours, *theirs = (Performance([], {"": finalist.scores}) for finalist in (chosen, *rivals))
    (comparisons,) = compared([(ours, rival) for rival in theirs])
    return [comparison.gain for comparison in comparisons]


def _measured(finalist: Finalist, gain: Difference | None) -> Measured:
    option = finalist.option
    return Measured(
        **dict(finalist.described),
        estimate=estimate(option.scores),
        tokens_per_query=option.tokens,
        cost_per_1000_queries=None if option.money is None else 1000 * option.money,
        faulty_replies=finalist.faulty_replies,
        worst_label=_worst_label(finalist),
        latency=finalist.latency,
        gain=gain,
    )


def _worst_label(finalist: Finalist) -> LabelRecall | None:
    """In classification, the label with the lowest recall."""
    task = finalist.trial.task
    if task.definition.kind != "classification":
        return None
    golds = [row.references[0] for row in task.rows]
    rows = Counter(golds)
    found = Counter(gold for gold, answer in zip(golds, finalist.option.answers, strict=True) if gold == answer)
    label = min(sorted(rows), key=lambda label: (found[label] / rows[label], rows[label]))
    unmeasured = sorted({demo.target for demo in task.pool} - set(rows))
    return LabelRecall(label=label, found=found[label], rows=rows[label], unmeasured=unmeasured)
