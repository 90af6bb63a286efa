from functools import partial

import numpy as np
import pytest
from scipy.stats import binomtest

from kshot.data.metric import Outcome
from kshot.errors import KshotError
from kshot.stats.scores import joined, score, scored
from kshot.stats.statistics import compare, estimate
from kshot.tasks.metrics import load_metrics


def rows(said, gold="a"):
    return [Outcome(each, (gold, "also"), f"row {number}") for number, each in enumerate(said)]


def test_a_function_is_called_once_for_each_distinct_row():
    calls = []

    def length(prediction, references):
        calls.append((prediction, references))
        return len(prediction) / 4

    (metric,) = load_metrics([length], None)
    ours, theirs = rows(["a", "bb", "ccc", "dddd"] * 10), rows(["a", "", "", ""] * 10)
    assert (metric.name, score(metric, ours)) == ("length", 10 / 16)
    estimate(joined([scored(metric, ours), scored(metric, ours)]))
    assert compare(scored(metric, ours), scored(metric, theirs)).difference == pytest.approx(9 / 16)
    assert len(calls) == 40 + 30
    assert calls[0] == ("a", ["a", "also"])


def test_a_function_declared_bool_gets_the_exact_test():
    def right(prediction, references) -> bool:
        return np.bool_(prediction in references)

    (metric,) = load_metrics(right, None)
    assert compare(scored(metric, rows("a" * 29 + "b")), scored(metric, rows("b" * 29 + "a"))).p == pytest.approx(
        binomtest(1, 30).pvalue
    )


def test_a_parameter_named_input_gets_the_rows():
    (metric,) = load_metrics([lambda prediction, references, input: input == "row 1"], None)
    assert score(metric, rows("abcd")) == 0.25


def test_no_function_takes_the_name_of_another_metric():
    def accuracy(prediction, references, share=1):
        return share

    given = ["accuracy", accuracy, accuracy, partial(accuracy, share=0), lambda *_: 1, lambda *_: 0]
    names = [metric.name for metric in load_metrics(given, None)]
    assert names == ["accuracy", "accuracy#2", "accuracy#3", "lambda", "lambda#2"]


def test_a_file_is_looked_for_beside_the_task_and_then_here(tmp_path, monkeypatch):
    (tmp_path / "task").mkdir()
    for path, value in (("task/mine.py", 0.25), ("mine.py", 0.5), ("other.py", 1)):
        (tmp_path / path).write_text(f"def score(prediction, references): return {value}")
    monkeypatch.chdir(tmp_path)
    metrics = load_metrics(["./mine.py:score", "./other.py:score"], tmp_path / "task")
    assert {each.name: score(each, rows("a")) for each in metrics} == {"./mine.py:score": 0.25, "./other.py:score": 1}


@pytest.mark.parametrize(
    ("code", "spec", "message"),
    [
        ("def score(a, b): return 87", "mine.py:score", "returned 87 for 'a'.*from 0 to 1"),
        ("def score(a, b): pass", "mine.py:score", "returned None"),
        ("def score(a, b): return float('nan')", "mine.py:score", "returned nan"),
        ("def score(a, b) -> bool: return 0.5", "mine.py:score", "declared `-> bool`"),
        ("def score(a, b):\n return int(a)", "mine.py:score", r"prediction 'a'.*mine\.py, line 2: ValueError"),
        ("def score(a): return 1", "mine.py:score", r"def score\(prediction, references\)"),
        ("def score(a, b): return 1", "mine.py:scor", "Did you mean score"),
        ("score = 1", "mine.py:score", "neither a name nor a function"),
        ("import absent_module", "mine.py:score", r"mine\.py, line 1: ModuleNotFoundError"),
        ("", "mine.py", "function too"),
        ("", "absent.py:score", "no file absent.py"),
    ],
)
def test_a_faulty_function_is_refused_with_its_cause(tmp_path, code, spec, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(KshotError, match=message):
        score(load_metrics([spec], tmp_path)[0], rows("a"))
