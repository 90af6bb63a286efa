"""Cells stay text in a spreadsheet, and come back as they were."""

import csv
import datetime
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot import KshotError
from kshot.io.read import read_table
from kshot.io.write import write_table

RISKY = [
    *("=1+1", "+1", "-2+3", "@x", " =1+1", "\t=1+1", "\uff1d1", "#N/A", "'quoted", "'=1+1", "'\t=1+1", "true"),
    *("007", "1.50", "1e5", "1/2", "12:30 pm", "March 3", "50%", "2024-03-01", "1234567890123456789"),
]
PLAIN = ["hello", "12", "NA", "3 dogs", "it's", 'say "hi", twice', "x;=1+1", "two\nlines", "#tag", "naïve 🙂"]


def written(path, cells, column="text"):
    write_table(path, [column, "label"], [{column: cell, "label": ""} for cell in cells])
    return path


def texts(path):
    return [row["text"] for row in read_table(path, ["text", "label"]).rows]


@pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl"])
def test_cells_and_headers_come_back_unchanged(tmp_path, extension):
    assert texts(written(tmp_path / f"cells.{extension}", RISKY + PLAIN)) == RISKY + PLAIN
    assert read_table(written(tmp_path / f"head.{extension}", ["x"], "=A1"), ["=A1"]).columns == ["=A1", "label"]


@given(st.lists(st.text("='\t\n\",;| 07aé@", min_size=1).filter(str.strip), min_size=1, max_size=4))
def test_any_text_comes_back_from_a_csv(tmp_path_factory, cells):
    assert texts(written(tmp_path_factory.mktemp("any") / "cells.csv", cells)) == cells


def test_in_a_csv_exactly_the_risky_cells_start_with_an_apostrophe(tmp_path):
    path = written(tmp_path / "cells.csv", RISKY + PLAIN)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == ["'\t" + cell for cell in RISKY] + PLAIN


def test_a_csv_may_be_saved_again_as_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    with written(tmp_path / "cells.csv", RISKY).open(encoding="utf-8-sig", newline="") as file:
        for row in csv.reader(file):
            book.active.append(row)
    book.save(tmp_path / "saved.xlsx")
    assert texts(tmp_path / "saved.xlsx") == RISKY


def test_an_apostrophe_that_someone_typed_is_kept(tmp_path):
    (tmp_path / "own.csv").write_text("text,label\n'=1+1,a\n'90s,b\n")
    assert texts(tmp_path / "own.csv") == ["'=1+1", "'90s"]


def test_a_workbook_holds_only_text_cells(tmp_path):
    sheet = openpyxl.load_workbook(written(tmp_path / "cells.xlsx", RISKY)).active
    assert {(cell.data_type, cell.quotePrefix) for cell in sheet["A"][1:]} == {("s", True)}
    assert {(cell.value, cell.number_format) for cell in sheet["B"][1:]} == {(None, "@")}


def test_typed_values_keep_their_types_in_json_and_are_spelt_out_elsewhere(tmp_path):
    values = [2**60, True, ["é", 1], datetime.date(2024, 3, 1), float("nan")]
    rows = [{"id": "x", "text": value} for value in values]
    for name in ("typed.jsonl", "typed.xlsx"):
        write_table(tmp_path / name, ["id", "text"], rows)
    lines = (tmp_path / "typed.jsonl").read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["text"] for line in lines] == [2**60, True, ["é", 1], "2024-03-01", None]
    assert texts(tmp_path / "typed.xlsx") == ["1152921504606846976", "true", '["é", 1]', "2024-03-01", ""]


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("a.xlsx", "bell\a", "cannot hold"),
        ("a.xlsx", "one_x000D_two", "cannot hold"),
        ("a.xlsx", "long" * 9000, "36,000 characters"),
        ("a.csv", "nul\0", "cannot hold"),
        ("a.txt", "x", "Use .csv, .tsv, .xlsx"),
    ],
    ids=range(5),
)
def test_what_a_format_would_lose_is_refused(tmp_path, name, cell, message):
    with pytest.raises(KshotError, match=message):
        written(tmp_path / name, [cell])
    assert not (tmp_path / name).exists()
