"""Texts with their values masked: "capital of texas" and "capital of new mexico" have one skeleton.

A value is a word that the pool's answers copy from their inputs, such as a name or a date. A model can copy it from the
query too, so what it needs to be shown is the rest of the answer.
"""

from collections import Counter
from collections.abc import Container, Sequence

import numpy as np
from numpy.typing import NDArray

from kshot.plugin.ngrams import tokens
from kshot.plugin.protocols import Context, Demo

MASK = "<value>"  # no token has both marks and letters
_LEAST_COPIED = 0.7


class Skeletons:
    """Of the rows that hold a value on either side, most hold it on both. A word that was never seen is a value."""

    def __init__(self, pool: Sequence[Demo], context: Context) -> None:
        words = context.lasting("words that are not values", lambda: _not_values(pool))
        self._kept = set(words.tobytes().decode(errors="surrogatepass").split())

    def of_input(self, text: str) -> list[str]:
        words = tokens(text)
        return self._masked(words, set(words))

    def of_answer(self, demo: Demo) -> list[str]:
        """A value that is not in the row's own input stays, since a model could not copy it."""
        return self._masked(tokens(demo.target), set(tokens(demo.text)))

    def _masked(self, words: Sequence[str], asked: Container[str]) -> list[str]:
        """Values that follow each other become one mask."""
        skeleton: list[str] = []
        for word in words:
            if word in self._kept or word not in asked or not word[0].isalnum():
                skeleton.append(word)
            elif skeleton[-1:] != [MASK]:
                skeleton.append(MASK)
        return skeleton


def _not_values(pool: Sequence[Demo]) -> NDArray[np.uint8]:
    """The words as one text in UTF-8, since a selector stores arrays."""
    either, both = Counter[str](), Counter[str]()
    for demo in pool:
        asked, answered = set(tokens(demo.text)), set(tokens(demo.target))
        either.update(asked | answered)
        both.update(asked & answered)
    words = sorted(word for word, rows in either.items() if (both[word] + 1) / (rows + 1) < _LEAST_COPIED)
    return np.frombuffer(" ".join(words).encode(errors="surrogatepass"), np.uint8)
