"""What is recognised in a user's answers. All rows are model-written."""

import csv
import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.data.answers import read_set
from kshot.data.files import Files
from kshot.errors import KshotError
from kshot.loading.own import load_files
from kshot.settings import DataSettings

TAGS = [["bug"], ["bug", "ui"], [], ["ui"], ["login", "bug"], ["login"], ["ui", "login", "bug"], ["ui"]]
SHOWN = ["bug", "bug, ui", "none", "ui", "login, bug", "login", "ui, login, bug", "ui"]
ORDERS = [{"item": "tea", "count": count, "extras": ["milk"]} for count in range(12)]
MOODS = ["positive", "negative"] * 10


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")

    def load(cells, suffix=".csv", **options):
        rows, path = [(f"row {number}", each) for number, each in enumerate(cells)], folder / f"rows{suffix}"
        with path.open("w", encoding="utf-8", newline="") as file:
            if suffix == ".csv":
                csv.writer(file).writerows([("text", "label"), *rows])
            else:
                file.writelines(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows)
        return load_files(Files(path, "text", "label", eval=path, **options), DataSettings())

    return load


@pytest.fixture
def said(caplog):
    caplog.set_level(logging.INFO, "kshot")
    return caplog


def targets(task):
    return [demo.target for demo in task.pool]


@pytest.mark.parametrize(
    ("write", "suffix"),
    [(list, ".jsonl"), (json.dumps, ".csv"), (repr, ".csv"), *((mark.join, ".csv") for mark in (",", "; ", "|", "\n"))],
)
def test_several_labels_are_the_same_task_however_they_were_saved(load, said, write, suffix):
    task = load(map(write, TAGS), suffix)
    assert (targets(task), task.definition.labels, task.metrics[0].name) == (SHOWN, ["bug", "login", "ui"], "set-f1")
    assert "taken to be sets of labels" in said.text
    assert "1 row(s) have none" in said.text


@given(st.lists(st.lists(st.sampled_from(["a", "b c", "d, e", "f|g", '"h"', "[i]", "é"]), unique=True), min_size=1))
def test_a_set_as_shown_is_read_back_with_all_its_labels(load, sets):
    assert [len(read_set(target)) for target in targets(load(sets, ".jsonl", answers="set"))] == [*map(len, sets)]


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a,"\\\n{é'),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab "), inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.parametrize(("write", "suffix"), [(dict, ".jsonl"), (json.dumps, ".csv"), (repr, ".csv")])
@given(objects=st.lists(st.dictionaries(st.text("ab "), values, max_size=3), min_size=1, max_size=3))
def test_any_object_is_shown_as_one_line_of_the_same_json(load, write, suffix, objects):
    shown = targets(load(map(write, objects), suffix))
    assert [*map(json.loads, shown)] == objects and "\n" not in "".join(shown)


def test_a_set_has_one_spelling_for_a_label_and_lists_need_no_kind(load):
    assert targets(load([*TAGS, ["UI", "Bug"]], ".jsonl", kind="classification"))[-1] == "ui, bug"


@pytest.mark.parametrize(
    ("write", "suffix"), [(dict, ".jsonl"), (lambda order: json.dumps(order, indent=2), ".csv"), (repr, ".csv")]
)
def test_objects_are_json_however_they_were_saved(load, said, write, suffix):
    task = load(map(write, ORDERS), suffix)
    assert targets(task) == [*map(json.dumps, ORDERS)]
    assert [metric.name for metric in task.metrics] == ["json-f1", "json-match", "json-valid"]
    assert "taken to be JSON" in said.text


