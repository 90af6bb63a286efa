"""Checks every row of a table and makes it an example in one template."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from kshot.data.answers import NO_LABELS, read_json, read_number, read_set, show_json, show_set
from kshot.data.cells import (
    CellError,
    EmptyCellError,
    Lookup,
    indented,
    members,
    one_line,
    required,
    structure,
    text,
    texts,
)
from kshot.data.definition import Definition, Template
from kshot.data.pattern import fill, slots
from kshot.data.shapes import as_call
from kshot.data.sources import Preprocessor, Source
from kshot.data.task import Example
from kshot.errors import KshotError, log, quoted, unknown
from kshot.io.frame import Frame
from kshot.tasks.preprocessors import PREPROCESSORS


def examples(table: Frame, definition: Definition, template: Template, source: Source) -> list[Example]:
    """One example per row, except the rows that `source` says to leave out, which are counted in a warning."""
    reader = _Reader(definition, template, source)
    header = cache(table.column)
    own = not definition.sources_of(template)  # files that flags name, and no YAML file
    found = []
    for index, row in enumerate(table.rows):
        place = table.place(index)
        try:
            example = reader.read(_Cells(row, header), place)
        except EmptyCellError as error:
            if not source.drop_empty:
                how = "give `--drop-empty`" if own else "add `drop_empty: true` to the task's source"
                raise KshotError(f"{place}: {error}. To leave out all such rows, {how}.") from None
            reader.notes["left out for an empty input or target"].append(place)
        except CellError as error:
            raise KshotError(f"{place}: {error}.") from None
        else:
            if example:
                found.append(example)
    for note, places in reader.notes.items():
        log.warning(f"{len(places):,} of {len(table.rows):,} rows {note}. The first is {places[0]}.")
    return found


def merged(rows: Sequence[Example]) -> list[Example]:
    """One example per input, with the references of all the rows that have it."""
    groups: dict[str, list[Example]] = defaultdict(list)
    for row in rows:
        groups[row.text].append(row)
    return [
        group[0]._replace(references=tuple(reference for row in group for reference in row.references))
        for group in groups.values()
    ]


class _Cells(Mapping[str, Any]):
    """A row by the names that a task uses: a preprocessor's columns first, then the table's in any case."""

    def __init__(self, row: Mapping[str, Any], header: Callable[[str], str]) -> None:
        self._row = row
        self._header = header
        self.derived: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.derived[name] if name in self.derived else self._row.get(self._header(name))

    def __iter__(self) -> Iterator[str]:
        return iter({**self._row, **self.derived})

    def __len__(self) -> int:
        return len({**self._row, **self.derived})


class _Reader:
    def __init__(self, definition: Definition, template: Template, source: Source) -> None:
        self.notes: dict[str, list[str]] = defaultdict(list)  # what to warn of -> the places where it happened
        self._definition = definition
        self._source, self._indented = source, template.indented
        self._pattern = source.input or template.input
        self._columns = {slot: source.columns.get(slot, slot) for slot in slots(self._pattern)}
        self._preprocessor = _preprocessor(source.preprocessor) if source.preprocessor else None
        self._words = definition.words(template)
        word_of = dict(zip(definition.labels, self._words, strict=True))
        self._word = Lookup(
            {value: word_of[label] for value, label in source.labels.items()} if source.labels else word_of
        )
        self._position = Lookup({value: position for position, value in enumerate(source.positions or [])})
        self._unlabelled = Lookup(dict.fromkeys(source.drop_targets))

    def read(self, cells: _Cells, place: str) -> Example | None:
        self._derive(cells)
        target = self._target(cells)
        if self._source.drop_targets and target in self._unlabelled:
            self.notes["left out as unlabelled"].append(place)
            return None
        question, group = self._input(cells), text(cells[self._source.group]) if self._source.group else ""
        rationale = text(cells[self._source.rationale]) if self._source.rationale else ""
        if self._definition.kind == "classification":
            return Example(question, (self._word[target],), self._words, place, group, rationale=rationale)
        if self._definition.kind == "generation":
            return Example(question, self._references(cells, target, place), (), place, group, rationale=rationale)
        options = self._options(cells)
        choices = tuple(dict.fromkeys(options))
        if len(choices) < len(options):
            self.notes["repeat an option, which is scored once"].append(place)
        return Example(question, (self._answer(options, target),), choices, place, group)

    def _derive(self, cells: _Cells) -> None:
        if self._preprocessor:
            try:
                cells.derived.update(self._preprocessor(cells))
            except CellError:
                raise
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                name = self._source.preprocessor
                raise CellError(f"preprocessor {name!r} cannot read this row ({error!r}). Check its layout") from None
        for column in self._source.one_line:
            cells.derived[column] = one_line(text(cells[column]))

    def _target(self, cells: _Cells) -> str:
        """The answer's cell as text. That of a generation task is as a prompt shows it."""
        column, answers = self._source.target, self._definition.answers
        if column == self._source.references:
            return required({column: next(iter(self._alternatives(cells[column])), "")}, column)
        if answers in ("set", "json") and (value := structure(cells[column])) is not None:
            return self._set(members(value)) if answers == "set" else _json(value)
        if answers == "call":
            return required({column: as_call(cells[column])}, column)
        if answers == "set" and not self._source.drop_empty and not text(cells[column]):
            return NO_LABELS
        target = required(cells, column)
        if answers == "set":
            return self._set(members(target, self._source.delimiter))
        if answers == "json":
            return _json(target)
        if answers == "number" and read_number(target) is None and target not in self._unlabelled:
            raise CellError(
                f"the answer {quoted(target)} holds no number written as 1234.5. Correct it or remove the row"
            )
        return indented(cells[column]) if self._indented and isinstance(cells[column], str) else target

    def _alternatives(self, cell: Any) -> list[str]:
        """In the target's own column, a single answer need not be in a list."""
        if self._source.references == self._source.target and not self._source.delimiter:
            cell = [cell] if (found := structure(cell)) is None else found
        return list(filter(None, texts(cell, self._source.delimiter)))

    def _set(self, labels: Sequence[str]) -> str:
        shown = show_set(labels)
        return show_set(self._word[label] for label in labels) if self._words and read_set(shown) else shown

    def _input(self, cells: _Cells) -> str:
        values = {
            slot: text(cells[column]) if slot in self._source.optional else required(cells, column)
            for slot, column in self._columns.items()
        }
        if not any(values.values()):
            raise EmptyCellError(
                f"the columns {[*self._columns.values()]} are all empty. Fill one in or remove the row"
            )
        return fill(self._pattern, values)

    def _references(self, cells: _Cells, target: str, place: str) -> tuple[str, ...]:
        for stop in self._definition.decoding.stop if self._definition.decoding else ():
            if stop in target:
                note = f"have a target that no model can produce, because decoding stops at the {stop!r} inside it"
                self.notes[note].append(place)
        others = self._alternatives(cells[self._source.references]) if self._source.references else []
        # Repeated references stay, because SARI weighs a phrase by the number of references that have it.
        if target in others:
            others.remove(target)
        return (target, *filter(None, others))

    def _options(self, cells: _Cells) -> list[str]:
        columns = self._source.choices or []
        if isinstance(columns, str):
            options = texts(cells[columns], self._source.delimiter)
        else:
            options = [required(cells, name) for name in columns]
        if len(options) < 2 or not all(options):
            raise EmptyCellError(
                f"{columns!r} must hold two or more options, none empty. Fill them in or remove the row"
            )
        return options

    def _answer(self, options: Sequence[str], target: str) -> str:
        if not self._source.positions:
            by_text = Lookup({option: option for option in options})
            if target not in by_text:
                raise CellError(
                    f"the target {target!r} is the text of no option. If it names a position, "
                    "declare the source's `positions`, such as [0, 1, 2] or [A, B, C]"
                )
            return by_text[target]
        if (position := self._position[target]) >= len(options):
            raise CellError(f"the label {target!r} means option {position + 1} of {len(options)}. Correct it")
        return options[position]


def _json(cell: Any) -> str:
    try:
        return show_json(read_json(cell) if isinstance(cell, str) else cell)
    except (ValueError, TypeError) as error:
        raise CellError(f"the answer {quoted(cell)} is not JSON ({error}). Correct it or remove the row") from None


def _preprocessor(name: str) -> Preprocessor:
    if name not in PREPROCESSORS:
        raise unknown("preprocessor", name, PREPROCESSORS)
    return PREPROCESSORS[name]
