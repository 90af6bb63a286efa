"""Tries kshot on one GPU, with no network: exactness, speed, and an evaluation and a training from end to end.

The model is a Llama of 1.9 billion random weights, which needs 24 GB on the card and 8 GB of temporary files. The other
architectures have its width and four layers. The script fails if a check does, or if it lasts eight minutes.
"""

import argparse
import faulthandler
import gc
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from peak import peak_operations_per_second, required_operations
from random_models import WINDOW, Shape, auto_class, learn_tokenizer, options_by_type, save
from torch import Tensor
from transformers.utils.logging import disable_progress_bar

import kshot
from kshot.loading.builtin import read_builtin
from kshot.models.base import Generation
from kshot.models.devices import device_for
from kshot.models.engines import drafting
from kshot.models.engines.choice import candidates
from kshot.models.engines.jobs import GenerationJob, ScoringJob
from kshot.models.location import NO_FETCHED_CODE

from workloads import built_in, scoring_jobs, timed

SECONDS = 8 * 60
TOLERANCE = 1e-3  # in float32. In bfloat16 an engine may be a few times as far from float32 as the plain loop is.
TIMES_THE_PLAIN_ERROR = 4


class Size(NamedTuple):
    model: Shape
    encoder: Shape
    queries: int
    batch_sizes: tuple[int, ...]  # the padded baseline gets the best of these
    paper_encoder: Shape
    paper_rows: int


FULL = Size(Shape(2048, 28, 16, 32_000), Shape(384, 6, 12, 32_000), 256, (16, 64), Shape(768, 12, 12, 32_000), 2000)
TINY = Size(Shape(32, 2, 4, 400), Shape(16, 1, 2, 400), 4, (4,), Shape(16, 1, 2, 400), 20)


def stock_model(folder: str, kind: str, dtype: str, **options: Any) -> Any:
    gc.collect()  # an engine's model refers to itself, and would stay on the card
    return (
        auto_class(kind)
        .from_pretrained(folder, dtype=dtype, **NO_FETCHED_CODE, **options)
        .to(device_for("auto"))
        .eval()
    )


def in_order(steps: Iterator[list[tuple[int, Any]]]) -> list[Any]:
    return [result for _, result in sorted(each for step in steps for each in step)]


@torch.inference_mode()
def plain_loop(stock: Any, prompt: list[int], tokens: list[int]) -> Tensor:
    """The distribution from which each of the tokens is drawn: one sequence, with no cache and no mask."""
    tensor = partial(torch.tensor, device=stock.device)
    if stock.config.is_encoder_decoder:
        output = stock(input_ids=tensor([prompt]), decoder_input_ids=tensor([[0, *tokens[:-1]]]))
    else:
        output = stock(input_ids=tensor([prompt + tokens[:-1]]), use_cache=False)
    return output.logits[0, -len(tokens) :].cpu().double().log_softmax(-1)


def plain_scores(stock: Any, jobs: Sequence[ScoringJob]) -> np.ndarray:
    pairs = [(prompt, choice) for prompt, choices in jobs for choice in choices]
    return np.array([plain_loop(stock, prompt, each)[range(len(each)), each].sum() for prompt, each in pairs])


def largest_regret(stock: Any, prompts: Sequence[list[int]], outputs: Sequence[list[int]]) -> float:
    """How far any written token is behind the plain loop's best. Rounding may break a near tie either way."""
    regrets = [0.0]
    for prompt, output in zip(prompts, outputs, strict=True):
        for at, token in enumerate(output):  # a pass for each, since long-rope depends on the whole length
            logprobs = plain_loop(stock, prompt, output[: at + 1])[-1]
            regrets.append(float(logprobs.max() - logprobs[token]))
    return max(regrets)


