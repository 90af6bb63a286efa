"""Inputs that are conversations, and answers that are tool calls, as the turns of a chat."""

from collections.abc import Sequence
from itertools import groupby

from kshot.io.turns import turns_in
from kshot.models.base import Message


def turns_for(transcript: str, is_query: bool) -> list[Message]:
    """A demonstration comes without its system message and its tools, since a chat can have only the query's."""
    own = ("system", "tools") if is_query else ()
    return [Message(*turn) for turn in turns_in(transcript) if turn.role not in ("system", "tools") or turn.role in own]


def tools_of(transcript: str) -> str:
    return next((turn.content for turn in turns_in(transcript) if turn.role == "tools"), "")


def arranged(turns: Sequence[Message], preamble: Sequence[str], native_calls: bool) -> tuple[Message, ...]:
    """With one system message at the start, the preamble in the user's first turn, and no speaker twice in a row.

    Without `native_calls`, a call is written as JSON, and a tool's result is the user's turn.
    """
    system = [turn for turn in turns if turn.role == "system"]
    rest = [Message("user", part) for part in preamble]
    for role, content in (turn for turn in turns if turn.role != "system"):
        if not native_calls and role in ("tool", "tools"):
            rest.append(Message("user", f"{role.capitalize()}: {content}"))
        elif role != "tools":
            rest.append(Message("assistant" if role == "call" and not native_calls else role, content))
    merged: list[Message] = []
    for role, own in groupby([*system, *rest], key=lambda turn: turn.role):
        contents = [turn.content for turn in own]
        merged += (
            Message(role, content) for content in (contents if role in ("call", "tool") else ["\n\n".join(contents)])
        )
    return tuple(merged)
