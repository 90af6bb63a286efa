"""The settings of a run. Each field is an option of `kshot run` and a keyword of `kshot.evaluate`."""

import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple

from kshot.errors import KshotError, unknown

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M"
KEY_VARIABLE = "KSHOT_API_KEY"
ORDERS = ("best-last", "best-first", "random")
SCORINGS = ("mean", "sum", "channel", "calibrated", "generation")
READINGS = ("auto", "answer", "verbatim", "literal")
DTYPES = ("auto", "float32", "bfloat16", "float16")
DEVICES = ("auto", "cpu", "spread")
LEVELS = ("consistent", "replayed", "reproduced")  # of verification


def option(default: Any, help: str, *, least: int | None = None, among: Sequence[str] = (), metavar: str = "") -> Any:
    """A field that is a flag and a keyword too. A number may have a `least` value, and a name be `among` some."""
    return field(default=default, metadata={"help": help, "least": least, "among": among, "metavar": metavar})


@dataclass(frozen=True)
class DataSettings:
    """Which rows a task runs on. What is left out, the task decides."""

    data: str | None = option(
        None, "Where rows come from.  [default: the task's files, else hub]", metavar="builtin|hub|DIR"
    )
    template: str | None = option(None, "One of the task's templates.  [default: its first]")
    limit: int | None = option(None, "Evaluate a fixed random sample of this many rows.", least=1)
    pool_size: int | None = option(None, "Retrieve from a fixed random sample of this many rows.", least=1)
    metrics: Sequence[str] = option((), "Replaces the task's. The first is compared.")
    near_copies: str = option("group", "Own data: whether near copies count as one input.", among=("group", "ignore"))

    def __post_init__(self) -> None:
        check_options(self)
        if isinstance(self.metrics, str):
            object.__setattr__(self, "metrics", [self.metrics])


@dataclass(frozen=True)
class PromptSettings:
    """How selected demonstrations become a prompt, and the model's answers a prediction."""

    k: int = option(8, "Demonstrations per prompt, at most.", least=0)
    order: str = option(ORDERS[0], "Where the best demonstration goes.", among=ORDERS)
    scoring: str = option(
        "mean", "How a label is chosen.  [default: mean; on a chat server, generation]", among=SCORINGS
    )
    max_tokens: int | None = option(None, "The budget for a prompt and its answer.  [default: the context]", least=1)
    allow_overlap: bool = option(False, "Let a pool row with a query's own input be its demonstration.")
    system: str | None = option(None, "A system prompt. In plain text it comes first.", metavar="TEXT")
    list_labels: bool | None = option(None, "List the labels in the prompt.  [default: if the model must write one]")
    label_descriptions: str | dict[str, str] | None = option(None, "List them with these descriptions.", metavar="FILE")
    shortlist: bool = option(False, "List only the labels that the prompt's demonstrations have.")
    max_new_tokens: int | None = option(None, "The cap on a reply, with its reasoning.  [default: as needed]", least=1)
    reading: str = option("auto", "How the answer is found in a reply.", among=READINGS)

    def __post_init__(self) -> None:
        check_options(self)
        if not isinstance(self.system, str | None):
            raise KshotError(f"system is {self.system!r:.60}. Give the system prompt as one text.")
        if not isinstance(self.label_descriptions, str | dict | None):
            raise KshotError("label_descriptions is a file's path, or a dictionary from each label to its description.")
        object.__setattr__(self, "system", self.system or None)


