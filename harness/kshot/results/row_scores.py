"""A record's scores by row. It keeps those of a user's code or a judge, since opening it must run neither."""

from collections.abc import Sequence

from kshot.data.metric import Metric, Outcome, Recorded, is_built_in, names_code
from kshot.results.records import Sample, Textless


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
