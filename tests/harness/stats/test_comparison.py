"""Runs, analyses and boards give one verdict."""

import pytest

import kshot

from samples import own_files


def figures(row):
    return {name: row[name] for name in ("score", "difference", "low", "high", "p") if name in row}


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["accuracy", "macro-f1", "rouge-1", "bleu-1"])
def test_run_analyze_and_leaderboard_give_the_same_interval_and_p(tmp_path, brisk_model, metric):
    rows = "".join(f"word{at % 30} thing{at % 3},{'abc'[at % 3]} x{at % 2}\n" for at in range(45))
    (tmp_path / "pool.csv").write_text("text,label\n" + rows.replace("word", "term"))
    (tmp_path / "rows.csv").write_text("text,label\n" + rows)
    files = kshot.Files(tmp_path / "pool.csv", "text", "label", eval=tmp_path / "rows.csv", kind="classification")
    arguments, options = (files, ["random", "bm25"]), {"model": brisk_model, "k": 2, "metrics": [metric]}
    report = kshot.evaluate(*arguments, **options, out=tmp_path / "run")
    run, analysis = report.to_dict(), kshot.analyze("quantity", *arguments, **options).to_dict()
    board = {row["name"]: row for row in kshot.leaderboard(runs=tmp_path / "run", against="random").to_dict()["rows"]}
    for found in (run, analysis):
        assert figures(found["summaries"][1]) == pytest.approx(figures(board["bm25"]["mean"]))
        assert figures(found["comparisons"][0]) == pytest.approx(figures(board["bm25"]["gap"]))
    assert "the 45 rows count as 27" in str(report)  # Kish: 45² / (15 * 2² + 15)


def test_draws_annotate_other_samples_and_only_then_are_annotators_tested(tmp_path, brisk_model):
    own_files(tmp_path)
    files = kshot.Files(tmp_path / "pool.csv", "text", "label", eval=tmp_path / "rows.csv")
    options = {"annotator": ["random", First], "budget": 3, "k": 2, "model": brisk_model}
    once = kshot.analyze("budget", files, "bm25", **options)
    assert once.to_dict()["comparisons"][0]["p"] == 1
    assert "no winner is named" in str(once)
    drawn = kshot.analyze("budget", files, "bm25", **options, draws=4).to_dict()
    assert [row["draw"] for row in drawn["results"]] == [1, 2, 3, 4] * 2
    assert drawn["comparisons"][0]["withheld"] is None


def test_a_run_with_draws_is_reproduced_and_ranked(tmp_path, brisk_model):
    own_files(tmp_path)
    files = kshot.Files(tmp_path / "pool.csv", "text", "label", eval=tmp_path / "rows.csv")
    report = kshot.evaluate(files, "bm25", budget=3, k=2, draws=3, model=brisk_model, out=tmp_path / "run")
    assert kshot.verify(tmp_path / "run", "reproduced")
    (row,) = kshot.leaderboard(runs=tmp_path / "run").to_dict()["rows"]
    assert figures(row["mean"]) == pytest.approx(figures(report.to_dict()["summaries"][0]))


class First:
    def choose(self, items, budget, labels, context):
        return range(budget)
