"""A chat's turns in an order that every template takes, for a model that knows tools and for one that does not."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from kshot.models.base import Generation, Message

TOOLS = 'To call one of these tools, answer with {"name": ..., "arguments": {...}}:'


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


def uses_tools(request: Generation) -> bool:
    turns = () if isinstance(request.prompt, str) else request.prompt
    return bool(request.tools) or any(turn.role in ("call", "tool") for turn in turns)


def with_tools_as_text(request: Generation) -> Generation:
    """For a server that refuses tools, or whose template leaves them out."""
    if isinstance(request.prompt, str) or not uses_tools(request):
        return request
    preamble = [f"{TOOLS}\n{request.tools}"] if request.tools else []
    return replace(request, prompt=arranged(request.prompt, preamble, native_calls=False), tools="")
