import sys

import evaluate
import pytest
from sacrebleu import corpus_chrf
from sklearn.metrics import balanced_accuracy_score

from kshot.data.metric import Outcome
from kshot.errors import KshotError
from kshot.stats.scores import score, scored
from kshot.stats.statistics import compare, estimate
from kshot.tasks.metrics import external, load_metrics

SCRIPT = """
import evaluate
import sacrebleu
from datasets import Features, Sequence, Value
from sklearn import metrics

TEXT, LABEL = Value("string"), Value("int32")
SCORED = []


class Mine(evaluate.Metric):
    def _info(self):
        return evaluate.MetricInfo(description="", citation="", features=Features({features}))

    def _compute(self, predictions, references, sources=None):
        same = [float(said == gold) for said, gold in zip(predictions, references)]
        SCORED.append(len(same))
        return {result}
"""
TEXTS, LABELS = "predictions=TEXT, references=TEXT", "predictions=LABEL, references=LABEL"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes a metric's folder and loads it."""
    monkeypatch.setattr(evaluate.config, "HF_EVALUATE_OFFLINE", True)
    monkeypatch.setattr(evaluate.config, "HF_METRICS_CACHE", tmp_path / "metrics")
    monkeypatch.setattr(evaluate.loading.init_dynamic_modules, "__defaults__", ("evaluate_modules", tmp_path / "code"))
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(features, result, key="", relative=False):
        (tmp_path / "mine").mkdir(exist_ok=True)
        (tmp_path / "mine" / "mine.py").write_text(SCRIPT.format(features=features, result=result))
        return load_metrics([f"evaluate:{'mine' if relative else tmp_path / 'mine'}{key}"], tmp_path)[0]

    yield load
    for name in [name for name in sys.modules if name.startswith("evaluate_modules")]:
        del sys.modules[name]


def rows(said, gold):
    return [Outcome(prediction, (answer,), "") for prediction, answer in zip(said, gold, strict=True)]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_metric_of_integer_labels_gets_numbers(load):
    metric = load(LABELS, "{'balanced': metrics.balanced_accuracy_score(references, predictions)}")
    assert score(metric, rows("aabcc", "abbbc")) == pytest.approx(balanced_accuracy_score([*"abbbc"], [*"aabcc"]))


def test_a_metric_gets_all_references_and_its_percentage_becomes_a_share(load):
    result = "{'order': 6, 'score': sacrebleu.corpus_chrf(predictions, list(zip(*references))).score}"
    metric = load("predictions=TEXT, references=Sequence(TEXT)", result, relative=True)
    outcomes = [Outcome("a red kite", ("one bird", "the red kite"), ""), Outcome("", ("rain", "wet"), "")]
    expected = corpus_chrf(["a red kite", ""], [["one bird", "rain"], ["the red kite", "wet"]]).score
    assert score(metric, outcomes) == pytest.approx(expected / 100)


def test_a_metric_that_asks_for_sources_gets_the_inputs(load):
    metric = load(f"sources=TEXT, {TEXTS}", "{'f1': [x * (s != 'skip') for x, s in zip(same, sources)]}")
    assert score(metric, [Outcome("a", ("a",), "skip"), Outcome("a", ("a",), "keep")]) == 0.5


@pytest.mark.parametrize("key", [":total", ":each"])
def test_totals_and_scores_per_row_both_give_intervals_and_tests(load, key, monkeypatch):
    monkeypatch.setattr(external, "RECOMPUTATIONS", 16)
    metric = load(TEXTS, "{'total': sum(same) / len(same), 'each': same}", key)
    ours, theirs = rows("aaaaaaaaaabb", "a" * 12), rows("aaaaaabbbbbb", "a" * 12)
    result = estimate(scored(metric, ours))
    assert result.low < result.score == pytest.approx(10 / 12)
    assert compare(scored(metric, ours), scored(metric, theirs)).p == 2 / 2**4


@pytest.mark.parametrize(("key", "checked"), [(":total", 16), (":each", 0)])
def test_a_mean_over_rows_scores_each_row_once(load, key, checked):
    metric = load(TEXTS, "{'total': sum(same) / len(same), 'each': same}", key)
    (sizes,) = (
        module.SCORED
        for name, module in sys.modules.items()
        if name.startswith("evaluate_modules") and "SCORED" in vars(module)
    )
    sizes.clear()
    outcomes = [Outcome("ab"[number % 4 == 0], ("a",), f"row {number}") for number in range(40)]
    assert score(metric, outcomes) == estimate(scored(metric, outcomes)).score == 0.75
    assert sum(sizes) == 40 + checked


def test_a_total_that_is_a_mean_only_on_the_trial_rows_is_not_taken_for_one(load):
    items = "[gold.count(',') + 1 for gold in references]"
    metric = load(TEXTS, f"{{'items': sum(a * b for a, b in zip(same, {items})) / sum({items})}}")
    assert score(metric, rows(["a,b,c", "x"], ["a,b,c", "d"])) == 3 / 4


@pytest.mark.parametrize(
    ("features", "result", "key", "message"),
    [
        (TEXTS, "{'left': 1, 'right': 1}", "", r":KEY, with one of \['left', 'right'\]"),
        (TEXTS, "{'left': 1, 'right': 1}", ":rigt", "Did you mean right"),
        (TEXTS, "{'errors': 1 - sum(same) / len(same)}", "", "must rise"),
        (TEXTS, "{'points': sum(same)}", "", "towards 1 or 100"),
        (TEXTS, "{'score': float('nan')}", "", "gave nan"),
        (LABELS, "{'f1': metrics.f1_score(references, predictions)}", "", "failed: Target is multiclass"),
        (LABELS, "{'f1': metrics.f1_score(references, predictions, average=None)[1]}", "", "how labels are numbered"),
        ("predictions=Value('float32'), references=LABEL", "{}", "", "only texts or labels"),
        (TEXTS, "(", "", "Cannot load"),
    ],
)
def test_a_metric_that_would_mislead_or_fail_is_refused_on_loading(load, features, result, key, message):
    with pytest.raises(KshotError, match=message):
        load(features, result, key)


def test_a_hub_name_offline_fails_on_loading(load):
    with pytest.raises(KshotError, match="offline, name a folder"):
        load_metrics(["evaluate:accuracy"], None)


def test_without_the_library_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "evaluate", None)
    with pytest.raises(KshotError, match="pip install evaluate"):
        load_metrics(["evaluate:chrf"], None)
