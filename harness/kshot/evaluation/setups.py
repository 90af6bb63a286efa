"""The models and system prompts that a command compares. A setup is one of each, with the command's other settings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from kshot.errors import KshotError, log, unknown
from kshot.io.content import decode, read_bytes
from kshot.io.limits import YAML_BYTES
from kshot.io.yaml import read_yaml
from kshot.lists import each_once, listed
from kshot.models.server.chat_apis import with_known_chat
from kshot.settings import KEY_VARIABLE, ModelSettings, Settings

_OF_THE_COMMAND = {"max_requests", "max_spend", "encoder_price", "trust_remote_code", "ask_again", "processes"}
_KEYS = [field.name for field in fields(ModelSettings) if field.name not in _OF_THE_COMMAND]
_KEYS += ["scoring", "max_tokens", "max_new_tokens"]
_ONLY_LOCAL, _ONLY_SERVED = ("dtype",), ("tokenizer", "request", "header")


class Setup(NamedTuple):
    """`model` and `system` count from 0, in the order given. `label` tells the setup from the command's others."""

    settings: Settings
    model: int = 0
    system: int = 0
    label: str = ""


def setups_of(options: Mapping[str, Any]) -> list[Setup]:
    """Each model with each system prompt. `model`, `system` and `system_file` may be lists."""
    shared = {name: value for name, value in options.items() if value is not None}
    systems = [*listed(shared.pop("system", [])), *map(_read_system, listed(shared.pop("system_file", [])))] or [""]
    entries = [{"model": name} for name in listed(shared.pop("model", []))] + _entries(shared.pop("models", None))
    each_once("system prompt", [repr(system) for system in systems])
    models = _with_own_keys([_merged(shared, entry) for entry in entries or [{}]], entries or [{}])
    grid = [[Settings.of(with_known_chat(model), system=system) for system in systems] for model in models]
    names = [own[0].model.model for own in grid]
    if len({(own[0].model, own[0].prompt.scoring) for own in grid}) < len(grid):
        raise KshotError(f"A model is given twice with the same settings, among {', '.join(names)}. Give each once.")
    if len({own[0].model.input_price is None for own in grid}) > 1:
        raise KshotError("Only some of the models have prices. Give them for all, where one may be 0, or for none.")
    setups = []
    for model, own in enumerate(grid):
        twins = names[:model].count(names[model])
        name = [names[model] + f" #{twins + 1}" * bool(twins)] if grid[1:] else []
        for system, settings in enumerate(own):
            prompt = f"system prompt {system + 1}" if settings.prompt.system else "no system prompt"
            setups.append(Setup(settings, model, system, ", ".join([*name, prompt] if own[1:] else name)))
    return setups


def models_of(setups: Sequence[Setup]) -> list[ModelSettings]:
    return [setup.settings.model for setup in setups if not setup.system]


def _read_system(path: str | Path) -> str:
    if not (text := decode(read_bytes(Path(path).expanduser(), YAML_BYTES), str(path)).strip()):
        raise KshotError(f"{path} is empty. Write the system prompt in it, or leave out --system-file.")
    return "\n".join(text.splitlines())


def _entries(models: object) -> list[dict[str, Any]]:
    """A model is a mapping, or just its name. Keys may be spelt as the flags are."""
    if models is None:
        return []
    source = os.fspath(models) if isinstance(models, str | Path) else "`models`"
    found = read_yaml(Path(models).expanduser()) if isinstance(models, str | Path) else models
    if isinstance(found, dict) and list(found) == ["models"]:
        found = found["models"]
    if not isinstance(found, list | tuple) or not found:
        raise KshotError(f"{source} is not a list of models. Start each with `- model: NAME`.")
    entries = []
    for number, given in enumerate(found, 1):
        pairs = given.items() if isinstance(given, Mapping) else [("model", given)]
        entry = {str(key).replace("-", "_"): value for key, value in pairs}
        if stray := next((key for key in entry if key not in _KEYS), None):
            raise KshotError(f"{source}, model {number}: {unknown('key', stray, _KEYS)}")
        if not isinstance(entry.get("model"), str | Path):
            raise KshotError(f"{source}, model {number}: it has no name. Add `model: NAME`.")
        if wrong := next((key for key, value in entry.items() if not _has_its_type(key, value)), None):
            raise KshotError(f"{source}, model {number}: `{wrong}` has a value of the wrong kind. Correct it.")
        entries.append(entry)
    return entries


def _has_its_type(key: str, value: object) -> bool:
    """Of those that the settings take on trust from the command line."""
    text = str | Path | None
    kinds = {"chat": bool | None, "timeout": int | float, "base_url": str | None, "tokenizer": text, "revision": text}
    return isinstance(value, kinds.get(key, object))


def _merged(shared: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    """The command's flags hold unless the entry has its own, or moves the model to where they make no sense."""
    unsuited = (_ONLY_LOCAL if entry["base_url"] else _ONLY_SERVED) if "base_url" in entry else ()
    merged = {name: value for name, value in shared.items() if name not in unsuited} | dict(entry)
    return {name: value for name, value in merged.items() if value is not None}


def _with_own_keys(models: list[dict[str, Any]], entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """With several servers, the command's key and headers go only to the one that the command itself names."""
    if len({urlsplit(model["base_url"]).netloc for model in models if model.get("base_url")}) < 2:
        return models
    for model, entry in zip(models, entries, strict=True):
        if entry.get("base_url") and "key_variable" not in entry:
            if os.environ.get(variable := model.get("key_variable", KEY_VARIABLE)):
                log.warning(
                    f"There are several servers, so {variable} is not sent for {model['model']}. "
                    "If that model needs a key, add `key_variable` to it."
                )
            model["key_variable"] = ""
        if entry.get("base_url") and "header" not in entry:
            model.pop("header", None)
    return models
