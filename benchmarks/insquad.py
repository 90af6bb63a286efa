"""InSQuaD's long runs, on HotpotQA: python benchmarks/insquad.py EXPERIMENT DIR OUT

train       each function in two forms, and a control. The form with the best development recall ships.
held-out    the recall of the shipped checkpoints and of the control, on questions that decided nothing
lambdas     the paper's ablation of the diversity loss, by a language model's score
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from experiments import DATA, MODEL, main, scores, show, trained

from kshot.checkpoints.trained import Trained
from kshot.io.read import read_table
from kshot.models.encoder import CachedEncoder
from kshot.plugin import DEFAULT_ENCODER, Documents, Passage
from kshot.retrievers.embedding import TOWER
from kshot.retrievers.insquad.train import recall as recall_of_one
from kshot.stats.scores import Scores
from kshot.training.rows import fixed_sample, read_documents

TRAIN, TEST = (f"{DATA}/hotpotqa/{split}.jsonl.gz" for split in ("train", "test"))
RECIPE: dict[str, Any] = {"model": "google/flan-t5-small", "rows": 1_389, "dev_rows": 0}
"""The file's other 200 questions are for development."""
FUNCTIONS = ("fl", "gc", "ld")
FORMS: dict[str, dict[str, Any]] = {
    "questions": {"loss": "official", "questions": True, "nearest": 8},
    "margin": {"loss": "margin", "negatives": 8},
}
CONTROL: dict[str, Any] = {"loss": "contrastive", "negatives": 8, "function": "gc"}
USED = 150  # of the test questions, which showed that the paper's loss lowers recall
BUDGET: dict[str, Any] = {"model": MODEL, "budget": 18, "k": 5, "pool_size": 300, "limit": 60, "draws": 5}


def train() -> None:
    dev = questions(TRAIN)[RECIPE["rows"] :]
    rows = {"Untrained": [recall(dev)], "Contrastive control": [recall(dev, "gc", control())]}
    for function in FUNCTIONS:
        for form, options in FORMS.items():
            checkpoint = trained("insquad", TRAIN, f"{form}-{function}", RECIPE | options | {"function": function})
            rows[f"{function.upper()}, {form}"] = [recall(dev, function, checkpoint)]
    show(rows, ["recall@5"])


def held_out() -> None:
    records = questions(TEST)[USED:]
    rows = {"Untrained": [recall(records)], "Contrastive control": [recall(records, "gc", control())]}
    show(rows | {f"`insquad-{function}`": [recall(records, function)] for function in FUNCTIONS}, ["recall@5"])


def lambdas() -> None:
    tasks, dev = ["trec", "snips"], questions(TRAIN)[RECIPE["rows"] :]
    rows, recalls = {"Untrained": scores(tasks, "insquad-gc-nt", "untrained", BUDGET)}, {"Untrained": [recall(dev)]}
    for value in (0, 0.25, 0.5, 1):
        name = "margin-gc" if value == 0.5 else f"lambda-{value}"
        checkpoint = trained("insquad", TRAIN, name, RECIPE | FORMS["margin"] | {"function": "gc", "lambda_": value})
        rows[f"λ = {value}"] = scores(tasks, f"insquad-gc:checkpoint={checkpoint}", name, BUDGET)
        recalls[f"λ = {value}"] = [recall(dev, "gc", checkpoint)]
    show(rows, tasks, "Each draw")
    show(recalls, ["recall@5"])


def control() -> str:
    return trained("insquad", TRAIN, "contrastive-gc", RECIPE | CONTROL)


def questions(path: str) -> list[Documents]:
    """In the order in which training takes them."""
    records = read_documents(read_table(Path(path)))
    return fixed_sample(records, len(records))


def recall(records: Sequence[Documents], function: str = "", checkpoint: str | None = None) -> Scores:
    """Each question's recall@5, as the trainer measures it. Without a function, before training."""
    parts = [part for record in records for part in ([record.query], record.positives, record.negatives)]
    texts = [text for part in parts for text in part]
    if function:
        vectors = Trained(f"insquad-{function}", checkpoint, None).encode(TOWER, list(map(Passage, texts)))
    else:
        vectors = CachedEncoder(DEFAULT_ENCODER).encode(texts)
    sets = np.split(vectors, np.cumsum(list(map(len, parts)))[:-1])
    return Scores.of([recall_of_one(q[0], P, N) for q, P, N in zip(sets[::3], sets[1::3], sets[2::3], strict=True)])


if __name__ == "__main__":
    main(__doc__, train, held_out, lambdas)
