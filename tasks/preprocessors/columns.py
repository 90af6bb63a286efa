"""Columns that a source holds in another form: lists, tables, dialogues, options, or text in other words."""

import re
from collections.abc import Mapping
from string import ascii_lowercase
from typing import Any

from kshot.data.cells import Lookup, nested, one_line, required, texts

_NOT_IN_SLOTS = str.maketrans("", "", "-\"'")
_COPA_QUESTIONS = Lookup({"cause": "What was the cause of this?", "effect": "What happened as a result?"})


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


def come(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"options": [f"{letter}. {required(row, f'Option{letter}')}" for letter in "ABC"]}


def comv(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"options": [f"Statement {index + 1}: {required(row, f'sent{index}')}" for index in range(2)]}


def lettered_endings(row: Mapping[str, Any]) -> dict[str, Any]:
    endings = dict(zip(ascii_lowercase, texts(row["endings"]), strict=False))
    return {"listing": "\n".join(f"{letter}) {ending}" for letter, ending in endings.items()), "letters": [*endings]}


def copa_question(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"question": _COPA_QUESTIONS[required(row, "question")]}


def corrected_rte_question(row: Mapping[str, Any]) -> dict[str, Any]:
    """UDR's copy of RTE misspells the question that ends each input."""
    return {"sentence": required(row, "sentence").replace("Ture of False?", "True or False?")}


def rest_of_story(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"rest": " ".join(required(row, f"sentence{number}") for number in range(2, 6))}


def without_calculator_notes(row: Mapping[str, Any]) -> dict[str, Any]:
    """GSM8K repeats each sum as `<<2*3=6>>`, for a calculator that no model has here."""
    return {"reasoning": re.sub(r"<<[^<>]*>>", "", required(row, "answer"))}
