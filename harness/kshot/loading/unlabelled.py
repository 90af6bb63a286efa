"""A user's rows that wait for labels, and those of them that have one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kshot.data.answers import show_json
from kshot.data.cells import CellError, text
from kshot.data.files import Files, input_columns
from kshot.data.shapes import as_text
from kshot.data.task import input_key
from kshot.errors import KshotError, log
from kshot.io.frame import Frame, fold
from kshot.io.read import read_table
from kshot.loading.own import input_text


@dataclass(frozen=True, slots=True)
class Item:
    """A row as its file has it, with its input as a retriever would see it. Either text may be empty."""

    cells: Mapping[str, Any]
    text: str
    label: str
    place: str


@dataclass(frozen=True)
class Sheet:
    """`columns` include `target`. Each input is there once, among the labelled if any of its rows has a label."""

    columns: list[str]
    target: str
    labelled: list[Item]
    unlabelled: list[Item]


def read_sheet(files: Files, labelled: Sequence[str | Path]) -> Sheet:
    """The rows of `files.pool`, which may lack the target's column, and the labelled rows of further files."""
    table = read_table(
        Path(files.pool).expanduser(), input_columns(files), columns=files.columns, encoding=files.encoding
    )
    if not table.rows:
        raise KshotError(f"{table.name} has a header but no rows. Add the texts to choose from.")
    has_target = fold(files.target) in map(fold, table.columns)
    target = table.column(files.target) if has_target else files.target
    own = list(_items(table, files, target if has_target else None))
    columns = list(dict.fromkeys([*table.columns, target]))
    earlier = [item for path in labelled for item in _labelled(Path(path).expanduser(), files, columns)]

    if empty := [item for item in own if not item.text]:
        log.warning(f"{len(empty):,} row(s) have no input, and are passed over. The first is {empty[0].place}.")
    firsts: dict[str, Item] = {}
    for item in sorted([*earlier, *own], key=lambda item: not item.label):
        if item.text:
            first = firsts.setdefault(input_key(fold(item.text)), item)
            if item.label and fold(item.label) != fold(first.label):
                log.warning(f"{item.place} has the input of {first.place} with another label. The latter is kept.")
    unlabelled = [item for item in firsts.values() if not item.label]
    if repeats := sum(bool(item.text) and not item.label for item in own) - len(unlabelled):
        log.info(f"{repeats:,} row(s) repeat another's input, or one that is labelled, and are passed over.")
    return Sheet(columns, target, [item for item in firsts.values() if item.label], unlabelled)


def _labelled(path: Path, files: Files, columns: Sequence[str]) -> Iterator[Item]:
    """The rows that have a label, with their cells under the spelling that `columns` has."""
    table = read_table(path, [*input_columns(files), files.target])
    items = list(_items(table, files, table.column(files.target)))
    if waiting := [item for item in items if not item.label]:
        log.warning(f"{len(waiting):,} row(s) have no label yet, and may be chosen again. See {waiting[0].place}.")
    spelling = {fold(name): name for name in columns}
    for item in items:
        if item.label:
            cells = {name if name in columns else spelling.get(fold(name), name): v for name, v in item.cells.items()}
            yield Item(cells, item.text, item.label, item.place)


def _items(table: Frame, files: Files, target: str | None) -> Iterator[Item]:
    inputs, joined = [table.column(name) for name in input_columns(files)], input_text(files)
    for index, row in enumerate(table.rows):
        try:
            values, answer = [as_text(row[name]) for name in inputs], row[target] if target else None
            label = show_json(answer) if isinstance(answer, list | dict) else text(answer)
        except CellError as error:
            raise KshotError(f"{table.place(index)}: {error}.") from None
        yield Item(row, joined(values) if any(values) else "", label, table.place(index))
