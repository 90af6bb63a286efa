"""A model behind an OpenAI-compatible server, which is sent several requests at once."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread

from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.models.base import (
    Answer,
    Answered,
    Dialect,
    Model,
    ModelIdentity,
    Receipt,
    Reply,
    Request,
    Scoring,
    ServedScores,
)
from kshot.models.meter import Usage, known
from kshot.models.server import scoring
from kshot.models.server.address import Address
from kshot.models.server.chat_apis import key_of
from kshot.models.server.client import Client
from kshot.models.server.fields import cap_of
from kshot.models.server.generation import Generator
from kshot.models.server.refusals import Filtered, WantsChat
from kshot.models.server.tokenizer import ServerTokenizer
from kshot.settings import ModelSettings
from kshot.trust import credentials_in, without_credentials

MOST_CONCURRENCY = 1024
LONGEST_TIMEOUT = 86_400
REFUSALS_TO_STOP_AT = 20
_SHARE_THAT_IS_WHOLE = 0.9
GRACE = 5.0
"""The seconds that requests in flight get to finish after another has failed, as they are paid for already."""


class ServerModel(Model):
    """Only `answer` contacts the server, so a run that is all in the cache needs none."""

    def __init__(self, settings: ModelSettings, dialect: Dialect | None = None) -> None:
        if settings.concurrency > MOST_CONCURRENCY:
            raise KshotError(f"--concurrency is {settings.concurrency}. Give {MOST_CONCURRENCY} or less.")
        if settings.timeout > LONGEST_TIMEOUT:
            raise KshotError(f"--timeout is {settings.timeout:g}. Give {LONGEST_TIMEOUT} seconds or less.")
        self.settings = settings
        self._changes = json.loads(settings.request or "{}")
        self.request = without_credentials(self._changes)
        secrets = credentials_in(self._changes)
        self._address = Address.parse(
            settings.base_url or "", key_variable=settings.key_variable, secrets=secrets, own_headers=settings.header
        )
        self._generator = Generator(dialect)
        self._scorer = scoring.EchoScoring()
        self._replied, self._refused, self._lock = 0, 0, Lock()
        self.tokenizer = ServerTokenizer.load(settings)
        # Records get published, so they hold a hash in place of a private host's name. The same server, asked in
        # another way, is another model.
        asked = [json.dumps(self.request)] if self.request else []
        server = f"server-{digest(self._address.url, *asked)[:16]}"
        revision = f"{server}:{settings.revision}" if settings.revision else server
        self.identity = ModelIdentity(settings.model, revision, "server", "server" if settings.chat else None)

    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        scorings = [request for request in requests if isinstance(request, Scoring)]
        for request in scorings:
            scoring.check(request)
        settings = self.settings
        client = Client(self._address, settings.model, settings.timeout, self._changes, 1 + settings.retries)
        try:
            if scorings:
                self._scorer.probe(client)
            yield from as_finished(partial(self._ask, client), requests, settings.concurrency, client.stopped)
        except WantsChat as error:
            raise WantsChat(str(error), error.always, key_of(settings.base_url or "", settings.model)) from None
        finally:
            client.close()

    def tokens_to_compute(self, requests: Sequence[Request]) -> int:
        """A prompt that is scored is also sent once without a choice."""
        for request in requests:
            if isinstance(request, Scoring):
                scoring.check(request)
        alone = [self.tokenizer.render(request.prompt) for request in requests if isinstance(request, Scoring)]
        return super().tokens_to_compute(requests) + sum(map(self.tokenizer.count, alone))

    def was_shortened(self, request: Request, answer: Answer) -> bool:
        """Without a tokenizer, all that is sure is that a word takes a token or more."""
        if not isinstance(answer, Reply) or (usage := answer.receipt.usage) is None or answer.ending == "refused":
            return False
        texts = [request.prompt] if isinstance(request.prompt, str) else [turn.content for turn in request.prompt]
        least = sum(self.tokenizer.count(text) if self.settings.tokenizer else len(text.split()) for text in texts)
        return usage.input < _SHARE_THAT_IS_WHOLE * least

    def _ask(self, client: Client, request: Request) -> Answer:
        if self._refused >= REFUSALS_TO_STOP_AT and 2 * self._refused > self._replied:
            raise KshotError(
                f"The server refused {self._refused} of the first {self._replied} prompts, so the run stops. "
                "Check --system, --instruction and the demonstrations, one of which may trip its content filter. "
                "The same command goes on with the other rows, and --ask-again asks for the refused ones too."
            )
        with client.metered() as calls:
            try:
                answer = self._answer(client, request, calls)
            except Filtered:
                answer = ServedScores([], self._receipt(calls))
        with self._lock:
            self._replied += 1
            self._refused += answer.ending == "refused" if isinstance(answer, Reply) else not answer
        return answer

    def _answer(self, client: Client, request: Request, calls: Sequence[Receipt]) -> Answer:
        if isinstance(request, Scoring):
            return ServedScores(self._scorer.score(client, request), self._receipt(calls))
        text, ending = self._generator.generate(client, request)
        dialect = self._generator.dialect
        receipt = self._receipt(calls)._replace(
            dialect=dialect._replace(schema=dialect.schema and bool(request.labels or request.schema))
        )
        return Reply("", ending, receipt) if ending == "refused" else request.reply(text, ending == "cut", receipt)

    def _receipt(self, calls: Sequence[Receipt]) -> Receipt:
        """Of all the calls that one answer took."""
        with self._lock:
            for call in calls:
                self.check_answered_by(call.model)
        named = next((call.model for call in calls if call.model), None)
        return Receipt(
            known([call.usage for call in calls]), named, seconds=sum(call.seconds or 0 for call in calls) or None
        )

    def _most_usage(self, request: Request) -> Usage:
        """Each text sent for a score writes one token. `--request` may have put another cap on a reply."""
        if isinstance(request, Scoring):
            return Usage(self.tokens_to_compute([request]), len(request.choices) + 1, estimated=True)
        return super()._most_usage(request)._replace(output=cap_of(self.request) or request.max_new_tokens)


def as_finished(
    ask: Callable[[Request], Answer], requests: Sequence[Request], concurrency: int, stopped: Event
) -> Iterator[Answered]:
    """Yield every answer that arrives, then raise the first error, if there was one.

    The threads are daemons. An executor's are joined at exit, which would hold Ctrl-C up until the time-out.
    """
    waiting: SimpleQueue[tuple[int, Request]] = SimpleQueue()
    finished: SimpleQueue[tuple[int, Answer]] = SimpleQueue()
    errors: list[Exception] = []
    for item in enumerate(requests):
        waiting.put(item)

    def work() -> None:
        try:
            with suppress(Empty):
                while not stopped.is_set():
                    position, request = waiting.get_nowait()
                    finished.put((position, ask(request)))
        except Exception as error:
            errors.append(error)
            stopped.set()

    threads = [Thread(target=work, daemon=True) for _ in range(min(concurrency, len(requests)))]
    for thread in threads:
        thread.start()
    left, deadline = len(requests), float("inf")
    while left and time.monotonic() < deadline and any(thread.is_alive() for thread in threads):
        if errors:
            deadline = min(deadline, time.monotonic() + GRACE)
        if answered := _take(finished, wait=0.1):
            left -= len(answered)
            yield answered
    if answered := _take(finished, wait=0):
        yield answered
    if errors:
        raise errors[0]


def _take(finished: SimpleQueue[tuple[int, Answer]], wait: float) -> Answered:
    answered = []
    with suppress(Empty):
        answered.append(finished.get(timeout=wait))
        while True:
            answered.append(finished.get_nowait())
    return answered
