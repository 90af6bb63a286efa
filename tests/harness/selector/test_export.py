"""An exported selector against the prompts that its run stored."""

import csv
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from transformers import AutoTokenizer

import kshot
from kshot import KshotError, Query, Selector
from kshot.checkpoints.towers import Towers
from kshot.results.storage import read_run

import trainable
from loopback import MODEL, Loopback
from loopback import text as reply
from samples import POOL, ROWS, own_files, write_csv
from samples import kshot as command

TRUST = "--trust-remote-code"
AWKWARD = [(POOL[0][0].upper(), "billing"), ("a {brace} and <|endoftext|> in the app", "bug")]
TASK = """
format: 1
name: tickets
version: 1
family: support
corpus: tickets
kind: classification
labels: [billing, bug, delivery]
metrics: [accuracy]
sources: {files: {train: pool.csv, test: rows.csv, columns: {body: text}}}
templates:
  plain:
    input: "Ticket: {body}"
    demonstration: "{input}\\nTeam: {target}"
    preamble: Route it.
    verbalizers: {billing: Money, bug: Code, delivery: Post}
    cut: {share: 0.2}
"""
RIDDLES = """
format: 1
name: riddles
version: 1
family: riddles
corpus: riddles
kind: multiple-choice
metrics: [accuracy]
sources: {files: {train: riddles.jsonl, test: riddles.jsonl, choices: choices}}
templates: {plain: {input: "{text}", demonstration: "{input} {target}"}}
"""


@pytest.fixture
def export(tmp_path):
    """`kshot export` on the folder that the fixture `run` writes."""

    def export(*options, fails=False):
        result = command("export", tmp_path / "out", "--out", tmp_path / "selector", *options, fails=fails)
        return result.stderr if fails else Selector.load(tmp_path / "selector", trust_code=True)

    return export


def stored(folder):
    """The one record of a run, and its prompt for each input but those whose own row the run hid."""
    (record,) = read_run(folder)
    hidden = () if record.result.protocol.allow_overlap else (AWKWARD[0][0],)
    return record.result, {text.input: text.prompts[0] for text in record.texts if text.input not in hidden}


def prompts(selector, inputs):
    return {text: selector.prompt(text) for text in inputs}


@pytest.mark.parametrize(
    "options",
    ["-r bm25 --order best-first", "-r sbert:encoder={} --allow-overlap", "-r dpp:encoder={} --scoring calibrated"],
    ids=["bm25", "sbert", "dpp"],
)
def test_the_prompts_are_the_runs_with_demonstrations_dropped_and_inputs_in_the_pool(
    run, export, tmp_path, tiny_encoder, options
):
    run(*options.format(tiny_encoder).split(), "-k", 4, "--max-tokens", 90, rows=ROWS + AWKWARD)
    result, expected = stored(tmp_path / "out")
    assert result.counts.demos_dropped and result.counts.also_in_pool and result.counts.mean_demos > 1
    assert prompts(export(), expected) == expected


def test_inputs_are_cut_and_labels_worded_as_the_task_says(export, tmp_path, brisk_model, monkeypatch):
    own_files(tmp_path)
    (tmp_path / "task.yaml").write_text(TASK)
    monkeypatch.chdir(tmp_path)
    command("run", "-t", "task.yaml", "-r", "bm25", "--model", brisk_model, "--max-tokens", 70, "--out", "out")
    monkeypatch.chdir(tmp_path / "out")
    (result, expected), selector = stored(tmp_path / "out"), export()
    assert result.counts.inputs_cut
    assert prompts(selector, expected) == expected
    for text, _ in ROWS:
        assert selector.prompt(f" {text}\n") == selector.prompt({"text": text}) == expected[f"Ticket: {text}"]

    selector.add([("one", "bug"), ("two", "Post"), ("three", "spam")])
    assert [(demo.text, demo.target) for demo in selector.pool[-3:]] == [
        ("Ticket: one", "Code"),
        ("Ticket: two", "Post"),
        ("Ticket: three", "spam"),
    ]


