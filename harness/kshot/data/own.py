"""Reads a user's own files, and splits them into the pool and the evaluation rows."""

from pathlib import Path

from kshot.data import splits
from kshot.data.cells import label_key
from kshot.data.copies import with_originals
from kshot.data.defaults import TEMPLATE
from kshot.data.files import Files, input_columns
from kshot.data.metric import load_metrics
from kshot.data.own_answers import recognised
from kshot.data.own_labels import suited_to
from kshot.data.own_task import as_typed, define
from kshot.data.rows import examples
from kshot.data.sources import Source
from kshot.data.task import Example, Task, sample
from kshot.data.times import moments
from kshot.errors import KshotError, log, quoted
from kshot.io.frame import Frame
from kshot.io.read import read_table
from kshot.settings import DataSettings


def load_files(files: Files, settings: DataSettings) -> Task:
    for flag, value in (("--data", settings.data), ("--template", settings.template)):
        if value is not None:
            raise KshotError(f"`{flag}` is for named tasks and does not apply to `--pool`. Remove it.")
    tables = [_table(files, path) for path in dict.fromkeys([files.pool, files.eval]) if path is not None]
    files, delimiter = recognised(files, tables)
    parts = [_examples(files, table, delimiter) for table in tables]
    grouping = settings.near_copies == "group"
    if grouping:
        parts = list(splits.as_given(*parts)) if parts[1:] else [with_originals(parts[0])]
    train, test = _split(files, tables[0], parts[0]) if files.eval is None else (parts[0], parts[-1])
    definition, train, test = define(files, train, test)
    if definition.kind == "generation" and definition.answers in ("text", "json") and not (files.eval or files.group):
        splits.warn_of_repeated_answers(files, train, test)
    pool, rows, originals = sample(train, test, settings)
    metrics = load_metrics(settings.metrics or suited_to(definition.metrics, train), None)
    return Task(
        definition,
        TEMPLATE,
        "files",
        pool,
        rows,
        metrics,
        None,
        originals if grouping else None,
        files.max_new_tokens is not None,
    )


def _split(files: Files, table: Frame, rows: list[Example]) -> splits.Parts:
    if files.time is None:
        return splits.by_chance(files, rows)
    column, kept = table.column(files.time), {row.place for row in rows}
    cells = {table.place(index): row[column] for index, row in enumerate(table.rows)}
    times = {place: "" if cell is None else str(cell).strip() for place, cell in cells.items() if place in kept}
    return splits.by_time(files, rows, moments(times, files.decimal_times))


def _table(files: Files, path: str | Path) -> Frame:
    wanted = [*input_columns(files), files.target]
    table = read_table(Path(path).expanduser(), wanted, columns=files.columns, encoding=files.encoding)
    for name in filter(None, [*wanted, files.group, files.time]):
        table.column(name)
    if not table.rows:
        raise KshotError(f"{table.name} has a header but no rows. Add at least one.")
    if files.columns:  # a header with other names would pass for a row
        first = ", ".join(quoted(cell, 30) for cell in list(table.rows[0].values())[:5])
        log.info(f"With `--columns`, the first row is {table.place(0)}: {first}.")
    return table


def _examples(files: Files, table: Frame, delimiter: str | None) -> list[Example]:
    """Checked rows with their answers as a generation task has them."""
    inputs = input_columns(files)
    columns = {f"input{number}": table.column(name) for number, name in enumerate(inputs, 1)}
    target, group = table.column(files.target), files.group and table.column(files.group)
    source = Source(
        columns=columns,
        target=target,
        group=None if group == target else group,  # an answer may be an object, which no other group is
        optional=[*columns] if inputs[1:] else [],
        delimiter=delimiter,
        drop_empty=bool(files.drop_empty),
    )
    definition = as_typed(files)
    if not (rows := examples(table, definition, definition.templates[TEMPLATE], source)):
        raise KshotError(f"No row of {table.name} has both an input and an answer. Check `--input` and `--target`.")
    if not group:
        return rows
    return [row._replace(group=label_key(row.references[0] if group == target else row.group)) for row in rows]
