"""What a plugin learns from the run's model, against a plain loop."""

import json
import math

import numpy as np
import pytest
from scipy.special import log_softmax

import kshot as library
from kshot import Demo, KshotError, Query
from kshot.models.local import LocalModel

import tiny
from samples import own_files

LABELS = ("billing", "bug", "unquestionably overdue")
DEMOS = [Demo("a", "the best", "bug", LABELS), Demo("b", "the second", "billing", LABELS)]
QUERY = Query("q", "a parcel", LABELS)
SHOWN = "Text: the second\nLabel: billing\n\nText: the best\nLabel: bug\n\nText:"
PROMPT = f"{SHOWN} a parcel\nLabel:"


@pytest.fixture(scope="module")
def plain(brisk_model):
    return tiny.PlainLoop(brisk_model)


@pytest.fixture
def asked(tmp_path, brisk_model):
    """The answer that a retriever gets to `ask(scorer)` in a run."""

    def asked(ask, kind="classification", call=library.evaluate, **options):
        class Asks:
            def index(self, pool, context):
                answers.append(ask(context.scorer()))

            def select(self, queries, k):
                return [[] for _ in queries]

        answers, cap = [], 4 if kind == "generation" else None
        own_files(tmp_path)
        files = library.Files(tmp_path / "pool.csv", "text", "label", kind=kind, max_new_tokens=cap)
        call(files, Asks, model=brisk_model, limit=1, **options)
        return answers[0]

    return asked


@pytest.mark.parametrize("scoring", ["mean", "sum"])
def test_a_belief_follows_the_runs_scoring_rule_and_order(asked, plain, scoring):
    [belief] = asked(lambda scorer: scorer.predict([(QUERY, DEMOS)]), scoring=scoring)
    sums = np.array([plain.logprob(PROMPT, " " + label) for label in LABELS])
    means = sums / [len(plain.tokenizer.encode(" " + label)) for label in LABELS]
    values = means if scoring == "mean" else sums
    assert belief.logprobs == pytest.approx(log_softmax(values), abs=1e-4)
    assert belief.confidence == pytest.approx(means[values.argmax()], abs=1e-4)


def test_under_channel_scoring_the_confidence_is_the_labels_posterior(asked, plain):
    [belief] = asked(lambda scorer: scorer.predict([(QUERY, [])]), scoring="channel")
    expected = log_softmax([plain.logprob(f"Label: {label}\nText:", " a parcel") for label in LABELS])
    assert (*belief.logprobs, belief.confidence) == pytest.approx((*expected, max(expected)), abs=1e-4)


def test_the_confidence_in_generated_text_is_its_mean_log_probability(asked, plain):
    [belief] = asked(lambda scorer: scorer.predict([(Query("q", QUERY.text), DEMOS)]), kind="generation")
    output = plain.generate(PROMPT, ["\n"], 4)
    assert belief == ((), pytest.approx(plain.logprob(PROMPT, output) / len(plain.tokenizer.encode(output)), abs=1e-4))


@pytest.mark.parametrize("scoring", ["mean", "channel"])
def test_an_input_is_scored_after_its_demonstrations_if_they_fit(asked, plain, tmp_path, scoring):
    requests = [(QUERY, DEMOS), (QUERY, [Demo("c", "word " * 1100, "bug", LABELS)])]
    logprobs = asked(lambda scorer: scorer.input_logprobs(requests), scoring=scoring, out=tmp_path / "out")
    assert logprobs == [pytest.approx(plain.logprob(SHOWN, " a parcel"), abs=1e-4), -math.inf]
    cost = json.loads(next((tmp_path / "out").rglob("result.json")).read_text())["cost"]
    assert cost["selection_tokens"] == len(plain.tokenizer.encode(f"{SHOWN} a parcel"))


def test_a_dry_run_lends_the_cache_but_never_the_weights(asked, monkeypatch):
    def ask(scorer):
        return scorer.predict([(QUERY, DEMOS)])

    answer = asked(ask)
    monkeypatch.delattr(LocalModel, "engine")
    assert asked(ask, call=library.dry_run) == answer
    with pytest.raises(KshotError, match=r"Asks asks the model .* --dry-run runs no model"):
        asked(ask, call=library.dry_run, order="best-first")


def test_choices_have_probabilities_where_the_run_generates(asked):
    scored = asked(lambda scorer: scorer.predict([(QUERY, DEMOS)]), scoring="mean", list_labels=True)
    assert scored == asked(lambda scorer: scorer.predict([(QUERY, DEMOS)]), scoring="generation")


def test_a_plugins_own_choices_are_scored_on_a_generation_task(asked, plain):
    [belief] = asked(lambda scorer: scorer.predict([(QUERY, DEMOS)]), kind="generation")
    means = [plain.logprob(PROMPT, " " + label) / len(plain.tokenizer.encode(" " + label)) for label in LABELS]
    assert belief.logprobs == pytest.approx(log_softmax(means), abs=1e-4)


@pytest.mark.parametrize("kind", ["classification", "generation"])
def test_a_pool_rows_answer_is_scored_after_any_demonstrations(asked, plain, kind):
    row = Demo("c", QUERY.text, "unquestionably overdue", LABELS)
    logprobs = asked(lambda scorer: scorer.answer_logprobs([(row, DEMOS), (row, [])]), kind=kind)
    expected = [plain.logprob(prompt, " " + row.target) for prompt in (PROMPT, "Text: a parcel\nLabel:")]
    assert logprobs == pytest.approx(expected, abs=1e-4)


def test_a_plugin_can_have_text_generated(asked, plain):
    written = asked(lambda scorer: scorer.generate([(Query("q", QUERY.text), DEMOS)]), kind="generation")
    assert written == [plain.generate(PROMPT, ["\n"], 4).strip()]
