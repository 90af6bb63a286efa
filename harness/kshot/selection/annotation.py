"""Asks an annotator which rows to label. It pays for each label that it reads, and nothing it answers is trusted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kshot.errors import KshotError
from kshot.io.hashing import digest
from kshot.plugin import Annotator, Context, Demo, Query
from kshot.selection.method import Method
from kshot.selection.retrieval import as_list, blamed_on, fault_in


@dataclass(frozen=True, eq=False)
class Stage:
    """The annotation before a retriever. Retrievers that hold the same Stage share its result."""

    annotator: Method[Annotator]
    budget: int
    origin: Literal["named", "own", "default"] = "named"
    draws: Sequence[int | None] = (None,)  # the samples of the pool to annotate; None is the whole pool


class Chosen(NamedTuple):
    positions: list[int]  # in the order chosen
    approximation: str | None


def drawn(pool: Sequence[Demo], budget: int, seed: int, draw: int | None) -> Sequence[Demo]:
    """A sample of the pool, in its order, whose size is midway between the budget and the whole.

    Halves of a pool differ from each other about as much as whole pools from the same source would.
    """
    if draw is None:
        return pool
    shuffled = sorted(range(len(pool)), key=lambda at: digest("draw", seed, draw, pool[at].id))
    return [pool[at] for at in sorted(shuffled[: (len(pool) + budget) // 2])]


def choose(
    stage: Stage, context: Context, rows: Sequence[Query], label_of: Callable[[int], str], known: Sequence[int] = ()
) -> Chosen:
    """`stage.budget` positions in `rows`, beside those `known`.

    Files are often sorted by label. So the annotator gets the rows in an order, and with ids, that follow from their
    text alone.
    """
    name = stage.annotator.name
    order = sorted(range(len(rows)), key=lambda at: digest(rows[at].text, rows[at].choices))
    items = [Query(f"item-{number}", rows[at].text, rows[at].choices) for number, at in enumerate(order, 1)]
    free = set(known)
    labels = _Labels(stage, items, lambda at: label_of(order[at]), [at for at, row in enumerate(order) if row in free])
    with blamed_on(name, "annotator"):
        annotator = stage.annotator.make()
        positions = as_list(annotator.choose(list(items), stage.budget, labels, context))
        approximation = getattr(annotator, "approximation", None)
    if fault := fault_in(positions, stage.budget, len(items)) or labels.settle(positions or []):
        raise KshotError(
            f"Annotator {name} returned {fault}. It must return exactly {stage.budget} different whole numbers from 0 "
            f"to {len(items) - 1}: all that it bought, and none of `labels.known`."
        )
    return Chosen([order[at] for at in positions or ()], str(approximation) if approximation else None)


class _Labels:
    def __init__(self, stage: Stage, items: Sequence[Query], label_of: Callable[[int], str], known: list[int]) -> None:
        self._name, self._budget = stage.annotator.name, stage.budget
        self._items, self._label_of, self._known = items, label_of, frozenset(known)
        self._bought: set[int] = set()

    @property
    def known(self) -> list[int]:
        return sorted(self._known)

    def buy(self, positions: Sequence[int]) -> list[Demo]:
        wanted = as_list(positions)
        if fault := fault_in(wanted, len(self._items), len(self._items)):
            raise KshotError(
                f"Annotator {self._name} asked for the labels of {fault}. "
                f"`buy` takes different whole numbers from 0 to {len(self._items) - 1}."
            )
        assert wanted is not None
        bought = self._bought | (set(wanted) - self._known)
        if len(bought) > self._budget:
            raise KshotError(
                f"Annotator {self._name} asked for {len(bought):,} labels, and the budget is {self._budget:,}. "
                "It may buy only those of the rows that it chooses."
            )
        self._bought = bought
        return [
            Demo(self._items[at].id, self._items[at].text, self._label_of(at), self._items[at].choices) for at in wanted
        ]

    def settle(self, chosen: Sequence[int]) -> str | None:
        """Spend the rest of the budget on `chosen`, or say what is wrong with it."""
        if len(chosen) < self._budget:
            return f"only {len(chosen)} positions"
        if again := self._known.intersection(chosen):
            return f"the position {min(again)}, which is labelled already"
        if dropped := self._bought.difference(chosen):
            return f"a list without the position {min(dropped)}, whose label it read"
        self._bought = set(chosen)
        return None
