import math
from functools import partial

import pytest

import kshot
from kshot.data.registry import find_definition
from kshot.models.cache import Spent
from kshot.plugin import Demo
from kshot.selection.feedback import Feedback

from tiny import PlainLoop

LABELS = ("Human", "Location", "Far away indeed")


@pytest.fixture
def trec(tiny_model):
    definition = find_definition("trec")
    return partial(Feedback, definition, definition.templates["udr"], kshot.load_model(tiny_model))


@pytest.mark.slow
def test_a_label_is_scored_among_the_choices_in_all_or_per_token(trec, tiny_model):
    pair = Demo("1", "Where ?", LABELS[2], LABELS), Demo("2", "Who ?", "Human", LABELS)
    plain = PlainLoop(tiny_model)
    logprobs = [plain.logprob("Who ?\tAnswer: Human .\nWhere ?\tAnswer:", f" {label}") for label in LABELS]
    feedback = trec(spent := Spent())
    expected = {
        "normalised": logprobs[2] - math.log(sum(map(math.exp, logprobs))),
        "sum": logprobs[2],
        "mean": logprobs[2] / 3,
    }
    assert {rule: feedback.scores([pair], rule)[0] for rule in expected} == pytest.approx(expected, abs=1e-4)
    assert (spent.computed, spent.cached) == (1, 2)


def test_a_generated_answer_is_scored_by_its_whole_log_probability(tmp_path, tiny_model):
    definition = find_definition("geoquery")
    template = next(iter(definition.templates.values())).model_copy(
        update={"demonstration": "Q: {input} A: {target}", "separator": "\n", "preamble": ""}
    )
    feedback = Feedback(definition, template, kshot.load_model(tiny_model), Spent())
    expected = PlainLoop(tiny_model).logprob("Q: one A: uno\nQ: two A:", " dos y tres")
    assert feedback.scores([(Demo("1", "two", "dos y tres"), Demo("2", "one", "uno"))]) == pytest.approx(
        [expected], abs=1e-4
    )


def test_a_pair_that_does_not_fit_gets_no_score_rather_than_a_zero_shot_one(trec):
    row, short, long = (Demo(str(n), "word " * n + "?", "Human", LABELS) for n in (1, 2, 40))
    fits, too_long = trec(Spent(), max_tokens=30).scores([(row, short), (row, long)])
    assert math.isfinite(fits) and too_long == -math.inf
