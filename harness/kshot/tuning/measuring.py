"""The race's winner and its rivals on the held-out rows, which may overrule the race."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from kshot.data.metric import Outcome
from kshot.evaluation import evaluator
from kshot.evaluation.trials import Trial
from kshot.models.base import Answer, Model, Request
from kshot.models.meter import Charge, Usage
from kshot.pipeline import Pipeline
from kshot.predictor import CLASSIFIER, MAJORITY
from kshot.results.comparison import Performance, compared, outcomes
from kshot.stats.scores import scored
from kshot.tuning.stored import Described, LabelRecall, Measured


@dataclass(frozen=True, eq=False)
class Finalist:
    """`charge` is what answering all the rows takes, without a judge's grades."""

    pipeline: Pipeline
    trial: Trial
    outcomes: list[Outcome]
    performance: Performance
    charge: Charge

    @classmethod
    def with_the_model(cls, trial: Trial, answers: Mapping[Request, Answer], model: Model) -> Self:
        record = evaluator.record_of(trial, answers, model)
        performance = Performance.of(record, trial.task.metrics, cell=f"k={trial.protocol.k}")
        charge = Charge.of(trial.usage(answers, model), model.prices).plus(evaluator.encoding(trial, model))
        return cls(record.result.pipeline, trial, outcomes(record.samples, record.texts), performance, charge)

    @classmethod
    def without_the_model(cls, pipeline: Pipeline, trial: Trial, model: Model) -> Self:
        control, metric = pipeline.control, trial.task.metrics[0]
        guessed = trial.outcomes(row[control].label if control in row else "" for row in trial.guesses())
        performance = Performance([], {metric.name: scored(metric, guessed, list(trial.task.units.values()))})
        encodes = control not in (MAJORITY, CLASSIFIER)
        return cls(pipeline, trial, guessed, performance, evaluator.encoding(trial, model) if encodes else Charge())

    @property
    def failures(self) -> int:
        """Rows that got no answer."""
        return sum(not outcome.prediction for outcome in self.outcomes)


def upheld(winner: Finalist, finalists: Sequence[Finalist], tolerance: float) -> Finalist:
    """The race's winner, unless a rival is significantly ahead of it by more than the tolerance; then the best such."""
    rivals = [finalist for finalist in finalists if finalist is not winner]
    (comparisons,) = compared([(rival.performance, winner.performance) for rival in rivals])
    leads = {
        rival: comparison.gain.difference
        for rival, comparison in zip(rivals, comparisons, strict=True)
        if comparison.gain.significant and comparison.gain.difference > tolerance
    }
    return max(leads, key=leads.__getitem__, default=winner)


def measured(choice: Finalist, finalists: Sequence[Finalist]) -> list[Measured]:
    """The choice first."""
    rivals = [finalist for finalist in finalists if finalist is not choice]
    (comparisons,) = compared([(choice.performance, rival.performance) for rival in rivals])
    priced = any(record.result.cost.prices for finalist in finalists for record in finalist.performance.records)
    found = []
    for finalist, gain in zip([choice, *rivals], [None, *(comparison.gain for comparison in comparisons)], strict=True):
        rows, (_, usage, cost) = len(finalist.outcomes), finalist.charge
        faults = [sample.fault for record in finalist.performance.records for sample in record.samples if sample.fault]
        found.append(
            Measured(
                **dict(Described.of(finalist.pipeline)),
                estimate=finalist.performance.estimate,
                tokens_per_query=(usage.input + usage.output) / rows,
                cost_per_1000_queries=1000 * cost / rows if priced or usage == Usage() else None,
                faulty_replies=len(faults),
                worst_label=_worst_label(finalist),
                gain=gain,
            )
        )
    return found


def _worst_label(finalist: Finalist) -> LabelRecall | None:
    """In classification, the label with the lowest recall."""
    if finalist.trial.task.definition.kind != "classification":
        return None
    rows = Counter(outcome.references[0] for outcome in finalist.outcomes)
    found = Counter(outcome.prediction for outcome in finalist.outcomes if outcome.prediction in outcome.references)
    label = min(sorted(rows), key=lambda label: (found[label] / rows[label], rows[label]))
    unmeasured = sorted({demo.target for demo in finalist.trial.task.pool} - set(rows))
    return LabelRecall(label=label, found=found[label], rows=rows[label], unmeasured=unmeasured)
