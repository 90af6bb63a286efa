"""Chooses the tasks, the metric and k of the board `core`, on development rows: python benchmarks/core_tasks.py

A task passes if, with BM25's demonstrations, the model

- beats Random's, with a 95% interval above zero;
- scores between 10 and 90;
- beats the majority label or, in generation, copying the best demonstration's answer;
- on a compositional split, also gets at least 10% of the answers wholly right.

The board takes, in the order below, the first three classification tasks that pass, the first five generation tasks,
and the first compositional split if there is one. All generation tasks share one metric, so that their mean means
something. That is ROUGE-L, the one that both a parse and a description can have. k is 4, or else 8.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from kshot.data.task import Row, Task
from kshot.evaluation.api import checked_grid
from kshot.evaluation.runner import Runner, Variant
from kshot.io.hashing import digest
from kshot.loading.tasks import load_task
from kshot.models.base import Model
from kshot.models.opening import with_model
from kshot.plugin import Query
from kshot.predictor import COPY, MAJORITY
from kshot.reporting import figures
from kshot.settings import DataSettings, Settings
from kshot.stats.statistics import compare

BOARD = {"model": "HuggingFaceTB/SmolLM2-135M", "pool_size": 2_000}
BOARD_ROWS = 250
CLASSIFICATION = ["trec", "clinc150", "sst5", "tweet_eval_emotion", "agnews", "financial_phrasebank", "subj", "mr"]
GENERATION = ["geoquery_question", "snips", "smcalflow_first", "e2e_nlg", "cogs", "nl2bash"]
COMPOSITIONAL = ["geoquery_compositional", "scan_length"]
GEOQUERY = ["geoquery_question", "geoquery_compositional"]

_CONSTANT = re.compile(r"'[^']*'|\b\d+\b")


def development(task: Task, count: int) -> Task:
    """Evaluation rows that the board leaves out. GeoQuery has too few, and so gives rows of its pool."""
    if task.name not in GEOQUERY:
        return replace(task, rows=task.rows[BOARD_ROWS:][:count])
    evaluated = {task.key(row.query) for name in GEOQUERY for row in load_task(name, DataSettings()).rows}
    group = {demo.id: _CONSTANT.sub("", demo.target) if task.name in COMPOSITIONAL else demo.id for demo in task.pool}
    spare = [demo for demo in task.pool if task.key(demo) not in evaluated]
    held = sorted(spare, key=lambda demo: digest("development", group[demo.id]))[:count]
    rows = [Row(Query(f"dev-{demo.id}", demo.text), (demo.target,), demo.id, group[demo.id]) for demo in held]
    taken = {row.group for row in rows}
    return replace(task, pool=[demo for demo in task.pool if group[demo.id] not in taken], rows=rows)


def passes(model: Model, k: int, name: str) -> bool:
    labels = name in CLASSIFICATION
    whole = "execution-accuracy" if name in GEOQUERY else "json-match" if name == "snips" else "exact-match"
    settings = Settings.of({**BOARD, "k": k, "metrics": ["accuracy"] if labels else ["rouge-l", whole]})
    grid, runner = checked_grid(name, ["random", "bm25"], 0, settings), Runner()
    task = development(grid.tasks[0], 100 if labels else 60)
    random, bm25 = runner.run([Variant(runner.plan(replace(grid, tasks=[task]), model))], model)
    gain, score = compare(bm25.scores, random.scores), bm25.estimate.score
    control = bm25.control_estimates[MAJORITY if labels else COPY].score
    right = score if labels else bm25.estimates[whole].score
    passed = gain.low > 0 and 0.1 <= score <= 0.9 and score > control and (name not in COMPOSITIONAL or right >= 0.1)
    scores = map(figures.points, (random.estimate.score, score, control, right))
    cells = [f"`{name}`", str(k), str(len(task.rows)), *scores, figures.difference(gain), "yes" if passed else "no"]
    print("|", " | ".join(cells), "|", flush=True)
    return passed


def first(count: int, candidates: Sequence[str], model: Model, k: int) -> Iterator[str]:
    return islice(filter(partial(passes, model, k), candidates), count)


def choose(model: Model) -> None:
    print("| Task | k | Rows | Random | BM25 | Control | Wholly right | BM25 over Random | Passes |")
    print("|---|" + "--:|" * 7 + "---|")
    for k in (4, 8):
        tasks = [*first(3, CLASSIFICATION, model, k), *first(5, GENERATION, model, k)]
        if len(tasks) == 3 + 5:
            tasks += first(1, COMPOSITIONAL, model, k)
            print(f"\nk = {k}:", ", ".join(tasks))
            return
    sys.exit("Too few tasks pass.")


if __name__ == "__main__":
    with_model(Settings.of(BOARD).model, choose)
