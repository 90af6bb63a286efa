"""Finds a retriever by name or address, and binds its options."""

import importlib.util
import inspect
import json
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from kshot.errors import KshotError, unknown
from kshot.hashing import digest
from kshot.protocol import Retriever

ENTRY_POINT_GROUP = "kshot.retrievers"
_SPEC = re.compile(r"(?:(?P<file>.+?\.py):(?P<attribute>\w+)|(?P<name>[^:]*))(?::(?P<options>.*))?", re.DOTALL)


@dataclass(frozen=True)
class Method:
    """A retriever with its options. `name` is what the user typed; `options` includes the defaults."""

    name: str
    options: dict[str, Any]
    make: Callable[[], Retriever]


def resolve(spec: str | Retriever | type[Retriever]) -> Method:
    """From `name`, `name:option=value,...`, `file.py:Class[:option=value,...]`, a class or an instance."""
    if isinstance(spec, str):
        parts = _SPEC.fullmatch(spec)
        assert parts is not None  # the second branch matches anything
        with blamed_on(spec):
            kind = _from_file(parts["file"], parts["attribute"]) if parts["file"] else _by_name(parts["name"])
        method = _bound(spec, kind, parts["options"] or "")
    elif isinstance(spec, type):
        method = _bound(spec.__name__, spec, "")
    else:
        method = Method(type(spec).__name__, {}, lambda: spec)
    with blamed_on(method.name):
        retriever = method.make()  # now, so that a bad option fails before any work
    for needed in ("index", "select"):
        if not callable(getattr(retriever, needed, None)):
            raise KshotError(
                f"Retriever {method.name} has no `{needed}`. It needs index(pool, context) and select(queries, k)."
            )
    return method


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Report a plugin's failure with its name and the line that raised."""
    try:
        yield
    except KshotError:
        raise
    except (Exception, SystemExit) as error:  # a plugin's exit(0) must not pass for a finished run
        frames = traceback.extract_tb(error.__traceback__)
        ours = (str(Path(__file__).parent), "<frozen", contextmanager.__code__.co_filename)
        theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
        lines = [frame for frame in theirs if frame.filename == theirs[0].filename]
        place = f" at {lines[-1].filename}, line {lines[-1].lineno}" if lines else ""
        raise KshotError(
            f"Retriever {name} failed{place}: {type(error).__name__}: {error}. `kshot --debug` shows the whole trace."
        ) from error


def summaries() -> list[dict[str, Any]]:
    """What `kshot list retrievers` shows. Other packages' plugins are not imported for it, as that may take long."""
    found = []
    for name, point in _installed().items():
        kind = point.load() if _is_built_in(point) else None
        summary = inspect.getdoc(kind) if kind else f"A plugin: {point.value}"
        found.append({"name": name, "summary": summary, "options": _default_options(kind) if kind else {}})
    return found


def _installed() -> dict[str, EntryPoint]:
    """The built-in retrievers are entry points like any other, and no plugin can take over one's name."""
    points = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (_is_built_in(point), point.value))
    return dict(sorted({point.name: point for point in points}.items()))


def _is_built_in(point: EntryPoint) -> bool:
    return point.module.startswith("kshot.")


def _default_options(kind: Callable[..., Any]) -> dict[str, Any]:
    """As JSON values. A default that has no such form is given by its type's name."""
    parameters = inspect.signature(kind).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return dict(json.loads(json.dumps(defaults, skipkeys=True, default=lambda value: type(value).__name__)))


def _by_name(name: str) -> Any:
    if name.endswith(".py"):
        raise KshotError(f"Name the retriever's class too, as in {name}:Mine.")
    if name not in (points := _installed()):
        raise unknown("retriever", name, points, "Give your own as ./file.py:Class.")
    return points[name].load()


def _from_file(file: str, attribute: str) -> Any:
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise KshotError(f"There is no file {file}. Give its path from the current folder.")
    module_spec = importlib.util.spec_from_file_location(f"kshot_plugin_{digest(str(path))[:8]}", path)
    assert module_spec is not None and module_spec.loader is not None  # it ends in .py
    module = sys.modules[module_spec.name] = importlib.util.module_from_spec(module_spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it; last, so that none hides a library
    module_spec.loader.exec_module(module)
    if not callable(getattr(module, attribute, None)):
        raise unknown(
            f"class in {file}", attribute, [name for name, each in vars(module).items() if isinstance(each, type)]
        )
    return getattr(module, attribute)


def _bound(name: str, kind: Any, options: str) -> Method:
    parameters = inspect.signature(kind).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    given: dict[str, Any] = {}
    for option in re.split(r",(?=\s*[\w-]+=)", options) if options else ():
        key, equals, text = option.partition("=")
        key = key.strip().replace("-", "_")
        if not equals or key in given:
            raise KshotError(f"Cannot read {option!r} in {name}. Give each option once, as in name:a=1,b=2.")
        if key not in parameters and not takes_any:
            raise unknown(f"option of {name.removesuffix(f':{options}')}", key, parameters)
        given[key] = _value(name, text, parameters.get(key))
    return Method(name, _default_options(kind) | given, lambda: kind(**given))


def _value(name: str, text: str, parameter: inspect.Parameter | None) -> Any:
    """Text for a parameter that is text; otherwise the number, truth value or list that the text spells."""
    default = None if parameter is None else parameter.default
    if isinstance(default, str) or (parameter and parameter.annotation in (str, "str", str | None, "str | None")):
        return text
    try:
        value = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except json.JSONDecodeError:
        value = text
    if parameter and isinstance(default, int | float) and isinstance(value, str):
        expected = "true or false" if isinstance(default, bool) else "a number"
        raise KshotError(f"In {name}, the option {parameter.name} must be {expected}, not {text!r}.")
    return value
