"""What a selector consists of, and how that becomes the files of its folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.numpy import load, save

from kshot import migrations
from kshot.errors import KshotError, first_line
from kshot.io.versioned import Stored
from kshot.plugin import Demo
from kshot.plugin.ranking import Vectors
from kshot.selector import folder
from kshot.selector.folder import FileBytes
from kshot.selector.recipe import Borrowed, Recipe

_RECIPE, _MODELS, _POOL, _VECTORS = "recipe.json", "models.json", "pool.jsonl", "vectors.safetensors"
_ARRAYS = "arrays.safetensors"

Kept = dict[str, dict[bytes, Vectors]]
"""By the hash of an identity, and then by that of a text."""


@dataclass(frozen=True)
class Bundle:
    """`files` are those of a tokenizer, a plugin and checkpoints. They are in memory, as their source may vanish."""

    recipe: Recipe
    pool: list[Demo]
    files: FileBytes = field(default_factory=dict)
    borrowed: Borrowed = field(default_factory=Borrowed)
    vectors: Kept = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)  # those of `Context.kept`

    def as_files(self) -> FileBytes:
        pool = "".join(json.dumps(asdict(demo)) + "\n" for demo in self.pool).encode()
        own = {_RECIPE: _json(self.recipe), _MODELS: _json(self.borrowed), _POOL: pool}
        arrays = {_ARRAYS: _packed(self.arrays)} if self.arrays else {}
        return self.files | own | arrays | {_VECTORS: _vectors_to_bytes(self.vectors)}

    @classmethod
    def from_files(cls, files: FileBytes, version: int = folder.FORMAT) -> Self:
        files = dict(files)
        recipe, borrowed = migrations.selector(json.loads(files.pop(_RECIPE)), json.loads(files.pop(_MODELS)), version)
        pool = TypeAdapter(list[Demo]).validate_python([json.loads(line) for line in files.pop(_POOL).splitlines()])
        kept = _vectors_from_bytes(files.pop(_VECTORS))
        arrays = load(files.pop(_ARRAYS)) if _ARRAYS in files else {}
        return cls(Recipe.model_validate(recipe), pool, files, Borrowed.model_validate(borrowed), kept, arrays)


def read(source: Path) -> tuple[Path, Bundle]:
    """With the sub-folder in which the files lie."""
    place, files, version = folder.read(source)
    try:
        return place, Bundle.from_files(files, version)
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError) as error:
        raise folder.damaged(source, first_line(error)) from error


def check_nothing_is_lost(target: Path, successor: Bundle | None = None) -> None:
    """Refuse to replace a selector whose rows were changed, unless its `successor` has the same changes."""
    folder.check_free(target)
    try:
        saved = folder.data_of(target)
        recipe = json.loads((saved / _RECIPE).read_bytes())
        rows = [json.loads(line) for line in (saved / _POOL).read_bytes().splitlines()]
    except (KshotError, OSError, ValueError):  # there is none, or nothing of it can be read
        return
    added_ids, removed = set(recipe.get("added", ())), set(recipe.get("removed", ()))
    added = {(row["text"], row["target"]) for row in rows if row["id"] in added_ids}
    if successor:
        added -= {(demo.text, demo.target) for demo in successor.pool}
        removed -= set(successor.recipe.removed)
    if added or (removed := removed - added_ids):
        raise KshotError(
            f"The selector in {target} has changes that would be lost: {len(added):,} row(s) were added to it, and "
            f"{len(removed - added_ids):,} removed. Nothing was written. Give another folder, or move that one away."
        )


def _packed(arrays: dict[str, NDArray[Any]]) -> bytes:
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf":
            raise KshotError(f"What the retriever keeps as {name!r} cannot be saved. Keep a NumPy array of numbers.")
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})  # else it is stored transposed


def _json(stored: Stored) -> bytes:
    return (json.dumps(stored.model_dump(), indent=2) + "\n").encode()


def _vectors_to_bytes(kept: Kept) -> bytes:
    tensors = {}
    for space, vectors in kept.items():
        tensors[f"{space}.keys"] = np.frombuffer(b"".join(vectors), dtype=np.uint8).reshape(len(vectors), -1)
        tensors[f"{space}.vectors"] = np.array(list(vectors.values()))
    return save(tensors)


def _vectors_from_bytes(content: bytes) -> Kept:
    tensors = load(content)
    return {
        space: dict(zip(map(bytes, tensors[f"{space}.keys"]), tensors[f"{space}.vectors"], strict=True))
        for space in {name.partition(".")[0] for name in tensors}
    }
