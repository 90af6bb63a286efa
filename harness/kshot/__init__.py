"""kshot compares the retrievers that choose few-shot demonstrations.

The names below are the whole public interface. They load on first use, so that `import kshot` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kshot.analysis.api import analyze
    from kshot.data.files import Files
    from kshot.errors import KshotError
    from kshot.evaluation.annotate import annotate
    from kshot.evaluation.api import dry_run, evaluate, load_model
    from kshot.inspection.errors import error_analysis
    from kshot.inspection.rows import inspect
    from kshot.leaderboards.pages import update_pages
    from kshot.leaderboards.ranking import leaderboard
    from kshot.leaderboards.running import run_board
    from kshot.leaderboards.submitting import submit
    from kshot.leaderboards.verifying import verify
    from kshot.models.pruning import cache_contents, prune_cache
    from kshot.page.api import report
    from kshot.plugin import Context, Demo, Query
    from kshot.plugin_dev.check import check
    from kshot.plugin_dev.scaffold import new_retriever
    from kshot.selector.export import export
    from kshot.selector.selector import Selector
    from kshot.training.api import train
    from kshot.tuning.api import tune

__all__ = [
    "Context",
    "Demo",
    "Files",
    "KshotError",
    "Query",
    "Selector",
    "analyze",
    "annotate",
    "cache_contents",
    "check",
    "dry_run",
    "error_analysis",
    "evaluate",
    "export",
    "inspect",
    "leaderboard",
    "load_model",
    "new_retriever",
    "prune_cache",
    "report",
    "run_board",
    "submit",
    "train",
    "tune",
    "update_pages",
    "verify",
]

_HOMES = {
    "Context": "kshot.plugin",
    "Demo": "kshot.plugin",
    "Files": "kshot.data.files",
    "KshotError": "kshot.errors",
    "Query": "kshot.plugin",
    "Selector": "kshot.selector.selector",
    "analyze": "kshot.analysis.api",
    "annotate": "kshot.evaluation.annotate",
    "cache_contents": "kshot.models.pruning",
    "check": "kshot.plugin_dev.check",
    "dry_run": "kshot.evaluation.api",
    "error_analysis": "kshot.inspection.errors",
    "evaluate": "kshot.evaluation.api",
    "export": "kshot.selector.export",
    "inspect": "kshot.inspection.rows",
    "leaderboard": "kshot.leaderboards.ranking",
    "load_model": "kshot.evaluation.api",
    "new_retriever": "kshot.plugin_dev.scaffold",
    "prune_cache": "kshot.models.pruning",
    "report": "kshot.page.api",
    "run_board": "kshot.leaderboards.running",
    "submit": "kshot.leaderboards.submitting",
    "train": "kshot.training.api",
    "tune": "kshot.tuning.api",
    "update_pages": "kshot.leaderboards.pages",
    "verify": "kshot.leaderboards.verifying",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kshot' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
