"""Finds a task's definition: a built-in one by name, or a user's by the path of its YAML file."""

import re
from importlib.resources import files
from pathlib import Path
from typing import Any

from kshot.data.definition import Definition
from kshot.data.sources import Sources
from kshot.errors import unknown
from kshot.io.versioned import read_written


def definitions() -> list[Definition]:
    """The built-in tasks, by family and then by name."""
    return [_read(path) for path in _builtin_paths().values()]


def find_definition(name_or_yaml_path: str) -> Definition:
    return _read(definition_path(name_or_yaml_path))


def definition_path(name_or_yaml_path: str) -> Path:
    if is_yaml(name_or_yaml_path):
        return Path(name_or_yaml_path).expanduser()
    paths = _builtin_paths()
    if name_or_yaml_path not in paths:
        remedy = "`kshot list tasks` shows them all; for a task of your own, give the path of its .yaml file."
        raise unknown("task", name_or_yaml_path, paths, remedy)
    return paths[name_or_yaml_path]


def is_yaml(name_or_path: str) -> bool:
    return name_or_path.lower().endswith((".yaml", ".yml"))


def states_metrics(yaml_path: str) -> bool:
    """Whether a task's file chooses its metrics, or leaves them to kshot."""
    from kshot.io.yaml import read_yaml

    return "metrics" in read_yaml(definition_path(yaml_path))


def summary(definition: Definition) -> dict[str, Any]:
    """What `kshot list tasks` shows. Hub sources follow published descriptions and have never been loaded."""
    found = [definition.sources_of(template) for template in definition.templates.values()]
    sources = [name for name in Sources.model_fields if any(name in each for each in found)]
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
    task = read_written(path, Definition, "task")
    return task if task.name else task.model_copy(update={"name": re.sub(r"^\W|[^\w.-]", "_", path.stem)})
