"""Rankings of records whose rows are right or wrong as this file says."""

import csv
import io
import json
import re

import pytest
from markdown_it import MarkdownIt
from scipy.stats import binomtest

import kshot as api

from boards import edit_json, write_board, write_task
from samples import inspected, kshot

# Of six rows, those that are right. `top` leads `mid` by 8 rows to none, and `near` by 2 to 1.
RIGHT = {
    "top": {"a": "111111", "b": "111110", "c": "111100", "g": "100000"},
    "near": {"a": "111110", "b": "111101", "c": "111100", "g": "110000"},
    "mid": {"a": "110000", "b": "111000", "c": "110000", "g": "000000"},
    "part": {"a": "111111", "b": "111111"},
}


@pytest.fixture(scope="module")
def made(tmp_path_factory, brisk_model):
    folder = tmp_path_factory.mktemp("board")
    tasks = [
        write_task(folder, *each) for each in (("a", "one"), ("b", "one"), ("c", "two"), ("g", "two", "generation"))
    ]
    board = write_board(folder, brisk_model, tasks)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KSHOT_CACHE", str(folder / "cache"))
        api.run_board(board, ["bm25", "oracle-leak"], out=folder / "run")
    said = {"author": "A tester", "code": "here", "revision": "1", "training_data": "none"}
    api.submit(folder / "run", retriever="oracle-leak", **said)
    for name, tasks in RIGHT.items():
        submission = api.submit(folder / "run", retriever="bm25", name=name, **said)
        for record in submission.glob("*/seed-0"):
            if (right := tasks.get(record.parent.name)) is None:
                (record / "result.json").unlink()
                continue
            edit_json(record / "scores.json", lambda file, right=right: file.update(scores=[*map(int, right)]))
            edit_json(
                record / "result.json",
                lambda file, right=right: file.update(metrics=dict.fromkeys(file["metrics"], right.count("1") / 6)),
            )
    return board


def rows_of(board, kind="classification", **options):
    return {row["name"]: row for row in api.leaderboard(board, **options).to_dict()["rows"] if row["kind"] == kind}


def test_means_and_ranks_keep_classification_and_generation_apart(made):
    rows = rows_of(made)
    assert [(name, row["rank"]) for name, row in rows.items()] == [
        *(("top", 1), ("near", 2), ("mid", 3), ("part", None), ("oracle-leak", None))
    ]
    assert [rows[name]["mean"]["score"] for name in ("top", "near", "mid")] == pytest.approx([15 / 18, 14 / 18, 7 / 18])
    assert [rows[name]["mean_rank"] for name in ("top", "near", "mid")] == pytest.approx([4 / 3, 5 / 3, 3])
    assert rows["top"]["families"] == pytest.approx({"one": 11 / 12})
    assert rows["part"]["mean"] is None and rows["part"]["tasks"] == {"a": 1, "b": 1}
    assert [*rows_of(made, "generation")] == ["near", "top", "mid", "oracle-leak"]


def test_an_entry_is_level_with_the_leader_by_mcnemars_test_and_holms_correction(made):
    rows = rows_of(made)
    assert rows["mid"]["gap"]["p"] == pytest.approx(2 * binomtest(0, 8).pvalue)
    assert [(rows[name]["tied"], rows[name]["reference"]) for name in ("near", "mid")] == [
        (True, "top"),
        (False, "top"),
    ]
    assert rows_of(made, against="mid")["top"]["gap"]["difference"] == pytest.approx(8 / 18)
    assert "part has no rank" in kshot("leaderboard", made, "--against", "part").stderr
    assert "Did you mean near" in kshot("leaderboard", made, "--against", "naer", fails=True).stderr


def test_one_entrys_classifier_with_an_encoder_is_a_control_for_the_others(made, tmp_path):
    said = dict.fromkeys(("author", "code", "revision", "training_data"), "none")
    controls = {"plain": {"classifier": [0] * 6}, "dense": {"classifier": [0] * 6, "classifier+encoder": [1] * 5 + [0]}}
    for name, own in controls.items():
        entry = api.submit(made.parent / "run", retriever="bm25", name=name, out=tmp_path / name, **said)
        means = {control: sum(rows) / 6 for control, rows in own.items()}
        for record in entry.glob("[abc]/seed-0"):
            edit_json(record / "scores.json", lambda file, own=own: file.update(controls=own))
            edit_json(record / "result.json", lambda file, means=means: file.update(controls=means))

    def control_of_plain(*names):
        row = rows_of(None, runs=[tmp_path / name for name in names])["plain"]
        return row["against_control"]["control"], row["mean"]["score"] - row["against_control"]["difference"]

    assert control_of_plain("plain") == ("classifier", pytest.approx(0))
    assert control_of_plain("plain", "dense") == ("classifier+encoder", pytest.approx(5 / 6))


def test_runs_alone_make_a_private_board_with_the_scores_of_the_run(made):
    run = made.parent / "run"
    reported = json.loads((run / "run.json").read_text())["results"]
    rows = json.loads(kshot("leaderboard", run, run, "--json").stdout)["rows"]
    shown = {(task, row["name"]): score for row in rows for task, score in row["tasks"].items()}
    assert shown == {(each["task"], each["retriever"]): each["score"] for each in reported}


