"""Simulates how often the 95% intervals cover the truth, and how often the test finds a gap, real or not.

Each case is a population of synthetic rows, whose own scores are the truth. A trial draws n rows from it.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from kshot.data.metric import Metric, Outcome
from kshot.evaluation.cross_fitting import select
from kshot.plugin import Context, Demo, Query, offline_context
from kshot.selection.registry import resolve
from kshot.stats.scores import Scores, joined, score, scored
from kshot.stats.statistics import compare, estimate
from kshot.tasks.metrics import load_metrics
from kshot.tasks.metrics.mean import Mean

POPULATION = 2000
HANDICAP = 0.8  # the weaker system's share of the stronger one's chance

Answer = Callable[[Generator, int, float], Outcome]
"""Draws the outcome of a row, given its number and the system's chance of doing well on it."""


class Trial(NamedTuple):
    """A system, one as good and a weaker one on the same rows, with the true scores of the first and the last."""

    ours: Scores | list[Scores]
    equal: Scores | list[Scores]
    weaker: Scores | list[Scores]
    truth: float
    weaker_truth: float


Trials = Callable[[Generator, int], Iterator[Trial]]
"""Without end, for a number of rows."""


class Rates(NamedTuple):
    covered: float  # of the intervals that are given
    withheld: float
    gap_covered: float
    false_positives: float
    gap: float
    power: float


def label(random: Generator, row: int, chance: float, classes: int = 6, skew: float = 1.5) -> Outcome:
    gold = int(classes * (row / POPULATION) ** skew)  # some classes are rarer than others
    said = gold if random.random() < chance else (gold + random.integers(1, classes)) % classes
    return Outcome(str(said), (str(gold),), "")


def rare_label(random: Generator, row: int, chance: float) -> Outcome:
    positive = row < 0.04 * POPULATION
    return Outcome(str(random.random() < (chance if positive else 0.02)), (str(positive),), "")


def number(random: Generator, _row: int, chance: float) -> Outcome:
    return Outcome(str(random.beta(0.1 + 4 * chance, 4.1 - 4 * chance)), ("",), "")


def sparse_number(random: Generator, _row: int, chance: float) -> Outcome:
    return Outcome(str(random.beta(1, 3) * (random.random() < chance)), ("",), "")


def sentence(random: Generator, row: int, chance: float) -> Outcome:
    gold = [f"w{place}" for place in range(6 + row % 20)]
    said = [word if random.random() < chance else "x" for word in gold if random.random() < 0.95]
    return Outcome(" ".join(said), (" ".join(gold),), "")


@dataclass(frozen=True)
class Rows:
    """Independent rows. Each comes between `copies[0]` and `copies[1]` times."""

    metric: Metric
    answer: Answer
    skill: float
    seeds: Sequence[int] = (0,)
    copies: tuple[int, int] = (1, 1)

    def __call__(self, random: Generator, n: int) -> Iterator[Trial]:
        ease = random.beta(2 * self.skill, 2 - 2 * self.skill, POPULATION)  # shared: systems agree on easy rows

        def system(handicap: float) -> list[list[Outcome]]:
            draws = {
                seed: [self.answer(random, row, chance * handicap) for row, chance in enumerate(ease)]
                for seed in set(self.seeds)
            }
            return [draws[seed] for seed in self.seeds]

        first, second, weaker = system(1), system(1), [run * 2 for run in system(HANDICAP)]
        # Each row twice, with the two systems swapped, makes their scores exactly equal.
        ours = [a + b for a, b in zip(first, second, strict=True)]
        equal = [b + a for a, b in zip(first, second, strict=True)]
        truths = [float(np.mean([score(self.metric, run) for run in runs])) for runs in (ours, weaker)]
        while True:
            units = np.repeat(np.arange(n), random.integers(*self.copies, size=n, endpoint=True)).tolist()
            rows = random.integers(2 * POPULATION, size=n)[units].tolist()
            a, b, c = (
                joined([scored(self.metric, [run[row] for row in rows], units) for run in runs])
                for runs in (ours, equal, weaker)
            )
            yield Trial(a, b, c, *truths)


def groups(random: Generator, n: int) -> Iterator[Trial]:
    """n groups of 1 to 15 rows. A group is easy or hard as a whole, and suits one system better than another."""
    while True:
        units = np.repeat(np.arange(n), random.integers(1, 16, n))
        shared = random.normal(0, 0.6, n)[units] + random.normal(0, 0.5, len(units))
        own = (random.normal(0, 0.4, n)[units] + random.normal(0, 0.23**0.5, len(units)) for _ in range(3))
        a, b, c = (Scores.of(shared + each < skill, units) for each, skill in zip(own, (0.5, 0.5, 0.1), strict=True))
        yield Trial(a, b, c, *ndtr([0.5, 0.1]))


def annotations(draws: int, luck: float, tasks: int, random: Generator, n: int) -> Iterator[Trial]:
    """Each annotation moves the odds of all rows alike, with a standard deviation of `luck`."""

    def annotator(ease: np.ndarray, skill: float) -> Scores:
        right = random.random((draws, n)) < expit(ease + skill + random.normal(0, luck, (draws, 1)))
        return Scores(right.astype(float), np.arange(n), tuple(random.random(draws)))

    truths = [float(expit(skill + random.normal(0, np.hypot(1, luck), 10**6)).mean()) for skill in (0.4, -0.6)]
    while True:
        eases = random.normal(0, 1, (tasks, n))
        a, b, c = ([annotator(ease, skill) for ease in eases] for skill in (0.4, 0.4, -0.6))
        yield Trial(a, b, c, *truths)


