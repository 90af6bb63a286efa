"""UDR's long runs. DIR holds the local samples of the data sets, and OUT gets the checkpoints and the records.

    python benchmarks/udr.py train DIR OUT        one checkpoint for 16 tasks, with the preset `unified`
    python benchmarks/udr.py unseen DIR OUT       the shipped checkpoint, on the tasks that it saw and on others
    python benchmarks/udr.py ablations DIR OUT    the paper's four, each over three seeds
    python benchmarks/udr.py single DIR OUT       UDR, EPR and DR-Target, each trained on one generation task

A stopped command goes on where it was.
"""

import argparse
import logging
from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from own_files import own_files

import kshot
from kshot.data.load import load_task
from kshot.reporting import figures
from kshot.results.storage import read_run
from kshot.settings import DataSettings
from kshot.stats.scores import Scores, joined
from kshot.stats.statistics import compare, estimate, holm
from kshot.stats.stored import stored_performance

MODEL: dict[str, Any] = {"model": "HuggingFaceTB/SmolLM2-135M", "data": "data"}
RUN: dict[str, Any] = MODEL | {"k": 4, "pool_size": 1_000, "limit": 100}
SEEN_CLASSIFICATION = ["trec", "agnews", "mr", "sst5", "cr", "subj", "cola", "snli"]  # sst2 overlaps sst5's test rows
SEEN_GENERATION = ["smcalflow", "break", "e2e", "dart", "commongen", "wikiauto", "rocending", "rocstory"]
KEPT_OUT = [  # the evaluation rows of these, as the boards load them
    *("trec", "agnews", "sst5", "mr", "subj"),
    *("smcalflow_first", "e2e_nlg", "geoquery_question", "geoquery_compositional"),
]
CLASSIFICATION = [*SEEN_CLASSIFICATION, "tweet_sentiment", "qnli"]
GENERATION = [*SEEN_GENERATION, "geoquery_question", "snips", "nl2bash"]

SEEDS = (0, 1, 2)
ABLATED: dict[str, Any] = MODEL | {"preset": "unified", "rows": 320, "anchor": 0}
ABLATIONS: dict[str, dict[str, Any]] = {
    "Full": {},
    "No task prompt": {"task_prompt": False},
    "No multi-task training": {"multi_task": False},
    "No rank loss": {"rank_weight": 0},
    "No mining": {"mining": False, "epochs": 2},  # as many steps
}

_LIKE_UDR = {"rows": 820, "dev_rows": 20, "candidates": 4, "extremes": 1, "epochs": 2}
SINGLE: dict[str, dict[str, Any]] = {
    "udr": MODEL | {"data": None, "preset": "unified", "anchor": 0},
    "epr": MODEL | {"data": None, **_LIKE_UDR},
    "dr-target": _LIKE_UDR,
}


def intents() -> kshot.Files:
    """CLINC150 as a user would bring it: two CSV files with 150 labels, and no instruction."""
    task = load_task("clinc150", DataSettings())
    pool = [(demo.text, demo.target) for demo in task.pool]
    return own_files(Path(), pool, [(row.query.text, row.references[0]) for row in task.rows], "intent")


def train() -> None:
    tasks = [*SEEN_CLASSIFICATION, *SEEN_GENERATION]
    kshot.train("udr", tasks, out="unified", preset="unified", keep_out=KEPT_OUT, **MODEL)


def unseen() -> None:
    retrievers = ["bm25", "sbert", "udr"]
    kshot.analyze("unseen", [*CLASSIFICATION, intents()], retrievers, out="unseen", **RUN)
    kshot.analyze("unseen", GENERATION, retrievers, out="unseen-generation", **RUN | {"limit": 30})


def ablations() -> None:
    tasks, sizes = ["trec", "cr"], {"pool_size": 500, "limit": 200}
    found = {name: list[list[Scores]]() for name in ABLATIONS}
    for seed in SEEDS:
        for name, changes in ABLATIONS.items():
            folder = f"{name.lower().replace(' ', '-')}-{seed}"
            retriever = trained("udr", tasks, folder, ABLATED | changes | {"seed": seed})
            found[name].append(scores(tasks, retriever, folder, sizes))
    # Trainings differ by luck as annotations do, so the intervals are widened in the same way.
    rows = {
        name: [joined(task, [(name, seed) for seed in SEEDS]) for task in zip(*each, strict=True)]
        for name, each in found.items()
    }
    rows["Untrained (`sbert`)"] = [joined([each] * len(SEEDS)) for each in scores(tasks, "sbert", "sbert", sizes)]
    show(rows, tasks)


def single() -> None:
    tasks, sizes = ["geoquery_question"], {"data": None, "limit": 150}
    retrievers = {"bm25": "bm25", "sbert": "sbert"}
    retrievers |= {name: trained(name, tasks, name, options) for name, options in SINGLE.items()}
    show({f"`{name}`": scores(tasks, each, f"single-{name}", sizes) for name, each in retrievers.items()}, tasks)


def trained(method: str, tasks: Sequence[str], name: str, options: Mapping[str, Any]) -> str:
    kshot.train(method, tasks, out=f"checkpoints/{name}", **options)
    return f"{method}:checkpoint=checkpoints/{name}"


def scores(tasks: Sequence[str], retriever: str, name: str, sizes: Mapping[str, Any]) -> list[Scores]:
    if not (out := Path("runs") / name).exists():
        kshot.evaluate(tasks, retriever, out=out, **{**RUN, **sizes})
    return [stored_performance(record).scores for record in read_run(out)]


def show(rows: Mapping[str, Sequence[Scores]], tasks: Sequence[str]) -> None:
    """Each row against the first."""
    (first, theirs), *rest = rows.items()
    gains = {name: compare(ours, theirs) for name, ours in rest}
    corrected = dict(zip(gains, holm([gain.p for gain in gains.values()]), strict=True))
    print("|", " | ".join(["", *tasks, "Mean", "Each training", f"Against {first}", "Holm p"]), "|")
    print("|---|" + "--:|" * (len(tasks) + 4))
    for name, ours in rows.items():
        replicates = ", ".join(map(figures.points, np.mean([each.values.mean(axis=1) for each in ours], axis=0)))
        means = [figures.points(estimate(each).score) for each in (*ours, ours)]
        gain = replace(gains[name], p=corrected[name]) if name in gains else None
        test = (figures.difference(gain), figures.p_value(gain)) if gain else ("", "")
        print("|", " | ".join([name, *means, replicates, *test]), "|")


def main() -> None:
    reports = {each.__name__: each for each in (train, unseen, ablations, single)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("report", choices=reports)
    parser.add_argument("data", metavar="DIR", type=Path)
    parser.add_argument("out", metavar="OUT", type=Path)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kshot").setLevel(logging.INFO)
    arguments.out.mkdir(parents=True, exist_ok=True)
    if not (link := arguments.out / MODEL["data"]).exists():  # so that a report names no path of its machine
        link.symlink_to(arguments.data.resolve())
    with chdir(arguments.out):
        reports[arguments.report]()


if __name__ == "__main__":
    main()
