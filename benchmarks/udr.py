"""UDR's long runs: python benchmarks/udr.py EXPERIMENT DIR OUT

train        one checkpoint for 16 tasks, with the preset `unified`
ablations    the paper's four, each over three seeds
single       UDR, EPR and DR-Target, each trained on one generation task
"""

from typing import Any

from experiments import DATA, MODEL, main, scores, show, trained

import kshot
from kshot.stats.scores import Scores, joined

LOCAL: dict[str, Any] = {"model": MODEL, "data": DATA}
RUN: dict[str, Any] = LOCAL | {"k": 4, "pool_size": 1_000}
SEEN_CLASSIFICATION = ["trec", "agnews", "mr", "sst5", "cr", "subj", "cola", "snli"]  # sst2 overlaps sst5's test rows
SEEN_GENERATION = ["smcalflow", "break", "e2e", "dart", "commongen", "wikiauto", "rocending", "rocstory"]
KEPT_OUT = [  # the evaluation rows of these, as the boards load them
    *("trec", "agnews", "sst5", "mr", "subj"),
    *("smcalflow_first", "e2e_nlg", "geoquery_question", "geoquery_compositional"),
]

SEEDS = (0, 1, 2)
ABLATED: dict[str, Any] = LOCAL | {"preset": "unified", "rows": 320, "anchor": 0}
ABLATIONS: dict[str, dict[str, Any]] = {
    "Full": {},
    "No task prompt": {"task_prompt": False},
    "No multi-task training": {"multi_task": False},
    "No rank loss": {"rank_weight": 0},
    "No mining": {"mining": False, "epochs": 2},  # as many steps
}

_LIKE_UDR = {"rows": 820, "dev_rows": 20, "candidates": 4, "extremes": 1, "epochs": 2}
SINGLE: dict[str, dict[str, Any]] = {
    "udr": LOCAL | {"data": None, "preset": "unified", "anchor": 0},
    "epr": LOCAL | {"data": None, **_LIKE_UDR},
    "dr-target": _LIKE_UDR,
}


def train() -> None:
    tasks = [*SEEN_CLASSIFICATION, *SEEN_GENERATION]
    kshot.train("udr", tasks, out="unified", preset="unified", keep_out=KEPT_OUT, **LOCAL)


def ablations() -> None:
    tasks, run = ["trec", "cr"], RUN | {"pool_size": 500, "limit": 200}
    found = {name: list[list[Scores]]() for name in ABLATIONS}
    for seed in SEEDS:
        for name, changes in ABLATIONS.items():
            folder = f"{name.lower().replace(' ', '-')}-{seed}"
            checkpoint = trained("udr", tasks, folder, ABLATED | changes | {"seed": seed})
            found[name].append(scores(tasks, f"udr:checkpoint={checkpoint}", folder, run))
    # Trainings differ by luck as annotations do, so the intervals are widened in the same way.
    rows = {
        name: [joined(task, [(name, seed) for seed in SEEDS]) for task in zip(*each, strict=True)]
        for name, each in found.items()
    }
    rows["Untrained (`sbert`)"] = [joined([each] * len(SEEDS)) for each in scores(tasks, "sbert", "sbert", run)]
    show(rows, tasks, "Each training")


def single() -> None:
    tasks, run = ["geoquery_question"], RUN | {"data": None, "limit": 150}
    retrievers = {"bm25": "bm25", "sbert": "sbert"}
    retrievers |= {name: f"{name}:checkpoint={trained(name, tasks, name, each)}" for name, each in SINGLE.items()}
    show({f"`{name}`": scores(tasks, each, f"single-{name}", run) for name, each in retrievers.items()}, tasks)


if __name__ == "__main__":
    main(__doc__, train, ablations, single)
