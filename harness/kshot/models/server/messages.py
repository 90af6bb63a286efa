"""A conversation as OpenAI's API takes it, with its tool calls."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

from kshot.io.calls import calls_in
from kshot.models.base import Message

_NO_RESULT = "Done."


def as_sent(turns: Sequence[Message]) -> list[dict[str, Any]]:
    """The API wants a result for each call, and none without one. Some servers want ids of nine letters and digits."""
    sent: list[dict[str, Any]] = []
    ids, waiting = (f"call{number:05}" for number in count(1)), list[str]()
    for role, content in turns:
        if role == "tool" and waiting:
            sent.append({"role": "tool", "tool_call_id": waiting.pop(0), "content": content})
            continue
        sent += ({"role": "tool", "tool_call_id": id_, "content": _NO_RESULT} for id_ in waiting)
        calls = (role == "call" and calls_in(content)) or []
        waiting = [next(ids) for _ in calls]
        functions = [
            {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)} for name, arguments in calls
        ]
        tool_calls = [
            {"id": id_, "type": "function", "function": own} for id_, own in zip(waiting, functions, strict=True)
        ]
        plain = {"role": {"call": "assistant", "tool": "user"}.get(role, role), "content": content}
        sent.append({"role": "assistant", "content": None, "tool_calls": tool_calls} if calls else plain)
    return sent
