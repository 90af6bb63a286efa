"""Reads a user's own files, splits them, and defines the task that they amount to: its kind, template and metrics."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

from kshot.data.answers import LABEL_METRICS, METRICS, NO_LABELS, is_number
from kshot.data.cells import Lookup, label_key
from kshot.data.decoding import decoding_for, separator_for, token_cap
from kshot.data.definition import CUT_SHARE, TEMPLATE, Cut, Decoding, Definition, Template, own_definition
from kshot.data.files import KINDS, Files, input_columns
from kshot.data.own_answers import MOST_LABELS, are_numbers, guess_kind, recognised
from kshot.data.pattern import fill
from kshot.data.sources import Source
from kshot.data.task import Example, Task, sample
from kshot.errors import KshotError, log, quoted
from kshot.io.frame import Frame, fold
from kshot.io.read import read_table
from kshot.loading import splits
from kshot.loading.copies import with_originals
from kshot.loading.own_cells import Shape, shaped
from kshot.loading.own_labels import declared_labels, suited_to, with_labels, with_sets
from kshot.loading.rows import examples
from kshot.loading.schemas import schema_for
from kshot.loading.times import moments
from kshot.settings import DataSettings
from kshot.tasks.metrics import load_metrics

_SHORT_ANSWER = 4  # words
_PLAIN = Shape()


def load_files(files: Files, settings: DataSettings, start: Path = Path()) -> Task:
    for flag, value in (("--data", settings.data), ("--template", settings.template)):
        if value is not None:
            raise KshotError(f"`{flag}` is for named tasks and does not apply to `--pool`. Remove it.")
    tables = [_table(files, path) for path in dict.fromkeys([files.pool, files.eval]) if path is not None]
    files, tables, shape = (files, tables, _PLAIN) if files.literal else shaped(files, tables)
    files, delimiter = recognised(files, tables)
    parts = [
        _examples(files, table, delimiter, shape, files.rationale if table is tables[0] else None) for table in tables
    ]
    grouping = settings.near_copies == "group"
    if grouping:
        parts = list(splits.as_given(*parts)) if parts[1:] else [with_originals(parts[0])]
    train, test = _split(files, tables[0], parts[0]) if files.eval is None else (parts[0], parts[-1])
    definition, train, test = define(files, train, test, shape)
    if definition.kind == "generation" and definition.answers in ("text", "json") and not (files.eval or files.group):
        splits.warn_of_repeated_answers(files, train, test)
    pool, rows, originals = sample(train, test, settings)
    metrics = load_metrics(settings.metrics or suited_to(definition.metrics, train), None, start)
    capped = files.max_new_tokens is not None
    return Task(definition, TEMPLATE, "files", pool, rows, metrics, None, originals if grouping else None, capped)


def _split(files: Files, table: Frame, rows: list[Example]) -> splits.Split:
    if files.time is None:
        return splits.by_chance(files, rows)
    column, kept = table.column(files.time), {row.place for row in rows}
    cells = {table.place(index): row[column] for index, row in enumerate(table.rows)}
    times = {place: "" if cell is None else str(cell).strip() for place, cell in cells.items() if place in kept}
    return splits.by_time(files, rows, moments(times, files.decimal_times))


def _table(files: Files, path: str | Path) -> Frame:
    wanted = [*input_columns(files), files.target]
    table = read_table(
        Path(path).expanduser(), wanted, columns=files.columns, encoding=files.encoding, whole_chats=not files.literal
    )
    for name in filter(None, [*wanted, files.group, files.time]):
        table.column(name)
    if not table.rows:
        raise KshotError(f"{table.name} has a header but no rows. Add at least one.")
    if files.columns:  # a header with other names would pass for a row
        first = ", ".join(quoted(cell, 30) for cell in list(table.rows[0].values())[:5])
        log.info(f"With `--columns`, the first row is {table.place(0)}: {first}.")
    return table


def _examples(files: Files, table: Frame, delimiter: str | None, shape: Shape, rationale: str | None) -> list[Example]:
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
        references=target if files.answers == "any" else None,
        rationale=rationale and table.column(rationale),
        drop_empty=bool(files.drop_empty),
    )
    definition = _as_typed(files, shape)
    if not (rows := examples(table, definition, definition.templates[TEMPLATE], source)):
        raise KshotError(f"No row of {table.name} has both an input and an answer. Check `--input` and `--target`.")
    if not group:
        return rows
    return [row._replace(group=label_key(row.references[0] if group == target else row.group)) for row in rows]


def define(
    files: Files, train: list[Example], test: list[Example], shape: Shape = _PLAIN
) -> tuple[Definition, list[Example], list[Example]]:
    """The task that rows with their answers as typed amount to, and those rows as it has them."""
    if files.cut:
        log.info(f"An input of over {CUT_SHARE:.0%} of the token budget is cut to that, and keeps its {files.cut}.")
    declared = declared_labels(files, [*train, *test])
    if files.answers == "set":
        labels, train, test = with_sets(train, test, declared)
        empty = len({row.place for row in (*train, *test) if row.references == (NO_LABELS,)})
        log.info(f"There are {len(labels):,} labels. {empty:,} row(s) have none, which is shown as `{NO_LABELS}`.")
        definition = _generation(files, shape, train, test, labels if 2 <= len(labels) <= MOST_LABELS else [])
        return _with_declared(definition, declared, None), train, test
    if _kind(files, [*train, *test]) == "generation":
        return _generation(files, shape, train, test, []), train, test
    train, test = with_labels(train, test, declared)
    return _with_declared(_classification(files, shape, train), declared, files.abstain), train, test


def _with_declared(task: Definition, declared: Mapping[str, str], abstain: str | None) -> Definition:
    """The labels are spelt as the task's are."""
    labels = Lookup({label: label for label in task.labels})
    descriptions = {labels[label]: text for label, text in declared.items() if text and label in labels}
    return task.model_copy(update={"descriptions": descriptions, "abstain": abstain and labels[abstain.strip()]})


