"""One round of optimiser steps, which every process runs alike.

Processes share out a batch's texts, not its queries. Each then holds all the vectors and computes the whole loss, so
in-batch negatives are shared, and the result does not depend on the number of processes.
"""

import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState, GradientState
from torch import Tensor, nn

from kshot.checkpoints.manifest import Architecture, Weights
from kshot.checkpoints.towers import Towers
from kshot.errors import KshotError, log
from kshot.io.hashing import seeded
from kshot.io.progress import progress
from kshot.models.devices import default_dtype, device_for
from kshot.models.packed import has_bfloat16
from kshot.plugin import Arrays, Passage, Trainer, TrainingSettings
from kshot.training.state import Folder, State

_SECONDS_BETWEEN_SAVES = 20.0
_SHARE_OF_TIME_FOR_SAVING = 0.05
_LOSSES_LOGGED = 10  # a round


@dataclass(frozen=True)
class Round:
    trainer: Trainer
    settings: TrainingSettings
    architecture: Architecture
    number: int
    material: Arrays
    steps: range
    schedule: range  # the steps over which the learning rate rises and falls
    device: str
    dtype: str  # the language model's, as it was asked for


def towers_with(architecture: Architecture, settings: TrainingSettings, weights: Mapping[str, Tensor]) -> Towers:
    """They are the pretrained encoder if `weights` has none for them."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        towers = Towers(architecture, settings.dropout)
    if Weights.split(weights).towers:
        towers.load(weights)
    return towers


def refuse_undeclared(loss: Tensor, trained: Iterable[Tensor]) -> None:
    """A tensor that the loss's gradient reaches, and that the optimiser does not know, would never move."""
    known, waiting, seen = {id(each) for each in trained}, [loss.grad_fn], set()
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        waiting += [following for following, _ in node.next_functions]
        leaf = getattr(node, "variable", None)
        if leaf is not None and id(leaf) not in known:
            raise KshotError(
                f"The trainer's loss uses a parameter of the shape {tuple(leaf.shape)} that kshot does not train or "
                "store. Declare it in Design(parameters={name: first value}), and read it in the loss under that name. "
                "If it is meant to stay fixed, detach it."
            )


def rate_factor(step: int, steps: int, warmup: float) -> float:
    """A linear rise to 1 and a linear fall, with no step at 0."""
    rising = int(warmup * steps if warmup < 1 else min(warmup, steps / 10))
    return (step + 1) / rising if step < rising else (steps - step) / (steps - rising)


def run(round_: Round, state: State, folder: Folder) -> State:
    """Go on from `state` to the round's end. Only the main process writes."""
    settings, towers = round_.settings, towers_with(round_.architecture, round_.settings, state.weights).train()
    towers.checkpointing = settings.gradient_checkpointing
    with _accelerator(round_) as accelerator, torch.random.fork_rng(devices=[]):
        halved = accelerator.device.type == "cpu" and accelerator.mixed_precision == "bf16"
        towers.place(accelerator.device, torch.bfloat16 if halved else torch.float32)
        own = _trainable(Weights.split(state.weights).parameters, accelerator)
        weights = [*(weight for weight in towers.parameters() if weight.requires_grad), *own.values()]
        adam = torch.optim.AdamW(weights, settings.learning_rate, weight_decay=settings.weight_decay)
        _load_moments(adam, state.moments)
        model, optimiser = accelerator.prepare(towers, adam)
        done = (state.step - round_.steps.start) * settings.accumulation
        batches = islice(round_.trainer.batches(round_.material, round_.number), done, None)
        losses, next_save = list(state.losses), time.monotonic() + _SECONDS_BETWEEN_SAVES

        def now() -> State:
            parameters = {name: each.detach().cpu().clone() for name, each in own.items()}
            stored = Weights(towers.weights(), parameters).joined()
            return replace(state, weights=stored, moments=_moments(adam), losses=losses)

        todo, main = range(state.step, round_.steps.stop), accelerator.is_main_process
        with progress(f"Training round {round_.number + 1}", len(todo)) if main else nullcontext(int) as advance:
            for step in todo:
                torch.manual_seed(seeded("dropout", settings.seed, step, accelerator.process_index).getrandbits(62))
                factor = rate_factor(step - round_.schedule.start, len(round_.schedule), settings.warmup)
                adam.param_groups[0]["lr"] = settings.learning_rate * factor
                parts = []
                for batch in islice(batches, settings.accumulation):
                    with accelerator.accumulate(model):
                        loss = batch.loss(_all_vectors(accelerator, model, batch.passages) | own)
                        if step == todo[0]:
                            refuse_undeclared(loss, weights)
                        # A process's gradient covers its own texts only, and the processes' are averaged.
                        accelerator.backward(loss * accelerator.num_processes)
                    parts.append(loss.item())
                norm = accelerator.clip_grad_norm_(weights, settings.clip or math.inf)
                if not (math.isfinite(fmean(parts)) and math.isfinite(norm)):
                    raise KshotError(
                        f"The loss or its gradient is not finite at step {step + 1}, so training has stopped and no "
                        "checkpoint is written. Lower --learning-rate, and give another --out."
                    )
                optimiser.step()
                optimiser.zero_grad()
                losses.append(fmean(parts))
                advance(1)
                if main:
                    _log_loss(losses, round_.steps)
                # The round's last state is the caller's to save, once it has rounded the weights.
                if main and step != todo[-1] and (began := time.monotonic()) > next_save:
                    folder.save(now())
                    took = time.monotonic() - began
                    next_save = began + max(_SECONDS_BETWEEN_SAVES, took / _SHARE_OF_TIME_FOR_SAVING)
        return now()


