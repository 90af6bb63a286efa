"""Finds a retriever or an annotator by name or address, binds its options, and names what it gets wrong."""

import importlib.util
import inspect
import json
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from numbers import Integral
from pathlib import Path
from typing import Any, Generic, TypeVar

from kshot.errors import KshotError, unknown
from kshot.hashing import digest
from kshot.protocol import Annotator, Retriever

T = TypeVar("T")

_NEEDS = {  # a role's entry points are in the group kshot.<role>s
    "retriever": {"index": "index(pool, context)", "select": "select(queries, k)"},
    "annotator": {"choose": "choose(items, budget, labels, context)"},
}
_SPEC = re.compile(r"(?:(?P<file>.+?\.py):(?P<attribute>\w+)|(?P<name>[^:]*))(?::(?P<options>.*))?", re.DOTALL)


@dataclass(frozen=True)
class Method(Generic[T]):
    """A plugin with its options. `name` is what the user typed; `options` includes the defaults."""

    name: str
    options: dict[str, Any]
    make: Callable[[], T]


def resolve(spec: str | Retriever | type[Retriever], also: Iterable[str] = ()) -> Method[Retriever]:
    """From `name`, `name:option=value,...`, `file.py:Class[:option=value,...]`, a class or an instance.

    `also` are further names to suggest for a mistyped one.
    """
    return _checked(_find(spec, "retriever", also), "retriever")


def resolve_annotator(spec: str | Annotator | type[Annotator]) -> Method[Annotator]:
    return _checked(_find(spec, "annotator"), "annotator")


def own_annotator(method: Method[Any]) -> Method[Annotator] | None:
    """The annotator that a retriever brings, if any. It goes by the retriever's name and options."""
    if not callable(getattr(method.make(), "annotator", None)):
        return None
    return _checked(Method(method.name, method.options, lambda: method.make().annotator()), "annotator")


def built_in(spec: str, kinds: Mapping[str, Callable[..., T]]) -> Method[T] | None:
    """From `name` or `name:option=value,...`, if the name is one of `kinds`."""
    name, _, options = spec.partition(":")
    return _bound(spec, kinds[name], options) if name in kinds else None


def file_of(spec: str) -> str | None:
    """The file whose code `resolve` would run for this spec, with which the spec begins."""
    parts = _SPEC.fullmatch(spec)
    return parts["file"] if parts else None


def _find(spec: Any, role: str, also: Iterable[str] = ()) -> Method[Any]:
    if isinstance(spec, type):
        return _bound(spec.__name__, spec, "")
    if not isinstance(spec, str):
        return Method(type(spec).__name__, {}, lambda: spec)
    parts = _SPEC.fullmatch(spec)
    assert parts is not None  # the second branch matches anything
    with blamed_on(spec, role):
        kind = _from_file(parts["file"], parts["attribute"]) if parts["file"] else _by_name(parts["name"], role, also)
    return _bound(spec, kind, parts["options"] or "")


def _checked(method: Method[T], role: str) -> Method[T]:
    with blamed_on(method.name, role):
        plugin = method.make()  # now, so that a bad option fails before any work
    for needed in _NEEDS[role]:
        if not callable(getattr(plugin, needed, None)):
            needs = " and ".join(_NEEDS[role].values())
            raise KshotError(f"{role.capitalize()} {method.name} has no `{needed}`. It needs {needs}.")
    return method


@contextmanager
def blamed_on(name: str, role: str = "retriever") -> Iterator[None]:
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
            f"{role.capitalize()} {name} failed{place}: {type(error).__name__}: {error}. "
            "`kshot --debug` shows the whole trace."
        ) from error


def summaries(role: str) -> list[dict[str, Any]]:
    """What `kshot list` shows. Other packages' plugins are not imported for it, as that may take long."""
    return [
        summary(name, point.load())
        if _is_built_in(point)
        else {"name": name, "summary": f"A plugin: {point.value}", "options": {}}
        for name, point in _installed(role).items()
    ]


def summary(name: str, kind: Callable[..., Any]) -> dict[str, Any]:
    return {"name": name, "summary": inspect.getdoc(kind), "options": _default_options(kind)}


def _installed(role: str) -> dict[str, EntryPoint]:
    """The built-in plugins are entry points like any other, and no other can take over one's name."""
    points = sorted(entry_points(group=f"kshot.{role}s"), key=lambda point: (_is_built_in(point), point.value))
    return dict(sorted({point.name: point for point in points}.items()))


def _is_built_in(point: EntryPoint) -> bool:
    return point.module.startswith("kshot.")


def _default_options(kind: Callable[..., Any]) -> dict[str, Any]:
    """As JSON values. A default that has no such form is given by its type's name."""
    parameters = inspect.signature(kind).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return dict(json.loads(json.dumps(defaults, skipkeys=True, default=lambda value: type(value).__name__)))


def _by_name(name: str, role: str, also: Iterable[str]) -> Any:
    if name.endswith(".py"):
        raise KshotError(f"Name the {role}'s class too, as in {name}:Mine.")
    if name not in (points := _installed(role)):
        raise unknown(role, name, {*points, *also}, "Give your own as ./file.py:Class.")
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


def _bound(name: str, kind: Any, options: str) -> Method[Any]:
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


def as_list(value: Any) -> list[Any] | None:
    """None for what has no order, such as a set."""
    if hasattr(value, "tolist"):  # arrays and tensors
        value = value.tolist()
    ordered = hasattr(value, "__iter__") and not isinstance(value, str | Mapping | set | frozenset)
    return list(value) if ordered else None


def fault_in(positions: list[Any] | None, count: int, pool_size: int) -> str | None:
    """What is wrong with a plugin's answer, which must be at most `count` different positions."""
    if positions is None:
        return "something other than a list"
    if len(positions) > count:
        return f"{len(positions)} positions"
    for position in positions:
        if not isinstance(position, Integral) or isinstance(position, bool):
            return f"{position!r:.40}, which is not a position,"
        if not 0 <= int(position) < pool_size:
            return f"the out-of-range position {position}"
    return "a repeated position" if len(set(positions)) < len(positions) else None
