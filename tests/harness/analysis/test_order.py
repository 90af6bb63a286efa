import json
from collections import defaultdict
from itertools import combinations
from operator import ne
from statistics import fmean

import pytest
from scipy.stats import binomtest

from samples import inspected, kshot

SHUFFLES = [f"shuffle-{number}" for number in range(10)]


def test_every_arrangement_has_the_same_demonstrations_even_from_a_random_retriever(analyze, out):
    analyze("order", "-r", "random", "-k", 4, "--seed", 3, "--seed", 4)
    orders = defaultdict(list)
    for row in inspected(out):
        orders[row["seed"], row["id"]].append(tuple(row["demos"]))
    assert len(orders) == 2 * 6
    for last, first, *shuffles in orders.values():
        assert first == last[::-1] and len(shuffles) == 10 and len(set(shuffles)) > 3
        assert all(sorted(shuffle) == sorted(last) for shuffle in shuffles)
    kshot("verify", out / "shuffle-7", "--level", "replayed", "--seed", 0)


def test_a_shuffle_is_what_a_run_with_that_seed_asks_and_they_share_the_cache(analyze, run, out, tmp_path):
    run("-r", "bm25", "-k", 3, "--order", "random", *(word for seed in range(10) for word in ("--seed", seed)))
    for order in ("best-last", "best-first"):
        run("-r", "bm25", "-k", 3, "--order", order, "--out", tmp_path / order)
    assert analyze("order", "-r", "bm25", "-k", 3)["requests"]["computed"] == 0
    expected = inspected(tmp_path / "out")
    for seed, cell in enumerate(SHUFFLES):
        prompts = [row["prompt"] for row in inspected(out / cell)]
        assert prompts == [row["prompt"] for row in expected if row["seed"] == seed]


def test_the_figures_follow_from_the_rows_and_no_single_shuffle_is_tested(analyze, out):
    found = analyze("order", "-t", "subj", "-r", "random", "-k", 3, "--limit", 20, "--pool-size", 40)
    rows = {cell: inspected(out / cell) for cell in ("best-last", "best-first", *SHUFFLES)}
    scores = {cell: fmean(row["correct"] for row in each) for cell, each in rows.items()}
    predictions = list(zip(*([row["prediction"] for row in each] for each in rows.values()), strict=True))
    (spread,), shuffled = found["orders"], [scores[cell] for cell in SHUFFLES]
    assert {row["cell"]: row["score"] for row in found["results"]} == pytest.approx(scores)
    assert (spread["worst"], spread["best"]) == pytest.approx((min(shuffled), max(shuffled)))
    assert 0 < spread["flipped"] == pytest.approx(fmean(len(set(row)) > 1 for row in predictions))
    assert spread["flipped_between_two"] == pytest.approx(
        fmean(row[a] != row[b] for row in predictions for a, b in combinations(range(2, 12), 2))
    )
    first, mean = found["comparisons"]
    assert (first["cell"], mean["cell"], mean["baseline_cell"]) == ("best-first", "shuffled", "best-last")
    assert mean["difference"] == pytest.approx(fmean(shuffled) - scores["best-last"])
    pairs = zip(rows["best-first"], rows["best-last"], strict=True)
    wins = [ours["correct"] for ours, theirs in pairs if ours["correct"] != theirs["correct"]]
    assert first["uncorrected_p"] == pytest.approx(binomtest(sum(wins), len(wins)).pvalue)
    assert "by chance alone" in (out / "report.md").read_text()


def test_cells_with_equal_records_keep_one_each_and_zero_shot_has_no_order_to_test(analyze, out):
    found = analyze("order", "-r", "zero-shot")
    assert len(list(out.rglob("result.json"))) == len(found["results"]) == 12
    assert found["comparisons"] == [] and found["orders"][0]["flipped"] == 0


def test_the_flips_stand_beside_the_share_of_prompts_with_one_label(analyze, out):
    analyze("order", "-t", "subj", "-r", "random", "-k", 2, "--limit", 10, "--pool-size", 40)
    share = fmean(len(set(row["demo_targets"])) == 1 for row in inspected(out / "best-last"))
    header, _, row = (out / "report.md").read_text().split("## How much the order moves\n\n")[1].splitlines()[:3]
    assert 0 < share < 1 and header.endswith("| one label |") and row.endswith(f"| {100 * share:.1f} |")


def test_fewer_shuffles_are_the_first_of_the_ten_and_the_command_repeats_them(analyze, out):
    given = "order", "-t", "subj", "-r", "random", "-k", 3, "--limit", 20, "--pool-size", 40
    ten = {row["cell"]: row["score"] for row in analyze(*given)["results"]}
    found = analyze(*given, "--shuffles", 2)
    assert {row["cell"]: row["score"] for row in found["results"]} == {
        cell: ten[cell] for cell in ("best-last", "best-first", *SHUFFLES[:2])
    }
    first, second = ([row["prediction"] for row in inspected(out / cell)] for cell in SHUFFLES[:2])
    assert found["orders"][0]["flipped_between_two"] == fmean(map(ne, first, second))
    assert "--shuffles 2" in found["command"] and "in all 4 arrangements" in (out / "report.md").read_text()
    assert "2 or more" in kshot("analyze", *given, "--shuffles", 1, fails=True).stderr


def test_rows_in_unequal_groups_count_for_less_in_the_interval_of_the_flips(run_model, tmp_path):
    pool, rows = tmp_path / "pool.csv", tmp_path / "rows.csv"
    pool.write_text("text,label,who\nlate,a,p\nbroken,b,q\nlost,a,r\ncrash,b,s\n")
    rows.write_text("text,label,who\none,a,w\ntwo,b,w\nthree,a,w\nfour,b,x\nfive,a,y\nsix,b,z\n")
    files = "--pool", pool, "--eval", rows, "--input", "text", "--target", "label", "--group", "who"
    given = "--model", run_model, "-r", "zero-shot", "--shuffles", 2, "--out", tmp_path / "out", "--json"
    (spread,) = json.loads(kshot("analyze", "order", *files, *given).stdout)["orders"]
    # Groups of 3, 1, 1 and 1 rows are worth 6 * 6 / (9 + 1 + 1 + 1) = 3.
    assert spread["flipped_high"] == pytest.approx(binomtest(0, 3).proportion_ci(method="wilson").high, abs=1e-4)
