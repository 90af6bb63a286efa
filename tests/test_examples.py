"""The examples, at a tiny size."""

import csv
import runpy
import sys
from pathlib import Path

import pytest

from boards import enter, write_board

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"
TICKETS = {row["text"]: row["label"] for row in csv.DictReader((EXAMPLES / "tickets.csv").read_text().splitlines())}


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    def run(name, *options):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, options)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def demonstrations(printed):
    return [text for text, label in TICKETS.items() if f"Text: {text}\nLabel: {label}\n" in printed]


def test_choose_and_ship(example, brisk_model, tmp_path):
    printed = example("choose_and_ship.py", "--model", brisk_model, "--max-requests", 60)
    assert "Ship no language model" in printed and printed.endswith("\ndelivery\n")
    assert "It was shown" in printed and (tmp_path / "tuned/report.html").is_file()


def test_label_a_few(example):
    shown = demonstrations(example("label_a_few.py", "--budget", 12))
    assert len(shown) == 4 and "delivery" in map(TICKETS.get, shown)


def test_enter_a_board(example, brisk_model, tmp_path):
    enter(board := write_board(tmp_path, brisk_model), "bm25")
    printed = example("enter_a_board.py", "--board", board)
    assert "1 record(s): replayed." in printed and "\nTrigrams &" in printed and "\nbm25 &" in printed


def test_train_udr(example, brisk_model):
    assert "udr:checkpoint=my-udr" in example("train_udr.py", "--model", brisk_model, "--rows", 20).split("baseline")[1]
