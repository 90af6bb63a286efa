import json

import pytest

from kshot import KshotError, export, verify
from kshot.results.storage import read_run

from samples import POOL, ROWS, inspected, kshot, write_csv

PLAIN = {"input": "{text}", "demonstration": "{input} => {target}"}
WORDS = {"billing": "money", "bug": "fault", "delivery": "post"}
WORDY = {"input": "Ticket: {text}", "demonstration": "{input}\nTeam: {target}", "verbalizers": WORDS}


@pytest.mark.parametrize("metric", ["accuracy", "macro-f1"])
def test_the_same_pool_rows_are_shown_in_each_templates_words(analyze, task, out, metric):
    path = task(templates={"plain": PLAIN, "wordy": WORDY}, metrics=[metric])
    found = analyze("template", "-t", path, "-r", "bm25", "-r", "oracle-leak", "-k", 2, "--budget", 5)
    assert [row["demos"] for row in inspected(out / "plain")] == [row["demos"] for row in inspected(out / "wordy")]
    for row in inspected(out / "wordy", "-r", "bm25"):
        demos = [POOL[int(name.removeprefix("pool-")) - 1] for name in row["demos"]]
        shown = "".join(f"Ticket: {text}\nTeam: {WORDS[label]}\n" for text, label in demos)
        assert row["prompt"] == f"{shown}{row['input']}\nTeam:"
    scores = {row["template"]: row["score"] for row in found["results"] if row["retriever"] == "bm25"}
    (comparison,) = found["comparisons"]
    assert comparison["difference"] == pytest.approx(scores["wordy"] - scores["plain"])
    kshot("verify", out, "--level", "reproduced", "--seed", 0)


def test_a_selection_from_another_template_is_reproduced_in_that_one_and_not_exported(analyze, task, out, tmp_path):
    path = task(templates={"plain": PLAIN, "told": PLAIN | {"input": "{label} {label} {text}"}})
    analyze("template", "-t", path, "-r", "bm25", "-k", 2)
    (plain,), (told,) = (read_run(out / name) for name in ("plain", "told"))
    assert plain.result.selected_under is None
    assert told.result.selected_under.task == plain.result.task
    kshot("verify", out, "--level", "reproduced")
    with pytest.raises(KshotError, match="selected in the template plain"):
        export(out / "told")
    (result,) = (out / "told").rglob("result.json")
    result.write_text(json.dumps(json.loads(result.read_text()) | {"selected_under": None}))
    assert "selects other demonstrations" in verify(out / "told", "reproduced").faults[0].fault


def test_each_task_is_compared_with_its_own_first_template(analyze, task):
    one = task("one", templates={"plain": PLAIN, "wordy": WORDY})
    two = task("two", templates={"wordy": WORDY, "plain": PLAIN})
    found = analyze("template", "-t", one, "-t", two, "-r", "bm25", "-k", 1)
    assert [(row["task"], row["baseline_cell"]) for row in found["comparisons"]] == [("one", "plain"), ("two", "wordy")]


def test_templates_on_other_rows_are_refused(analyze, task, tmp_path):
    files = {"train": "train.csv", "test": write_csv(tmp_path / "other.csv", ROWS[::-1])}
    path = task(templates={"plain": PLAIN, "other": PLAIN | {"sources": {"files": files}}})
    assert "do not have the same rows" in analyze("template", "-t", path, "-r", "bm25", fails=True)


def test_a_template_in_which_a_row_would_demonstrate_itself_is_refused(analyze, task):
    path = task(templates={"plain": PLAIN, "label": PLAIN | {"input": "{label}"}})
    assert "Give --template label first" in analyze("template", "-t", path, "-r", "bm25", fails=True)
    assert analyze("template", "-t", path, "-r", "bm25", "--template", "label", "--template", "plain")["comparisons"]


@pytest.fixture
def own(tmp_path, tiny_model):
    pool, rows = write_csv(tmp_path / "pool.csv", POOL), write_csv(tmp_path / "rows.csv", ROWS)
    files = ["--pool", pool, "--eval", rows, "--input", "text", "--target", "label"]
    return [*files, "--model", tiny_model, "-r", "bm25", "-k", 2, "--json"]


@pytest.mark.slow
@pytest.mark.parametrize("option", ["instruction", "system"])
def test_two_wordings_of_own_files_are_paired_and_each_is_what_run_gives(own, tmp_path, option):
    texts, out = ["", "Name the team, {please}."], tmp_path / "both"
    found = json.loads(
        kshot("analyze", "template", *own, *(f"--{option}={text}" for text in texts), "--out", out).stdout
    )
    (comparison,) = found["comparisons"]
    assert (comparison["baseline_cell"], comparison["cell"]) == (f"{option}-1", f"{option}-2")
    assert [row[option] for row in found["results"]] == texts
    assert f"--{option} '' --{option} 'Name the team, {{please}}.'" in found["command"]
    alone = json.loads(kshot("run", *own, f"--{option}={texts[1]}", "--out", tmp_path / "one").stdout)
    assert alone["requests"]["computed"] == 0
    assert alone["results"][0]["score"] == found["results"][1]["score"]
    assert all(row["prompt"].startswith(texts[1]) for row in inspected(out / f"{option}-2"))
    assert not any("Name the team" in row["prompt"] for row in inspected(out / f"{option}-1"))
    kshot("verify", out, "--level", "reproduced")


def test_instructions_are_refused_for_a_named_task(analyze):
    refusal = analyze("template", "-t", "trec", "-r", "bm25", "--instruction", "a", "--instruction", "b", fails=True)
    assert "repeat --system" in refusal
