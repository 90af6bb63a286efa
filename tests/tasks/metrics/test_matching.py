import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from kshot.data.metric import Outcome
from kshot.stats.scores import score
from kshot.tasks.metrics import load_metrics


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["a", "b", "c", "d", ""])), min_size=1))
def test_accuracy_and_macro_f1_equal_scikit_learns(rows):
    accuracy, f1 = load_metrics(["accuracy", "macro-f1"], None)
    gold, said = zip(*rows, strict=True)
    outcomes = [Outcome(prediction, (answer,), "") for answer, prediction in rows]
    assert score(accuracy, outcomes) == pytest.approx(accuracy_score(gold, said))
    assert score(f1, outcomes) == pytest.approx(f1_score(gold, said, average="macro"))


@pytest.mark.parametrize(
    ("name", "prediction", "references", "right"),
    [
        ("exact-match", "Go home", ["Stay", "Go home"], True),
        ("exact-match", "Go home", ["Go home "], True),
        ("exact-match", "go home", ["Go home"], False),
        ("exact-match", "Go  home", ["Go home"], False),
        ("exact-match-normalized", "go \t HOME", ["Go home"], True),
        ("exact-match-normalized", "gohome", ["Go home"], False),
        ("exact-match-normalized", "go home.", ["Go home"], False),
        ("joint-goal-accuracy", "day: monday, time: 09:30", ["time: 09:30, day: monday"], True),
        ("joint-goal-accuracy", "day: monday, day: monday,", ["day: monday"], True),
        ("joint-goal-accuracy", "", [""], True),
        ("joint-goal-accuracy", "day: monday", ["day: monday, area: east"], False),
        ("joint-goal-accuracy", "day: monday, day: friday", ["day: friday"], False),
        ("joint-goal-accuracy", "from: ely, to: leeds", ["from: leeds, to: ely"], False),
    ],
)
def test_what_counts_as_a_match(name, prediction, references, right):
    (metric,) = load_metrics([name], None)
    assert metric.binary
    assert score(metric, [Outcome(prediction, tuple(references), "")]) == right
