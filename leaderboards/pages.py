"""Keeps the pages that are stored beside the boards true to the entries."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kshot.errors import KshotError
from kshot.io.atomic import replace_file, writing
from kshot.io.folder import check_folder, unedited
from kshot.leaderboards.board import Board, all_boards, find_board, is_installed
from kshot.leaderboards.checking import check_entries
from kshot.leaderboards.entries import submissions_in
from kshot.leaderboards.markdown import headline, index, page
from kshot.leaderboards.plot import MARK, svg
from kshot.leaderboards.ranking import rank
from kshot.leaderboards.standings import Ranking
from kshot.lists import listed


def update_pages(
    boards: str | Path | Sequence[str | Path] = (),
    *,
    check: bool = False,
    data: str | Path | None = None,
    trust_remote_code: bool = False,
) -> list[Path]:
    """Write the pages of these boards, or of all, once their entries are found consistent. Return those that changed.

    >>> kshot.update_pages("core", check=True)

    With `check` nothing is written, and a page that would change is an error.
    """
    found = [find_board(each) for each in listed(boards)] or all_boards()
    if not check and any(map(is_installed, found)):
        raise KshotError(
            "The installed pages are not written to. Run this at the top of a clone, or name your own board."
        )
    pages, ranked = {}, {}
    for board in found:
        entries = submissions_in(board.results)
        ranked[board.path] = rank(board, entries)
        check_entries(board, entries, data, trust_remote_code)
        if plot := svg(ranked[board.path]):
            pages[board.plot] = plot
        pages[board.page] = page(board, entries, ranked[board.path], board.plot.name * bool(plot))
    pages.update(_indexes(found, ranked))
    _add_headlines(pages, found, ranked)
    stale = {path: text for path, text in pages.items() if not path.is_file() or _read(path) != text}
    if check and stale:
        raise KshotError(f"Out of date: {', '.join(map(str, stale))}. Run the same command with --write for --check.")
    for page_file in stale.keys() & {board.page for board in found}:
        check_folder(page_file.parent, {page_file.name: unedited("## Protocol", "kshot run --board")})
    for plot_file in stale.keys() & {board.plot for board in found}:
        check_folder(plot_file.parent, {plot_file.name: unedited(MARK)})
    for path, text in stale.items():
        with writing(path):
            replace_file(path, text.encode(errors="surrogateescape"))
    return list(stale)


def _indexes(boards: Sequence[Board], ranked: Mapping[Path, list[Ranking]]) -> Iterator[tuple[Path, str]]:
    """An index also lists the boards beside these, which are not `ranked` yet."""
    for home in dict.fromkeys(board.home for board in boards):
        if (readme := home / "README.md").is_file() and (marked := _between("boards", _read(readme))):
            rows = [
                (each, ranked.get(each.path) or rank(each, submissions_in(each.results))) for each in all_boards(home)
            ]
            yield readme, _filled(marked, index(rows))


def _add_headlines(pages: dict[Path, str], boards: Sequence[Board], ranked: Mapping[Path, list[Ranking]]) -> None:
    """To the README above a board's folder, which is a clone's first page, where it has a place for them."""
    for board in boards:
        readme = board.home.absolute().parent / "README.md"
        if readme.is_file() and (marked := _between(f"board {board.name}", pages.get(readme) or _read(readme))):
            pages[readme] = _filled(marked, headline(ranked[board.path]))


def _between(mark: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<=<!-- {re.escape(mark)} -->\n).*?(?=<!-- /{re.escape(mark)} -->)", text, re.DOTALL)


def _filled(marked: re.Match[str], content: str) -> str:
    return f"{marked.string[: marked.start()]}\n{content}\n\n{marked.string[marked.end() :]}"


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="surrogateescape")  # a README keeps bytes that are not UTF-8