def test_the_share_of_prompts_with_one_label_is_that_of_the_rows(tmp_path, brisk_model):
    options = ["--model", brisk_model, "-k", 2, "--limit", 10, "--pool-size", 100, "--out", tmp_path / "run"]
    kshot("run", "-t", "trec", "-r", "random", "-r", "bm25", *options)
    rows = json.loads(kshot("leaderboard", tmp_path / "run", "--json").stdout)["rows"]
    shares = {row["retriever"]: row["one_label"] for row in rows}
    for retriever, share in shares.items():
        shown = [row["demo_targets"] for row in inspected(tmp_path / "run", "-r", retriever)]
        assert share == sum(first == second for first, second in shown) / 10
    assert 0 < shares["bm25"] < 1


@pytest.mark.slow
def test_tasks_that_any_checkpoint_was_trained_on_have_a_mean_apart(tmp_path, brisk_model):
    """The shipped UDR saw sst5, whose corpus sst2 shares. financial_phrasebank is only of their family."""
    seen, unseen = ["trec", "sst2"], ["financial_phrasebank"]
    options = {"model": brisk_model, "k": 1, "limit": 7, "pool_size": 8}
    results = api.evaluate(seen + unseen, ["bm25", "udr"], out=tmp_path / "run", **options).to_dict()["results"]
    board = api.leaderboard(runs=tmp_path / "run")
    for row in board.to_dict()["rows"]:
        scores = {each["task"]: each["score"] for each in results if each["retriever"] == row["retriever"]}
        expected = {"seen": (scores["trec"] + scores["sst2"]) / 2, "unseen": scores["financial_phrasebank"]}
        assert row["by_exposure"] == pytest.approx(expected)
    assert "| Mean seen | Mean unseen | Mean |" in str(board) and "Seen are trec, sst2:" in str(board)


def test_a_task_that_is_named_like_a_heading_keeps_its_own_column(tmp_path, brisk_model):
    tasks = [tmp_path / write_task(tmp_path, name) for name in ("Vote", "Entry")]
    report = api.evaluate(tasks, "bm25", model=brisk_model, k=2, out=tmp_path / "run")
    by_task = str(api.leaderboard(runs=tmp_path / "run")).partition("task by task")[2]
    lines = [line for line in by_task.splitlines() if line.startswith("|")]
    row = dict(zip(*([cell.strip() for cell in line.split("|")] for line in (lines[0], lines[2])), strict=True))
    assert row["Entry"] == "bm25"
    for result in report.to_dict()["results"]:
        assert row[f"{result['task']} (task)"] == f"{100 * result['score']:.1f}"


def test_a_selection_that_an_analysis_carried_over_is_refused(made, tmp_path):
    said = dict.fromkeys(("name", "author", "code", "revision", "training_data"), "carried")
    entry = api.submit(made.parent / "run", retriever="bm25", out=tmp_path / "entry", **said)
    edit_json(
        entry / "a/seed-0/result.json",
        lambda file: file.update(
            selected_under={"task": file["task"], "protocol": file["protocol"] | {"model": "big"}}
        ),
    )
    with pytest.raises(api.KshotError, match="on a, selected_under is set"):
        api.leaderboard(made, entry)


def test_two_formats_at_once_are_refused(made):
    assert "two formats" in kshot("leaderboard", made, "--json", "--format", "csv", fails=True).stderr


HOSTILE = [
    "=1+1",
    "a | b\n# c",
    "[x](http://e.org) <b>*y*</b> `z` $m$ www.e.org",
    r"50% & \input{x}_1 ^~#",
    "[1] -- @me",
]


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_a_submitters_text_stays_text_in_every_format(made, tmp_path, text):
    said = dict.fromkeys(("name", "author", "code", "revision", "training_data"), text)
    entry = api.submit(made.parent / "run", retriever="bm25", out=tmp_path / "entry", **said)
    ranking, one_line = api.leaderboard(made, entry), " ".join(text.split())

    cells = [token.children for token in MarkdownIt().enable("table").parse(ranking.to_markdown()) if token.children]
    theirs = [cell for cell in cells if "".join(part.content for part in cell) == one_line]
    # Its name in four tables for each of two kinds, and the five things that it declares
    assert len(theirs) == 4 * 2 + 5 and {part.type for cell in theirs for part in cell} == {"text"}

    names = [row["name"] for row in csv.DictReader(io.StringIO(ranking.to_csv()))]
    assert ("'\t" + text if text.startswith("=") else text) in names

    known = r"\\(begin|end|centering|resizebox.*|(top|mid|bottom)rule|caption|approx|text[a-z]+\{\})"
    rest = re.sub(r"\\[\\&%$#_{}]", "", re.sub(known, "", ranking.to_latex().replace(r"$^\dagger$", "")))
    assert not re.search(r"[\\%#_^~<>|]|\n\[", rest)
    lines = [line for line in ranking.to_latex().split(r"\end{tabular}")[0].splitlines() if line.endswith(r"\\")]
    assert len({line.count(" & ") for line in lines}) == 1
