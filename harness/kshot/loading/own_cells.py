"""Recognises conversations, tool calls, class numbers and lists in a user's files, and makes plain cells of them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kshot.data import shapes
from kshot.data.cells import structure
from kshot.data.files import Files, input_columns
from kshot.errors import KshotError, log
from kshot.io.calls import calls_in, tools_for, tools_in
from kshot.io.frame import Frame, fold
from kshot.io.turns import Turn, transcript
from kshot.io.yaml import read_yaml

_TOOLS = ("tools", "functions")


class Shape(NamedTuple):
    """What the template and the task need to know of the cells."""

    conversation: Literal["turns", "transcript"] | None = None
    indented: bool = False
    tools: str = ""


def shaped(files: Files, tables: Sequence[Frame]) -> tuple[Files, list[Frame], Shape]:
    """`files` comes back with `answers` set if they are calls or sets of flags."""
    files, tables = _with_plain_answers(files, list(tables))
    indented = files.answers in (None, "text") and shapes.are_indented(_cells(tables, files.target))
    if not indented:
        tables = _mapped(tables, files.target, shapes.aligned)
    tools, own_tools = _tools(files, tables)
    names, shape = input_columns(files), Shape(None, indented, tools)
    for name in names:
        tables = _mapped(tables, name, lambda cell: shapes.conversation_in(cell) or shapes.aligned(cell))
        chats = [cell for cell in _cells(tables, name) if isinstance(cell, list) and cell and isinstance(cell[0], Turn)]
        simple = all([turn.role for turn in chat] == ["user"] for chat in chats)
        if names[1:] or (simple and files.answers != "call"):
            tables = _mapped(tables, name, partial(_as_text, simple=simple))
            continue
        answerable = all(chat[-1].role in ("user", "tool") for chat in chats)
        shape = shape._replace(conversation="turns" if answerable else "transcript")
        tables = [_with_transcripts(table, table.column(name), own_tools) for table in tables]
        log.info("Each input is a conversation.")
    if own_tools and not shape.conversation:
        raise KshotError("Each row has tools of its own, which needs a single --input. Or give all rows' with --tools.")
    return files, tables, shape


def _with_plain_answers(files: Files, tables: list[Frame]) -> tuple[Files, list[Frame]]:
    tables = [_with_class_names(table, table.column(files.target)) for table in tables]
    if files.answers in (None, "set", "any"):
        tables = _mapped(tables, files.target, shapes.numpy_list)
    answers = [cell for cell in _cells(tables, files.target) if cell not in (None, "")]
    if files.answers in (None, "set") and answers and all(shapes.flagged(cell) is not None for cell in answers):
        log.info("The answers are taken to be sets of labels: each is marked 0 or 1. `--answers json` overrules this.")
        return replace(files, answers="set"), _mapped(tables, files.target, shapes.flagged)
    # Replies in words may stand beside calls, but other JSON may not.
    structures = [cell for cell in answers if structure(cell)]
    if files.answers is None and not files.kind and structures and all(map(calls_in, structures)):
        log.info("The answers are taken to be tool calls. `--answers json` overrules this.")
        files = replace(files, answers="call")
    if files.answers == "call":
        tables = _mapped(tables, files.target, shapes.as_call)
    return files, tables


def _with_class_names(table: Frame, column: str) -> Frame:
    names = dict(enumerate(table.classes.get(column, ())))
    return _mapped([table], column, partial(shapes.class_named, names=names))[0] if names else table


def _tools(files: Files, tables: Sequence[Frame]) -> tuple[str, bool]:
    """The tools of all rows as JSON, and whether each row has its own instead."""
    if files.tools is not None:
        if not (tools := tools_in(read_yaml(Path(files.tools).expanduser()))):
            raise KshotError(
                f"{files.tools} is not a list of tools, each with a `name`. Save them as a server takes them."
            )
        return json.dumps(tools, ensure_ascii=False), False
    if files.answers != "call":
        return "", False
    offered = {_offered(table, row) for table in tables for row in range(len(table.rows))}
    if offered != {""}:
        return ("", True) if len(offered) > 1 else (offered.pop(), False)
    log.warning("The tools are known only by the pool's calls. For their descriptions and types, give --tools FILE.")
    calls = [call for cell in _cells(tables[:1], files.target) for call in calls_in(cell) or ()]
    return json.dumps(tools_for(calls), ensure_ascii=False) if calls else "", False


def _offered(table: Frame, row: int) -> str:
    cell = next((cell for column, cell in table.rows[row].items() if fold(column) in _TOOLS), None)
    if (tools := tools_in(structure(cell) or [])) is None:
        raise KshotError(f"{table.place(row)}: its tools are not a list of objects, each with a `name`. Correct them.")
    return json.dumps(tools, ensure_ascii=False, default=str) if tools else ""


def _as_text(cell: Any, simple: bool) -> Any:
    if not (turns := shapes.conversation_in(cell)):
        return cell
    return turns[0].content if simple else transcript(turns)


def _with_transcripts(table: Frame, column: str, own_tools: bool) -> Frame:
    """A row's tools come last, so that an encoder which reads only a text's start reads the conversation."""
    rows = [dict(row) for row in table.rows]
    for index, row in enumerate(rows):
        cell = row.get(column)
        if (
            turns := [Turn("user", cell.strip())]
            if isinstance(cell, str) and cell.strip()
            else shapes.conversation_in(cell)
        ):
            tools = _offered(table, index) if own_tools else ""
            row[column] = transcript([*turns, *([Turn("tools", tools)] if tools else [])])
    return replace(table, rows=rows)


def _cells(tables: Sequence[Frame], name: str) -> list[Any]:
    return [row.get(column) for table in tables for column in [table.column(name)] for row in table.rows]


def _mapped(tables: Sequence[Frame], name: str, change: Callable[[Any], Any]) -> list[Frame]:
    changed = []
    for table in tables:
        column, rows = table.column(name), list(table.rows)
        for index, row in enumerate(rows):
            try:
                if (cell := change(row.get(column))) is not row.get(column):
                    rows[index] = {**row, column: cell}
            except KshotError as error:
                raise KshotError(f"{table.place(index)}: {error}.") from None
        changed.append(replace(table, rows=rows))
    return changed
