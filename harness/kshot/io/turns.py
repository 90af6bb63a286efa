"""A conversation as turns, and as the one text that retrievers read and a record keeps.

    User: where is my parcel
    Call: {"name": "track", "arguments": {}}
    Tool: It left on Monday.
      It should arrive today.

A turn's later lines are indented, so that nothing which someone has written can pass for a turn.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kshot.errors import KshotError, quoted
from kshot.io.calls import calls_in, show_calls
from kshot.io.frame import fold

ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user", "function_call": "call"}
ROLES |= dict.fromkeys(("assistant", "gpt", "model"), "assistant")
ROLES |= dict.fromkeys(("tool", "function", "observation"), "tool")

_START = re.compile(r"^(System|User|Assistant|Call|Tools?): ?", re.MULTILINE)
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)


class Turn(NamedTuple):
    """A `call` holds the assistant's tool calls, `tool` a result, and `tools` those that are on offer."""

    role: str
    content: str


def is_conversation(value: Any) -> bool:
    """Whether it is a list of messages in OpenAI's or ShareGPT's form."""
    if not isinstance(value, list | tuple) or not value:
        return False
    return all(isinstance(item, dict) and ("role" in item or {"from", "value"} <= item.keys()) for item in value)


def turns_of(messages: Sequence[Any]) -> list[Turn]:
    """Plain texts alternate, so that the last is the user's. A speaker with a name of its own is a user."""
    if all(isinstance(message, str) for message in messages):
        return [Turn(("assistant", "user")[(len(messages) - n) % 2], text.strip()) for n, text in enumerate(messages)]
    return [turn for message in messages for turn in _turns(message)]


def transcript(turns: Iterable[Turn]) -> str:
    return "\n".join(f"{role.capitalize()}: " + "\n  ".join(content.splitlines()) for role, content in turns).strip()


def turns_in(text: str) -> list[Turn]:
    """Of a transcript. Where its start was cut off, that part is the user's."""
    start, *parts = _START.split(text)
    pairs = [("user", start)] * bool(start.strip()) + list(zip(parts[::2], parts[1::2], strict=True))
    return [Turn(role.lower(), content.replace("\n  ", "\n").strip()) for role, content in pairs]


def content_of(message: dict[str, Any]) -> str:
    content, texts = message.get("content", message.get("value")), []
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        text = part.get("text") if isinstance(part, dict) else part
        if not isinstance(text, str):
            raise KshotError(f"the {role_of(message)}'s message has {quoted(part)}, which is not text. Remove the row")
        texts.append(text)
    return "\n".join(texts)


def role_of(message: dict[str, Any]) -> str:
    role = str(message.get("role", message.get("from")))
    return ROLES.get(fold(role), role)


def _turns(message: dict[str, Any]) -> Iterator[Turn]:
    """Words that come with a call are left out."""
    role, content = role_of(message), message.get("content", message.get("value"))
    given = message.get("tool_calls") or message.get("function_call") or (content if role == "call" else None)
    if not given and role == "assistant" and isinstance(content, str) and (tagged := _TAGGED_CALL.findall(content)):
        given = [call._asdict() for part in tagged for call in calls_in(part) or ()] or content
    if given and (calls := calls_in(given)):
        yield Turn("call", show_calls(calls))
    elif given:
        raise KshotError(f"the call {quoted(given)} lacks a name, or arguments that are a JSON object. Correct it")
    elif role == "tool" and isinstance(content, dict):
        yield Turn(role, json.dumps(content, ensure_ascii=False, default=str))
    elif role in ROLES:
        yield Turn(role, content_of(message).strip("\r\n").rstrip())
    else:
        yield Turn("user", f"{role}: {content_of(message).strip()}")
