"""What the experiments on training share. Each works in its own folder, and goes on where it was stopped."""

import argparse
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import kshot
from kshot.reporting import figures
from kshot.results.comparison import by_method
from kshot.results.restore import stored_performance
from kshot.results.storage import read_run
from kshot.stats.scores import Scores
from kshot.stats.statistics import compare, estimate, holm

DATA = "data"
"""A link to the local samples, so that a report names no path of its machine."""
MODEL = "HuggingFaceTB/SmolLM2-135M"


def trained(method: str, source: str | Sequence[str], name: str, options: Mapping[str, Any]) -> str:
    """The checkpoint's folder."""
    kshot.train(method, source, out=f"checkpoints/{name}", **options)
    return f"checkpoints/{name}"


def scores(tasks: Sequence[str], retriever: str, name: str, options: Mapping[str, Any]) -> list[Scores]:
    if not (out := Path("runs") / name).exists():
        kshot.evaluate(tasks, retriever, out=out, **options)
    return [each.scores for each in by_method(map(stored_performance, read_run(out)))]


def show(rows: Mapping[str, Sequence[Scores]], columns: Sequence[str], replicates: str = "") -> None:
    """A Markdown table of each row against the first. `replicates` heads a column with each seed's or draw's mean."""
    (first, theirs), *rest = rows.items()
    gains = {name: compare(ours, theirs) for name, ours in rest}
    corrected = dict(zip(gains, holm([gain.p for gain in gains.values()]), strict=True))
    several = len(columns) > 1
    headers = [*columns, *["Mean"] * several, *[replicates] * bool(replicates), f"Against {first}", "Holm p"]
    print("| |", " | ".join(headers), "|\n|---|" + "--:|" * len(headers))
    for name, ours in rows.items():
        cells = [figures.points(estimate(each).score) for each in (*ours, *[ours] * several)]
        if replicates:
            cells.append(", ".join(map(figures.points, np.mean([each.values.mean(axis=1) for each in ours], axis=0))))
        gain = replace(gains[name], p=corrected[name]) if name in gains else None
        cells += (figures.difference(gain), figures.p_value(gain)) if gain else ("", "")
        print("|", " | ".join([name, *cells]), "|", flush=True)


def main(about: str, *experiments: Callable[[], None]) -> None:
    named = {each.__name__.replace("_", "-"): each for each in experiments}
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("experiment", choices=named)
    parser.add_argument("data", metavar="DIR", type=Path, help="holds the local samples of the data sets")
    parser.add_argument("out", metavar="OUT", type=Path, help="gets the checkpoints and the records")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kshot").setLevel(logging.INFO)
    arguments.out.mkdir(parents=True, exist_ok=True)
    if not (link := arguments.out / DATA).exists():
        link.symlink_to(arguments.data.resolve())
    with chdir(arguments.out):
        named[arguments.experiment]()
