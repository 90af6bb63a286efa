"""kshot.Files: how a user names their own data, with no YAML to write."""

from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import get_args

from kshot.data.answers import AnswerKind
from kshot.errors import KshotError, unknown
from kshot.io.frame import fold
from kshot.lists import listed
from kshot.settings import check_options, option

KINDS = ("classification", "generation")
ANSWERS = (*get_args(AnswerKind), "any")  # the last for a list of texts, of which each is right
CUTS = ("start", "end")
OWN = "custom"  # the name of such a task, of its family and of its corpus


@dataclass(frozen=True)
class Files:
    """A user's own data: the file of demonstrations, the column or columns of the input, and that of the answer.

    >>> tickets = kshot.Files("tickets.csv", input="text", target="label", group="customer")

    Each field is a flag of `kshot run` too, whose `--help` describes it.
    """

    pool: str | Path = option(MISSING, "The labelled rows to choose demonstrations from.", metavar="FILE")
    input: str | Sequence[str] = option(MISSING, "The input's column. Repeatable.", metavar="COLUMN")
    target: str = option(MISSING, "The answer's column.", metavar="COLUMN")
    eval: str | Path | None = option(None, "The rows to evaluate.  [default: a fifth of --pool]", metavar="FILE")
    kind: str | None = option(None, "Overrules the guess from the answers.", metavar="|".join(KINDS))
    split_seed: int = option(0, "How --pool is split without --eval.", least=0)
    instruction: str = option("", "A line to start every prompt with. Retrievers get it too.", metavar="TEXT")
    max_new_tokens: int | None = option(None, "The cap on a reply, with its reasoning.", least=1)
    encoding: str | None = option(None, "The files' encoding, such as cp1251.  [default: UTF-8]")
    columns: Sequence[str] | None = option(None, "The column names of a file without a header.", metavar="A,B")
    group: str | None = option(None, "Rows that agree in it stay on one side, and count as one.", metavar="COLUMN")
    time: str | None = option(None, "Evaluate the latest rows by it.", metavar="COLUMN")
    cut: str | None = option(None, "Shorten a long input, and keep this part of it.", metavar="|".join(CUTS))
    drop_empty: bool = option(False, "Leave out rows without an input or an answer.")
    answers: str | None = option(None, "Overrules the guess at what an answer is.", metavar="|".join(ANSWERS))
    decimal_times: bool = option(False, "A time such as 28.01 is a number, although it looks like a date.")
    labels: str | Path | None = option(None, "Lists the labels, also those that no row has.", metavar="FILE")
    abstain: str | None = option(None, "The label for an input that fits no other.", metavar="LABEL")
    rationale: str | None = option(None, "The reasoning that a demonstration shows first.", metavar="COLUMN")
    tools: str | Path | None = option(None, "The tools that may be called, as JSON.", metavar="FILE")
    literal: bool = option(False, "Use a chat's first exchange, a class's number and a call's plain JSON.")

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
        if self.answers is not None and self.answers not in ANSWERS:
            raise unknown("kind of answers", str(self.answers), ANSWERS)
        if self.kind == "classification" and self.answers in ("number", "json", "call", "any"):
            raise KshotError(f"`--answers {self.answers}` are written, not chosen. Leave out `--kind classification`.")
        if self.rationale is not None and fold(str(self.rationale)) in map(fold, columns):
            raise KshotError(
                f"`--rationale` names {self.rationale!r}, as `--input` or `--target` does. Name another column."
            )
        if not isinstance(self.tools, str | Path | None):
            raise KshotError("`tools` is a path. Save the tools in a JSON file, and give its path.")
        if not isinstance(self.labels, str | Path | None):
            raise KshotError("`labels` is a path. Save the labels in a file, one to a line, and give its path.")
        if self.abstain is not None and (self.kind == "generation" or self.answers not in (None, "text")):
            raise KshotError("`--abstain` is for answers that are one label each. Leave it out.")
        if (
            self.labels is not None
            and self.answers != "set"
            and (self.kind == "generation" or self.answers in ("number", "json"))
        ):
            raise KshotError("`--labels` is for answers that are labels, or sets of them. Leave it out.")
        if self.cut is not None and self.cut not in CUTS:
            raise unknown("part of a long input to keep", str(self.cut), CUTS)
        for name in ("encoding", "group", "time", "abstain", "rationale"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, str) and value.strip()):
                raise KshotError(f"`--{name}` is {value!r}. Give one name.")
        if self.time and self.eval is not None:
            raise KshotError("`--time` and `--eval` both say which rows to evaluate. Give one of them.")
        if self.columns is not None:
            object.__setattr__(self, "columns", _names(self.columns))
        check_options(self)


def input_columns(files: Files) -> list[str]:
    names = files.input
    return list(names) if isinstance(names, Sequence) and not isinstance(names, str) else [names]


def _names(columns: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(name.strip() for each in listed(columns) for name in str(each).split(","))
    if not names or not all(names) or len(set(map(fold, names))) < len(names):
        raise KshotError(f"`--columns` is {','.join(names)!r}. Give each column a name of its own, as in text,label.")
    return names
