"""`kshot.tune`"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from kshot.data.load import TaskSpec
from kshot.errors import KshotError
from kshot.evaluation.grids import checked_grid
from kshot.lists import each_once, listed
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.opening import with_model
from kshot.selector.method import shippable
from kshot.settings import AnnotationSettings, Settings, whole_number
from kshot.tuning import field, folder
from kshot.tuning.outlook import Outlook
from kshot.tuning.report import Tuning
from kshot.tuning.rows import ROWS, divide, is_one_sample
from kshot.tuning.tuner import Tuner


def tune(
    task: TaskSpec | Sequence[TaskSpec],
    retrievers: Any = (),
    *,
    k: int | Sequence[int] = (),
    tolerance: float = 1.0,
    seed: int = 0,
    out: str | Path | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Tuning | Outlook:
    """Choose the retriever and k to ship, or no model at all, and measure that choice, as `kshot tune` does.

    The cheapest candidate within `tolerance` points of the best is chosen. Zero-shot, a fixed set and the model-free
    options race beside `retrievers`. The other arguments are those of `evaluate`. The selector, the report and the
    records are written only if `out` names a folder. With `dry_run` no model is asked, and the result counts the work.
    """
    ks, given = _values_of_k(k), listed(retrievers)
    settings = Settings.of({**options, "limit": ROWS if options.get("limit") is None else options["limit"]})
    target = None if out is None or dry_run else Path(out).expanduser()
    _check(task, tolerance, settings)
    if target:
        folder.check(target, given)

    grid = checked_grid(task, given or field.ZERO_SHOT, whole_number("The seed", seed, 0), settings)
    (loaded,) = grid.tasks
    names = [shippable(spec) and method.name for spec, method in zip(given, grid.methods, strict=False)]
    further = [field.ZERO_SHOT, *([] if given else field.default_retrievers(loaded)), field.FIXED]
    methods = [*grid.methods[: len(given)], *(shippable(name) for name in further if name not in names)]
    borrow = is_one_sample(listed(task)[0]) and not settings.prompt.allow_overlap
    rows = divide(loaded, settings.data.limit or ROWS, borrow)

    def work(model: Model) -> Tuning | Outlook:
        tuner = Tuner(replace(grid, methods=methods), rows, ks, tolerance / 100, settings.model, model)
        if dry_run:
            return tuner.outlook()
        tuned = tuner.tune()
        if target:
            folder.write(target, tuned, loaded, settings.model)
        return Tuning(tuned.stored)

    return with_model(settings.model, work, Meter(settings.model, dry_run))


def _values_of_k(k: int | Sequence[int]) -> list[int]:
    """Zero-shot always races, so 0 adds nothing."""
    ks = [whole_number("k", each, 0) for each in listed(k)] or list(field.KS)
    each_once("k", ks)
    if ks == [0]:
        raise KshotError("Zero-shot always races, and -k 0 gives it no rival. Add a k of 1 or more.")
    return [each for each in ks if each]


def _check(task: TaskSpec | Sequence[TaskSpec], tolerance: object, settings: Settings) -> None:
    if len(listed(task)) != 1:
        raise KshotError("A tuning chooses for one task. Give one, and tune each of the others by itself.")
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= 100:
        raise KshotError(f"--tolerance is {tolerance!r}. Give a number of points, from 0 to 100.")
    if settings.annotation != AnnotationSettings():
        raise KshotError("A tuning takes the pool as labelled. To compare budgets, use `kshot analyze budget`.")
