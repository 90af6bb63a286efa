"""A board: a protocol in a YAML file, and the folder in which its entries and its page are kept."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from kshot import migrations
from kshot.data.registry import find_definition, is_yaml
from kshot.data.sources import Strict
from kshot.errors import KshotError, unknown
from kshot.io.versioned import read_written
from kshot.lists import each_once
from kshot.results.records import MethodFacts
from kshot.settings import Settings
from kshot.trust import require_trust

FOLDER = "leaderboards"


class BoardTask(Strict):
    """A column. What it leaves out is the board's, or the task's own."""

    task: str
    template: str | None = None
    metric: str | None = None
    partial_credit: str | None = None  # a metric that is shown beside the first, and ranks nothing
    k: int | None = None
    max_tokens: int | None = None
    hash: str | None = None  # of the definition, the pool and the rows

    @model_validator(mode="after")
    def _partial_credit_has_a_metric(self) -> Self:
        if self.partial_credit and self.metric in (None, self.partial_credit):
            raise ValueError("`partial_credit` is shown beside the metric that ranks. Name another one as `metric`")
        return self

    @property
    def metrics(self) -> list[str]:
        """Empty where the task's own apply."""
        return [name for name in (self.metric, self.partial_credit) if name]


class Contender(Strict):
    """A row that the board's keepers run."""

    name: str
    retriever: str
    annotator: str | None = None
    checkpoint: str | None = None  # a folder; a board's file gives it from its own

    def found_from(self, folder: Path) -> Self:
        if self.checkpoint is None:
            return self
        path = os.path.normpath(folder / Path(self.checkpoint).expanduser())
        return self.model_copy(update={"checkpoint": Path(path).as_posix()})

    @property
    def lacks_checkpoint(self) -> bool:
        return self.checkpoint is not None and not Path(self.checkpoint).is_dir()

    @property
    def spec(self) -> str:
        return self._spec_with(self.checkpoint)

    def is_run_as(self, method: MethodFacts, start: Path) -> bool:
        """A run that began in `start` may have reached the checkpoint by another path than the board's."""
        path, given = self.checkpoint, method.options.get("checkpoint")
        if path and given and Path(path).resolve() == (start / Path(str(given)).expanduser()).resolve():
            path = str(given)
        return (self._spec_with(path), self.annotator) == (method.retriever, method.named_annotator)

    def _spec_with(self, checkpoint: str | None) -> str:
        if checkpoint is None:
            return self.retriever
        return f"{self.retriever}{',' if '=' in self.retriever else ':'}checkpoint={checkpoint}"


class BoardFile(Strict):
    format: Literal[3]
    title: str
    version: str | None = None  # for a paper to name; it changes with the protocol
    about: str = ""
    model: str
    revision: str | None = None
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    chat: bool = False
    data: Literal["builtin", "hub", "local"] | None = None
    pool_size: int | None = None
    limit: int | None = None
    budget: int | None = None
    draws: int | None = None
    k: int
    order: str = "best-last"
    scoring: str = "mean"
    reading: str = "auto"
    list_labels: bool | None = None
    near_copies: str = "group"
    max_tokens: int | None = None
    pools_only: bool = False  # an entry may have learnt from the board's pools, and from no other rows of its tasks
    seeds: list[int] = Field(default=[0], min_length=1)
    tasks: list[BoardTask] = Field(min_length=1)
    field: list[Contender] = Field(default=[])

    @field_validator("version", mode="before")
    @classmethod
    def _version_as_text(cls, version: Any) -> Any:
        if isinstance(version, float):
            raise ValueError("YAML reads 1.10 as 1.1, so put the version in quotes")
        return str(version) if type(version) is int else version

    @field_validator("tasks", mode="before")
    @classmethod
    def _names_alone(cls, tasks: Any) -> Any:
        return [{"task": each} if isinstance(each, str) else each for each in tasks] if type(tasks) is list else tasks

    @model_validator(mode="after")
    def _settings_are_valid(self) -> Self:
        try:
            for column in self.tasks:
                Settings.of(self.options(column))
        except KshotError as error:
            raise ValueError(str(error).removesuffix(".")) from None
        return self

    def options(self, column: BoardTask) -> dict[str, Any]:
        """Those of `kshot.evaluate` that the board fixes."""
        shared = self.model_dump(
            exclude={"format", "title", "version", "about", "pools_only", "seeds", "tasks", "field"}
        )
        own = column.model_dump(include={"template", "k", "max_tokens"}, exclude_none=True)
        return shared | own | {"metrics": column.metrics}


