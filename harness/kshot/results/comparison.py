"""The one model of a method's result on a task, and of a comparison. Runs, analyses, boards and tuning all use it."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Self

from kshot.data.metric import Metric, Outcome
from kshot.lists import grouped, listed
from kshot.models.meter import Prices, Usage
from kshot.results.records import NO_MODEL, MethodFacts, Record, Result, Sample, Text, Textless
from kshot.results.row_scores import control_outcomes
from kshot.stats.scores import Scores, joined, scored
from kshot.stats.statistics import Difference, Estimate, compare, estimate, holm

SETUP = "setup"
"""The fact that names a model and a system prompt, in a run that has several."""


@dataclass(frozen=True)
class QueryCost:
    """The same whether the answers were computed or cached. A method's own questions to a model are included."""

    input_tokens: float  # of one query, on average
    output_tokens: float | None  # None where nothing but the sizes of prompts was counted
    estimated: bool  # the model is on a server, which did not count them all
    total: float | None  # for all these records' rows; None without prices
    per_1000_queries: float | None


def cost_of(records: Sequence[Textless]) -> QueryCost:
    """Of one record, or on average of several, such as the seeds of one method."""
    results = [record.result for record in records]
    rows = sum(result.task.rows for result in results)
    served = any(result.protocol.dtype == "server" for result in results)
    usages = [result.cost.usage for result in results if result.cost.usage is not None]
    if len(usages) < len(results):
        return QueryCost(sum(result.cost.tokens for result in results) / rows, None, served, None, None)
    usage, prices = Usage.total(usages), [result.cost.prices for result in results if result.cost.prices is not None]
    encoding = sum(result.cost.encoder_cost for result in results)
    total = sum(map(Prices.of, prices, usages)) + encoding if len(prices) == len(results) else None
    per_1000 = None if total is None else 1000 * total / rows
    return QueryCost(usage.input / rows, usage.output / rows, served and usage.estimated, total, per_1000)


@dataclass(frozen=True, eq=False)
class Performance:
    """One method on one task, over all seeds and draws. In an analysis, `cell` and `facts` say under what."""

    records: Sequence[Textless]
    metrics: Mapping[str, Scores]  # methods are compared on the first
    controls: Mapping[str, Scores] = field(default_factory=dict)  # on that metric, with no model
    cell: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Record, metrics: Sequence[Metric], cell: str = "") -> Self:
        units, answered = units_of(record), outcomes(record.samples, record.texts)
        guessed = control_outcomes(
            record.samples, answered, [text.labels or text.demo_targets for text in record.texts]
        )
        controls = {name: scored(metrics[0], guesses, units) for name, guesses in guessed.items()}
        return cls([record], {metric.name: scored(metric, answered, units) for metric in metrics}, controls, cell)

    @property
    def whole(self) -> list[Record]:
        """The records with their texts. A submission has none."""
        return [each for each in self.records if isinstance(each, Record)]

    @property
    def result(self) -> Result:
        """As under the first seed."""
        return self.records[0].result

    @property
    def task(self) -> str:
        return self.result.task.name

    @property
    def kind(self) -> str:
        """Tasks of two kinds are never averaged. Multiple choice counts as classification."""
        return "generation" if self.result.task.kind == "generation" else "classification"

    @property
    def method(self) -> MethodFacts:
        return self.result.method

    @property
    def retriever(self) -> str:
        return self.method.retriever

    @property
    def has_setup(self) -> bool:
        """Whether its cell names a model and a system prompt, in a run that has several."""
        return SETUP in self.facts

    @property
    def without_model(self) -> str | None:
        """The control that gave every answer, in the run of a selector that needs no language model."""
        selector = self.result.selector
        return selector.control if selector and self.result.protocol.model == NO_MODEL else None

    @property
    def name(self) -> str:
        if self.without_model:
            return self.without_model
        return self.retriever + " (ceiling)" * self.method.ceiling + f" ({self.cell})" * self.has_setup

    @property
    def metric(self) -> str:
        return next(iter(self.metrics))

    @property
    def scores(self) -> Scores:
        return self.metrics[self.metric]

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {name: estimate(scores) for name, scores in self.metrics.items()}

    @property
    def estimate(self) -> Estimate:
        return self.estimates[self.metric]

    @cached_property
    def control_estimates(self) -> dict[str, Estimate]:
        return {name: estimate(scores) for name, scores in self.controls.items()}

    @property
    def demos(self) -> float:
        return self.mean(lambda result: result.counts.mean_demos)

    @property
    def tokens(self) -> float:
        """The mean size of a prompt, with the room for its answer."""
        return self.mean(lambda result: result.cost.tokens / result.task.rows)

    @property
    def cost(self) -> QueryCost:
        return cost_of(self.records)

    def mean(self, of: Callable[[Result], float]) -> float:
        return fmean(of(record.result) for record in self.records)

    def control(self, name: str) -> Self:
        """The control as a method of its own, to compare with."""
        return replace(self, metrics={self.metric: self.controls[name]}, controls={}, facts={"control": name})


