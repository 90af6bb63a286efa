import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from kshot.data.metric import Outcome
from kshot.errors import KshotError
from kshot.stats.scores import score, scored
from kshot.stats.statistics import estimate
from kshot.tasks.metrics import execution, load_metrics

NAME = "execution-accuracy"
ENDLESS = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) "


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my data?#1"
    folder.mkdir()
    with closing(sqlite3.connect(folder / "lakes.sqlite")) as database:
        database.executescript(
            "CREATE TABLE lake (name TEXT, land TEXT, depth INT);"
            "INSERT INTO lake VALUES ('ness', 'uk', 230), ('como', 'it', 425), ('garda', 'it', 346);"
        )
    return folder


def right(folder, prediction, gold):
    return score(load_metrics([NAME], folder)[0], [Outcome(prediction, (gold,), "")])


@pytest.mark.parametrize(
    ("prediction", "gold", "expected"),
    [
        ("select name from lake where depth > 300;", 'SELECT name FROM lake WHERE land = "it" ;', True),
        ("SELECT name FROM lake ORDER BY depth", "SELECT name FROM lake", True),
        ("SELECT 3.0", "SELECT count(*) FROM lake", True),
        ("SELECT name FROM lake", "SELECT name FROM lake ORDER BY depth", False),
        ("SELECT DISTINCT land FROM lake", "SELECT land FROM lake", False),
        ("SELECT 1; SELECT 1", "SELECT 1", False),
        *[(bad, "SELECT 1 WHERE 0", False) for bad in ["", ";", "-- hm", "SELECT FROM", "SELECT '\0'", "\ud800"]],
    ],
)
def test_queries_are_compared_by_their_results(folder, prediction, gold, expected):
    assert right(folder, prediction, gold) == expected


@pytest.mark.parametrize(
    "query",
    [
        "DROP TABLE lake",
        "DELETE FROM lake WHERE 0 RETURNING name",
        "CREATE TEMP TABLE lake (name)",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'copy.db'",
        "PRAGMA journal_mode = WAL",
        "PRAGMA table_info(nothing)",
        "SELECT 1 WHERE random() IS NULL",
    ],
)
def test_a_prediction_can_only_read(folder, query, monkeypatch):
    monkeypatch.chdir(folder)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert not right(folder, query, "SELECT 1 WHERE 0")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("query", "seconds", "cause"),
    [
        (ENDLESS + "SELECT count(*) FROM c", 0.2, "interrupted"),
        (ENDLESS + "SELECT zeroblob(90000) FROM c", 60, "result is over"),
        ("SELECT length(zeroblob(900000000))", 60, "too big"),
    ],
)
def test_a_runaway_query_is_stopped(folder, query, seconds, cause, monkeypatch, caplog):
    monkeypatch.setattr(execution, "SECONDS", seconds)
    assert not right(folder, query, "SELECT 900000000")
    assert not right(folder, "SELECT 1", query)
    assert cause in caplog.text


def test_a_gold_query_that_does_not_run_is_reported_once_and_matched_as_text(folder, caplog):
    gold = "SELECT width FROM lake"
    outcomes = [Outcome(said, (gold,), "") for said in ["SELECT  width FROM lake", "SELECT age FROM lake", "SELECT 1"]]
    assert estimate(scored(load_metrics([NAME], folder)[0], outcomes)).score == pytest.approx(1 / 3)
    assert caplog.text.count("no such column: width") == 1


def test_without_a_database_it_is_left_out_with_a_warning(tmp_path, caplog):
    for folder in (None, tmp_path):
        assert [metric.name for metric in load_metrics([NAME, "exact-match"], folder)] == ["exact-match"]
    assert caplog.text.count("Leaving out execution-accuracy") == 2
    with pytest.raises(KshotError, match="no metric that can be computed"):
        load_metrics([NAME], None)


@pytest.mark.parametrize(("content", "cause"), [(b"plain words " * 20, "not a database"), (b"", "no tables")])
def test_a_damaged_database_fails_on_loading(tmp_path, content, cause):
    (tmp_path / "lakes.sqlite").write_bytes(content)
    with pytest.raises(KshotError, match=cause):
        load_metrics([NAME], tmp_path)


def test_two_databases_are_refused(folder):
    (folder / "rivers.sqlite").touch()
    with pytest.raises(KshotError, match=r"lakes\.sqlite, rivers\.sqlite"):
        load_metrics([NAME], folder)


def test_geoquerys_gold_queries_run_but_for_two(real_data):
    with gzip.open(real_data / "geoquery" / "test.jsonl.gz") as lines:
        golds = [json.loads(line)["query"] for line in lines]
    (metric,) = load_metrics([NAME], real_data / "geoquery")
    assert score(metric, [Outcome(f"/* other text */ {gold}", (gold,), "") for gold in golds]) == 277 / 279
