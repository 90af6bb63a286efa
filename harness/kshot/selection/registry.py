"""Finds a retriever, an annotator or a trainer by its name or address."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from kshot.errors import KshotError, log, unknown
from kshot.io.code import import_file
from kshot.plugin import Annotator, Retriever, Trainer
from kshot.plugin.installed import installed, is_built_in
from kshot.selection.method import Method, bound, default_options
from kshot.selection.retrieval import blamed_on
from kshot.trust import credentials_in, without_credentials

T = TypeVar("T")

_NEEDS = {  # a role's entry points are in the group kshot.<role>s
    "retriever": {"index": "index(pool, context)", "select": "select(queries, k)"},
    "annotator": {"choose": "choose(items, budget, labels, context)"},
    "trainer": {name: name for name in ("Settings", "presets", "reads", "model", "first", "batches", "measure")},
}
CEILINGS = ("oracle-feedback", "oracle-leak")  # what `-r` takes in an evaluation, beside the retrievers
_SPEC = re.compile(r"(?:(?P<file>.+?\.py):(?P<attribute>\w+)|(?P<name>[^:]*))(?::(?P<options>.*))?", re.DOTALL)


def resolve(spec: str | Retriever | type[Retriever]) -> Method[Retriever]:
    """From `name`, `name:option=value,...`, `file.py:Class[:option=value,...]`, a class or an instance."""
    if isinstance(spec, str) and spec.partition(":")[0] in CEILINGS:
        raise KshotError(f"{spec} is a ceiling: it reads gold answers, which new inputs lack. Use a retriever.")
    return _checked(_find(spec, "retriever", CEILINGS), "retriever")


def as_stored(method: Method[T], name: str, options: Mapping[str, Any]) -> Method[T]:
    """With the name and the options that a record or a selector has for it, also where a default has changed since."""
    changed = {
        option: value
        for option, value in options.items()
        if json.dumps(method.options.get(option, value)) != json.dumps(value)  # as JSON, so that 1 is not true
    }
    return Method(name, dict(options), partial(method.make, **changed))


def with_file_in(folder: Path, spec: str) -> str:
    """The spec with its file, if it has one, looked for in `folder`."""
    file = file_of(spec)
    return str(folder / Path(file).expanduser()) + spec.removeprefix(file) if file else spec


def resolve_annotator(spec: str | Annotator | type[Annotator]) -> Method[Annotator]:
    return _checked(_find(spec, "annotator"), "annotator")


def resolve_trainer(spec: str) -> type[Trainer]:
    """From `name` or `file.py:Class`."""
    file, attribute = file_of(spec), spec.rpartition(":")[2]
    with blamed_on(spec, "trainer"):
        kind: type[Trainer] = _from_file(file, attribute) if file else _by_name(spec, "trainer", ())
    _check_members(kind, spec, "trainer")
    return kind


def own_annotator(method: Method[Any]) -> Method[Annotator] | None:
    """The annotator that a retriever brings, if any. It goes by the retriever's name and options."""
    if not callable(method.trait("annotator")):
        return None
    return _checked(Method(method.name, method.options, lambda: method.make().annotator()), "annotator")


def built_in(spec: str, kinds: Mapping[str, Callable[..., T]]) -> Method[T] | None:
    """From `name` or `name:option=value,...`, if the name is one of `kinds`."""
    name, _, options = spec.partition(":")
    return bound(spec, kinds[name], options) if name in kinds else None


def file_of(spec: str) -> str | None:
    """The file whose code `resolve` would run for this spec, with which the spec begins."""
    parts = _SPEC.fullmatch(spec)
    return parts["file"] if parts else None


def _find(spec: Any, role: str, also: Iterable[str] = ()) -> Method[Any]:
    if isinstance(spec, type):
        return _storable(bound(spec.__name__, spec, ""))
    if not isinstance(spec, str):
        return Method(type(spec).__name__, {}, lambda: spec)
    parts = _SPEC.fullmatch(spec)
    assert parts is not None  # the second branch matches anything
    with blamed_on(spec, role):
        kind = _from_file(parts["file"], parts["attribute"]) if parts["file"] else _by_name(parts["name"], role, also)
    return _storable(bound(spec, kind, parts["options"] or ""))


def _storable(method: Method[T]) -> Method[T]:
    """A plugin's name and options go into records and selectors, so they may hold no credential."""
    if any(credential in method.name for credential in credentials_in(method.options)):
        raise KshotError(
            "An option of a retriever or an annotator holds a key or a password, and options are stored with the "
            "results. Let the plugin read it from an environment variable."
        )
    return replace(method, options=without_credentials(method.options))


def _checked(method: Method[T], role: str) -> Method[T]:
    with blamed_on(method.name, role):
        plugin = method.make()  # now, so that a bad option fails before any work
    _check_members(plugin, method.name, role)
    return method


def _check_members(plugin: object, name: str, role: str) -> None:
    for needed, written in _NEEDS[role].items():
        if not hasattr(plugin, needed) or (written.endswith(")") and not callable(getattr(plugin, needed))):
            raise KshotError(
                f"{role.capitalize()} {name} has no `{needed}`. It needs {' and '.join(_NEEDS[role].values())}."
            )


def summaries(role: str) -> list[dict[str, Any]]:
    """What `kshot list` shows. Other packages' plugins are not imported for it, as that may take long."""
    return [
        summary(name, point.load())
        if is_built_in(point)
        else {"name": name, "summary": f"A plugin: {point.value}", "options": {}}
        for name, point in installed(role).items()
    ]


def summary(name: str, kind: Callable[..., Any]) -> dict[str, Any]:
    return {"name": name, "summary": inspect.getdoc(kind), "options": default_options(kind)}


def _by_name(name: str, role: str, also: Iterable[str]) -> Any:
    if name.endswith(".py"):
        raise KshotError(f"Name the {role}'s class too, as in {name}:Mine.")
    if name not in (points := installed(role)):
        raise unknown(role, name, {*points, *also}, "Give your own as ./file.py:Class.")
    for other in entry_points(group=f"kshot.{role}s", name=name):
        if other.value != points[name].value:
            log.warning(
                "The %s %s is %s. %s has the same name, and is not used.", role, name, points[name].value, other.value
            )
    return points[name].load()


def _from_file(file: str, attribute: str) -> Any:
    module = import_file(file)
    if not callable(getattr(module, attribute, None)):
        raise unknown(
            f"class in {file}", attribute, [name for name, each in vars(module).items() if isinstance(each, type)]
        )
    return getattr(module, attribute)
