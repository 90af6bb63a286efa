"""Results and comparisons as the rows of `--json`."""

from dataclasses import asdict
from typing import Any

from kshot.results.comparison import SETUP, Comparison, Performance
from kshot.results.records import MethodFacts, Result

JsonRow = dict[str, Any]


def setup(result: Result) -> JsonRow:
    """What tells a run's results apart where it has several models or system prompts."""
    return {"model": result.protocol.model, "system": result.protocol.system}


def result(result: Result) -> JsonRow:
    metric, score = next(iter(result.metrics.items()))
    return {
        "task": result.task.name,
        **_method(result.method),
        "budget": result.protocol.budget,
        "seed": result.seed,
        "draw": result.draw,
        "k": result.protocol.k,
        "order": result.protocol.order,
        "scoring": result.protocol.scoring,
        "n": result.task.rows,
        "metric": metric,
        "score": score,
        "metrics": result.metrics,
        "vote": result.vote,
        "controls": result.controls,
        "counts": result.counts.model_dump(),
        "approximation": result.method.annotation.approximation if result.method.annotation else None,
    }


def summary(performance: Performance) -> JsonRow:
    controls = {name: asdict(each) for name, each in performance.control_estimates.items()}
    return {
        **names(performance),
        **asdict(performance.estimate),
        "metrics": {name: asdict(each) for name, each in performance.estimates.items()},
        "vote": controls.get("vote"),
        "controls": controls,
        "query_cost": asdict(performance.cost),
    }


def comparison(comparison: Comparison) -> JsonRow:
    """`baseline` is a retriever, or a control."""
    ours, theirs = comparison.method, comparison.baseline
    pair = {"task": ours.task, "retriever": ours.retriever, "metric": ours.metric, "annotator": ours.method.annotator}
    if ours.has_setup:
        pair |= {SETUP: ours.cell, "baseline_setup": theirs.cell}
    return pair | {"baseline": theirs.facts.get("control", theirs.retriever), **test(comparison)}


def test(comparison: Comparison) -> JsonRow:
    return {**asdict(comparison.gain), "uncorrected_p": comparison.uncorrected_p}


def names(performance: Performance) -> JsonRow:
    setup = {SETUP: performance.cell, "model": performance.result.protocol.model} if performance.has_setup else {}
    return {"task": performance.task, **_method(performance.method), **setup, "metric": performance.metric}


def _method(method: MethodFacts) -> JsonRow:
    return {"retriever": method.retriever, "ceiling": method.ceiling, "annotator": method.annotator}
