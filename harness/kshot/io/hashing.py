"""Hashes and random sources that are the same on every machine and in every process."""

import hashlib
import json
from pathlib import Path
from random import Random

_JSON = json.JSONEncoder(sort_keys=True)  # making one takes longer than hashing a text


def digest(*parts: object) -> str:
    """The SHA-256 of values that JSON can hold, in hexadecimal."""
    return hashlib.sha256(_JSON.encode(parts).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def seeded(*parts: object) -> Random:
    """A random source that depends on `parts` alone, and so not on batching, processes or resuming."""
    return Random(int(digest(*parts), 16))
