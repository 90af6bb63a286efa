"""The run's language model as a retriever or an annotator may use it. Nothing here holds a label."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from scipy.special import log_softmax

from kshot.errors import KshotError
from kshot.models.base import Answer, Answered, Model, Request, Score, Scoring
from kshot.models.cache import CachedModel, Spent
from kshot.plugin import Belief, Demo, Query
from kshot.prompting.builder import PromptBuilder
from kshot.prompting.prediction import by_scores

Requests = Sequence[tuple[Query, Sequence[Demo]]]


class ModelScorer:
    def __init__(self, builder: PromptBuilder, model: Model, k: int, seed: int, spent: Spent) -> None:
        self._builder, self._tokenizer, self._model = builder, model.tokenizer, CachedModel(model, spent)
        self._direct = builder.with_scoring("mean")  # the answer after the input, also where the run has it before
        self._seed, self._spent = seed, spent
        self.k = k

    def predict(self, requests: Requests) -> list[Belief]:
        asked, scoring = list(requests), "mean" if self._builder.scoring == "generation" else self._builder.scoring
        with_choices = [self._choosing(query, demos) for query, demos in asked if query.choices]
        answers = self._answer(request for each in with_choices for request in each)
        chosen = iter([answers[request] for request in each] for each in with_choices)
        outputs = self._outputs([(query, demos) for query, demos in asked if not query.choices])
        written = iter(self._scores([self._builder.scoring_of_reply(*each) for each in outputs]))
        return [
            _of_choices(scoring, query, next(chosen)) if query.choices else Belief((), _per_token(next(written)))
            for query, _ in asked
        ]

    def generate(self, requests: Requests) -> list[str]:
        outputs = zip(requests, self._outputs(requests), strict=True)
        return [
            self._builder.reader.read(output, query.choices, query.text).answer for (query, _), (_, output) in outputs
        ]

    def answer_logprobs(self, requests: Sequence[tuple[Demo, Sequence[Demo]]]) -> list[float]:
        scorings = [
            self._direct.scoring_of(
                Query(row.id, row.text, (row.target,)), self._direct.ordered(demos, self._seed, row.id)
            )
            for row, demos in requests
        ]
        return [score.logprob for score in self._scores(scorings)]

    def input_logprobs(self, requests: Requests) -> list[float]:
        scorings = [self._builder.scoring_of_input(query, demos, self._seed) for query, demos in requests]
        return [score.logprob for score in self._scores(scorings)]

    def _choosing(self, query: Query, demos: Sequence[Demo]) -> Sequence[Request]:
        """Where the run generates: as many demonstrations as leave room for the choices, which may be a plugin's."""
        if self._builder.scoring != "generation":
            built = self._builder.build(query, demos, self._seed)
            self._spent.tokens += built.tokens
            return built.requests
        for count in range(len(demos), -1, -1):
            request = self._direct.scoring_of(query, self._direct.ordered(demos[:count], self._seed, query.id))
            if (size := self._tokenizer.size(request)) <= self._builder.budget:
                self._spent.tokens += size
                return [request]
        raise KshotError(f"The choices for {query.text[:40]!r} do not fit the model's context. Give shorter ones.")

    def _outputs(self, requests: Requests) -> list[tuple[Request, str]]:
        writer = self._builder.with_scoring("generation")
        built = [writer.build(query, demos, self._seed) for query, demos in requests]
        self._spent.tokens += sum(each.tokens for each in built)
        answers = self._answer(each.requests[0] for each in built)
        return [(each.requests[0], cast("str", answers[each.requests[0]])) for each in built]

    def _answer(self, requests: Iterable[Request]) -> Mapping[Request, Answer]:
        return self._model.answer(requests)

    def _scores(self, scorings: Sequence[Scoring]) -> list[Score]:
        """The score of each request's one continuation, or minus infinity if that is empty or does not fit."""
        sizes = {each: self._tokenizer.size(each) for each in scorings if each.choices[0].strip()}
        fitting = [each for each in scorings if sizes.get(each, math.inf) <= self._builder.budget]
        self._spent.tokens += sum(sizes[each] for each in fitting)
        answers = cast("dict[Request, list[Score]]", self._answer(fitting))
        return [answers[each][0] if each in answers else Score(-math.inf, 1) for each in scorings]


def _of_choices(scoring: str, query: Query, answers: Sequence[Answer]) -> Belief:
    prediction = by_scores(scoring, query.choices, answers)
    assert prediction.choice is not None
    logprobs = tuple(log_softmax(prediction.values).tolist())
    if scoring == "channel":  # which scores the input's tokens, and never the label's
        return Belief(logprobs, logprobs[prediction.choice])
    return Belief(logprobs, _per_token(prediction.scores[prediction.choice]))


def _per_token(score: Score) -> float:
    return score.logprob / score.tokens


class NeedsTheModel(KshotError):
    """A method has asked the model in a dry run."""

    def __init__(self, asker: str, requests: int) -> None:
        self.cause = (
            f"{asker} asks the model in order to choose, starting with {requests:,} requests that are not in the cache."
        )
        super().__init__(
            f"{self.cause} --dry-run runs no model, so it cannot count the prompts that follow from the answers. "
            "Leave that method out of the dry run, or run it for real with a small --limit and --pool-size."
        )


class Withheld(Model):
    """The model in a dry run: `asker` gets the answers that are cached, and no others."""

    def __init__(self, model: Model, asker: str) -> None:
        self.identity, self.tokenizer, self._asker = model.identity, model.tokenizer, asker
        self.request, self.meter = model.request, model.meter
        self.settings = replace(model.settings, max_requests=None, max_spend=None, ask_again=False)

    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        raise NeedsTheModel(self._asker, len(requests))
