from xml.etree import ElementTree

import pandas
import pytest

import kshot

from samples import POOL, ROWS, write_csv


@pytest.fixture
def report(tmp_path, brisk_model):
    class First:
        def index(self, pool, context): ...

        def select(self, queries, k):
            return [[0]] * len(queries)

    First.__name__ = "<script>&"
    files = kshot.Files(write_csv(tmp_path / "pool.csv", POOL), "text", "label", write_csv(tmp_path / "rows.csv", ROWS))
    return kshot.evaluate(files, ["zero-shot", First], model=brisk_model, k=1)


@pytest.mark.slow
def test_a_report_is_a_table_in_a_notebook_and_names_stay_text(report):
    page = ElementTree.fromstring(report._repr_html_().replace("<br>", "<br/>"))
    heading, *rows = ([cell.text for cell in row] for row in page.find("table").iter("tr"))
    assert heading == ["retriever", "demos", "accuracy", "vote", "difference", "p"]
    assert [(row[0], row[3]) for row in rows] == [("zero-shot", "-"), ("<script>&", "33.3")]


def test_its_rows_are_flat_and_all_have_the_same_columns(report):
    baseline, first = rows = report.to_rows()
    assert list(baseline) == list(first) == list(pandas.DataFrame(rows).columns)
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, bool, type(None)}
    assert (first["n"], first["baseline"], first["vote"]) == (6, "zero-shot", pytest.approx(2 / 6))
    assert first["difference"] == pytest.approx(first["score"] - baseline["score"]) and baseline["p"] is None


def test_a_control_that_only_some_retrievers_have_stands_among_the_controls(run, tiny_encoder):
    shown = run("-r", "bm25", "-r", f"sbert:encoder={tiny_encoder}", "-k", 1).stdout
    assert shown.index("classifier+encoder") < shown.index("model - best")
