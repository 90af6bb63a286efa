"""Running on a board, submitting to it, and keeping its page."""

import gzip
import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import kshot as library
from kshot.io.hashing import file_digest
from kshot.retrievers.bm25 import BM25

from boards import SAID, edit_json, enter, record_in, write_board, write_task
from samples import POOL, ROWS, kshot, kshot_process

ROOT = Path(__file__).parents[2]


@pytest.fixture
def board(tmp_path, brisk_model):
    return write_board(tmp_path, brisk_model, seeds=[0, 1], order="best-first")


def test_a_run_on_a_board_is_the_run_with_its_settings(board, tmp_path, brisk_model):
    on_board = kshot("run", "--board", board, "-r", "random", "--out", tmp_path / "a", "--json")
    settings = ["-k", 2, "--seed", 0, "--seed", 1, "--order", "best-first", "--model", brisk_model]
    by_hand = kshot(
        "run", "-t", tmp_path / "tickets.yaml", "-r", "random", *settings, "--out", tmp_path / "b", "--json"
    )
    assert json.loads(on_board.stdout)["results"] == json.loads(by_hand.stdout)["results"]
    assert json.loads(by_hand.stdout)["requests"]["computed"] == 0


def test_without_a_retriever_the_boards_field_runs_each_with_its_annotator(tmp_path, brisk_model, tiny_encoder):
    field = [{"name": "Plain", "retriever": "bm25"}]
    field.append({"name": "Covering", "retriever": "bm25", "annotator": f"mfl:encoder={tiny_encoder}"})
    board = write_board(tmp_path, brisk_model, budget=3, field=field)
    report = json.loads(kshot("run", "--board", board, "--out", tmp_path / "out", "--json").stdout)
    assert [each["annotator"] for each in report["summaries"]] == ["random", field[1]["annotator"]]
    assert "Pick it with -r" in kshot("submit", tmp_path / "out", *SAID, fails=True).stderr
    kshot("submit", tmp_path / "out", *SAID, "--annotator", field[1]["annotator"])
    page = kshot("leaderboard", board).stdout
    assert "| 1 | Covering |" in page and "Not run yet: Plain." in page


@pytest.mark.parametrize(
    "option", [["-k", 8], ["--seed", 1], ["--limit", 3], ["--data", "hub"], ["--no-chat"]], ids=str
)
def test_a_setting_of_the_board_cannot_be_overruled(board, option):
    assert "Leave" in kshot("run", "--board", board, "-r", "bm25", *option, fails=True).stderr


def test_other_data_than_the_board_pins_is_refused_before_the_run(tmp_path, brisk_model):
    board = write_board(tmp_path, brisk_model, [{"task": write_task(tmp_path, "tickets"), "hash": "abc"}])
    assert "is for abc" in kshot("run", "--board", board, "-r", "bm25", fails=True).stderr


def test_a_submission_holds_no_text_of_the_data_and_no_place_of_it(board, tmp_path):
    _, submission = enter(board, "bm25")
    assert submission == tmp_path / "results" / "board" / "bm25"
    files = [path for path in submission.rglob("*") if path.is_file()]
    content = b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files
    )
    assert len(files) == 7
    assert not [text for text, _ in [*POOL, *ROWS, (str(tmp_path), "")] if text.encode() in content]


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ([3], "protocol.k is 3"),
        ([2, "--seed", 2], r"seeds is [0, 1, 2]"),
        ([2, "--limit", 5], "task.rows"),
        ([2, "--system", "Hint"], "protocol.system is Hint"),
    ],
    ids=["k", "seeds", "rows", "system"],
)
def test_a_run_with_another_protocol_is_refused_with_the_field_named(board, tmp_path, brisk_model, options, field):
    settings = ["--seed", 0, "--seed", 1, "--order", "best-first", "--model", brisk_model, "-k", *options]
    kshot("run", "-t", tmp_path / "tickets.yaml", "-r", "random", *settings, "--out", tmp_path / "other")
    assert field in kshot("submit", tmp_path / "other", *SAID, "--board", board, fails=True).stderr
    assert not (tmp_path / "results").exists()
    enter(board, "bm25")
    assert field in kshot("leaderboard", board, tmp_path / "other", fails=True).stderr


