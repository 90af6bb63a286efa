import time

import pytest

from kshot.data.definition import Decoding, Definition, Template
from kshot.data.sources import Source
from kshot.errors import KshotError
from kshot.io.frame import Frame
from kshot.loading.rows import examples, merged

PETS = {"kind": "classification", "labels": ["cat", "dog"]}
CHOICE = {"kind": "multiple-choice"}
FREE = {"kind": "generation", "decoding": Decoding(max_new_tokens=8)}
SETS, JSON = FREE | {"answers": "set"}, FREE | {"answers": "json"}
NUMBERED = {0: "cat", 1: "dog"}


def read(rows, task, pattern="{text}", **source):
    template = Template(input=pattern, demonstration="{input}: {target}")
    definition = Definition(
        format=1, name="t", version=1, family="f", corpus="c", metrics=["accuracy"], templates={"t": template}, **task
    )
    table = Frame("rows.csv", list(rows[0]), rows, range(2, len(rows) + 2))
    return examples(table, definition, template, Source(**source))


def labelled(*labels):
    return [{"text": f"row {number}", "label": label} for number, label in enumerate(labels)]


def answers(found):
    return [example.references[0] for example in found]


@pytest.mark.parametrize("label", ["1", 1, 1.0, "1.0", " 1 ", "1.00"])
def test_a_number_is_the_same_label_however_it_was_saved(label):
    assert answers(read(labelled(label), PETS, labels=NUMBERED)) == ["dog"]


@pytest.mark.parametrize("label", [-1, "-1", 2, 0.5, "cow", True, [1]])
def test_a_label_outside_the_set_is_an_error_with_file_and_line(label):
    with pytest.raises(KshotError, match=r"^rows\.csv, line 3: "):
        read(labelled(0, label), PETS, labels=NUMBERED)


def test_a_label_is_never_mistaken_for_a_position():
    stars = {"kind": "classification", "labels": ["1", "2", "3"]}
    assert answers(read(labelled("1", 2, 3.0), stars)) == ["1", "2", "3"]
    for task in (stars, PETS):
        with pytest.raises(KshotError, match="label '0' is not one of"):
            read(labelled(0), task)


def test_case_and_spaces_are_forgiven_only_where_unambiguous():
    task = {"kind": "classification", "labels": ["US", "us", "New York"]}
    assert answers(read(labelled(" new  YORK", "US", "us "), task)) == ["New York", "US", "us"]
    with pytest.raises(KshotError, match="label 'Us'"):
        read(labelled("Us"), task)


def test_headers_match_in_any_case_and_a_missing_one_is_named():
    assert read([{" Text": "purrs", "LABEL": "cat"}], PETS)[0].text == "purrs"
    with pytest.raises(KshotError, match="Unknown column 'text'"):
        read([{"texts": "purrs", "label": "cat"}], PETS)


@pytest.mark.parametrize("column", ["text", "label"])
@pytest.mark.parametrize("cell", [None, "", " \t", float("nan")])
def test_an_empty_input_or_target_is_an_error(column, cell):
    with pytest.raises(KshotError, match=f"line 2: column '{column}' is empty"):
        read([{"text": "purrs", "label": "cat", column: cell}], PETS)


def test_an_optional_slot_may_be_empty_while_another_is_not():
    source = {"pattern": "{title}|{body}", "optional": ["title", "body"]}
    assert read([{"title": None, "body": "purrs", "label": "cat"}], PETS, **source)[0].text == "|purrs"
    with pytest.raises(KshotError, match="all empty"):
        read([{"title": None, "body": "", "label": "cat"}], PETS, **source)


@pytest.mark.parametrize("text", ["NA", "null", "None", "007", "1.0", "{label} {{x}}", "a  b\n\tc", '["a"]', "0"])
def test_text_stays_as_typed_inside_its_outer_whitespace(text):
    [example] = read([{"text": f" {text}\n", "label": f" {text} "}], FREE)
    assert (example.text, example.references) == (text, (text,))


def test_rows_are_left_out_only_by_declaration_and_are_counted(caplog):
    found = read(labelled(0, -1, "-1.0", None, 1), PETS, labels=NUMBERED, drop_targets=[-1], drop_empty=True)
    assert answers(found) == ["cat", "dog"]
    assert "2 of 5 rows left out as unlabelled. The first is rows.csv, line 3." in caplog.text
    assert "1 of 5 rows left out for an empty input or target. The first is rows.csv, line 5." in caplog.text


def test_dropping_empty_rows_does_not_excuse_a_wrong_label():
    with pytest.raises(KshotError, match="label 'cow'"):
        read(labelled("cow"), PETS, drop_empty=True)


@pytest.mark.parametrize(
    ("row", "source"),
    [
        ({"options": ["7", "1"], "label": 1}, {"choices": "options", "positions": [0, 1]}),
        ({"options": "[7, 1]", "label": "2"}, {"choices": "options", "positions": [1, 2]}),
        ({"options": "7\n1\n", "label": "1"}, {"choices": "options", "delimiter": "\n"}),
        ({"a": 7, "b": " 1", "label": "b"}, {"choices": ["a", "b"], "positions": ["A", "B"]}),
    ],
)
def test_options_come_from_columns_lists_or_text(row, source):
    [example] = read([{"text": "Which is less?", **row}], CHOICE, **source)
    assert (example.choices, example.references) == (("7", "1"), ("1",))


