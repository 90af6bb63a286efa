"""Tool calls and tools, from the forms that files and models have them in, to one."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

_ARGUMENTS = ("arguments", "parameters", "args", "input")
_CLOSING = r"<\/"  # the same in JSON, so that no argument can end the tags
_BESIDE = {"name", "id", "type", "index"}


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


def calls_in(value: Any) -> list[Call] | None:
    """One call or a list of them, or the JSON text of either. None for anything else."""
    value = parsed(value)
    calls = [_call(item) for item in (value if isinstance(value, list) else [value])]
    return [call for call in calls if call] if calls and all(calls) else None


def show_calls(calls: Sequence[Call]) -> str:
    """As JSON on one line: an object with a `name` and `arguments`, or a list of several."""
    shown = [call._asdict() for call in calls]
    return json.dumps(shown if shown[1:] else shown[0], ensure_ascii=False, default=str)


def tagged(tool_call: Any) -> str:
    """One of a reply's `tool_calls` as text, in the tags that many models write their own in."""
    return f"<tool_call>{json.dumps(tool_call, ensure_ascii=False).replace('</', _CLOSING)}</tool_call>"


def tools_in(value: Any) -> list[dict[str, Any]] | None:
    """As OpenAI's API takes them. None unless each has a name."""
    value = parsed(value)
    items = value.get("tools", [value]) if isinstance(value, dict) else value
    if not isinstance(items, list):
        return None
    functions = [item.get("function", item) if isinstance(item, dict) else None for item in items]
    if not all(isinstance(function, dict) and isinstance(function.get("name"), str) for function in functions):
        return None
    return [{"type": "function", "function": _function(function)} for function in functions if function]


def tools_for(calls: Sequence[Call]) -> list[dict[str, Any]]:
    """What the calls show of their tools: the names, and the arguments' names."""
    arguments: dict[str, dict[str, Any]] = {}
    for call in calls:
        arguments.setdefault(call.name, {}).update({name: {} for name in call.arguments})
    return tools_in([{"name": name, "parameters": own} for name, own in arguments.items()]) or []


def parsed(value: Any) -> Any:
    """The value that a text holds as JSON, or else the value itself."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _call(item: Any) -> Call | None:
    """Parquet gives every row all the keys that any has, with None for those that it lacks."""
    item = item.get("function") or item if isinstance(item, dict) else None
    if not isinstance(item, dict) or not isinstance(item.get("name"), str):
        return None
    keys = [key for key, value in item.items() if key not in _BESIDE and value is not None]
    if len(keys) != 1 or keys[0] not in _ARGUMENTS or not isinstance(arguments := parsed(item[keys[0]] or {}), dict):
        return None
    return Call(item["name"], arguments)


def _function(function: dict[str, Any]) -> dict[str, Any]:
    """Anthropic calls the schema `input_schema`, and some data sets give only its properties."""
    schema = function.get("parameters") or function.get("input_schema") or {}
    if not (isinstance(schema, dict) and isinstance(schema.get("type"), str)):
        schema = {"type": "object", "properties": schema}
    return {key: function[key] for key in ("name", "description", "strict") if function.get(key)} | {
        "parameters": schema
    }
