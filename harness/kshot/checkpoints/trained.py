"""A checkpoint as a retriever uses it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from kshot.checkpoints import manifest
from kshot.checkpoints.manifest import Architecture, CheckpointFacts, count_among
from kshot.checkpoints.passages import passage_ids
from kshot.errors import KshotError, first_line
from kshot.models.location import Location, locate
from kshot.models.portable import Portable
from kshot.models.vectors import VectorCache, cached_vectors, finite
from kshot.plugin import Arrays, Passage
from kshot.plugin.ranking import Vectors

if TYPE_CHECKING:
    from torch import Tensor

    from kshot.checkpoints.towers import Towers


class Trained:
    """Checks the files at once, and loads the weights only for a passage that is not cached."""

    portable: tuple[dict[str, Portable], int] | None = None  # by tower, and their most tokens; used in place of torch

    def __init__(
        self,
        method: str,
        source: str | None,
        encoder: str | None,
        device: str = "auto",
        *,
        find: Callable[[str], Location] = locate,
        cache: VectorCache = cached_vectors,
    ) -> None:
        self._name, self._device, self._cache = source or method, device, cache
        self._lock = threading.Lock()  # transformers sets a tokenizer's truncation anew for each call
        self.folder = manifest.find(method, source)
        self._manifest = found = manifest.read_for(method, self.folder)
        self._architecture = found.architecture.model_copy(update={"encoder": encoder or found.architecture.encoder})
        try:
            self._location = find(self._architecture.encoder)
        except KshotError as error:
            raise KshotError(
                f"The checkpoint {self._name} needs the encoder that it was trained from. {error} "
                "If it has moved, give its place as the option encoder=NAME."
            ) from error
        self.settings, self.towers, self.encoder = found.settings, found.architecture.towers, self._architecture.encoder

    def facts(self, keys: Iterable[str]) -> CheckpointFacts:
        """For the record of a run on the inputs with these keys."""
        found, seen = self._manifest, count_among(keys, self._manifest.inputs)
        return CheckpointFacts(
            method=found.method, weights_hash=found.weights_hash, trained_on=found.data, rows_seen=seen
        )

    @cached_property
    def parameters(self) -> Arrays:
        return manifest.parameters_in(self.folder)

    def load(self) -> None:
        """Read the weights now, and not when they are first needed."""
        _ = self._towers

    def encode(self, tower: str, passages: Sequence[Passage]) -> Vectors:
        weights = self._manifest.weights_hash, self._manifest.base.fingerprint, self._location.revision
        identity = *weights, self._architecture.reading, tower
        return self._cache(self._name, identity, passages, partial(self._compute, tower))

    def weights_for(self, architecture: Architecture) -> "dict[str, Tensor]":
        """Those of the towers that another training begins from."""
        if missing := [name for name in architecture.towers if name not in self.towers]:
            raise KshotError(
                f"The checkpoint {self._name} has no tower {missing[0]}, only {', '.join(self.towers)}. "
                "Start from one that was trained on these tasks, by a method with the same towers."
            )
        return self._unplaced().weights(architecture.towers)

    def converted(self) -> tuple[dict[str, bytes], bytes, int]:
        """Each tower's network for ONNX Runtime, their tokenizer.json, and the most tokens that they read."""
        towers = self._unplaced()
        return *towers.converted(), towers.length

    def _compute(self, tower: str, pairs: list[Passage]) -> Vectors:
        passages = [Passage(*pair) for pair in pairs]  # a plugin gives plain pairs
        if self.portable:
            network, most = self.portable[0][tower], self.portable[1]
            return finite(
                network.vectors([passage_ids(passage, network.tokens, most) for passage in passages]), self._name
            )
        with self._lock:
            return self._towers.encode(tower, passages)

    @cached_property
    def _towers(self) -> "Towers":
        from kshot.models.devices import device_for

        return self._unplaced().place(device_for(self._device))

    def _unplaced(self) -> "Towers":
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from kshot.checkpoints.towers import Towers

        towers, base = Towers(self._architecture, location=self._location), self._manifest.base
        if towers.base.fingerprint != base.fingerprint:
            raise KshotError(
                f"The checkpoint {self._name} was trained from {self._manifest.architecture.encoder} (revision "
                f"{base.revision[:12]}), and {self._architecture.encoder} has other weights. "
                "Give a copy of that encoder as the option encoder=NAME, or train again."
            )
        try:
            towers.load(load_file(self.folder / manifest.WEIGHTS))
        except (SafetensorError, ValueError) as error:
            raise KshotError(f"The checkpoint {self._name} is damaged ({first_line(error)}). Train again.") from error
        return towers
