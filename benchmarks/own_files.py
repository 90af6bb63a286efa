"""Labelled rows as a user would bring them: two CSV files."""

import csv
from collections.abc import Iterable
from pathlib import Path

import kshot

Labelled = Iterable[tuple[str, str]]


def own_files(folder: Path, pool: Labelled, rows: Labelled) -> kshot.Files:
    for name, content in (("pool.csv", pool), ("eval.csv", rows)):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *content])
    return kshot.Files(folder / "pool.csv", "text", "label", eval=folder / "eval.csv")
