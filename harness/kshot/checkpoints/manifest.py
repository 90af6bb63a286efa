"""A checkpoint on disk: weights.safetensors, and manifest.json, which says what they are and how they came about."""

from base64 import urlsafe_b64encode
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from kshot import migrations
from kshot.errors import KshotError
from kshot.io.hashing import digest, file_digest
from kshot.io.versioned import Stored, intact, read_stored

T = TypeVar("T")

MANIFEST, WEIGHTS = "manifest.json", "weights.safetensors"
_PARAMETER = "parameters/"  # before the names of a trainer's own, among the weights
_REMEDY = "Copy it again, or repeat its `kshot train` command."
_WIDTH = 8  # characters, or 48 bits


class TrainingData(Stored):
    """One source of a checkpoint's training rows."""

    name: str
    source: str
    rows: int
    hash: str
    family: str | None = None
    corpus: str | None = None


class CheckpointFacts(Stored):
    method: str
    weights_hash: str
    trained_on: list[TrainingData]
    rows_seen: int  # evaluation rows whose inputs were among its training or development rows


class Architecture(Stored):
    """All that is needed to build the towers. With a `rank` they are low-rank adapters; at 0, whole encoders."""

    encoder: str
    towers: list[str]
    pooling: Literal["mean", "cls"]
    normalise: bool
    max_length: int
    rank: int

    @property
    def reading(self) -> tuple[str, bool, int]:
        """What decides a text's vector, beside the weights."""
        return self.pooling, self.normalise, self.max_length


class Base(Stored):
    """The encoder that training began from. Its fingerprint covers its weights and vocabulary, wherever they lie."""

    revision: str
    fingerprint: str


class Manifest(Stored):
    format: Literal[1] = 1
    method: str
    architecture: Architecture
    base: Base
    settings: dict[str, Any]
    data: list[TrainingData]
    language_model: dict[str, Any] | None  # that gave feedback or wrote paraphrases
    steps: int
    development: list[dict[str, Any]]  # measured before training and after each round
    weights_hash: str
    inputs: str  # short hashes of those that it has met, by which a run notices that it evaluates on them


def find(method: str, source: str | None) -> Path:
    """The folder of a checkpoint: the one shipped for the method, a local one, or the hub's."""
    if source is None:
        if not (folder := _shipped() / method).is_dir():
            raise KshotError(f"No {method} checkpoint comes with kshot. Train one, and give {method}:checkpoint=DIR.")
        return folder
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    if retired := migrations.retired_checkpoint(source):
        raise KshotError(retired)
    if folder.exists():
        raise KshotError(f"The checkpoint {source} is a file. Give the folder that holds {MANIFEST} and {WEIGHTS}.")

    from huggingface_hub import hf_hub_download

    try:
        folder = Path(hf_hub_download(source, MANIFEST)).parent
        hf_hub_download(source, WEIGHTS, revision=folder.name)
    except Exception as error:  # the hub's client and its HTTP library each have kinds of their own
        raise KshotError(
            f"The checkpoint {source} is not a folder here, and the hub does not give it ({type(error).__name__}). "
            "Give the --out folder of `kshot train`, or a hub id that holds its files."
        ) from error
    return folder


def _shipped() -> Path:
    return Path(str(files("kshot.retrievers") / "checkpoints"))


def read_for(method: str, folder: Path) -> Manifest:
    if (found := read(folder)).method != method:
        raise KshotError(f"The checkpoint {folder} was trained for {found.method}, not {method}. Use it with that.")
    return found


def read(folder: Path) -> Manifest:
    """The manifest, once the weights beside it are known to be the ones that it describes."""
    manifest = _described(folder)
    with intact(folder / WEIGHTS, _REMEDY, also=(OSError,)):
        found = file_digest(folder / WEIGHTS)
    if found != manifest.weights_hash:
        raise KshotError(f"The checkpoint {folder} is damaged: {WEIGHTS} is not the file in its manifest. {_REMEDY}")
    return manifest


def _described(folder: Path) -> Manifest:
    if not (folder / MANIFEST).exists():
        raise KshotError(f"{folder} has no {MANIFEST}, so it is no checkpoint, or its training has not finished.")
    return read_stored(folder / MANIFEST, Manifest, _REMEDY)


class Weights(NamedTuple, Generic[T]):
    """The towers' weights, and a trainer's own parameters under its names for them. One file holds both."""

    towers: Mapping[str, T]
    parameters: Mapping[str, T]

    @classmethod
    def split(cls, stored: Mapping[str, T]) -> "Weights[T]":
        own = {name.removeprefix(_PARAMETER): each for name, each in stored.items() if name.startswith(_PARAMETER)}
        return cls({name: each for name, each in stored.items() if not name.startswith(_PARAMETER)}, own)

    def joined(self) -> dict[str, T]:
        return {**self.towers, **{_PARAMETER + name: each for name, each in self.parameters.items()}}


def parameters_in(folder: Path) -> dict[str, NDArray[np.float32]]:
    from safetensors import safe_open

    with safe_open(folder / WEIGHTS, "numpy") as stored:
        own = Weights.split({name: name for name in stored.keys()}).parameters  # noqa: SIM118 (it is no mapping)
        return {name: stored.get_tensor(key) for name, key in own.items()}


def packed_inputs(keys: Iterable[str], earlier: str = "") -> str:
    """`earlier` are packed already."""
    return "".join(sorted({*map(_short, keys), *_unpacked(earlier)}))


def count_among(keys: Iterable[str], packed: str) -> int:
    known = _unpacked(packed)
    return sum(_short(key) in known for key in keys)


def _unpacked(packed: str) -> set[str]:
    return {packed[start : start + _WIDTH] for start in range(0, len(packed), _WIDTH)}


def _short(key: str) -> str:
    return urlsafe_b64encode(bytes.fromhex(digest(key))).decode()[:_WIDTH]
