"""`kshot predict` and `kshot add`."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import kshot as api
from kshot import Selector
from kshot.io.read import read_table
from kshot.io.write import write_table
from kshot.results.storage import read_run

from loopback import error, saying
from samples import POOL, ROWS, kshot, kshot_process, own_files, write_csv


@pytest.fixture
def saved(tmp_path):
    Selector.fit(POOL, "fitted:encoder=none").save(tmp_path / "selector")
    return tmp_path / "selector"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "xlsx", "parquet"])
def test_any_file_is_answered_as_the_selector_does_and_keeps_its_columns(saved, tmp_path, suffix):
    rows = [{"id": f"00{number}", "text": text, "note": "=1+1"} for number, (text, _) in enumerate([*ROWS, ("", "")])]
    write_table(tmp_path / f"new.{suffix}", list(rows[0]), rows)
    result = kshot("predict", saved, tmp_path / f"new.{suffix}", "--input", "Text", "--out", tmp_path / f"out.{suffix}")
    table, guesses = read_table(tmp_path / f"out.{suffix}"), Selector.load(saved).predict([text for text, _ in ROWS])
    assert list(table.columns) == ["id", "text", "note", "answer", "confidence"]
    assert [(row["id"], row["note"]) for row in table.rows] == [(row["id"], "=1+1") for row in rows]
    assert [(row["answer"], float(row["confidence"])) for row in table.rows[:-1]] == [
        (label, pytest.approx(confidence, abs=1e-4)) for label, confidence in guesses
    ]
    assert not table.rows[-1]["answer"] and "1 row(s) have no input" in result.stderr


def test_a_program_reads_the_csv_as_it_was_and_a_spreadsheet_runs_nothing(saved, tmp_path):
    (tmp_path / "new.csv").write_text("text,price,day,answer\nmy parcel,-12.50,2024-01-02,@SUM(A1)\n")
    kshot("predict", saved, tmp_path / "new.csv", "--out", tmp_path / "out.csv")
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["price"], row["day"], row["kshot_answer"]) == ("-12.50", "2024-01-02", "delivery")
    assert row["answer"].startswith("'") and 0 < float(row["confidence"]) < 1
    assert "out.csv" in kshot("predict", saved, tmp_path / "new.csv", "--out", tmp_path / "out.csv", fails=True).stderr


def test_the_models_answers_are_cached_and_capped(tmp_path, server):
    server.respond = saying(lambda call: "bug")
    served = ["--base-url", server.url]
    kshot("run", *own_files(tmp_path), "-r", "bm25", "--model", "m", "--chat", *served, "--out", tmp_path / "run")
    api.export(tmp_path / "run", tmp_path / "selector")
    new = write_csv(tmp_path / "new.csv", [(f"{text} again", "") for text, _ in ROWS])
    command, server.calls = ["predict", tmp_path / "selector", new, "--out", tmp_path / "out.jsonl"], []
    assert "Give --base-url" in kshot(*command, fails=True).stderr
    assert "Stopped at --max-requests 4" in kshot(*command, *served, "--max-requests", 4, fails=True).stderr
    assert not (tmp_path / "out.jsonl").exists()
    kshot(*command, *served)
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert {(row["answer"], row["asked"]) for row in rows} == {("bug", True)} and len(server.calls) == len(ROWS)


def test_a_selector_that_was_measured_with_plain_text_can_follow_the_advice_to_chat(tmp_path, server, run):
    server.respond = saying(lambda call: "bug" if "messages" in call.body else error(404))
    run("-r", "bm25")
    api.export(tmp_path / "out", tmp_path / "selector")
    served = ["--base-url", server.url, "--model", "m"]
    command = ["predict", tmp_path / "selector", tmp_path / "rows.csv", *served, "--out", tmp_path / "out.jsonl"]
    assert "add --chat" in kshot(*command, fails=True).stderr
    kshot(*command, "--chat")
    assert {json.loads(line)["answer"] for line in (tmp_path / "out.jsonl").read_text().splitlines()} == {"bug"}

    scored = ["--selector", tmp_path / "selector", "--eval", tmp_path / "rows.csv", "--out", tmp_path / "scored"]
    kshot("run", *scored, *served, "--chat")
    assert read_run(tmp_path / "scored")[0].result.protocol.chat_template


def test_added_rows_correct_earlier_ones_and_adding_them_again_changes_nothing(saved, tmp_path):
    new = write_csv(tmp_path / "new.csv", [("reset my password", "account"), (POOL[0][0], "Bug"), POOL[1]])
    assert "Added 2 of 3 rows, 1 of them corrections" in kshot("add", saved, new).stderr
    assert Selector.load(saved).predict(["reset my password", POOL[0][0]]) == [("account", 1), ("bug", 1)]
    assert api.add(saved, new, input="text", target="label") == 0 and len(Selector.load(saved).pool) == 10


def test_a_file_of_labels_alone_is_not_taken_for_inputs(saved, tmp_path):
    (tmp_path / "new.csv").write_text("label\nbug\n")
    assert (
        "Name one with --input"
        in kshot("predict", saved, tmp_path / "new.csv", "--out", tmp_path / "out.csv", fails=True).stderr
    )


def test_a_row_without_an_input_is_returned_with_an_empty_answer(saved, tmp_path):
    rows = api.predict(saved, write_csv(tmp_path / "new.csv", [("", "bug")]), out=tmp_path / "out.csv")
    assert (rows[0]["answer"], rows[0]["confidence"]) == (None, None)


def test_a_faulty_row_is_named_and_none_is_added(saved, tmp_path):
    new = write_csv(tmp_path / "new.csv", [("a fine row", "bug"), ("no label", "")])
    assert "new.csv, line 3: column 'label' is empty" in kshot("add", saved, new, fails=True).stderr
    assert len(Selector.load(saved).pool) == len(POOL)


@pytest.mark.slow
def test_programs_that_add_at_once_lose_no_row(saved, tmp_path):
    files = [write_csv(tmp_path / f"{number}.csv", [(f"row {number}", "bug")]) for number in range(4)]
    with ThreadPoolExecutor(4) as threads:
        assert [done.returncode for done in threads.map(lambda file: kshot_process("add", saved, file), files)] == [
            0
        ] * 4
    assert {demo.text for demo in Selector.load(saved).pool[len(POOL) :]} == {f"row {number}" for number in range(4)}
