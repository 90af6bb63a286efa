"""The one reader of files that carry a `format`: those that people write in YAML, and those that kshot stores."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from kshot.errors import KshotError, first_line, unknown
from kshot.io.content import read_bytes
from kshot.io.limits import FILE_BYTES

M = TypeVar("M", bound=BaseModel)

Migration = Callable[[dict[str, Any]], dict[str, Any]]

_REPEAT = "Repeat the command that wrote it."


class Stored(BaseModel):
    """A part of a file that kshot writes."""

    model_config = ConfigDict(frozen=True)


def read_written(path: Path, model: type[M], kind: str, migrate: Migration = dict) -> M:
    """A person's YAML file. Its faults are listed key by key."""
    from kshot.io.yaml import read_yaml

    if not isinstance(content := read_yaml(path), dict):
        raise KshotError(f"{path} is not a {kind}. It must be a mapping, such as `format: {_newest(model)}`.")
    try:
        return validated(migrate(content), model, f"The {kind} {path}")
    except ValidationError as error:
        problems = list(dict.fromkeys(_explain(problem, model) for problem in error.errors()))
        raise KshotError("\n  ".join([f"{path} is not a valid {kind}:", *problems[:10]])) from None


def read_stored(path: Path, model: type[M], remedy: str = _REPEAT) -> M:
    """A JSON file of kshot's own. A fault in it is damage."""
    with intact(path, remedy):
        return validated(read_unconverted(path, remedy), model, path)


def read_unconverted(path: Path, remedy: str = _REPEAT) -> dict[str, Any]:
    with intact(path, remedy):
        content = json.loads(read_bytes(path, FILE_BYTES))
        return {**content, "format": content["format"]}


def validated(content: Mapping[str, Any], model: type[M], name: object) -> M:
    """The model's field `format` lists the versions that it reads. What is no number is left for it to report."""
    if isinstance(found := content.get("format"), int) and found > _newest(model):
        raise KshotError(f"{name} has format {found}, and this kshot reads up to {_newest(model)}. Upgrade kshot.")
    return model.model_validate(content)


@contextmanager
def intact(path: Path, remedy: str = _REPEAT, also: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turns the errors of decoding a stored file into one that names it."""
    faults: tuple[type[Exception], ...] = (ValueError, KeyError, TypeError, RecursionError, *also)
    try:
        yield
    except faults as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
        if isinstance(error, ValidationError):
            cause = f"{'.'.join(map(str, error.errors()[0]['loc']))}: {error.errors()[0]['msg']}"
        raise KshotError(f"Cannot read {path}, which is damaged: {cause}. {remedy}") from error


def _newest(model: type[BaseModel]) -> int:
    return int(max(get_args(model.model_fields["format"].annotation)))


def _explain(problem: Mapping[str, Any], model: type[BaseModel]) -> str:
    keys = [str(key) for key in problem["loc"]]
    if problem["type"] == "extra_forbidden":
        text = str(unknown("key", keys[-1], _model_at(model, keys[:-1]).model_fields))
    elif problem["type"] == "missing":
        text = "This key is required. Add it."
    elif problem["type"] == "string_type" and isinstance(problem["input"], int | float):
        text = f"YAML reads this as {problem['input']!r}, not as text. Put it in quotes."
    elif problem["type"] == "string_type" and isinstance(problem["input"], dict):
        text = "This must be text. If it starts with a {slot}, put it in quotes."
    elif problem["type"] == "model_type":
        text = f"This must be a mapping with keys from: {', '.join(_model_at(model, keys).model_fields)}."
    else:
        text = problem["msg"].removeprefix("Value error, ").replace("Input should", "This must") + "."
    return f"{'.'.join(keys)}: {text}" if keys else text


def _model_at(model: type[BaseModel], keys: Sequence[str]) -> type[BaseModel]:
    """The key after a list or a mapping of models is a position or a name, and not a field."""
    skip = False
    for key in keys:
        if skip or key not in model.model_fields:
            skip = False
            continue
        model, skip = next(_models_in(model.model_fields[key].annotation), (model, False))
    return model


def _models_in(annotation: Any, contained: bool = False) -> Iterator[tuple[type[BaseModel], bool]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation, contained
    for each in get_args(annotation):
        yield from _models_in(each, contained or getattr(annotation, "__origin__", None) in (list, dict))
