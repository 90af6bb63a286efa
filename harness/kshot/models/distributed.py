"""One model copy per process, all answering for the main process.

Only the main process reads data, selects, and touches the cache and the records. The others wait for requests. So the
results cannot depend on the number of processes, and several machines need no shared disk.

Requests and answers travel over gloo even between GPUs, since it notices at once when a process dies. NCCL would wait.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

import numpy as np
from torch import distributed
from torch.distributed import ProcessGroup

from kshot.errors import KshotError
from kshot.models.base import Answered, Model, ModelIdentity, Request
from kshot.models.local import LocalModel
from kshot.settings import ModelSettings

T = TypeVar("T")

_SECONDS_PER_ROUND = 2.0
# The other processes sit idle while the main one encodes a pool, which can take far longer than torch would wait.
_PATIENCE = timedelta(days=7)


class _Order(NamedTuple):
    settings: ModelSettings
    identity: ModelIdentity
    shares: list[dict[int, Request]]  # for each process, its requests by position


class _Work(NamedTuple):
    do: Callable[[], object]


class _Round(NamedTuple):
    answered: Answered
    finished: bool
    error: str | None


class DistributedModel(Model):
    """The main process's view. `assemble` is called before the first request, and so never if all is cached."""

    def __init__(self, model: LocalModel, size: int, assemble: Callable[[], ProcessGroup]) -> None:
        self.identity, self.tokenizer, self.settings = model.identity, model.tokenizer, model.settings
        self._model, self._size, self._assemble = model, size, assemble

    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        group, order = self._assemble(), _Order(self._model.settings, self.identity, self._shares(requests))
        _broadcast(group, order)
        for rounds in _rounds(group, self._model.answer, order):
            yield [answer for each in rounds for answer in each.answered]
            for rank, each in enumerate(rounds):
                if each.error:
                    raise KshotError(f"Process {rank}: {each.error}")

    def together(self, work: Callable[[], T]) -> T:
        """Have every process call `work`, which must pickle, at the same time. Returns the main one's result."""
        _broadcast(self._assemble(), _Work(work))
        with _exchanging("gloo"):
            return work()

    def placement(self) -> dict[str, object]:
        return {**self._model.placement(), "processes": self._size}

    def tokens_to_compute(self, requests: Sequence[Request]) -> int:
        return self._model.tokens_to_compute(requests)

    def _shares(self, requests: Sequence[Request]) -> list[dict[int, Request]]:
        """Runs of neighbouring prompts, which share prefixes, with about the same amount of text in each."""
        order = self._model.in_prefix_order(requests)
        ends = np.cumsum([len(self.tokenizer.render(requests[index].prompt)) + 1 for index in order])
        shares: list[dict[int, Request]] = [{} for _ in range(self._size)]
        for index, end in zip(order, ends, strict=True):
            shares[(end - 1) * self._size // ends[-1]][index] = requests[index]
        return shares


def request_group() -> ProcessGroup:
    """All processes call this together. Training's gradients keep to torch's own group, with its usual timeout."""
    backend = "mpi" if distributed.get_backend() == "mpi" else "gloo"
    group: ProcessGroup = distributed.new_group(backend=backend, timeout=_PATIENCE)
    return group


def serve(group: ProcessGroup) -> Any:
    """What every process but the main one does: answer until dismissed. Returns the main process's result."""
    model: LocalModel | None = None

    def answer(requests: Sequence[Request]) -> Iterator[Answered]:
        nonlocal model
        if model is None or model.settings != order.settings:
            model = LocalModel(order.settings)
        _check_same(model.identity, order.identity)
        yield from model.answer(requests)

    while isinstance(order := _broadcast(group, None), _Order | _Work):
        if isinstance(order, _Work):
            with _exchanging("gloo"):
                order.do()
            continue
        for _ in _rounds(group, answer, order):
            pass
    return order


def _check_same(ours: ModelIdentity, main: ModelIdentity) -> None:
    """On another machine, the same name may mean other files, and `--dtype auto` another precision."""
    for field, own, wanted in zip(ours._fields, ours, main, strict=True):
        if own != wanted:
            raise KshotError(
                f"{main.name} is another model here: its {field} is {own}, and the main process has {wanted}. "
                "Give every machine the same files, and name the --revision and the --dtype."
            )


def dismiss(group: ProcessGroup, result: object) -> None:
    _broadcast(group, result)


def _rounds(
    group: ProcessGroup, answer: Callable[[Sequence[Request]], Iterator[Answered]], order: _Order
) -> Iterator[list[_Round]]:
    """Every process works on its share for a moment, and then all pool what they have finished."""
    share = order.shares[group.rank()]
    indices, steps = list(share), answer(list(share.values())) if share else iter(())
    while True:
        answered: Answered = []
        finished, error, deadline = True, None, time.monotonic() + _SECONDS_PER_ROUND
        try:
            for step in steps:
                answered += [(indices[at], result) for at, result in step]
                if time.monotonic() > deadline:
                    finished = False
                    break
        except KshotError as failure:
            error = str(failure)
        rounds: list[_Round] = _gather(group, _Round(answered, finished, error))
        yield rounds
        if all(each.finished for each in rounds) or any(each.error for each in rounds):
            return


def _broadcast(group: ProcessGroup, value: object) -> Any:
    """The main process's value."""
    values = [value]
    with _exchanging():
        distributed.broadcast_object_list(values, src=0, group=group)
    return values[0]


def _gather(group: ProcessGroup, value: T) -> list[T]:
    """Every process's value."""
    values = [value] * group.size()
    with _exchanging():
        distributed.all_gather_object(values, value, group=group)
    return values


@contextmanager
def _exchanging(sign: str = "") -> Iterator[None]:
    """Amid other work, only a `sign` in its message tells a lost connection from any other RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if sign not in str(error):
            raise
        raise KshotError(
            "Another process of this run has stopped, or cannot be reached. If it gave no reason, it may have run out "
            "of memory: use fewer processes. The same command continues from the cache."
        ) from error
