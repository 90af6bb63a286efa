"""`kshot.compare`."""

from pathlib import Path

from kshot.comparing.changes import Changes
from kshot.comparing.contents import contents
from kshot.comparing.pairing import pairs
from kshot.page.document import check_page, write_page
from kshot.settings import check_points


def compare(
    old: str | Path,
    new: str | Path,
    *,
    max_drop: float | None = None,
    retriever: str | None = None,
    metric: str | None = None,
    out: str | Path | None = None,
    trust_remote_code: bool = False,
) -> Changes:
    """Test two runs on the rows that they share, whatever differs between them, as `kshot compare` does.

    >>> assert kshot.compare("runs/last-week", "runs/today", max_drop=2).passed

    `passed` is false if a score has fallen by more than `max_drop` points, and by more than chance explains. `out`
    names an HTML file, which gets the comparison with the two runs' rows side by side.
    """
    if max_drop is not None:
        check_points("--max-drop", max_drop)
    page = None if out is None else Path(out).expanduser()
    if page:
        check_page(page)
    found = pairs(Path(old).expanduser(), Path(new).expanduser(), retriever, metric, trust_remote_code)
    changes = Changes(found, max_drop)
    if page:
        write_page(page, contents(changes))
    return changes
