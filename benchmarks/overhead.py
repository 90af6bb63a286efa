"""The harness's own CPU time, which is what would hold up a fast GPU: for a row with 77 labels, and for a huge one.

`kshot.evaluate` runs from a CSV file to the records, with BM25 and an empty cache. Only the model's arithmetic is left
out. Two runs of different sizes are subtracted, which takes away what a run costs once.
"""

import os
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from random import Random
from statistics import median
from unittest.mock import patch

import numpy as np
from own_files import own_files
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

import kshot
from kshot.loading.builtin import read_builtin
from kshot.models.engines import tree
from kshot.models.local import LocalModel
from kshot.results.storage import read_record, record_folders

THINGS = ["card", "transfer", "top_up", "cash_withdrawal", "refund", "exchange_rate", "direct_debit"]
EVENTS = ["fee", "declined", "pending", "not_recognised", "limit", "timing", "reverted", "failed", "lost", "new", "how"]
LABELS = [f"{thing}_{event}" for thing, event in product(THINGS, EVENTS)]
FEW_ROWS, REPEATS = 20, 3
# The pool's size, k, and the rows timed. Above 4,000 rows, the classifier control is fitted anew for each query.
CASES = [(3000, 8, 600), (3000, 128, 150), (3000, 512, 40), (5000, 8, 200)]


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def save_model(folder: Path) -> None:
    GPT2LMHeadModel(GPT2Config(n_embd=8, n_layer=1, n_head=1, n_positions=16_384)).save_pretrained(folder)
    AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(folder)


def labelled(texts: Sequence[str]) -> list[tuple[str, str]]:
    return [(text, Random(text).choice(LABELS)) for text in texts]


def run(model: LocalModel, pool: Sequence[str], queries: Sequence[str], k: int) -> tuple[float, list[str]]:
    """A run's CPU time, and its prompts."""
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, KSHOT_CACHE=name):
        folder = Path(name)
        task = own_files(folder, labelled(pool), labelled(queries))
        with (
            patch.object(LocalModel, "engine", model.engine),
            patch.object(tree.TreeEngine, "_logits", lambda *_: None),  # a Mock would keep every pass in memory
            patch.object(tree, "log_probabilities", lambda _, rows, __: -np.random.default_rng(0).random(len(rows))),
        ):
            seconds = cpu_seconds(
                partial(kshot.evaluate, task, "bm25", model=model.settings.model, k=k, out=folder / "out")
            )
        [record] = record_folders(folder / "out")
        return seconds, [text.prompts[0] for text in read_record(record).texts]


def main() -> None:
    questions = list(dict.fromkeys(row["text"] for row in read_builtin("trec").rows))
    pool, queries = questions[:3000], questions[5000:]
    with tempfile.TemporaryDirectory() as folder:
        save_model(Path(folder))
        model = kshot.load_model(folder, device="cpu")
        assert isinstance(model, LocalModel)
        encode = partial(model.tokenizer.wrapped.encode, verbose=False)
        run(model, pool, queries[:FEW_ROWS], 8)  # imports

        print("| Pool | k | Prompt, tokens | A row | One tokenization | Tokenizations a row |")
        print("|--:" * 6 + "|")
        for pool_size, k, count in CASES:
            rows, units = [], []
            for _ in range(REPEATS):
                few, _ = run(model, questions[:pool_size], queries[:FEW_ROWS], k)
                many, prompts = run(model, questions[:pool_size], queries[: FEW_ROWS + count], k)
                rows.append((many - few) / count)
                units.append(sum(cpu_seconds(partial(encode, prompt)) for prompt in prompts) / len(prompts))
            row, unit, size = median(rows), median(units), median(len(encode(prompt)) for prompt in prompts)
            times = f"{row * 1000:.1f} ms | {unit * 1000:.2f} ms | {row / unit:.1f}"
            print(f"| {pool_size:,} | {k} | {size:,.0f} | {times} |", flush=True)

        huge = (f"{queries[0]} " * 100_000)[:100_000]
        usual, slowed = (
            median(run(model, [*pool, *extra], queries[:2], 8)[0] for _ in range(REPEATS)) for extra in ([], [huge])
        )
        print(f"\nA retrieved row of {len(huge):,} characters adds {slowed - usual:.2f} s to a run of {usual:.2f} s.")


if __name__ == "__main__":
    main()
