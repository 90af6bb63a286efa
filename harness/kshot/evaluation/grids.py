"""From what a user asks for to a grid of tasks, methods and seeds, with every mistake found on the way."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from kshot.data.load import load_tasks
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.evaluation.evaluator import Grid
from kshot.lists import each_once, listed
from kshot.plugin import Retriever
from kshot.results import facts
from kshot.selection.annotation import Stage
from kshot.selection.ceilings import Oracle, resolve_any
from kshot.selection.method import Method
from kshot.selection.registry import own_annotator, resolve_annotator
from kshot.selection.resources import OpenEncoders
from kshot.settings import Settings, whole_number

Named = TypeVar("Named", bound=Method[Any] | Oracle)


def checked_grid(tasks: Any, retrievers: Any, seeds: Any, settings: Settings) -> Grid:
    """Check and load everything that a user can get wrong, before any model is touched."""
    numbers = [whole_number("A seed", seed, 0) for seed in listed(seeds)]
    methods = numbered([resolve_any(spec) for spec in listed(retrievers)], listed(retrievers))
    each_once("seed", numbers)
    each_once("retriever", [method.name for method in methods], "Give at least one with -r.")
    loaded = load_tasks(tasks, settings.data, trusted=settings.model.trust_remote_code)
    origins = {task.name: facts.origin(spec, settings) for task, spec in zip(loaded, listed(tasks), strict=True)}
    opened = OpenEncoders(settings.model.device, settings.model.trust_remote_code)
    grid = Grid(loaded, methods, numbers, settings.prompt, opened, origins=origins)
    return under_budget(grid, settings)


def under_budget(grid: Grid, settings: Settings) -> Grid:
    """The grid with the annotation that `settings` ask for, if any."""
    stages = _stages(grid.methods, settings)
    for task in grid.tasks:
        _check_pool(task, settings.annotation.budget or 0)
    return replace(grid, stages=stages)


def numbered(methods: Sequence[Named], specs: Sequence[Any]) -> list[Named]:
    """Instances go by their class's name, so a second one of a class needs a number."""
    names = [method.name for method in methods]
    return [
        replace(method, name=f"{method.name}#{names[: at + 1].count(method.name)}")
        if method.name in names[:at] and not isinstance(specs[at], str)
        else method
        for at, method in enumerate(methods)
    ]


def _stages(methods: Sequence[Method[Retriever] | Oracle], settings: Settings) -> dict[str, Stage]:
    """Each method's annotator: the one named, or else the retriever's own, or else `random`."""
    named, budget, k = settings.annotation.annotator, settings.annotation.budget, settings.prompt.k
    if budget is None:
        return {}
    if k > budget:
        raise KshotError(f"k is {k}, but --budget labels only {budget} row(s). Lower -k, or raise --budget to {k}.")
    count = settings.annotation.draws or 1
    stage = partial(Stage, budget=budget, draws=range(1, count + 1) if count > 1 else [None])
    if named is not None:
        return dict.fromkeys((method.name for method in methods), stage(resolve_annotator(named)))
    stages = {
        method.name: stage(annotator, origin="own")
        for method in methods
        if isinstance(method, Method) and (annotator := own_annotator(method))
    }
    if rest := [method.name for method in methods if method.name not in stages]:
        log.info("For %s, the %d rows are drawn at random. --annotator names another way.", ", ".join(rest), budget)
        stages |= dict.fromkeys(rest, stage(resolve_annotator("random"), origin="default"))
    return stages


def _check_pool(task: Task, budget: int) -> None:
    if budget > len(task.pool):
        raise KshotError(
            f"--budget is {budget:,}, but the pool of {task.name} has only {len(task.pool):,} row(s). "
            "Lower it, give a larger pool, or leave it out to use every row."
        )
