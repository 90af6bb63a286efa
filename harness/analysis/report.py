"""A finished analysis, for the terminal, as Markdown or as JSON."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from rich.console import RenderableType

from kshot import markdown, terminal
from kshot.analysis.findings import Table
from kshot.markdown import escaped
from kshot.results.figures import SIGNIFICANT
from kshot.terminal import plain


@dataclass(frozen=True)
class Analysis:
    """What `kshot.analyze` returns. Print it for the tables; `to_dict()` is what `kshot analyze --json` prints."""

    title: str
    method: str = field(repr=False)
    protocol: Sequence[str] = field(repr=False)
    tables: Sequence[Table] = field(repr=False)
    conclusions: Sequence[str] = field(repr=False)
    cautions: Sequence[str] = field(repr=False)
    caption: str = field(repr=False)
    _data: dict[str, Any] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return deepcopy(self._data)

    def to_markdown(self, plot: str) -> str:
        """`plot` is the name of the picture's file."""
        return "\n\n".join(self._blocks(plot)) + "\n"

    def __rich_console__(self, *_: object) -> Iterator[RenderableType]:
        yield from (plain(self.title, "bold"), plain("\n".join(self.protocol) + "\n"))
        for table in self.tables:
            yield from (plain(table.title, "bold"), _for_the_terminal(table))
            yield from (plain(table.note, "dim"), "") if table.note else ("",)
        yield from (plain("\n".join(self.conclusions) + "\n"), plain(self._legend(), "dim"))

    def __str__(self) -> str:
        return terminal.as_text(self)

    def _blocks(self, plot: str) -> Iterator[str]:
        command = self._data["command"]
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
        yield from (f"# {self.title}", self.method, _list(self.protocol), f"{fence}sh\n{command}\n{fence}")
        yield from ("## What this shows", _list(self.conclusions), f"![{self.caption}]({plot})", self.caption)
        yield self._legend()
        for table in self.tables:
            yield f"## {escaped(table.title)}"
            names = table.numeric_from
            rows = ([*map(escaped, row[:names]), *row[names:]] for row in table.rows)
            yield markdown.table([escaped(header) for header in table.headers], rows, names)
            if table.note:
                yield table.note
        if self.cautions:
            yield from ("## Cautions", _list(self.cautions))

    def _legend(self) -> str:
        text = "Scores are out of 100. Their 95% intervals cover the choice of rows, but not that of pool or seeds."
        if count := len(self._data["comparisons"]):
            correction = f", with Holm's correction for {count} comparisons" if count > 1 else ""
            text += f" p: paired by row{correction}. Significant means p < {SIGNIFICANT}."
        return text


def _list(items: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(item)}" for item in items)


def _for_the_terminal(table: Table) -> RenderableType:
    shown = terminal.table(*table.headers, numeric=True)
    for column in shown.columns[: table.numeric_from]:
        column.justify = "left"
    for row in table.rows:
        shown.add_row(*map(plain, row))
    return shown
