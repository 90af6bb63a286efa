"""Asks a model for replies that will be read, and gives one that reasons the room to finish.

A cap that suits an answer is far too low for reasoning. One that suits reasoning would inflate every estimate of cost,
and let a model that rambles run on. So a request has the answer's cap until a reply shows that it needs more.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from kshot.errors import log
from kshot.models.base import Answer, Generation, Model, Reply, Request
from kshot.models.cache import CachedModel, Spent
from kshot.models.reasoning import after_reasoning
from kshot.models.server.refusals import TooLong
from kshot.prompting.reader import Reader

_TRIAL = 8  # requests that show whether the room helps, before the others are paid for
_UNSEEN_TOKENS = 8  # that a server may count beyond a reply's text, without that being reasoning


class Expected(NamedTuple):
    """How the reply to a request is read, and how many tokens may be added to its cap."""

    reader: Reader
    choices: Sequence[str]
    room: int = 0


def with_room(request: Request, room: int) -> Generation:
    generation = cast("Generation", request)
    return replace(generation, max_new_tokens=generation.max_new_tokens + room)


def needs_room(request: Request, answer: Answer, expected: Expected, model: Model) -> bool:
    """Whether the cap has cut a reply that was reasoning: with marks, unseen or, in a server's chat, in plain words."""
    if not (expected.room and isinstance(answer, Reply) and isinstance(request, Generation) and answer.ending == "cut"):
        return False
    if expected.reader.read(answer, expected.choices).fault != "cut":
        return False
    if after_reasoning(answer) != answer.lstrip():
        return True
    usage = answer.receipt.usage
    unseen = not answer.strip() or (usage is not None and usage.output > model.tokenizer.count(answer) + _UNSEEN_TOKENS)
    ends_with_its_answer = model.tokenizer.chat and bool(expected.choices or not request.stop)
    return model.is_served and (unseen or ends_with_its_answer)


class Asker:
    """Answers from the cache, or else from the model. A refused prompt is a wrong row, and can be asked for again."""

    def __init__(self, model: Model, expectations: Mapping[Request, Expected], spent: Spent | None = None) -> None:
        self._model, self._expectations = model, dict(expectations)
        self._cached = CachedModel(model, spent, self._is_faulty)

    def look_up(self, requests: Iterable[Request]) -> tuple[dict[Request, Answer], list[Request]]:
        """The answers that are cached, and the distinct requests that `answer` would send."""
        found, missing = self._cached.look_up(requests)
        cut = self._needing_room(found)
        if not cut:
            return found, missing
        wider = {self._widened(request): request for request in (*cut, *missing)}
        found_wider, missing = self._cached.look_up(wider)
        for request in cut:
            del found[request]
        return found | {wider[request]: answer for request, answer in found_wider.items()}, missing

    def answer(self, requests: Iterable[Request]) -> dict[Request, Answer]:
        asked = list(dict.fromkeys(requests))
        if not (self._model.is_served and any(self._expectations[request].room for request in asked)):
            return self._answer(asked)
        # A server is paid for each attempt, so a few requests go ahead of the others.
        cached, missing = self._cached.look_up(asked)
        answers = self._answer(list(cached))
        ahead = self._model.settings.concurrency if self._model.reasoning == "unknown" else 0
        for wave in (missing[:ahead], missing[ahead:]):
            answers |= self._answer_with_room(wave) if self._model.reasoning == "needs room" else {}
            answers |= self._answer([request for request in wave if request not in answers])
        return answers

    def _answer(self, requests: Sequence[Request]) -> dict[Request, Answer]:
        answers = self._cached.answer(requests) if requests else {}
        cut = self._needing_room(answers)
        if cut and self._model.reasoning in ("unknown", "none"):
            log.info(f"{self._model.identity.name} reasons before it answers, so its replies get more room.")
            self._model.reasoning = "needs room"
        elif answers and self._model.reasoning == "unknown":
            self._model.reasoning = "none"
        return answers | self._answer_with_room(cut)

    def _answer_with_room(self, requests: Sequence[Request]) -> dict[Request, Answer]:
        """Of as many as get an answer before the room turns out to be of no use."""
        requests = [request for request in requests if self._expectations[request].room]
        answers: dict[Request, Answer] = {}
        for wave in (requests[:_TRIAL], requests[_TRIAL:]):
            if not wave or self._model.reasoning == "endless":
                break
            try:
                replies = self._cached.answer(map(self._widened, wave))
            except TooLong as error:
                log.warning(f"There is no room for the model to reason. {error}")
                self._model.reasoning = "endless"
                break
            for request in wave:
                reply = cast("Reply", replies[self._widened(request)])
                answers[request] = Reply(reply, reply.ending, reply.receipt, self._expectations[request].room)
            if len(self._needing_room(answers)) == len(answers) >= _TRIAL:
                self._model.reasoning = "endless"
        return answers

    def _needing_room(self, answers: Mapping[Request, Answer]) -> list[Request]:
        return [
            request
            for request, answer in answers.items()
            if needs_room(request, answer, self._expectations[request], self._model)
        ]

    def _widened(self, request: Request) -> Request:
        expected = self._expectations[request]
        wider = with_room(request, expected.room) if expected.room else request
        self._expectations.setdefault(wider, expected._replace(room=0))
        return wider

    def _is_faulty(self, request: Request, answer: Answer) -> bool:
        expected = self._expectations[request]
        faulty = expected.reader.is_faulty(answer, expected.choices)
        return faulty and not needs_room(request, answer, expected, self._model)
