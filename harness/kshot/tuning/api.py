"""`kshot.tune`: checks what was asked for, has it tuned, and writes the folder.

The folder has the held-out rows as an ordinary run, and beside it tuning.json, the selector and the page.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from kshot.data.files import Files
from kshot.errors import KshotError, log
from kshot.evaluation.api import Names, grids_of
from kshot.evaluation.setups import Setup, models_of, setups_of
from kshot.evaluation.trials import Grid
from kshot.exporting import selector_of
from kshot.io.atomic import writing
from kshot.io.folder import check_folder, claimed, json_with, unedited
from kshot.lists import each_once, listed
from kshot.loading.tasks import TaskSpec
from kshot.models.base import Model
from kshot.models.meter import Meter
from kshot.models.opening import with_models
from kshot.models.server.chat_apis import finding_chat_apis
from kshot.page.document import write_page
from kshot.plugin import Demo
from kshot.reporting.report import Report
from kshot.results import storage
from kshot.results.records import Record
from kshot.selection.registry import file_of, resolve
from kshot.selector.bundle import check_nothing_is_lost
from kshot.settings import AnnotationSettings, ModelSettings, Settings, check_points, whole_number
from kshot.tuning.contents import contents
from kshot.tuning.grid import FIXED, KS, ZERO_SHOT, default_retrievers
from kshot.tuning.report import Tuning, TuningForecast
from kshot.tuning.rows import ROWS, Division, divide, is_one_sample, is_small_file
from kshot.tuning.stored import ChoiceRows
from kshot.tuning.tuner import Tuned, Tuner, Wishes

_SELECTOR, _PAGE = "selector", "report.html"
_FILES = {storage.RUN: storage.is_run, storage.TUNING: json_with("choice", "candidates"), _PAGE: unedited()}


@finding_chat_apis
def tune(
    task: TaskSpec | Sequence[TaskSpec],
    retrievers: Any = (),
    *,
    model: Names | None = None,
    base_url: str | None = None,
    k: int | Sequence[int] = (),
    limit: int | None = None,
    tolerance: float = 1.0,
    max_latency: float | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Tuning | TuningForecast:
    """Choose which model to ship, with which prompt and for which rows, and measure that, as `kshot tune` does.

    >>> tuning = kshot.tune(kshot.Files("tickets.csv", input="text", target="label"), out="tuned")
    >>> tuning.to_dict()["verdict"][0]  # "Ship fitted with k = 4."

    The cheapest pipeline within `tolerance` points of the best is chosen, on at most `limit` rows. Zero-shot, a fixed
    set, cascades and answering with no model race beside `retrievers`. A candidate is out if more than one in twenty
    of its calls take over `max_latency` seconds. The other arguments are those of `evaluate`. The selector, the report
    and the records are written only if `out` names a folder. With `dry_run` nothing is asked of a model, and the
    result counts the work.
    """
    ks, given, limit = _values_of_k(k), listed(retrievers), ROWS if limit is None else limit
    setups = setups_of(options | {"model": model, "base_url": base_url, "limit": limit})
    settings, folder = setups[0].settings, None if out is None or dry_run else Path(out).expanduser()
    _check(task, tolerance, max_latency, settings)
    if folder:
        _check_folder(folder, given)

    (spec,), seed = listed(task), whole_number("The seed", seed, 0)
    grids = grids_of(spec, given or ZERO_SHOT, seed, setups)
    (loaded,) = grids[0].tasks
    for named in given:
        resolve(named)  # which refuses a ceiling
    methods = list(grids[0].methods[: len(given)])
    further = [ZERO_SHOT, *([] if given else default_retrievers(loaded)), FIXED]
    methods += [resolve(name) for name in further if name not in {method.name for method in methods}]
    small = is_small_file(spec, loaded, settings.data)
    borrow = is_one_sample(spec) and not settings.prompt.allow_overlap
    shipped = [*loaded.pool, *(row.answered() for row in loaded.rows)] if small and not borrow else loaded.pool
    if small and borrow:
        log.info("The file is small, so that split is not used: every row is predicted from the others.")
        grids = _with_every_row(spec, grids, setups)
        (whole,) = grids[0].tasks
        rows, shipped = Division(whole, whole, 0), whole.pool
    else:
        rows = divide(loaded, limit, borrow)
    grids = [replace(grid, tasks=[loaded], methods=methods) for grid in grids]
    wishes = Wishes(ks, tolerance / 100, max_latency, own_retrievers=bool(given), shipped=len(shipped))

    def work(models: Sequence[Model]) -> Tuning | TuningForecast:
        tuner = Tuner(setups, grids, models, rows, wishes)
        if dry_run:
            return tuner.forecast()
        tuned = tuner.tune()
        if folder:
            _write(folder, tuned, shipped, setups)
        return Tuning(tuned.stored)

    return with_models(models_of(setups), work, Meter(settings.model, dry_run))


def _with_every_row(files: Files, grids: Sequence[Grid], setups: Sequence[Setup]) -> list[Grid]:
    """Reads the file again, as both the pool and the rows. Its warnings are those of the first reading."""
    (first,) = grids[0].origins.values()
    was, log.disabled = log.disabled, True
    try:
        again = grids_of(replace(files, eval=files.pool), ZERO_SHOT, grids[0].seeds, setups)
    finally:
        log.disabled = was
    warned = {"cautions": first.cautions}
    return [
        replace(grid, origins={name: origin.model_copy(update=warned) for name, origin in grid.origins.items()})
        for grid in again
    ]


def _values_of_k(k: int | Sequence[int]) -> list[int]:
    """Zero-shot always races, so 0 adds nothing."""
    ks = [whole_number("k", value, 0) for value in listed(k)]
    each_once("k", ks or KS)
    if ks == [0]:
        raise KshotError("Zero-shot always races, and -k 0 gives it no rival. Add a k of 1 or more.")
    return [value for value in ks if value]


def _check(task: TaskSpec | Sequence[TaskSpec], tolerance: object, max_latency: object, settings: Settings) -> None:
    if len(listed(task)) != 1:
        raise KshotError("A tuning chooses for one task. Give one, and tune each of the others by itself.")
    check_points("--tolerance", tolerance)
    if max_latency is not None and (
        isinstance(max_latency, bool) or not isinstance(max_latency, Real) or not float(max_latency) > 0
    ):
        raise KshotError(f"--max-latency is {max_latency!r}. Give a number of seconds above 0.")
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


def _write(out: Path, tuned: Tuned, pool: Sequence[Demo], setups: Sequence[Setup]) -> None:
    stored, trial, model = tuned.stored, tuned.choice.trial, setups[0].settings.model
    records = [record for performance in tuned.performances for record in performance.whole]

    def likeness(record: Record) -> tuple[bool, ...]:
        """A copied answer's retriever may have no record, and then needs only one of its model."""
        protocol = record.result.protocol.model_copy(update={"answered_by": None})
        return protocol == trial.protocol, protocol.model == trial.protocol.model, record.result.method == trial.method

    record = max(records, key=likeness)
    pipeline = tuned.choice.option.pipeline.model_copy(update={"model": record.result.pipeline.model})
    settings = ModelSettings(
        device="cpu" if model.device == "cpu" else "auto", trust_remote_code=model.trust_remote_code
    )
    selector = selector_of(pipeline, trial.method, replace(trial.task, pool=pool), record, settings)
    report = Report(tuned.performances, {str(name): count for name, count in stored.requests.items()})
    cells = {"setups": [performance.cell for performance in tuned.performances]} if setups[1:] else {}
    with claimed(out, _FILES), writing(out, storage.NOTHING_IS_LOST):
        selector.save(out / _SELECTOR)
        names = storage.write_run(out, records, cells | report.to_dict())
        written = {"records": names, "choice_rows": _rows_of(tuned, records.index(record))}
        storage.write_json(out / storage.TUNING, stored.model_copy(update=written).model_dump())
        if page := contents(out, trust_code=True):  # no code but what it has just run
            write_page(out / _PAGE, page)
    trust = ", trust_code=True" if file_of(pipeline.retriever) else ""
    address = ", base_url=URL" if record.result.protocol.dtype == "server" else ""
    call = f".answer([text]{address})" if pipeline.needs_model else ".predict([text])"
    log.info(f"The report is {out / _PAGE}.")
    log.info(f"Use the choice with: kshot.Selector.load({str(out / _SELECTOR)!r}{trust}){call}")


def _rows_of(tuned: Tuned, record: int) -> ChoiceRows | None:
    """None if the model answers every row, as its record then has them."""
    option = tuned.choice.option
    if option.pipeline.threshold is None:
        return None
    return ChoiceRows(record=record, answers=option.answers, asked=option.asked, scores=option.scores.rows.tolist())
