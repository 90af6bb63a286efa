"""From a trainer to a checkpoint: material, steps and measurement, round after round, from wherever it last stood."""

import hashlib
import pickle
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch

from kshot.checkpoints import manifest
from kshot.checkpoints.manifest import Manifest, TrainingData, Weights
from kshot.errors import log
from kshot.io.code import import_file
from kshot.io.folder import claimed
from kshot.models.base import Model
from kshot.models.distributed import DistributedModel
from kshot.models.location import locate
from kshot.plugin import Arrays
from kshot.training import loop
from kshot.training.job import Job
from kshot.training.state import Folder, State, is_finished, written_in
from kshot.training.teacher import ModelTeacher


def train(job: Job, out: Path, model: Model, teacher: ModelTeacher) -> Manifest:
    method, settings = job.trainer.design.method, job.stored_settings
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


def _train(
    job: Job, folder: Folder, model: Model, teacher: ModelTeacher, language_model: dict[str, Any] | None
) -> Manifest:
    state = _Course(job, folder, model, teacher).finish()
    weights = safetensors.torch.save(state.weights)
    result = Manifest(
        method=job.trainer.design.method,
        architecture=job.architecture,
        base=teacher.student.towers.base,
        settings=job.stored_settings,
        data=job.data,
        language_model=language_model,
        steps=state.step,
        development=state.development,
        weights_hash=hashlib.sha256(weights).hexdigest(),
        inputs=job.inputs,
    )
    folder.finish(weights, result)
    return result


class _Course:
    """A stage is skipped if the folder has its result.

    A measurement is saved only with the next steps. If it is lost, it is taken again from the same weights.
    """

    def __init__(self, job: Job, folder: Folder, model: Model, teacher: ModelTeacher) -> None:
        self._job, self._folder, self._model, self._teacher = job, folder, model, teacher
        self._state, self._student = folder.open(), teacher.student
        _ = self._student.towers  # a bad encoder fails before the language model is asked
        if self._state.step:
            self._student.load(self._state.weights)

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
            material = self._job.trainer.following(last, self._teacher, self._student)
        else:
            material = self._job.trainer.first(self._teacher)
        self._folder.save_material(number, material)
        if not self._folder.begun:  # only now is a new folder claimed, so a mistake in the data leaves it free
            self._folder.save(self._state)
        return material

    def _take_steps(self, number: int, steps: range, material: Arrays) -> None:
        job, state, every_step = self._job, self._state, range(self._job.rounds[-1].stop)
        if not state.step or (job.trainer.design.restart and state.step == steps.start):
            state = replace(state, weights=job.first_weights, moments={})
        schedule = steps if job.trainer.design.restart else every_step
        round_ = loop.Round(
            job.trainer, job.settings, job.architecture, number, material, steps, schedule, job.device, job.dtype
        )
        if isinstance(self._model, DistributedModel):
            state = self._model.together(partial(_run_sent, job.file, pickle.dumps(round_), state, self._folder))
        else:
            state = loop.run(round_, state, self._folder)
        if state.step == every_step.stop and job.settings.rank:  # adapters are stored, and so measured, in float16
            towers, parameters = Weights.split(state.weights)
            state.weights = Weights({name: each.half() for name, each in towers.items()}, parameters).joined()
        self._state = state
        self._student.load(state.weights)
        self._folder.save(state)

    def _measure(self, material: Arrays) -> None:
        step, figures = self._state.step, self._job.trainer.measure(material, self._student)
        for name, each in figures.items():
            shown = ", ".join(f"{figure} {value:.4f}" for figure, value in each.items())
            log.info("Development rows of %s after %d steps: %s.", name, step, shown)
        self._state.development.append({"step": step, "figures": figures})


def _run_sent(file: Path | None, round_: bytes, state: State, folder: Folder) -> State:
    """A process can unpickle a trainer only once it has the trainer's code."""
    if file:
        import_file(file, again=False)
    return loop.run(pickle.loads(round_), state, folder)


def _recipe(
    method: str, revision: str, settings: dict[str, Any], data: list[TrainingData], language_model: Any
) -> dict[str, Any]:
    rows = [each.model_dump() for each in data]
    return {"method": method, **settings, "data": rows, "language model": language_model, "encoder's files": revision}
