"""A finished analysis: for the terminal, as JSON, and as a folder with a run for each cell, a report and a plot."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kshot.errors import log
from kshot.io.atomic import replace_file, writing
from kshot.io.folder import Ours, claimed, sealed, unedited
from kshot.lists import grouped
from kshot.reporting import markdown
from kshot.reporting.blocks import Block, Panel, Table, Words
from kshot.reporting.document import Document
from kshot.reporting.markdown import escaped
from kshot.results import storage
from kshot.results.comparison import Performance

REPORT = "report.md"


@dataclass(frozen=True, repr=False)
class Analysis(Document):
    """What `kshot.analyze` returns. Print it for the tables; `to_dict()` is what `kshot analyze --json` prints."""

    title: str
    method: str
    protocol: Sequence[str]
    tables: Sequence[Table]
    conclusions: Sequence[str]
    cautions: Sequence[str]
    caption: str
    legend: str
    panels: Sequence[Panel]
    _data: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return deepcopy(self._data)

    def to_markdown(self, plot: str) -> str:
        """`plot` is the name of the picture's file."""
        return "\n\n".join(self._paragraphs(plot)) + "\n"

    def blocks(self) -> Iterator[Block]:
        yield from (Words(self.title, "bold"), Words("\n".join(self.protocol) + "\n"))
        yield from self.tables
        yield from (Words("\n".join(self.conclusions) + "\n"), Words(self.legend, "dim"))

    def _paragraphs(self, plot: str) -> Iterator[str]:
        command = self._data["command"]
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
        yield from (f"# {self.title}", self.method, _list(self.protocol), f"{fence}sh\n{command}\n{fence}")
        yield from ("## What this shows", _list(self.conclusions), f"![{self.caption}]({plot})", self.caption)
        yield from (escaped(self.legend), *map(markdown.table, self.tables))
        if self.cautions:
            yield from ("## Cautions", _list(self.cautions))


def _list(items: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(item)}" for item in items)


def files_of(out: Path, kind: str) -> dict[str, Ours]:
    """Those that may be replaced. The cells' names are not known before the work, so any folder may be one's."""
    runs = {path.relative_to(out).as_posix(): storage.is_run for path in out.glob(f"*/{storage.RUN}")}
    return {storage.RUN: storage.is_run, **runs, REPORT: unedited(), f"{kind}.png": _is_our_plot}


def _is_our_plot(path: Path) -> bool:
    return b"Software\0kshot" in path.read_bytes()


def write_analysis(
    out: Path, performances: Sequence[Performance], analysis: Analysis, shorten: Callable[[str], str]
) -> None:
    from kshot.analysis.plot import png

    data, cells, records = analysis.to_dict(), grouped(performances, lambda each: each.cell), []
    with claimed(out, files_of(out, data["analysis"])), writing(out, storage.NOTHING_IS_LOST):
        for (cell, own), folder in zip(cells.items(), _folders(map(shorten, cells)), strict=True):
            rows = {key: [row for row in data[key] if row["cell"] == cell] for key in ("results", "summaries")}
            names = storage.write_run(out / folder, [record for each in own for record in each.whole], rows)
            records += [f"{folder}/{name}" for name in names]
        storage.write_run(out, [], data, records)
        replace_file(out / (plot := f"{data['analysis']}.png"), png(analysis.panels))
        replace_file(out / REPORT, sealed(analysis.to_markdown(plot)))
    log.info("The report is %s. See a cell's rows with: kshot inspect %s", out / REPORT, out / folder)


def _folders(cells: Iterable[str]) -> list[str]:
    """Two cells may hold equal records, so each needs a name of its own, also where a file system ignores case."""
    names: list[str] = []
    for cell in cells:
        name = storage.file_name(cell) or "cell"
        names.append(f"{name}+{len(names) + 1}" if name.casefold() in map(str.casefold, names) else name)
    return names
