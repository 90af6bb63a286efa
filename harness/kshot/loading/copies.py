"""Finds near copies: rows with the same answer whose inputs differ in little, such as a ticket's number.

Two inputs are alike if they share 70% of their 4-grams of characters, apart from case, punctuation and numbers. MinHash
(Broder, 1997) estimates that share. Only rows that agree in a band of their signatures are compared, each with one
neighbour, so the time grows with the rows and not with their pairs.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray

from kshot.data.cells import label_key
from kshot.data.task import Example, components, equal_pairs, input_key
from kshot.errors import log
from kshot.lists import grouped

_ALIKE = 0.7
_GRAM = 4
_BANDS, _BAND_SIZE = 25, 5  # two inputs that are just alike then share a band in 99% of cases
_LONGEST = 2000  # characters that are read of an input: half from its start, and half from its end
_FORM_SHARE, _FORM_ROWS = 0.1, 3
_WORD = regex.compile(r"[\w\p{So}]+")  # with emoji


def with_originals(rows: Sequence[Example]) -> list[Example]:
    """The rows, with one `original` for each set of near copies. The order of the rows plays no part."""
    keys = [input_key(row.text, row.choices) for row in rows]
    answers = [label_key(row.references[0]) for row in rows]
    wordings = [(_wording(row.text) or key, answer) for row, key, answer in zip(rows, keys, answers, strict=True)]
    equal = list(equal_pairs(wordings))
    links = _outside_forms([*equal, *_alike_pairs(wordings)], answers) + _outside_forms(equal, answers)

    numbers = components(len(rows), chain(links, equal_pairs(keys)))
    originals = {}
    for members in grouped(range(len(rows)), numbers.__getitem__).values():
        if len(distinct := {keys[member] for member in members}) > 1:
            originals.update(dict.fromkeys(members, min(distinct)))
    if originals:
        log.info(
            f"{len(originals):,} rows are near copies, in {len(set(originals.values())):,} set(s) that each count as "
            f"one input. The first is {rows[min(originals)].place}."
        )
    return [row._replace(original=originals.get(position, "")) for position, row in enumerate(rows)]


def _wording(text: str) -> str:
    if len(text) > _LONGEST:
        text = f"{text[: _LONGEST // 2]} {text[-_LONGEST // 2 :]}"
    words = ["0" if word.isdecimal() else word for word in _WORD.findall(text.casefold())]
    return " ".join(words) if set(words) != {"0"} else ""  # where numbers are all there is, they count


def _alike_pairs(wordings: Sequence[tuple[str, str]]) -> Iterator[tuple[int, int]]:
    """Positions of pairs that are alike. Each wording comes with its answer."""
    position_of = {wording: position for position, wording in enumerate(wordings)}
    for distinct in grouped(sorted(position_of), lambda wording: wording[1]).values():
        if len(distinct) < 2:
            continue
        signatures = _signatures(text for text, _ in distinct)
        for band in np.hsplit(signatures, _BANDS):
            order = np.lexsort(band.T)
            shared = (band[order[:-1]] == band[order[1:]]).all(axis=1)
            first, second = order[:-1][shared], order[1:][shared]
            alike = (signatures[first] == signatures[second]).mean(axis=1) >= _ALIKE
            for one, other in zip(first[alike], second[alike], strict=True):
                yield position_of[distinct[one]], position_of[distinct[other]]


def _signatures(texts: Iterable[str]) -> NDArray[np.uint32]:
    from datasketch import MinHash

    def grams(text: str) -> list[bytes]:
        starts = range(max(1, len(text) - _GRAM + 1))
        return [text[start : start + _GRAM].encode(errors="replace") for start in starts]

    # The scheme and the seed decide a split, which a stored run must find again.
    hashes = MinHash.generator(
        map(grams, texts), num_perm=_BANDS * _BAND_SIZE, hashfunc=crc32, scheme="affine32", seed=1
    )
    return np.array([minhash.hashvalues for minhash in hashes])


def _outside_forms(links: Sequence[tuple[int, int]], answers: Sequence[str]) -> list[tuple[int, int]]:
    """A set that has a tenth of all rows, and most of its answer's, is a form which new inputs will follow too."""
    numbers = components(len(answers), links)
    rows_with = Counter(answers)
    least = max(min(_FORM_ROWS, len(answers) - 1), _FORM_SHARE * len(answers))
    forms = {first for first, size in Counter(numbers).items() if size > max(least, rows_with[answers[first]] / 2)}
    return [link for link in links if numbers[link[0]] not in forms]