@pytest.mark.parametrize("declared", ["abstain: bug", "descriptions: {bug: it is broken, billing: money}"])
def test_a_task_that_lists_its_labels_can_be_entered(tmp_path, brisk_model, declared):
    board = write_board(tmp_path, brisk_model, format=3)
    with (tmp_path / "tickets.yaml").open("a") as task:
        task.write(declared)
    _, submission = enter(board, "bm25")
    assert json.loads((record_in(submission) / "result.json").read_text())["protocol"]["list_labels"]


def test_a_row_made_of_each_tasks_best_setting_is_refused(tmp_path, brisk_model):
    board = write_board(tmp_path, brisk_model, [write_task(tmp_path, "a"), write_task(tmp_path, "b")])
    _, submission = enter(board, "bm25")
    edit_json(submission / "b/seed-0/result.json", lambda result: result["method"]["options"].update(b=0.1))
    assert "one setting for all tasks" in kshot("leaderboard", board, fails=True).stderr


def test_the_plot_has_each_name_as_text_and_never_replaces_a_users_file(board, tmp_path):
    enter(board, "bm25", "--name", "<b>A & B")
    (tmp_path / "board.svg").write_text("<svg/>")
    assert "board.svg" in kshot("leaderboard", board, "--write", fails=True).stderr
    (tmp_path / "board.svg").unlink()
    kshot("leaderboard", board, "--write")
    (row,) = json.loads(kshot("leaderboard", board, "--format", "json").stdout)["rows"]
    assert {"<b>A & B", f"{100 * row['mean']['score']:.1f}"} <= set(
        ElementTree.parse(tmp_path / "board.svg").getroot().itertext()
    )


def test_an_index_leaves_the_rest_of_a_readme_as_it_is(tmp_path, brisk_model):
    (tmp_path / "boards").mkdir()
    board = write_board(tmp_path / "boards", brisk_model, ["trec"])
    (readme := tmp_path / "README.md").write_bytes(b"Caf\xe9\n<!-- boards -->\n<!-- /boards -->\n")
    kshot("leaderboard", board, "--write")
    assert readme.read_bytes().startswith(b"Caf\xe9\n") and b"board.md" in readme.read_bytes()


def test_the_first_page_gets_a_board_in_brief_and_is_checked(tmp_path, brisk_model):
    (boards := tmp_path / "leaderboards" / "boards").mkdir(parents=True)
    board = write_board(boards, brisk_model)
    (readme := tmp_path / "README.md").write_text("Mine.\n<!-- board board -->\n<!-- /board board -->\nAlso mine.\n")
    enter(board, "bm25")
    kshot("leaderboard", board, "--write")
    (row,) = json.loads(kshot("leaderboard", board, "--json").stdout)["rows"]
    text = readme.read_text()
    assert f"| 1 | {row['name']} | {100 * row['mean']['score']:.1f} [" in text
    assert text.startswith("Mine.\n") and text.endswith("-->\nAlso mine.\n")
    readme.write_text(text.replace("| 1 |", "| 2 |"))
    assert "README.md" in kshot("leaderboard", board, "--check", fails=True).stderr


def test_check_fails_on_a_stale_page_and_on_a_forged_record(board, tmp_path):
    (tmp_path / "README.md").write_text("Mine.\n")
    _, submission = enter(board, "bm25")
    assert "Out of date" in kshot("leaderboard", board, "--check", fails=True).stderr
    kshot("leaderboard", board, "--write")
    kshot("leaderboard", board, "--check")
    plot = "![Each entry's mean, with its interval](board.svg)\n\n"
    assert (tmp_path / "board.md").read_text().partition(plot)[1] == plot
    assert (tmp_path / "board.md").read_text().replace(plot, "") == kshot("leaderboard", board).stdout
    assert (tmp_path / "README.md").read_text() == "Mine.\n"

    edit_json(record_in(submission) / "result.json", lambda result: result["metrics"].update(accuracy=1.0))
    edit_json(record_in(submission) / "scores.json", lambda file: file.update(scores=[1.0] * len(ROWS)))
    for flag in ("--write", "--check"):
        assert "but its rows give" in kshot("leaderboard", board, flag, fails=True).stderr


