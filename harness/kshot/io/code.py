"""Runs a Python file that the user has named, for a class or a function in it."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from kshot.errors import KshotError
from kshot.io.hashing import digest


def import_file(file: str | Path, again: bool = True) -> ModuleType:
    """Unless `again`, a file that this process has already run is not run anew."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise KshotError(f"There is no file {file}. Give its path from the current folder.")
    spec = importlib.util.spec_from_file_location(f"kshot_plugin_{digest(str(path))[:8]}", path)
    assert spec is not None and spec.loader is not None  # it ends in .py
    if not again and spec.name in sys.modules:
        return sys.modules[spec.name]
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it; last, so that none hides a library
    spec.loader.exec_module(module)
    return module
