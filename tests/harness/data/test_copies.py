"""Near copies stay on one side of a split and count as one input; a rare label changes the leading metric."""

import random
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kshot
from kshot.data.task import Example
from kshot.loading.copies import with_originals
from kshot.loading.tasks import load_tasks
from kshot.settings import DataSettings

from samples import wordy, write_csv

TICKETS = wordy(150)
LABEL = {text: "abc"[number % 3] for number, text in enumerate(TICKETS)}
VARIANTS = {
    "a number": lambda text, copy, serial: f"{text} (ticket {serial})",
    "a last mark": lambda text, copy, serial: text + ("", ".", "?")[copy],
    "a prefix": lambda text, copy, serial: ("", "Re: ", "FWD: ")[copy] + text,
    "a slip": lambda text, copy, serial: text + ("", "x", "y")[copy],
}


def copied(variant=VARIANTS["a number"]):
    return [(variant(text, copy, 3 * at + copy), LABEL[text]) for at, text in enumerate(TICKETS) for copy in range(3)]


def ticket_of(text):
    return next(ticket for ticket in TICKETS if ticket in text)


def sets_of(rows):
    marked = with_originals([Example(text, (answer,), (), f"line {at}") for at, (text, answer) in enumerate(rows)])
    return {frozenset(row.text for row in marked if row.key == key) for key in {row.key for row in marked}}


def loaded(task, **settings):
    return load_tasks(task, DataSettings(**settings))[0]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("as_yaml", [False, True])
def test_copies_are_on_one_side_and_are_one_unit(tmp_path, variant, as_yaml):
    file = write_csv(tmp_path / "rows.csv", copied(VARIANTS[variant]))
    (tmp_path / "task.yaml").write_text("labels: [a, b, c]\nsources: {files: {train: rows.csv}}")
    task = loaded(tmp_path / "task.yaml" if as_yaml else kshot.Files(file, "text", "label"))
    evaluated = {ticket_of(row.query.text) for row in task.rows}
    assert evaluated.isdisjoint(ticket_of(demo.text) for demo in task.pool)
    assert (len(task.rows), len(evaluated), len(set(task.units.values()))) == (90, 30, 30)


def test_a_run_counts_them_and_verifies_and_they_can_be_ignored(tmp_path, brisk_model):
    files = kshot.Files(write_csv(tmp_path / "rows.csv", copied()), "text", "label")
    for rule, count in (("group", 450), ("ignore", None)):
        kshot.evaluate(files, "bm25", model=brisk_model, k=1, near_copies=rule, out=tmp_path / rule)
        assert f'"near_copies": {count or "null"}' in next((tmp_path / rule).rglob("result.json")).read_text()
        assert kshot.verify(tmp_path / rule).passed
    grouped, flattered = (kshot.inspect(tmp_path / rule) for rule in ("group", "ignore"))
    assert fmean(row["vote"] == row["gold"] for row in grouped) < 0.6, "the labels are arbitrary"
    assert fmean(row["vote"] == row["gold"] for row in flattered) > 0.9


def test_rows_whose_answers_differ_stay_apart():
    question = "what is the capital city of the state of {}"
    rows = [
        (question.format("texas"), "austin"),
        (question.format("ohio"), "columbus"),
        (question.format("ohio?"), "Columbus"),
    ]
    assert sets_of(rows) == {frozenset([rows[0][0]]), frozenset([rows[1][0], rows[2][0]])}


def test_a_form_that_most_of_a_label_s_rows_follow_is_not_one_input():
    rows = [(f"ticket {number}", "ab"[number % 2]) for number in range(100)]
    assert len(sets_of(rows)) == 100


@given(st.integers(0, 2**32))
def test_the_order_of_the_rows_plays_no_part(seed):
    rows = copied(VARIANTS["a slip"])[:45]
    assert sets_of(random.Random(seed).sample(rows, len(rows))) == {
        frozenset(text for text, _ in rows[start : start + 3]) for start in range(0, 45, 3)
    }


def test_where_the_pool_is_evaluated_a_row_s_copies_are_hidden_with_it(tmp_path):
    file = write_csv(tmp_path / "rows.csv", copied())
    task = loaded(kshot.Files(file, "text", "label", eval=file), limit=20)
    for row in task.rows:
        hidden = [task.pool[position].text for position in task.twins[row.query.id]]
        assert [ticket_of(text) for text in hidden] == [ticket_of(row.query.text)] * 3


def test_the_user_s_own_split_is_kept_and_its_copies_are_counted(tmp_path, caplog):
    pool, rows = write_csv(tmp_path / "pool.csv", copied()[::3]), write_csv(tmp_path / "rows.csv", copied()[1:30:3])
    assert len(loaded(kshot.Files(pool, "text", "label", eval=rows)).rows) == 10
    assert "10 of 10 evaluation rows have a near copy in the pool" in caplog.text


@pytest.mark.parametrize(("every", "leading"), [(20, "macro-f1"), (3, "accuracy"), (200, "accuracy")])
def test_with_a_rare_label_all_labels_weigh_the_same(tmp_path, monkeypatch, every, leading):
    """One or two rows of a label may be a slip."""
    monkeypatch.chdir(tmp_path)
    rows = [(text, "other" if at % every else "complaint") for at, text in enumerate(wordy(400))]
    files = kshot.Files(write_csv(Path("rows.csv"), rows), "text", "label")
    Path("task.yaml").write_text(task := "labels: [other, complaint]\nsources: {files: {train: rows.csv}}\n")
    Path("stated.yaml").write_text(task + "metrics: [accuracy, macro-f1]")
    found = [loaded(files), loaded("task.yaml"), loaded("stated.yaml"), loaded(files, metrics=["accuracy"])]
    assert [task.metrics[0].name for task in found] == [leading, leading, "accuracy", "accuracy"]
