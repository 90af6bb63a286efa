"""From a trainer to a checkpoint: material, steps and measurement, round after round, from wherever it last stood."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch

from kshot.checkpoints import manifest
from kshot.checkpoints.manifest import Architecture, Manifest, TrainingData, packed_inputs
from kshot.errors import log
from kshot.io.folder import claimed
from kshot.io.progress import progress
from kshot.models.base import Model
from kshot.models.devices import device_for
from kshot.models.distributed import DistributedModel
from kshot.models.location import locate
from kshot.models.vectors import cached_vectors
from kshot.plugin import Arrays, Passage, Teacher, Trainer, TrainingSettings
from kshot.plugin.ranking import Vectors
from kshot.training import loop
from kshot.training.rows import Provenance
from kshot.training.state import Folder, State, is_finished, written_in

_PASSAGES_AT_ONCE = 1024


@dataclass(frozen=True)
class Job:
    trainer: Trainer
    settings: TrainingSettings
    sources: list[Provenance]
    max_tokens: int | None
    device: str
    dtype: str = "auto"

    @property
    def data(self) -> list[TrainingData]:
        return [source.facts for source in self.sources]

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


def train(job: Job, out: Path, model: Model, teacher: Teacher) -> Manifest:
    method, settings = job.trainer.design.method, job.settings.model_dump()
    language_model = model.identity._asdict() | {"max_tokens": job.max_tokens} if job.trainer.uses_teacher else None
    recipe = _recipe(method, locate(job.settings.encoder).revision, settings, job.data, language_model)
    fields = type(job.settings).model_fields
    defaults = {name: field.default for name, field in fields.items() if not field.is_required()}
    folder = Folder(out, recipe, defaults)
    if not is_finished(out):
        with claimed(out, written_in(out)):
            if not is_finished(out):  # by a training that this one has waited for
                return _train(job, folder, model, teacher, language_model)
    done = manifest.read(out)
    folder.refuse_another(_recipe(done.method, done.base.revision, done.settings, done.data, done.language_model))
    log.info("%s is already trained.", out)
    return done


def _train(job: Job, folder: Folder, model: Model, teacher: Teacher, language_model: dict[str, Any] | None) -> Manifest:
    course = _Course(job, folder, model, teacher)
    state = course.finish()
    weights = safetensors.torch.save(state.weights)
    result = Manifest(
        method=job.trainer.design.method,
        architecture=job.architecture,
        base=course.towers.base,
        settings=job.settings.model_dump(),
        data=job.data,
        language_model=language_model,
        steps=state.step,
        development=state.development,
        weights_hash=hashlib.sha256(weights).hexdigest(),
        inputs=packed_inputs(key for source in job.sources for key in source.keys),
    )
    folder.finish(weights, result)
    return result


class _Course:
    """A stage is skipped if the folder has its result.

    A measurement is saved only with the next steps. If it is lost, it is taken again from the same weights.
    """

    def __init__(self, job: Job, folder: Folder, model: Model, teacher: Teacher) -> None:
        self._job, self._folder, self._model, self._teacher = job, folder, model, teacher
        self._state = folder.open()
        self.towers = loop.towers_at(job.architecture, job.settings, self._state).place(device_for(job.device))

    def finish(self) -> State:
        if self._state.step:
            log.info("Going on from step %d of %d.", self._state.step, self._job.rounds[-1].stop)
        material: Arrays = {}
        for number, steps in enumerate(self._job.rounds):
            material = self._folder.material(number) or self._new_material(number, material)
            if not self._state.development:
                self._measure(material)
            if self._state.step < steps.stop:
                self._take_steps(number, steps, material)
            if len(self._state.development) < number + 2:
                self._measure(material)
        return self._state

    def _new_material(self, number: int, last: Arrays) -> Arrays:
        if number:
            material = self._job.trainer.following(last, self._teacher, self._encode)
        else:
            material = self._job.trainer.first(self._teacher)
        self._folder.save_material(number, material)
        if not self._folder.begun:  # only now is a new folder claimed, so a mistake in the data leaves it free
            self._folder.save(self._state)
        return material

    def _take_steps(self, number: int, steps: range, material: Arrays) -> None:
        job, state, every_step = self._job, self._state, range(self._job.rounds[-1].stop)
        if job.trainer.design.restart and state.step == steps.start:
            state = replace(state, weights={}, moments={})
        schedule = steps if job.trainer.design.restart else every_step
        round_ = loop.Round(
            job.trainer, job.settings, job.architecture, number, material, steps, schedule, job.device, job.dtype
        )
        work = partial(loop.run, round_, state, self._folder)
        self._state = state = self._model.together(work) if isinstance(self._model, DistributedModel) else work()
        if state.step == every_step.stop and job.settings.rank:  # adapters are stored, and so measured, in float16
            state.weights = {name: weight.half() for name, weight in state.weights.items()}
        self.towers.load(state.weights)
        self._folder.save(state)

    def _measure(self, material: Arrays) -> None:
        step, figures = self._state.step, self._job.trainer.measure(material, self._encode)
        for name, each in figures.items():
            shown = ", ".join(f"{figure} {value:.4f}" for figure, value in each.items())
            log.info("Development rows of %s after %d steps: %s.", name, step, shown)
        self._state.development.append({"step": step, "figures": figures})

    def _encode(self, tower: str, passages: Sequence[Passage]) -> Vectors:
        if not self._state.step:  # every tower is still the pretrained encoder, as in any other training from it
            identity = self.towers.base.fingerprint, self.towers.architecture.reading
            return cached_vectors(self._job.settings.encoder, identity, passages, partial(self.towers.encode, tower))
        parts = []
        with progress("Encoding", len(passages)) as advance:
            for start in range(0, len(passages), _PASSAGES_AT_ONCE):
                parts.append(self.towers.encode(tower, passages[start : start + _PASSAGES_AT_ONCE]))
                advance(len(parts[-1]))
        return np.concatenate(parts)


def _recipe(
    method: str, revision: str, settings: dict[str, Any], data: list[TrainingData], language_model: Any
) -> dict[str, Any]:
    rows = [each.model_dump() for each in data]
    return {"method": method, **settings, "data": rows, "language model": language_model, "encoder's files": revision}
