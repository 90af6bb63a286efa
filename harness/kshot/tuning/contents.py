"""A tuning's page: the verdict, the frontier, the race, and the rows as the choice answered them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kshot.inspection.stored import performances
from kshot.page.document import Contents, Section
from kshot.page.run import tokens_vary
from kshot.reporting.blocks import Mark, Panel, Words
from kshot.results.comparison import Performance
from kshot.results.records import Record, Sample, Text
from kshot.stats.scores import Scores
from kshot.tuning import stored, verdict
from kshot.tuning.report import facts, frontier_tables, held_out_table, race_table
from kshot.tuning.stored import ChoiceRows, Measured, TuningFile

_OF_THE_MODEL = "The errors and rows below are the model's. The choice's own answers come from the selector."
_OUT_OF_FOLD = (
    "Below, the choice answers each row as the candidate that was chosen without that row does. The prompts are those "
    "of the candidate that ships."
)


def contents(folder: Path, trust_code: bool) -> Contents | None:
    """None, if a later run has taken the folder over."""
    if not stored.is_tuning(folder):
        return None
    tuning = stored.read(folder)
    metric, measured = tuning.metric, tuning.measured
    panels = [
        Panel(metric, "with 95% intervals", {"": [Mark(candidate.name, candidate.estimate) for candidate in measured]})
    ]
    panels += _frontier_panels(tuning)
    shown, whose = performances(folder, trust_code), []
    if tuning.choice_rows:
        shown.insert(0, _of_the_choice(tuning.choice_rows, shown, tuning.choice.name))
        whose = [Words(_OUT_OF_FOLD, "dim")] if tuning.rows.cross_validated else []
    elif tuning.choice.threshold is not None:
        whose = [Words(_OF_THE_MODEL, "dim")]
    return Contents(
        "Tuning",
        tuning.task,
        verdict.sentences(tuning),
        facts(tuning),
        [
            Section("", [held_out_table(tuning), *frontier_tables(tuning)], panels),
            Section("", [race_table(tuning), *whose]),
        ],
        shown,
        tuning.cautions,
    )


def _frontier_panels(tuning: TuningFile) -> Iterator[Panel]:
    """The frontier as a curve, the choice, and any rivals that are off the curve."""
    choice, *rivals = tuning.measured
    points = [*tuning.frontier, *tuning.measured]
    priced = any(point.cost_per_1000_queries for point in points)

    def mark(point: Measured) -> Mark:
        cost = 1000 * (point.cost_per_1000_queries or 0) if priced else point.tokens_per_query
        return Mark(cost, point.estimate)

    if tokens_vary([float(mark(point).at) for point in points]):
        series = {"the frontier": list(map(mark, tuning.frontier))} if tuning.frontier else {}
        series |= {point.name: [mark(point)] for point in (choice, *rivals)}
        along = "cost of a million queries" if priced else "tokens a query"
        yield Panel(tuning.metric, "against cost, with 95% intervals", series, along)


def _of_the_choice(rows: ChoiceRows, measured: Sequence[Performance], name: str) -> Performance:
    """A copy of its model's record, in which the predictor has answered the rows that the model was not asked."""
    model = measured[rows.record]
    (record,) = model.whole
    lines = zip(record.samples, record.texts, rows.answers, rows.asked, rows.scores, strict=True)
    samples, texts = zip(*(_answered(*line, model.metric) for line in lines), strict=True)
    result = record.result.model_copy(update={"method": model.method.model_copy(update={"retriever": "the choice"})})
    scores = {model.metric: Scores.of(rows.scores, model.scores.units.tolist())}
    return replace(
        model, records=[Record(result, list(samples), list(texts), record.origin)], metrics=scores, cell=name
    )


def _answered(sample: Sample, text: Text, answer: str, asked: bool, score: float, metric: str) -> tuple[Sample, Text]:
    changes: dict[str, object] = {"asked": asked, "scores": {metric: score}}
    if text.labels:
        changes["choice"] = text.labels.index(answer) if answer in text.labels else None
    else:
        changes["output"] = answer
    if not asked:
        changes |= {"output": answer, "demos": [], "logprobs": [], "choice_tokens": [], "tokens": 0, "fault": None}
        text = text.model_copy(update={"demo_targets": [], "demo_inputs": [], "prompts": [""], "reply": None})
    return sample.model_copy(update=changes), text
