"""A training's folder while it is under way: all that the same command needs to go on, and the log."""

import json
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from kshot.checkpoints.manifest import MANIFEST, WEIGHTS, Manifest
from kshot.errors import KshotError
from kshot.io.atomic import replace_file, writing
from kshot.io.folder import Ours, is_passing, json_with
from kshot.io.versioned import Stored, intact, validated
from kshot.plugin import Arrays

LOG = "log.jsonl"
_UNFINISHED, _STATE = "unfinished", "state.safetensors"
_OF_A_ROUND = re.compile(r"(?:state|round-\d+)\.safetensors")


class _About(Stored):
    format: Literal[1] = 1
    recipe: dict[str, Any]
    development: list[dict[str, Any]]


@dataclass
class State:
    """Where training stands."""

    weights: dict[str, Tensor] = field(default_factory=dict)  # the towers', and the trainer's own
    moments: dict[str, Tensor] = field(default_factory=dict)  # the optimiser's
    losses: list[float] = field(default_factory=list)  # one per step
    development: list[dict[str, Any]] = field(default_factory=list)

    @property
    def step(self) -> int:
        """Counted over all rounds."""
        return len(self.losses)


def is_finished(out: Path) -> bool:
    with suppress(OSError, ValueError):
        return json_with("method", "weights_hash")(out / MANIFEST)
    return False


def written_in(out: Path) -> dict[str, Ours]:
    """The log and the weights look like anyone's, but are written only once the state is there to vouch for them."""

    def vouched_for(_: Path) -> bool:
        return (out / _UNFINISHED / _STATE).exists() or is_finished(out)

    return {
        MANIFEST: lambda _: is_finished(out),
        WEIGHTS: vouched_for,
        LOG: vouched_for,
        _UNFINISHED: lambda path: vouched_for(path) or all(map(_is_ours, path.iterdir())),
    }


def _is_ours(file: Path) -> bool:
    return is_passing(file) or bool(_OF_A_ROUND.fullmatch(file.name))


@dataclass(frozen=True)
class Folder:
    """`recipe` is all that decides the result. A folder that was begun with another is never written to.

    `defaults` stand for the settings that did not exist when it was begun.
    """

    path: Path
    recipe: Mapping[str, Any]
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @property
    def begun(self) -> bool:
        return (self._unfinished / _STATE).exists()

    def open(self) -> State:
        file = self._unfinished / _STATE
        if not self.begun:
            return State()
        with self._reading(file), safe_open(file, "pt") as stored:
            about = validated(json.loads(stored.metadata()["kshot"]), _About, file)
            self.refuse_another(about.recipe)
            names = stored.keys()
            weights, moments = (  # copies: a tensor would keep the file mapped, and Windows cannot replace it then
                {name.removeprefix(part): stored.get_tensor(name).clone() for name in names if name.startswith(part)}
                for part in ("weights/", "moments/")
            )
            return State(weights, moments, stored.get_tensor("losses").tolist(), about.development)

    def refuse_another(self, recipe: Mapping[str, Any]) -> None:
        own, recipe = json.loads(json.dumps(self.recipe)), {**self.defaults, **recipe}
        if name := next((name for name in own if own[name] != recipe.get(name)), None):
            values = "" if isinstance(own[name], list | dict) else f" ({recipe.get(name)}, not {own[name]})"
            raise KshotError(
                f"{self.path} holds a training that differs in its {name}{values}. Give another --out, or delete it."
            )

    def save(self, state: State) -> None:
        tensors = {f"weights/{name}": each for name, each in state.weights.items()}
        tensors |= {f"moments/{name}": each for name, each in state.moments.items()}
        about = _About(recipe=dict(self.recipe), development=state.development).model_dump()
        content = safetensors.torch.save(tensors | {"losses": Tensor(state.losses)}, {"kshot": json.dumps(about)})
        self._write(self._unfinished / _STATE, content)
        lines = (json.dumps({"step": step, "loss": round(loss, 6)}) + "\n" for step, loss in enumerate(state.losses, 1))
        self._write(self.path / LOG, "".join(lines).encode())

    def material(self, round_: int) -> Arrays | None:
        file = self._unfinished / f"round-{round_}.safetensors"
        with self._reading(file):
            return safetensors.numpy.load(file.read_bytes()) if self.begun and file.exists() else None

    def save_material(self, round_: int, material: Arrays) -> None:
        self._write(self._unfinished / f"round-{round_}.safetensors", safetensors.numpy.save(material))

    def finish(self, weights: bytes, manifest: Manifest) -> None:
        self._write(self.path / WEIGHTS, weights)
        self._write(self.path / MANIFEST, (manifest.model_dump_json(indent=2) + "\n").encode())  # last: it ends it
        with suppress(OSError):
            for file in filter(_is_ours, list(self._unfinished.iterdir())):
                file.unlink()
            self._unfinished.rmdir()

    @property
    def _unfinished(self) -> Path:
        return self.path / _UNFINISHED

    def _write(self, file: Path, content: bytes) -> None:
        with writing(self.path, "What the language model has answered is in the cache."):
            replace_file(file, content)

    def _reading(self, file: Path) -> AbstractContextManager[None]:
        remedy = (
            f"Delete {self._unfinished} and {self.path / LOG} to train from the start; "
            "what the language model has answered is in the cache."
        )
        return intact(file, remedy, also=(OSError, SafetensorError))
