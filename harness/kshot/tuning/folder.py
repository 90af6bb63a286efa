"""Writes a tuning: the held-out rows as an ordinary run, and beside it tuning.json, the selector and the page."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kshot.data.task import Task
from kshot.errors import KshotError, log
from kshot.io.atomic import writing
from kshot.io.folder import check_folder, claimed, unedited
from kshot.page.api import report as write_page
from kshot.reporting.report import Report
from kshot.results import storage
from kshot.selection.registry import file_of
from kshot.selector.bundle import check_nothing_is_lost
from kshot.selector.export import selector_of
from kshot.settings import ModelSettings
from kshot.tuning.stored import PAGE, SELECTOR, is_tuning_file
from kshot.tuning.tuner import Tuned

_FILES = {storage.RUN: storage.is_run, storage.TUNING: is_tuning_file, PAGE: unedited()}


def check(out: Path, retrievers: Sequence[object]) -> None:
    """Fail before the work, not after it."""
    if not all(isinstance(each, str) for each in retrievers):
        raise KshotError(
            "A selector's folder cannot hold a retriever that is given as a class or an instance. "
            'Give it as "./file.py:Class:option=value", or leave out `out`.'
        )
    check_folder(out, _FILES)
    check_nothing_is_lost(out / SELECTOR)


def write(out: Path, tuned: Tuned, task: Task, model: ModelSettings) -> None:
    stored, (record,) = tuned.stored, tuned.shipped.whole
    measured = {sample.id for sample in record.samples}
    selector = selector_of(
        record,
        replace(task, rows=[row for row in task.rows if row.query.id in measured]),
        stored.choice.control,
        trust_remote_code=model.trust_remote_code,
        device="cpu" if model.device == "cpu" else "auto",
    )
    report = Report(tuned.performances, {str(name): count for name, count in stored.requests.items()})
    with claimed(out, _FILES), writing(out, storage.NOTHING_IS_LOST):
        selector.save(out / SELECTOR)
        records = storage.write_run(out, [own for each in tuned.performances for own in each.whole], report.to_dict())
        storage.write_json(out / storage.TUNING, stored.model_copy(update={"records": records}).model_dump())
        write_page(out, out / PAGE, trust_remote_code=True)  # no code but what it has just run
    log.info("The report is %s.", out / PAGE)
    trust = ", trust_code=True" if file_of(stored.choice.retriever) else ""
    call = ".prompt(text)" if stored.choice.needs_model else ".predict([text])"
    log.info("Use the choice with: kshot.Selector.load(%r%s)%s", str(out / SELECTOR), trust, call)
