"""Cells that are more than their text: conversations, tool calls, NumPy's lists, flags by label and indented blocks."""

import ast
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from kshot.data.cells import indented, structure, text
from kshot.io.calls import calls_in, show_calls
from kshot.io.turns import Turn, is_conversation, transcript, turns_of

_ITEM = r"""'(?:[^'\\\n]|\\['\\nt])*'|"(?:[^"\\\n]|\\["\\nt])*"|-?(?:0|[1-9]\d{0,17})"""
_NUMPY_LIST = re.compile(rf"\[\s*(?:{_ITEM})(?:\s+(?:{_ITEM}))+\s*\]")


def conversation_in(cell: Any) -> list[Turn] | None:
    """A list of messages, also as the text that a flat file holds, or a list of plain texts."""
    if isinstance(cell, list) and cell and all(isinstance(item, Turn) for item in cell):
        return cell
    if isinstance(cell, list) and cell and all(isinstance(item, str) for item in cell):
        return turns_of(cell)
    return turns_of(found) if is_conversation(found := structure(cell)) else None


def as_text(cell: Any) -> str:
    """An input's cell. A conversation of several turns gives its transcript."""
    if not (turns := conversation_in(cell)):
        return text(aligned(cell))
    return transcript(turns) if turns[1:] else turns[0].content


def as_call(cell: Any) -> Any:
    """Calls in any layout as the text that a prompt shows. A reply in words stays as it is."""
    found = structure(cell)
    return show_calls(calls) if (calls := calls_in(found)) else "[]" if found == [] else cell


def numpy_list(cell: Any) -> Any:
    """The list that NumPy prints as ['fear' 'joy'], or else the cell as it is."""
    if isinstance(cell, str) and _NUMPY_LIST.fullmatch(cell.strip()):
        return [ast.literal_eval(item) for item in re.findall(_ITEM, cell)]
    return cell


def flagged(cell: Any) -> list[str] | None:
    """The labels that are on, in an object such as spaCy's {"fear": 1.0, "joy": 0.0}."""
    flags = structure(cell)
    if not isinstance(flags, dict) or len(flags) < 2 or not all(_is_flag(value) for value in flags.values()):
        return None
    return [str(label) for label, value in flags.items() if value]


def class_named(cell: Any, names: Mapping[int, str]) -> Any:
    """With its name for each number of a class, also within a list."""
    return [class_named(item, names) for item in cell] if isinstance(cell, list) else names.get(cell, cell)


def aligned(cell: Any) -> Any:
    """Several lines lose the indent that they share, so that trimming the first leaves them in line."""
    return (
        textwrap.dedent(indented(cell))
        if isinstance(cell, str) and "\n" in cell.strip() and cell[:1].isspace()
        else cell
    )


def are_indented(cells: Sequence[Any]) -> bool:
    """Whether most start with an indent, as the bodies of functions do."""
    return 2 * sum(isinstance(cell, str) and indented(cell).startswith(("  ", "\t")) for cell in cells) > len(cells)


def _is_flag(value: Any) -> bool:
    return isinstance(value, int | float) and value in (0, 1)
