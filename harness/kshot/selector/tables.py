"""A file's rows as a selector's inputs, or as rows for its pool."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from kshot.data import cells
from kshot.data.shapes import as_text, class_named, conversation_in, flagged, numpy_list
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
        self.table = read_table(
            Path(file).expanduser(), wanted, columns=headers or None, encoding=encoding, whole_chats=True
        )
        if not self.table.rows:
            raise KshotError(f"{self.table.name} has a header but no rows. Add at least one.")
        self._inputs = [self.table.column(name) for name in names] or [self._usual(_USUAL_INPUTS, "--input")]
        if len(self._inputs) != max(1, len(self._own)):
            expected = f"{len(self._own)} column(s), as {', '.join(self._own)}" if self._own else "one column"
            raise KshotError(f"This selector reads {expected}. Give --input once for each, in that order.")
        own = self._recipe.columns.rationale if self._recipe.columns else None
        self._rationale = next((column for column in self.table.columns if own and fold(column) == fold(own)), "")
        if labelled:
            self._target = self.table.column(target) if target else self._usual(_USUAL_TARGETS, "--target")
            if self._target in self._inputs:
                raise KshotError(f"--input and --target both name {self._target!r}. Name each column once.")

    def input(self, row: int) -> Query | None:
        """None where the row has no input."""
        found = self.table.rows[row]
        with self._at(row):
            if not self._inputs[1:] and (turns := conversation_in(found[self._inputs[0]])):
                return inputs.query(self._recipe, {"messages": turns, "tools": found.get("tools")})
            if not any(texts := [as_text(found[name]) for name in self._inputs]):
                return None
            if self._recipe.template.conversation:
                return inputs.query(self._recipe, {"messages": texts[0], "tools": found.get("tools")})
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
                target = self._answer(found[self._target], known)
                new = inputs.demo(recipe, (query, target), self.table.place(row))
                demos.append(replace(new, rationale=cells.text(found.get(self._rationale))))
            recipe = recipe.with_labels_of(demos[-1:])
        return demos

    def _answer(self, cell: Any, known: cells.Lookup[str]) -> Any:
        names, answers = dict(enumerate(self.table.classes.get(self._target, ()))), self._recipe.task.answers
        if names:
            cell = class_named(cell, names)
        if answers == "set":
            labels = flagged(cell)
            return labels if labels is not None else cells.structure(numpy_list(cell)) or cells.text(cell or "")
        if answers in ("json", "call"):
            return cells.structure(cell) or cell
        text = cells.required({self._target: cell}, self._target)
        return known[text] if text in known else cell if self._own and isinstance(cell, str) else text

    def _usual(self, names: Sequence[str], flag: str) -> str:
        found = [column for column in self.table.columns if fold(column) in names] or list(self.table.columns)
        if len(found) != 1 or (names == _USUAL_INPUTS and fold(found[0]) in _USUAL_TARGETS):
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
