"""`--group` and `--time`. All rows are model-written."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.data.files import Files
from kshot.errors import KshotError
from kshot.loading.own import load_files
from kshot.settings import DataSettings

from samples import wordy


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("splits") / "rows.json"

    def load(rows, **options):
        """The task, and its pool and evaluation rows as `rows` has them. Each is (text, answer, who, when)."""
        path.write_text(json.dumps(rows))
        files = Files(path, "text", "answer", columns=["text", "answer", "who", "when"], kind="generation", **options)
        task = load_files(files, DataSettings())
        pooled = [(demo.text, demo.target) for demo in task.pool]
        test = [rows[int(row.place.split()[-1]) - 1] for row in task.rows]
        return task, [row for row in rows if row[:2] in pooled], test

    return load


def column(rows, at):
    return {row[at] for row in rows}


def test_a_group_stays_on_one_side_however_it_is_typed_and_is_one_unit(load):
    rows = [(f"text {n}", f"a{n}", f"Firm {n % 20}" if n < 50 else f" firm {n % 20}", 0) for n in range(100)]
    task, train, test = load(rows, group="who")
    assert (len(train), len(test), len(set(task.units.values()))) == (80, 20, 4)
    assert {row[2].split()[1] for row in train}.isdisjoint(row[2].split()[1] for row in test)


def test_an_input_that_every_group_has_does_not_make_them_one(load, caplog):
    rows = [(f"text {n}" if n % 5 else "thanks", f"a{n}", n // 5, 0) for n in range(100)]
    task, train, test = load(rows, group="who")
    assert (len(train), len(test), len(set(task.units.values()))) == (80, 16, 4)
    assert "4 row(s) are not evaluated" in caplog.text


def test_the_latest_fifth_is_evaluated(load):
    rows = [(f"text {n}", f"a{n}", "", f"{n * 7 % 30 + 1}/3/2024") for n in range(30)]
    assert column(load(rows, time="when")[2], 3) == {f"{day}/3/2024" for day in range(25, 31)}


some_rows = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 15), st.integers(0, 9)), min_size=2, max_size=40)


@pytest.mark.parametrize("options", [{"group": "who"}, {"time": "when"}, {"group": "who", "time": "when"}])
@given(drawn=some_rows)
def test_no_split_leaks_or_depends_on_the_order_of_the_rows(load, options, drawn):
    rows = [(f"text {text}", f"a{n}", who, when) for n, (text, who, when) in enumerate(drawn)]
    try:
        _, train, test = load(rows, **options)
    except KshotError as error:
        assert any(cause in str(error) for cause in ("cannot be split", "none is later", "is left to evaluate"))
        return
    assert train and test and column(train, 0).isdisjoint(column(test, 0))
    assert "group" not in options or column(train, 2).isdisjoint(column(test, 2))
    assert "time" not in options or max(column(train, 3)) < min(column(test, 3))
    assert set(load(rows[::-1], **options)[2]) == set(test)


@pytest.mark.parametrize("answer", ["record {}".format, lambda number: {"id": number}])
def test_answers_that_repeat_across_the_split_are_reported_until_they_are_grouped(load, caplog, answer):
    rows = [(text, answer(n % 10), "", 0) for n, text in enumerate(wordy(100))]
    task = load(rows, group="answer")[0]
    assert {demo.target for demo in task.pool}.isdisjoint(row.references[0] for row in task.rows)
    assert "copying" not in caplog.text
    load(rows)
    assert "20 of 20 evaluation rows have an answer that is in the pool too" in caplog.text


def test_labels_with_one_long_note_among_them_are_not_answers_to_group_by(load, caplog):
    load([(f"text {n}", "ab"[n % 2] if n else "a note " * 10, "", 0) for n in range(100)])
    assert "copying" not in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group": "who"}, "has only one 'who'"),
        ({"time": "when"}, "have the same 'when'"),
        ({"group": "whom"}, "Did you mean who"),
        ({"time": "text"}, "record 1: 'one' is not a time"),
        ({"time": "when", "eval": "other.csv"}, "Give one of them"),
    ],
)
def test_a_column_that_cannot_split_the_rows_is_refused(load, options, message):
    with pytest.raises(KshotError, match=message):
        load([("one", "a", "me", 1), ("two", "b", "me", 1)], **options)
