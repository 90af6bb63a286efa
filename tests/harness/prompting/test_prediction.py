from math import log

import pytest

from kshot import Demo
from kshot.models.base import Score
from kshot.predictor import commonest
from kshot.prompting.labels import literal_label
from kshot.prompting.prediction import by_scores


def one_token(*probabilities):
    return [Score(log(each), 1) for each in probabilities]


def test_the_rule_decides_between_a_short_and_a_long_label():
    answers = [[Score(-2.0, 1), Score(-7.0, 7)]]
    assert by_scores("mean", ["short", "long"], answers).choice == 1
    assert by_scores("sum", ["short", "long"], answers).choice == 0


def test_a_tie_is_noticed_and_does_not_depend_on_the_order_of_the_choices():
    for choices in (["a", "b"], ["b", "a"]):
        prediction = by_scores("mean", choices, [one_token(0.1, 0.1)])
        assert (choices[prediction.choice], prediction.tied) == ("a", True)


def test_calibration_divides_by_the_mean_normalised_content_free_probability():
    # Normalised, the priors are 0.9, 0.6 and 0.6 for the first label: 0.7 on average.
    priors = [one_token(0.09, 0.01), one_token(0.6, 0.4), one_token(0.003, 0.002)]
    assert by_scores("calibrated", "ab", [one_token(0.69, 0.31), *priors]).choice == 1
    assert by_scores("calibrated", "ab", [one_token(0.71, 0.29), *priors]).choice == 0


def test_channel_scoring_takes_the_label_under_which_the_input_is_likeliest():
    assert by_scores("channel", "abc", [[Score(-9.0, 4)], [Score(-3.0, 4)], [Score(-5.0, 4)]]).choice == 1


@pytest.mark.parametrize(
    ("output", "choice"),
    [
        (" Good .", 0),
        ("good for you, not bad", 3),
        ("It is not good", 1),
        ("goodness", None),
        ("so good, so bad", None),
    ],
)
def test_a_written_label_is_matched_as_whole_words(output, choice):
    assert literal_label(output, ["good", "not good", "bad", "good for you"]) == choice


@pytest.mark.parametrize(
    ("output", "choice"), [("积极的。", 0), ("这条评论是消极的", 1), ("答案是neutral。", 2), ("极好", None)]
)
def test_a_written_label_is_found_in_a_script_without_spaces(output, choice):
    assert literal_label(output, ["积极", "消极", "neutral"]) == choice


@pytest.mark.parametrize(("ranked", "winner"), [("abb", 1), ("baab", 1), ("abba", 0)])
def test_the_vote_takes_the_commonest_label_and_then_the_best_demonstrations(ranked, winner):
    assert commonest([Demo("", "", label) for label in ranked]).label == "ab"[winner]
