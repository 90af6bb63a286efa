"""How the accuracy of `Selector.predict` goes with its confidence, on real tasks: python benchmarks/confidence.py

Each selector is fitted to a task's pool, and predicts evaluation rows whose inputs are not in that pool.
"""

import argparse

import numpy as np
from scipy.stats import mannwhitneyu

from kshot import Selector
from kshot.loading.tasks import load_tasks
from kshot.settings import DataSettings

TASKS = ("trec", "agnews", "sst2", "tweet_eval_emotion", "clinc150", "geoquery_question")
RETRIEVERS = ("bm25", "sbert", "fitted")
PARTS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-t", "--task", action="append")
    parser.add_argument("-r", "--retriever", action="append")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--pool-size", type=int, default=2000)
    given = parser.parse_args()

    print("| Task | Retriever | Rows | All | Least confident quarter | 2nd | 3rd | Most confident | AUROC |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in given.task or TASKS:
        (task,) = load_tasks(name, DataSettings(limit=given.rows, pool_size=given.pool_size))
        rows = [row for row in task.rows if row.query.id not in task.twins]
        for retriever in given.retriever or RETRIEVERS:
            selector = Selector.fit(task.pool, retriever, kind=task.definition.kind)
            guesses = selector.predict([row.query.text for row in rows])
            right = np.array([guess.label in row.references for guess, row in zip(guesses, rows, strict=True)])
            confidence = np.array([guess.confidence for guess in guesses])
            parts = np.array_split(right[confidence.argsort(kind="stable")], PARTS)
            auroc = mannwhitneyu(confidence[right], confidence[~right]).statistic / right.sum() / (~right).sum()
            cells = [name, f"`{retriever}`", len(rows), *(f"{100 * each.mean():.0f}" for each in (right, *parts))]
            print("|", " | ".join(map(str, cells)), f"| {auroc:.2f} |", flush=True)


if __name__ == "__main__":
    main()
