"""kshot compares the retrievers that choose few-shot demonstrations.

The names below are the whole public interface. They load on first use, so that `import kshot` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kshot.analysis.api import analyze as analyze
    from kshot.comparing.api import compare as compare
    from kshot.data.files import Files as Files
    from kshot.errors import KshotError as KshotError
    from kshot.evaluation.annotate import annotate as annotate
    from kshot.evaluation.api import dry_run as dry_run
    from kshot.evaluation.api import evaluate as evaluate
    from kshot.evaluation.api import load_model as load_model
    from kshot.evaluation.selector_run import evaluate_selector as evaluate_selector
    from kshot.exporting import export as export
    from kshot.inspection.errors import error_analysis as error_analysis
    from kshot.inspection.rows import inspect as inspect
    from kshot.leaderboards.pages import update_pages as update_pages
    from kshot.leaderboards.ranking import leaderboard as leaderboard
    from kshot.leaderboards.running import run_board as run_board
    from kshot.leaderboards.submitting import submit as submit
    from kshot.leaderboards.verifying import verify as verify
    from kshot.models.pruning import cache_contents as cache_contents
    from kshot.models.pruning import prune_cache as prune_cache
    from kshot.pages import report as report
    from kshot.plugin import Context as Context
    from kshot.plugin import Demo as Demo
    from kshot.plugin import Query as Query
    from kshot.plugin_dev.check import check as check
    from kshot.plugin_dev.scaffold import new_retriever as new_retriever
    from kshot.selector.selector import Selector as Selector
    from kshot.serving.files import add as add
    from kshot.serving.files import predict as predict
    from kshot.serving.server import serve as serve
    from kshot.training.api import train as train
    from kshot.tuning.api import tune as tune

_HOMES = {
    "Context": "kshot.plugin",
    "Demo": "kshot.plugin",
    "Files": "kshot.data.files",
    "KshotError": "kshot.errors",
    "Query": "kshot.plugin",
    "Selector": "kshot.selector.selector",
    "add": "kshot.serving.files",
    "analyze": "kshot.analysis.api",
    "annotate": "kshot.evaluation.annotate",
    "cache_contents": "kshot.models.pruning",
    "check": "kshot.plugin_dev.check",
    "compare": "kshot.comparing.api",
    "dry_run": "kshot.evaluation.api",
    "error_analysis": "kshot.inspection.errors",
    "evaluate": "kshot.evaluation.api",
    "evaluate_selector": "kshot.evaluation.selector_run",
    "export": "kshot.exporting",
    "inspect": "kshot.inspection.rows",
    "leaderboard": "kshot.leaderboards.ranking",
    "load_model": "kshot.evaluation.api",
    "new_retriever": "kshot.plugin_dev.scaffold",
    "predict": "kshot.serving.files",
    "prune_cache": "kshot.models.pruning",
    "report": "kshot.pages",
    "run_board": "kshot.leaderboards.running",
    "serve": "kshot.serving.server",
    "submit": "kshot.leaderboards.submitting",
    "train": "kshot.training.api",
    "tune": "kshot.tuning.api",
    "update_pages": "kshot.leaderboards.pages",
    "verify": "kshot.leaderboards.verifying",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kshot' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
