"""CPU time and peak memory as the pool and the evaluation set grow, and BM25 against rank-bm25's own scoring.

Each measurement runs in a process of its own. Set OMP_NUM_THREADS=1, since threads that wait use CPU time too.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from own_files import own_files
from rank_bm25 import BM25Okapi

import kshot
from kshot.loading.builtin import read_builtin
from kshot.plugin import Demo, NearestNeighbours, Query
from kshot.retrievers.bm25 import BM25, words

POOLS = (5_000, 50_000, 500_000)
QUERIES = 1_000


def news(count: int, seed: int) -> list[str]:
    """As many texts as wanted, each the first half of one AG News item and the second half of another."""
    items = [row["text"] for row in read_builtin("agnews").rows]
    random = Random(seed)
    pairs = ((random.choice(items).split(), random.choice(items).split()) for _ in range(count))
    return [" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs]


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    """Of this process and its children."""
    start = sum(os.times()[2:4]) + time.process_time()
    work(*arguments)
    return sum(os.times()[2:4]) + time.process_time() - start


def bm25(size: int) -> tuple[float, ...]:
    retriever, pool = BM25(), [Demo("", text, "") for text in news(size, 0)]
    queries = [Query("", text) for text in news(QUERIES, 1)]
    return seconds(retriever.index, pool, None), seconds(retriever.select, queries, 8)


def dense(size: int) -> tuple[float, ...]:
    vectors = np.random.default_rng(0).standard_normal((size + QUERIES, 384), dtype=np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    neighbours = NearestNeighbours(vectors[:size])
    neighbours.search(vectors[-1:], 8)  # imports faiss
    return (seconds(neighbours.search, vectors[size:], 8),)


def against_rank_bm25(size: int) -> tuple[float, ...]:
    """Milliseconds a query. Ours include splitting the query and taking the top 8; theirs are for the scores alone."""
    texts, queries = news(size, 0), news(QUERIES, 1)
    retriever, reference = BM25("okapi"), BM25Okapi([words(text) for text in texts])
    retriever.index([Demo("", text, "") for text in texts], None)  # type: ignore[arg-type]
    ours = seconds(retriever.select, [Query("", text) for text in queries], 8) / QUERIES
    theirs = sum(seconds(reference.get_scores, words(text)) for text in queries[:30]) / 30
    return ours * 1000, theirs * 1000, theirs / ours


def whole_run(rows: int) -> tuple[float, ...]:
    """All of `evaluate` from a CSV file to the records. The model is tiny, so this shows the harness's own cost."""
    from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["KSHOT_CACHE"] = str(folder / "cache")
        GPT2LMHeadModel(GPT2Config(n_embd=8, n_layer=1, n_head=1)).save_pretrained(folder / "model")
        AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(folder / "model")
        parts = ([(text, "abcd"[len(text) % 4]) for text in texts] for texts in (news(3_000, 0), news(rows, 1)))
        task = own_files(folder, *parts)
        return (seconds(lambda: kshot.evaluate(task, "bm25", model=folder / "model", out=folder / "out")),)


def share_outside_the_model() -> None:
    """A second, fully cached run does all that the first did, from starting Python on, except for running the model."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "kshot", "run", "-t", "trec", "-r", "bm25", "--limit", "1000", "--out", folder]
        command += ["--model", "openai-community/gpt2"]
        run = partial(
            subprocess.run, command, env=os.environ | {"KSHOT_CACHE": folder}, capture_output=True, check=True
        )
        first, second = seconds(run), seconds(run)
    print(
        f"\n1,000 TREC rows, BM25, gpt2: {first:.0f} s; again from the cache: {second:.1f} s, or {second / first:.1%}"
    )


def with_peak_memory(measure: Callable[[int], tuple[float, ...]], size: int) -> tuple[float, ...]:
    unit = 1 if sys.platform == "darwin" else 1024
    return *measure(size), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def print_table(headers: list[str], measure: Callable[[int], tuple[float, ...]], sizes: tuple[int, ...]) -> None:
    print("\n| " + " | ".join([*headers, "Peak memory, GB"]) + " |\n" + "|--:" * (len(headers) + 1) + "|")
    for size in sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            values = process.submit(with_peak_memory, measure, size).result()
        print(f"| {size:,} | " + " | ".join(f"{value:,.2f}" for value in values) + " |", flush=True)


if __name__ == "__main__":
    print_table(["BM25: pool", "kshot, ms", "rank-bm25, ms", "Speed-up"], against_rank_bm25, (10_000, 100_000))
    print_table(["BM25: pool", "Index, s", "1,000 queries, s"], bm25, POOLS)
    print_table(["Dense search: pool", "1,000 queries, s"], dense, POOLS)
    print_table(["Whole run: rows", "Seconds"], whole_run, (1_000, 10_000))
    share_outside_the_model()
