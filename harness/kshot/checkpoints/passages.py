"""A passage as a trained encoder's tokens."""

from typing import Protocol

from kshot.models.portable import Tokens
from kshot.plugin import Passage


class Tokenize(Protocol):
    def __call__(self, text: str, most: int, framed: bool = True) -> Tokens: ...


def passage_ids(passage: Passage, tokens: Tokenize, most: int) -> list[int]:
    """The body is shortened first. The ending may take half the room; beyond that it is cut too."""
    ids, _ = tokens(passage.body + passage.ending, most)
    if len(ids) < most or not passage.ending:
        return ids
    ending = min(len(tokens(passage.ending, most)[0]), most // 2)  # with the frame
    _, spans = tokens(passage.body, most - ending, framed=False)
    return tokens(passage.body[: spans[-1][1] if spans else 0] + passage.ending, most)[0]
