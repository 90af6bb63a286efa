"""A copy of the checkout to build from, and the files that an install of it must have."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
OUTER = ("leaderboards", "retrievers", "tasks")
INSTALLED_AS = {"harness/kshot": "kshot", **{name: f"kshot/{name}" for name in OUTER}}


def clone(folder):
    for name in INSTALLED_AS:
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("LICENSE", "README.md", "pyproject.toml", "setup.cfg", "setup.py"):
        shutil.copy(ROOT / name, folder)
    return folder


def files_in(folder, package):
    return {
        f"{package}/{path.relative_to(folder).as_posix()}"
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def expected_files():
    """The boards' checkpoints are in a clone alone."""
    files = {name for folder, package in INSTALLED_AS.items() for name in files_in(ROOT / folder, package)}
    return {name for name in files if not name.startswith("kshot/leaderboards/checkpoints/")}
