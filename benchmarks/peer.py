"""Times kshot against lm-evaluation-harness on the same requests, and checks that their answers agree.

Run it on an idle machine. Both sides use the CPU and float32, with no cache; loading and a warm-up are not timed.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from peak import peak_operations_per_second, required_operations

import kshot

from workloads import WARM_UP, Rows, load, ours, scoring_jobs, timed

TOLERANCE = 1e-3


def theirs(peer: HFLM, batch_size: int, rows: Rows) -> list[Any]:
    peer.batch_size_per_gpu = batch_size
    if "choices" in rows[0]:
        pairs = [(row["prompt"], choice) for row in rows for choice in row["choices"]]
        requests = [Instance("loglikelihood", {}, pair, at) for at, pair in enumerate(pairs)]
        return [logprob for logprob, _ in peer.loglikelihood(requests, disable_tqdm=True)]
    options = {"until": rows[0]["until"], "max_gen_toks": rows[0]["max_new_tokens"], "do_sample": False}
    requests = [Instance("generate_until", {}, (row["prompt"], options), at) for at, row in enumerate(rows)]
    return peer.generate_until(requests, disable_tqdm=True)


def compare(model: Any, peer: HFLM, rows: Rows, batch_sizes: list[int], repeats: int) -> dict[str, Any]:
    """The two sides take turns, so that a drift in the machine's speed falls on both."""
    our_seconds, peer_seconds = [], {}
    for size in batch_sizes:
        seconds, answers = timed(partial(ours, model, rows))
        our_seconds.append(seconds)
        peer_seconds[size], expected = timed(partial(theirs, peer, size, rows))
    best = min(peer_seconds, key=peer_seconds.__getitem__)
    best_seconds = [peer_seconds[best]]
    for _ in range(repeats - 1):
        our_seconds.append(timed(partial(ours, model, rows))[0])
        best_seconds.append(timed(partial(theirs, peer, best, rows))[0])
    gap = (
        np.abs(np.subtract(answers, expected)).max() if "choices" in rows[0] else np.not_equal(answers, expected).sum()
    )
    return {"ours": median(our_seconds), "peer": median(best_seconds), "batch": best, "gap": float(gap)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="JSON Lines, one kind of request to a file")
    parser.add_argument("--model", default="openai-community/gpt2")
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 2, 8], help="the peer gets the best of these")
    parser.add_argument("--repeats", type=int, default=1, help="runs at that batch size; medians are reported")
    args = parser.parse_args()

    workloads = load(args.files)
    model = kshot.load_model(args.model, device="cpu", dtype="float32")
    peer = HFLM(args.model, device="cpu", dtype="float32")
    ours(model, WARM_UP), theirs(peer, 1, WARM_UP)

    print(f"{args.model}, {torch.get_num_threads()} threads\n")
    print("| Requests | kshot | lm-eval | Its batch | Speed-up | Largest difference | Share of peak, GFLOP/s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    agree = True
    for name, rows in workloads.items():
        peak = peak_operations_per_second(peer.model)  # before and after, since a shared machine's speed drifts
        found = compare(model, peer, rows, args.batch_sizes, args.repeats)
        peak = max(peak, peak_operations_per_second(peer.model))
        agree &= found["gap"] <= TOLERANCE
        if "choices" in rows[0]:
            rate = required_operations(peer.model, scoring_jobs(model, rows)) / found["ours"]
            gap, share = f"{found['gap']:.0e}", f"{rate / peak:.0%} of {peak / 1e9:.0f}"
        else:
            gap, share = f"{found['gap']:.0f} outputs", ""
        times = f"{found['ours']:.1f} s | {found['peer']:.1f} s | {found['batch']}"
        print(f"| `{name}` | {times} | {found['peer'] / found['ours']:.1f}x | {gap} | {share} |", flush=True)
    if not agree:
        sys.exit("The answers do not agree.")


if __name__ == "__main__":
    main()
