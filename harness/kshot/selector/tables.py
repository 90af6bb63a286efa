"""A file's rows as a selector's inputs, or as rows for its pool."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kshot.data import cells
from kshot.errors import KshotError
from kshot.io.frame import fold
from kshot.io.read import read_table
from kshot.lists import listed
from kshot.plugin import Demo, Query
from kshot.selector import inputs
from kshot.selector.selector import Selector

Columns = str | Sequence[str]

_USUAL_INPUTS, _USUAL_TARGETS = ("text", "input"), ("label", "target", "answer", "output")


class Sheet:
    """Columns that are not named are the selector's own or, if it has none, those with a usual name."""

    def __init__(
        self,
        selector: Selector,
        file: str | Path,
        input: Columns = (),
        target: str | None = None,
        labelled: bool = False,
        columns: Sequence[str] | None = None,
        encoding: str | None = None,
    ) -> None:
        self._recipe, self._own = selector.recipe, selector.columns
        self._labels = {demo.target for demo in selector.pool} if self._recipe.labelled else set()
        names = listed(input) or list(self._own)
        target = target or (self._recipe.columns.target if self._recipe.columns and labelled else None)
        headers = [name.strip() for part in listed(columns or ()) for name in part.split(",")]
        wanted = [*names, *filter(None, [target])]
        self.table = read_table(Path(file).expanduser(), wanted, columns=headers or None, encoding=encoding)
        if not self.table.rows:
            raise KshotError(f"{self.table.name} has a header but no rows. Add at least one.")
        self._inputs = [self.table.column(name) for name in names] or [self._usual(_USUAL_INPUTS, "--input")]
        if len(self._inputs) != max(1, len(self._own)):
            expected = f"{len(self._own)} column(s), as {', '.join(self._own)}" if self._own else "one column"
            raise KshotError(f"This selector reads {expected}. Give --input once for each, in that order.")
        if labelled:
            self._target = self.table.column(target) if target else self._usual(_USUAL_TARGETS, "--target")
            if self._target in self._inputs:
                raise KshotError(f"--input and --target both name {self._target!r}. Name each column once.")

    def input(self, row: int) -> Query | None:
        """None where the row has no input."""
        found = self.table.rows[row]
        with self._at(row):
            if not any(texts := [cells.text(found[name]) for name in self._inputs]):
                return None
            options = (
                {"choices": cells.texts(found["choices"])} if "choices" in found and not self._recipe.choices else {}
            )
            return inputs.query(
                self._recipe, dict(zip(self._own, texts, strict=True)) | options if self._own else texts[0]
            )

    def demos(self) -> list[Demo]:
        """Each with its place in the file as its id, and its answer as the selector spells it."""
        demos, recipe = [], self._recipe
        known = cells.Lookup({label: label for label in self._labels})
        for row, found in enumerate(self.table.rows):
            query = self.input(row)
            with self._at(row):
                if query is None:
                    raise cells.CellError(f"column {self._inputs[0]!r} is empty. Fill it in or remove the row")
                if recipe.task.answers not in ("set", "json"):
                    target: Any = cells.required(found, self._target)
                    target = known[target] if target in known else target  # noqa: SIM401 (it is no dictionary)
                elif recipe.task.answers == "set":
                    target = cells.structure(found[self._target]) or cells.text(found[self._target] or "")
                else:
                    target = cells.structure(found[self._target]) or found[self._target]
                demos.append(inputs.demo(recipe, (query, target), self.table.place(row)))
            recipe = recipe.with_labels_of(demos[-1:])
        return demos

    def _usual(self, names: Sequence[str], flag: str) -> str:
        found = [column for column in self.table.columns if fold(column) in names] or list(self.table.columns)
        if len(found) != 1:
            raise KshotError(
                f"{self.table.name} has the columns {', '.join(self.table.columns)}. Name one with {flag}."
            )
        return found[0]

    @contextmanager
    def _at(self, row: int) -> Iterator[None]:
        try:
            yield
        except (KshotError, cells.CellError) as error:
            raise KshotError(f"{self.table.place(row)}: {str(error).removesuffix('.')}.") from None