Tasks = Performance | Sequence[Performance]
"""One method on one task, or on several, whose mean is then meant."""
Pair = tuple[Tasks, Tasks]
"""A method, and the one that it is measured against."""


@dataclass(frozen=True)
class Comparison:
    """`gain.p` is corrected by Holm's method."""

    ours: list[Performance]  # one for each task
    theirs: list[Performance]
    gain: Difference
    uncorrected_p: float

    @property
    def method(self) -> Performance:
        """On the first task."""
        return self.ours[0]

    @property
    def baseline(self) -> Performance:
        return self.theirs[0]


def together(parts: Sequence[Performance]) -> Performance:
    """Of one method's seeds and draws."""
    records, first = [record for part in parts for record in part.records], parts[0]
    labelled = [each.method.annotation for record in records if (each := record.result).counts.mean_demos]
    annotations = [frozenset(each.chosen) for each in labelled if each] if len(labelled) == len(records) else []
    metrics = {name: joined([part.metrics[name] for part in parts], annotations) for name in first.metrics}
    shared = [name for name in first.controls if all(name in part.controls for part in parts)]
    controls = {name: joined([part.controls[name] for part in parts], annotations) for name in shared}
    return replace(first, records=records, metrics=metrics, controls=controls)


def by_method(parts: Iterable[Performance]) -> list[Performance]:
    methods = grouped(parts, lambda each: (each.cell, each.task, each.retriever, each.method.annotator))
    return [together(replicates) for replicates in methods.values()]


def by_task(performances: Iterable[Performance]) -> dict[str, list[Performance]]:
    return grouped(performances, lambda each: each.task)


def ranked(performances: Iterable[Performance]) -> list[Performance]:
    """Ceilings read the gold answers, so they are shown but never compared."""
    return [each for each in performances if not each.method.ceiling]


def against_first(performances: Iterable[Performance], alike: Callable[[Performance], Hashable]) -> list[Pair]:
    """Among those of a task that are `alike`, each with the first."""
    groups = [group for task in by_task(ranked(performances)).values() for group in grouped(task, alike).values()]
    return [(each, first) for first, *rest in groups for each in rest]


def against_baseline(performances: Iterable[Performance]) -> list[Pair]:
    """In each cell, each method with the first. A run's several models and system prompts have one baseline."""
    return against_first(performances, lambda performance: "" if performance.has_setup else performance.cell)


def against_controls(methods: Iterable[Tasks]) -> list[Pair]:
    """Each method that shows demonstrations, with the control that scores best. To beat that is to beat them all."""
    pairs: list[Pair] = []
    for tasks in map(listed, methods):
        shared = [name for name in tasks[0].controls if all(name in each.controls for each in tasks)]
        if shared and ranked(tasks) and any(each.demos for each in tasks):
            means = {name: fmean(each.controls[name].rows.mean() for each in tasks) for name in shared}
            pairs.append((tasks, [each.control(max(means, key=means.__getitem__)) for each in tasks]))
    return pairs


def compared(*questions: Sequence[Pair]) -> list[list[Comparison]]:
    """Each question's comparisons, corrected for those of all the questions. A withheld test is none."""
    pairs = [(listed(ours), listed(theirs)) for question in questions for ours, theirs in question]
    gains = [compare(*([each.scores for each in side] for side in pair)) for pair in pairs]
    corrected = iter(holm([gain.p for gain in gains if not gain.withheld]))
    comparisons = (
        Comparison(*pair, gain if gain.withheld else replace(gain, p=next(corrected)), gain.p)
        for pair, gain in zip(pairs, gains, strict=True)
    )
    return [[next(comparisons) for _ in question] for question in questions]


def one_label_share(records: Iterable[Textless]) -> float | None:
    """Of the prompts, in the records that count those which show only one label."""
    results = [record.result for record in records]
    shares = [each.counts.one_label / each.task.rows for each in results if each.counts.one_label is not None]
    return fmean(shares) if shares else None


def outcomes(samples: Sequence[Sample], texts: Sequence[Text]) -> list[Outcome]:
    return [
        Outcome(sample.prediction(text.labels), tuple(text.references), text.input)
        for sample, text in zip(samples, texts, strict=True)
    ]


def units_of(record: Record) -> list[Hashable]:
    """A partial record has none, and no groups."""
    rows = zip(record.samples, record.texts, strict=True)
    return [(text.input, *text.labels) if sample.unit is None else sample.unit for sample, text in rows]
