"""kshot.evaluate, kshot.dry_run and kshot.load_model"""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any

from kshot.data.load import TaskSpec
from kshot.errors import KshotError
from kshot.evaluation.grids import checked_grid
from kshot.evaluation.runner import forecast_grids, run_grids
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.opening import with_model
from kshot.reporting.forecast import Forecast
from kshot.reporting.report import Report
from kshot.settings import ModelSettings, Settings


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
    return with_model(settings.model, partial(forecast_grids, [grid]), Meter(settings.model, dry=True))


def load_model(model: str | Path | None = None, **options: Any) -> Model:
    """A language model, with `score` and `generate`. `options` are the model's options of `kshot run`."""
    settings = Settings.of({"model": model, **options})
    if settings.model.processes > 1 or options.keys() - {field.name for field in fields(ModelSettings)}:
        raise KshotError("load_model runs in one process, and takes only options that concern the model.")
    if settings.model.base_url is not None:
        return with_model(settings.model, lambda served: served)

    from kshot.models.local import LocalModel

    local = LocalModel(settings.model)
    _ = local.engine
    return local
