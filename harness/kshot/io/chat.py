"""Conversations, as files for fine-tuning hold them, as the columns `system`, `user` and `assistant`.

`assistant` is the last reply, and `user` all the turns before it. A reply that calls a tool is that call, whatever the
assistant goes on to say about its result.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import Any

from kshot.errors import KshotError, log, quoted
from kshot.io.frame import Frame, fold
from kshot.io.turns import ROLES, content_of, role_of, turns_of
from kshot.lists import grouped

COLUMNS = ("messages", "conversations")  # OpenAI's and ShareGPT's
_PARTS, _REPLIES = ("system", "user", "assistant"), ("assistant", "call")


def with_turns(table: Frame, wanted: Sequence[str], whole: bool) -> Frame:
    """Adds the roles that are wanted. Unless the `whole` conversation is, they are the texts of its first exchange."""
    column = next((name for name in table.columns if fold(name) in COLUMNS), None)
    if column is None:
        return table
    table = replace(table, advice="For conversations, give `--input user --target assistant`.")
    lacking = [name for name in map(fold, wanted) if name not in map(fold, table.columns)]
    if not (roles := [name for name in dict.fromkeys(lacking) if name in _PARTS]):
        return table
    rows, longer, instructed = [], [], []
    for index, row in enumerate(table.rows):
        try:
            messages = _checked(row[column])
            parts, goes_on = _last_exchange(messages, "assistant" in roles) if whole else _first_exchange(messages)
        except KshotError as error:
            raise KshotError(f"{table.place(index)}: {error}.") from None
        before = {column: parts["user"]} if whole and fold(column) in map(fold, wanted) else {}
        rows.append({**row, **before, **{role: parts[role] for role in roles}})
        longer += [index] * goes_on
        instructed += [index] * bool(parts["system"])
    if longer:
        log.warning(
            f"{len(longer):,} conversation(s) go on after the first answer, and the later turns are left out. "
            f"The first is {table.place(longer[0])}."
        )
    if instructed and "system" not in roles:
        log.warning(
            f"{len(instructed):,} conversation(s) have a system message, which is left out. Give it with `--system`, "
            f"or add `--input system` if it varies. The first is {table.place(instructed[0])}."
        )
    return replace(table, columns=[*table.columns, *roles], rows=rows)


def _checked(messages: Any) -> list[dict[str, Any]]:
    """A role that is not known is refused only where it may stand for the user or the assistant."""
    if not isinstance(messages, list) or not all(isinstance(message, dict) for message in messages):
        raise KshotError('a conversation is a list of {"role": ..., "content": ...}. Correct the row')
    roles = list(map(role_of, messages))
    strays = [role for role in roles if role not in ROLES.values()]
    if strays and not ("user" in roles and {"assistant", "call"} & set(roles)):
        raise KshotError(f"the role {quoted(strays[0])} is not known. Call it user, assistant or system")
    return messages


def _last_exchange(messages: list[dict[str, Any]], answered: bool) -> tuple[dict[str, Any], bool]:
    """`user` is a list of turns, without a greeting. Unless it is to be `answered`, it may end without a reply."""
    turns = turns_of(messages)
    system = "\n".join(content for role, content in turns if role == "system")
    turns = list(dropwhile(lambda turn: turn.role != "user", (turn for turn in turns if turn.role != "system")))
    replies = [row for row in range(1, len(turns)) if turns[row].role in _REPLIES and turns[row - 1].role == "user"]
    if not replies or (not answered and turns[-1].role == "user"):
        return {"system": system, "user": turns or "", "assistant": ""}, False
    own = list(takewhile(lambda turn: turn.role in _REPLIES, turns[replies[-1] :]))
    reply = next((turn for turn in own if turn.role == "call"), own[0])
    return {"system": system, "user": turns[: replies[-1]], "assistant": reply.content}, False


def _first_exchange(messages: list[dict[str, Any]]) -> tuple[dict[str, Any], bool]:
    roles = list(map(role_of, messages))
    asked = roles.index("user") if "user" in roles else 0
    messages = [message for n, message in enumerate(messages) if n >= asked or roles[n] != "assistant"]  # no greeting
    end = next((n for n, message in enumerate(messages, 1) if role_of(message) == "assistant"), len(messages))
    by_role = grouped(messages[:end], role_of)
    return {role: "\n".join(map(content_of, by_role.get(role, ()))) for role in _PARTS}, end < len(messages)
