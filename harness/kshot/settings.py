"""The settings of a run. Each field is an option of `kshot run` and a keyword of `kshot.evaluate`."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

from kshot.errors import KshotError, unknown

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
ORDERS = ("best-last", "best-first", "random")
SCORINGS = ("mean", "sum", "channel", "calibrated", "generation")
READINGS = ("auto", "answer", "verbatim", "literal")
DTYPES = ("auto", "float32", "bfloat16", "float16")
DEVICES = ("auto", "cpu", "spread")
NEAR_COPIES = ("group", "ignore")
LEVELS = ("consistent", "replayed", "reproduced")  # of verification


@dataclass(frozen=True)
class DataSettings:
    """Which rows a task runs on. `data` is "builtin", "hub" or a folder. What is left out, the task decides."""

    data: str | None = None
    template: str | None = None
    limit: int | None = None
    pool_size: int | None = None
    metrics: Sequence[str] = ()
    near_copies: str = "group"  # in a user's own data

    def __post_init__(self) -> None:
        _check(self, least={"limit": 1, "pool_size": 1}, among={"near_copies": NEAR_COPIES})
        if isinstance(self.metrics, str):
            object.__setattr__(self, "metrics", [self.metrics])


@dataclass(frozen=True)
class PromptSettings:
    """How selected demonstrations become a prompt, and the model's answers a prediction."""

    k: int = 8
    order: str = "best-last"
    scoring: str = "mean"
    max_tokens: int | None = None
    allow_overlap: bool = False
    system: str | None = None
    list_labels: bool | None = None  # None lists them for a model that must write one
    label_descriptions: str | dict[str, str] | None = field(default=None, hash=False)  # a file, or what it holds
    max_new_tokens: int | None = None  # in place of the task's
    reading: str = "auto"

    def __post_init__(self) -> None:
        among = {"order": ORDERS, "scoring": SCORINGS, "reading": READINGS}
        _check(self, least={"k": 0, "max_tokens": 1, "max_new_tokens": 1}, among=among)
        if not isinstance(self.system, str | None):
            raise KshotError(f"system is {self.system!r:.60}. Give the system prompt as one text.")
        if not isinstance(self.label_descriptions, str | dict | None):
            raise KshotError("label_descriptions is a file's path, or a dictionary from each label to its description.")
        object.__setattr__(self, "system", self.system or None)


@dataclass(frozen=True)
class ModelSettings:
    """Which model answers, and where it runs. With `base_url` it is on a server. `chat=None` lets the model decide."""

    model: str = ""  # DEFAULT_MODEL, unless it is on a server
    revision: str | None = None
    chat: bool | None = None
    dtype: str = "auto"
    device: str = "auto"
    processes: int = 1
    trust_remote_code: bool = False
    base_url: str | None = None
    tokenizer: str | None = None
    concurrency: int = 8
    timeout: float = 120.0
    request: str | None = None  # a JSON object, which may be given as a dictionary
    input_price: float | None = None  # of a million tokens, in any currency
    output_price: float | None = None
    encoder_price: float | None = None  # of a served encoder; without it, the input price
    max_requests: int | None = None
    max_spend: float | None = None
    ask_again: bool = False

    def __post_init__(self) -> None:
        least = {"processes": 1, "concurrency": 1, "max_requests": 0}
        _check(self, least, among={"dtype": DTYPES, "device": DEVICES})
        if self.base_url is not None and not self.model:
            raise KshotError("--base-url needs --model, the name that the server knows the model by. Add it.")
        object.__setattr__(self, "model", self.model or DEFAULT_MODEL)
        object.__setattr__(self, "request", _json_object(self.request))
        self._check_amounts()
        if not self.timeout > 0:
            raise KshotError(f"timeout is {self.timeout}. Give a number of seconds above 0.")
        if self.base_url is not None and (self.processes > 1 or self.dtype != "auto"):
            raise KshotError("A server decides its own --dtype and --processes. Leave them out; see --concurrency.")
        if self.base_url is None and self.tokenizer:
            raise KshotError("--tokenizer is for a model behind --base-url. A local model has its own.")
        if self.base_url is None and self.request:
            raise KshotError("--request changes what is sent to a server. Add --base-url, or leave it out.")

    def _check_amounts(self) -> None:
        for name in ("input_price", "output_price", "encoder_price", "max_spend"):
            if (amount := getattr(self, name)) is None:
                continue
            if isinstance(amount, bool) or not isinstance(amount, Real) or not 0 <= float(amount) < math.inf:
                raise KshotError(f"{flag_of(name)} is {amount!r}. Give a number, 0 or more.")
            object.__setattr__(self, name, float(amount))
        if (self.input_price is None) != (self.output_price is None):
            raise KshotError("Give both --input-price and --output-price, each for a million tokens. One may be 0.")
        if self.max_spend is not None and self.input_price is None:
            raise KshotError("--max-spend needs prices. Add --input-price and --output-price, or use --max-requests.")


