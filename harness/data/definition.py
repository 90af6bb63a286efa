"""The schema of a task's YAML file."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kshot.data.pattern import slots

FORMAT = 1

Preprocessor = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Derives further columns from a source's row."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Source(Strict):
    """How to read one copy of the data. Copies differ in their column names and in the order of their labels."""

    columns: dict[str, str] = {}  # a slot of the template's input -> the column that fills it, where the two differ
    input: str | None = None  # replaces the template's, for a copy whose text is already composed
    target: str = "label"
    labels: dict[int | str, str] | None = None  # a value in the target column -> the task's name for that label
    choices: list[str] | str | None = None  # a column per option, or one column of lists
    references: str | None = None
    preprocessor: str | None = None


class BuiltinSource(Source):
    file: str


class LocalSource(Source):
    folder: str | None = None
    train: str = "train"
    test: str = "test"


class HubSource(Source):
    id: str
    config: str | None = None
    revision: str | None = None
    train: str = "train"
    test: str = "test"


class Sources(Strict):
    builtin: BuiltinSource | None = None
    local: LocalSource | None = None
    hub: HubSource | None = None


class Cut(Strict):
    """Shortens every input to at most `share` of the token budget, which leaves room for demonstrations."""

    share: float = Field(gt=0, le=1)
    keep: Literal["start", "end"] = "start"


class Template(Strict):
    input: str
    demonstration: str
    separator: str = "\n"
    preamble: str = ""
    verbalizers: dict[str, str] = {}
    cut: Cut | None = None
    sources: Sources = Sources()  # those given here replace the task's

    @model_validator(mode="after")
    def _shows_the_input_and_then_the_answer(self) -> Self:
        if slots(self.demonstration) != ["input", "target"]:
            raise ValueError("`demonstration` must hold {input} and then {target}, once each, and no other slot")
        if not slots(self.input):
            raise ValueError("`input` must name at least one column, as in {text}")
        return self


class Decoding(Strict):
    stop: list[str] = ["\n"]
    max_new_tokens: int = Field(gt=0)


class Definition(Strict):
    format: Literal[1]
    name: str = Field(pattern=r"^\w[\w.-]*$")
    version: int = Field(gt=0)
    family: str
    corpus: str
    kind: Literal["classification", "multiple-choice", "generation"]
    instruction: str = ""  # for retrievers; the model is shown the template's `preamble`
    labels: list[str] = []
    decoding: Decoding | None = None
    metrics: list[str] = Field(min_length=1)  # retrievers are compared on the first
    templates: dict[str, Template] = Field(min_length=1)  # the first is the default
    sources: Sources = Sources()

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if (self.kind == "generation") != (self.decoding is not None):
            raise ValueError("`decoding` belongs in a generation task, and only there")
        if (self.kind == "classification") != bool(self.labels):
            raise ValueError("`labels` belongs in a classification task, and only there")
        for name, template in self.templates.items():
            if template.verbalizers and set(template.verbalizers) != set(self.labels):
                raise ValueError(f"the verbalizers of template {name!r} must cover exactly the labels {self.labels}")
            words = self.words(template)
            if self.labels and (len(words) < 2 or len(set(words)) < len(words)):
                raise ValueError(f"template {name!r} needs two or more labels, each with a word of its own")
        return self

    def words(self, template: Template) -> tuple[str, ...]:
        """The word that a template shows for each label."""
        return tuple(template.verbalizers.get(label, label) for label in self.labels)
