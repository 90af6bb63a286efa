"""The report page of a large run, and how well its candidates for relabelling find labels that were made wrong.

    python benchmarks/report.py [--rows 10000] [--keep DIR]

A stand-in answers in place of a language model, since no figure here depends on what is answered. Times are CPU time:
of the process for writing the page, and of the page's main thread in Chromium for using it.
"""

import argparse
import logging
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from unittest.mock import patch

from own_files import own_files
from playwright.sync_api import sync_playwright

import kshot
from kshot.loading.tasks import load_task
from kshot.models.base import Answered, Model, ModelIdentity, Prompt, Request, Score, Scoring
from kshot.page.rows import POOL_LINES
from kshot.settings import DataSettings

RETRIEVERS = ["random", "bm25", "bm25:variant=okapi", "balanced", "fixed"]
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
POOL, SPOILT = 2000, 0.05  # for the wrong labels

Rows = list[tuple[str, str]]


class Words:
    chat, context = False, 4096

    def count(self, text: str) -> int:
        return len(text.split())

    def size(self, request: Request) -> int:
        return self.count(str(request.prompt)) + 1

    def render(self, prompt: Prompt) -> str:
        return str(prompt)


class StandIn(Model):
    """Prefers the labels that the prompt shows most."""

    identity, tokenizer = ModelIdentity("stand-in", "1", "float32", None), Words()

    def answer(self, requests: Sequence[Request]) -> Iterator[Answered]:
        random = Random(0)

        def scores(request: Request) -> list[Score]:
            assert isinstance(request, Scoring)
            return [Score(str(request.prompt).count(each) / 2 - 9 - random.random(), 1) for each in request.choices]

        yield list(enumerate(map(scores, requests)))


def run(folder: Path, pool: Rows, rows: Rows, retrievers: Sequence[str]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    task = own_files(folder, pool, rows)
    with patch("kshot.evaluation.api.with_model", lambda settings, work: work(StandIn())):
        kshot.evaluate(task, retrievers, out=folder / "run")
    return folder / "run"


def pool_of(task: str, size: int) -> Rows:
    return [(row.text, row.target) for row in load_task(task, DataSettings(pool_size=size)).pool]


def large_run(folder: Path, count: int) -> Path:
    """Each evaluation row is the first half of one AG News item and the second half of another with its label."""
    pool, random = pool_of("agnews", 4000), Random(0)
    by_label = {label: [text.split() for text, own in pool if own == label] for label in {label for _, label in pool}}
    pairs = ((*random.sample(by_label[label], 2), label) for _, label in random.choices(pool, k=count))
    rows = [(" ".join(a[: len(a) // 2] + b[len(b) // 2 :]), label) for a, b, label in pairs]
    return run(folder, pool, rows, RETRIEVERS)


def write(source: Path, page: Path) -> None:
    subprocess.run([sys.executable, "-m", "kshot", "report", source, "--out", page], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    memory = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"Written in {used.ru_utime + used.ru_stime:.1f} s and {memory:.2f} GB: {page.stat().st_size / 1e6:.1f} MB")


def browse(file: Path) -> None:
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))))
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=browser, args=QUIET.split()).new_context(offline=True)
        page = context.new_page()
        page.set_default_timeout(300_000)
        session = context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def clock() -> float:
            page.evaluate("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

        def timed(name: str, action: Callable[[int], object], repeats: int = 5) -> None:
            times = []
            for at in range(repeats):
                start = clock()
                action(at)
                times.append(clock() - start)
            print(f"{name}: median {statistics.median(times):,.0f} ms, at most {max(times):,.0f} ms")

        page.goto(file.as_uri() + "#rows&")
        print(f"Opened in {clock():,.0f} ms: {page.inner_text('#count')}")
        page.keyboard.press("/")
        timed("A letter of a search", lambda at: page.keyboard.press("space"[at]))
        page.fill("#search", "")
        timed("A filter", lambda at: page.locator("#show button").nth(at + 1).dispatch_event("click"))
        timed("A row", lambda at: page.locator("#lines button").nth(at).dispatch_event("click"))


def wrong_labels(folder: Path, task: str) -> None:
    pool, random = pool_of(task, POOL), Random(0)
    labels, spoilt = sorted({label for _, label in pool}), random.sample(range(POOL), round(SPOILT * POOL))
    for at in spoilt:
        pool[at] = pool[at][0], random.choice([label for label in labels if label != pool[at][1]])
    source = run(folder / task, pool, [(f"A row of {label}", label) for label in labels], ["random"])
    (found,) = kshot.error_analysis(source).to_dict()["tasks"]
    hits = [int(each["id"].removeprefix("pool-")) - 1 in spoilt for each in found["contradicted"]]
    print(f"| {task} | {len(labels)} | {sum(hits[:POOL_LINES])} | {len(hits)} | {sum(hits)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Keeps the large run, and uses one that is there.")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        os.environ["KSHOT_CACHE"], folder = name, (arguments.keep or Path(name)).absolute()
        source = folder / "run" if (folder / "run").exists() else large_run(folder, arguments.rows)
        write(source, folder / "report.html")
        browse(folder / "report.html")
        print(f"\n| Task | Labels | Made wrong, of the first {POOL_LINES} | Listed | Made wrong, of those |")
        for task in ("trec", "agnews", "sst2", "sst5"):
            wrong_labels(Path(name), task)


if __name__ == "__main__":
    main()
