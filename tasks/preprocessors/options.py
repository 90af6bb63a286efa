"""Options of multiple-choice tasks, named as the question lists them."""

from collections.abc import Mapping
from string import ascii_lowercase
from typing import Any

from kshot.data.cells import required, texts


def come(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"options": [f"{letter}. {required(row, f'Option{letter}')}" for letter in "ABC"]}


def comv(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"options": [f"Statement {index + 1}: {required(row, f'sent{index}')}" for index in range(2)]}


def lettered_endings(row: Mapping[str, Any]) -> dict[str, Any]:
    endings = dict(zip(ascii_lowercase, texts(row["endings"]), strict=False))
    return {"listing": "\n".join(f"{letter}) {ending}" for letter, ending in endings.items()), "letters": [*endings]}