def input_text(files: Files) -> Callable[[Sequence[str]], str]:
    """Joins the cells of a row's input columns as the task does."""
    pattern = _template(files, _PLAIN).input
    return lambda cells: fill(pattern, {f"input{number}": cell for number, cell in enumerate(cells, 1)})


def _kind(files: Files, rows: Sequence[Example]) -> str:
    if files.answers not in (None, "text"):
        return "generation"
    if files.kind:
        log.info(f"The task is {files.kind}, as `--kind` says.")
        return files.kind
    if files.labels or files.abstain:
        return "classification"
    kind, reason = guess_kind(rows)
    other = next(each for each in KINDS if each != kind)
    log.info(f"The task is taken to be {kind}: {reason}. `--kind {other}` overrules this.")
    return kind


def _classification(files: Files, shape: Shape, train: Sequence[Example]) -> Definition:
    """A label is said of a conversation, and is no reply to it."""
    decoding = Decoding(max_new_tokens=files.max_new_tokens) if files.max_new_tokens else None
    shape = shape._replace(conversation=shape.conversation and "transcript", indented=False)
    template = _template(files, shape, train, separator_for([row.rationale for row in train]))
    keys = {"kind": "classification", "labels": list(train[0].choices), "decoding": decoding, "tools": shape.tools}
    return own_definition(template, files.instruction, metrics=LABEL_METRICS, **keys)


def _generation(
    files: Files, shape: Shape, train: Sequence[Example], test: Sequence[Example], labels: list[str]
) -> Definition:
    rows, shown = [*train, *test], [row.references[0] for row in train]
    answers = "text" if files.answers == "any" else files.answers or ("number" if are_numbers(rows) else "text")
    golds = [row.references[0] for row in rows]
    shape = shape._replace(conversation=shape.conversation and "transcript") if answers == "set" else shape
    template = _template(files, shape, train, separator_for([*golds, *(row.rationale for row in train)]))
    schema = "" if files.literal or files.rationale else schema_for(answers, shown, labels)
    decoding = decoding_for(answers, template, golds, shown, files.max_new_tokens, bool(schema))
    keys = {"answers": answers, "labels": labels, "decoding": decoding, "tools": shape.tools, "reply_schema": schema}
    return own_definition(template, files.instruction, kind="generation", metrics=_metrics(answers, shown), **keys)


def _metrics(answers: str, shown: Sequence[str]) -> list[str]:
    if answers == "text" and median(len(answer.split()) for answer in shown) > _SHORT_ANSWER:
        return ["rouge-l", "exact-match"]
    if answers == "json" and not any("{" in answer for answer in shown):  # plain lists, whose order json-f1 ignores
        return ["json-match", "json-f1", "json-valid"]
    if answers == "number" and all(map(is_number, shown)):
        return ["number", "exact-match"]
    return METRICS[answers]


def _template(files: Files, shape: Shape, train: Sequence[Example] = (), separator: str = "\n\n") -> Template:
    captions = [_caption(name) for name in input_columns(files)]
    # Slots are numbered, because a column's name may hold braces.
    text, shown = "\n".join(f"{caption}: {{input{number}}}" for number, caption in enumerate(captions, 1)), "{input}"
    if len(captions) == 1:  # retrievers then see the text without its caption
        text, shown = "{input1}", "{input}" if shape.conversation else f"{captions[0]}: {{input}}"
    rationales = [row.rationale for row in train if row.rationale]
    if files.rationale and train and not rationales:
        raise KshotError(f"No row of the pool has anything in the column {files.rationale!r}. Check --rationale.")
    gap = "\n" if shape.indented else " "  # so that the lines of an answer stand in line
    return Template(
        input=text,
        demonstration=f"{shown}\n{_caption(files.rationale or files.target)}:{gap}{{target}}",
        separator=separator,
        preamble=files.instruction,
        cut=Cut.model_validate(files.cut) if files.cut else None,
        conversation=shape.conversation,
        indented=shape.indented,
        reasoning=2 * token_cap(rationales) if rationales and not files.max_new_tokens else int(bool(rationales)),
    )


def _caption(column: str) -> str:
    """A column's name as the prompt shows it, whatever its case and spacing."""
    words = fold(column.replace("_", " ")).rstrip(": ") or fold(column)
    return words.capitalize().replace("{", "{{").replace("}", "}}")


def _as_typed(files: Files, shape: Shape) -> Definition:
    """A task that takes each answer as it was typed, or as `answers` has it, for rows whose kind is not yet known."""
    answers, decoding = (
        files.answers if files.answers not in (None, "any") else "text",
        Decoding(stop=[], max_new_tokens=1),
    )
    keys = {"kind": "generation", "answers": answers, "decoding": decoding, "metrics": ["exact-match"]}
    return own_definition(_template(files, shape), files.instruction, **keys)
