"""The fields of a request for generated text, beside its model and its prompt. A selector has them too."""

import json
from collections.abc import Mapping

from kshot.models.base import Dialect, Generation

MOST_STOPS = 4
"""OpenAI's limit. The server's stop strings only save time, as every output is cut here too."""


NO_PENALTIES = {"repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}


def decoding_fields(request: Generation, changes: Mapping[str, object], dialect: Dialect) -> dict[str, object]:
    """Those that kshot chooses. `changes` are those of `--request`, which are applied afterwards."""
    cap = "max_completion_tokens" if "max_completion_tokens" in changes else dialect.cap
    fields: dict[str, object] = {**({"temperature": 0} if dialect.greedy else {}), cap: request.max_new_tokens}
    if dialect.stop and takes_stop(request):
        fields["stop"] = list(request.stop[:MOST_STOPS])
    if dialect.penalties:
        fields |= NO_PENALTIES
    if request.tools:
        fields["tools"] = json.loads(request.tools)
    elif dialect.schema and (request.labels or request.schema) and "tools" not in changes:
        label = {"type": "string", "enum": list(request.labels)}
        name, schema = (
            ("label", strict_object({"label": label})) if request.labels else ("answer", json.loads(request.schema))
        )
        fields["response_format"] = {
            "type": "json_schema",
            "json_schema": {"name": name, "strict": True, "schema": schema},
        }
    return fields


def strict_object(properties: Mapping[str, object]) -> dict[str, object]:
    """OpenAI's strict mode takes only an object, and only one that requires all its keys and allows no others."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def takes_stop(request: Generation) -> bool:
    """Stop strings could end a reply in its reasoning, or before its answer. So a turn that is wanted whole goes
    without them. Plain text would then run on to the cap."""
    return bool(request.stop) and (isinstance(request.prompt, str) or not request.whole)


def with_changes(body: Mapping[str, object], changes: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in {**body, **changes}.items() if value is not None}


def cap_of(changes: Mapping[str, object]) -> int | None:
    """The cap on the output that `--request` sets, if it does."""
    caps = (changes.get(name) for name in ("max_completion_tokens", "max_tokens"))
    return next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)
