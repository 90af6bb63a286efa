"""A run row by row, as `kshot inspect` shows it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kshot.errors import KshotError, unknown
from kshot.inspection.answers import marks
from kshot.inspection.stored import named_cells, run_file
from kshot.lists import grouped
from kshot.results.comparison import SETUP
from kshot.results.records import Record, Sample, Text
from kshot.results.storage import read_run


def inspect(
    folder: str | Path,
    *,
    tasks: str | Sequence[str] = (),
    retrievers: str | Sequence[str] = (),
    ids: str | Sequence[str] = (),
    labels: str | Sequence[str] = (),
    wrong: bool = False,
    unreadable: bool = False,
    disagree: bool = False,
) -> list[dict[str, Any]]:
    """A run's rows, as `kshot inspect --jsonl` prints them. An empty filter keeps all.

    >>> [(row["input"], row["prediction"]) for row in kshot.inspect("runs/tickets", wrong=True)]

    `disagree` keeps the rows that the retrievers or models do not all answer alike. `labels` keeps those with one of
    these gold answers, and `unreadable` the replies that were refused, cut or empty, or that name no label.
    """
    rows = _rows_in(Path(folder).expanduser())
    for field, given in (("task", tasks), ("retriever", retrievers), ("id", ids), ("gold", labels)):
        wanted = [given] if isinstance(given, str) else given
        present = dict.fromkeys(row[field] for row in rows)
        for name in wanted:
            if name not in present:
                raise unknown("label" if field == "gold" else field, name, list(present)[:200])
        rows = [row for row in rows if not wanted or row[field] in wanted]
    if disagree:
        rows = _disputed(rows)
    return [row for row in rows if not (wrong and row["correct"]) and (not unreadable or "fault" in row)]


def _disputed(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if len({(row["retriever"], row["annotator"], row.get(SETUP)) for row in rows}) < 2:
        raise KshotError(
            "--disagree needs two retrievers or two models. Name two with -r, or inspect a run that has several."
        )
    groups = grouped(rows, lambda row: tuple(map(row.get, ("task", "cell", "seed", "draw", "id", "input"))))
    return [row for group in groups.values() if len({row["prediction"] for row in group}) > 1 for row in group]


def _rows_in(folder: Path) -> list[dict[str, Any]]:
    records, run = read_run(folder), run_file(folder)
    field = "cell" if run and run.analysis else SETUP
    conditions = [{field: cell} for cell in named_cells(folder, run)] or [{}] * len(records)
    return [row | own for record, own in zip(records, conditions, strict=True) for row in _rows(record)]


def _rows(record: Record) -> list[dict[str, Any]]:
    rows = zip(record.samples, record.texts, marks(record), strict=True)
    return [_row(record, sample, text, mark == 1) for sample, text, mark in rows]


def _row(record: Record, sample: Sample, text: Text, right: bool) -> dict[str, Any]:
    prediction, by_channel = sample.prediction(text.labels), len(text.prompts) > 1
    row = {
        "task": record.result.task.name,
        "retriever": record.result.method.retriever,
        "ceiling": record.result.method.ceiling,
        "annotator": record.result.method.annotator,
        "seed": record.result.seed,
        "k": record.result.protocol.k,
        "id": sample.id,
        "place": text.place,
        "input": text.input,
        "demos": sample.demos,
        "demo_targets": text.demo_targets,
        "prompt": text.prompts[sample.choice or 0] if by_channel else text.prompts[0],
        "prediction": prediction,
        "gold": text.references[0],
        "references": text.references,
        "correct": right,
    }
    if record.result.draw is not None:
        row["draw"] = record.result.draw
    if sample.logprobs:
        row |= {"labels": text.labels, "choices": text.continuations}
        row |= {"logprobs": sample.logprobs, "tokens": sample.choice_tokens}
    if by_channel:
        row["prompts"] = text.prompts
    if sample.output is not None:
        row["output"] = sample.output
    if sample.scores:
        row["scores"] = sample.scores
    if text.reply is not None:
        row["reply"] = text.reply
    if sample.fault:
        row["fault"] = sample.fault
    if sample.confidences:
        row["confidences"] = sample.confidences
    if sample.vote is not None:
        row["vote"] = text.labels[sample.vote]
    return row
