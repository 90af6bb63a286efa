"""kshot.leaderboard: a board, or any runs, as a ranking in one of four formats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kshot.data.metric import name_of
from kshot.data.registry import find_definition
from kshot.errors import KshotError
from kshot.leaderboards import tables
from kshot.leaderboards.board import Board, find_board
from kshot.leaderboards.checking import admit, alone
from kshot.leaderboards.entries import Entry, entries_in, replicate, submissions_in, verified_levels
from kshot.leaderboards.markdown import page, setting
from kshot.leaderboards.standings import Ranking, rankings
from kshot.lists import listed
from kshot.reporting import csv, latex
from kshot.reporting.blocks import Block, Words


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """What `kshot.leaderboard` returns. It prints as Markdown."""

    _board: Board | None
    _entries: list[Entry]
    _rankings: list[Ranking]

    def to_markdown(self) -> str:
        return page(self._board, self._entries, self._rankings)

    def to_latex(self) -> str:
        """For each ranking, a table that fits a paper's column, and one of the tasks. A caption places its figures."""
        return "\n".join(
            latex.table(table._replace(title=f"{self._title}: {title}", note=f"{setting(each)} {table.note}".strip()))
            for each in self._rankings
            for table, title in (
                (tables.for_a_paper(each), each.kind),
                (tables.details(each)[0], f"{each.kind}, task by task"),
            )
        )

    def to_csv(self) -> str:
        return csv.table(self.to_dict()["rows"])

    def to_dict(self) -> dict[str, Any]:
        rows = [row for each in self._rankings for row in tables.rows(each)]
        name, version = (self._board.name, self._board.protocol.version) if self._board else (None, None)
        return {"board": name, "version": version, "rows": rows}

    def blocks(self) -> Iterator[Block]:
        yield Words(self._title + "\n", "bold")
        for each in self._rankings:
            table = tables.leading(each)
            yield from (table._replace(note=f"{setting(each)}\n{table.note}"), *tables.details(each))
        if not self._entries:
            yield Words("There are no entries yet.")

    @property
    def _title(self) -> str:
        return self._board.title if self._board else "Retrievers"

    __str__ = _repr_markdown_ = to_markdown


def leaderboard(
    board: str | Path | None = None,
    runs: str | Path | Sequence[str | Path] = (),
    *,
    against: str | None = None,
    trust_remote_code: bool = False,
) -> Leaderboard:
    """A board with its entries, and beside them those of `runs`; or without a board, `runs` alone.

    >>> print(kshot.leaderboard("core", "runs/mine", against="BM25").to_latex())

    A run is the folder of a run or of a submission. `against` names the entry to compare with, in place of the leader.
    """
    folders = [Path(each).expanduser() for each in listed(runs)]
    if board is None and not folders:
        raise KshotError("There is nothing to rank. Name a board (see `kshot list boards`), or the folders of runs.")
    found = None if board is None else find_board(board)
    kept = submissions_in(found.results) if found else []
    taken = {entry.name for entry in kept}
    added = [
        replace(entry, name=f"{entry.name} (not submitted)") if entry.name in taken else entry
        for entry in _joined([entry for folder in folders for entry in entries_in(folder, trust_remote_code)])
    ]
    return Leaderboard(found, [*kept, *added], rank(found, [*kept, *added], against))


def rank(board: Board | None, entries: Sequence[Entry], against: str | None = None) -> list[Ranking]:
    for entry in entries:
        for fault in alone(entry):
            raise KshotError(f"{entry.folder} is not consistent: {fault.record}: {fault.fault}. Run it again.")
    admit(entries, board)
    tasks: dict[str, tuple[str, str]]
    if board:
        entries = [replace(entry, pools=board.pools) for entry in entries]
        definitions = [find_definition(column.task) for column in board.columns.values()]
        tasks = {each.name: (each.kind, each.family) for each in definitions}
    else:
        facts = [record.result.task for entry in entries for record in entry.records]
        tasks = {each.name: (each.kind, each.family) for each in facts}
    columns = board.columns if board else {}
    partial_credit = {task: name_of(column.partial_credit) for task, column in columns.items() if column.partial_credit}
    levels = verified_levels(entries, board.results if board else None)
    return [replace(ranking, partial_credit=partial_credit) for ranking in rankings(entries, tasks, levels, against)]


def _joined(entries: Sequence[Entry]) -> list[Entry]:
    """A method may have run on some tasks in one folder and on others in another, or twice with the same result."""
    joined: dict[tuple[str, object], Entry] = {}
    for entry in entries:
        key = entry.name, entry.declaration
        earlier = joined.get(key, replace(entry, records=[]))
        seen = [(each.result.task, each.result.protocol, replicate(each), each.samples) for each in earlier.records]
        new = [
            each
            for each in entry.records
            if (each.result.task, each.result.protocol, replicate(each), each.samples) not in seen
        ]
        joined[key] = replace(earlier, records=[*earlier.records, *new])
    return list(joined.values())
