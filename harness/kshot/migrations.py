"""Converts what earlier releases stored into today's formats, as it is read. No other module knows an older format.

Each function takes the JSON or YAML of a file, and returns it as today's kshot would have written it. A file on disk is
never changed. `tests/formats/` has a file of each version.
"""

from typing import Any

Content = dict[str, Any]


def board(stored: Content) -> Content:
    """What was then the only way to read replies, write prompts and split rows is spelt out, to match its entries."""
    if stored.get("format") == 1:
        stored = {"reading": "literal"} | stored | {"format": 2}
    if stored.get("format") == 2:
        stored = {"list_labels": False, "near_copies": "ignore"} | stored | {"format": 3}
    return stored


def recipe(stored: Content, version: int) -> Content:
    """A selector's recipe.json, whose version is in selector.json."""
    exported = stored.get("columns") is not None
    if version < 2 and exported:
        predictor = {"by": "copy" if stored["task"]["kind"] == "generation" else "vote"}
        stored = stored | {"predictor": predictor, "prompt": {"reading": "literal"} | stored["prompt"]}
    if version < 3:
        overlap = {"allow_overlap": True} if exported else {}
        stored = stored | {"prompt": {"list_labels": False} | stored["prompt"] | overlap}
    return stored
