"""Divides a task's rows into those of the race, and those that only measure its winner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kshot.data.files import Files
from kshot.data.task import Row, Task
from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.lists import grouped
from kshot.loading.tasks import TaskSpec
from kshot.plugin import Query
from kshot.settings import DataSettings

ROWS = 1000  # in all, without --limit
HELD_OUT = 0.3
FEW_ROWS = 300  # in one file, up to which none is kept out of the pool


class Division(NamedTuple):
    race: Task
    held_out: Task
    from_pool: int  # of the race's rows

    @property
    def cross_validated(self) -> bool:
        """Then the same rows are raced and measured, and each is predicted from the others."""
        return self.race is self.held_out


def divide(task: Task, limit: int, borrow: bool) -> Division:
    """No input and no group is on both sides. With `borrow`, the pool gives the race the rows that it lacks."""
    wanted = max(1, min(int(HELD_OUT * limit), len(task.rows) if borrow else len(task.rows) // 2))
    units, held = list(grouped(task.rows, lambda row: task.units[row.query.id]).values()), set[str]()
    for unit in units if borrow else units[:-1]:
        if len(held) < wanted:
            held |= {row.query.id for row in unit}
    race = [row for row in task.rows if row.query.id not in held]
    borrowed = _pool_rows(task)[: max(0, limit - wanted - len(race))] if borrow else []
    if not held or not (race or borrowed):
        raise KshotError(
            f"{task.name} has only one input or group to evaluate, and a tuning needs some to choose on and others to "
            "measure on. Give more rows or groups, an --eval file, or a larger --limit."
        )
    held_out = replace(task, rows=[row for row in task.rows if row.query.id in held])
    return Division(replace(task, rows=_evenly(task, [*race, *borrowed])), held_out, len(borrowed))


def is_small_file(spec: TaskSpec, task: Task, settings: DataSettings) -> bool:
    """Whether the task is all of one file that has few rows."""
    whole = (
        isinstance(spec, Files) and not (spec.eval or settings.pool_size) and len(task.rows) < (settings.limit or ROWS)
    )
    return whole and len(task.pool) + len(task.rows) <= FEW_ROWS


def is_one_sample(spec: TaskSpec) -> bool:
    """Whether chance alone parted the pool from the evaluation rows, so that a row of either stands for a new one."""
    return isinstance(spec, Files) and not (spec.eval or spec.group or spec.time)


def _evenly(task: Task, rows: list[Row]) -> list[Row]:
    """Where all labels weigh the same, each round of the race needs its share of a rare one."""
    if task.definition.kind != "classification" or task.metrics[0].name != "macro-f1":
        return rows
    labels = grouped(rows, lambda row: row.references[0]).values()
    places = {row.query.id: number / len(own) for own in labels for number, row in enumerate(own)}
    return sorted(rows, key=lambda row: places[row.query.id])


def _pool_rows(task: Task) -> Sequence[Row]:
    """The evaluator predicts each from the others, as it does any row whose input is in the pool."""
    shuffled = sorted(task.pool, key=lambda demo: digest("race", demo.id))
    originals = task.originals or {}
    return [
        Row(
            Query(f"race-{number}", demo.text, demo.choices),
            (demo.target,),
            f"Row {demo.id}",
            original=originals.get(demo.id, ""),
        )
        for number, demo in enumerate(shuffled, 1)
    ]
