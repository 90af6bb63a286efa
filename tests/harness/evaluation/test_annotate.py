"""`kshot annotate`, from unlabelled text to a pool."""

import csv
import json

import openpyxl
import pytest

import kshot as library
from kshot import KshotError
from kshot.loading.own import load_files
from kshot.settings import DataSettings

from samples import POOL, ROWS, inspected, kshot, write_csv

TEXTS = [text for text, _ in POOL]
TRICKY = ["=1+1", "+1", "@x", "007", "'tis so", "naïve, or not"]


def unlabelled(path, texts=TEXTS):
    path.write_text("".join(json.dumps({"id": at, "Text": text}) + "\n" for at, text in enumerate(texts)))
    return path


def annotate(file, out, *options, annotator="random", budget=3, fails=False):
    options = ["--input", "text", "--annotator", annotator, "--budget", budget, "--out", out, *options]
    return kshot("annotate", file, *options, fails=fails)


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(path, labels):
    """As another program would, with no knowledge of ours."""
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for cell, label in zip(book.active["C"][1:], labels, strict=True):
            cell.value = label
        book.save(path)
    elif path.suffix == ".jsonl":
        rows = zip(map(json.loads, path.read_text(encoding="utf-8").splitlines()), labels, strict=True)
        path.write_text("".join(json.dumps(row | {"label": label}) + "\n" for row, label in rows))
    else:
        rows = [[row["id"], row["Text"], label] for row, label in zip(rows_of(path), labels, strict=True)]
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";").writerows([["id", "Text", "label"], *rows])


@pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl"])
def test_the_filled_file_is_a_pool_whose_texts_are_unchanged(tmp_path, brisk_model, extension):
    annotate(unlabelled(tmp_path / "texts.jsonl", TRICKY), pool := tmp_path / f"pool.{extension}", budget=6)
    fill_in(pool, ["bug", "billing"] * 3)
    files = ["--pool", pool, "--eval", write_csv(tmp_path / "rows.csv", ROWS[:1]), "--input", "text"]
    kshot("run", *files, "--target", "label", "-r", "random", "--model", brisk_model, "--out", tmp_path / "out")
    [row] = inspected(tmp_path / "out")
    assert {line[6:] for line in row["prompt"].splitlines() if line.startswith("Text: ")} == {*TRICKY, ROWS[0][0]}


@pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl"])
def test_conversations_are_chosen_and_the_filled_file_still_has_their_turns(tmp_path, extension):
    opening = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    chats = [[*opening, {"role": "user", "content": text}] for text in TEXTS[:4]]
    annotate(unlabelled(tmp_path / "chats.jsonl", chats), pool := tmp_path / f"pool.{extension}", budget=4)
    fill_in(pool, ["bug", "billing"] * 2)
    task = load_files(library.Files(pool, "text", "label", eval=pool), DataSettings())
    assert {demo.text for demo in task.pool} == {f"User: Hello\nAssistant: Hi\nUser: {text}" for text in TEXTS[:4]}


def test_a_label_may_be_a_list(tmp_path):
    annotate(file := unlabelled(tmp_path / "texts.jsonl"), first := tmp_path / "first.jsonl", budget=4)
    fill_in(first, labels := [["bug"], ["bug", "billing"], ["billing"], []])
    annotate(file, more := tmp_path / "more.jsonl", "--labelled", first, "--with-labelled", budget=2)
    assert [json.loads(line)["label"] for line in more.read_text().splitlines()] == [*labels, "", ""]


def test_the_rows_come_in_the_order_chosen_with_their_columns_and_an_empty_label(tmp_path):
    class Longest:
        def choose(self, items, budget, labels, context):
            return sorted(range(len(items)), key=lambda at: -len(items[at].text))[:budget]

    file, out = unlabelled(tmp_path / "texts.jsonl", ["bb", "dddd", "a", "ccc"]), tmp_path / "new" / "out.jsonl"
    rows = library.annotate(file, input="text", annotator=Longest, budget=2, out=out, target="topic")
    assert rows == [{"id": 1, "Text": "dddd", "topic": ""}, {"id": 3, "Text": "ccc", "topic": ""}]
    assert [json.loads(line) for line in out.read_text().splitlines()] == rows


