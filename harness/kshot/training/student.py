"""The towers as they stand between rounds, for a trainer to search and to measure with."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from kshot.checkpoints.manifest import Weights
from kshot.checkpoints.towers import Towers
from kshot.io.progress import progress
from kshot.models.devices import device_for
from kshot.models.vectors import cached_vectors
from kshot.plugin import Arrays, Passage, Vectors
from kshot.training.job import Job
from kshot.training.loop import towers_with

_PASSAGES_AT_ONCE = 1024


class Student:
    """The encoder is loaded when it is first needed."""

    def __init__(self, job: Job) -> None:
        self._job, self._weights = job, job.first_weights
        self._untrained = job.start is None

    @cached_property
    def towers(self) -> Towers:
        job = self._job
        return towers_with(job.architecture, job.settings, job.first_weights).place(device_for(job.device))

    def load(self, weights: Mapping[str, Tensor]) -> None:
        self._weights, self._untrained = dict(weights), False
        self.towers.load(weights)

    @property
    def parameters(self) -> Arrays:
        return {name: value.numpy().copy() for name, value in Weights.split(self._weights).parameters.items()}

    def __call__(self, tower: str, passages: Sequence[Passage], /) -> Vectors:
        if self._untrained:  # every tower is still the pretrained encoder, as in any other training from it
            identity = self.towers.base.fingerprint, self.towers.architecture.reading
            return cached_vectors(self._job.settings.encoder, identity, passages, partial(self.towers.encode, tower))
        parts = []
        with progress("Encoding", len(passages)) as advance:
            for start in range(0, len(passages), _PASSAGES_AT_ONCE):
                parts.append(self.towers.encode(tower, passages[start : start + _PASSAGES_AT_ONCE]))
                advance(len(parts[-1]))
        return np.concatenate(parts)
