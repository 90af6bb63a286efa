"""The functions that users call, and that the command line calls for them."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from kshot import evaluator
from kshot.annotation import Stage
from kshot.ceilings import Oracle, resolve_any
from kshot.data.load import load_task
from kshot.data.own import Files, load_files
from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.evaluator import Grid
from kshot.lending import Shelf
from kshot.models.base import Generation, Model, Scoring
from kshot.models.cache import CachedModel
from kshot.plugins import Method, own_annotator, resolve_annotator
from kshot.protocol import Retriever
from kshot.results import cautions, facts, storage
from kshot.results.comparison import compare_task, with_holm
from kshot.results.forecast import Forecast, TaskForecast
from kshot.results.report import Report
from kshot.settings import DEFAULT_MODEL, DataSettings, ModelSettings, Settings, whole_number

T = TypeVar("T")
Named = TypeVar("Named", bound=Method[Any] | Oracle)
TaskSpec = str | Path | Files


def evaluate(
    tasks: TaskSpec | Sequence[TaskSpec],
    retrievers: Any,
    *,
    seeds: int | Sequence[int] = 0,
    out: str | Path | None = None,
    **options: Any,
) -> Report:
    """Compare retrievers on tasks, as `kshot run` does. The first retriever is the baseline.

    A task is a name, the path of a YAML file, or `Files`. A retriever is what `-r` takes, a class, or an instance.
    `options` are those of `kshot run`, with underscores: `model`, `k`, `limit`, `pool_size` and so on. An
    `annotator` is given as a retriever is. Records are written only if `out` names a folder.
    """
    settings = Settings.of(options)
    grid = checked_grid(tasks, retrievers, seeds, settings)
    return with_model(settings.model, partial(run_grids, [grid], out, {}))


def dry_run(
    tasks: TaskSpec | Sequence[TaskSpec], retrievers: Any, *, seeds: int | Sequence[int] = 0, **options: Any
) -> Forecast:
    """Check the data, select, and count what `evaluate` would compute, without loading the model's weights."""
    settings = Settings.of(options)
    grid = checked_grid(tasks, retrievers, seeds, settings)
    return with_model(settings.model, partial(forecast_grids, [grid]))


def load_model(model: str | Path = DEFAULT_MODEL, **options: Any) -> Model:
    """A language model, with `score` and `generate`. `options` are the model's options of `kshot run`."""
    settings = Settings.of({"model": model, **options})
    if settings != Settings.of({})._replace(model=replace(settings.model, processes=1)):
        raise KshotError("load_model runs in one process, and takes only options that concern the model.")
    if settings.model.base_url is not None:
        return with_model(settings.model, lambda served: served)

    from kshot.models.local import LocalModel

    local = LocalModel(settings.model)
    _ = local.engine
    return local


def run_grids(grids: Sequence[Grid], out: str | Path | None, noted: Mapping[str, Any], model: Model) -> Report:
    """One report of them all. `noted` goes into run.json beside it."""
    folder = None if out is None else Path(out).expanduser()
    if folder:
        storage.check_writable(folder)
    trials = _plan(grids, model)
    spent = evaluator.spent_on_choosing(trials)
    answers = CachedModel(model, spent).answer(evaluator.requests(trials))
    records = [evaluator.judge(trial, answers, model) for trial in trials]
    _warn(caution for record in records for caution in cautions.about_record(record))
    entries = [
        compare_task([record for record in records if record.result.task.name == name], metrics)
        for name, metrics in {task.name: task.metrics for grid in grids for task in grid.tasks}.items()
    ]
    report = Report(with_holm(entries), spent.computed, spent.cached)
    spent.log_requests()
    if folder:
        storage.write_run(folder, records, {**noted, **report.to_dict()})
        log.info("See the rows with: kshot inspect %s", folder)
    return report


def forecast_grids(grids: Sequence[Grid], model: Model) -> Forecast:
    return forecast(_plan(grids, model, dry=True), model)


def forecast(trials: Sequence[evaluator.Trial], model: Model) -> Forecast:
    cached, missing = CachedModel(model).look_up(evaluator.requests(trials))
    tasks = []
    for name, trial in {trial.task.name: trial for trial in trials}.items():
        request = trial.built[0].requests[0]
        example = model.tokenizer.render(request.prompt), list(request.choices if isinstance(request, Scoring) else ())
        sizes = trial.task_facts.rows, trial.task_facts.pool_size
        tasks.append(TaskForecast(name, *sizes, trial.method.retriever, *example, trial.protocol.budget))
    to_write = sum(request.max_new_tokens for request in missing if isinstance(request, Generation))
    in_cache = len(cached) + evaluator.spent_on_choosing(trials).cached
    return Forecast(tasks, len(missing), in_cache, model.tokens_to_compute(missing), to_write)


