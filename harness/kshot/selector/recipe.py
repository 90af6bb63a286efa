"""All that decides a selector's answers, beside its pool: its pipeline, and the task that it is for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import ValidationError

from kshot.data.answers import labels_in, read_set
from kshot.data.decoding import tokens_needed
from kshot.data.definition import Decoding, Definition, Template, own_definition
from kshot.data.files import KINDS
from kshot.data.label_files import as_texts
from kshot.data.own_answers import guess_kind
from kshot.data.pattern import literals
from kshot.data.task import Example
from kshot.errors import KshotError, log, unknown
from kshot.io.versioned import Stored
from kshot.models.encoder import Reading
from kshot.pipeline import Pipeline
from kshot.plugin import Demo

DEMONSTRATION = "Input: {input}\nOutput: {target}"


class Columns(Stored):
    """How the run read a row. Both fields name slots of the template's `input`."""

    names: dict[str, str]  # a slot -> its column
    one_line: list[str] = []
    target: str | None = None  # the answers' column, in the user's own files
    rationale: str | None = None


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


class Recipe(Stored):
    pipeline: Pipeline
    task: Definition  # with one template, and no sources
    counting: Counting
    columns: Columns | None = None  # None where the rows came from no file
    labelled: bool = False  # the task names no labels, but its targets are such
    added: list[str] = []  # the id of every row that `add` has taken, so that none recurs
    removed: list[str] = []  # and of every row that `remove` has
    stale: int = 0  # rows that were added or removed since all was last fitted anew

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

    def task_ending_as(self, pool: Sequence[Demo]) -> Definition:
        """An answer ends at a line break or, if the pool's answers have those, where the next example begins."""
        separator, targets = self.template.separator, [demo.target for demo in pool]
        ends = ["\n", separator, separator + literals(self.template.demonstration)[0]]
        stop = [end for end in ends if end.strip(" ") and not any(end in target for target in targets)]
        return self.task.model_copy(update={"decoding": Decoding(stop=stop, max_new_tokens=tokens_needed(targets))})

    def for_a_model(self, pool: Sequence[Demo], writes: bool) -> Self:
        """A recipe from `fit`, with what a run would add: the labels, or room for an answer like the pool's."""
        task = self.task
        if self.labelled and len({demo.target for demo in pool}) > 1:
            task = with_declared(task, pool, {}, None)
        elif task.kind == "generation":
            task = self.task_ending_as(pool)
        prompt = (
            replace(self.pipeline.prompt, scoring="generation", list_labels=None) if writes else self.pipeline.prompt
        )
        return self.model_copy(update={"task": task, "pipeline": self.pipeline.model_copy(update={"prompt": prompt})})


class Pin(Stored):
    """The very encoder that made the vectors."""

    path: str  # a hub id, or a folder's absolute path
    commit: str | None
    revision: str
    saved_prompts: bool = True  # whether those that it was saved with are used


class PortableEncoder(Stored):
    place: str  # in the selector's folder
    reading: Reading


class PortableTowers(Stored):
    place: str
    most_tokens: int


class Borrowed(Stored):
    """The models that the retriever asked for, by the names that it used."""

    encoders: dict[str, Pin] = {}
    checkpoints: dict[str, str] = {}  # "method:source" -> its place in the folder
    # If they are stored for ONNX Runtime, then all are:
    portable_encoders: dict[str, PortableEncoder] = {}
    portable_checkpoints: dict[str, PortableTowers] = {}

    @property
    def is_portable(self) -> bool:
        return bool(self.portable_encoders or self.portable_checkpoints)


def are_labelled(pool: Sequence[Demo], kind: str | None) -> bool:
    """Without a `kind`, it is guessed as that of a user's own file is."""
    if kind is None:
        kind, reason = guess_kind([Example(demo.text, (demo.target,), (), demo.id) for demo in pool])
        log.info("The task is taken to be %s: %s. `kind` overrules this.", kind, reason)
    elif kind not in KINDS:
        raise unknown("kind", str(kind), KINDS)
    return kind == "classification"


def plain_task(demonstration: str, separator: str, instruction: str) -> Definition:
    """The task of a selector that comes from rows alone. It is named as a task of own files is, for EPR's towers."""
    try:
        template = Template(input="{text}", demonstration=demonstration, separator=separator, preamble=instruction)
    except ValidationError as error:
        raise KshotError(
            f"Cannot use the template {demonstration!r:.60}. It must hold {{input}} and then {{target}}, once each, "
            "and no other slot; it, `separator` and `instruction` must be strings."
        ) from error
    decoding = Decoding(max_new_tokens=1)
    return own_definition(template, instruction, kind="generation", decoding=decoding, metrics=["exact-match"])


def with_declared(task: Definition, pool: Sequence[Demo], labels: Mapping[str, str], abstain: str | None) -> Definition:
    """A plain task as one of classification, whose labels are the pool's and these, which may have descriptions."""
    names = list(dict.fromkeys([*labels, *(demo.target for demo in pool), *([] if abstain is None else [abstain])]))
    if not all(isinstance(name, str) and name.strip() for name in names) or len(names) < 2:
        raise KshotError(f"The labels are {names!r:.60}. Give two or more, each as a text.")
    descriptions = {label: text for label, text in as_texts(labels.items(), "labels") if text}
    keys = {"kind": "classification", "labels": names, "descriptions": descriptions, "abstain": abstain}
    return task.model_copy(update=keys | {"decoding": None})
