"""What every report is made of: words, tables and plots as plain values. No writer ever reads text as markup."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

if TYPE_CHECKING:  # `kshot --help` must not wait for SciPy
    from kshot.stats.statistics import Estimate

Style = Literal["", "bold", "dim", "green", "red", "yellow"]

_CELL_CHARACTERS = 160


class Words(NamedTuple):
    text: str
    style: Style = ""
    link: str = ""  # a relative path, for the writers that have links
    share: float | None = None  # from 0 to 1, for the writers that can draw it


Cell = str | Words


class Table(NamedTuple):
    """The columns from `numeric_from` on hold figures, and align right."""

    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numeric_from: int = 1
    title: str = ""
    note: str = ""

    @classmethod
    def of(
        cls, rows: Sequence[Mapping[str, Cell]], numeric_from: int | None = 1, title: str = "", note: str = ""
    ) -> Self:
        """From each row's cells by header. With None, no column holds figures."""
        headers = list(dict.fromkeys(header for row in rows for header in row))
        cells = [[row.get(header, "") for header in headers] for row in rows]
        return cls(headers, cells, len(headers) if numeric_from is None else numeric_from, title, note)


Block = Words | Table


def words(cell: Cell) -> Words:
    return cell if isinstance(cell, Words) else Words(cell)


def shortened(text: str) -> str:
    return text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "…"


class Mark(NamedTuple):
    """A score with its interval. `draws` are single scores to show faintly beside it."""

    at: float | str
    estimate: "Estimate"
    draws: Sequence[float] = ()


class Panel(NamedTuple):
    """With `along`, the name of a quantity, a series is a curve over it. Without, each mark's `at` names a row."""

    title: str
    measure: str
    series: Mapping[str, Sequence[Mark]]
    along: str | None = None
    ticks: Sequence[float] = ()
    zero_line: bool = False