def _plan(grids: Sequence[Grid], model: Model, dry: bool = False) -> list[evaluator.Trial]:
    _warn(caution for grid in grids for task in grid.tasks for caution in cautions.about_task(task, grid.settings))
    trials = [trial for grid in grids for trial in evaluator.plan(grid, model, dry)]
    _warn(caution for trial in trials for caution in cautions.about_method(trial.task.name, trial.method))
    return trials


def _warn(messages: Iterable[str]) -> None:
    for message in dict.fromkeys(messages):
        log.warning("%s", message)


def checked_grid(tasks: Any, retrievers: Any, seeds: Any, settings: Settings) -> Grid:
    """Check and load everything that a user can get wrong, before any model is touched."""
    numbers = [whole_number("A seed", seed, 0) for seed in listed(seeds)]
    methods = numbered([resolve_any(spec) for spec in listed(retrievers)], listed(retrievers))
    each_once("seed", numbers)
    each_once("retriever", [method.name for method in methods])
    loaded = load_tasks(tasks, settings.data)
    origins = {task.name: facts.origin(spec, settings) for task, spec in zip(loaded, listed(tasks), strict=True)}
    grid = Grid(loaded, methods, numbers, settings.prompt, Shelf(settings.model.device), origins=origins)
    return under_budget(grid, settings)


def under_budget(grid: Grid, settings: Settings) -> Grid:
    """The grid with the annotation that `settings` ask for, if any."""
    stages = _stages(grid.methods, settings)
    for task in grid.tasks:
        _check_pool(task, settings.annotation.budget or 0)
    return replace(grid, stages=stages)


def load_tasks(specs: Any, settings: DataSettings) -> list[Task]:
    tasks = [
        load_files(spec, settings) if isinstance(spec, Files) else load_task(os.fspath(spec), settings)
        for spec in listed(specs)
    ]
    each_once("task", [task.name for task in tasks])
    return tasks


def _stages(methods: Sequence[Method[Retriever] | Oracle], settings: Settings) -> dict[str, Stage]:
    """Each method's annotator: the one named, or else the retriever's own, or else `random`."""
    named, budget, k = settings.annotation.annotator, settings.annotation.budget, settings.prompt.k
    if budget is None:
        return {}
    if k > budget:
        raise KshotError(f"k is {k}, but --budget labels only {budget} row(s). Lower -k, or raise --budget to {k}.")
    if named is not None:
        return dict.fromkeys((method.name for method in methods), Stage(resolve_annotator(named), budget))
    stages = {
        method.name: Stage(annotator, budget, "own")
        for method in methods
        if isinstance(method, Method) and (annotator := own_annotator(method))
    }
    if rest := [method.name for method in methods if method.name not in stages]:
        log.info("For %s, the %d rows are drawn at random. --annotator names another way.", ", ".join(rest), budget)
        stages |= dict.fromkeys(rest, Stage(resolve_annotator("random"), budget, "default"))
    return stages


def _check_pool(task: Task, budget: int) -> None:
    if budget > len(task.pool):
        raise KshotError(
            f"--budget is {budget:,}, but the pool of {task.name} has only {len(task.pool):,} row(s). "
            "Lower it, give a larger pool, or leave it out to use every row."
        )


def listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | range) else [values]


def numbered(methods: Sequence[Named], specs: Sequence[Any]) -> list[Named]:
    """Instances go by their class's name, so a second one of a class needs a number."""
    names = [method.name for method in methods]
    return [
        replace(method, name=f"{method.name}#{names[: at + 1].count(method.name)}")
        if method.name in names[:at] and not isinstance(specs[at], str)
        else method
        for at, method in enumerate(methods)
    ]


def each_once(kind: str, names: Sequence[object]) -> None:
    if not names:
        raise KshotError(f"There is no {kind} to run. Give at least one{' with -r' * (kind == 'retriever')}.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise KshotError(f"The {kind} {name} is given {count} times. Give it once.")


def with_model(settings: ModelSettings, work: Callable[[Model], T]) -> T:
    """Each kind of model is imported only here, so that a server's user never waits for torch."""
    if settings.base_url is not None:
        from kshot.models.server.model import ServerModel

        return work(ServerModel(settings))

    from kshot.models.launch import with_local_model

    return with_local_model(settings, work)
