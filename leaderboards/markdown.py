"""A board's page, and the index of all boards, in Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from kshot.leaderboards import tables
from kshot.leaderboards.board import Board
from kshot.leaderboards.entries import Entry, method_name
from kshot.leaderboards.standings import Ranking
from kshot.reporting.blocks import Cell, Table, Words
from kshot.reporting.markdown import escaped, table
from kshot.results.records import Result

_LOCAL = "These figures are from local samples of the data sets, not from the papers' splits"
_NOT_COMPARABLE = ", and cannot be compared with published ones."


def page(board: Board | None, entries: Sequence[Entry], rankings: Sequence[Ranking], plot: str = "") -> str:
    """`plot` is the name of a picture that lies beside the page."""
    return "\n\n".join(_parts(board, entries, rankings, plot)) + "\n"


def index(boards: Sequence[tuple[Board, Sequence[Ranking]]]) -> str:
    rows: list[list[Cell]] = [
        [
            Words(board.name, link=board.page.name),
            board.title,
            board.protocol.model,
            "; ".join(_leader(each, len(rankings) > 1) for each in rankings) or "No entries yet",
        ]
        for board, rankings in boards
    ]
    return table(Table(["Board", "Setting", "Model", "Leader"], rows, numeric_from=4))


def headline(rankings: Sequence[Ranking]) -> str:
    """A board in brief, for a README."""
    return "\n\n".join(
        f"**{each.kind.capitalize()}** on {escaped(', '.join(each.tasks))}: {escaped(setting(each))}\n\n"
        + table(tables.headline(each))
        for each in rankings
    )


def setting(ranking: Ranking) -> str:
    """The protocol in a sentence or two, for a table that stands alone."""
    results = [task.result for each in ranking.standings for task in each.tasks.values()]

    def each_once(values: Iterable[object]) -> str:
        return " or ".join(map(str, dict.fromkeys(values)))

    budget = f", {each_once(each.protocol.budget for each in results)} labelled rows" * bool(results[0].protocol.budget)
    return (
        f"{each_once(each.protocol.model for each in results)}, k = {each_once(each.protocol.k for each in results)}"
        f"{budget}, {each_once(f'{each.task.rows:,}' for each in results)} rows a task."
    ) + f" {_LOCAL}{_NOT_COMPARABLE}" * any(each.task.source == "local" for each in results)


def _leader(each: Ranking, name_the_kind: bool) -> str:
    ties = sum(standing.tied for standing in each.standings)
    leader = (each.reference or "none") + (f", level with {ties} more" if ties else "")
    return f"{each.kind}: {leader}" if name_the_kind else leader


def _parts(board: Board | None, entries: Sequence[Entry], rankings: Sequence[Ranking], plot: str) -> Iterator[str]:
    results = {record.result.task.name: record.result for entry in entries for record in entry.records}
    yield f"# {escaped(board.title) if board else 'Leaderboard'}"
    if board and board.protocol.about:
        yield escaped(board.protocol.about)
    if any(result.task.source == "local" for result in results.values()):
        yield f"**{_LOCAL}**{_NOT_COMPARABLE}"
    if not entries:
        yield "There are no entries yet."
    yield from (table(tables.leading(each)) for each in rankings)
    if plot:
        yield f"![Each entry's mean, with its interval]({quote(plot)})"
    yield from (table(detail) for each in rankings for detail in tables.details(each))
    yield "## Protocol"
    if board:
        yield from _asked(board)
    if entries:
        yield from _measured([results[task] for each in rankings for task in each.tasks if task in results], entries)
    if declared := [entry for entry in entries if entry.declaration]:
        yield from ("## Entries", _declarations(declared))
    if board and (waiting := [each.name for each in board.protocol.field if each.name not in _names(entries)]):
        yield f"Not run yet: {escaped(', '.join(waiting))}."


def _names(entries: Sequence[Entry]) -> set[str]:
    return {entry.name for entry in entries}


def _asked(board: Board) -> Iterator[str]:
    source = board.path.relative_to(board.home).as_posix()
    name = board.name if board.path.parent != board.home else board.path.name
    data = " --data DIR" * (board.protocol.data == "local")
    yield f"[{escaped(source)}]({quote(source)}) has it in full. This runs a retriever under it:"
    yield f"    kshot run --board {name}{data} -r SPEC"


def _measured(results: Sequence[Result], entries: Sequence[Entry]) -> Iterator[str]:
    """What all tasks share is said once."""
    rows = [_facts(result, entries) for result in results]
    sizes = ("Task", "Metric", "Pool", "Rows")
    shared = {
        name: value for name, value in rows[0].items() if name not in sizes and all(value == row[name] for row in rows)
    }
    yield escaped("; ".join(f"{name}: {value}" for name, value in shared.items() if value)) + "."
    yield table(Table.of([{name: row[name] for name in row if name not in shared} for row in rows], numeric_from=2))


def _facts(result: Result, entries: Sequence[Entry]) -> dict[str, str]:
    task, protocol = result.task, result.protocol
    records = [record.result for entry in entries for record in entry.of(task.name)]
    return {
        "Task": task.name,
        "Metric": next(iter(result.metrics)),
        "Pool": f"{task.pool_size:,}",
        "Rows": f"{task.rows:,}",
        "Model": f"{protocol.model} ({protocol.dtype}{', chat' * bool(protocol.chat_template)})",
        "Data": task.source,
        "Template": task.template,
        "Labelled rows": str(protocol.budget or ""),
        "k": str(protocol.k),
        "Tokens": f"{protocol.max_tokens:,}",
        "Order": protocol.order,
        "Scoring": protocol.scoring,
        "Draws of the pool": str(max(each.draw or 0 for each in records) or ""),
        "Seeds": ", ".join(map(str, sorted({each.seed for each in records}))),
    }


def _declarations(entries: Sequence[Entry]) -> str:
    headings, rows = ["Entry", "Method", "Author", "Code", "Revision", "Declared training data"], []
    for entry in entries:
        if said := entry.declaration:
            method = method_name(entry.method.retriever, entry.method.named_annotator)
            rows.append([said.name, method, said.author, said.code, said.revision, said.training_data])
    return table(Table(headings, rows, numeric_from=len(headings)))
