"""Lists, tables and dialogues, written out as text."""

from collections.abc import Mapping
from typing import Any

from kshot.data.cells import nested, one_line, required, texts

_NOT_IN_SLOTS = str.maketrans("", "", "-\"'")


def code_tokens(row: Mapping[str, Any]) -> dict[str, Any]:
    """From the tokens, because a Python function's `code` contains its docstring, which is the answer."""
    return {name: one_line(" ".join(texts(row[f"{name}_tokens"]))) for name in ("code", "docstring")}


def concepts(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"concepts": ", ".join(texts(row["concepts"]))}


def numbered_steps(row: Mapping[str, Any]) -> dict[str, Any]:
    """`a ;b ;c` as `a 2#) b 3#) c`. The first number is the template's cue."""
    first, *rest = (" ".join(step.split()) for step in required(row, "decomposition").split(";"))
    return {"steps": " ".join([first, *(f"{number}#) {step}" for number, step in enumerate(rest, 2))])}


def triples(row: Mapping[str, Any]) -> dict[str, Any]:
    sentences = [one_line(sentence) for sentence in texts(nested(row["annotations"])["text"]) if sentence]
    return {
        "table": ", ".join(f"[{' | '.join(texts(triple))}]" for triple in nested(row["tripleset"])),
        "target": next(iter(sentences), None),
        "references": sentences,
    }


def table_schemas(row: Mapping[str, Any]) -> dict[str, Any]:
    tables = zip(texts(row["table_names"]), nested(row["tables"]), strict=True)
    return {"schema": "\n".join(f"Table: {name} {nested(table)['columns']}" for name, table in tables)}


def dialogue_state(row: Mapping[str, Any]) -> dict[str, Any]:
    """A MultiWOZ dialogue, a line per turn, and the last value that each of its slots had."""
    turns = nested(row["turns"])
    spoken = zip(turns["speaker"], texts(turns["utterance"]), strict=True)
    last: dict[str, str] = {}
    for frames in turns["frames"]:
        for state in frames["state"]:
            slots = state["slots_values"]
            for name, values in zip(slots["slots_values_name"], slots["slots_values_list"], strict=True):
                last[name] = values[-1]
    return {
        "dialogue": "\n".join(f"User {speaker + 1}: {one_line(utterance)}" for speaker, utterance in spoken),
        "state": ", ".join(f"{name}: {value}" for name, value in last.items()).translate(_NOT_IN_SLOTS),
    }