def test_a_board_on_local_data_says_so_and_says_what_it_could_not_recompute(tmp_path, brisk_model):
    (folder := tmp_path / "data" / "subj").mkdir(parents=True)
    for name, rows in (("train", POOL), ("test", ROWS)):
        lines = [json.dumps({"text": text, "label": at % 2}) + "\n" for at, (text, _) in enumerate(rows)]
        (folder / f"{name}.jsonl").write_text("".join(lines))
    board, data = write_board(tmp_path, brisk_model, ["subj"], data="local"), ["--data", tmp_path / "data"]
    assert "--data" in kshot("run", "--board", board, "-r", "bm25", fails=True).stderr
    _, submission = enter(board, "bm25", run=data)
    assert "not recomputed" not in kshot("leaderboard", board, "--write", *data).stderr
    assert "1 records were not recomputed, for want of the data: bm25" in kshot("leaderboard", board, "--check").stderr
    assert "local samples" in (page := (tmp_path / "board.md").read_text()) and "| subj | accuracy | 8 | 6 |" in page
    assert "--data" in kshot("verify", submission, "--board", board, fails=True).stderr


def test_a_file_that_cannot_be_downloaded_is_named_and_the_other_tasks_are_still_checked(
    tmp_path, brisk_model, monkeypatch
):
    (mirror := tmp_path / "mirror" / "data").mkdir(parents=True)
    monkeypatch.setenv("KSHOT_MIRROR", str(mirror.parent))
    fetched = tmp_path / write_task(tmp_path, "fetched")
    task = yaml.safe_load(fetched.read_text())
    files = task["sources"]["files"]
    hashes = {name: file_digest(Path(shutil.copy(tmp_path / name, mirror))) for name in files.values()}
    source = {"url": "http://127.0.0.1/data/", "sha256": hashes, **files}
    fetched.write_text(yaml.safe_dump(task | {"sources": {"download": source}}))
    board = write_board(tmp_path, brisk_model, [fetched.name, write_task(tmp_path, "tickets")])
    _, submission = enter(board, "bm25")
    assert "not recomputed" not in kshot("leaderboard", board, "--write").stderr

    (mirror / "pool.csv").write_text("changed")
    assert "another SHA-256" in kshot("leaderboard", board, "--check", fails=True).stderr
    (mirror / "pool.csv").unlink()
    warning = kshot("leaderboard", board, "--check").stderr
    assert "1 records were not recomputed" in warning and "pool.csv is missing" in warning
    edit_json(record_in(submission / "tickets") / "result.json", lambda result: result["metrics"].update(accuracy=1.0))
    edit_json(record_in(submission / "tickets") / "scores.json", lambda file: file.update(scores=[1.0] * len(ROWS)))
    assert "but its rows give" in kshot("leaderboard", board, "--check", fails=True).stderr


@pytest.mark.parametrize(("declared", "marked"), [("The Tickets, and more", True), ("other e-tickets2", False)])
def test_training_on_a_task_that_is_only_declared_is_marked_too(board, declared, marked):
    enter(board, "bm25", "--training-data", declared)
    assert ("†" in kshot("leaderboard", board).stdout) is marked
    assert ("dagger" in kshot("leaderboard", board, "--format", "latex").stdout) is marked


def test_a_checkpoints_training_cannot_be_denied(board):
    run, _ = enter(board, "bm25")
    data = {"name": "tickets", "source": "files", "rows": 8, "hash": "0"}
    checkpoint = {"method": "udr", "weights_hash": "0", "trained_on": [data], "rows_seen": 0}
    for result in run.rglob("result.json"):
        edit_json(result, lambda content: content["method"].update(checkpoints=[checkpoint]))
    assert "trained on tickets" in kshot("submit", run, *SAID, "--name", "Trained", fails=True).stderr
    kshot("submit", run, *SAID, "--name", "Trained", "--training-data", "tickets")
    rows = json.loads(kshot("leaderboard", board, "--json").stdout)["rows"]
    assert {row["name"]: row["exposure"]["tickets"] for row in rows} == {"bm25": "untrained", "Trained": "seen"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "Upgrade kshot"),
        ({"limt": 3}, "Did you mean limit?"),
        ({"order": "worst-last"}, "Unknown order"),
        ({"tasks": [{"task": "trec", "templat": "udr"}]}, "Did you mean template?"),
        ({"tasks": ["trec", "trec"]}, "twice"),
    ],
    ids=["format", "key", "value", "inner key", "task twice"],
)
def test_a_faulty_board_file_is_explained(tmp_path, change, message):
    assert message in kshot("leaderboard", write_board(tmp_path, "any", **change), fails=True).stderr


