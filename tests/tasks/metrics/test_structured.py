"""All cases are model-written."""

import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from kshot.data.answers import show_set
from kshot.data.metric import Outcome
from kshot.tasks.metrics import load_metrics


def score(name, *pairs):
    (metric,) = load_metrics([name], None)
    outcomes = [Outcome(said, tuple(golds), "") for said, *golds in pairs]
    return metric.scorer(outcomes)(np.ones((1, len(pairs))))[0]


@pytest.mark.parametrize(
    ("said", "gold"),
    [
        ("1,000", "1000"),
        ("29.00", "29"),
        ("It costs $1,234.50.", "1234.5"),
        ("3 + 4 = 7, and 7 * 2 = 14", "Twice 7 is <<2*7=14>>14.\n#### 14"),
        ("#### 72\nQuestion 2", "72"),
        ("#### 1. Add\nThat makes 9", "9"),
        ("The answer is **18** dollars for 2 days.", "18"),
        ("The answer is 6 * 7 = 42", "42"),
        ("The answer is 5. No, the answer is 7.", "7"),
        (r"So $\boxed{\frac{3}{4}}$ of the 8", "0.75"),
        (r"\boxed{12{,}500}", "12500"),
        ("It fell to -$5", "\u22125"),
        ("pages 10-12", "12"),
        ("44 tonnes of CO2", "44"),
        ("25 m^2", "25"),
        ("1, 2, 3", "3"),
        ("about .5", "0.50"),
        ("and so...5", "5"),
        ("1.2e3", "1200"),
        ("答案是42。", "42"),
        ("40%", "40"),
    ],
)
def test_a_number_is_read_from_the_end_however_it_is_written(said, gold):
    assert score("number", (said, gold)) == 1


@pytest.mark.parametrize(
    ("said", "gold"),
    [
        ("Twice 7 is 14.\n#### 15", "Twice 7 is 14.\n#### 14"),
        ("-5", "5"),
        ("1,000", "0"),
        ("2,3", "3"),
        ("The answer is 1 200 euros.", "1"),
        ("It is 1 200", "200"),
        ("10000000000000000000000000000001", "10000000000000000000000000000000"),
        ("", "0"),
        ("many", "many"),
    ],
)
def test_another_number_or_none_is_wrong(said, gold):
    assert score("number", (said, gold)) == 0


@given(st.integers(-(10**12), 10**12), st.sampled_from(["{}", "{:,}", "{:.2f}", "{:,.1f}"]), st.integers(0, 99))
def test_a_number_is_found_after_any_working(number, form, other):
    said = f"First {other}, and then {form.format(number)}."
    assert (score("number", (said, str(number))), score("number", (said, str(number + 1)))) == (1, 0)


GOLD = '{"intent": "book", "slots": {"city": "Oslo", "seats": 2}, "tags": ["a", "b"]}'


@pytest.mark.parametrize(
    ("said", "match", "f1", "valid"),
    [
        ('{\n "tags": ["a", "b"], "slots": {"seats": 2.0, "city": "Osl\\u006f"},\n "intent": "book"}', 1, 1, 1),
        (GOLD.replace('"a", "b"', '"b", "a"'), 0, 1, 1),
        (GOLD.replace("Oslo", "oslo"), 0, Fraction(4, 5), 1),
        (GOLD.replace("2", '"2"'), 0, Fraction(4, 5), 1),
        ('{"intent": "book", "city": "Oslo"}', 0, Fraction(2, 7), 1),
        ("{}", 0, 0, 1),
        (GOLD[:-1], 0, 0, 0),
        (GOLD.replace("2", "NaN"), 0, 0, 0),
        ("42", 0, 0, 0),
        ("", 0, 0, 0),
        pytest.param("[" * 100_000, 0, 0, 0, id="deep"),
    ],
)
def test_json_is_compared_as_values(said, match, f1, valid):
    found = [score(name, (said, GOLD)) for name in ("json-match", "json-f1", "json-valid")]
    assert found == pytest.approx([match, float(f1), valid])


def test_true_is_not_one_and_the_items_of_a_list_stay_whole():
    assert score("json-f1", ('{"a": true}', '{"a": 1}')) == 0
    assert score("json-f1", ('[{"k": 1, "v": 2}, {"k": 3, "v": 4}]', '[{"k": 1, "v": 4}, {"k": 3, "v": 2}]')) == 0


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=6,
)


@given(values, values)
def test_the_layout_of_json_changes_no_score(said, gold):
    plain, other = json.dumps(said), json.dumps(said, sort_keys=True, indent=2, ensure_ascii=False)
    for name in ("json-match", "json-f1", "json-valid"):
        assert score(name, (plain, json.dumps(gold))) == score(name, (other, json.dumps(gold)))
        assert score(name, (other, plain)) == 1


LABELS = ["joy", "card_lost", "food, drink", "[x]", "- minus", "'tis"]
sets = st.lists(st.sampled_from(LABELS), unique=True)


@given(st.lists(st.tuples(sets, sets), min_size=1, max_size=6))
def test_sets_score_as_in_scikit_learn(rows):
    said, gold = (MultiLabelBinarizer(classes=LABELS).fit_transform(side) for side in zip(*rows, strict=True))
    shown = [(show_set(one), show_set(other)) for one, other in rows]
    assert score("set-f1", *shown) == pytest.approx(f1_score(gold, said, average="samples", zero_division=1))
    assert score("set-match", *shown) == pytest.approx(accuracy_score(gold, said))


@pytest.mark.parametrize(
    "said",
    ["Card lost; JOY.", '["joy", "card_lost"]', "['joy', 'card_lost']", "- joy\n- card_lost", "joy,joy|card_lost"],
)
def test_a_set_may_be_written_in_any_usual_way(said):
    assert score("set-match", (said, "joy, card_lost")) == 1


def test_the_empty_set_is_an_answer_and_an_empty_output_is_not():
    assert [score("set-f1", (said, "none")) for said in ("None.", "[]", "", "joy")] == [1, 1, 0, 0]


def test_the_best_reference_counts_and_an_unreadable_one_is_reported(caplog):
    assert score("set-f1", ("a, b", "c", "a")) == pytest.approx(2 / 3)
    assert not caplog.text
    assert score("json-match", ("{a}", "{a}")) == 0
    assert "json-match scores 0 on rows whose answer is not JSON, such as '{a}'" in caplog.text
