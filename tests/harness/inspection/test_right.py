"""`inspect`, the error analysis and the page all take "right" from the leading metric."""

import sqlite3
from contextlib import closing

import pytest

import kshot

from loopback import saying
from samples import write_csv

GOLD = "SELECT name FROM lake WHERE depth > 400"


@pytest.mark.parametrize(
    ("metric", "right", "wrong"),
    [
        ("execution-accuracy", "SELECT name FROM lake WHERE land = 'it'", "SELECT name FROM lake"),
        ("exact-match-normalized", GOLD.lower(), GOLD + " LIMIT 1"),
        ("rouge-l", GOLD + " ;", "SELECT name"),
        ("bleu-4", GOLD, "SELECT name"),
    ],
)
def test_a_row_is_wrong_exactly_if_it_lacks_full_marks(tmp_path, server, metric, right, wrong):
    with closing(sqlite3.connect(tmp_path / "lakes.sqlite")) as database:
        database.executescript(
            "CREATE TABLE lake (name, land, depth); INSERT INTO lake VALUES ('ness', 'uk', 230), ('como', 'it', 425);"
        )
    write_csv(tmp_path / "pool.csv", [("any lake", GOLD)])
    write_csv(tmp_path / "rows.csv", [("easy one", GOLD), ("a hard question", GOLD)])
    (task := tmp_path / "task.yaml").write_text("kind: generation\nsources: {files: {train: pool.csv, test: rows.csv}}")
    server.respond = saying(lambda call: right if "easy" in call.prompt else wrong)
    settings = {"model": "m", "base_url": server.url, "metrics": metric, "max_new_tokens": 30}
    kshot.evaluate(task, ["bm25", "zero-shot"], out=tmp_path / "run", **settings)
    assert [row["input"] for row in kshot.inspect(tmp_path / "run", wrong=True)] == ["a hard question"] * 2
    (wins,) = kshot.error_analysis(tmp_path / "run").to_dict()["tasks"][0]["wins"]
    assert (wins["both_right"], wins["both_wrong"]) == (1, 1)