@pytest.mark.slow
def test_outside_a_clone_the_installed_boards_are_read_but_not_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "| UDR |" in kshot("leaderboard", "core").stdout
    assert "clone" in kshot("leaderboard", "--write", fails=True).stderr


@pytest.mark.slow
def test_the_stored_boards_are_consistent_and_their_pages_current_without_a_heavy_import(monkeypatch, mirror):
    monkeypatch.setenv("KSHOT_MIRROR", str(mirror))  # so that nothing is downloaded
    script = (
        "import sys; from kshot.cli import main\n"
        "main(['leaderboard', '--check'], standalone_mode=False)\n"
        "print(sorted({'torch', 'transformers', 'faiss', 'evaluate'} & set(sys.modules)))"
    )
    result = kshot_process(command=[sys.executable, "-c", script], cwd=ROOT)
    assert (result.returncode, result.stdout) == (0, "[]\n")


def test_a_task_whose_data_is_missing_costs_that_task_alone(tmp_path, brisk_model):
    board = write_board(tmp_path, brisk_model, [write_task(tmp_path, name) for name in ("first", "lost", "last")])
    (tmp_path / "lost.csv").unlink()
    result = json.loads(
        kshot("run", "--board", board, "-r", "bm25", "--out", tmp_path / "run", "--json", fails=True).stdout
    )
    assert [each["task"] for each in result["results"]] == ["first", "last"]
    assert "lost.csv" in result["failed"]["lost"]
    assert "lacks lost" in kshot("submit", tmp_path / "run", *SAID).stderr


def test_a_finished_task_is_written_although_a_later_one_stops_the_run(tmp_path, brisk_model):
    class Stops(BM25):
        def index(self, pool, context):
            if context.task == "last":
                raise KeyboardInterrupt
            super().index(pool, context)

    board = write_board(tmp_path, brisk_model, [write_task(tmp_path, name) for name in ("first", "last")])
    with pytest.raises(KeyboardInterrupt):
        library.run_board(board, Stops, out=tmp_path / "run")
    assert {row["task"] for row in library.inspect(tmp_path / "run")} == {"first"}


def test_a_trial_takes_the_first_rows_estimates_the_whole_and_cannot_be_submitted(tmp_path, brisk_model):
    board = write_board(
        tmp_path, "no/such-model", field=[{"name": name, "retriever": name} for name in ("bm25", "zero-shot")]
    )
    trial = ["run", "--board", board, "--trial", 2, "--model", brisk_model, "--json"]
    result = json.loads(kshot(*trial, "--out", tmp_path / "run").stdout)
    (whole,) = result["whole"]
    assert ([each["n"] for each in result["results"]], whole["rows"], whole["requests"]) == (
        [2, 2],
        len(ROWS),
        2 * len(ROWS),
    )
    assert whole["seconds"] > 0
    assert json.loads(kshot(*trial, "--dry-run").stdout)["whole"] == [whole | {"seconds": None}]
    kshot("verify", tmp_path / "run", "--level", "replayed")

    write_board(tmp_path, brisk_model)
    assert (
        "not consistent" in kshot("submit", tmp_path / "run", "-r", "bm25", "--board", board, *SAID, fails=True).stderr
    )


def test_a_dry_run_leaves_out_the_methods_that_ask_the_model_and_counts_the_rest(tmp_path, brisk_model):
    board = write_board(tmp_path, brisk_model, field=[{"name": name, "retriever": name} for name in ("cone", "bm25")])
    result = kshot("run", "--board", board, "--dry-run", "--json")
    assert json.loads(result.stdout)["to_compute"] == len(ROWS)
    assert "cone asks the model in order to choose" in result.stderr


