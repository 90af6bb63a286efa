"""Runs whose answers are more than text, or whose metric is the user's. All rows are model-written."""

import json

import pytest

from kshot import Files, evaluate
from kshot.results.restore import reopen_task
from kshot.results.storage import read_run, record_folders

from loopback import Loopback, saying
from samples import POOL, ROWS, inspected, kshot, write_csv

METRIC = """
from pathlib import Path
Path(__file__).with_name("ran").touch()

def short(prediction, references):
    return len(references[0]) < 4
"""


@pytest.fixture
def server():
    server = Loopback()
    yield server
    server.close()


def test_a_run_opens_without_running_its_metric_or_asking_its_judge(run, server, tmp_path, cache, monkeypatch):
    (tmp_path / "mine.py").write_text(METRIC)
    server.respond = saying(lambda call: "yes" if "invoice" in call.prompt else "no")
    mine, out = f"{tmp_path}/mine.py:short", tmp_path / "out"
    run("-r", "bm25", "--metric", mine, "--metric", f"judge:model=m,base-url={server.url}")
    (record,) = read_run(out)
    assert record.result.metrics == {mine: 2 / 6, "judge": 1 / 6}
    assert record.result.metric_facts["judge"]["model"] == "m"

    (tmp_path / "ran").unlink()
    server.calls.clear()
    monkeypatch.setenv("KSHOT_CACHE", str(cache / "empty"))
    assert "judge are taken as stored" in kshot("verify", out).stderr
    kshot("export", out, "--out", tmp_path / "selector")
    assert [row["scores"][mine] for row in inspected(out, "--wrong")] == [0] * 4
    assert not (tmp_path / "ran").exists()

    (tmp_path / "mine.py").write_text(METRIC.replace("< 4", "< 99"))
    assert "but its rows give 1" in kshot("verify", out, "--trust-remote-code", fails=True).output
    assert not server.calls


def test_a_run_with_a_function_given_in_python_verifies_by_its_rows(tmp_path, brisk_model):
    files = Files(write_csv(tmp_path / "pool.csv", POOL), "text", "label", eval=write_csv(tmp_path / "rows.csv", ROWS))
    evaluate(files, "bm25", model=brisk_model, metrics=[lambda *_: 0.25], out=tmp_path / "out")
    kshot("verify", tmp_path / "out")
    result = record_folders(tmp_path / "out")[0] / "result.json"
    result.write_text(json.dumps(json.loads(result.read_text()) | {"metrics": {"lambda": 0.5}}))
    assert "its rows give 0.25" in kshot("verify", result.parent, fails=True).output


def test_a_right_number_is_no_wrong_row(tmp_path, server):
    path = write_csv(tmp_path / "rows.csv", [(f"add {n}", f"{n} + 1,000 is it\n#### {1000 + n}") for n in range(3)])
    server.respond = saying(lambda call: "1,001.00")
    evaluate(Files(path, "text", "label", eval=path), "random", model="m", base_url=server.url, out=tmp_path / "out")
    assert sorted(row["input"] for row in inspected(tmp_path / "out", "--wrong")) == ["add 0", "add 2"]


def test_a_run_from_before_answers_were_recognised_reopens_with_them_as_text(tmp_path, server):
    path = write_csv(tmp_path / "rows.csv", [(f"order {n}", f'{{"count":{n}}}') for n in range(5)])
    server.respond = saying(lambda call: "{}")
    evaluate(
        Files(path, "text", "label", answers="text"), "random", model="m", base_url=server.url, out=tmp_path / "out"
    )
    (file,) = tmp_path.glob("out/*/*/origin.json")
    origin = json.loads(file.read_text())
    del origin["task"]["answers"]
    file.write_text(json.dumps(origin))
    (record,) = read_run(tmp_path / "out")
    assert reopen_task(record).pool[0].target.startswith('{"count":')
    assert reopen_task(record).definition.answers == "text"


def test_own_files_run_beside_a_named_task_that_takes_data_and_a_template(tmp_path, brisk_model):
    files = Files(write_csv(tmp_path / "pool.csv", POOL), "text", "label", eval=write_csv(tmp_path / "rows.csv", ROWS))
    options = {"data": "builtin", "template": "udr", "k": 2, "pool_size": 20, "limit": 3}
    evaluate(["trec", files], "bm25", model=brisk_model, out=tmp_path / "out", **options)
    assert {record.result.task.source for record in read_run(tmp_path / "out")} == {"builtin", "files"}
    kshot("verify", tmp_path / "out", "--level", "reproduced")