@dataclass(frozen=True)
class AnnotationSettings:
    """How many rows of the pool may be labelled, and who chooses them: what `--annotator` takes, or a plugin itself."""

    annotator: Any = None
    budget: int | None = None
    draws: int | None = None  # samples of the pool, each annotated by itself

    def __post_init__(self) -> None:
        _check(self, least={"budget": 1, "draws": 1})
        if self.draws is not None and self.budget is None:
            raise KshotError("--draws repeats the annotation, and so needs --budget. Add --budget N, or use --seed.")
        if self.annotator is not None and self.budget is None:
            raise KshotError("--annotator needs --budget, the number of pool rows that it may label. Add --budget N.")


class Settings(NamedTuple):
    data: DataSettings
    prompt: PromptSettings
    model: ModelSettings
    annotation: AnnotationSettings

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """Deal flat keywords to the groups."""
        groups = DataSettings, PromptSettings, ModelSettings, AnnotationSettings
        home = {each.name: group for group in groups for each in fields(group)}
        dealt: dict[type, dict[str, Any]] = {group: {} for group in groups}
        for name, value in options.items():
            if name not in home:
                raise unknown("option", name, home)
            dealt[home[name]][name] = os.fspath(value) if isinstance(value, os.PathLike) else value
        if dealt[PromptSettings].get("scoring") is None:  # a chat API gives no probabilities to score labels by
            in_a_chat = options.get("base_url") is not None and options.get("chat")
            dealt[PromptSettings]["scoring"] = "generation" if in_a_chat else PromptSettings.scoring
        return cls(*(group(**given) for group, given in dealt.items()))


def flag_of(option: str) -> str:
    """How the command line spells a keyword."""
    return {"k": "-k", "seeds": "--seed", "metrics": "--metric"}.get(option, "--" + option.replace("_", "-"))


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise KshotError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def _json_object(request: object) -> str | None:
    """As text, which can be hashed. The keys keep their order, since a schema's decides that of the model's output."""
    example = """Give an object, as in '{"reasoning_effort": "low", "temperature": null}'."""
    try:
        found = json.loads(request) if isinstance(request, str) else {} if request is None else request
        text = json.dumps(found, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise KshotError(f"--request is not JSON: {error}. {example}") from None
    if not isinstance(found, dict):
        raise KshotError(f"--request is {text:.60}. {example}")
    if ours := [name for name in ("model", "messages", "prompt") if name in found]:
        raise KshotError(f"--request cannot set `{ours[0]}`. Remove it; see --model, --system and --instruction.")
    if found.get("stream"):
        raise KshotError("--request cannot turn on `stream`, since replies are read whole. Remove it.")
    return text if found else None


def _check(settings: Any, least: Mapping[str, int], among: Mapping[str, Sequence[str]] | None = None) -> None:
    for each in fields(settings):
        name, value = each.name, getattr(settings, each.name)
        if name in least and (value, each.default) != (None, None):
            object.__setattr__(settings, name, whole_number(name, value, least[name]))
        if among and name in among and value not in among[name]:
            raise unknown(name, str(value), among[name])
