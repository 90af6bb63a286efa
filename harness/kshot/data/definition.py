"""The schema of a task's YAML file, and what the file means by the keys that it leaves out.

Those are filled in before validation. As defaults of the fields, they would change the hashes of existing tasks.
"""

import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from kshot.data.answers import LABEL_METRICS, METRICS, AnswerKind
from kshot.data.files import OWN
from kshot.data.pattern import slots
from kshot.data.sources import Source, Sources, Strict
from kshot.io.calls import tools_in

_KIND_OF_KEY = {
    "labels": "classification",
    "choices": "multiple-choice",
    "positions": "multiple-choice",
    "references": "generation",
    "merge": "generation",
}
CUT_SHARE = 0.25
TEMPLATE = "default"

_OF_A_TEMPLATE = ("input", "demonstration", "separator", "preamble", "verbalizers", "cut")
_LAYOUT = {"demonstration": "Input: {input}\nOutput: {target}", "separator": "\n\n"}


class Cut(Strict):
    """Shortens every input to at most `share` of the token budget, which leaves room for demonstrations."""

    share: float = Field(gt=0, le=1)
    keep: Literal["start", "end"] = "start"

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        return _completed_cut(given)


class Template(Strict):
    input: str
    demonstration: str
    separator: str = "\n"
    preamble: str = ""
    verbalizers: dict[str, str] = {}
    cut: Cut | None = None
    # An input is a transcript. In a chat it becomes the `turns` that the reply goes on from, or stays a `transcript`.
    conversation: Literal["turns", "transcript"] | None = None
    indented: bool = False  # an answer keeps the indent of its first line
    reasoning: int = Field(default=0, ge=0)  # tokens for it, if demonstrations show theirs before the answer
    sources: Sources = Sources()  # those given here replace the task's

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        return _completed_template(given) if isinstance(given, dict) else given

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
    format: Literal[1, 2]
    name: str = Field(default="", pattern=r"^\w[\w.-]*$")  # if left out, that of its file
    version: int = Field(gt=0)
    family: str
    corpus: str
    kind: Literal["classification", "multiple-choice", "generation"]
    instruction: str = ""  # for retrievers; the model is shown the template's `preamble`
    answers: AnswerKind = "text"  # of a generation task
    labels: list[str] = []  # of a classification task, or those that sets are made of
    descriptions: dict[str, str] = {}  # of some of the labels
    abstain: str | None = None  # the label for an input that fits no other
    tools: str = ""  # that the model may call, as JSON
    reply_schema: str = ""  # to which a server is asked to hold a reply, as JSON
    decoding: Decoding | None = None  # a generation task without it gets one from its answers, when it is loaded
    metrics: list[str] = Field(min_length=1)  # retrievers are compared on the first
    templates: dict[str, Template] = Field(min_length=1)  # the first is the default
    sources: Sources = Sources()

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        return _completed_task(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        if self.kind != "generation" and self.answers != "text":
            raise ValueError(f"`answers: {self.answers}` belongs in a generation task. Write `kind: generation`")
        if self.kind == "classification" and not self.labels:
            raise ValueError("Add `labels`, as in `labels: [billing, refund]`: a classification task needs them")
        if self.labels and self.kind != "classification" and self.answers != "set":
            raise ValueError("`labels` belongs in a classification task, or beside `answers: set`. Remove it")
        if self.abstain is not None and (self.kind != "classification" or self.abstain not in self.labels):
            raise ValueError(f"`abstain` must be one of a classification task's labels. Add {self.abstain!r} to them")
        if strays := [label for label in self.descriptions if label not in self.labels]:
            raise ValueError(f"`descriptions` has {strays[0]!r}, which is not among the labels. Correct or remove it")
        for name, template in self.templates.items():
            if template.verbalizers and set(template.verbalizers) != set(self.labels):
                raise ValueError(f"the verbalizers of template {name!r} must cover exactly the labels {self.labels}")
            words = self.words(template)
            if self.labels and (len(words) < 2 or len(set(words)) < len(words)):
                raise ValueError(f"template {name!r} needs two or more labels, each with a word of its own")
        return self

    @model_validator(mode="after")
    def _has_sources_that_fit(self) -> Self:
        for template in self.templates.values():
            for name, source in self.sources_of(template).items():
                for key, kind in _KIND_OF_KEY.items():
                    if getattr(source, key) and kind != self.kind and (key, self.answers) != ("labels", "set"):
                        raise ValueError(f"`{key}` of source {name!r} belongs in a {kind} task. Remove it")
                if self.kind == "multiple-choice" and not source.choices:
                    raise ValueError(f"source {name!r} needs `choices`: a column per option, or one column of lists")
                if strays := sorted(set((source.labels or {}).values()) - set(self.labels)):
                    raise ValueError(f"`labels` of source {name!r} maps to {strays}. Map to the task's {self.labels}")
                if source.input is not None and not slots(source.input):
                    raise ValueError(f"`input` of source {name!r} must name at least one column, as in {{text}}")
        return self

    def sources_of(self, template: Template) -> dict[str, Source]:
        """The sources that a template can run on, by name."""
        return {name: found for name, own in template.sources if (found := own or getattr(self.sources, name))}

    def words(self, template: Template) -> tuple[str, ...]:
        """The word that a template shows for each label."""
        return tuple(template.verbalizers.get(label, label) for label in self.labels)

    def described(self, template: Template, descriptions: Mapping[str, str]) -> dict[str, str]:
        """The word for each label but the abstaining one, with its description if it has one."""
        words = zip(self.labels, self.words(template), strict=True)
        return {word: descriptions.get(label, "") for label, word in words if label != self.abstain}

    def needs_label_list(self, scoring: str) -> bool:
        """Whether a prompt lists the labels by default."""
        return (scoring == "generation" and bool(self.labels)) or bool(self.abstain or self.descriptions)

    def abstains_with(self, template: Template) -> str | None:
        return self.abstain and template.verbalizers.get(self.abstain, self.abstain)


def own_definition(template: Template, instruction: str, **keys: Any) -> Definition:
    """The task of a user's files or rows, which has no YAML file."""
    keys |= {"name": OWN, "instruction": instruction, "templates": {TEMPLATE: template}}
    return Definition.model_validate(keys)


def _completed_task(given: dict[str, Any]) -> dict[str, Any]:
    if strays := [key for key in _OF_A_TEMPLATE if key in given]:
        raise ValueError(f"`{strays[0]}` belongs in a template, as in `templates: {{plain: {{{strays[0]}: ...}}}}`")
    if given.get("tools"):
        if not (tools := tools_in(given["tools"])):
            raise ValueError("`tools` is not a list of tools, each with a `name`. Write them as a server takes them")
        given = given | {"tools": json.dumps(tools, ensure_ascii=False, default=str)}
    kind = given.get("kind") or _implied_kind(given)
    metrics = {"classification": LABEL_METRICS, "multiple-choice": ["accuracy"]}.get(str(kind))
    defaults: dict[str, Any] = {
        "format": 1,
        "version": 1,
        "family": OWN,
        "corpus": OWN,
        "kind": kind,
        "metrics": metrics or METRICS.get(str(given.get("answers")), METRICS["text"]),
        "templates": {TEMPLATE: {}},
    }
    return defaults | given


def _completed_template(given: dict[str, Any]) -> dict[str, Any]:
    return {"input": "{text}"} | ({} if "demonstration" in given else _LAYOUT) | given


def _completed_cut(given: Any) -> Any:
    """`cut: end` is short for `cut: {keep: end}`."""
    given = {"keep": given} if isinstance(given, str) else given
    return {"share": CUT_SHARE} | given if isinstance(given, dict) else given


def _implied_kind(given: dict[str, Any]) -> str:
    sources = given["sources"].values() if isinstance(given.get("sources"), dict) else ()
    if any(isinstance(source, dict) and "choices" in source for source in sources):
        return "multiple-choice"
    if "answers" not in given and "labels" in given:
        return "classification"
    if "answers" in given or "decoding" in given:
        return "generation"
    raise ValueError(
        "Add `labels`, as in `labels: [billing, refund]`, if each answer is one of a few; otherwise `kind: generation`"
    )
