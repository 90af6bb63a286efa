"""Where kshot's time goes on a CPU: products with the weights, attention, and the rest. Run it on an idle machine."""

import argparse
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from peak import peak_operations_per_second, required_operations
from transformers import AutoConfig, AutoModelForCausalLM

import kshot
from kshot.models.engines.blocks import RowBlock, TrieBlock
from kshot.models.packed import PackedLinear

from workloads import WARM_UP, load, ours, scoring_jobs, timed

spent: Counter[str] = Counter()


def metered(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        seconds, result = timed(partial(method, *arguments))
        spent[name] += seconds
        return result

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="JSON Lines, one kind of request to a file")
    parser.add_argument("--model", default="openai-community/gpt2", help="a model that gets the tree engine")
    parser.add_argument("--dtype", default="float32")
    args = parser.parse_args()

    model: Any = kshot.load_model(args.model, device="cpu", dtype=args.dtype, chat=False)
    PackedLinear.forward = metered("products", PackedLinear.forward)
    for block in (TrieBlock, RowBlock):
        block.attend = metered("attention", block.attend)
    model.engine.model.register_forward_pre_hook(
        lambda _model, _arguments, options: spent.update(passes=1, tokens=options["input_ids"].numel()),
        with_kwargs=True,
    )
    ours(model, WARM_UP)

    peak = peak_operations_per_second(model.engine.model)
    with torch.device("meta"):  # only the shapes of its weights are needed
        stock = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(args.model))

    header = "Requests | Time | Tokens read | Passes | Products with weights | Attention | The rest"
    print(f"| {header} | Share of {peak / 1e9:.0f} GFLOP/s |\n|---" + "|--:" * 7 + "|")
    for name, rows in load(args.files).items():
        spent.clear()
        seconds, _ = timed(partial(ours, model, rows))
        parts = (spent["products"], spent["attention"], seconds - spent["products"] - spent["attention"])
        shares = " | ".join(f"{part / seconds:.0%}" for part in parts)
        jobs = scoring_jobs(model, rows) if "choices" in rows[0] else []
        of_peak = f"{required_operations(stock, jobs) / seconds / peak:.0%}" if jobs else ""
        counts = f"{seconds:.1f} s | {spent['tokens']:,} | {spent['passes']}"
        print(f"| `{name}` | {counts} | {shares} | {of_peak} |", flush=True)


if __name__ == "__main__":
    main()
