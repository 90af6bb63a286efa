"""The third level, and the only one that runs a submitter's retriever: the method selects again."""

from collections.abc import Iterator
from pathlib import Path

from kshot import migrations
from kshot.data.task import Row, Task
from kshot.errors import KshotError
from kshot.evaluation.ceilings import Oracle, resolve_any
from kshot.evaluation.trials import Grid, Trial, plan
from kshot.models.base import Model
from kshot.plugin import Retriever
from kshot.results.facts import versions
from kshot.results.records import Result, Sample, Textless
from kshot.selection.annotation import Stage
from kshot.selection.method import Method
from kshot.selection.registry import as_stored, own_annotator, resolve_annotator, with_file_in
from kshot.selection.resources import OpenEncoders
from kshot.verification.consistency import by_row


def select_again(record: Textless, task: Task, opened: OpenEncoders, start: Path, model: Model) -> Trial:
    result, used = record.result, record.result.method
    for checkpoint in used.all_checkpoints:
        retired = migrations.retired_checkpoint(checkpoint.weights_hash)
        if retired and not used.options.get("checkpoint"):
            raise KshotError(f"This record cannot be reproduced, though it can be replayed. {retired}")
    method = resolve_any(with_file_in(start, used.retriever))
    if isinstance(method, Method):
        method = as_stored(method, used.retriever, used.options)
    stages = {method.name: stage} if (stage := _stage(result, method, start)) else {}
    grid = Grid([task], [method], [result.seed], result.pipeline.prompt, opened, stages, ridge=used.ridge)
    (trial,) = plan(grid, model)
    return trial


def differences(record: Textless, trial: Trial) -> Iterator[str]:
    """Where the record is from another release, that may be their cause."""
    version = record.result.environment.get("libraries", {}).get("kshot")
    since = f", perhaps because kshot has changed since {version}; repeat the run" * (version != versions()["kshot"])
    return (difference + since for difference in _differences(record, trial))


def _differences(record: Textless, trial: Trial) -> Iterator[str]:
    result = record.result
    claimed = result.method.model_dump(mode="json")
    if changed := [name for name, value in trial.method.model_dump(mode="json").items() if value != claimed[name]]:
        yield f"method.{changed[0]} is otherwise when the method runs here"
    # A replay has checked the prompts. The shuffles of `kshot analyze order` are not those of the record's seed.
    arranged = sorted if result.protocol.order == "random" else list
    yield from by_row(
        {
            sample.id: "the retriever selects other demonstrations"
            for sample, built in zip(record.samples, trial.built, strict=True)
            if arranged(sample.demos) != arranged(demo.id for demo in built.demos)
        }
    )
    if result.controls:
        yield from by_row(
            {
                sample.id: "a classifier predicts otherwise"
                for row, sample, guesses in zip(trial.task.rows, record.samples, trial.guesses(), strict=True)
                if any(
                    name not in guesses or guesses[name].label != answer
                    for name, answer in _guessed(row, sample).items()
                )
            }
        )


def _guessed(row: Row, sample: Sample) -> dict[str, str]:
    labels = row.query.choices
    return sample.guessed | {name: labels[choice] for name, choice in sample.controls.items() if labels}


def _stage(result: Result, method: Method[Retriever] | Oracle, start: Path) -> Stage | None:
    facts, budget = result.method.annotation, result.protocol.budget
    if facts is None or budget is None:
        return None
    own = own_annotator(method) if facts.origin == "own" and isinstance(method, Method) else None
    annotator = own or as_stored(
        resolve_annotator(with_file_in(start, facts.annotator)), facts.annotator, facts.options
    )
    return Stage(annotator, budget, facts.origin, [facts.draw])