def test_a_command_that_needs_texts_says_what_to_do_with_an_entry(board):
    run, entry = enter(board, "bm25")
    for command in (("compare", entry, run), ("inspect", entry)):
        assert "use `kshot leaderboard`" in kshot(*command, fails=True).stderr


def test_the_version_and_partial_credit_are_shown_and_an_entry_must_have_it(tmp_path, brisk_model):
    column = {"task": write_task(tmp_path, "replies", kind="generation"), "metric": "exact-match"}
    board = write_board(tmp_path, brisk_model, [column])
    kshot("run", "--board", board, "-r", "bm25", "--out", tmp_path / "without")
    write_board(tmp_path, brisk_model, [column | {"partial_credit": "bleu-1"}], version="1.10")
    assert "lacks the metric bleu-1" in kshot("submit", tmp_path / "without", *SAID, fails=True).stderr

    run, _ = enter(board, "bm25")
    metrics, ranking = json.loads((record_in(run) / "result.json").read_text())["metrics"], library.leaderboard(board)
    assert ranking.to_dict()["rows"][0]["partial_credit"] == {"replies": metrics["bleu-1"]}
    assert str(ranking).startswith("# Tickets 1.10")
    assert f"| {100 * metrics['exact-match']:.1f} ({100 * metrics['bleu-1']:.1f}) |" in str(ranking)


@pytest.mark.slow
def test_a_board_of_pools_only_admits_what_trained_on_its_pools_and_no_more(tmp_path, brisk_model, tiny_encoder):
    board = write_board(tmp_path, brisk_model, pool_size=5, pools_only=True)
    options = {"model": brisk_model, "encoder": tiny_encoder, "steps": 1, "dev_rows": 0}
    said = [*SAID[:-1], "tickets", "--name", "EPR"]
    for name, source, rows in (("pools", {"board": board}, 5), ("all", {}, len(POOL))):
        tasks = () if source else tmp_path / "tickets.yaml"
        retriever = library.train("epr", tasks, out=tmp_path / name, **source, **options).retriever
        assert json.loads((tmp_path / name / "manifest.json").read_text())["data"][0]["rows"] == rows
        library.run_board(board, retriever, out=tmp_path / f"run-{name}")
    kshot("submit", tmp_path / "run-pools", *said)
    assert "allows only its own pool" in kshot("submit", tmp_path / "run-all", *said[:-1], "Other", fails=True).stderr


@pytest.mark.slow
def test_a_field_finds_its_checkpoints_from_the_board_and_the_pools_make_no_task_seen(
    tmp_path, brisk_model, tiny_encoder, monkeypatch
):
    field = [{"name": "Trained", "retriever": "epr", "checkpoint": "kept/epr"}, {"name": "Plain", "retriever": "bm25"}]
    board = write_board(tmp_path, brisk_model, field=field)
    untrained = kshot("run", "--board", board, "--out", tmp_path / "before", "--json")
    assert [each["retriever"] for each in json.loads(untrained.stdout)["results"]] == ["bm25"]
    assert "Trained is left out, since its checkpoint is not at" in untrained.stderr

    options = {"model": brisk_model, "encoder": tiny_encoder, "steps": 1, "dev_rows": 0}
    library.train("epr", board=board, out=tmp_path / "kept" / "epr", **options)
    monkeypatch.chdir(tmp_path)
    library.run_board(board.relative_to(tmp_path), out="after")
    spec = "epr:checkpoint=kept/epr"
    kshot("submit", tmp_path / "after", "-r", spec, *SAID[:-1], "The board's pools")
    kshot("submit", tmp_path / "after", "-r", spec, *SAID[:-1], "The pools; tuned on tickets", "--name", "Tuned")
    exposures = {row["name"]: row["exposure"] for row in library.leaderboard(board).to_dict()["rows"]}
    assert exposures == {"Trained": {"tickets": "unknown"}, "Tuned": {"tickets": "seen"}}
    assert library.leaderboard(runs=tmp_path / "results" / board.stem / "trained").to_dict()["rows"][0]["exposure"] == {
        "tickets": "seen"
    }
