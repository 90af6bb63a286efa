"""`kshot tune` with two real models, beside DSPy's optimisers on the same pool, held-out rows and server.

    python benchmarks/peer_dspy.py TASK OUT [--limit 250] [--max-requests 800]

It needs `pip install dspy`. DSPy gets the larger model, four demonstrations, and the labels as its answer's type. Its
KNNFewShot does not bootstrap, which would take four more requests for each query. A reply it cannot parse is wrong.
A tuning that OUT already holds is not made again.
"""

import argparse
import json
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import dspy

import kshot
from kshot.loading.tasks import load_task
from kshot.plugin import DEFAULT_ENCODER
from kshot.reporting.figures import with_interval
from kshot.selection.resources import OpenEncoders
from kshot.settings import DataSettings
from kshot.stats.scores import Scores
from kshot.stats.statistics import Estimate, estimate

from chat_server import ChatServer

SIZES = {"HuggingFaceTB/SmolLM2-1.7B-Instruct": 1.7, "HuggingFaceTB/SmolLM2-360M-Instruct": 0.36}  # serve as prices
K, POOL, AT_ONCE = 4, 2000, 100


def optimised(name: str, program: Any, pool: list[Any]) -> Any:
    if name == "LabeledFewShot":
        return dspy.LabeledFewShot(K).compile(program, trainset=pool)
    if name == "BootstrapFewShot":
        options = {"max_bootstrapped_demos": K, "max_labeled_demos": K, "max_errors": len(pool)}
        return dspy.BootstrapFewShot(lambda gold, found, _: gold.label == found.label, **options).compile(
            program, trainset=pool
        )
    embed = dspy.Embedder(OpenEncoders().encoder(DEFAULT_ENCODER).encode, caching=False)
    return dspy.KNNFewShot(K, pool, embed, max_bootstrapped_demos=0, max_labeled_demos=K).compile(program)


def dspy_row(
    name: str, selector: kshot.Selector, instruction: str, rows: list[dict[str, Any]], server: ChatServer
) -> str:
    labels = tuple(sorted({demo.target for demo in selector.pool}))
    fields = {"text": (str, dspy.InputField()), "label": (Literal[labels], dspy.OutputField())}
    pool = [dspy.Example(text=demo.text, label=demo.target).with_inputs("text") for demo in selector.pool]
    server.counts.clear()
    program = optimised(name, dspy.Predict(dspy.Signature(fields, instruction)), pool)
    choosing = server.counts["requests"]
    server.counts.clear()

    def is_right(row: dict[str, Any]) -> bool:
        try:
            return bool(program(text=row["input"]).label == row["gold"])
        except (ValueError, dspy.utils.exceptions.AdapterParseError):
            return False

    with ThreadPoolExecutor(AT_ONCE) as threads:
        score = estimate(Scores.of(list(threads.map(is_right, rows))))
    tokens = server.counts["tokens"] / len(rows)
    cost = max(SIZES.values()) * tokens / 1000
    return f"| {name} | {with_interval(score)} | {choosing:,} | {tokens:,.0f} | {cost:.3f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task")
    parser.add_argument("out", type=Path)
    parser.add_argument("--limit", type=int, default=250)
    parser.add_argument("--max-requests", type=int, default=800)
    given = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kshot").setLevel(logging.INFO)
    server = ChatServer(list(SIZES), "bfloat16")
    models = [
        {"model": name, "tokenizer": name, "input_price": size, "output_price": size} for name, size in SIZES.items()
    ]
    served = {"models": models, "base_url": server.url, "chat": True, "concurrency": AT_ONCE, "timeout": 3600}
    limits = {"limit": given.limit, "max_requests": given.max_requests, "pool_size": POOL, "max_new_tokens": 16}
    if not (given.out / "tuning.json").exists():
        print(kshot.tune(given.task, out=given.out, **served, **limits), flush=True)

    found = json.loads((given.out / "tuning.json").read_text())
    held_out = list({row["input"]: row for row in kshot.inspect(given.out)}.values())
    choosing = sum(candidate["rows"] for candidate in found["candidates"] if candidate["needs_model"])
    print("| Method | Accuracy | Requests to choose | Tokens a query | 1,000 queries |\n|---|--:|--:|--:|--:|")
    ours = found["measured"][0]
    score = with_interval(Estimate(**ours["estimate"]))
    print(f"| kshot | {score} | {choosing:,} | {ours['tokens_per_query']:,.0f} | {ours['cost_per_1000_queries']:.3f} |")
    asked = {"api_base": server.url, "api_key": "none", "temperature": 0, "max_tokens": 32, "timeout": 3600}
    dspy.configure(lm=dspy.LM(f"openai/{next(iter(SIZES))}", "chat", cache=False, **asked))
    instruction = load_task(given.task, DataSettings(limit=1)).definition.instruction
    for name in ("LabeledFewShot", "BootstrapFewShot", "KNNFewShot"):
        print(dspy_row(name, kshot.Selector.load(given.out / "selector"), instruction, held_out, server), flush=True)


if __name__ == "__main__":
    main()
