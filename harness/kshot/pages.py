"""kshot.report: tells what kind of result it was given, and writes its page."""

from pathlib import Path

from kshot.analysis.contents import contents as analysis_contents
from kshot.inspection.stored import run_file
from kshot.leaderboards.contents import contents as board_contents
from kshot.page import run
from kshot.page.document import Contents, check_page, write_page
from kshot.results.storage import TUNING
from kshot.tuning.contents import contents as tuning_contents


def report(source: str | Path, out: str | Path, *, text: bool = True, trust_remote_code: bool = False) -> Path:
    """Write one HTML file that opens with no network, as `kshot report` does, and return its path.

    >>> kshot.report("runs/tickets", "tickets.html", text=False)

    `source` is the folder of a run, an analysis or a tuning; or a board, by its name, its file or its results' folder.
    Without `text`, the page holds none of the data's text except for the names of labels.
    """
    check_page(target := Path(out).expanduser())
    write_page(target, _contents(Path(source).expanduser(), trust_remote_code), text)
    return target


def _contents(source: Path, trust_code: bool) -> Contents:
    found: Contents | None = None
    stored = run_file(source)
    if not stored:
        found = board_contents(source)
    elif stored.analysis:
        found = analysis_contents(source, stored, trust_code)
    elif (source / TUNING).is_file():
        found = tuning_contents(source, trust_code)
    return found or run.contents(source, trust_code)
