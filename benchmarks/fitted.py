"""The figures of `fitted`: python benchmarks/fitted.py guide|scale|generation

guide       How much of the answers the demonstrations show, on development rows that are cut from the pools. It reads
            no evaluation row and asks no model, so settings may be chosen by it.
scale       CPU time and peak memory after embedding, each size in a process of its own. The vectors are random.
generation  Exact match against BM25 with SmolLM2-135M, on evaluation rows. Choose no setting by it.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np

import kshot
from kshot.loading.tasks import load_task
from kshot.plugin import Context, Demo, Query, Vectors, installed_retriever, tokens
from kshot.reporting.figures import difference, p_value, points
from kshot.results.restore import stored_performance
from kshot.results.storage import read_run
from kshot.retrievers.fitted import ngrams
from kshot.retrievers.skeletons import Skeletons
from kshot.selection.registry import resolve
from kshot.selection.resources import OpenEncoders, Resources
from kshot.settings import DataSettings
from kshot.stats.scores import Scores
from kshot.stats.statistics import compare, estimate

GENERATION = {  # each with its own exact match
    "geoquery_question": "exact-match-normalized",
    "snips": "json-match",
    "cogs": "exact-match",
    "smcalflow_first": "exact-match",
    "nl2bash": "exact-match",
}
MODEL, EVALUATION_ROWS = "HuggingFaceTB/SmolLM2-135M", 100
POOL, DEVELOPMENT_ROWS, K = 2_000, 300, 4
SIZES, QUERIES, DIMENSIONS = (2_000, 100_000), 50, 384


def guide(name: str) -> Iterator[tuple[float, float, float]]:
    """For each task: the share of the answer's n-grams shown, that of its skeleton's, and first rows that have it."""
    context = Context("benchmark", "", 0, Resources(OpenEncoders()))
    for task in GENERATION:
        rows = list(load_task(task, DataSettings(pool_size=POOL, limit=1)).pool)
        Random(0).shuffle(rows)
        count = min(DEVELOPMENT_ROWS, len(rows) // 4)
        pool, held = rows[:-count], rows[-count:]
        retriever, skeleton = resolve(name).make(), Skeletons(pool).of_answer
        retriever.index(pool, context)
        lists = retriever.select([Query(row.id, row.text) for row in held], K)
        pairs = [(row, [pool[at] for at in chosen]) for row, chosen in zip(held, lists, strict=True)]
        yield (
            fmean(shown(tokens(row.target), [tokens(demo.target) for demo in demos]) for row, demos in pairs),
            fmean(shown(skeleton(row), [skeleton(demo) for demo in demos]) for row, demos in pairs),
            fmean(skeleton(row) == skeleton(demos[0]) for row, demos in pairs),
        )


def shown(answer: Sequence[str], others: Sequence[Sequence[str]]) -> float:
    wanted = ngrams(answer)
    return len(wanted & set[str]().union(*map(ngrams, others))) / len(wanted)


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


def generation(task: str) -> list[Scores]:
    """BM25's exact match and that of its best demonstration, copied; then the same two of `fitted`."""
    with tempfile.TemporaryDirectory() as out:
        kshot.evaluate(task, ["bm25", "fitted"], model=MODEL, k=K, pool_size=POOL, limit=EVALUATION_ROWS, out=out)
        found = [stored_performance(record, [GENERATION[task]]) for record in read_run(Path(out))]
    return [scores for each in found for scores in (each.scores, each.controls["copy"])]


def generation_row(name: str, tasks: Sequence[list[Scores]]) -> str:
    bm25, bm25_copied, fitted, fitted_copied = zip(*tasks, strict=True)
    gain = compare(fitted, bm25)
    cells = [points(estimate(each).score) for each in (bm25, fitted, bm25_copied, fitted_copied)]
    cells[2:2] = difference(gain), p_value(gain)
    return f"| {name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    if sys.argv[1:] == ["guide"]:
        print(
            "| Retriever | N-grams shown | Skeleton's n-grams shown | First row has the skeleton |\n|---|--:|--:|--:|"
        )
        for name in ("bm25", "sbert", "hybrid", "fitted:encoder=none", "fitted:show=plausible", "fitted"):
            print(f"| `{name}` |", " | ".join(f"{100 * mean:.1f}" for mean in np.mean([*guide(name)], axis=0)), "|")
    elif sys.argv[1:] == ["scale"]:
        print("| Task | Pool | Fitting (s) | A query (ms) | Peak memory (GB) |\n|---|--:|--:|--:|--:|")
        for size in SIZES:
            for task in ("agnews", "smcalflow_first"):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    print(process.submit(scale, task, size).result(), flush=True)
    elif sys.argv[1:] == ["generation"]:
        scores = {task: generation(task) for task in GENERATION}
        print("| Task | `bm25` | `fitted` | Gain | p | `bm25`, copied | `fitted`, copied |\n|---|" + "--:|" * 6)
        for task, each in scores.items():
            print(generation_row(f"`{task}`", [each]))
        print(generation_row("Mean", list(scores.values())))
    else:
        sys.exit(__doc__)
