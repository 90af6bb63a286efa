"""A sentence encoder behind an OpenAI-compatible server.

The server's address comes from the environment. So no record or selector holds a private host's name, and none can
send a user's texts and key to a place of its own choosing.
"""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import NoReturn

import numpy as np
from pydantic import BaseModel

from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.models.location import Location
from kshot.models.meter import Charge, Meter, Usage, known, running_meter
from kshot.models.server.address import Address
from kshot.models.server.client import Client
from kshot.models.server.refusals import Refused, TooLong
from kshot.models.server.tokenizer import estimate
from kshot.models.vectors import VectorCache, cached_vectors, finite
from kshot.plugin.protocols import Role
from kshot.plugin.ranking import Vectors
from kshot.settings import ModelSettings

URL_VARIABLE = "KSHOT_ENCODER_URL"
KEY_VARIABLE = "KSHOT_ENCODER_KEY"

_TEXTS_PER_REQUEST = 32  # OpenAI takes 300,000 tokens in a request, and 8,192 in a text
_TIMEOUT = 300.0
_PROBE = "Is this the encoder that made the other vectors?"
_STAND_IN_SIZE = 32
_SAME = 0.99  # the least cosine between two answers of one model


class _Embedding(BaseModel):
    index: int | None = None
    embedding: list[float]


class _Embeddings(BaseModel):
    data: list[_Embedding]


def revision_of(model: str) -> str:
    return f"server-{digest(_address().url, model)[:16]}"


def _address() -> Address:
    if not (url := os.environ.get(URL_VARIABLE)):
        raise KshotError(
            f"An encoder named server:MODEL needs the server's address. Set {URL_VARIABLE} to one like "
            f"http://localhost:8080/v1, and put any key in {KEY_VARIABLE}."
        )
    return Address.parse(url, URL_VARIABLE, KEY_VARIABLE)


def _meter() -> Meter:
    return running_meter() or Meter(ModelSettings())


def _unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dtype=np.float32)


class ServedEncoder:
    """Only texts that are not cached are sent, and in a dry run none: those get vectors that mean nothing."""

    def __init__(self, model: str, location: Location, cache: VectorCache) -> None:
        self._model, self.location, self._address = model, location, _address()
        self._cache = cache

    def load(self) -> None:
        """Reach the server now, and not when it is first needed."""
        self._check(self._stored_probe())

    def encode(self, texts: Sequence[str], prefix: str = "", *, prompt: str | None = None) -> Vectors:
        if prefix:
            self._refuse("leave a prefix out of the pooling")
        texts, meter, name = [(prompt or "") + text for text in texts], _meter(), self.location.path
        # The job is charged for cached texts too, by estimate, or a rerun would get a fresh allowance.
        whole = self._estimate([text for text in texts if meter.is_new((self.location, text))])
        probe, before = self._stored_probe(), meter.job

        def compute(new: list[str]) -> Vectors:
            planned = whole if meter.job == before else None
            self._check(probe)
            return self._ask(new, len(probe), planned)

        vectors = self._cached(texts, compute)
        sent, cost = meter.job.requests - before.requests, meter.job.cost - before.cost
        meter.add(name, Charge(max(whole.requests - sent, 0), cost=max(whole.cost - cost, 0)), source="cache")
        return vectors

    def saved_prompt(self, role: Role) -> None:
        """A server tells of none."""

    def token_vectors(self, texts: Sequence[str]) -> NoReturn:
        self._refuse("give a vector for each token")

    def _refuse(self, what: str) -> NoReturn:
        raise KshotError(f"A served encoder cannot {what}, as this method needs. Use sbert, or a local encoder.")

    def _check(self, probe: Vectors) -> None:
        """Some servers ignore the model's name, and vectors of two models would rank by chance."""
        if _meter().dry:
            return
        if probe.shape != self._probe.shape or probe @ self._probe < _SAME:
            raise KshotError(
                f"{self.location.path} is no longer the encoder that made the stored vectors. Serve that one again, "
                "or give this one a name of its own, under which the texts are embedded afresh."
            )

    @cached_property
    def _probe(self) -> Vectors:
        return np.asarray(self._ask([_PROBE])[0])

    def _stored_probe(self) -> Vectors:
        """It is asked for each time, so that it is kept wherever the vectors are."""
        return np.asarray(self._cached([_PROBE], lambda _: self._probe[None])[0])

    def _cached(self, texts: Sequence[str], compute: Callable[[list[str]], Vectors]) -> Vectors:
        cache = partial(cached_vectors, keep=False) if _meter().dry else self._cache
        return cache(self.location.path, self.location.revision, texts, compute)

    def _estimate(self, texts: Sequence[str]) -> Charge:
        usage = Usage(sum(map(estimate, texts)), 0, estimated=True)
        return Charge.of(usage, _meter().encoder_prices, math.ceil(len(texts) / _TEXTS_PER_REQUEST))

    def _ask(self, texts: list[str], size: int = _STAND_IN_SIZE, planned: Charge | None = None) -> Vectors:
        """None is sent unless the caps have room for all that is `planned`, so that no paid vector is thrown away."""
        meter, name, expected = _meter(), self.location.path, self._estimate(texts)
        if meter.dry:
            meter.add(name, expected)
            return _unit(np.array([np.random.default_rng(int(digest(text), 16)).normal(size=size) for text in texts]))
        meter.require(name, max(expected, planned or expected))
        with closing(Client(self._address, self._model, _TIMEOUT)) as client, client.metered() as calls:
            starts = range(0, len(texts), _TEXTS_PER_REQUEST)
            rows = [row for start in starts for row in self._request(client, texts[start : start + _TEXTS_PER_REQUEST])]
        usage = known([call.usage for call in calls]) or expected.usage
        meter.add(name, Charge.of(usage, meter.encoder_prices, len(calls)), expected.cost)
        if len(rows) != len(texts) or len(set(map(len, rows))) != 1 or not all(map(any, rows)):
            raise KshotError(
                f"{self.location.path} did not give each text one vector, all of a size and none empty or zero. "
                "Check that the server runs an embedding model."
            )
        return _unit(finite(np.array(rows, dtype=np.float32), name, "Check the server."))

    def _request(self, client: Client, texts: list[str]) -> list[list[float]]:
        try:  # OpenAI refuses an empty text
            reply = client.post("/embeddings", {"input": [text or " " for text in texts]}, _Embeddings)
        except TooLong as error:
            raise KshotError(
                f"A text of up to {max(map(len, texts)):,} characters is too long for {self.location.path}. Shorten "
                "the inputs, or let the server take more: llama.cpp takes as many tokens as its --ubatch-size."
            ) from error
        except Refused as error:
            raise KshotError(
                f"{error.cause} Check that the server gives embeddings, and {URL_VARIABLE}, which usually ends in /v1."
            ) from None
        return [each.embedding for each in sorted(reply.data, key=lambda each: each.index or 0)]
