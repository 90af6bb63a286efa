"""What users have stored must open for ever. `1/` has a file of each format at version 1: never write it again.

Its rows are model-written, and the model that answered them had random weights.
"""

import json
import shutil
from pathlib import Path

import pytest

import kshot

TRAINED = "insquad-gc:checkpoint=checkpoint"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("1"), tmp_path / "1"))


def test_a_run_opens_and_is_consistent_with_its_task_file():
    first = kshot.inspect("run", retrievers="bm25")[0]
    assert (first["input"], first["gold"], len(first["logprobs"])) == ("it arrived at another address", "delivery", 3)
    verdict = kshot.verify("run")
    assert (verdict.records, verdict.faults) == (2, [])


def test_a_task_and_a_checkpoint_give_the_prompts_that_they_gave(brisk_model):
    kshot.evaluate("task.yaml", TRAINED, model=brisk_model, budget=6, k=2, order="best-first", out="again")
    then, now = (kshot.inspect(folder, retrievers=TRAINED) for folder in ("run", "again"))
    assert [row["prompt"] for row in now] == [row["prompt"] for row in then]


def test_a_selector_gives_the_prompts_of_its_run():
    selector, rows = kshot.Selector.load("selector"), kshot.inspect("run", retrievers=TRAINED)
    assert [selector.prompt(row["input"]) for row in rows] == [row["prompt"] for row in rows]


def test_a_board_opens_with_its_submission_and_the_level_that_was_recorded():
    (row,) = kshot.leaderboard("board.yaml").to_dict()["rows"]
    assert (row["name"], row["tasks"], row["verified"]) == ("BM25", {"tickets": 0.5}, "reproduced")
    assert kshot.verify("results/board/bm25", board="board.yaml").passed


OPENERS = {
    "task.yaml": lambda: kshot.dry_run("task.yaml", "bm25"),
    "board.yaml": lambda: kshot.leaderboard("board.yaml"),
    "run/run.json": lambda: kshot.inspect("run"),
    "run/tickets/bm25*/result.json": lambda: kshot.inspect("run"),
    "checkpoint/manifest.json": lambda: kshot.Selector.fit([("a", "b")], TRAINED),
    "selector/selector.json": lambda: kshot.Selector.load("selector"),
    "results/board/bm25/submission.json": lambda: kshot.leaderboard("board.yaml"),
    "results/board/bm25/*/*/scores.json": lambda: kshot.leaderboard("board.yaml"),
    "results/board/verified.json": lambda: kshot.leaderboard("board.yaml"),
}


@pytest.mark.parametrize("pattern", OPENERS)
def test_a_file_from_a_newer_kshot_is_refused_with_the_remedy(pattern):
    (path,) = Path().glob(pattern)
    path.write_text(json.dumps({"format": 1000, "unheard_of": []}))
    with pytest.raises(kshot.KshotError, match=r"format 1000.*Upgrade kshot"):
        OPENERS[pattern]()
