"""Answers from the cache, or else from the model. This is also how a run resumes."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from kshot.errors import log
from kshot.io.hashing import digest
from kshot.io.progress import progress
from kshot.models.base import (
    Answer,
    Dialect,
    Model,
    Receipt,
    Reply,
    Request,
    Score,
    Scoring,
    ServedScores,
    receipt_of,
    require_scores,
)
from kshot.models.meter import Usage
from kshot.models.store import Store

IsFaulty = Callable[[Request, Answer], bool]


@dataclass(eq=False)
class Spent:
    """What a stage has cost. The model counts the distinct requests of each call, and its callers the rest."""

    seconds: float = 0
    tokens: int = 0  # whether computed, shared or cached
    computed: int = 0
    cached: int = 0
    usage: Usage = field(default_factory=Usage)  # cached answers included; counted on a server, or with prices

    def log_requests(self) -> None:
        log.info("Requests: %s computed, %s from the cache.", f"{self.computed:,}", f"{self.cached:,}")


class CachedModel:
    """`is_faulty` tells the answers that count as wrong rows, which `--ask-again` does not take from the cache."""

    def __init__(self, model: Model, spent: Spent | None = None, is_faulty: IsFaulty | None = None) -> None:
        self._model, self._spent, self._is_faulty = model, spent or Spent(), is_faulty
        self._store = Store("answers", model.identity.name) if model.keeps_answers else None

    def look_up(self, requests: Iterable[Request]) -> tuple[dict[Request, Answer], list[Request]]:
        """The answers that are cached, and the distinct requests that are not."""
        keys = {request: self._key(request) for request in dict.fromkeys(requests)}
        stored = self._store.get(list(keys.values())) if self._store else {}
        found = {request: _decode(stored[key]) for request, key in keys.items() if key in stored}
        found = {request: answer for request, answer in found.items() if not self._is_asked_again(request, answer)}
        return found, [request for request in keys if request not in found]

    def answer(self, requests: Iterable[Request]) -> dict[Request, Answer]:
        """Hand the model all that is missing at once, so that it can share work, and store each part as it comes."""
        answers, missing = self.look_up(requests)
        self._spent.cached += len(answers)
        for request, answer in answers.items():
            self._model.check_answered_by(receipt_of(answer).model)
            if self._model.meter.is_new((self._model.identity, request)):
                self._model.count(request, answer, cached=True)
        if missing:
            answers |= self._compute(missing)
        if self._is_faulty is None:
            for request, answer in answers.items():
                require_scores(request, answer)
        if self._model.is_metered:
            self._spent.usage = Usage.total([self._spent.usage, *map(self._model.usage, answers, answers.values())])
        return answers

    def _compute(self, requests: list[Request]) -> dict[Request, Answer]:
        answers: dict[Request, Answer] = {}
        with progress(f"Running {self._model.identity.name}", len(requests)) as advance:
            for answered in self._model.answer_within_caps(requests):
                new = {requests[index]: answer for index, answer in answered}
                if new and self._store:
                    self._store.put({self._key(request): _encode(answer) for request, answer in new.items()})
                for request in new:
                    self._model.meter.is_new((self._model.identity, request))
                if self._model.asked_again is not None:
                    self._model.asked_again.update(new)
                answers |= new
                self._spent.computed += len(new)
                advance(len(new))
        return answers

    def _is_asked_again(self, request: Request, answer: Answer) -> bool:
        done = self._model.asked_again
        if done is None or request in done:
            return False
        return self._is_faulty(request, answer) if self._is_faulty else not answer

    def _key(self, request: Request) -> str:
        question: list[object]
        if isinstance(request, Scoring):
            question = [*request.choices]
        else:
            question = [request.stop, request.max_new_tokens]
            question += ["whole"] if request.whole else []
            question += [request.labels] if request.labels and self._model.is_served else []
            question += [request.schema, request.tools] if request.schema or request.tools else []
        prompt = self._model.tokenizer.render(request.prompt)
        return digest(self._model.identity, isinstance(request.prompt, str), prompt, question)


def _encode(answer: Answer) -> bytes:
    """The text or the scores alone, unless there is more to say."""
    ending, receipt = answer.ending if isinstance(answer, Reply) else "finished", receipt_of(answer)
    plain = ending == "finished" and receipt == Receipt()
    return json.dumps(answer if plain else {"answer": answer, "ending": ending, **receipt._asdict()}).encode()


def _decode(stored: bytes) -> Answer:
    found = json.loads(stored)
    parts: dict[str, Any] = found if isinstance(found, dict) else {"answer": found, "ending": "finished"}
    usage, dialect = parts.get("usage"), parts.get("dialect")
    receipt = Receipt(usage and Usage(*usage), parts.get("model"), dialect and Dialect(*dialect), parts.get("seconds"))
    if isinstance(parts["answer"], str):
        return Reply(parts["answer"], parts["ending"], receipt)
    return ServedScores([Score(*score) for score in parts["answer"]], receipt)
