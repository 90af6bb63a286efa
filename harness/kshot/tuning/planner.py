"""Makes the prompts of a point of the grid when it is first wanted. A retriever selects once for all its points."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.evaluation.controls import Controls
from kshot.evaluation.setups import Setup
from kshot.evaluation.trials import Grid, Trial, plan, rebuilt
from kshot.models.base import Answered, Model, Request
from kshot.selection.method import Method
from kshot.selection.scorer import Withheld
from kshot.tuning.grid import Point


class Planner:
    """For the rows of one task. `grids` has a grid for each setup, and `most` is the largest k that is expected."""

    def __init__(
        self, task: Task, setups: Sequence[Setup], grids: Sequence[Grid], models: Sequence[Model], most: int = 0
    ) -> None:
        self.task, self._models, self._most = task, models, most
        self._grids = {(setup.model, setup.system): grid for setup, grid in zip(setups, grids, strict=True)}
        self._methods = {method.name: method for method in grids[0].methods}
        self._selected: dict[tuple[str, int], Trial] = {}
        self._trials: dict[Point, Trial] = {}

    @property
    def controls(self) -> Controls:
        """All trials share one, so that a classifier is fitted once."""
        return next(iter(self._selected.values())).controls

    def trial(self, point: Point) -> Trial:
        if point not in self._trials:
            grid, selected = self._grids[point.model, point.system], self._selection(point)
            shortlist = grid.settings.shortlist or point.shortlist
            ranked = [demos[: point.k] for demos in selected.ranked]
            trial = replace(selected, ranked=ranked, origin=grid.origins[self.task.name], controls=self.controls)
            settings = replace(grid.settings, k=point.k, shortlist=shortlist)
            self._trials[point] = rebuilt(trial, self._models[point.model], settings)
        return self._trials[point]

    def _selection(self, point: Point) -> Trial:
        method = self._methods[point.retriever]
        nested = isinstance(method, Method) and method.trait("nested")
        k = max(point.k, self._most) if nested and point.k else point.k
        if (method.name, k) not in self._selected:
            if k and method.name not in {name for name, _ in self._selected}:
                log.info("Selecting with %s.", method.name)
            grid = self._grids[0, 0]
            grid = replace(grid, tasks=[self.task], methods=[method], settings=replace(grid.settings, k=k))
            (trial,) = plan(grid, _Absent(self._models[0], method.name))
            if trial.selection.tokens:  # the cache had its answers
                raise _cannot_ship(method.name)
            self._selected[method.name, k] = trial
        return self._selected[method.name, k]


class _Absent(Withheld):
    """The model, as a retriever in a selector meets it."""

    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        raise _cannot_ship(self._asker)


def _cannot_ship(retriever: str) -> KshotError:
    return KshotError(
        f"{retriever} asks the model in order to choose, so no selector can ship it. Leave it out, and compare it "
        "with `kshot analyze quantity`."
    )
