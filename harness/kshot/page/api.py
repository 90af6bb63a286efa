"""kshot.report: tells what kind of result it was given, and writes its page."""

from importlib import import_module
from pathlib import Path

from kshot.inspection.stored import run_file
from kshot.page import run
from kshot.page.contents import Contents
from kshot.page.document import check_page, write_page
from kshot.results.storage import TUNING


def report(source: str | Path, out: str | Path, *, text: bool = True, trust_remote_code: bool = False) -> Path:
    """Write one HTML file that opens with no network, as `kshot report` does, and return its path.

    `source` is the folder of a run, an analysis or a tuning; or a board, by its name, its file or its results' folder.
    Without `text`, the page holds none of the data's text except for the names of labels.
    """
    check_page(target := Path(out).expanduser())
    write_page(target, _contents(Path(source).expanduser(), trust_remote_code), text)
    return target


def _contents(source: Path, trust_code: bool) -> Contents:
    """Tunings, analyses and boards are built on the page, so what they put on it is found by name."""
    found: Contents | None = None
    stored = run_file(source)
    if not stored:
        found = import_module("kshot.leaderboards.contents").contents(source)
    elif stored.analysis:
        found = import_module("kshot.analysis.contents").contents(source, stored, trust_code)
    elif (source / TUNING).is_file():
        found = import_module("kshot.tuning.contents").contents(source, trust_code)
    return found or run.contents(source, trust_code)
