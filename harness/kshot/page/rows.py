"""The row browser's data. Each distinct text is kept once and goes by its number, also within the prompts."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kshot.inspection.answers import Marked
from kshot.inspection.findings import Errors
from kshot.inspection.parts import side_by_side
from kshot.results.comparison import Performance
from kshot.results.records import ProtocolFacts

POOL_LINES = 25  # the candidates that the page lists, and marks among the demonstrations
_BEST_CHOICES = 5
_LEAST_LOGPROB = -1e9  # JSON has no infinity


class _Numbers(dict[Any, int]):
    def __missing__(self, value: Any) -> int:
        self[value] = len(self)
        return self[value]


class RowData:
    """Without `text`, whatever is the data's or the model's, except for the names of labels, is the empty text."""

    def __init__(self, text: bool, shorten: Callable[[str], str]) -> None:
        self._with_text, self._shorten = text, shorten
        self._texts, self._demos, self._predictions = _Numbers({"": 0}), _Numbers(), _Numbers()

    def of(self, tasks: Sequence[Errors]) -> dict[str, Any]:
        data = [self._task(each) for each in tasks]
        return {"withText": self._with_text, "tasks": data, "demos": list(self._demos), "texts": list(self._texts)}

    def _task(self, errors: Errors) -> dict[str, Any]:
        answers, first = errors.answers, errors.answers.columns[0]
        rows = first[: len(first) // len(answers.replicates)]
        methods = zip(answers.names, answers.performances, answers.columns, strict=True)
        return {
            "name": answers.task,
            "kind": answers.kind,
            "metric": self._shorten(answers.performances[0].metric),
            "graded": any(0 < each.score < 1 for column in answers.columns for each in column),
            "labels": answers.labels,
            "replicates": answers.replicates,
            "ids": [each.sample.id for each in rows],
            "places": [self._text(self._shorten(each.text.place)) for each in rows],
            "rival": _rival(answers.performances),
            "suspects": [each.row.id for each in errors.contradicted[:POOL_LINES]],
            "methods": [self._method(*each, errors) for each in methods],
        }

    def _method(self, name: str, performance: Performance, column: Sequence[Marked], errors: Errors) -> dict[str, Any]:
        """Each list has a value for each line."""
        protocol, labelled = performance.result.protocol, performance.result.task.kind == "classification"
        label = self._texts.__getitem__ if labelled else self._text
        lines = [self._line(each, errors, label, protocol) for each in column]
        return {
            "name": self._shorten(name),
            "scoring": protocol.scoring,
            **{field: [line[field] for line in lines] for field in lines[0]},
        }

    def _line(
        self, answer: Marked, errors: Errors, label: Callable[[str], int], protocol: ProtocolFacts
    ) -> dict[str, Any]:
        sample, text, pool = answer.sample, answer.text, errors.pool
        inputs = text.demo_inputs or [pool.rows[id_].text if id_ in pool.rows else "" for id_ in sample.demos]
        prompt = text.prompts[(sample.choice or 0) * (len(text.prompts) > 1)]
        turns = _turns(prompt) if self._with_text and protocol.dtype == "server" and protocol.chat_template else []
        differs = self._with_text and not text.labels and not answer.right
        compared = side_by_side(answer.prediction, text.references, errors.answers.answer_kind) if differs else ()
        demos = zip(sample.demos, map(self._text, inputs), map(label, text.demo_targets), strict=True)
        choice = -1 if sample.choice is None else sample.choice
        return {
            "input": self._text(text.input),
            "references": [*map(label, text.references)],
            "gold": answer.gold if text.labels else -1,
            "prediction": label(answer.prediction),
            "choice": choice if text.labels else self._predictions[answer.prediction],
            "right": int(answer.right),
            "score": answer.score if 0 < answer.score < 1 else int(answer.score),
            "fault": sample.fault or "",
            "reply": -1 if sample.output is None else self._text(text.reply or sample.output),
            "tokens": sample.tokens,
            "demos": [self._demos[each] for each in demos],
            "prompt": [*map(self._text, _pieces(prompt, [*inputs, text.input]))] if self._with_text else [],
            "turns": [[role, self._text(content)] for role, content in turns],
            "compared": [*map(self._text, compared)],
            "asked": int(sample.asked),
            "best": [[at, label(text.labels[at]), value] for at, value in _best_choices(answer, protocol.scoring)],
        }

    def _text(self, text: str) -> int:
        return self._texts[text] if self._with_text else 0


def _rival(performances: Sequence[Performance]) -> int:
    """The method that is first shown beside the baseline: the best of the others."""
    others = [(not each.method.ceiling, each.estimate.score, -at) for at, each in enumerate(performances) if at]
    return -max(others)[2] if others else 0


def _pieces(prompt: str, inputs: Sequence[str]) -> Iterator[str]:
    """They join to give the prompt. An input that the prompt has cut or escaped stays part of the text around it."""
    start = 0
    for each in filter(None, inputs):
        if (found := prompt.find(each, start)) >= 0:
            yield from (prompt[start:found], each)
            start = found + len(each)
    yield prompt[start:]


def _turns(prompt: str) -> list[tuple[str, str]]:
    """Each role with its text or its calls, from the JSON that a chat server was sent. A row may have no prompt."""
    return [
        (turn["role"], turn["content"] or "\n".join(map(_call, turn.get("tool_calls", ()))))
        for turn in json.loads(prompt or "[]")
    ]


def _call(call: dict[str, Any]) -> str:
    return "{name}({arguments})".format_map(call["function"])


def _best_choices(answer: Marked, scoring: str) -> list[tuple[int, float]]:
    """The likeliest labels, and the gold and the chosen one wherever they rank."""
    sample = answer.sample
    pairs = zip(sample.logprobs, sample.choice_tokens, strict=True)
    values = [logprob / (max(tokens, 1) if scoring == "mean" else 1) for logprob, tokens in pairs]
    ranked = sorted(range(len(values)), key=lambda at: -values[at])
    kept = ranked[:_BEST_CHOICES] + [at for at in ranked[_BEST_CHOICES:] if at in (answer.gold, sample.choice)]
    return [(at, round(max(_LEAST_LOGPROB, values[at]), 2)) for at in kept]