def test_an_input_of_several_columns_is_given_by_their_names(export, tmp_path, brisk_model):
    rows = [{"Subject": text.split()[-1], "body_text": text, "reply": label} for text, label in POOL]
    rows[0]["body_text"] = ""
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    path, generation = tmp_path / "rows.csv", {"kind": "generation", "max_new_tokens": 2, "instruction": "Answer."}
    files = kshot.Files(path, ["Subject", "body_text"], "reply", eval=path, **generation)
    kshot.evaluate(files, "bm25", model=brisk_model, k=2, allow_overlap=True, out=tmp_path / "out")
    (_, expected), selector = stored(tmp_path / "out"), export()
    assert {selector.prompt(row) for row in rows} == set(expected.values())
    assert prompts(selector, expected) == expected
    with pytest.raises(KshotError, match="lacks the column 'body_text'"):
        selector.prompt({"subject": "a"})


def test_a_multiple_choice_input_comes_with_its_options(export, tmp_path, brisk_model):
    rows = [
        {"text": text, "choices": [label, "x " * at + "y"], "label": label} for at, (text, label) in enumerate(POOL)
    ]
    trainable.write(tmp_path / "riddles.jsonl", rows)
    (tmp_path / "task.yaml").write_text(RIDDLES)
    kshot.evaluate(
        tmp_path / "task.yaml", "bm25", model=brisk_model, max_tokens=50, allow_overlap=True, out=tmp_path / "out"
    )
    (_, expected), selector = stored(tmp_path / "out"), export()
    assert {row["text"]: selector.prompt(row) for row in rows} == expected
    with pytest.raises(KshotError, match="needs its options"):
        selector.prompt("a riddle")


def test_random_draws_are_the_runs_for_a_query_with_the_rows_id(run, export, tmp_path):
    run("-r", "random", "--order", "random", "-k", 4, "--seed", 3)
    (record,), selector = read_run(tmp_path / "out"), export()
    assert [[selector.prompt(Query(row.id, row.input))] for row in record.texts] == [
        row.prompts for row in record.texts
    ]


