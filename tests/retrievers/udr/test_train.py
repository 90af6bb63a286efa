"""The trainer alone, with a teacher whose preferences are known."""

from collections import Counter
from itertools import islice
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.errors import KshotError
from kshot.plugin import Demo, TrainingTask
from kshot.retrievers.udr.candidates import draw_ranks, task_probabilities
from kshot.retrievers.udr.train import DRTargetTrainer, EPRTrainer, UDRTrainer
from kshot.training.api import settings_of


class PrefersHighNumbers:
    def __init__(self):
        self.asked = []

    def feedback(self, task, pairs, rule):
        self.asked += [(row.id, candidate.id) for row, candidate in pairs]
        self.rule = rule
        return [float(candidate.id) for _, candidate in pairs]


def task(name="t", count=12, kind="classification"):
    """Rows share a word of the input if their numbers are equal modulo 3, and one of the target if modulo 4."""
    rows = [Demo(str(n), f"{name} input{n % 3} n{n}", f"target{n % 4} n{n}") for n in range(count)]
    return TrainingTask(name, kind, "Do it: ", rows, [])


def trainer(kind=UDRTrainer, tasks=None, **changes):
    return kind(settings_of(kind, None, changes), tasks or [task()])


def number(passage):
    return int(passage.body.rpartition(" n")[2])


def test_tasks_are_drawn_by_the_root_of_their_size():
    assert task_probabilities([100, 400, 2500]) == pytest.approx([0.125, 0.25, 0.625])
    udr = trainer(tasks=[task("a", 10), task("b", 90)], batch_size=2)
    batches = islice(udr.batches(udr.first(PrefersHighNumbers()), 0), 2000)
    tasks = [{passage.body.split()[2] for each in batch.passages.values() for passage in each} for batch in batches]
    assert all(len(each) == 1 for each in tasks)
    assert tasks.count({"a"}) / 2000 == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(("kind", "modulus"), [("classification", 3), ("multiple-choice", 3), ("generation", 4)])
def test_first_candidates_match_inputs_or_for_generation_targets_and_are_never_the_row_itself(kind, modulus):
    teacher, count = PrefersHighNumbers(), 12 // modulus - 1
    trainer(tasks=[task(kind=kind)], candidates=count).first(teacher)
    alike = {(str(a), str(b)) for a in range(12) for b in range(12) if a != b and a % modulus == b % modulus}
    assert sorted(teacher.asked) == sorted(alike)


def test_a_batch_lists_each_querys_candidates_best_first_with_the_instruction_and_the_target():
    udr = trainer(candidates=3, list_size=3, batch_size=4)
    batch = next(udr.batches(udr.first(PrefersHighNumbers()), 0))
    queries, demos = batch.passages["query"], batch.passages["demo"]
    for at, query in enumerate(map(number, queries)):
        expected = [n for n in reversed(range(12)) if n % 3 == query % 3 and n != query]
        assert [number(demo) for demo in demos[3 * at : 3 * at + 3]] == expected
    n = number(demos[0])
    assert demos[0] == (f"Do it: t input{n % 3} n{n}", f"\ttarget{n % 4} n{n}")
    assert queries[0].body.startswith("Do it: t ") and not queries[0].ending


def test_an_epoch_shows_every_row_once():
    udr = trainer(batch_size=4)
    batches = islice(udr.batches(udr.first(PrefersHighNumbers()), 0), 6)
    assert Counter(number(query) for batch in batches for query in batch.passages["query"]) == dict.fromkeys(
        range(12), 2
    )


@pytest.mark.parametrize(("keep", "expected"), [(False, [2, 1]), (True, [9, 6, 3, 2, 1])])
def test_mined_candidates_are_the_towers_nearest_and_replace_or_join_the_old(keep, expected):
    udr, teacher = trainer(candidates=3, mined=2, keep_candidates=keep), PrefersHighNumbers()

    def encode(tower, passages):  # every query likes low numbers
        return np.array([[1 if tower == "query" else -number(each)] for each in passages], dtype=np.float32)

    material = udr.following(udr.first(teacher), teacher, encode)
    scored = np.isfinite(material["t/train/scores"])
    assert material["t/train/positions"][0][scored[0]].tolist() == expected
    assert material["t/train/positions"][3][scored[3]].tolist() == ([9, 6, 1, 0] if keep else [1, 0])
    assert teacher.asked.count(("3", "0")) == (1 if keep else 2)  # found by BM25, and mined again


