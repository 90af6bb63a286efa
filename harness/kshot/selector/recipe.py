"""All that decides a selector's answers, beside its pool."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field

from kshot.data.answers import labels_in, read_set
from kshot.data.definition import Definition, Template
from kshot.models.base import Dialect
from kshot.plugin import Demo
from kshot.results.records import Stored
from kshot.settings import PromptSettings


class Columns(Stored):
    """How the run read a row. Both fields name slots of the template's `input`."""

    names: dict[str, str]  # a slot -> its column
    one_line: list[str] = Field(default_factory=list)


class Vocabulary(Stored):
    """What transformers needs beside tokenizer.json."""

    special_tokens: dict[str, Any]
    chat_template: str | None
    encoder_decoder: bool


class Counting(Stored):
    """How the tokens of a prompt are counted. Without a vocabulary they are estimated, as they are for a server."""

    model: str
    chat: bool
    context: int
    server: bool
    vocabulary: Vocabulary | None = None


class Predictor(Stored):
    """The control that `predict` answers by. `encoder` is that of the classifier, which also gives the confidence."""

    by: Literal["vote", "classifier", "copy", "majority"] = "vote"
    encoder: str | None = None


class Recipe(Stored):
    retriever: str  # as `-r` takes it
    options: dict[str, Any] | None  # with the defaults of the day; None for a class or an instance
    seed: int
    task: Definition  # with one template, and no sources
    prompt: PromptSettings
    counting: Counting
    rules: int = 1  # those that the built-in retrievers select by
    columns: Columns | None = None  # None where the rows came from no file
    added: list[str] = Field(default_factory=list)  # the id of every row that `add` has taken, so that none recurs
    removed: list[str] = Field(default_factory=list)  # and of every row that `remove` has
    predictor: Predictor = Predictor()
    labelled: bool = False  # the targets of a fitted selector are labels
    request: dict[str, Any] = Field(default_factory=dict)  # the run's `--request`
    dialect: Dialect = Dialect()  # how the run's server wanted its requests
    reasoned: bool = False  # whether its replies needed room to reason

    @property
    def exported(self) -> bool:
        return self.columns is not None

    @property
    def template(self) -> Template:
        return next(iter(self.task.templates.values()))

    @property
    def choices(self) -> tuple[str, ...]:
        """Those of every input, which only a classification task has."""
        return self.task.words(self.template) if self.task.kind == "classification" else ()

    def with_labels_of(self, rows: Iterable[Demo]) -> Self:
        """A task with labels gains those that only these rows have, after its own."""
        known, targets = set(self.task.words(self.template)), [row.target for row in rows]
        if self.task.answers == "set":
            targets = [label for target in targets if read_set(target) for label in labels_in(target)]
        if not known or not (new := {label: label for label in targets if label not in known}):
            return self
        ((name, template),) = self.task.templates.items()
        if template.verbalizers:
            template = template.model_copy(update={"verbalizers": template.verbalizers | new})
        task = self.task.model_copy(update={"labels": [*self.task.labels, *new], "templates": {name: template}})
        return self.model_copy(update={"task": task})


class Pin(Stored):
    """The very encoder that made the vectors."""

    path: str  # a hub id, or a folder's absolute path
    commit: str | None
    revision: str


class Borrowed(Stored):
    """The models that the retriever asked for, by the names that it used."""

    encoders: dict[str, Pin] = Field(default_factory=dict)
    checkpoints: dict[str, str] = Field(default_factory=dict)  # "method:source" -> its place in the folder
