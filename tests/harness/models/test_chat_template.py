"""Chat templates that print the date, or that put something between the prompt and the answer."""

import pytest
from transformers import AutoTokenizer

from kshot import KshotError
from kshot.models.base import Generation, Message, Scoring
from kshot.models.tokenizer import TransformersTokenizer

import tiny

ASKED = (Message("user", "Well?"),)
FINISHED = (*ASKED, Message("assistant", ""))


def with_template(reply, prompt, opening=""):
    tokenizer = AutoTokenizer.from_pretrained(tiny.GPT2)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|channel|>", "<|message|>"]})
    tokenizer.chat_template = (
        f"{opening}{{% for m in messages %}}{{% if m.role == 'user' %}}Q: {{{{ m.content }}}} {{% else %}}"
        f"{{{{ {reply!r} + m.content }}}}.{{% endif %}}{{% endfor %}}"
        f"{{% if add_generation_prompt %}}{{{{ {prompt!r} }}}}{{% endif %}}"
    )
    return TransformersTokenizer("tiny", tokenizer, chat=True, context=99, encoder_decoder=False), tokenizer


def test_the_date_in_a_prompt_is_always_the_same():
    ours, _ = with_template("A:", "A:", opening="{{ strftime_now('%d %b %Y') }}. ")
    assert ours.render(ASKED) == "26 Jul 2024. Q: Well? A:"


def test_a_template_that_refuses_a_system_message_names_the_flag():
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role.') }}{% endif %}"
    ours, _ = with_template("A:", "A:", opening=refusal)
    with pytest.raises(KshotError, match=r"No system role.*--system"):
        ours.render((Message("system", "Be brief."), *ASKED))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "prompt", "before_answer", "answer"),
    [
        ("A:\n", "A:\n", "A:\n", "yes"),
        ("A: ", "A:", "A:", " yes"),
        ("A:\n", "A:\n<think>\n", "A:\n", "yes"),  # as DeepSeek-R1's
        ("A:<think>\n</think>\n", "A:<think>\n", "A:<think>\n</think>\n", "yes"),
        ("A<|channel|>final<|message|>", "A", "A<|channel|>final<|message|>", "yes"),  # as gpt-oss's
        ("A:\n", "A:\n<think></think>", "A:\n<think></think>", "yes"),  # it closes the reasoning by itself
    ],
)
def test_labels_are_scored_where_a_finished_answer_stands(reply, prompt, before_answer, answer):
    ours, theirs = with_template(reply, prompt)
    assert ours.job(Scoring(FINISHED, ("yes",))) == (
        theirs.encode("Q: Well? " + before_answer),
        [theirs.encode(answer)],
    )
    assert ours.render(FINISHED) + "yes" == "Q: Well? " + before_answer + answer
    assert ours.job(Generation(ASKED, (), 5)).prompt == theirs.encode("Q: Well? " + prompt)
