import pytest

import kshot
from kshot.training.teacher import ModelTeacher, is_copy

from tiny import PlainLoop

TEXT = "The cat sat on the mat."


@pytest.mark.parametrize("output", ["", " ...", TEXT, "the cat  sat on the MAT", "The cat sat."])
def test_copies_pieces_and_empty_outputs_are_rejected(output):
    assert is_copy(output, TEXT)


@pytest.mark.parametrize(("output", "text"), [("On the mat sat the cat.", TEXT), ("猫はマットの上", "マットの上の猫")])
def test_other_wordings_are_kept(output, text):
    assert not is_copy(output, text)


def test_a_paraphrase_is_the_models_own_output_and_is_written_once(tiny_model):
    teacher = ModelTeacher(kshot.load_model(tiny_model), [], None, None)
    prompt = f"Write a sentence that says the same thing in a different way.\n\nSentence: {TEXT}"
    expected = PlainLoop(tiny_model).generate(prompt, ["\n"], 32).strip()
    assert teacher.paraphrase([TEXT, "far too long " * 400]) == [expected, None]
    assert teacher.paraphrase([TEXT]) == [expected]
    assert (teacher.spent.computed, teacher.spent.cached) == (1, 1)


def test_a_question_is_asked_again_and_not_answered(tiny_model):
    question = "Where did the cat sit?"
    prompt = f"Write a question that asks the same thing in a different way.\n\nQuestion: {question}"
    expected = PlainLoop(tiny_model).generate(prompt, ["\n"], 32).strip()
    assert ModelTeacher(kshot.load_model(tiny_model), [], None, None).paraphrase([question]) == [expected]
