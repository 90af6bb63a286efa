"""A few model-written rows, and ways to run the command line on them."""

import csv
import json
import random
import string
import subprocess
import sys

from click.testing import CliRunner

from kshot.cli import main
from kshot.results.comparison import outcomes
from kshot.results.row_scores import control_outcomes

POOL = [
    ("my card was charged twice", "billing"),
    ("please refund the last invoice", "billing"),
    ("the invoice shows the wrong amount", "billing"),
    ("the app crashes when I log in", "bug"),
    ("the export button crashes the page", "bug"),
    ("search shows an error message", "bug"),
    ("my parcel has not arrived", "delivery"),
    ("the parcel came to the wrong address", "delivery"),
]
ROWS = [
    ("why is my invoice so high", "billing"),
    ("I was charged for a refund", "billing"),
    ("the page crashes on save", "bug"),
    ("an error appears in the app", "bug"),
    ("where is my parcel", "delivery"),
    ("it arrived at another address", "delivery"),
]
COMMAND = [sys.executable, "-m", "kshot"]


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return str(path)


def own_files(folder, pool=POOL, rows=ROWS):
    """The options of `kshot run` for these rows."""
    files = ["--pool", write_csv(folder / "pool.csv", pool), "--eval", write_csv(folder / "rows.csv", rows)]
    return [*files, "--input", "text", "--target", "label", "--kind", "classification"]


def kshot(*arguments, fails=False):
    """Run a command in this process. An exception that would have been a traceback fails the test."""
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert fails in (None, result.exit_code != 0), result.output
    return result


def kshot_process(*arguments, command=COMMAND, **options):
    result = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def inspected(folder, *options):
    return [json.loads(line) for line in kshot("inspect", folder, "--jsonl", *options).stdout.splitlines()]


def wordy(count, seed=0, words=6):
    """Texts of made-up words, no two of which are alike."""
    draw = random.Random(seed)
    return [" ".join("".join(draw.choices(string.ascii_lowercase, k=6)) for _ in range(words)) for _ in range(count)]


def guesses_of(record):
    """For each of a record's controls, an outcome for each row."""
    among = [text.labels or text.demo_targets for text in record.texts]
    return control_outcomes(record.samples, outcomes(record.samples, record.texts), among)
