"""A board's report page. Entries keep no texts, so it has no rows to browse."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from kshot.errors import KshotError, unknown
from kshot.leaderboards import tables
from kshot.leaderboards.board import Board, board_paths, find_board
from kshot.leaderboards.entries import Entry, is_submission, read_submission, submissions_in
from kshot.leaderboards.markdown import setting
from kshot.leaderboards.ranking import rank
from kshot.leaderboards.standings import Ranking, Standing
from kshot.page.document import Contents, Section
from kshot.page.run import tokens_vary
from kshot.reporting.blocks import Mark, Panel, Table, Words
from kshot.reporting.figures import points


def contents(source: Path) -> Contents | None:
    """None for a folder that holds no entries, and so may hold a run's records."""
    if source.is_dir():
        if entry := next(filter(is_submission, source.glob("*/*/")), None):
            raise KshotError(f"{source} holds the results of boards. Give one board's, such as {entry.parent}.")
        return _of_folder(source) if is_submission(source) or any(map(is_submission, source.glob("*/"))) else None
    if source.suffix in (".yaml", ".yml") or str(source) in board_paths():
        return _of_board(source)
    if source.exists():
        raise KshotError(f"{source} is a file. Give the --out folder of a run, an analysis or a tuning, or a board.")
    raise unknown("folder or board", str(source), board_paths(), "Or give the --out folder of a run.")


def _of_board(name_or_yaml_path: str | Path) -> Contents:
    board = find_board(name_or_yaml_path)
    return _contents(board, submissions_in(board.results))


def _of_folder(folder: Path) -> Contents:
    """A board's results, or one submission. Results that were copied away from their board are ranked without it."""
    if is_submission(folder):
        return _contents(None, [read_submission(folder)])
    folder = folder.resolve()
    home = folder.parent.parent
    for path in (home / "boards" / f"{folder.name}.yaml", home / f"{folder.name}.yaml"):
        if path.is_file() and find_board(path).results == folder:
            return _of_board(path)
    return _contents(None, submissions_in(folder))


def _contents(board: Board | None, entries: Sequence[Entry]) -> Contents:
    rankings = rank(board, entries)
    about = [Section("", [Words(board.protocol.about)])] if board and board.protocol.about else []
    return Contents(
        "Board",
        board.title if board else "Retrievers",
        [line for each in rankings for line in _verdict(each, len(rankings) > 1)] or ["No entry has a rank yet."],
        list(dict.fromkeys(map(setting, rankings))),
        [*(section for each in rankings for section in _sections(each)), *about],
    )


def _verdict(ranking: Ranking, name_the_kind: bool) -> Iterator[str]:
    ranked = [each for each in ranking.standings if each.rank]
    if not ranked or not (leader := ranked[0]).mean:
        return
    name, tasks = leader.entry.name, f"{len(ranking.tasks)} task{'s' * (len(ranking.tasks) > 1)}"
    kind = f" in {ranking.kind}" * name_the_kind
    yield f"{name} has the highest mean{kind}, {points(leader.mean.score)} over {tasks}."
    gaps = [(each.entry.name, each.gap.gain) for each in ranked if each.gap]
    if tied := [other for other, gain in gaps if not gain.significant and not gain.withheld]:
        yield f"These rows cannot tell it from {', '.join(tied)}."
    if behind := [f"{other} ({points(gain.difference, '+')})" for other, gain in gaps if gain.significant]:
        yield f"Significantly behind it: {', '.join(behind)}."
    if untested := [(other, gain.withheld) for other, gain in gaps if gain.withheld]:
        yield f"Not tested against it: {', '.join(other for other, _ in untested)}, since {untested[0][1]}."
    if seen := [task for task in ranking.tasks if leader.entry.exposure(task) == "seen"]:
        yield f"{name} was trained or tuned on {', '.join(seen)}."


def _sections(ranking: Ranking) -> Iterator[Section]:
    table, means = tables.leading(ranking), [(each, each.mean) for each in ranking.standings if each.mean]
    panels = [Panel("mean", "with 95% intervals", {"": [Mark(_name(each), mean) for each, mean in means]})]
    few_shot = [each for each, _ in means if any(record.result.counts.mean_demos for record in each.records)]
    if few_shot and tokens_vary(list(map(_tokens, few_shot))):
        series = {_name(each): [Mark(_tokens(each), mean)] for each, mean in means}
        panels.append(Panel("mean", "against the size of the prompt", series, "prompt tokens"))
    by_task, *others = tables.details(ranking)
    of_tasks = [_of_a_task(ranking, task) for task in ranking.tasks] if ranking.tasks[1:] else []
    yield Section(table.title, [table._replace(title="")], panels)
    yield Section(by_task.title, [by_task._replace(title="")], of_tasks)
    yield Section("", others)
    if (wins := _wins(ranking)).rows:
        yield Section("", [wins])


def _of_a_task(ranking: Ranking, task: str) -> Panel:
    own = [(_name(each), each.tasks[task]) for each in ranking.standings if task in each.tasks]
    marks = [Mark(name, each.estimate) for name, each in own]
    return Panel(task, own[0][1].metric if own else "", {"": marks})


def _wins(ranking: Ranking) -> Table:
    """On the tasks whose rows are simply right or wrong."""
    rows = []
    for standing in ranking.standings:
        cells = {}
        for ours, theirs in zip(standing.gap.ours, standing.gap.theirs, strict=True) if standing.gap else ():
            if all(np.isin(each.scores.values, (0, 1)).all() for each in (ours, theirs)):
                gaps = ours.scores.rows - theirs.scores.rows
                cells[f"{ours.task} "] = f"{(gaps > 0).sum():,} : {(gaps < 0).sum():,}"  # a task may be named Entry
        rows += [{"Entry": standing.entry.name, **cells}] * bool(cells)
    note = f"The rows that an entry gets right more often than {ranking.reference}, and those where it is the reverse."
    return Table.of(rows, 1, f"Rows won and lost against {ranking.reference}", note)


def _name(standing: Standing) -> str:
    return standing.entry.name + " (ceiling)" * standing.entry.method.ceiling


def _tokens(standing: Standing) -> float:
    return standing.per_query(lambda result: result.cost.tokens)
