"""Whether a trained retriever has met a task, by its checkpoint's manifest and not by anyone's word."""

from typing import Literal

from kshot.checkpoints.manifest import CheckpointFacts
from kshot.data.files import OWN
from kshot.results.records import Result, TaskFacts

Exposure = Literal["seen", "related", "unknown", "unseen"]
EXPOSURES: tuple[Exposure, ...] = ("seen", "related", "unknown", "unseen")


def exposure(result: Result) -> Exposure:
    """`related` tasks share a source corpus, a family or rows with the training data. No manifest gives `unknown`."""
    checkpoints = result.method.all_checkpoints
    return min((_of(each, result.task) for each in checkpoints), key=EXPOSURES.index, default="unknown")


def trained_on_corpus(result: Result) -> bool:
    """Whether it was trained on the task, or on another copy or part of its data. A shared family is not enough."""
    data, corpus = [each for one in result.method.all_checkpoints for each in one.trained_on], result.task.corpus
    return exposure(result) == "seen" or (result.task.name != OWN and any(each.corpus == corpus for each in data))


def _of(checkpoint: CheckpointFacts, task: TaskFacts) -> Exposure:
    data = checkpoint.trained_on
    if task.name == OWN:  # all users' own files go by this name, so only shared rows tell
        return "seen" if checkpoint.rows_seen else "unknown" if any(each.name == OWN for each in data) else "unseen"
    if any(each.name == task.name for each in data):
        return "seen"
    related = checkpoint.rows_seen or any(each.corpus == task.corpus or each.family == task.family for each in data)
    return "related" if related else "unseen"
