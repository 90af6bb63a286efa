"""YAML as plain data: nothing in it runs, grows without bound, or turns into a type that its author did not mean."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import yaml

from kshot.errors import KshotError, first_line
from kshot.io import limits
from kshot.io.content import decode, read_bytes

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeLoader
else:
    from yaml import CSafeLoader as SafeLoader

_ESCAPED_PAIR = re.compile(r"\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}", re.I)  # as JSON writes an emoji, and YAML cannot
_TAG = "tag:yaml.org,2002:"
# YAML 1.1 would also retype yes, no, on, off, 007, 1:30 and dates.
_TYPED = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,99})",
    "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


def read_yaml(path: Path) -> Any:
    text = decode(read_bytes(path, limits.YAML_BYTES), str(path))
    if path.suffix.lower() == ".json":
        text = _ESCAPED_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    try:
        _check_events(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        odd_space = isinstance(error, yaml.scanner.ScannerError) and re.search(r"(?m)^ *[\t\xa0]|:\xa0", text)
        remedy = "Use plain spaces, not tabs or no-break spaces" if odd_space else "Correct the YAML there"
        context = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise KshotError(f"{place}: {error.problem}{context}. {remedy}.") from None
    except yaml.reader.ReaderError as error:
        line = text.partition(chr(error.character))[0].count("\n") + 1
        raise KshotError(f"{path}, line {line}: {first_line(error)}. Remove that character.") from None


class _Loader(SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(_TAG + name, re.compile(rf"(?:{pattern})\Z")) for name, pattern in _TYPED.items()]
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._checked: set[yaml.Node] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Refuse a repeated key. Merging with `<<` rewrites a node, so each is checked once, before that."""
        if node not in self._checked:
            self._checked.add(node)
            lines: dict[object, int] = {}
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _fault("a key must be text or a number; put quotes around text that starts with {", key)
                value = key.value if key.tag == _TAG + "merge" else self.construct_object(key)
                if value in lines:
                    raise _fault(f"the key {key.value!r} is already on line {lines[value]}", key)
                lines[value] = key.start_mark.line + 1
        super().flatten_mapping(node)


def _check_events(text: str) -> None:
    """Measure the document as it would be with its aliases written out, before anything recurses into it."""
    anchors: dict[str | None, tuple[int, int]] = {}  # name -> (values, levels)
    open_: list[tuple[str | None, int]] = []  # (anchor, values before it)
    deepest = [0]  # the lowest level reached within the document, and within each open collection
    values = 0
    for event in yaml.parse(text, _Loader):
        if getattr(event, "tag", None) not in (None, _TAG + "str"):
            raise _fault("tags (!name) are not allowed; put quotes around text that starts with !", event)
        if isinstance(event, yaml.CollectionStartEvent):
            open_.append((event.anchor, values))
            deepest.append(len(open_))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), level = open_.pop(), deepest.pop()
            anchors[anchor] = (values - before, level - len(open_))
            deepest[-1] = max(deepest[-1], level)
        elif isinstance(event, yaml.ScalarEvent):
            anchors[event.anchor] = (1, 0)
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _fault(f"the alias *{event.anchor} does not follow a finished value of that name", event)
            size, levels = anchors[event.anchor]
            values += size
            deepest[-1] = max(deepest[-1], len(open_) + levels)
        if deepest[-1] > limits.NESTING:
            raise _fault(f"nested deeper than the limit of {limits.NESTING} levels", event)
        if values > limits.YAML_VALUES:
            raise _fault(f"more than the limit of {limits.YAML_VALUES:,} values, with aliases written out", event)


def _fault(problem: str, at: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)