class Memoriser:
    """Shows a row with the label that the pool has for the query's input, or else for its first word."""

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self.label = {key: demo.target for demo in pool for key in (demo.text.split()[0], demo.text)}
        self.rows = {name: [at for at, demo in enumerate(pool) if demo.target == name] for name in "abcd"}

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        labels = (self.label.get(query.text) or self.label.get(query.text.split()[0], "a") for query in queries)
        return [self.rows[name][:k] for name in labels]


def own_rows(random: Generator, n: int) -> Iterator[Trial]:
    """The pool is the evaluation set. The labels are random, so a memoriser is truly no better than `random`.

    The real gap is to the same memoriser on rows whose first word gives the label away.
    """

    def right(retriever: object, words: Sequence[str], labels: Sequence[str]) -> Scores:
        pool = [Demo(str(at), f"{words[at]} {at}", labels[at], tuple("abcd")) for at in range(n)]
        queries = [Query(demo.id, demo.text, demo.choices) for demo in pool]
        own = {demo.id: frozenset([at]) for at, demo in enumerate(pool)}
        chosen = select(resolve(retriever), offline_context(), pool, queries, 1, own).ranked  # type: ignore[arg-type]
        return Scores.of([bool(demos) and demos[0].target == labels[at] for at, demos in enumerate(chosen)])

    while True:
        labels, words = random.choice(list("abcd"), n).tolist(), [f"w{at}" for at in range(n)]
        memorised, uniform = right(Memoriser, words, labels), right("random", words, labels)
        yield Trial(memorised, uniform, right(Memoriser, labels, labels), 0.25, 1)


def cases() -> dict[str, tuple[Trials, Sequence[int]]]:
    accuracy, f1, bleu = load_metrics(["accuracy", "macro-f1", "bleu-4"], None)
    mean = Mean("mean", lambda outcome: float(outcome.prediction))
    return {
        "accuracy near 50%": (Rows(accuracy, label, 0.5), (20, 100, 300)),
        "accuracy near 85%": (Rows(accuracy, label, 0.85), (20, 100)),
        "accuracy near 98%": (Rows(accuracy, label, 0.98), (20, 100)),
        "accuracy near 70%, 3 identical seeds": (Rows(accuracy, label, 0.7, (0, 0, 0)), (100,)),
        "accuracy near 70%, 3 independent seeds": (Rows(accuracy, label, 0.7, (0, 1, 2)), (20, 100)),
        "continuous, mean near 0.3": (Rows(mean, number, 0.3), (20, 100)),
        "continuous, 0 on 80% of rows": (Rows(mean, sparse_number, 0.2), (50,)),
        "corpus BLEU-4": (Rows(bleu, sentence, 0.6), (20, 100)),
        "macro-F1, 2 labels, one in 4% of rows": (Rows(f1, rare_label, 0.3), (100, 300)),
        "macro-F1, 6 labels": (Rows(f1, label, 0.7), (30, 100)),
        "macro-F1, 20 labels": (Rows(f1, partial(label, classes=20), 0.7), (100, 300)),
        "macro-F1, 77 labels": (Rows(f1, partial(label, classes=77), 0.7), (100, 600)),
        "accuracy, each input 5 times": (Rows(accuracy, label, 0.7, copies=(5, 5)), (60,)),
        "accuracy, each input 1 to 9 times": (Rows(accuracy, label, 0.7, copies=(1, 9)), (60,)),
        "continuous, each input 1 to 9 times": (Rows(mean, number, 0.3, copies=(1, 9)), (60,)),
        "accuracy, groups of 1 to 15 rows": (groups, (10, 40)),
        "budget, 1 draw": (partial(annotations, 1, 0.4, 1), (200,)),
        "budget, 3 draws": (partial(annotations, 3, 0.4, 1), (200,)),
        "budget, 5 draws": (partial(annotations, 5, 0.4, 1), (200,)),
        "budget, 5 draws that hardly differ": (partial(annotations, 5, 0.02, 1), (200,)),
        "budget, 5 draws, mean of 4 tasks": (partial(annotations, 5, 0.4, 4), (200,)),
        "a memoriser, on rows that are in its pool": (own_rows, (120,)),
    }


def simulate(draw: Trials, n: int, trials: int) -> Rates:
    source, found = draw(np.random.default_rng(n), n), []
    for _ in range(trials):
        ours, equal, weaker, truth, weaker_truth = next(source)
        alone, paired, gap = estimate(ours), compare(ours, weaker), truth - weaker_truth
        covered = np.nan if alone.withheld else alone.low <= truth <= alone.high
        real = paired.significant and paired.difference * gap > 0
        false = compare(ours, equal).significant
        found.append([covered, bool(alone.withheld), paired.low <= gap <= paired.high, false, abs(gap), real])
    return Rates(*np.ma.masked_invalid(found).mean(axis=0).filled(np.nan))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200, help="per line")
    parser.add_argument("--only", default="", help="the cases whose title has this")
    arguments = parser.parse_args()
    print("| Case | Units | Score covered | Withheld | Gap covered | False positives | Real gap | Found |")
    print("|---" + "|--:" * 7 + "|")
    for title, (draw, sizes) in cases().items():
        for n in sizes if arguments.only in title else ():
            shares = " | ".join(f"{100 * share:.1f}" for share in simulate(draw, n, arguments.trials))
            print(f"| {title} | {n} | {shares.replace('nan', '-')} |", flush=True)
    print(f"\n{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
