"""What a selector lends its retriever: encoders and checkpoints, each as it was at first, and its pool's vectors."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from kshot.checkpoints import manifest
from kshot.checkpoints.trained import Trained
from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.io.paths import found_from
from kshot.models.embedders import SentenceEncoder, locate_encoder, open_encoder
from kshot.models.encoder import CachedCrossEncoder, CachedEncoder
from kshot.models.location import Location, locate
from kshot.models.vectors import VectorCache
from kshot.plugin import Demo, Query, Scorer
from kshot.plugin.ranking import Vectors
from kshot.selector import porting
from kshot.selector.bundle import Bundle, Kept
from kshot.selector.recipe import Pin
from kshot.settings import ModelSettings

Opened = TypeVar("Opened", SentenceEncoder, CachedCrossEncoder)
T = TypeVar("T", bound=Hashable)


class PinnedModels:
    """Weights are read at once, so that a fault shows at the start, and no later query depends on a file.

    `settings` say where they run, and whether their own code may. `saved` is where the files of a loaded bundle lie,
    and `moved` the new place of an encoder. Other relative paths are from `start`.
    """

    def __init__(
        self,
        bundle: Bundle,
        settings: ModelSettings,
        saved: Path | None = None,
        moved: str | None = None,
        start: Path = Path(),
    ) -> None:
        self._retriever, self._borrowed, self._files = bundle.recipe.pipeline.retriever, bundle.borrowed, bundle.files
        self.settings, self.vectors, self._saved, self._start = settings, PoolVectors(), saved, start
        self._encoder = cache(partial(self._open, open_encoder))
        self._cross_encoder = cache(partial(self._open, CachedCrossEncoder))
        self._checkpoint = cache(self._open_checkpoint)
        self.opened: dict[str, SentenceEncoder] = {}
        self._checkpoints: dict[str, Trained] = {}
        self._ported = bundle.borrowed.is_portable
        self._pins = bundle.borrowed.encoders
        if moved is not None:
            self._repin(moved)
        self._locations = {
            name: Location(pin.path, pin.commit, pin.revision) if self._borrowed.is_portable else _pinned(pin)
            for name, pin in self._pins.items()
        }

    def encoder(self, name: str) -> SentenceEncoder:
        self.opened[name] = self._encoder(name)
        return self.opened[name]

    def cross_encoder(self, name: str) -> CachedCrossEncoder:
        self._ported = True  # which it cannot be
        return self._cross_encoder(name)

    def checkpoint(self, method: str, source: str | None, encoder: str | None) -> Trained:
        return self._checkpoint(method, source, encoder)

    def scorer(self) -> Scorer:
        raise KshotError(
            f"{self._retriever} asks a language model about every query, and a selector has none. "
            "Use a retriever that needs none, such as sbert."
        )

    def port(self, pool: Sequence[Demo], select: Callable[[list[Query]], list[list[Demo]]]) -> None:
        """Convert the encoders for ONNX Runtime, if they can be. It is tried once."""
        local = {name: encoder for name, encoder in self.opened.items() if isinstance(encoder, CachedEncoder)}
        if not self._ported and (local or self._checkpoints):
            porting.port(local, self._checkpoints, pool, select, self._borrowed, self._files)
        self._ported = True

    def _open(self, kind: Callable[..., Opened], name: str) -> Opened:
        device, trusted = self.settings.device, self.settings.trust_remote_code
        encoder = kind(name, device, find=self._find, cache=self.vectors, trust_remote_code=trusted)
        if isinstance(encoder, CachedEncoder) and (stored := self._borrowed.portable_encoders.get(name)):
            porting.attach_encoder(encoder, stored, self._files)
        else:
            encoder.load()
        if isinstance(encoder, CachedEncoder):
            encoder.follows_saved_prompts = self._pins[name].saved_prompts
        return encoder

    def _open_checkpoint(self, method: str, source: str | None, encoder: str | None) -> Trained:
        places, key = self._borrowed.checkpoints, f"{method}:{source or ''}"
        if self._saved and key in places:
            source = str(self._saved / places[key])
        source = source and found_from(self._start, source)
        trained = Trained(method, source, encoder, self.settings.device, find=self._find, cache=self.vectors)
        if stored := self._borrowed.portable_checkpoints.get(key):
            porting.attach_towers(trained, stored, self._files)
        else:
            trained.load()
        self._checkpoints[key] = trained
        if key not in places:
            places[key] = f"checkpoints/{len(places) + 1}"
            for name in (manifest.MANIFEST, manifest.WEIGHTS):
                self._files[f"{places[key]}/{name}"] = (trained.folder / name).read_bytes()
        return trained

    def _find(self, name: str) -> Location:
        if name not in self._locations:
            self._pins[name] = pin_of(locate_encoder(found_from(self._start, name), cached=False))
            pin = self._pins[name]
            self._locations[name] = Location(pin.path, pin.commit, pin.revision)
        return self._locations[name]

    def _repin(self, moved: str) -> None:
        new = pin_of(locate(moved, cached=False))
        if not (names := [name for name, pin in self._pins.items() if pin.revision == new.revision]):
            used = " and ".join(f"{pin.path} (revision {pin.revision[:12]})" for pin in self._pins.values())
            raise KshotError(
                f"The selector was made with {used or 'no encoder'}, and {moved} has other files. "
                "Give an exact copy, or leave out `encoder`."
            )
        for name in names:
            self._pins[name] = new.model_copy(update={"saved_prompts": self._pins[name].saved_prompts})


def pin_of(location: Location) -> Pin:
    path = location.path if location.commit else str(Path(location.path).resolve())
    return Pin(path=path, commit=location.commit, revision=location.revision)


def _pinned(pin: Pin) -> Location:
    if pin.commit:
        return locate_encoder(pin.path, pin.commit)
    remedy = "Give a copy of it as it was, with Selector.load(folder, encoder=PLACE), or make the selector again."
    if not Path(pin.path).is_dir():
        raise KshotError(f"The selector needs the encoder that was in {pin.path}, which is gone. {remedy}")
    if (found := locate(pin.path, cached=False)).revision != pin.revision:
        raise KshotError(f"The encoder {pin.path} has changed, so the pool's vectors no longer fit it. {remedy}")
    return found


def uncached(name: str, identity: object, texts: Sequence[T], compute: Callable[[list[T]], Vectors]) -> Vectors:
    return compute(list(texts))


class _Asking(threading.local):
    """What one thread is doing. Others go on with their queries while it indexes a pool."""

    known: Kept | None = None
    asked: Kept | None = None

    def __init__(self) -> None:
        self.source: VectorCache = uncached


class PoolVectors:
    """A VectorCache that keeps what is asked for while a pool is indexed, and nothing that a query brings."""

    def __init__(self) -> None:
        self._known: Kept = {}
        self._own = _Asking()

    @contextmanager
    def keeping(self, known: Kept, source: VectorCache) -> Iterator[Kept]:
        """Collects the vectors that are asked for meanwhile. Those that are not `known` come from `source`."""
        own, asked = self._own, Kept()
        own.known, own.asked, own.source = known, asked, source
        try:
            yield asked
            self._known = asked
        finally:
            own.known, own.asked, own.source = None, None, uncached

    @contextmanager
    def reading(self, source: VectorCache) -> Iterator[None]:
        """Meanwhile, the vectors of queries come from `source`."""
        self._own.source = source
        try:
            yield
        finally:
            self._own.source = uncached

    def __call__(
        self, name: str, identity: object, texts: Sequence[T], compute: Callable[[list[T]], Vectors]
    ) -> Vectors:
        if not len(texts):
            return np.empty((0, 0), dtype=np.float32)
        own, space, keys = self._own, digest(identity), [bytes.fromhex(digest(text)) for text in texts]
        stores = (own.known or self._known).get(space, {}), (own.asked or {}).get(space, {})
        found = {key: store[key] for store in stores for key in keys if key in store}
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in found}:
            found |= zip(missing, own.source(name, identity, list(missing.values()), compute), strict=True)
        if own.asked is not None:
            own.asked.setdefault(space, {}).update((key, found[key]) for key in keys)
        return np.array([found[key] for key in keys], dtype=np.float32)
