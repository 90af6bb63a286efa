"""What each of the two towers reads, in training and in use: sim(x, z) = Eq(I + x) . Ed(I + z)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kshot.plugin import Demo, KshotError, Passage, Query, TrainingTask, log


@dataclass(frozen=True)
class TaskTowers:
    """The names of one task's towers, and the instruction I that each gets."""

    query_tower: str
    demo_tower: str
    query_instruction: str
    demo_instruction: str

    @classmethod
    def of(cls, settings: Mapping[str, Any], task: str, instruction: str) -> "TaskTowers":
        names = ("query", "demo") if settings["multi_task"] else _names_for(task)
        prompt = f"{instruction.strip()} ".lstrip() if settings["task_prompt"] else ""
        return cls(*names, prompt if settings["query_prompt"] else "", prompt)

    @classmethod
    def for_one(cls, task: str) -> "TaskTowers":
        """As EPR has them: for this task alone, and with no instruction."""
        return cls(*_names_for(task), "", "")

    def queries(self, rows: Sequence[Query | Demo]) -> list[Passage]:
        return [Passage(self.query_instruction + row.text) for row in rows]

    def demos(self, rows: Sequence[Demo]) -> list[Passage]:
        return [Passage(self.demo_instruction + row.text, f"\t{row.target}") for row in rows]


def _names_for(task: str) -> tuple[str, str]:
    return f"{task}/query", f"{task}/demo"


def tower_names(pairs: Iterable[TaskTowers]) -> list[str]:
    return list(dict.fromkeys(name for pair in pairs for name in (pair.query_tower, pair.demo_tower)))


def batches_in(epochs: float, tasks: Sequence[TrainingTask], batch_size: int) -> int:
    return math.ceil(epochs * sum(max(1, len(task.train) / batch_size) for task in tasks))


def owner_of(task: str, towers: Sequence[str], method: str) -> str:
    """The task whose towers serve this one. A checkpoint with a single pair lends it to any."""
    owners = sorted({name.rpartition("/")[0] for name in towers})
    if task in owners or owners == [""]:
        return task
    if len(owners) > 1:
        raise KshotError(
            f"The {method} checkpoint has towers for each of {', '.join(owners)}, and none for {task}. "
            f"Train them with `kshot train {method}`, and give {method}:checkpoint=DIR."
        )
    log.warning("%s: the %s checkpoint was trained for %s alone.", task, method, owners[0])
    return owners[0]