@dataclass(frozen=True)
class ModelSettings:
    """Which model answers, and where it runs. Prices are of a million tokens, in any currency."""

    model: str = option("", f"A hub id, a folder, or a server's name for it.  [default: {DEFAULT_MODEL}]")
    revision: str | None = option(None, "The model's branch, tag or commit.")
    chat: bool | None = option(
        None, "Demonstrations as turns.  [default: if it has a chat template, or a server needs it]"
    )
    dtype: str = option("auto", "auto is bfloat16 on a GPU that has it, else float32.", among=DTYPES)
    device: str = option("auto", "auto takes a GPU if there is one; spread splits the model over all.", among=DEVICES)
    processes: int = option(1, "Copies of the model on this machine, one per GPU.", least=1)
    trust_remote_code: bool = option(False, "Trust the code and the servers that a model or a file names.")
    base_url: str | None = option(None, "Server: its address.", metavar="URL")
    key_variable: str = option(KEY_VARIABLE, "Server: the environment variable that holds its key.")
    header: Sequence[str] = option((), "Server: sent with each request, and never stored.", metavar="'NAME: VALUE'")
    tokenizer: str | None = option(None, "Server: a hub id or folder to count tokens with.")
    concurrency: int = option(8, "Server: requests in flight.", least=1)
    timeout: float = option(120.0, "Server: seconds to wait for an answer.")
    retries: int = option(6, "Server: further attempts after a fault that may pass.", least=0)
    request: str | None = option(None, "Server: merged into each request. null removes a key.", metavar="JSON")
    input_price: float | None = option(None, "The price of a million tokens read, to show costs.")
    output_price: float | None = option(None, "The price of a million tokens written.")
    cached_price: float | None = option(None, "The price of cached tokens.  [default: --input-price]")
    cache_write_price: float | None = option(None, "The price of caching them.  [default: 1.25 times --input-price]")
    reasoning_price: float | None = option(None, "The price of reasoning tokens.  [default: --output-price]")
    encoder_price: float | None = option(None, "A served encoder's price.  [default: --input-price]")
    max_requests: int | None = option(None, "Stop, ready to resume, at this many requests.", least=0)
    max_spend: float | None = option(None, "Stop, ready to resume, before the job costs more than this.")
    ask_again: bool = option(False, "Ask again for cached replies that were empty, cut, refused or unreadable.")

    def __post_init__(self) -> None:
        check_options(self)
        if self.base_url is not None and not self.model:
            raise KshotError("--base-url needs --model, the name that the server knows the model by. Add it.")
        object.__setattr__(self, "model", self.model or DEFAULT_MODEL)
        object.__setattr__(self, "request", _json_object(self.request))
        object.__setattr__(self, "header", _headers(self.header))
        self._check_amounts()
        if not isinstance(self.key_variable, str) or not re.fullmatch(r"([A-Z_][A-Z\d_]*)?", self.key_variable, re.I):
            raise KshotError("--key-variable takes the name of an environment variable, not the key. Give its name.")
        if not self.timeout > 0:
            raise KshotError(f"timeout is {self.timeout}. Give a number of seconds above 0.")
        if self.base_url is not None and (self.processes > 1 or self.dtype != "auto"):
            raise KshotError("A server decides its own --dtype and --processes. Leave them out; see --concurrency.")
        if self.base_url is None and self.tokenizer:
            raise KshotError("--tokenizer is for a model behind --base-url. A local model has its own.")
        if self.base_url is None and self.request:
            raise KshotError("--request changes what is sent to a server. Add --base-url, or leave it out.")

    def _check_amounts(self) -> None:
        further = "cached_price", "cache_write_price", "reasoning_price"
        for name in ("input_price", "output_price", *further, "encoder_price", "max_spend"):
            if (amount := getattr(self, name)) is None:
                continue
            if isinstance(amount, bool) or not isinstance(amount, Real) or not 0 <= float(amount) < math.inf:
                raise KshotError(f"{flag_of(name)} is {amount!r}. Give a number, 0 or more.")
            object.__setattr__(self, name, float(amount))
        if (self.input_price is None) != (self.output_price is None):
            raise KshotError("Give both --input-price and --output-price, each for a million tokens. One may be 0.")
        for name in further:
            if getattr(self, name) is not None and self.input_price is None:
                raise KshotError(f"{flag_of(name)} needs the other prices. Add --input-price and --output-price.")
        if self.max_spend is not None and self.input_price is None:
            raise KshotError("--max-spend needs prices. Add --input-price and --output-price, or use --max-requests.")


@dataclass(frozen=True)
class AnnotationSettings:
    """How many rows of the pool may be labelled, and who chooses them: what `--annotator` takes, or a plugin itself."""

    annotator: Any = option(
        None, "Chooses the rows to label.  [default: the retriever's own, else random]", metavar="SPEC"
    )
    budget: int | None = option(None, "Label only this many rows of the pool, and retrieve from them.", least=1)
    draws: int | None = option(None, "Repeat the annotation on this many samples of the pool.  [default: 1]", least=1)

    def __post_init__(self) -> None:
        check_options(self)
        if self.draws is not None and self.budget is None:
            raise KshotError("--draws repeats the annotation, and so needs --budget. Add --budget N, or use --seed.")
        if self.annotator is not None and self.budget is None:
            raise KshotError("--annotator needs --budget, the number of pool rows that it may label. Add --budget N.")


GROUPS = DataSettings, PromptSettings, ModelSettings, AnnotationSettings


class Settings(NamedTuple):
    data: DataSettings
    prompt: PromptSettings
    model: ModelSettings
    annotation: AnnotationSettings

    @classmethod
    def of(cls, options: Mapping[str, Any], **named: Any) -> "Settings":
        """Deal flat keywords to the groups. Those of `named` that are None keep their defaults."""
        options = {**options, **{name: value for name, value in named.items() if value is not None}}
        home = {declared.name: group for group in GROUPS for declared in fields(group)}
        dealt: dict[type, dict[str, Any]] = {group: {} for group in GROUPS}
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


def check_points(flag: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 100:
        raise KshotError(f"{flag} is {value!r}. Give a number of points, from 0 to 100.")


def whole_number(name: str, value: object, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise KshotError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def _headers(given: object) -> tuple[str, ...]:
    """No message quotes one, since it may be a key."""
    if isinstance(given, Mapping):
        given = [f"{name}: {value}" for name, value in given.items()]
    headers = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(header, str) and re.fullmatch(r"[A-Za-z\d_-]+: *[!-~][ -~]*", header) for header in headers):
        raise KshotError("A --header is a name, a colon and a value in ASCII on one line, as in 'X-Team: search'.")
    return headers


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


def check_options(settings: Any) -> None:
    for declared in fields(settings):
        name, value = declared.name, getattr(settings, declared.name)
        if value is None and declared.default is None:
            continue
        if (least := declared.metadata["least"]) is not None:
            object.__setattr__(settings, name, whole_number(name, value, least))
        if (among := declared.metadata["among"]) and value not in among:
            raise unknown(name, str(value), among)
