"""What a record keeps by row, beside the model's answers: its controls' guesses, and scores by code or a judge.

Those scores are kept because opening a record must run no code and ask no judge.
"""

from collections.abc import Sequence
from dataclasses import replace

from kshot.data.metric import Metric, Outcome, Recorded, names_code
from kshot.predictor import CONTROLS, VOTE
from kshot.results.records import Result, Sample, Textless
from kshot.tasks.metrics import is_built_in


def with_scores(samples: Sequence[Sample], metrics: Sequence[Metric], outcomes: Sequence[Outcome]) -> list[Sample]:
    kept = {each.name: scores for each in metrics if isinstance(each, Recorded) and (scores := each.scores(outcomes))}
    return [
        sample.model_copy(update={"scores": {name: scores[at] for name, scores in kept.items()}})
        for at, sample in enumerate(samples)
    ]


def metric_facts(metrics: Sequence[Metric]) -> dict[str, dict[str, str]]:
    return {each.name: dict(each.facts) for each in metrics if isinstance(each, Recorded) and each.facts}


def stored_scores(record: Textless, name: str) -> list[float] | None:
    """None for a built-in metric, whatever the record says, so that it is always computed again."""
    if is_built_in(name) or not record.samples or not all(name in sample.scores for sample in record.samples):
        return None
    return [sample.scores[name] for sample in record.samples]


def loadable(record: Textless, trust_code: bool) -> list[str]:
    """The record's metrics that may be computed again. A judge is never among them."""
    return [name for name in record.result.metrics if is_built_in(name) or (trust_code and names_code(name))]


def stored_controls(result: Result) -> dict[str, float]:
    """The scores that a record states, the vote's among them."""
    return result.controls | ({} if result.vote is None else {VOTE: result.vote})


def control_outcomes(
    samples: Sequence[Sample], outcomes: Sequence[Outcome], among: Sequence[Sequence[str]]
) -> dict[str, list[Outcome]]:
    """For each control that the samples have, the vote too, the model's `outcomes` with the control's guesses.

    `among` has each row's labels or, in generation, its demonstrations' answers in prompt order. Where a row has no
    demonstration to vote or to copy, the guess is empty.
    """
    rows = []
    for sample, answers in zip(samples, among, strict=True):
        positions = sample.controls | ({} if sample.vote is None else {VOTE: sample.vote})
        rows.append(sample.guessed | {name: answers[position] for name, position in positions.items()})
    return {
        name: [replace(outcome, prediction=row.get(name, "")) for row, outcome in zip(rows, outcomes, strict=True)]
        for name in CONTROLS
        if any(name in row for row in rows)
    }