@dataclass(frozen=True)
class Board:
    """`columns` are by the task's name."""

    path: Path
    protocol: BoardFile
    columns: dict[str, BoardTask]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        """With the version, as a paper would name it."""
        return " ".join(filter(None, (self.protocol.title, self.protocol.version)))

    @property
    def home(self) -> Path:
        folder = self.path.parent
        return folder.parent if folder.name == "boards" else folder

    @property
    def results(self) -> Path:
        return self.home / "results" / self.name

    @property
    def page(self) -> Path:
        return self.home / f"{self.name}.md"

    @property
    def plot(self) -> Path:
        return self.home / f"{self.name}.svg"

    @property
    def pools(self) -> str:
        """What a checkpoint's manifest calls the source of rows that came from here."""
        return f"the pools of {self.name}"

    def tasks_among(self, names: Sequence[Any], data: str | Path | None) -> list[str]:
        """Those that a command names, or else all. `data` is what it gives as --data."""
        if data is not None and self.protocol.data != "local":
            raise KshotError(f"The board {self.name} is not on local data. Leave out --data.")
        for name in names:
            if not isinstance(name, str):
                raise KshotError(f"The board {self.name} has its own data. Leave out your own file, or the board.")
            if name not in self.columns:
                raise unknown(f"task of {self.name}", name, self.columns)
        each_once("task", chosen := list(names or self.columns))
        return chosen

    def options(self, task: str, data: str | Path | None, trusted: bool) -> dict[str, Any]:
        """`data` is the folder of a board on local data. Only a `trusted` board may name code or a server."""
        column = self.columns[task]
        metrics = column.metrics or find_definition(column.task).metrics
        require_trust(f"The board {self.path}", metrics, trusted)
        options = self.protocol.options(column) | {"metrics": metrics}
        if self.protocol.data != "local":
            return options
        if data is None:
            raise KshotError(f"The board {self.name} is on local data. Give the folder that holds it with --data.")
        return options | {"data": str(Path(data).expanduser().absolute())}  # never the words builtin or hub


def find_board(name_or_yaml_path: str | Path) -> Board:
    if is_yaml(name := str(name_or_yaml_path)):
        return _read(Path(name).expanduser())
    if name not in (paths := board_paths()):
        raise unknown("board", name, paths, "For a board of your own, give the path of its .yaml file.")
    return _read(paths[name])


def all_boards(home: Path | None = None) -> list[Board]:
    """Without `home`, those of the nearest one."""
    return [_read(path) for path in _in(home or _homes()[0])]


def is_installed(board: Board) -> bool:
    return board.home == _homes()[-1]


def board_paths() -> dict[str, Path]:
    return {path.stem: path for home in reversed(_homes()) for path in _in(home)}


def summary(board: Board) -> dict[str, Any]:
    """What `kshot list boards` shows."""
    about = board.protocol.model_dump(include={"title", "version", "model", "data", "k", "budget", "seeds"})
    return {"name": board.name, **about, "tasks": list(board.columns)}


def _homes() -> list[Path]:
    """A leaderboards/ in the current folder, as in a clone, comes before the one that was installed."""
    installed = Path(str(files("kshot.leaderboards")))
    return [Path(FOLDER), installed] if _in(Path(FOLDER)) else [installed]


def _in(home: Path) -> Sequence[Path]:
    return sorted(home.glob("boards/*.yaml"))


def _read(path: Path) -> Board:
    protocol = read_written(path, BoardFile, "board", migrations.board)
    columns: dict[str, BoardTask] = {}
    for column in protocol.tasks:
        if is_yaml(column.task):
            column = column.model_copy(update={"task": str(path.absolute().parent / column.task)})
        if columns.setdefault(name := find_definition(column.task).name, column) is not column:
            raise KshotError(f"{path} has the task {name} twice. Name it once.")
    field = [each.found_from(path.parent) for each in protocol.field]
    return Board(path, protocol.model_copy(update={"field": field}), columns)
