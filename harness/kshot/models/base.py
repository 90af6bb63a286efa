"""Requests, answers, and what every kind of model does with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple, Protocol, Self, cast

from kshot.errors import KshotError, quoted
from kshot.models.meter import Charge, Meter, Payment, Prices, Usage, prices_of
from kshot.models.reasoning import has_ended
from kshot.settings import ModelSettings


class Message(NamedTuple):
    """For a server, the role `call` has the assistant's tool calls as JSON, and `tool` a result."""

    role: str
    content: str


Prompt = str | tuple[Message, ...]
"""Plain text, or the turns of a conversation that ends with the user's.

One that ends with an empty turn of the assistant's stands for the place where a template puts a finished answer.
"""


Ending = Literal["finished", "cut", "refused"]


class Dialect(NamedTuple):
    """How a server turned out to want its requests for text."""

    cap: str = "max_tokens"  # the name of the cap on the output
    stop: bool = True  # whether it is sent stop strings
    penalties: bool = False  # whether it is told to turn its penalties off
    schema: bool = False  # whether it is asked to hold a reply to the labels, or to a schema
    greedy: bool = True  # whether it takes a temperature of 0
    tools: bool = True  # else they and their calls are written as text


class Receipt(NamedTuple):
    """What is known of a server's answer, beside its content. A local model's has at most a time."""

    usage: Usage | None = None
    model: str | None = None  # as the server's reply names it
    dialect: Dialect | None = None
    seconds: float | None = None  # from request to reply; for a local model, only if it had no other to answer


class Reply(str):
    """Generated text that knows how it ended. `room` is how many tokens were added to its cap, for reasoning."""

    ending: Ending
    receipt: Receipt
    room: int

    def __new__(cls, text: str, ending: Ending = "finished", receipt: Receipt | None = None, room: int = 0) -> Self:
        reply = super().__new__(cls, text)
        reply.ending, reply.receipt, reply.room = ending, receipt or Receipt(), room
        return reply


@dataclass(frozen=True, slots=True)
class Scoring:
    """Asks for the log-probability of each choice as the continuation of the prompt."""

    prompt: Prompt
    choices: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Generation:
    """Asks for the greedy continuation of the prompt, up to but without the first stop string.

    With `whole` it asks for a reply that a reader will take apart. Nothing is removed from that. A conversation's
    goes on to the end of the turn, and plain text at least to a stop string that comes after the answer.
    A server that can hold its reply to `labels` or a `schema` is asked to. That and the `tools` are JSON.
    """

    prompt: Prompt
    stop: tuple[str, ...]
    max_new_tokens: int
    whole: bool = False
    labels: tuple[str, ...] = ()
    schema: str = ""
    tools: str = ""

    def finished(self, text: str) -> bool:
        """Whether the model may stop after this text."""
        if not any(string in text for string in self.stop):
            return False
        return not self.whole or (isinstance(self.prompt, str) and has_ended(text, self.stop))

    def reply(self, text: str, cut: bool, receipt: Receipt | None = None) -> Reply:
        """The answer to this request, from all that the model wrote. `cut` says that it reached the cap."""
        kept = text if self.whole else before_stop(text, self.stop)
        return Reply(kept, "cut" if cut and kept == text else "finished", receipt)


class Score(NamedTuple):
    """A choice's log-probability, summed over its tokens, and the number of those tokens."""

    logprob: float
    tokens: int


class ServedScores(list[Score]):
    """Scores with their receipt. There are none if a server refused the prompt."""

    def __init__(self, scores: Sequence[Score], receipt: Receipt) -> None:
        super().__init__(scores)
        self.receipt = receipt


Request = Scoring | Generation
Answer = list[Score] | str
Answered = list[tuple[int, Answer]]
"""Some finished requests, each by its position in the caller's list."""


def receipt_of(answer: Answer) -> Receipt:
    return answer.receipt if isinstance(answer, Reply | ServedScores) else Receipt()


