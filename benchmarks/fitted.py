"""The figures of `fitted`: python benchmarks/fitted.py scale|generation [DIR]

scale       CPU time and peak memory after embedding, each size in a process of its own. The vectors are random.
generation  ROUGE-L and exact match against BM25 with SmolLM2-135M, on the structured tasks that are set aside. Choose
            no setting by it. DIR holds a local sample of MultiWOZ, which otherwise comes from the hub.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

import kshot
from kshot.loading.tasks import load_task
from kshot.plugin import Context, Demo, Query, Vectors, installed_retriever
from kshot.reporting.figures import difference, points
from kshot.results.restore import stored_performance
from kshot.results.storage import read_run
from kshot.settings import DataSettings
from kshot.stats.scores import Scores
from kshot.stats.statistics import compare, estimate

SET_ASIDE = {"break_qdmr": "exact-match-normalized", "scan_length": "exact-match", "mwoz": "joint-goal-accuracy"}
MODEL, EVALUATION_ROWS = "HuggingFaceTB/SmolLM2-135M", 200
POOL, K = 2_000, 4
SIZES, QUERIES, DIMENSIONS = (2_000, 100_000), 50, 384


class RandomVectors:
    def encoder(self, name: str) -> "RandomVectors":
        return self

    def encode(self, texts: Sequence[str]) -> Vectors:
        vectors = np.random.default_rng(len(texts)).standard_normal((len(texts), DIMENSIONS), dtype=np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def scale(task: str, size: int) -> str:
    """No task is large enough, so each row joins two real ones. That makes it twice as long as they are."""
    rows, random = load_task(task, DataSettings(pool_size=10_000, limit=1)).pool, Random(0)
    pairs = (random.sample(rows, 2) for _ in range(size + QUERIES))
    joined = [
        Demo("", f"{a.text} {b.text}", a.target if a.choices else f"{a.target} {b.target}", a.choices) for a, b in pairs
    ]
    retriever, start = installed_retriever("fitted"), time.process_time()
    retriever.index(joined[:size], Context(task, "", 0, RandomVectors()))  # type: ignore[arg-type]
    fitted = time.process_time()
    retriever.select([Query("", row.text, row.choices) for row in joined[size:]], 8)
    per_query = (time.process_time() - fitted) / QUERIES
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"| {task} | {size:,} | {fitted - start:.1f} | {1000 * per_query:.0f} | {peak / 1e9:.2f} |"


def generation(task: str, data: str | None) -> list[Scores]:
    """ROUGE-L of BM25 and of `fitted`, and then the exact match of both."""
    metrics = ["rouge-l", SET_ASIDE[task]]
    with tempfile.TemporaryDirectory() as out:
        options: dict[str, Any] = {"pool_size": POOL, "limit": EVALUATION_ROWS}
        if task == "mwoz":  # whose prompts are ten times as long
            options |= {"limit": EVALUATION_ROWS // 5, "data": data}
        kshot.evaluate(task, ["bm25", "fitted"], model=MODEL, k=K, metrics=metrics, out=out, **options)
        return [stored_performance(record, [metric]).scores for metric in metrics for record in read_run(Path(out))]


def generation_row(name: str, tasks: Sequence[list[Scores]]) -> str:
    columns, cells = list(zip(*tasks, strict=True)), []
    for bm25, fitted in (columns[:2], columns[2:]):
        cells += points(estimate(bm25).score), points(estimate(fitted).score), difference(compare(fitted, bm25))
    return f"| {name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    if sys.argv[1:] == ["scale"]:
        print("| Task | Pool | Fitting (s) | A query (ms) | Peak memory (GB) |\n|---|--:|--:|--:|--:|")
        for size in SIZES:
            for task in ("agnews", "smcalflow_first"):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    print(process.submit(scale, task, size).result(), flush=True)
    elif sys.argv[1:2] == ["generation"]:
        print("| Task | ROUGE-L: `bm25` | `fitted` | Gain | Exact: `bm25` | `fitted` | Gain |\n|---|" + "--:|" * 6)
        scores = {}
        for task in SET_ASIDE:
            scores[task] = generation(task, next(iter(sys.argv[2:]), None))
            print(generation_row(f"`{task}`", [scores[task]]), flush=True)
        print(generation_row("Mean", list(scores.values())))
    else:
        sys.exit(__doc__)
