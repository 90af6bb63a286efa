"""`kshot compare`, and the runs of a saved selector that it is mostly given."""

import json
import random

import pytest
from scipy.stats import binomtest

import kshot as api
from kshot import KshotError, Selector

from loopback import saying
from samples import POOL, ROWS, kshot, wordy, write_csv
from world import World


@pytest.fixture
def world(tmp_path, server):
    world = World(tmp_path, server)
    world.pool = write_csv(
        tmp_path / "pool.csv",
        [(text, label) for text, label in zip(wordy(9, 5), ("red", "green", "blue") * 3, strict=True)],
    )
    return world


def run(world, name, wrong=(), rows=slice(None), **options):
    """The model errs on the rows whose numbers are `wrong`."""
    texts = list(world.gold)
    world.server.respond = saying(
        lambda call: "none" if texts.index(text := world.texts(call)[-1]) in wrong else world.gold[text]
    )
    file = write_csv(world.folder / f"{name}.csv", list(world.gold.items())[rows])
    files = api.Files(world.pool, "text", "label", eval=file, kind="classification")
    api.evaluate(
        files, options.pop("retriever", "bm25"), **world.settings | {"model": name} | options, out=world.folder / name
    )
    return world.folder / name


def test_runs_that_differ_in_everything_are_tested_on_their_shared_rows(world):
    old = run(world, "old", wrong={20}, rows=slice(80), k=1)
    new = run(world, "new", wrong=range(40, 52), rows=slice(None, 9, -1), k=2, retriever="random", system="Be brief.")
    result = kshot("compare", old, new, "--max-drop", 5, "--json", fails=True)
    (found,) = json.loads(result.stdout)["comparisons"]
    assert (result.exit_code, found["rows"], found["gate"]) == (1, 70, "failed")
    assert (found["difference"], found["p"]) == pytest.approx((-11 / 70, binomtest(1, 13).pvalue), abs=0.002)
    assert {change["what"] for change in found["changes"]} == {
        "model",
        "k",
        "system",
        "retriever",
        *(c["what"] for c in found["changes"] if c["what"].startswith("option")),
    }
    assert {row["input"] for row in found["worse_rows"]} == set(list(world.gold)[40:52])
    assert sum(label["old"] - label["new"] for label in found["worse_labels"]) == 11
    assert (
        "15.7 points worse. That fails --max-drop 5." in kshot("compare", old, new, "--max-drop", 5, fails=True).stdout
    )
    assert "15.7 points better" in kshot("compare", new, old, "--max-drop", 5).stdout and api.compare(old, new).passed


def test_the_gate_passes_and_says_so_where_the_rows_are_too_few_to_rule_a_drop_out(world):
    old, new = run(world, "old"), run(world, "new", wrong={1, 2, 3})
    assert (
        "100 rows are too few to rule out a drop of more than 2" in kshot("compare", old, new, "--max-drop", 2).stdout
    )
    assert "A drop beyond --max-drop 10 is ruled out" in kshot("compare", old, new, "--max-drop", 10).stdout
    with pytest.raises(KshotError, match="no row in common"):
        api.compare(run(world, "first", rows=slice(10)), run(world, "last", rows=slice(10, 20)))


def test_a_selectors_run_has_its_answers_and_shows_what_added_rows_did(tmp_path):
    selector, rows = Selector.fit(POOL), write_csv(tmp_path / "rows.csv", ROWS)
    selector.save(tmp_path / "selector")
    kshot("run", "--selector", tmp_path / "selector", "--eval", rows, "--out", tmp_path / "old")
    before = [guess.label for guess in selector.predict([text for text, _ in ROWS])]
    assert [row["prediction"] for row in api.inspect(tmp_path / "old")] == before
    assert "where is my parcel" in api.report(tmp_path / "old", tmp_path / "page.html").read_text()
    assert "a run of a saved selector" in kshot("verify", tmp_path / "old", fails=True).output

    api.add(
        tmp_path / "selector",
        write_csv(tmp_path / "bad.csv", [(f"where is my parcel {word}", "bug") for word in ("now", "then")]),
    )
    api.evaluate_selector(tmp_path / "selector", rows, out=tmp_path / "new")
    (found,) = api.compare(tmp_path / "old", tmp_path / "new").to_dict()["comparisons"]
    assert ("where is my parcel", "delivery", "bug") in [
        (row["input"], row["old"], row["new"]) for row in found["worse_rows"]
    ]
    assert "the pool's rows" in [change["what"] for change in found["changes"]]


