"""The function behind `kshot new-retriever`."""

import keyword
import re
import sys
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from kshot.errors import KshotError
from kshot.evaluation.ceilings import with_ceilings
from kshot.io.atomic import replace_file, writing
from kshot.io.folder import check_folder, claimed
from kshot.selection.registry import summaries

_NAME = re.compile(r"[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*")
_LONGEST_NAME = 40
# Under src/, an editable install is a plain path, which a folder of the module's name cannot hide.
_PLACES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "retriever.py": "src/{module}.py",
    "test.py": "tests/test_{module}.py",
}


def new_retriever(name: str, out: str | Path | None = None, *, trained: bool = False) -> Path:
    """Write an installable plugin into the folder `out`, by default ./NAME, and return that. No file is replaced.

    >>> kshot.new_retriever("my-idea")

    A `trained` one comes with its trainer.
    """
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise KshotError(
            f"{name!r} cannot name a retriever. Start with a letter, and use up to {_LONGEST_NAME} lower-case letters "
            "and digits with single hyphens or underscores between them, as in my-retriever."
        )
    folder, module = Path(name if out is None else out).expanduser(), name.replace("-", "_")
    kind = "".join(map(str.capitalize, module.split("_"))).removesuffix("Retriever") + "Retriever"
    values = {"name": name, "module": module, "kind": kind, "trainers": ""}
    if trained:
        values |= {
            "kind": "Retriever",
            "trainers": f'\n[project.entry-points."kshot.trainers"]\n{name} = "{module}:Trainer"\n',
        }
    contents = {
        place.format(module=module): _template(template, trained).substitute(values).encode()
        for template, place in _PLACES.items()
    }
    # What a stopped command has written is just what this one writes, so it is not in the way.
    ours = {place: partial(_holds, content) for place, content in contents.items()}
    check_folder(folder, ours)
    if all((folder / place).exists() for place in contents):
        raise KshotError(f"The plugin {folder} exists already. Give another --out, or remove it.")
    _refuse_if_in_use(name, module)
    with claimed(folder, ours), writing(folder):
        for place, content in contents.items():
            replace_file(folder / place, content)
    return folder


def _template(name: str, trained: bool) -> Template:
    folder = "template/trained" if trained and name != "pyproject.toml" else "template"
    return Template((files("kshot.plugin_dev") / folder / f"{name}.tmpl").read_text(encoding="utf-8"))


def _refuse_if_in_use(name: str, module: str) -> None:
    remedy = f"Choose another name, such as my-{name}."
    for each in with_ceilings(summaries("retriever")):
        if each["name"].replace("-", "_") == module:
            raise KshotError(f"There is already a retriever called {each['name']}. {remedy}")
    if keyword.iskeyword(module):
        raise KshotError(f"{module} is a Python keyword, so no module of that name can be imported. {remedy}")
    if _is_a_module(module):
        raise KshotError(f"There is already a module called {module}, and one would hide the other. {remedy}")


def _is_a_module(name: str) -> bool:
    if name in sys.stdlib_module_names or name in sys.modules:
        return True
    found = find_spec(name)
    if found is None or found.origin is not None:
        return found is not None
    # Where the current folder is on the path, Python takes any folder in it for a package.
    return any(Path(place).resolve().parent != Path.cwd() for place in found.submodule_search_locations or ())


def _holds(content: bytes, path: Path) -> bool:
    return path.read_bytes() == content
