"""`kshot.predict` and `kshot.add`: a saved selector with the rows of a file."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from kshot.data.task import row_key
from kshot.errors import KshotError, log
from kshot.io.frame import fold
from kshot.io.progress import progress
from kshot.io.write import check_new, write_table
from kshot.lists import grouped
from kshot.selector.answering import Answer
from kshot.selector.selector import SavedMeanwhile, Selector
from kshot.selector.tables import Columns, Sheet

_ROWS_AT_ONCE = 512
_ATTEMPTS = 20


def predict(
    selector: str | Path,
    file: str | Path,
    *,
    out: str | Path,
    input: Columns = (),
    no_model: bool = False,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    trust_remote_code: bool = False,
    **options: Any,
) -> list[dict[str, Any]]:
    """Write a file's rows to `out` with the columns `answer` and `confidence`, as `kshot predict` does.

    >>> kshot.predict("tuned/selector", "new.csv", input="text", out="answered.csv")

    `options` are those of `Selector.answer`, such as `base_url` and `max_spend`. Replies are cached, so a call that was
    stopped goes on where it was. With `no_model` the predictor answers every row. Returns the rows that it wrote.
    """
    check_new(path := Path(out).expanduser())
    loaded = Selector.load(selector, trust_remote_code=trust_remote_code)
    sheet, pipeline = Sheet(loaded, file, input, columns=columns, encoding=encoding), loaded.recipe.pipeline
    texts = {row: text for row in range(len(sheet.table.rows)) if (text := sheet.input(row))}
    if empty := len(sheet.table.rows) - len(texts):
        log.warning(f"{empty:,} row(s) have no input, and get no answer.")
    asks = not no_model and pipeline.has_model(options)
    if asks:
        found = loaded.answer(texts.values(), cache=True, trust_remote_code=trust_remote_code, **options)
    else:
        found = _guessed(loaded, list(texts.values()))
    answers = dict(zip(texts, found, strict=True))

    names = _free_names(["answer", "confidence", *["asked"] * asks], sheet.table.columns)
    rows = [{**row, **dict.fromkeys(names)} for row in sheet.table.rows]
    for row, (label, confidence, asked) in answers.items():
        rows[row] |= zip(names, (label, round(confidence, 4), asked), strict=False)
    write_table(path, [*sheet.table.columns, *names], rows, for_programs=True)
    by_model = f", {sum(answer.asked for answer in found):,} of them by the model" if asks else ""
    log.info(f"Wrote {len(found):,} answers to {out}{by_model}.")
    if unread := sum(answer.label is None for answer in found):
        log.warning(f"{unread:,} of the model's replies held no answer, and their cells are empty.")
    return rows


def add(
    selector: str | Path,
    file: str | Path,
    *,
    input: Columns = (),
    target: str | None = None,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    trust_remote_code: bool = False,
) -> int:
    """Add a file's rows to a saved selector, as `kshot add` does, and return how many were new.

    >>> kshot.add("tuned/selector", "corrections.csv", input="text", target="label")

    A row corrects the earlier ones for its input, and one that changes nothing is left out. Rows that another program
    adds meanwhile are kept too.
    """
    for _ in range(_ATTEMPTS):
        loaded = Selector.load(selector, trust_remote_code=trust_remote_code)
        given = Sheet(loaded, file, input, target, labelled=True, columns=columns, encoding=encoding).demos()
        asks = partial(row_key, kind=loaded.recipe.task.kind)
        answers = grouped(loaded.pool, asks)
        told = {key: own[-1:] if own[-1].id in loaded.recipe.added else own for key, own in answers.items()}
        latest = {asks(demo): demo for demo in given}
        new = [demo for key, demo in latest.items() if {old.target for old in told.get(key, ())} != {demo.target}]
        try:
            if new:
                loaded.add(replace(demo, id=f"added-{uuid4().hex[:12]}") for demo in new)
                loaded.save(selector, onnx=False)
        except SavedMeanwhile:
            continue
        corrected = sum(asks(demo) in told for demo in new)
        log.info(
            f"Added {len(new):,} of {len(given):,} rows, {corrected:,} of them corrections. "
            f"The pool has {len(loaded.pool):,}."
        )
        return len(new)
    raise KshotError(f"Other programs keep saving to {selector}. Nothing was added. Repeat it when they are done.")


def _guessed(selector: Selector, texts: Sequence[Any]) -> list[Answer]:
    answers: list[Answer] = []
    with progress("Answering", len(texts)) as advance:
        for start in range(0, len(texts), _ROWS_AT_ONCE):
            answers += (Answer(*guess, asked=False) for guess in selector.predict(texts[start : start + _ROWS_AT_ONCE]))
            advance(len(answers) - start)
    return answers


def _free_names(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """None of the file's own columns is replaced."""
    free = list(names)
    while clash := next((name for name in free if fold(name) in map(fold, taken)), None):
        free[free.index(clash)] = f"kshot_{clash}"
        log.warning(f"The file has a column {clash!r} already, so the new one is 'kshot_{clash}'.")
    return free
