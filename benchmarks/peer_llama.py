"""Times kshot against llama.cpp's server on the same requests to SmolLM2, and shows how far their answers differ.

Run it on an idle machine. Every run has a new server, so nothing is cached; loading and a warm-up are not timed. The
server gives no log-probabilities for a prompt, so only choices of one token are scored, from its likeliest next tokens.
"""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import torch
from to_gguf import convert

import kshot

from workloads import WARM_UP, Rows, load, ours, timed

SETTINGS = [f"--parallel {slots} --flash-attn on" for slots in (1, 4, 16)]
LIKELIEST = 100
CLIENTS = 16


@contextmanager
def serving(program: str, model: Path, flags: str) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --threads {torch.get_num_threads()} --ctx-size 16384 --cache-ram 0"
    log = model.with_suffix(".log")
    with (
        log.open("w") as output,
        subprocess.Popen([program, "-m", model, *options.split(), *flags.split()], stdout=output, stderr=output) as run,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client,
    ):
        try:
            while not _is_ready(client):
                if run.poll() is not None:
                    sys.exit(f"llama-server {flags} did not start:\n{log.read_text()[-1000:]}")
                time.sleep(0.1)
            theirs(client, WARM_UP)
            yield client
        finally:
            run.kill()


def _is_ready(client: httpx.Client) -> bool:
    with suppress(httpx.ConnectError):
        return client.get("/health").is_success
    return False


def theirs(client: httpx.Client, rows: Rows) -> list[Any]:
    with ThreadPoolExecutor(CLIENTS) as clients:
        return [each for answers in clients.map(partial(_ask, client), rows) for each in answers]


def _ask(client: httpx.Client, row: dict[str, Any]) -> list[Any]:
    def complete(**options: object) -> Any:
        body = {"prompt": row["prompt"], "temperature": 0, "samplers": ["top_k"], "top_k": 1, **options}
        return client.post("/completion", json=body).raise_for_status().json()

    if "choices" not in row:
        return [complete(n_predict=row["max_new_tokens"], stop=row["until"])["content"]]
    likeliest = complete(n_predict=1, n_probs=LIKELIEST)["completion_probabilities"][0]["top_logprobs"]
    logprobs = {each["token"]: each["logprob"] for each in likeliest}
    return [logprobs.get(choice, np.nan) for choice in row["choices"]]


def difference(rows: Rows, answers: list[Any], expected: list[Any]) -> str:
    if "choices" in rows[0]:
        return f"{np.nanmax(np.abs(np.subtract(answers, expected))):.0e}"
    return f"{np.not_equal(answers, expected).sum()} of {len(rows)} outputs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="JSON Lines, one kind of request to a file")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="a model of the SmolLM2 family")
    parser.add_argument("--precisions", nargs="+", default=["f32"], choices=["f32", "f16", "bf16", "q8_0"])
    parser.add_argument("--dtype", default="float32", help="kshot's")
    parser.add_argument("--rows", type=int, help="only the first so many of each file")
    parser.add_argument("--settings", nargs="+", default=SETTINGS, help="the server gets the best of these flags")
    args = parser.parse_args()
    if not (program := shutil.which("llama-server")):
        sys.exit("llama-server is not on the PATH. Install it, with `conda install -c conda-forge llama.cpp` say.")

    workloads, model = load(args.files), kshot.load_model(args.model, device="cpu", dtype=args.dtype, chat=False)
    workloads = {name: rows[: args.rows] for name, rows in workloads.items()}
    ours(model, WARM_UP)
    print(f"{args.model}, {torch.get_num_threads()} threads\n")
    print("| Requests | kshot | llama.cpp | Its weights | Its flags | Speed-up | Largest difference |")
    print("|---|--:|--:|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        files = {precision: Path(folder, f"{precision}.gguf") for precision in args.precisions}
        for precision, file in files.items():
            convert(args.model, precision, file)
        for name, rows in workloads.items():
            if any(model.tokenizer.count(choice) > 1 for row in rows for choice in row.get("choices", ())):
                print(f"{name} is left out: it has choices of several tokens.", file=sys.stderr)
                continue
            seconds, expected = timed(partial(ours, model, rows))
            for precision, file in files.items():
                runs = {}
                for flags in args.settings:
                    with serving(program, file, flags) as client:
                        runs[flags] = timed(partial(theirs, client, rows))
                flags, (best, answers) = min(runs.items(), key=lambda run: run[1][0])
                cells = f"{seconds:.1f} s | {best:.1f} s | {precision} | `{flags}` | {best / seconds:.1f}x"
                print(f"| `{name}` | {cells} | {difference(rows, answers, expected)} |", flush=True)


if __name__ == "__main__":
    main()
