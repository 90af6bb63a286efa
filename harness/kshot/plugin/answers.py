"""The features of a pool's answers, which a regression can learn: labels, or the n-grams of a written answer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from sys import intern
from typing import NamedTuple

from kshot.plugin.kernel import Skeleton
from kshot.plugin.ngrams import tokens
from kshot.plugin.protocols import Context, Demo
from kshot.plugin.skeletons import Skeletons

WRITTEN = " "  # starts an n-gram of an answer as it is written, and none of a masked answer
_LONGEST_NGRAM = 4


class AnswerFeatures(NamedTuple):
    kind: str  # "labels" for one label a row, "sets" for several, or "n-grams"
    rows: Sequence[Collection[str]]
    skeleton: Skeleton | None = None  # masks an input's values


def answer_features(pool: Sequence[Demo], context: Context) -> AnswerFeatures:
    """A written answer has its 1- to 4-grams, both with its values masked and as they are."""
    if pool[0].choices or (context.labels and context.answers != "set"):
        return AnswerFeatures("labels", [{demo.target} for demo in pool])
    if context.answers == "set":  # which may be a JSON list
        return AnswerFeatures("sets", [{label.strip('[]"') for label in demo.target.split(", ")} for demo in pool])
    skeletons = Skeletons(pool, context)

    def features(demo: Demo) -> set[str]:
        written = () if context.ridge == "fixed" else ngrams(tokens(demo.target))
        return ngrams(skeletons.of_answer(demo)) | {WRITTEN + ngram for ngram in written}

    return AnswerFeatures("n-grams", _shared(map(features, pool)), skeletons.of_input)


def ngrams(words: Sequence[str]) -> set[str]:
    spans = ((start, start + n) for n in range(1, _LONGEST_NGRAM + 1) for start in range(len(words) - n + 1))
    return {" ".join(words[start:end]) for start, end in spans}


def _shared(answers: Iterable[set[str]]) -> list[list[str]]:
    """Of each answer, the features that another has too: nothing can be learnt about the rest."""
    held = [tuple(map(intern, answer)) for answer in answers]  # a large pool's copies would fill the memory
    rows_with = Counter(chain.from_iterable(held))
    return [[feature for feature in answer if rows_with[feature] > 1] for answer in held]