def test_each_ablation_changes_its_one_thing():
    def look(**changes):
        udr = trainer(tasks=[task("a"), task("b")], list_size=3, batch_size=4, **changes)
        queries, demos = next(udr.batches(udr.first(PrefersHighNumbers()), 0)).passages.values()
        prompted = [each[0].body.startswith("Do it") for each in (queries, demos)]
        return {
            "prompt": prompted,
            "towers": len(udr.design.towers),
            "list": len(demos) // 4,
            "rounds": len(udr.design.batches),
        }

    full = look()
    assert full == {"prompt": [True, True], "towers": 2, "list": 3, "rounds": 2}
    assert look(task_prompt=False) == full | {"prompt": [False, False]}
    assert look(query_prompt=False) == full | {"prompt": [False, True]}
    assert look(multi_task=False) == full | {"towers": 4}
    assert look(rank_loss=False) == full | {"list": 2}
    assert look(rank_weight=0) == full
    assert look(mining=False) == full | {"rounds": 1}


def test_an_anchor_needs_cosines():
    with pytest.raises(KshotError, match="Give --scale 20"):
        trainer(anchor=0.5, scale=0)


def test_one_mined_candidate_needs_the_old_ones():
    with pytest.raises(KshotError, match="Give --mined 2, or --keep-candidates"):
        trainer(mined=1, keep_candidates=False)


def test_epr_takes_the_gold_answers_log_probability_and_has_towers_for_each_task():
    epr, teacher = trainer(EPRTrainer, [task("a"), task("b")]), PrefersHighNumbers()
    epr.first(teacher)
    assert teacher.rule == "sum"
    assert epr.design.towers == ["a/query", "a/demo", "b/query", "b/demo"]


def test_dr_target_ranks_by_the_targets_and_asks_no_model():
    dr = trainer(DRTargetTrainer, [task(kind="generation")], candidates=4, extremes=2, batch_size=12)
    queries, demos = next(dr.batches(dr.first(None), 0)).passages.values()
    for query, positive, negative in zip(
        *(map(number, each) for each in (queries, demos[::2], demos[1::2])), strict=True
    ):
        assert positive % 4 == query % 4 != negative % 4


def test_dr_target_refuses_classification():
    with pytest.raises(KshotError, match=r"a classification task. Train epr or udr"):
        trainer(DRTargetTrainer)


@pytest.mark.parametrize(("kind", "vote"), [("classification", {"vote": 2 / 3}), ("multiple-choice", {})])
def test_the_figures_are_those_counted_by_hand(kind, vote):
    train = [Demo(str(n), f"w n{n}", "ab"[n > 5]) for n in range(10)]
    dev = [Demo("20", "w n20", "a"), Demo("21", "w n21", "a"), Demo("22", "w n22", "b")]
    udr = trainer(tasks=[TrainingTask("t", kind, "", train, dev)], candidates=3)

    def encode(tower, passages):  # rows 0 to 7 are retrieved, so a wins; of the candidates 0, 1, 2 only 0 < 1 is right
        values = [1 if tower == "query" else {1: 5}.get(number(each), -number(each)) for each in passages]
        return np.array(values, dtype=np.float32)[:, None]

    assert udr.measure(udr.first(PrefersHighNumbers()), encode) == {"t": pytest.approx({"agreement": 1 / 3, **vote})}


@given(st.integers(2, 60), st.integers(2, 8), st.integers(1, 6), st.booleans(), st.integers(0, 99))
def test_a_list_is_in_order_without_repeats_and_a_stratified_one_has_both_extremes(count, size, edge, stratified, seed):
    size = min(size, count)
    settings = settings_of(UDRTrainer, None, {"extremes": edge, "stratified": stratified})
    ranks = draw_ranks(Random(seed), count, size, settings)
    assert len(ranks) == size and ranks == sorted(set(ranks)) and ranks[0] >= 0 and ranks[-1] < count
    assert not stratified or (ranks[0] < edge and ranks[-1] >= count - edge)


def test_the_paper_preset_has_the_published_schedule():
    udr = UDRTrainer(settings_of(UDRTrainer, "paper", {}), [task(count=1280)])
    assert udr.design.batches == [300, 100, 100, 100]
    assert not udr.design.normalise