def with_receipt(answer: Answer, receipt: Receipt) -> Answer:
    if isinstance(answer, str):
        return Reply(answer, answer.ending if isinstance(answer, Reply) else "finished", receipt)
    return ServedScores(answer, receipt)


def require_scores(request: Request, answer: Answer) -> None:
    """For a caller that has no way to count a refused prompt as a wrong answer."""
    if isinstance(request, Scoring) and not answer:
        raise KshotError(
            f"The server refused to score the prompt that ends {str(request.prompt)[-60:]!r}, for its content. "
            "Remove that row from the data, or use a method that does not ask the model."
        )


def before_stop(text: str, stop: Sequence[str]) -> str:
    """The text up to the earliest of the stop strings."""
    return text[: min((at for string in stop if (at := text.find(string)) >= 0), default=len(text))]


def refuse_doubled_space(request: Scoring) -> None:
    if isinstance(request.prompt, str) and request.prompt.endswith(" "):
        for choice in request.choices:
            if choice.startswith(" "):
                raise KshotError(
                    f"The prompt ends with a space and the choice {choice!r} starts with one. Remove either."
                )


class Tokenizer(Protocol):
    """What the prompt builder needs to know of a model. None of it loads the weights."""

    @property
    def chat(self) -> bool:
        """Whether prompts should be conversations."""

    @property
    def context(self) -> int:
        """The largest size of a request."""

    def count(self, text: str) -> int:
        """The number of tokens in a piece of text."""

    def size(self, request: Request) -> int:
        """The tokens of context that a request takes: the prompt, and the longest choice or the cap on the output."""

    def render(self, prompt: Prompt) -> str:
        """The prompt as the model sees it."""


class ModelIdentity(NamedTuple):
    """All that decides a model's answers. It is recorded, and is part of every cache key."""

    name: str
    revision: str
    dtype: str
    chat_template: str | None


