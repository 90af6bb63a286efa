"""A plugin with its options, which are read from text such as `a=1,b=x`."""

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from kshot.errors import KshotError, unknown

T = TypeVar("T")


@dataclass(frozen=True)
class Method(Generic[T]):
    """A plugin with its options. `name` is what the user typed; `options` includes the defaults."""

    name: str
    options: dict[str, Any]
    make: Callable[[], T]

    def trait(self, name: str) -> Any:
        """An optional attribute by which a plugin declares something of itself, or None."""
        return getattr(self.make(), name, None)


def bound(name: str, kind: Any, options: str) -> Method[Any]:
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
    return Method(name, default_options(kind) | given, partial(kind, **given))


def default_options(kind: Callable[..., Any]) -> dict[str, Any]:
    """As JSON values. A default that has no such form is given by its type's name."""
    parameters = inspect.signature(kind).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    return dict(json.loads(json.dumps(defaults, skipkeys=True, default=lambda value: type(value).__name__)))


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
