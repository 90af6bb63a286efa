"""kshot.Files: how a user names their own data, with no YAML to write."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from kshot.data.answers import Answers
from kshot.errors import KshotError, unknown
from kshot.io.frame import fold
from kshot.lists import listed
from kshot.settings import whole_number

KINDS = ("classification", "generation")
CUTS = ("start", "end")
OWN = "custom"  # the name of such a task, of its family and of its corpus


@dataclass(frozen=True)
class Files:
    """A user's own data: the file of demonstrations, the column or columns of the input, and that of the answer.

    Without `eval`, the pool is split by `split_seed`. `kind`, `max_new_tokens` and `answers` (text, number, json or
    set) follow from the answers unless they are given. `instruction` starts every prompt, and retrievers get it too.

    `columns` names those of a file without a header. Rows that agree in the column `group` stay on one side of the
    split, and the latest by the column `time` are evaluated. `cut` is the part of a long input that is kept.
    With `decimal_times`, a time such as 28.01 is a number, although it looks like a date.
    """

    pool: str | Path
    input: str | Sequence[str]
    target: str
    eval: str | Path | None = None
    kind: str | None = None
    split_seed: int = 0
    instruction: str = ""
    max_new_tokens: int | None = None
    encoding: str | None = None
    columns: Sequence[str] | None = None
    group: str | None = None
    time: str | None = None
    cut: str | None = None
    drop_empty: bool = False
    answers: str | None = None
    decimal_times: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.pool, str | Path) or not isinstance(self.eval, str | Path | None):
            raise KshotError("`pool` and `eval` are paths. Save the rows in a file and give its path.")
        columns = [*input_columns(self), self.target]
        if len(columns) < 2 or not all(isinstance(column, str) and column.strip() for column in columns):
            raise KshotError("Name the input's column or columns with `--input`, and the answer's with `--target`.")
        if len(set(map(fold, columns))) < len(columns):
            raise KshotError(f"`--input` and `--target` name a column twice: {columns}. Name each once.")
        if self.kind is not None and self.kind not in KINDS:
            raise unknown("kind of task", str(self.kind), KINDS)
        if self.answers is not None and self.answers not in get_args(Answers):
            raise unknown("kind of answers", str(self.answers), get_args(Answers))
        if self.kind == "classification" and self.answers in ("number", "json"):
            raise KshotError(f"`--answers {self.answers}` are written, not chosen. Leave out `--kind classification`.")
        if self.cut is not None and self.cut not in CUTS:
            raise unknown("part of a long input to keep", str(self.cut), CUTS)
        for name in ("encoding", "group", "time"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value.strip()):
                raise KshotError(f"`--{name}` is {value!r}. Give one name.")
        if self.time and self.eval is not None:
            raise KshotError("`--time` and `--eval` both say which rows to evaluate. Give one of them.")
        if self.columns is not None:
            object.__setattr__(self, "columns", _names(self.columns))
        object.__setattr__(self, "split_seed", whole_number("split_seed", self.split_seed, 0))
        if self.max_new_tokens is not None:
            object.__setattr__(self, "max_new_tokens", whole_number("max_new_tokens", self.max_new_tokens, 1))


def input_columns(files: Files) -> list[str]:
    names = files.input
    return list(names) if isinstance(names, Sequence) and not isinstance(names, str) else [names]


def _names(columns: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(name.strip() for each in listed(columns) for name in str(each).split(","))
    if not names or not all(names) or len(set(map(fold, names))) < len(names):
        raise KshotError(f"`--columns` is {','.join(names)!r}. Give each column a name of its own, as in text,label.")
    return names
