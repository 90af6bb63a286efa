"""`kshot check --trainer`: takes a trainer through its rounds, with stand-ins for the language model and the towers."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from kshot.errors import KshotError
from kshot.plugin import (
    Arrays,
    Batch,
    Corpus,
    Demo,
    Design,
    Documents,
    Encode,
    Passage,
    Scorer,
    Trainer,
    TrainingTask,
    Vectors,
)
from kshot.plugin.offline import StandIns, WordEncoder
from kshot.plugin_dev import cases
from kshot.plugin_dev.checkup import Checkup, Declined
from kshot.plugin_dev.probes import Failure
from kshot.selection.registry import resolve_trainer
from kshot.selection.retrieval import blamed_on

if TYPE_CHECKING:
    from torch import Tensor

_REMEDIES = {
    "no error": "Mend that line, or raise kshot.KshotError in `__init__` if the method is not meant for such data.",
    "other process": "A trainer is pickled for every process. Let it hold only its settings and its data.",
    "material": "Return a dict of NumPy arrays of numbers, and draw from kshot.plugin.seeded(settings.seed).",
    "batches": "Yield without end, name only the towers of `design`, and seed a new random source in every call.",
    "loss": "Return one finite number that depends on the towers' vectors and on every declared parameter.",
}
_BATCHES, _DEV_ROWS = 40, 3  # several epochs of the cases' rows


class _Fault(Exception):
    """Its arguments are the check and the cause."""


def check_trainer(spec: str | type[Trainer]) -> Checkup:
    from kshot.training.api import settings_of

    name, kind = (spec, resolve_trainer(spec)) if isinstance(spec, str) else (spec.__name__, spec)
    settings, *_ = [settings_of(kind, preset, {}) for preset in kind.presets]
    passed, failures, declined = [], [], []
    for case, data in _cases(kind.reads):
        try:
            with blamed_on(name, "trainer"):
                try:
                    trainer = kind(settings, data)
                except KshotError as error:
                    declined.append(Declined(case, str(error)))
                    continue
                fault = _first_fault(trainer)
        except KshotError as error:
            fault = "no error", str(error)
        if fault:
            failures.append(Failure(fault[0], case, fault[1], _REMEDIES[fault[0]]))
        else:
            passed.append(case)
    return Checkup(name, list(_REMEDIES), passed, failures, declined, [], ["encoder", "scorer"], [])


def _cases(reads: str) -> Iterator[tuple[str, Any]]:
    if reads == "tasks":
        for case in cases.kinds():
            train, dev = case.pool[:-_DEV_ROWS], case.pool[-_DEV_ROWS:]
            yield case.name, [TrainingTask(case.task, case.name.replace(" ", "-"), case.instruction, train, dev)]
        return
    pool = cases.kinds()[-1].pool
    records = [
        Documents(row.text, (row.target,), tuple(other.target for other in pool if other != row)) for row in pool
    ]
    yield "records", Corpus(records[:-_DEV_ROWS], records[-_DEV_ROWS:])


def _first_fault(trainer: Trainer) -> tuple[str, str] | None:
    teacher = _Teacher(trainer.design)
    try:
        with _as_a_fault("other process", pickle.PicklingError, AttributeError, TypeError):
            copy: Trainer = pickle.loads(pickle.dumps(trainer))
        material = trainer.first(teacher)
        if _stored(material) != _stored(copy.first(teacher)):
            raise _Fault("material", "A second call of `first` gave other arrays.")
        for number in range(len(trainer.design.batches)):
            if number:
                _stored(material := trainer.following(material, teacher, teacher.encode))
            _check_losses(_same_batches(trainer, material, number), trainer.design)
            trainer.measure(material, teacher.encode)
    except _Fault as fault:
        return fault.args[0], fault.args[1]
    return None


@contextmanager
def _as_a_fault(check: str, *kinds: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kinds as error:
        raise _Fault(check, str(error)) from error


def _stored(material: Arrays) -> bytes:
    with _as_a_fault("material", Exception):
        return safetensors.numpy.save(material)


def _same_batches(trainer: Trainer, material: Arrays, number: int) -> list[Batch]:
    first, second = (list(islice(trainer.batches(material, number), _BATCHES)) for _ in range(2))
    if len(first) < _BATCHES:
        raise _Fault("batches", f"They ended after {len(first)}.")
    if [batch.passages for batch in first] != [batch.passages for batch in second]:
        raise _Fault("batches", "A second call gave other batches, so a stopped training could not go on.")
    if strays := {tower for batch in first for tower in batch.passages} - set(trainer.design.towers):
        raise _Fault("batches", f"There is no tower {min(strays)!r}.")
    return first


def _check_losses(batches: Sequence[Batch], design: Design) -> None:
    import torch

    from kshot.training.loop import refuse_undeclared

    towers, reached = _Towers(design), set[str]()
    for batch in batches:
        values = {tower: towers(tower, passages) for tower, passages in batch.passages.items()} | towers.parameters
        tensors: Mapping[str, Tensor] = {name: torch.tensor(each, requires_grad=True) for name, each in values.items()}
        loss = batch.loss(tensors)
        if not (isinstance(loss, torch.Tensor) and loss.numel() == 1 and loss.isfinite() and loss.requires_grad):
            raise _Fault("loss", f"It is {loss!r:.80}.")
        with _as_a_fault("loss", KshotError):
            refuse_undeclared(loss, tensors.values())
        loss.backward()
        reached |= {name for name, tensor in tensors.items() if tensor.grad is not None}
    if unused := design.parameters.keys() - reached:
        raise _Fault("loss", f"No gradient reaches the parameter {min(unused)!r}.")


class _Towers:
    def __init__(self, design: Design) -> None:
        self._names = design.towers
        self.parameters = {name: np.array(value, dtype=np.float32) for name, value in design.parameters.items()}

    def __call__(self, tower: str, passages: Sequence[Passage], /) -> Vectors:
        if tower not in self._names:
            raise KeyError(f"the design has no tower {tower!r}")
        return WordEncoder().encode([body + ending for body, ending in passages])


class _Teacher:
    def __init__(self, design: Design) -> None:
        self.encode: Encode = _Towers(design)

    def feedback(self, task: str, pairs: Sequence[tuple[Demo, Demo]], rule: str) -> list[float]:
        return self.scorer(task).answer_logprobs([(row, [candidate]) for row, candidate in pairs])

    def scorer(self, task: str) -> Scorer:
        return StandIns().scorer()

    def paraphrase(self, texts: Sequence[str]) -> list[str | None]:
        return [f"In other words: {text}" for text in texts]

    def questions(self, texts: Sequence[str]) -> list[str | None]:
        return [f"Is it so that {text}?" for text in texts]