def _trainable(values: Mapping[str, Tensor], accelerator: Accelerator) -> dict[str, Tensor]:
    """Every process computes these parameters' whole gradient, from a loss that is multiplied by their number."""
    own: dict[str, Tensor] = {
        name: nn.Parameter(each.to(accelerator.device, copy=True)) for name, each in values.items()
    }
    for each in own.values():
        each.register_hook(lambda gradient: gradient / accelerator.num_processes)
    return own


@contextmanager
def _accelerator(round_: Round) -> Iterator[Accelerator]:
    """accelerate keeps one state per process, which the caller may be using too."""
    with ExitStack() as stack:
        for shared in (AcceleratorState._shared_state, GradientState._shared_state):
            stack.callback(shared.update, dict(shared))
            stack.callback(shared.clear)
            shared.clear()
        yield Accelerator(
            cpu=device_for(round_.device).type == "cpu",
            mixed_precision=_mixed_precision(round_),
            gradient_accumulation_steps=round_.settings.accumulation,
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
        )


def _mixed_precision(round_: Round) -> str:
    """Never float16, whose loss scale would start anew with each round and each resumption, and skip steps."""
    if device_for(round_.device).type == "cpu":
        halved = round_.dtype == "bfloat16" and has_bfloat16()
    else:
        halved = round_.dtype != "float32" and default_dtype(round_.device) == "bfloat16"
    return "bf16" if halved else "no"


def _all_vectors(
    accelerator: Accelerator, model: nn.Module, passages: Mapping[str, Sequence[Passage]]
) -> dict[str, Tensor]:
    """Every passage's vector. Gradients flow through those that this process computed."""
    count, rank = accelerator.num_processes, accelerator.process_index
    # Shares must be of one size, so the last passage fills them up.
    filled = {tower: [*each, *[each[-1]] * (-len(each) % count)] for tower, each in passages.items()}
    vectors = {}
    for tower, own in model({tower: each[rank::count] for tower, each in filled.items()}).items():
        shares = list(accelerator.gather(own.detach()).chunk(count))
        shares[rank] = own
        vectors[tower] = torch.stack(shares, dim=1).flatten(0, 1)[: len(passages[tower])]
    return vectors


def _log_loss(losses: Sequence[float], steps: range) -> None:
    every = math.ceil(len(steps) / _LOSSES_LOGGED)
    if (len(losses) - steps.start) % every == 0:
        log.info("Step %d: mean loss %.4f over the last %d.", len(losses), fmean(losses[-every:]), every)


def _moments(adam: torch.optim.Optimizer) -> dict[str, Tensor]:
    state = adam.state_dict()["state"]
    return {f"{at}/{name}": value.detach().cpu().clone() for at in state for name, value in state[at].items()}


def _load_moments(adam: torch.optim.Optimizer, moments: Mapping[str, Tensor]) -> None:
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in moments.items():
        at, name = key.split("/")
        state.setdefault(int(at), {})[name] = value
    adam.load_state_dict(adam.state_dict() | {"state": state})
