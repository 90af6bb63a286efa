"""The classifier behind `fitted` and `Selector.predict`: python benchmarks/classifier.py PART [--encoder NAME]

few-shot    Accuracy, calibration error and fitting time on the published splits with 5 and 10 rows a label.
setfit      SetFit's accuracy and fitting time on the same splits. It needs `pip install setfit`.
confidence  Calibration on tasks that shaped no setting, with labels, sets and structured answers.
abstain     CLINC150's test rows together with its 1,000 that fit no intent, of which the pool has none.

Times are those of one CPU thread, and include the embedding of the pool. Set OMP_NUM_THREADS=1.
"""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from kshot import Selector
from kshot.data.task import Task
from kshot.loading.download import fetch
from kshot.loading.tasks import load_task
from kshot.plugin import DEFAULT_ENCODER, Context
from kshot.predictor import CLASSIFIER, Guess, Predictor
from kshot.selection.resources import OpenEncoders, Resources
from kshot.settings import DataSettings

SPLITS = ("hwu64_5shot", "hwu64_10shot", "clinc150_5shot", "clinc150_10shot")
SET_ASIDE = ("tweet_eval_offensive", "tweet_eval_emotion", "financial_phrasebank", "goemotions", "break_qdmr")
FLOORS = {DEFAULT_ENCODER: 85, "sentence-transformers/all-mpnet-base-v2": 88}  # of the mean accuracy
MOST_CALIBRATION_ERROR = 0.07
BINS = 10


class Measures(NamedTuple):
    accuracy: float
    confidence: float
    calibration_error: float

    @classmethod
    def of(cls, guesses: Sequence[Guess], answers: Sequence[Sequence[str]]) -> "Measures":
        """The error is the gap between confidence and accuracy, within ten equal ranges of confidence."""
        right = np.array([guess.label in own for guess, own in zip(guesses, answers, strict=True)])
        confidence = np.array([guess.confidence for guess in guesses])
        gaps = np.bincount((confidence * BINS).astype(int).clip(max=BINS - 1), confidence - right)
        return cls(100 * right.mean(), 100 * confidence.mean(), np.abs(gaps).sum() / len(right))


def new_rows(task: Task) -> tuple[list[str], list[Sequence[str]]]:
    rows = [row for row in task.rows if row.query.id not in task.twins]
    return [row.query.text for row in rows], [row.references for row in rows]


def few_shot(encoder: str) -> None:
    print("| Task | Rows | Accuracy | Calibration error | Fitting (s) |\n|---|--:|--:|--:|--:|")
    Selector.fit([("a", "b")], f"sbert:encoder={encoder}")  # so that the imports are not timed
    found = []
    for name in SPLITS:
        task = load_task(name, DataSettings())
        texts, answers = new_rows(task)
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, KSHOT_CACHE=empty):
            start = time.process_time()
            selector = Selector.fit(task.pool, f"fitted:encoder={encoder}", kind="classification")
            seconds = time.process_time() - start
        found.append(measures := Measures.of(selector.predict(texts), answers))
        print(
            f"| {name} | {len(texts):,} | {measures.accuracy:.1f} | {measures.calibration_error:.3f} | {seconds:.0f} |"
        )
    accuracy, _, error = map(fmean, zip(*found, strict=True))
    print(f"| Mean | | {accuracy:.1f} | {error:.3f} | |")
    if accuracy < FLOORS.get(encoder, 0) or error > MOST_CALIBRATION_ERROR:
        raise SystemExit("That is below the floor.")


def setfit(encoder: str) -> None:
    """As in its paper: 20 pairs of each kind a row, one epoch, batches of 16, and a logistic regression on top."""
    import datasets
    from setfit import SetFitModel, Trainer, TrainingArguments

    print("| Task | Accuracy | Fitting (s) |\n|---|--:|--:|")
    for name in SPLITS:
        task, model = load_task(name, DataSettings()), SetFitModel.from_pretrained(encoder)
        pool = datasets.Dataset.from_list([{"text": demo.text, "label": demo.target} for demo in task.pool])
        with tempfile.TemporaryDirectory() as out:
            arguments = TrainingArguments(out, 16, 1, num_iterations=20, save_strategy="no", show_progress_bar=False)
            start = time.process_time()
            Trainer(model, arguments, pool).train()
            seconds = time.process_time() - start
        texts, answers = new_rows(task)
        accuracy = Measures.of([Guess(str(label), 1) for label in model.predict(texts)], answers).accuracy
        print(f"| {name} | {accuracy:.1f} | {seconds:.0f} |", flush=True)


def confidence(encoder: str) -> None:
    print("| Task | Rows | Right | Mean confidence | Calibration error |\n|---|--:|--:|--:|--:|")
    for name in SET_ASIDE:
        task = load_task(name, DataSettings(limit=1000, pool_size=2000))
        about, rows = task.definition, [row for row in task.rows if row.query.id not in task.twins]
        labels = about.described(task.template, {})
        predictor = Predictor(
            task.pool, Context(name, "", 0, Resources(OpenEncoders()), answers=about.answers, labels=labels)
        )
        chances = predictor.chances([row.query for row in rows], encoder)
        right, sure, error = Measures.of([predictor.guess(CLASSIFIER, own, []) for own in chances], new_rows(task)[1])
        print(f"| {name} | {len(rows):,} | {right:.1f} | {sure:.1f} | {error:.3f} |", flush=True)


def abstain(encoder: str) -> None:
    source = load_task("clinc150", DataSettings(limit=1)).definition.sources.download
    assert source is not None
    strangers = [text for text, _ in json.loads((fetch(source) / "data_small.json").read_bytes())["oos_test"]]
    print("| Pool | `abstain` | In scope, right | Out of scope, abstained | All rows |\n|---|---|--:|--:|--:|")
    for name in ("clinc150_5shot", "clinc150_10shot"):
        task = load_task(name, DataSettings())
        texts, answers = new_rows(task)
        for label in (None, "oos"):
            selector = Selector.fit(task.pool, f"fitted:encoder={encoder}", kind="classification", abstain=label)
            within = Measures.of(selector.predict(texts), answers).accuracy
            without = Measures.of(selector.predict(strangers), [["oos"]] * len(strangers)).accuracy
            overall = np.average([within, without], weights=[len(texts), len(strangers)])
            print(f"| {name} | {'yes' if label else 'no'} | {within:.1f} | {without:.1f} | {overall:.1f} |", flush=True)


PARTS: dict[str, Callable[[str], None]] = {
    "few-shot": few_shot,
    "setfit": setfit,
    "confidence": confidence,
    "abstain": abstain,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    given = parser.parse_args()
    PARTS[given.part](given.encoder)
