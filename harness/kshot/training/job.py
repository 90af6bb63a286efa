"""A training as it was asked for: the trainer, its settings and data, and the weights that it begins with."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kshot.checkpoints import manifest
from kshot.checkpoints.manifest import Architecture, Manifest, TrainingData, Weights, packed_inputs
from kshot.checkpoints.trained import Trained
from kshot.errors import KshotError
from kshot.plugin import Trainer, TrainingSettings
from kshot.settings import flag_of
from kshot.training.rows import Provenance

_INHERITED = {"encoder", "rank", "pooling", "max_length"}


class Start(NamedTuple):
    """The checkpoint of `--start-from`."""

    source: str
    manifest: Manifest

    @classmethod
    def at(cls, source: str) -> "Start":
        return cls(source, manifest.read(manifest.find("", source)))

    def settings(self, given: dict[str, Any]) -> dict[str, Any]:
        """The user's, with those that the checkpoint's weights fix."""
        inherited = self.manifest.architecture.model_dump(include=_INHERITED)
        for name in ("rank", "pooling"):
            if str(given.get(name, inherited[name])) != str(inherited[name]):
                raise KshotError(f"{self.source} has the {name} {inherited[name]}. Leave out {flag_of(name)}.")
        return inherited | given


@dataclass(frozen=True)
class Job:
    trainer: Trainer
    file: Path | None  # that holds the trainer's code, unless it is installed
    settings: TrainingSettings
    sources: list[Provenance]
    start: Start | None
    max_tokens: int | None
    device: str
    dtype: str

    @property
    def data(self) -> list[TrainingData]:
        """All that the checkpoint will have learnt from, before this training too."""
        own = [source.facts for source in self.sources]
        earlier = self.start.manifest.data if self.start else []
        return own + [each for each in earlier if each not in own]

    @property
    def inputs(self) -> str:
        keys = (key for source in self.sources for key in source.keys)
        return packed_inputs(keys, self.start.manifest.inputs if self.start else "")

    @property
    def stored_settings(self) -> dict[str, Any]:
        """The checkpoint that it starts from goes by the hash of its weights, wherever it lies."""
        return self.settings.model_dump() | {"start_from": self.start.manifest.weights_hash if self.start else None}

    @property
    def rounds(self) -> list[range]:
        """Each round's steps."""
        counts = (math.ceil(batches / self.settings.accumulation) for batches in self.trainer.design.batches)
        ends = accumulate((min(count, self.settings.steps or count) for count in counts), initial=0)
        return [range(start, stop) for start, stop in pairwise(ends)]

    @property
    def architecture(self) -> Architecture:
        design, shape = self.trainer.design, self.settings.model_dump(include={"pooling", "max_length", "rank"})
        place = Path(self.settings.encoder).expanduser()
        encoder = str(place.resolve()) if place.is_dir() else self.settings.encoder
        return Architecture(encoder=encoder, towers=design.towers, normalise=design.normalise, **shape)

    @cached_property
    def first_weights(self) -> dict[str, Tensor]:
        """The trainer's own parameters and, from a checkpoint, the towers' weights."""
        design = self.trainer.design
        if shared := design.parameters.keys() & design.towers:
            raise KshotError(f"The trainer has a tower and a parameter called {min(shared)}. Rename one of them.")
        own = {name: torch.tensor(value, dtype=torch.float32) for name, value in design.parameters.items()}
        towers = {}
        if self.start:
            earlier = Trained(self.start.manifest.method, self.start.source, self.settings.encoder)
            towers = earlier.weights_for(self.architecture)
            for name, value in earlier.parameters.items():
                if name in own and own[name].shape == value.shape:
                    own[name] = torch.tensor(value)
        return Weights(towers, own).joined()
