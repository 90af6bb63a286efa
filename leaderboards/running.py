"""kshot.run_board: a run with exactly the settings that a board requires."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kshot.errors import KshotError, unknown
from kshot.evaluation.api import checked_grid
from kshot.evaluation.runner import forecast_grids, run_grids
from kshot.evaluation.trials import Grid
from kshot.leaderboards.board import Board, find_board
from kshot.leaderboards.checking import check_pinned
from kshot.lists import each_once, listed
from kshot.models.meter import Meter
from kshot.models.opening import with_model
from kshot.reporting.report import Forecast, Report
from kshot.settings import Settings, flag_of
from kshot.trust import require_trust

_PRICES_AND_CAPS = "input_price", "output_price", "cached_price", "encoder_price", "max_requests", "max_spend"
_FREE = "device", "processes", "trust_remote_code", *_PRICES_AND_CAPS  # the options that change no result


def run_board(
    board: str | Path,
    retrievers: Any = (),
    *,
    annotator: Any = None,
    tasks: str | Sequence[str] = (),
    data: str | Path | None = None,
    out: str | Path | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Report | Forecast:
    """Run retrievers on a board, as `kshot run --board` does; without any, the board's own field.

    >>> kshot.run_board("core", "./mine.py:Mine", out="runs/mine")

    `tasks` keeps some of the board's. `data` is the folder of a board on local data.
    """
    found = find_board(board)
    if fixed := [name for name in options if name not in _FREE]:
        raise KshotError(f"{flag_of(fixed[0])} is not for a run on a board, which has its own settings. Leave it out.")
    if data is not None and found.protocol.data != "local":
        raise KshotError(f"The board {found.name} is not on local data. Leave out --data.")
    each_once("task", names := listed(tasks) or list(found.columns))
    trusted = bool(options.get("trust_remote_code"))
    if not listed(retrievers):
        named = [spec for entry in found.protocol.field for spec in (entry.retriever, entry.annotator)]
        require_trust(f"The board {found.path}", named, trusted)
    grids: list[Grid] = []
    for name in names:
        if name not in found.columns:
            raise unknown(f"task of {found.name}", name, found.columns)
        for chooser, methods in _by_annotator(found, listed(retrievers), annotator):
            settings = Settings.of(found.options(name, data, trusted) | options | {"annotator": chooser})
            grid = checked_grid(found.columns[name].task, methods, found.protocol.seeds, settings)
            check_pinned(found, grid.tasks[0])
            grids.append(replace(grid, opened=grids[0].opened) if grids else grid)
    if dry_run:
        return with_model(settings.model, partial(forecast_grids, grids), Meter(settings.model, dry=True))
    noted = {"board": str(found.path.absolute()) if Path(board).suffix else found.name}
    return with_model(settings.model, partial(run_grids, grids, out, noted))


def _by_annotator(board: Board, retrievers: list[Any], annotator: Any) -> list[tuple[Any, list[Any]]]:
    if annotator is not None and board.protocol.budget is None:
        raise KshotError(f"The board {board.name} has no label budget. Leave out --annotator.")
    if retrievers:
        return [(annotator, retrievers)]
    if annotator is not None or not board.protocol.field:
        raise KshotError("There is no retriever to run. Name one with -r.")
    field = board.protocol.field
    annotators = dict.fromkeys(each.annotator for each in field)
    return [(name, [each.retriever for each in field if each.annotator == name]) for name in annotators]