def test_a_row_that_the_selector_holds_is_answered_without_it(tmp_path):
    draw = random.Random(0)
    rows = [(text, draw.choice("abcd")) for text in wordy(80)]
    Selector.fit(rows).save(tmp_path / "selector")
    file = write_csv(tmp_path / "rows.csv", rows)
    honest, told = (
        api.evaluate_selector(tmp_path / "selector", file, allow_overlap=overlap).to_rows()[0]["score"]
        for overlap in (False, True)
    )
    assert honest < 0.45 and told == 1


@pytest.mark.parametrize("chat", [False, True])
def test_a_selector_with_a_model_is_scored_as_its_run_was_and_at_its_cost(world, chat):
    old = run(world, "old", wrong=range(10), k=2, chat=chat, input_price=1, output_price=2)
    api.export(old, world.folder / "selector")
    served = ["--base-url", world.server.url, "--input-price", 1, "--output-price", 2]
    kshot("run", "--selector", world.folder / "selector", "--eval", world.file, *served, "--out", world.folder / "new")
    (found,) = api.compare(old, world.folder / "new", max_drop=5).to_dict()["comparisons"]
    assert (found["gate"], found["new"]["score"], found["new"]["query_cost"]) == (
        "passed",
        pytest.approx(0.9),
        found["old"]["query_cost"],
    )
    assert [change["what"] for change in found["changes"]] == ["control"]
    assert (
        "-k is not for a run of a selector"
        in kshot("run", "--selector", "x", "--eval", "y", "-k", 1, fails=True).stderr
    )


def test_a_selector_without_a_model_goes_by_its_classifier(tmp_path):
    Selector.fit(POOL, "bm25").save(tmp_path / "selector")
    rows = write_csv(tmp_path / "rows.csv", ROWS)
    printed = str(api.evaluate_selector(tmp_path / "selector", rows, input="text", target="label"))
    assert "no language model" in printed and "classifier" in printed and "bm25" not in printed


QUIZ = """
kind: multiple-choice
sources: {files: {train: pool.jsonl, test: rows.jsonl, choices: choices}}
templates: {plain: {input: "{text}"}}
"""


def test_questions_that_differ_only_in_their_options_are_added_and_compared_as_different(tmp_path, brisk_model):
    words = wordy(60, words=1)
    rows = [{"text": "Which is true?", "choices": words[at : at + 2], "label": words[at]} for at in range(0, 60, 2)]
    for name, own in {"pool": rows[:6], "more": rows[6:10], "rows": rows[10:], "some": rows[:19:-1]}.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))
    (tmp_path / "quiz.yaml").write_text(QUIZ)
    api.evaluate(tmp_path / "quiz.yaml", "bm25", model=brisk_model, k=1, scoring="sum", out=tmp_path / "old")
    api.export(tmp_path / "old", selector := tmp_path / "selector")

    report = api.evaluate_selector(selector, tmp_path / "some.jsonl", out=tmp_path / "new")
    (found,) = api.compare(tmp_path / "old", tmp_path / "new").to_dict()["comparisons"]
    assert (found["rows"], found["difference"], found["worse_rows"]) == (10, 0, [])
    assert "sum scoring" in str(report) and "scoring" not in {change["what"] for change in found["changes"]}

    assert [api.add(selector, tmp_path / "more.jsonl") for _ in range(2)] == [4, 0]
    assert {demo.target for demo in Selector.load(selector).pool} == set(words[:20:2])
