"""Trained retrievers against the others, by how close each task is to what they were trained on."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kshot.analysis.contrasts import as_one_pair, mean_score, named, verdict_on
from kshot.analysis.study import Call, Findings, Study, two_or_more
from kshot.evaluation.ceilings import Oracle
from kshot.evaluation.runner import Runner, Variant
from kshot.lists import grouped
from kshot.models.base import Model
from kshot.reporting import fields, figures
from kshot.reporting.blocks import Mark, Panel, Table
from kshot.results.comparison import Comparison, Pair, Performance, against_baseline, by_task, compared, ranked
from kshot.results.exposure import Exposure, exposure
from kshot.stats.statistics import Difference, Estimate

_NEAR_TO_FAR: tuple[Exposure, ...] = ("seen", "related", "unseen", "unknown")


class _Group(NamedTuple):
    """The tasks whose scores may be averaged, for one pair of retrievers."""

    retriever: str
    baseline: str
    kind: str
    exposure: Exposure


class Unseen(Study):
    title = "Seen and unseen tasks"
    method = (
        "A task is seen if a checkpoint's manifest lists it, related if it shares a source corpus, a family or rows "
        "with a listed one, and otherwise unseen. For a retriever without a manifest it is unknown."
    )

    def __init__(self, call: Call) -> None:
        self.grid, self.models = call.grid(), [call.settings().model]
        names = [method.name for method in self.grid.methods if not isinstance(method, Oracle)]
        two_or_more("retriever", names, "Give an untrained and a trained one, as in -r sbert -r udr.")

    def cells(self, runner: Runner, model: Model) -> Iterator[Variant]:
        yield Variant(runner.plan(self.grid, model), "all")

    @staticmethod
    def findings(performances: Sequence[Performance]) -> Findings:
        (contrasts,) = compared([pair for own in by_task(ranked(performances)).values() for pair in _pairs(own)])
        contrasts.sort(key=lambda each: _NEAR_TO_FAR.index(exposure(each.method.result)))
        means = _means(contrasts)
        return Findings(
            tables=[_mean_table(means), _contrast_table(contrasts), _scores(performances)],
            conclusions=list(_conclusions(means)),
            panels=list(_panels(contrasts, means)),
            caption="Differences in score by task and by group of tasks, with 95% intervals.",
            comparisons=contrasts,
            details={"groups": [_mean_row(mean) for mean in means]},
        )


def _has_a_manifest(performance: Performance) -> bool:
    return bool(performance.result.method.checkpoints)


def _pairs(performances: Sequence[Performance]) -> list[Pair]:
    """Every retriever with the baseline, and each trained one with each of the untrained."""
    trained = [performance for performance in performances if _has_a_manifest(performance)]
    others = [performance for performance in performances if performance not in trained]
    pairs = [(performance, other) for performance in trained for other in others]
    return [*pairs, *(pair for pair in against_baseline(performances) if pair not in pairs and pair[::-1] not in pairs)]


def _group(contrast: Comparison) -> _Group:
    performance = contrast.method
    return _Group(performance.retriever, contrast.baseline.retriever, performance.kind, exposure(performance.result))


def _means(contrasts: Sequence[Comparison]) -> list[Comparison]:
    """Over the tasks of each group. They are of the trained retrievers; or, if none has a manifest, of all."""
    groups = grouped([each for each in contrasts if _has_a_manifest(each.method)] or contrasts, _group).values()
    return compared([as_one_pair(own) for own in groups])[0]


def _mean_row(mean: Comparison) -> dict[str, Any]:
    scores = {"score": mean_score(mean.ours).score, "baseline_score": mean_score(mean.theirs).score}
    return {**_group(mean)._asdict(), "tasks": [each.task for each in mean.ours], **scores, **fields.test(mean)}


def _test(gain: Difference) -> tuple[str, str]:
    return figures.difference(gain), figures.p_value(gain)


def _mean_table(means: Sequence[Comparison]) -> Table:
    rows = [
        [
            *(group.exposure, group.kind, named(mean.ours), group.retriever, group.baseline),
            figures.with_interval(mean_score(mean.ours)),
            *_test(mean.gain),
        ]
        for group, mean in zip(map(_group, means), means, strict=True)
    ]
    note = (
        "Each task counts once. Multiple choice counts as classification, and generation is never averaged with it. "
        f"These p-values are corrected for the {len(means)} of this table, apart from those of the single tasks."
    )
    return Table(
        ["group", "kind", "tasks", "retriever", "against", "score", "difference", "p"], rows, 5, "By group", note
    )


def _contrast_table(contrasts: Sequence[Comparison]) -> Table:
    rows = [
        [
            exposure(each.method.result),
            each.method.task,
            each.method.retriever,
            each.baseline.retriever,
            *_test(each.gain),
        ]
        for each in contrasts
    ]
    return Table(["group", "task", "retriever", "against", "difference", "p"], rows, 4, "By task")


def _scores(performances: Sequence[Performance]) -> Table:
    tasks = by_task(performances)
    rows = [[task, own[0].metric, *(figures.with_interval(p.estimate) for p in own)] for task, own in tasks.items()]
    return Table(["task", "metric", *(each.name for each in tasks[performances[0].task])], rows, 2, "Scores")


def _conclusions(means: Sequence[Comparison]) -> Iterator[str]:
    groups = grouped(means, lambda mean: _group(mean).exposure)
    for name, own in groups.items():
        gains = [
            ("{retriever} against {baseline} in {kind}".format(**_group(each)._asdict()), each.gain) for each in own
        ]
        yield from verdict_on(f"{name.capitalize()} tasks", gains)
    if "unknown" in groups:
        yield "Where no manifest tells what a retriever was trained on, a gain says nothing about new tasks."
    elif "unseen" not in groups:
        yield "No task here is unseen, so nothing follows for new tasks."
    yield (
        "The groups hold different tasks, so a gap between two groups may come from the tasks and not from the "
        "training. A manifest does not tell what the base encoder or the language model was trained on."
    )


def _panels(contrasts: Sequence[Comparison], means: Sequence[Comparison]) -> Iterator[Panel]:
    def mark(name: str, gain: Difference) -> Mark:
        return Mark(name, Estimate(gain.difference, gain.low, gain.high, gain.withheld))

    members = grouped(contrasts, _group)
    for (retriever, kind), own in grouped(means, lambda mean: (_group(mean).retriever, _group(mean).kind)).items():
        series: dict[str, list[Mark]] = {}
        for group, mean in zip(map(_group, own), own, strict=True):
            marks = series.setdefault(f"against {group.baseline}", [])
            marks += [mark(f"{group.exposure}: {each.method.task}", each.gain) for each in members[group]]
            if len(mean.ours) > 1:
                marks.append(mark(f"{group.exposure}: mean of {len(mean.ours)}", mean.gain))
        yield Panel(f"{retriever}, {kind}", "difference in points", series, zero_line=True)
