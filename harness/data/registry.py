"""Finds a task's definition: a built-in one by name, or a user's by the path of its YAML file."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kshot.data import definition as schema
from kshot.data.definition import FORMAT, Definition
from kshot.errors import KshotError, unknown
from kshot.files.yaml import read_yaml

_MODEL_UNDER: dict[str, type[BaseModel]] = {
    "decoding": schema.Decoding,
    "cut": schema.Cut,
    "sources": schema.Sources,
    "files": schema.FilesSource,
    "builtin": schema.BuiltinSource,
    "local": schema.LocalSource,
    "hub": schema.HubSource,
}


def definitions() -> list[Definition]:
    """The built-in tasks, by family and then by name."""
    return [_read(path) for path in _builtin_paths().values()]


def find_definition(name_or_yaml_path: str) -> Definition:
    return _read(definition_path(name_or_yaml_path))


def definition_path(name_or_yaml_path: str) -> Path:
    if name_or_yaml_path.lower().endswith((".yaml", ".yml")):
        return Path(name_or_yaml_path).expanduser()
    paths = _builtin_paths()
    if name_or_yaml_path not in paths:
        remedy = "`kshot list tasks` shows them all; for a task of your own, give the path of its .yaml file."
        raise unknown("task", name_or_yaml_path, paths, remedy)
    return paths[name_or_yaml_path]


def summary(definition: Definition) -> dict[str, Any]:
    """What `kshot list tasks` shows. Hub sources follow published descriptions and have never been loaded."""
    found = [definition.sources_of(template) for template in definition.templates.values()]
    sources = [name for name in schema.Sources.model_fields if any(name in each for each in found)]
    return {
        "name": definition.name,
        "version": definition.version,
        "family": definition.family,
        "kind": definition.kind,
        "templates": list(definition.templates),
        "metrics": list(definition.metrics),
        "sources": sources,
        "never_loaded": [name for name in sources if name == "hub" or (name, definition.name) in _NEVER_LOADED],
    }


_NEVER_LOADED = {("local", "mtop"), ("local", "pubmed")}


def _builtin_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("kshot.tasks"))).glob("*/*.yaml"))}


def _read(path: Path) -> Definition:
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise KshotError(f"{path} is not a task. It must be a mapping that starts with `format: {FORMAT}`.")
    if isinstance(found := content.get("format"), int) and found > FORMAT:
        raise KshotError(f"{path} is in task format {found}, and this kshot reads format {FORMAT}. Upgrade kshot.")
    try:
        return Definition.model_validate(content)
    except ValidationError as error:
        problems = list(dict.fromkeys(map(_explain, error.errors())))
        raise KshotError("\n  ".join([f"{path} is not a valid task:", *problems[:10]])) from None


def _explain(problem: Mapping[str, Any]) -> str:
    keys = [str(key) for key in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        text = str(unknown("key", keys[-1], _model_at(keys[:-1]).model_fields))
    elif problem["type"] == "missing":
        text = "This key is required. Add it."
    elif problem["type"] == "string_type" and isinstance(problem["input"], int | float):
        text = f"YAML reads this as {problem['input']!r}, not as text. Put it in quotes."
    elif problem["type"] == "string_type" and isinstance(problem["input"], dict):
        text = "This must be text. If it starts with a {slot}, put it in quotes."
    elif problem["type"] == "model_type":
        text = f"This must be a mapping with keys from: {', '.join(_model_at(keys).model_fields)}."
    else:
        text = problem["msg"].removeprefix("Value error, ").replace("Input should", "This must") + "."
    return f"{'.'.join(keys)}: {text}" if keys else text


def _model_at(keys: list[str]) -> type[BaseModel]:
    if len(keys) == 2 and keys[0] == "templates":
        return schema.Template
    return _MODEL_UNDER.get(keys[-1], Definition) if keys else Definition
