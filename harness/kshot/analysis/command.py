"""An analysis as the command that repeats it, in a form that can be published."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, fields
from numbers import Number
from typing import Any

from kshot.analysis.study import Call
from kshot.data.files import Files
from kshot.data.metric import JUDGE, name_of
from kshot.lists import listed
from kshot.settings import Settings, flag_of
from kshot.trust import without_credentials


def arguments(call: Call) -> list[str]:
    """Without the options that are at their defaults. A server's address and credentials are left out."""
    words = ["kshot", "analyze", call.kind]
    for task in call.tasks:
        if isinstance(task, Files):
            words += _options(asdict(task), {field.name: field.default for field in fields(Files)})
        else:
            words += ["-t", _spelled(task)]
    words += [word for retriever in call.retrievers for word in ("-r", _spelled(retriever))]
    words += _options({"seed": list(call.seeds), "shuffles": call.shuffles}, {"seed": [0]})
    defaults = {name: value for group in Settings.of({}) for name, value in asdict(group).items()}
    defaults["instruction"] = None
    options = {name: call.options[name] for name in defaults if name in call.options}
    if request := options.get("request"):
        options["request"] = _public(request if isinstance(request, str) else json.dumps(request))
    if call.kind == "quantity":
        del defaults["k"]  # run's default is not this command's
    return [*words, *_options(options | ({"base_url": "URL"} if options.get("base_url") else {}), defaults)]


def line(words: Iterable[str], shorten: Callable[[str], str]) -> str:
    return shlex.join(map(shorten, words))


def _options(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> Iterator[str]:
    for name, value in given.items():
        flag = flag_of(name)
        if value is None or value == defaults.get(name):
            continue
        if isinstance(value, Mapping):
            yield from (flag, json.dumps(value, ensure_ascii=False))
        elif isinstance(value, bool):
            yield flag if value else "--no-" + flag.removeprefix("--")
        else:
            yield from (word for each in listed(value) for word in (flag, _spelled(each)))


def _public(request: str) -> str:
    return json.dumps(without_credentials(json.loads(request)), ensure_ascii=False)


def _spelled(value: Any) -> str:
    """A plugin that was given as a class or an instance has no address, only a name."""
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, str | Number):
        if name_of(text := str(value)) != JUDGE:
            return text
        text = re.sub(r"(base[-_]url=).*?(?=,\s*[\w-]+=|$)", r"\1URL", text)
        return re.sub(r"(?<=request=)\{.*?\}(?=,\s*[\w-]+=|$)", lambda found: _public(found[0]), text, flags=re.DOTALL)
    return f"<{(value if isinstance(value, type) else type(value)).__name__}>"