def test_repeated_and_empty_inputs_take_no_budget(tmp_path):
    file = unlabelled(tmp_path / "texts.jsonl", ["One  café", "", "one cafe\u0301", None, "another", " ", "another"])
    assert "only 2 different input(s)" in annotate(file, tmp_path / "out.csv", fails=True).stderr
    assert "3 row(s) have no input" in annotate(file, tmp_path / "out.csv", budget=2).stderr
    assert {row["id"] for row in rows_of(tmp_path / "out.csv")} == {"0", "4"}


def test_a_list_of_texts_under_a_heading_needs_no_quotes(tmp_path):
    (file := tmp_path / "texts.csv").write_text('text\nyes, please\nno; never\n"two\nlines, quoted"\n')
    annotate(file, tmp_path / "out.csv")
    assert {row["text"] for row in rows_of(tmp_path / "out.csv")} == {"yes, please", "no; never", "two\nlines, quoted"}


def test_labelled_rows_of_any_file_steer_the_choice_and_are_not_chosen_again(tmp_path):
    class Spy:
        def choose(self, items, budget, labels, context):
            seen.extend((demo.text, demo.target) for demo in labels.buy(labels.known))
            return [at for at in range(len(items)) if at not in labels.known]

    file = write_csv(tmp_path / "texts.csv", [*POOL[:2], *((text, "") for text in TEXTS[2:])])
    earlier = write_csv(tmp_path / "earlier.csv", [(TEXTS[3].upper(), "bug"), ROWS[2], (TEXTS[4], "")])
    seen, out = [], tmp_path / "out.csv"
    library.annotate(file, input="text", annotator=Spy, budget=5, out=out, labelled=earlier, with_labelled=True)
    rows = [(row["text"], row["label"]) for row in rows_of(out)]
    assert set(rows[:4]) == set(seen) == {*POOL[:2], (TEXTS[3].upper(), "bug"), ROWS[2]}
    assert sorted(rows[4:]) == sorted((text, "") for text in [TEXTS[2], *TEXTS[4:]])


def test_several_input_columns_are_joined_as_a_run_joins_them(tmp_path):
    class Spy:
        def choose(self, items, budget, labels, context):
            seen.extend(item.text for item in items)
            return [0]

    seen, file = [], tmp_path / "pairs.csv"
    file.write_text("premise,hypothesis\nrain,wet\nrain,\n,\n")
    library.annotate(file, input=["premise", "hypothesis"], annotator=Spy, budget=1, out=tmp_path / "out.csv")
    assert sorted(seen) == ["Premise: rain\nHypothesis: ", "Premise: rain\nHypothesis: wet"]


@pytest.mark.slow
def test_an_annotator_that_asks_the_model_gets_one_round_from_the_labelled_rows(tmp_path, brisk_model):
    def attempt(annotator, *options, fails):
        return annotate(file, out, "--model", brisk_model, *options, annotator=annotator, fails=fails).stderr

    file, out = unlabelled(tmp_path / "texts.jsonl", [text for text, _ in ROWS]), tmp_path / "out.csv"
    earlier = ["--labelled", write_csv(tmp_path / "earlier.csv", POOL)]
    assert "Label a first batch" in attempt("least-confidence", fails=True)
    assert "Ask for a single round" in attempt("least-confidence:first=8,step=2", *earlier, fails=True)
    attempt("least-confidence:first=8", *earlier, fails=False)
    assert len({row["Text"] for row in rows_of(out)} & {text for text, _ in ROWS}) == 3


def test_no_file_is_ever_replaced(tmp_path):
    file = unlabelled(tmp_path / "texts.jsonl")
    write_csv(work := tmp_path / "work.csv", POOL)
    for out in (file, work):
        before = out.read_bytes()
        assert "exists" in annotate(file, out, fails=True).stderr
        assert out.read_bytes() == before


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (POOL, {}, "has a label already.*--target"),
        ([], {}, "has a header but no rows"),
        ([("", "bug")], {}, "No row of .* has an input"),
        (POOL, {"input": "txt"}, "Did you mean text"),
        (POOL, {"target": "Text"}, "name a column twice"),
        (POOL, {"budget": 0}, "1 or more"),
        (POOL, {"limit": 3}, "reads its whole file"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, rows, options, message):
    usual = {"input": "text", "annotator": "random", "budget": 1, "out": tmp_path / "out.csv"}
    with pytest.raises(KshotError, match=message):
        library.annotate(write_csv(tmp_path / "texts.csv", rows), **usual | options)
    assert not usual["out"].exists()
