"""A private board on the sample rows, and ways to tamper with what is run on it."""

import gzip
import json

import yaml

from samples import POOL, ROWS, kshot, write_csv

SAID = ["--author", "A tester", "--code", "https://example.org/code", "--revision", "1", "--training-data", "none"]


def write_task(folder, name, family="support", kind="classification", rows=ROWS):
    write_csv(folder / "pool.csv", POOL)
    write_csv(folder / f"{name}.csv", rows)
    by_kind = {
        "classification": {"labels": ["billing", "bug", "delivery"], "metrics": ["accuracy"]},
        "generation": {"decoding": {"max_new_tokens": 3}, "metrics": ["bleu-1"]},
    }
    task = {"format": 1, "name": name, "version": 1, "family": family, "corpus": name, "kind": kind, **by_kind[kind]}
    task["templates"] = {"plain": {"input": "{text}", "demonstration": "{input}\nTopic: {target}"}}
    task["sources"] = {"files": {"train": "pool.csv", "test": f"{name}.csv"}}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(task))
    return f"{name}.yaml"


def write_board(folder, model, tasks=None, **settings):
    tasks = tasks or [write_task(folder, "tickets")]
    board = {"format": 1, "title": "Tickets", "model": str(model), "k": 2, "tasks": tasks, **settings}
    (folder / "board.yaml").write_text(yaml.safe_dump(board))
    return folder / "board.yaml"


def enter(board, retriever, *said, run=()):
    """Runs and submits. Returns the run's folder and the submission's."""
    out = board.parent / "runs" / str(len(list(board.parent.glob("runs/*"))))
    kshot("run", "--board", board, "-r", retriever, "--out", out, *run)
    return out, board.parent / kshot("submit", out, *SAID, *said).stdout.strip()


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def read_samples(record):
    return [json.loads(line) for line in gzip.decompress((record / "samples.jsonl.gz").read_bytes()).splitlines()]


def write_samples(record, samples):
    (record / "samples.jsonl.gz").write_bytes(
        gzip.compress("".join(json.dumps(row) + "\n" for row in samples).encode())
    )


def record_in(folder):
    return sorted(folder.rglob("result.json"))[0].parent
