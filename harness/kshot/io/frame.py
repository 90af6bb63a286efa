"""Rows as a source holds them, each with the place that an error should name."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kshot.errors import KshotError, unknown


def fold(name: str) -> str:
    """A header or label without the differences in case, spacing and Unicode form that people do not mean."""
    visible = unicodedata.normalize("NFKC", name).replace("\u200b", "").replace("\ufeff", "")
    return " ".join(visible.split()).casefold()


def names_all(names: Iterable[str], wanted: Sequence[str]) -> bool:
    return bool(wanted) and set(map(fold, wanted)) <= set(map(fold, names))


def give_columns(count: int) -> str:
    """The flag for a table whose columns have no names, as an error shows it."""
    return f"`--columns {','.join('abcdefgh'[:count])}{',...' * (count > 8)}`"


class Faulty(str):
    """A spreadsheet's error, such as #DIV/0!. It may be copied, but not used."""


@dataclass(frozen=True)
class Frame:
    """`numbers[i]` is the line (or whatever `unit` says) on which `rows[i]` starts. A missing cell is None."""

    name: str
    columns: Sequence[str]
    rows: Sequence[Mapping[str, Any]]
    numbers: Sequence[int]
    unit: str = "line"
    advice: str = ""  # for someone who asks for a column that is not there
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column, what its numbers stand for

    def place(self, index: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[index]}"

    def column(self, name: str) -> str:
        """The header that `name` means: itself, or the only one that differs from it in case or spacing alone."""
        matches = [name] if name in self.columns else [each for each in self.columns if fold(each) == fold(name)]
        if len(matches) > 1:
            raise KshotError(f"{self.name}: the columns {matches} could all be {name!r}. Rename all but one.")
        if not matches:
            raise KshotError(f"{self.name}: {unknown('column', name, self.columns, self.advice)}")
        return matches[0]
