"""The language model as a trainer sees it; and a stand-in that only counts what it is asked."""

import re
from collections.abc import Iterable, Sequence
from typing import cast

from kshot.data.task import Task
from kshot.models.base import Answer, Generation, Message, Model, Request, Score, Scoring
from kshot.models.cache import CachedModel, Spent
from kshot.plugin import Encode
from kshot.prompting.builder import PromptBuilder
from kshot.selection.feedback import DemoPair, Feedback
from kshot.selection.scorer import ModelScorer
from kshot.settings import PromptSettings
from kshot.training.student import Student

# Asked to "paraphrase", small models mostly copy.
_PARAPHRASE = "Write a sentence that says the same thing in a different way.\n\nSentence: {}"
# Given that prompt, they answer a question.
_ASK_AGAIN = "Write a question that asks the same thing in a different way.\n\nQuestion: {}"
_QUESTION = "Write a question about this sentence.\n\nSentence: {}"
_SPARE_TOKENS = 16


class ModelTeacher:
    def __init__(self, model: Model, tasks: Sequence[Task], max_tokens: int | None, student: Student) -> None:
        self.spent = spent = Spent()
        self.student = student
        self.encode: Encode = student
        self._model, self._cached = model, CachedModel(model, spent)
        self._tasks, self._prompt = {task.name: task for task in tasks}, PromptSettings(max_tokens=max_tokens)
        self._feedback = {
            task.name: Feedback(task.definition, task.template, model, spent, max_tokens) for task in tasks
        }

    def feedback(self, task: str, pairs: Sequence[DemoPair], rule: str) -> list[float]:
        return self._feedback[task].scores(pairs, rule)

    def scorer(self, task: str) -> ModelScorer:
        return ModelScorer(self._builder(task), self._model, self._prompt.k, 0, self.spent)

    def paraphrase(self, texts: Sequence[str]) -> list[str | None]:
        return self._rewritten([_ASK_AGAIN if text.endswith("?") else _PARAPHRASE for text in texts], texts)

    def questions(self, texts: Sequence[str]) -> list[str | None]:
        return self._rewritten([_QUESTION] * len(texts), texts)

    def _rewritten(self, instructions: Sequence[str], texts: Sequence[str]) -> list[str | None]:
        requests = list(map(self._rewording, instructions, texts))
        answers = self._cached.answer(filter(None, requests))
        outputs = [cast("str", answers[request]).strip() if request else "" for request in requests]
        return [None if is_copy(output, text) else output for output, text in zip(outputs, texts, strict=True)]

    def _builder(self, name: str) -> PromptBuilder:
        task = self._tasks[name]
        return PromptBuilder(task.definition, task.template, self._model.tokenizer, self._prompt)

    def _rewording(self, instruction: str, text: str) -> Generation | None:
        """None for a text that is too long for the model."""
        tokenizer, question = self._model.tokenizer, instruction.format(" ".join(text.split()))
        prompt = (Message("user", question),) if tokenizer.chat else question
        # In steps, because only requests with the same cap can be generated together.
        request = Generation(prompt, ("\n",), (tokenizer.count(text) // _SPARE_TOKENS + 2) * _SPARE_TOKENS)
        return request if tokenizer.size(request) <= tokenizer.context else None


class CountingTeacher(ModelTeacher):
    """Its answers mean nothing."""

    def __init__(self, model: Model, tasks: Sequence[Task], max_tokens: int | None, student: Student) -> None:
        super().__init__(model, tasks, max_tokens, student)
        self.to_compute = self.cached = self.tokens = 0

    def feedback(self, task: str, pairs: Sequence[DemoPair], rule: str) -> list[float]:
        self._count(self._feedback[task].requests(pairs))
        return [0.0] * len(pairs)

    def scorer(self, task: str) -> ModelScorer:
        count = self._count

        class Counting(ModelScorer):
            def _answer(self, requests: Iterable[Request]) -> dict[Request, Answer]:
                count(asked := list(requests))
                return {each: [Score(0, 1)] * len(each.choices) if isinstance(each, Scoring) else "" for each in asked}

        return Counting(self._builder(task), self._model, self._prompt.k, 0, self.spent)

    def _rewritten(self, instructions: Sequence[str], texts: Sequence[str]) -> list[str | None]:
        self._count(list(map(self._rewording, instructions, texts)))
        return [None] * len(texts)

    def _count(self, requests: Sequence[Request | None]) -> None:
        found, missing = self._cached.look_up(filter(None, requests))
        self.to_compute, self.cached = self.to_compute + len(missing), self.cached + len(found)
        self.tokens += self._model.tokens_to_compute(missing)


def is_copy(output: str, text: str) -> bool:
    """Whether the output is empty, or the text or a piece of it, whatever its case, spacing and punctuation."""
    written, given = (re.sub(r"[\W_]+", "", each.casefold()) for each in (output, text))
    return written in given
