"""`kshot.tune`: checks what was asked for, has it tuned, and writes the folder.

The folder has the held-out rows as an ordinary run, and beside it tuning.json, the selector and the page.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from kshot.errors import KshotError, log
from kshot.evaluation.api import checked_grid
from kshot.exporting import selector_of
from kshot.io.atomic import writing
from kshot.io.folder import check_folder, claimed, json_with, unedited
from kshot.lists import each_once, listed
from kshot.loading.tasks import TaskSpec
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.opening import with_model
from kshot.page.document import write_page
from kshot.reporting.report import Report
from kshot.results import storage
from kshot.selection.registry import file_of, resolve
from kshot.selector.bundle import check_nothing_is_lost
from kshot.settings import AnnotationSettings, ModelSettings, Settings, whole_number
from kshot.tuning.candidates import FIXED, KS, ZERO_SHOT, default_retrievers
from kshot.tuning.report import Tuning, TuningForecast, contents
from kshot.tuning.rows import ROWS, divide, is_one_sample
from kshot.tuning.tuner import Tuned, Tuner

_SELECTOR, _PAGE = "selector", "report.html"
_FILES = {storage.RUN: storage.is_run, storage.TUNING: json_with("choice", "candidates"), _PAGE: unedited()}


def tune(
    task: TaskSpec | Sequence[TaskSpec],
    retrievers: Any = (),
    *,
    model: str | Path | None = None,
    base_url: str | None = None,
    k: int | Sequence[int] = (),
    limit: int | None = None,
    tolerance: float = 1.0,
    seed: int = 0,
    out: str | Path | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Tuning | TuningForecast:
    """Choose the retriever and k to ship, or no model at all, and measure that choice, as `kshot tune` does.

    >>> tuning = kshot.tune(kshot.Files("tickets.csv", input="text", target="label"), out="tuned")
    >>> tuning.to_dict()["verdict"][0]  # "Ship fitted with k = 4."

    The cheapest candidate within `tolerance` points of the best is chosen, on at most `limit` rows. Zero-shot, a fixed
    set and the model-free options race beside `retrievers`. The other arguments are those of `evaluate`. The selector,
    the report and the records are written only if `out` names a folder. With `dry_run` nothing is asked of a model,
    and the result counts the work.
    """
    ks, given, limit = _values_of_k(k), listed(retrievers), ROWS if limit is None else limit
    settings = Settings.of(options, model=model, base_url=base_url, limit=limit)
    folder = None if out is None or dry_run else Path(out).expanduser()
    _check(task, tolerance, settings)
    if folder:
        _check_folder(folder, given)

    grid = checked_grid(task, given or ZERO_SHOT, whole_number("The seed", seed, 0), settings)
    (loaded,) = grid.tasks
    for spec in given:
        resolve(spec)  # which refuses a ceiling
    named = list(grid.methods[: len(given)])
    further = [ZERO_SHOT, *([] if given else default_retrievers(loaded)), FIXED]
    methods = [*named, *(resolve(name) for name in further if name not in {method.name for method in named})]
    rows = divide(loaded, limit, borrow=is_one_sample(listed(task)[0]) and not settings.prompt.allow_overlap)

    def work(opened: Model) -> Tuning | TuningForecast:
        tuner = Tuner(replace(grid, methods=methods), rows, ks, tolerance / 100, opened)
        if dry_run:
            return tuner.forecast()
        tuned = tuner.tune()
        if folder:
            _write(folder, tuned, settings.model)
        return Tuning(tuned.stored)

    return with_model(settings.model, work, Meter(settings.model, dry_run))


def _values_of_k(k: int | Sequence[int]) -> list[int]:
    """Zero-shot always races, so 0 adds nothing."""
    ks = [whole_number("k", value, 0) for value in listed(k)] or list(KS)
    each_once("k", ks)
    if ks == [0]:
        raise KshotError("Zero-shot always races, and -k 0 gives it no rival. Add a k of 1 or more.")
    return [value for value in ks if value]


def _check(task: TaskSpec | Sequence[TaskSpec], tolerance: object, settings: Settings) -> None:
    if len(listed(task)) != 1:
        raise KshotError("A tuning chooses for one task. Give one, and tune each of the others by itself.")
    if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 <= float(tolerance) <= 100:
        raise KshotError(f"--tolerance is {tolerance!r}. Give a number of points, from 0 to 100.")
    if settings.annotation != AnnotationSettings():
        raise KshotError("A tuning takes the pool as labelled. To compare budgets, use `kshot analyze budget`.")


def _check_folder(out: Path, retrievers: Sequence[object]) -> None:
    if not all(isinstance(retriever, str) for retriever in retrievers):
        raise KshotError(
            "A selector's folder cannot hold a retriever that is given as a class or an instance. "
            'Give it as "./file.py:Class:option=value", or leave out `out`.'
        )
    check_folder(out, _FILES)
    check_nothing_is_lost(out / _SELECTOR)


def _write(out: Path, tuned: Tuned, model: ModelSettings) -> None:
    stored, choice = tuned.stored, tuned.choice
    records = [record for performance in tuned.performances for record in performance.whole]
    own = [
        record
        for record in records
        if (record.result.method, record.result.protocol.k) == (choice.trial.method, choice.pipeline.prompt.k)
    ]
    record = (own or records)[-1]
    pipeline = choice.pipeline.model_copy(update={"model": record.result.pipeline.model})
    settings = ModelSettings(
        device="cpu" if model.device == "cpu" else "auto", trust_remote_code=model.trust_remote_code
    )
    selector = selector_of(pipeline, choice.trial.method, choice.trial.task, record, settings)
    report = Report(tuned.performances, {str(name): count for name, count in stored.requests.items()})
    with claimed(out, _FILES), writing(out, storage.NOTHING_IS_LOST):
        selector.save(out / _SELECTOR)
        names = storage.write_run(out, records, report.to_dict())
        storage.write_json(out / storage.TUNING, stored.model_copy(update={"records": names}).model_dump())
        if page := contents(out, trust_code=True):  # no code but what it has just run
            write_page(out / _PAGE, page)
    trust = ", trust_code=True" if file_of(pipeline.retriever) else ""
    call = ".prompt(text)" if pipeline.needs_model else ".predict([text])"
    log.info(f"The report is {out / _PAGE}.")
    log.info(f"Use the choice with: kshot.Selector.load({str(out / _SELECTOR)!r}{trust}){call}")
