"""Requests and answers in token ids. A selector's tokenizer makes them too, so nothing here needs torch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple


class ScoringJob(NamedTuple):
    prompt: list[int]
    choices: list[list[int]]

    @classmethod
    def of_prompt(cls, prompt: list[int]) -> "ScoringJob":
        """A job that reads the prompt and no more."""
        return cls(prompt, [[0]])


class GenerationJob(NamedTuple):
    prompt: list[int]
    max_new_tokens: int
    stopped: Callable[[Sequence[int]], bool]  # whether an output already holds a stop string


LogProbs = Iterator[list[tuple[int, list[float]]]]
"""Step by step, the jobs just finished: each one's index, and a summed log-probability per choice."""

Generated = Iterator[list[tuple[int, list[int]]]]
"""Step by step, the jobs just finished: each one's index, and its new tokens without an end token."""


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the longest common prefix."""
    differences = compress(count(), map(ne, first, second))
    return next(differences, min(len(first), len(second)))
