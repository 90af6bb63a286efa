import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kshot.data.metric import Outcome
from kshot.errors import KshotError
from kshot.stats.scores import score
from kshot.tasks.metrics import NAMES, load_metrics

TEXT_METRICS = [name for name in NAMES if name != "execution-accuracy"]
texts = st.text(max_size=12) | st.lists(st.sampled_from(["a", "b", "c", "."]), max_size=7).map(" ".join)
outcomes = st.builds(Outcome, texts.map(str.strip), st.lists(texts, min_size=1, max_size=2).map(tuple), texts)


def test_metrics_come_in_the_order_asked_for():
    assert [metric.name for metric in load_metrics(TEXT_METRICS[::-1], None)] == TEXT_METRICS[::-1]


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(KshotError, match=r"Unknown metric 'rougeL'\. Did you mean rouge-l"):
        load_metrics(["rougeL"], None)


def test_a_missing_library_fails_on_loading(monkeypatch):
    monkeypatch.setitem(sys.modules, "rouge_score.rouge_scorer", None)
    with pytest.raises(KshotError, match="Cannot load metric rouge-1"):
        load_metrics(["rouge-1"], None)


def test_accuracy_imports_no_metric_library():
    code = (
        "import sys; from kshot.tasks.metrics import load_metrics; load_metrics(['accuracy', 'sari'], None); "
        "print(*{'nltk', 'sacrebleu', 'rouge_score', 'evaluate', 'sklearn', 'scipy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize("name", [name for name in TEXT_METRICS if not name.startswith(("number", "json"))])
def test_a_perfect_answer_scores_high_and_an_empty_one_low_without_any_download(name, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [])
    (metric,) = load_metrics([name], None)
    gold, source = "the tide turns at six today .", "at six or so , we hear , the tide will turn"
    assert score(metric, [Outcome(gold, (gold,), source)]) >= (0.75 if name == "sari" else 1)
    assert score(metric, [Outcome("", (gold,), source)]) <= (1 / 3 if name == "sari" else 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", TEXT_METRICS)
@settings(max_examples=15)
@given(st.lists(st.tuples(outcomes, st.integers(0, 3)), min_size=1, max_size=5).filter(lambda rows: rows[0][1]))
def test_a_weight_counts_a_row_that_many_times(name, rows):
    (metric,) = load_metrics([name], None)
    weighted = metric.scorer([outcome for outcome, _ in rows])(np.array([[float(count) for _, count in rows]]))[0]
    assert weighted == pytest.approx(score(metric, [outcome for outcome, count in rows for _ in range(count)]))
    assert 0 <= weighted <= 1
