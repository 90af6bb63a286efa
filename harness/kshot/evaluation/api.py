"""`kshot.evaluate` and its kin: from what a user asks for to a checked grid, and to its run."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from kshot.data.task import Task
from kshot.errors import KshotError, log, noted_warnings
from kshot.evaluation.ceilings import Oracle, resolve_any
from kshot.evaluation.runner import forecast_grids, run_setups
from kshot.evaluation.setups import Setup, models_of, setups_of
from kshot.evaluation.trials import Grid
from kshot.lists import each_once, listed
from kshot.loading.tasks import TaskSpec, load_tasks
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.opening import with_model, with_models
from kshot.models.server.chat_apis import finding_chat_apis
from kshot.plugin import Retriever
from kshot.reporting.report import Forecast, Report
from kshot.results import facts
from kshot.selection.annotation import Stage
from kshot.selection.method import Method
from kshot.selection.registry import own_annotator, resolve_annotator
from kshot.selection.resources import OpenEncoders
from kshot.settings import ModelSettings, PromptSettings, Settings, whole_number

T = TypeVar("T")
Names = str | Path | Sequence[str | Path]
Named = TypeVar("Named", bound=Method[Any] | Oracle)


@finding_chat_apis
def evaluate(
    tasks: TaskSpec | Sequence[TaskSpec],
    retrievers: Any,
    *,
    model: Names | None = None,
    base_url: str | None = None,
    k: int = PromptSettings.k,
    limit: int | None = None,
    pool_size: int | None = None,
    seeds: int | Sequence[int] = 0,
    out: str | Path | None = None,
    **options: Any,
) -> Report:
    """Compare retrievers on tasks, as `kshot run` does. The first retriever is the baseline.

    >>> report = kshot.evaluate("trec", ["random", "bm25"], k=4, limit=200)
    >>> report.to_rows()[1]["difference"]  # what BM25 gains, from -1 to 1

    A task is a name, the path of a YAML file, or `Files`. A retriever is what `-r` takes, a class, or an instance.
    `model` is a hub id, a folder, or a name on the server at `base_url`. `limit` rows are evaluated, each with `k` of
    `pool_size` rows as demonstrations. `options` are the other flags of `kshot run`, with underscores. Several models
    or system prompts are compared too: `model` and `system` may be lists, and `models` lists models with their own
    settings. Records are written only if `out` names a folder.
    """
    setups = setups_of(options | {"model": model, "base_url": base_url, "k": k, "limit": limit, "pool_size": pool_size})
    grids = grids_of(tasks, retrievers, seeds, setups)
    return _with_their_models(setups, lambda models: run_setups(setups, grids, models, out))


@finding_chat_apis
def dry_run(
    tasks: TaskSpec | Sequence[TaskSpec],
    retrievers: Any,
    *,
    model: Names | None = None,
    k: int = PromptSettings.k,
    limit: int | None = None,
    seeds: int | Sequence[int] = 0,
    **options: Any,
) -> Forecast:
    """Check the data, select, and count what `evaluate` would compute. It loads no weights and sends nothing.

    >>> kshot.dry_run("trec", "bm25", limit=200).to_dict()["to_compute"]
    200
    """
    setups = setups_of(options | {"model": model, "k": k, "limit": limit})
    grids = grids_of(tasks, retrievers, seeds, setups)

    def forecast(models: Sequence[Model]) -> Forecast:
        return Forecast.total(
            [forecast_grids([grid], models[setup.model]) for setup, grid in zip(setups, grids, strict=True)]
        )

    return _with_their_models(setups, forecast, dry=True)


def _with_their_models(setups: Sequence[Setup], work: Callable[[list[Model]], T], dry: bool = False) -> T:
    return with_models(models_of(setups), work, Meter(setups[0].settings.model, dry))


def grids_of(tasks: Any, retrievers: Any, seeds: Any, setups: Sequence[Setup]) -> list[Grid]:
    """One for each setup. They share their tasks and encoders."""
    grid = checked_grid(tasks, retrievers, seeds, setups[0].settings)
    specs = dict(zip(grid.origins, listed(tasks), strict=True))
    return [
        replace(
            grid,
            settings=settings.prompt,
            origins={name: facts.origin(specs[name], settings, own.cautions) for name, own in grid.origins.items()},
        )
        for settings, *_ in setups
    ]


def load_model(model: str | Path | None = None, *, base_url: str | None = None, **options: Any) -> Model:
    """A language model, with `score` and `generate`. `options` are the model's flags of `kshot run`.

    >>> kshot.load_model("HuggingFaceTB/SmolLM2-135M").generate(["1, 2, 3,"], max_new_tokens=2)
    [' 4']
    """
    settings = Settings.of(options, model=model, base_url=base_url)
    if settings.model.processes > 1 or options.keys() - {field.name for field in fields(ModelSettings)}:
        raise KshotError("load_model runs in one process, and takes only options that concern the model.")
    if settings.model.base_url is not None:
        return with_model(settings.model, lambda served: served)

    from kshot.models.local import LocalModel

    local = LocalModel(settings.model)
    _ = local.engine
    return local


def checked_grid(tasks: Any, retrievers: Any, seeds: Any, settings: Settings) -> Grid:
    """Check and load everything that a user can get wrong, before any model is touched."""
    numbers = [whole_number("A seed", seed, 0) for seed in listed(seeds)]
    methods = checked_methods(retrievers)
    each_once("seed", numbers)
    with noted_warnings() as cautions:
        loaded = load_tasks(tasks, settings.data, trusted=settings.model.trust_remote_code)
    origins = {
        task.name: facts.origin(spec, settings, cautions) for task, spec in zip(loaded, listed(tasks), strict=True)
    }
    opened = OpenEncoders(settings.model.device, settings.model.trust_remote_code)
    grid = Grid(loaded, methods, numbers, settings.prompt, opened, origins=origins)
    return under_budget(grid, settings)


def checked_methods(retrievers: Any) -> list[Method[Retriever] | Oracle]:
    methods = numbered([resolve_any(spec) for spec in listed(retrievers)], listed(retrievers))
    each_once("retriever", [method.name for method in methods], "Give at least one with -r.")
    return methods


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
        replace(method, name=f"{method.name}#{names[: position + 1].count(method.name)}")
        if method.name in names[:position] and not isinstance(specs[position], str)
        else method
        for position, method in enumerate(methods)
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