@pytest.mark.parametrize(
    ("answers", "kind"),
    [
        (["1,000", "29.00", "-3", "$5"], "number"),
        ([f"Half of it is left.\n\n{n} + 1 = {n + 1}\n#### {n + 1}" for n in range(4)], "number"),
        (["007", "012", "345"], "text"),
        (["3,5", "4,5", "4", "5"] * 3, "text"),
        (["Paris, France", "Lyon, France", "Rome, Italy", "Milan, Italy"] * 3, "text"),
        (["yes, of course", "well, it rained", "no, never", "so, it goes"], "text"),
        (["[IN:GET_WEATHER ]", "[IN:SET_ALARM [SL:TIME six ] ]"], "text"),
        (['["go", "go", "stop"]', '["stop", "go", "stop"]'], "json"),
        (["[3, 4]", "[4, 3]", "[0, 9]"], "json"),
    ],
)
def test_what_only_looks_like_another_kind_is_not_taken_for_it(load, answers, kind):
    assert load(answers).definition.answers == kind


@pytest.mark.parametrize("written", ["3,5", "1.234,5", "1 200", "1\xa0200", "1'200.5", "so it is\n#### 12,75"])
def test_a_number_in_another_notation_is_refused_and_not_read_in_part(load, written):
    with pytest.raises(KshotError, match=r"line 3: .* no number written as 1234\.5"):
        load(["7", written], answers="number")


@pytest.mark.parametrize("written", ["3,5", "1.234,5", "1\xa0200"])
def test_numbers_in_another_notation_are_said_to_be_compared_as_text(load, said, written):
    assert load(["7", written, "-" + written]).definition.answers == "text"
    assert f"line 3: numbers such as {written!r} are compared as text" in said.text


def test_working_may_hold_empty_lines_that_no_demonstration_has(load):
    assert load([f"{n} + 1 = {n + 1}\n#### {n + 1}" for n in range(4)]).definition.decoding.stop == ["\n\nText:"]


def test_the_guess_can_be_overruled_and_says_how(load, said):
    assert targets(load(['{"a":1}', '{"a":2}'], answers="text")) == ['{"a":1}', '{"a":2}']
    assert load(["bug;ui", "bug", "ui"]).definition.answers == "text"
    assert "'bug;ui' is taken as one. If it is several labels, give `--answers set`" in said.text
    assert targets(load(["bug;ui", "bug", ""], answers="set")) == ["bug, ui", "bug", "none"]


@pytest.mark.parametrize(
    ("usual", "odd", "remedy"),
    [
        (MOODS, "ask the customer again, since the message could be read in either way", "--kind classification"),
        ([str(n) for n in range(20)], "about ten", "--metric number"),
        ([json.dumps({"n": n}) for n in range(20)], '{"n": 3', "--metric json-f1"),
    ],
)
def test_one_odd_cell_that_changes_the_kind_is_named_by_its_line(load, said, usual, odd, remedy):
    load([*usual[:5], odd, *usual[5:]])
    (warning,) = (record.message for record in said.records if record.levelno == logging.WARNING)
    assert "rows.csv, line 7" in warning
    assert remedy in warning


@pytest.mark.parametrize("slip", ["postive", "positve", "positiev", "possitive"])
def test_a_label_that_occurs_once_beside_a_near_twin_is_named_by_its_line(load, said, slip):
    load([*MOODS, slip])
    assert f"line 22: the label {slip!r} occurs only here, and 'positive' 10 times" in said.text


@pytest.mark.parametrize(
    ("usual", "rare"), [("positive", "neutral"), ("level 1", "level 2"), ("playing violin", "playing polo")]
)
def test_a_rare_label_of_its_own_is_no_slip(load, said, usual, rare):
    load([usual, "other"] * 10 + [rare])
    assert "occurs only here" not in said.text


def test_empty_answers_are_dropped_on_request_with_a_count(load, said):
    answers = [*MOODS[:3], "", *MOODS[3:], " "]
    with pytest.raises(KshotError, match=r"line 5: .*`--drop-empty`"):
        load(answers)
    assert targets(load(answers, drop_empty=True)) == MOODS
    assert "2 of 22 rows left out" in said.text
    with pytest.raises(KshotError, match=r"No row of .* has both"):
        load(["", ""], drop_empty=True)


def test_a_cut_and_a_cap_apply_to_classification(load):
    task = load(MOODS, cut="end", max_new_tokens=300)
    assert (task.template.cut.keep, task.definition.decoding.max_new_tokens) == ("end", 300)