class Model(ABC):
    """A language model. Making one is cheap: weights load, or a server is asked for answers, only in `answer`."""

    identity: ModelIdentity
    tokenizer: Tokenizer
    settings: ModelSettings = ModelSettings()
    request: Mapping[str, object] = {}  # what `--request` changes in each call to a server
    keeps_answers = True  # in the cache on disk
    answered_by: str | None = None  # the model that a server's replies have named so far
    reasoning: Literal["unknown", "none", "needs room", "endless"] = "unknown"  # as its replies so far show

    @cached_property
    def meter(self) -> Meter:
        """A command gives all its models the same one, so that its caps hold for the sum."""
        return Meter(self.settings)

    @cached_property
    def prices(self) -> Prices | None:
        return prices_of(self.settings)

    @property
    def is_served(self) -> bool:
        return self.identity.dtype == "server"

    @cached_property
    def asked_again(self) -> set[Request] | None:
        """Under `--ask-again`, the requests that have had their new attempt."""
        return set() if self.settings.ask_again else None

    @property
    def is_metered(self) -> bool:
        """Whether tokens are worth counting for each request, which takes time."""
        return self.is_served or self.prices is not None

    @abstractmethod
    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        """Answer each request once, in any order, yielding what is finished every few seconds at most."""

    def answer_within_caps(self, requests: Sequence[Request]) -> Iterator[Answered]:
        """`answer`, with each request counted by the meter. Raises `CapReached` rather than pass a cap."""
        start = 0
        while start < len(requests):
            estimates = (self.charge(request).cost for request in islice(requests, start, None))
            batch = requests[start : start + self.meter.allowed(self.identity.name, len(requests) - start, estimates)]
            for answered in self.answer(batch):
                for position, answer in answered:
                    self.count(batch[position], answer)
                yield [(start + position, answer) for position, answer in answered]
            start += len(batch)

    def charge(self, request: Request, answer: Answer | None = None) -> Charge:
        return Charge.of(self.usage(request, answer), self.prices) if self.is_metered else Charge(1)

    def count(self, request: Request, answer: Answer, cached: bool = False) -> None:
        estimate = self.charge(request).cost if self.prices else 0
        from_cache: Payment = "cache" if self.is_metered else "unpaid cache"
        self.meter.add(self.identity.name, self.charge(request, answer), estimate, from_cache if cached else "model")

    def check_answered_by(self, name: str | None) -> None:
        """Answers of two models would make a retriever look better or worse than it is."""
        self.answered_by = self.answered_by or name
        if name and name != self.answered_by:
            raise KshotError(
                f"The server has answered for {self.identity.name} with two models, {quoted(self.answered_by)} and "
                f"{quoted(name)}, so the scores could not be compared. Give --model a name that means one version, or "
                "add a --revision of your own, under which every answer is asked for anew."
            )

    def usage(self, request: Request, answer: Answer | None = None) -> Usage:
        """As the server counted it, or else an estimate. Without an answer, the output is taken to reach its cap."""
        if answer is not None and (counted := receipt_of(answer).usage):
            return counted
        most = self._most_usage(request)
        if isinstance(answer, Reply):
            most = most._replace(output=most.output + answer.room)
        if isinstance(answer, Reply) and answer.ending == "cut":  # its reasoning may not be in the text
            return most
        return most._replace(output=min(most.output, self.tokenizer.count(answer))) if isinstance(answer, str) else most

    def was_shortened(self, request: Request, answer: Answer) -> bool:
        """Whether the model seems to have read only a part of the prompt, as only a server's may."""
        return False

    def release(self) -> None:  # noqa: B027 (only a local model holds any)
        """Free the memory of its weights, until it is next asked."""

    def placement(self) -> dict[str, object]:
        """Where the model runs, for the record."""
        return {"device": "server"}

    def tokens_to_compute(self, requests: Sequence[Request]) -> int:
        """The tokens that the model would read to answer, apart from those that it generates."""
        return sum(
            self.tokenizer.size(request) * len(request.choices)
            if isinstance(request, Scoring)
            else self.tokenizer.size(request) - request.max_new_tokens
            for request in requests
        )

    def score(self, requests: Sequence[tuple[str, Sequence[str]]]) -> list[list[Score]]:
        """For each (prompt, choices), each choice's `.logprob` and `.tokens`. No cache is used."""
        scorings = [Scoring(prompt, _strings(choices, "choices")) for prompt, choices in requests]
        return cast("list[list[Score]]", self._in_order(scorings))

    def generate(self, prompts: Sequence[str], stop: Sequence[str] = ("\n",), max_new_tokens: int = 48) -> list[str]:
        """Each prompt's greedy continuation, without the stop string. No cache is used."""
        if max_new_tokens < 1:
            raise KshotError(f"max_new_tokens is {max_new_tokens}. Give 1 or more.")
        stops = _strings(stop, "stop")
        if "" in stops:
            raise KshotError("An empty stop string would end every output at once. Remove it.")
        generations = [Generation(prompt, stops, max_new_tokens) for prompt in _strings(prompts, "prompts")]
        return cast("list[str]", self._in_order(generations))

    def _most_usage(self, request: Request) -> Usage:
        written = request.max_new_tokens if isinstance(request, Generation) else 0
        return Usage(max(self.tokenizer.size(request) - written, 0), written, estimated=True)

    def _in_order(self, requests: Sequence[Request]) -> list[Answer]:
        answers = {index: answer for answered in self.answer_within_caps(requests) for index, answer in answered}
        for index, answer in answers.items():
            require_scores(requests[index], answer)
        return [answers[index] for index in range(len(requests))]


def _strings(values: Sequence[str], name: str) -> tuple[str, ...]:
    """Refuse a lone string, which would pass for a list of its characters."""
    if isinstance(values, str) or not all(isinstance(value, str) for value in values):
        raise KshotError(f"`{name}` must be a list of strings, not {values!r:.60}.")
    return tuple(values)