@pytest.mark.slow
def test_a_chat_models_prompts_come_in_a_new_process_without_torch_a_home_or_the_run(run, export, tmp_path, chat_model):
    model = shutil.copytree(chat_model, tmp_path / "model")
    run("-r", "bm25", "--model", model, "--max-tokens", 120, rows=ROWS + AWKWARD)
    result, expected = stored(tmp_path / "out")
    assert result.counts.demos_dropped and result.protocol.chat_template
    export()
    (tmp_path / "selector").rename(tmp_path / "moved")
    for name in ("out", "model", "cache"):
        shutil.rmtree(tmp_path / name)
    (tmp_path / "pool.csv").unlink()

    script = """
import json, sys, kshot
selector = kshot.Selector.load("moved")
print(json.dumps({text: [selector.prompt(text), selector.messages(text)] for text in sys.argv[1:]}))
assert "torch" not in sys.modules
"""
    environment = os.environ | {"HOME": str(tmp_path / "home")}
    done = subprocess.run(
        [sys.executable, "-c", script, *expected], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert not (tmp_path / "home").exists() and not (tmp_path / "cache").exists()
    theirs = AutoTokenizer.from_pretrained(chat_model)
    for text, (prompt, messages) in json.loads(done.stdout).items():
        assert prompt == theirs.apply_chat_template(messages, tokenize=False) == expected[text]


@pytest.mark.parametrize("counted", ["estimate", "tokenizer"])
def test_a_servers_conversations_are_those_that_it_was_sent(export, tmp_path, brisk_model, monkeypatch, counted):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options = ["-r", "bm25", "--chat", "--scoring", "generation", "--max-tokens", 190, "--out", tmp_path / "out"]
    options += ["--tokenizer", brisk_model] if counted == "tokenizer" else []
    with closing(Loopback()) as server:
        server.respond = lambda _: reply("bug")
        command("run", *own_files(tmp_path), "--model", MODEL, "--base-url", server.url, *options)
    (result, _), selector = stored(tmp_path / "out"), export()
    assert result.counts.demos_dropped
    sent = [call.body["messages"] for call in server.calls]
    assert all(selector.messages(text) in sent for text, _ in ROWS)


@pytest.mark.slow
def test_a_trained_checkpoint_travels_with_the_selector(export, tmp_path, brisk_model, tiny_encoder, monkeypatch):
    files, trained = trainable.files(tmp_path, 8, instruction="Name the topic."), tmp_path / "trained"
    options = {"model": brisk_model, "encoder": tiny_encoder, "mining": False, "candidates": 2}
    kshot.train("udr", files, out=trained, steps=2, **options)
    kshot.evaluate(files, f"udr:checkpoint={trained}", model=brisk_model, k=3, out=tmp_path / "out")
    _, expected = stored(tmp_path / "out")
    export()

    shutil.rmtree(trained)
    kshot.train("udr", files, out=trained, steps=2, rank=2, **options)
    assert "has changed since the run" in export(fails=True)

    for name in ("out", "trained", "cache"):
        shutil.rmtree(tmp_path / name)

    towers, encode = set(), Towers.encode
    monkeypatch.setattr(Towers, "encode", lambda self, tower, rows: towers.add(tower) or encode(self, tower, rows))
    loaded = Selector.load(tmp_path / "selector")
    shutil.rmtree(tmp_path / "selector")
    loaded.save(tmp_path / "again")
    assert prompts(Selector.load(tmp_path / "again"), expected) == expected
    assert not towers  # ONNX Runtime does their work
    assert not (tmp_path / "cache").exists()


def test_under_a_budget_the_pool_is_the_annotated_rows(run, export, tmp_path):
    run("-r", "bm25", "--budget", 4, "-k", 2)
    (result, expected), selector = stored(tmp_path / "out"), export("--budget", 4, "--annotator", "random")
    assert sorted(demo.id for demo in selector.pool) == sorted(result.method.annotation.chosen)
    assert prompts(selector, expected) == expected


def test_an_open_choice_is_listed_and_each_line_of_it_picks_a_record(run, export, tmp_path):
    run("-r", "bm25", "-r", "random", "-k", 1)
    run("-r", "bm25", "-k", 2)
    (tmp_path / "out" / "run.json").unlink()
    lines = [line.partition("(")[0].split() for line in export(fails=True).splitlines()[1:]]
    assert sorted(lines) == [["-r", "bm25", "-k", "1"], ["-r", "bm25", "-k", "2"], ["-r", "random", "-k", "1"]]
    assert not (tmp_path / "selector").exists()
    for line in lines:
        assert repr(export(*line)) == f"<Selector {line[1]}: 8 rows, k={line[3]}>"
    assert "matches -r sbert. Choose from: bm25, random." in export("-r", "sbert", fails=True)


def test_what_needs_gold_answers_or_the_model_is_refused(run, export, tiny_encoder):
    run("-r", "oracle-leak", "-r", f"cone:encoder={tiny_encoder}", "-r", "bm25", "-k", 1, "--scoring", "channel")
    assert "is a ceiling" in export("-r", "oracle-leak", fails=True)
    assert "asks a language model" in export("-r", f"cone:encoder={tiny_encoder}", fails=True)
    selector = export("-r", "bm25")
    assert selector.examples("my parcel") == [POOL[6]]
    with pytest.raises(KshotError, match="--scoring channel"):
        selector.prompt("my parcel")


def test_what_has_changed_since_the_run_is_refused(run, export, tmp_path, chat_model):
    model, plugin = shutil.copytree(chat_model, tmp_path / "model"), tmp_path / "mine.py"
    code = "class Mine:\n    def index(self, pool, context): ...\n    def select(self, q, k): return [[{}]] * len(q)\n"
    plugin.write_text(code.format(0))
    run("-r", f"{plugin}:Mine", "--model", model)
    assert export(TRUST).examples("a") == [POOL[0]]

    template = model / "chat_template.jinja"
    template.write_text(template.read_text().replace("[assistant]", "[reply]"))
    assert "the chat template" in export(TRUST, fails=True)
    plugin.write_text(code.format("0 + 1"))
    assert "6 of 6 rows" in export(TRUST, fails=True)
    write_csv(tmp_path / "pool.csv", POOL[::-1])
    assert "no longer what the run had" in export(TRUST, fails=True)
    assert Selector.load(tmp_path / "selector", trust_code=True).examples("a") == [POOL[0]]