@pytest.mark.parametrize(
    ("row", "source", "message"),
    [
        ({"options": ["x", "y"], "label": 1}, {}, "declare the source's `positions`"),
        ({"options": ["x", "y"], "label": -1}, {"positions": [0, 1]}, "label '-1' is not one of"),
        ({"options": ["x", "y"], "label": 2}, {"positions": [0, 1, 2]}, "option 3 of 2"),
        ({"options": ["x"], "label": "x"}, {}, "two or more options"),
        ({"options": "x, y", "label": "x"}, {}, "is not JSON"),
        ({"options": '"xy"', "label": "x"}, {}, "expected a list"),
    ],
)
def test_unusable_options_are_an_error(row, source, message):
    with pytest.raises(KshotError, match=f"line 2: .*{message}"):
        read([{"text": "Which?", **row}], CHOICE, choices="options", **source)


def test_a_repeated_option_is_scored_once_and_keeps_the_positions_of_the_others(caplog):
    row = {"text": "Which?", "options": ["x", "x", "y"], "label": 2}
    [example] = read([row], CHOICE, choices="options", positions=[0, 1, 2])
    assert (example.choices, example.references) == (("x", "y"), ("y",))
    assert "repeat an option" in caplog.text


def test_references_start_with_the_target_and_keep_their_repeats():
    [example] = read([{"text": "hi", "label": "b", "all": '["a", "b", "a"]'}], FREE, references="all")
    assert example.references == ("b", "a", "a")


def test_merging_gathers_the_references_of_one_input():
    rows = [{"text": text, "label": label} for text, label in [("x", "a"), ("y", "b"), ("x", "c")]]
    assert [(row.text, row.references) for row in merged(read(rows, FREE))] == [("x", ("a", "c")), ("y", ("b",))]


def test_a_target_with_the_stop_string_is_counted_unless_it_is_made_one_line(caplog):
    rows = labelled("one line", "two \r\n\nlines")
    assert answers(read(rows, FREE, one_line=["label"])) == ["one line", "two lines"]
    assert not caplog.text
    assert answers(read(rows, FREE)) == ["one line", "two \r\n\nlines"]
    assert "1 of 2 rows have a target that no model can produce" in caplog.text


def test_a_row_that_a_preprocessor_cannot_read_is_named():
    with pytest.raises(KshotError, match="line 2: preprocessor 'mwoz' cannot read this row"):
        read([{"turns": "{}"}], FREE, preprocessor="mwoz")
    with pytest.raises(KshotError, match="Did you mean mwoz"):
        read([{"turns": "{}"}], FREE, preprocessor="woz")


def test_a_hundred_thousand_rows_with_many_labels_are_checked_quickly():
    task = {"kind": "classification", "labels": [f"intent {number}" for number in range(1000)]}
    rows = labelled(*(f"Intent {number % 1000}" for number in range(100_000)))
    start = time.process_time()
    assert len(read(rows, task)) == 100_000
    assert time.process_time() - start < 5


@pytest.mark.parametrize("cell", [["joy", "awe"], "joy,awe", " joy , awe, joy,", '["joy", "awe"]', "['joy', 'awe']"])
def test_several_labels_are_shown_alike_however_they_were_saved(cell):
    assert answers(read(labelled(cell), SETS)) == ["joy, awe"]


@pytest.mark.parametrize("cell", [[], "", None, "[]", "None", float("nan")])
def test_a_row_may_have_no_label(cell):
    assert answers(read(labelled(cell), SETS | {"labels": ["cat", "dog"]})) == ["none"]


def test_each_label_of_a_set_is_checked_and_named_as_the_task_names_it():
    pets = SETS | {"labels": ["cat", "dog"]}
    assert answers(read(labelled("1;0", 1), pets, labels=NUMBERED, delimiter=";")) == ["dog, cat", "dog"]
    with pytest.raises(KshotError, match="line 2: the label 'cow' is not one of"):
        read(labelled("cat,cow"), pets)


def test_a_row_has_the_group_that_its_source_names():
    rows = [{"text": "a", "label": "cat", "Owner": 7}, {"text": "b", "label": "dog", "Owner": None}]
    assert [row.group for row in read(rows, PETS, group="owner")] == ["7", ""]


def test_a_source_may_number_the_labels_of_a_set():
    task = {"name": "t", "answers": "set", "labels": ["cat", "dog"], "sources": {"local": {"labels": NUMBERED}}}
    assert Definition.model_validate(task).sources.local.labels == NUMBERED


def test_a_label_that_holds_a_comma_stays_one_label():
    assert answers(read(labelled("food, drink|travel"), SETS, delimiter="|")) == ['["food, drink", "travel"]']


@pytest.mark.parametrize("cell", [{"b": ["é"], "a": None}, '{\n "b":["\\u00e9"],\n "a":null}'])
def test_json_is_shown_on_one_line_with_its_keys_in_their_order(cell):
    assert answers(read(labelled(cell), JSON)) == ['{"b": ["é"], "a": null}']


@pytest.mark.parametrize(
    ("task", "cell", "message"),
    [(JSON, '{"a": 1', "is not JSON"), (JSON, "", "is empty"), (FREE | {"answers": "number"}, "many", "no number")],
)
def test_an_answer_of_another_form_is_an_error_with_its_line(task, cell, message):
    with pytest.raises(KshotError, match=f"line 2: .*{message}"):
        read(labelled(cell), task)
