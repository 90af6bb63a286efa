"""The JSON schema that all of a pool's answers follow, to which a server can hold a reply."""

import json
from collections.abc import Sequence
from typing import Any

from kshot.models.server.fields import strict_object

_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}
_LEAST_ROWS = 10  # that must agree before their keys are taken to be the only ones


def schema_for(kind: str, answers: Sequence[str], labels: Sequence[str]) -> str:
    """Empty where there is none that OpenAI's strict mode takes: an object whose keys are all required."""
    if kind == "set" and labels:
        return json.dumps(strict_object({"labels": {"type": "array", "items": {"type": "string", "enum": labels}}}))
    if kind != "json" or len(answers) < _LEAST_ROWS:
        return ""
    values = [json.loads(answer) for answer in answers]
    schema = _schema(values) if all(isinstance(value, dict) for value in values) else None
    return json.dumps(schema) if schema else ""


def _schema(values: Sequence[Any]) -> dict[str, Any] | None:
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        properties = {key: _schema([value[key] for value in values]) for key in values[0]}
        return strict_object(properties) if properties and all(properties.values()) else None
    if values and all(isinstance(value, list) for value in values):
        items = _schema([item for value in values for item in value])
        return items and {"type": "array", "items": items}
    if not values or not all(type(value) in _TYPES for value in values):
        return None
    types = sorted({_TYPES[type(value)] for value in values})
    return None if types == ["null"] else {"type": types if types[1:] else types[0]}
