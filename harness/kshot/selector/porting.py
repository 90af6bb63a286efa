"""Stores a selector's encoders for ONNX Runtime, so that its folder serves without torch and without the network."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from operator import ne

import numpy as np

from kshot.checkpoints.trained import Trained
from kshot.errors import first_line, log
from kshot.models.encoder import CachedEncoder
from kshot.models.portable import Portable
from kshot.plugin import Demo, Passage, Query, Vectors
from kshot.selector.folder import FileBytes
from kshot.selector.recipe import Borrowed, PortableEncoder, PortableTowers

_TOKENIZER, _NETWORK = "tokenizer.json", "encoder"
_PROBES = 20
_ODD_TEXTS = ("  Ünï  ÇODE 字 😀\n\t[SEP] </s> ", "?", "many words " * 700)
_TOLERANCE = 1e-3  # of a vector's largest number
_NEAR_TIES = 0.1  # the share of queries whose rows may differ by rounding


def attach_encoder(encoder: CachedEncoder, stored: PortableEncoder, files: FileBytes) -> None:
    network = Portable(files[f"{stored.place}/{_NETWORK}.onnx"], files[f"{stored.place}/{_TOKENIZER}"])
    encoder.portable = network, stored.reading


def attach_towers(trained: Trained, stored: PortableTowers, files: FileBytes) -> None:
    tokenizer = files[f"{stored.place}/{_TOKENIZER}"]
    networks = {
        tower: Portable(files[f"{stored.place}/{number}.onnx"], tokenizer, special_as_text=True)
        for number, tower in enumerate(trained.towers)
    }
    trained.portable = networks, stored.most_tokens


def port(
    encoders: Mapping[str, CachedEncoder],
    checkpoints: Mapping[str, Trained],
    pool: Sequence[Demo],
    select: Callable[[list[Query]], list[list[Demo]]],
    borrowed: Borrowed,
    files: FileBytes,
) -> None:
    """Add them all to `borrowed` and `files` and use them from now on or, if one then answers otherwise, none."""
    rows = pool[:: len(pool) // _PROBES + 1]
    queries = [Query(f"probe-{row.id}", f"{row.text} too", row.choices) for row in rows]
    texts = [*(query.text for query in queries), *_ODD_TEXTS]

    def vectors() -> list[Vectors]:
        """One text at a time, as queries come. In a batch the odd ones would be warned of."""
        passages = [Passage(text, " the end") for text in texts]
        return [
            *(
                encoder.encode([text], prompt=prompt)
                for encoder in encoders.values()
                for text in texts
                for prompt in (None, "query: ")
            ),
            *(trained.encode(tower, passages) for trained in checkpoints.values() for tower in trained.towers),
        ]

    picked, new, stored = select(queries), FileBytes(), Borrowed()
    if any(encoder.needs_torch for encoder in encoders.values()):
        return
    try:
        before = vectors()
        _convert(encoders, checkpoints, stored, new)
        pairs = zip(before, vectors(), strict=True)
        if not all(np.abs(ours - theirs).max() <= _TOLERANCE * np.abs(ours).max() for ours, theirs in pairs):
            raise ValueError("its vectors differ")
        if sum(map(ne, picked, select(queries))) > _NEAR_TIES * len(queries):
            raise ValueError("it picks other rows")
    except Exception as error:  # torch's exporter raises many kinds
        for encoder in encoders.values():
            encoder.portable = None
        for trained in checkpoints.values():
            trained.portable = None
        log.warning(f"The encoder is not stored for ONNX Runtime ({first_line(error)}), so the selector needs torch.")
        return
    files |= new
    borrowed.portable_encoders.update(stored.portable_encoders)
    borrowed.portable_checkpoints.update(stored.portable_checkpoints)


def _convert(
    encoders: Mapping[str, CachedEncoder], checkpoints: Mapping[str, Trained], stored: Borrowed, files: FileBytes
) -> None:
    places = (f"onnx/{number}" for number in count(1))
    for (name, encoder), place in zip(encoders.items(), places, strict=False):
        files[f"{place}/{_NETWORK}.onnx"], files[f"{place}/{_TOKENIZER}"], reading = encoder.converted()
        stored.portable_encoders[name] = PortableEncoder(place=place, reading=reading)
        attach_encoder(encoder, stored.portable_encoders[name], files)
    for (key, trained), place in zip(checkpoints.items(), places, strict=False):
        networks, files[f"{place}/{_TOKENIZER}"], most_tokens = trained.converted()
        files |= {f"{place}/{number}.onnx": networks[tower] for number, tower in enumerate(trained.towers)}
        stored.portable_checkpoints[key] = PortableTowers(place=place, most_tokens=most_tokens)
        attach_towers(trained, stored.portable_checkpoints[key], files)