def check(folder: str, kind: str) -> bool:
    """Prompts branch from each other, and end before, at and beyond the window."""
    random = Random(0)
    start, a, b, c = ([random.randrange(1, 300) for _ in range(n)] for n in (WINDOW // 2, WINDOW // 2 - 1, 90, 5))
    prompts = [start + a, start + b, start + b[:40] + a, a[:3]]
    jobs = [ScoringJob(prompt, [c[:1], c[:3], c, b[:2]]) for prompt in prompts]
    exact, passed = stock_model(folder, kind, "float32", attn_implementation="eager"), True
    expected = plain_scores(exact, jobs)
    for dtype in ("float32", "bfloat16"):
        rounded = plain_scores(stock_model(folder, kind, dtype, attn_implementation="eager"), jobs)
        allowed = max(TOLERANCE, TIMES_THE_PLAIN_ERROR * np.abs(rounded - expected).max())
        model: Any = kshot.load_model(folder, dtype=dtype)
        error = np.abs(np.concatenate(in_order(model.engine.score(jobs))) - expected).max()
        outputs = in_order(model.engine.generate([GenerationJob(prompt, 4, lambda _: False) for prompt in prompts]))
        regret, engine = largest_regret(exact, prompts, outputs), type(model.engine)
        fine = error <= allowed and regret <= allowed and engine is candidates(exact.config)[0]
        figures = " | ".join(f"{each:.0e}" for each in (error, regret, allowed))
        print(f"| {kind} | {engine.__name__} | {dtype} | {figures} | {'ok' if fine else 'FAILED'} |", flush=True)
        passed &= fine
        del model
    return passed


def padded_batches(stock: Any, sequences: Sequence[Sequence[int]], size: int) -> Iterator[dict[str, Tensor]]:
    """Sorted by length, and padded on the left."""
    ordered = sorted(sequences, key=len)
    for start in range(0, len(ordered), size):
        rows = [torch.tensor(each) for each in ordered[start : start + size]]
        tokens = torch.nn.utils.rnn.pad_sequence(rows, True, -1, "left").to(stock.device)
        yield {"input_ids": tokens.clamp(min=0), "attention_mask": (tokens >= 0).long()}


@torch.inference_mode()
def padded(stock: Any, jobs: Sequence[Any], size: int) -> None:
    """The usual way to do the same work. Equal sequences are read once, and logits are made only at their ends."""
    if isinstance(jobs[0], GenerationJob):
        for batch in padded_batches(stock, [job.prompt for job in jobs], size):
            stock.generate(**batch, max_new_tokens=jobs[0].max_new_tokens, do_sample=False).tolist()
        return
    sequences = list({(*prompt, *choice[:-1]) for prompt, choices in jobs for choice in choices})
    longest = max(len(choice) for job in jobs for choice in job.choices)
    for batch in padded_batches(stock, sequences, size):
        stock(**batch, logits_to_keep=longest, use_cache=False).logits.float().logsumexp(-1).tolist()


def time_against_padding(folder: str, size: Size) -> None:
    model: Any = kshot.load_model(folder)
    stock = stock_model(folder, "llama", model.identity.dtype)
    peak = peak_operations_per_second(stock, 4 * size.model.width)
    print(f"\n| Requests | Count | kshot | Padded | Its batch | Speed-up | Share of {peak / 1e12:.3g} TFLOP/s |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, rows in built_in(size.queries).items():
        if scoring := "choices" in rows[0]:
            run, jobs = model.engine.score, scoring_jobs(model, rows)
        else:
            run, jobs = model.engine.generate, [model.tokenizer.job(Generation(row["prompt"], (), 48)) for row in rows]
        with patch.object(drafting, "guess", return_value=[]):  # a random model repeats itself, which would flatter us
            list(run(jobs[:2])), padded(stock, jobs[:2], 2)
            seconds, _ = timed(partial(list, run(jobs)))
        baseline, batch = min((timed(partial(padded, stock, jobs, each))[0], each) for each in size.batch_sizes)
        share = f"{required_operations(stock, jobs) / seconds / peak:.0%}" if scoring else ""
        times = f"{seconds:.2f} s | {baseline:.2f} s | {batch} | {baseline / seconds:.1f}x"
        print(f"| `{name}` | {len(rows):,} | {times} | {share} |", flush=True)


def end_to_end(model: str, encoder: str, out: Path, size: Size) -> None:
    rows = 10 + size.queries
    options = {"model": model, "encoder": encoder, "rows": rows, "steps": 1 + rows // 10}
    seconds, training = timed(lambda: kshot.train("udr", "trec", out=out / "udr", **options))
    print(f"\nTraining took {seconds:.0f} s.\n\n{training}", flush=True)
    gc.collect()
    retrievers, options = ["bm25", training.retriever], {"model": model, "limit": size.queries, "pool_size": 8 * rows}
    seconds, report = timed(lambda: kshot.evaluate("trec", retrievers, out=out / "run", **options))
    print(f"\nThe evaluation took {seconds:.0f} s. With random weights, its scores are chance.\n\n{report}")


def paper_preset(model: str, encoder: str, out: Path, size: Size) -> None:
    """Two steps on texts that fill the encoder. Fewer candidates are scored, but a batch holds as many."""
    random, words = Random(0), sorted({word for row in read_builtin("trec").rows for word in row["text"].split()})
    rows = [{"text": " ".join(random.sample(words, 256)), "label": "ab"[at % 2]} for at in range(size.paper_rows)]
    (file := out / "long.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    options = {"model": model, "encoder": encoder, "dev_rows": 0, "candidates": 8, "mining": False, "steps": 2}
    gc.collect()
    if on_a_card := torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    kshot.train("udr", kshot.Files(file, "text", "label"), out=out / "paper", preset="paper", **options)
    if on_a_card:
        print(f"\nUDR's `--preset paper` took {torch.cuda.max_memory_allocated() / 1e9:.1f} GB of the card.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a size that a CPU can run, to test this script")
    size, device = TINY if parser.parse_args().tiny else FULL, device_for("auto")
    if device.type == "cpu" and size is FULL:
        sys.exit("torch finds no GPU. Check the driver and torch's build, or try the script with --tiny.")
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    disable_progress_bar()

    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as name:
        folder, tokenizer = Path(name), learn_tokenizer(size.model.vocabulary)
        os.environ["KSHOT_CACHE"] = str(folder / "cache")
        print("| Model | Engine | Precision | Scores off by | Written tokens behind by | Allowed | |")
        print("|---|---|---|--:|--:|--:|---|")
        shallow, passed = size.model._replace(layers=min(4, size.model.layers)), True
        for kind in options_by_type(shallow):
            shape = size.model if kind == "llama" else shallow
            passed &= check(save(folder / kind, kind, shape, tokenizer, device), kind)
        time_against_padding(str(folder / "llama"), size)
        encoder = save(folder / "bert", "bert", size.encoder, tokenizer, device)
        end_to_end(str(folder / "llama"), encoder, folder, size)
        judge = save(folder / "judge", "llama", size.encoder, tokenizer, device)
        paper_preset(judge, save(folder / "base", "bert", size.paper_encoder, tokenizer, device), folder, size)
    if not passed:
        sys.exit("An engine does not agree with the plain loop, or was not the one chosen.")


if __name__ == "__main__":
    main()
