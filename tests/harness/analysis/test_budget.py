from types import SimpleNamespace

import pytest

import kshot

from samples import POOL, inspected, write_csv


@pytest.mark.slow
def test_each_cell_is_the_run_with_that_annotator_and_budget(analyze, run, out, tmp_path, tiny_encoder):
    diversity, common = f"diversity:encoder={tiny_encoder}", ("-r", "random", "-r", "bm25", "-k", 2)
    found = analyze("budget", *common, "--annotator", "random", "--annotator", diversity, "--budget", 6, "--budget", 3)
    cells = [(annotator, budget) for annotator in ("random", diversity) for budget in (3, 6)]
    assert [(row["annotator"], row["budget"]) for row in found["results"][::2]] == cells
    rows = inspected(out)
    assert [row["cell"] for row in rows[::6]] == [row["cell"] for row in found["results"]]
    rows = [{name: value for name, value in row.items() if name != "cell"} for row in rows]
    for at, (annotator, budget) in enumerate(cells):
        run(*common, "--annotator", annotator, "--budget", budget)
        assert rows[12 * at : 12 * (at + 1)] == inspected(tmp_path / "out")
    # Four cells with two retrievers; and for each retriever, two budgets of two annotators and the reverse.
    assert len(found["comparisons"]) == 4 + 2 * (2 + 2)


def test_the_first_annotator_is_not_charged_for_what_all_of_them_need(tmp_path, brisk_model, monkeypatch):
    clock = SimpleNamespace(now=0, loaded=False)
    monkeypatch.setattr("kshot.evaluation.chooser.time", SimpleNamespace(perf_counter=lambda: clock.now))

    class Slow:
        def __init__(self, seconds):
            self.seconds = seconds

        def choose(self, items, budget, labels, context):
            clock.now += self.seconds + (0 if clock.loaded else 100)
            clock.loaded = True
            return range(budget)

    files = kshot.Files(write_csv(tmp_path / "pool.csv", POOL), "text", "label", kind="classification")
    found = kshot.analyze(
        "budget", files, "bm25", annotator=[Slow(1), Slow(2)], budget=3, k=2, model=brisk_model
    ).to_dict()
    assert {row["annotator"]: row["annotation_seconds"] for row in found["costs"]} == {"Slow": 1, "Slow#2": 2}
