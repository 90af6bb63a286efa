"""Names for the shell to complete. Every press of Tab starts a process, so these read names and load no plugin."""

from collections.abc import Iterable

from click import Context, Parameter
from click.shell_completion import CompletionItem


def tasks(ctx: Context, param: Parameter, incomplete: str) -> list[CompletionItem]:
    from importlib.resources import files
    from pathlib import Path

    paths = Path(str(files("kshot.tasks"))).glob("*/*.yaml")
    return _names_or_files((path.stem for path in paths), incomplete)


def retrievers(ctx: Context, param: Parameter, incomplete: str) -> list[CompletionItem]:
    from kshot.evaluation.ceilings import with_ceilings

    return _names_or_files([*_installed("retriever"), *(each["name"] for each in with_ceilings([]))], incomplete)


def annotators(ctx: Context, param: Parameter, incomplete: str) -> list[CompletionItem]:
    return _names_or_files(_installed("annotator"), incomplete)


def boards(ctx: Context, param: Parameter, incomplete: str) -> list[CompletionItem]:
    from kshot.leaderboards.board import board_paths

    return _names_or_files(board_paths(), incomplete)


def _names_or_files(names: Iterable[str], incomplete: str) -> list[CompletionItem]:
    """The names that start so. What starts no name is taken for a path, which the shell completes."""
    matching = sorted({name for name in names if name.startswith(incomplete)})
    return [CompletionItem(name) for name in matching] or [CompletionItem(incomplete, type="file")]


def _installed(role: str) -> set[str]:
    from importlib.metadata import entry_points

    return entry_points(group=f"kshot.{role}s").names
