"""The time that a loaded selector takes for one query, and for a new row.

    python benchmarks/selector.py [-r bm25 -r sbert] [--rows 10000] [--queries 300] [--cpu-time]

The pool is made of the built-in sentences of SST-2 and Subj. Its vectors are cached, so a second run is quick.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from kshot import Selector
from kshot.loading.tasks import load_task
from kshot.models.quiet import quieten
from kshot.settings import DataSettings

TARGETS = {"bm25": 2, "sbert": 25}  # milliseconds for `select`, on 10,000 rows
WARM_UP = 5


def milliseconds(call: Callable[[str], object], texts: list[str], clock: Callable[[], float]) -> list[float]:
    """Of the first call, and of those after the warm-up."""
    times = []
    for text in texts:
        start = clock()
        call(text)
        times.append(1000 * (clock() - start))
    return [times[0], *times[WARM_UP:]]


def measure(spec: str, rows: list[tuple[str, str]], texts: list[str], clock: Callable[[], float]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Selector.fit(rows, spec).save(folder)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        start = clock()
        selector = Selector.load(folder, trust_code=True)
        print(f"{spec}: {len(rows):,} rows, {size / 1e6:.1f} MB, loaded in {clock() - start:.2f} s without imports")
    calls: dict[str, Callable[[str], object]] = {
        "select": lambda text: selector.select([text]),
        "prompt": selector.prompt,
        "predict": lambda text: selector.predict([text]),
    }
    for name, call in calls.items():
        first, *times = milliseconds(call, texts, clock)
        target = f" (target: under {TARGETS[spec]} ms)" if name == "select" and spec in TARGETS else ""
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"  {name}: median {median:.2f} ms, 95th percentile {slow:.2f} ms{target}; the first {first:.0f} ms")
    start = clock()
    selector.add([(texts[0], rows[0][1])])
    print(f"  add: {clock() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-r", "--retriever", action="append", metavar="SPEC")
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; use with OMP_NUM_THREADS=1")
    arguments = parser.parse_args()
    quieten()
    tasks = [load_task(name, DataSettings(data="builtin")) for name in ("sst2", "subj")]
    rows = [(demo.text, demo.target) for task in tasks for demo in task.pool]
    if arguments.rows > len(rows):
        parser.error(f"there are only {len(rows):,} rows")
    known = {text for text, _ in rows}  # whose vectors would be there already
    texts = [row.query.text for row in tasks[0].rows if row.query.text not in known][: arguments.queries + WARM_UP]
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    for spec in arguments.retriever or TARGETS:
        measure(spec, rows[: arguments.rows], texts, clock)


if __name__ == "__main__":
    main()
