"""The prompt builder, with a tokenizer whose tokens are characters so that sizes can be counted by eye."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot import Demo, KshotError, Query
from kshot.data.definition import Cut, Decoding, Definition, Template
from kshot.models.base import Generation, Scoring
from kshot.prompting.builder import PromptBuilder
from kshot.settings import PromptSettings

LABELS = ("no", "yes indeed")
DEMOS = [Demo(f"d{rank}", f"text{rank}", LABELS[rank % 2], LABELS) for rank in range(5)]  # best first
QUERY = Query("q", "ask", LABELS)


class Characters:
    def __init__(self, context, chat):
        self.context, self.chat = context, chat

    def count(self, text):
        return len(text)

    def render(self, prompt):
        return prompt if isinstance(prompt, str) else "".join(content for _, content in prompt)

    def size(self, request):
        answer = max(map(len, request.choices)) if isinstance(request, Scoring) else request.max_new_tokens
        return len(self.render(request.prompt)) + answer


def builder(kind="classification", context=1000, chat=False, template=None, cap=10, **settings):
    template = Template(**{"input": "{text}", "demonstration": "Q: {input}\nA: {target}."} | (template or {}))
    needs = {"classification": {"labels": list(LABELS)}, "generation": {"decoding": Decoding(max_new_tokens=cap)}}
    about = {"format": 1, "name": "t", "version": 1, "family": "f", "corpus": "c", "metrics": ["accuracy"]}
    task = Definition(kind=kind, templates={"only": template}, **about, **needs.get(kind, {}))
    return PromptBuilder(task, template, Characters(context, chat), PromptSettings(**settings))


def test_the_best_demonstration_is_beside_the_query_and_the_joining_space_goes_with_the_choice():
    prompt = "Q: text1\nA: yes indeed.\nQ: text0\nA: no.\nQ: ask\nA:"
    assert builder().build(QUERY, DEMOS[:2]).requests == (Scoring(prompt, (" no", " yes indeed")),)


@pytest.mark.parametrize(("order", "ids"), [("best-last", ["d1", "d0"]), ("best-first", ["d0", "d1"])])
def test_the_worst_demonstrations_go_whole_before_the_rest_are_ordered(order, ids):
    # The instruction takes 8, the two best 16 and 24, the query 9, and the longer choice 11.
    built = builder(context=68, template={"preamble": "Decide."}, order=order).build(QUERY, DEMOS)
    assert [demo.id for demo in built.demos] == ids
    assert built.requests[0].prompt.startswith("Decide.\nQ: text")
    assert built.tokens == 68
    assert len(builder(context=67, template={"preamble": "Decide."}).build(QUERY, DEMOS).demos) == 1


def test_a_random_order_depends_on_the_seed_and_the_row_alone():
    def order(query, seed):
        return [demo.id for demo in builder(order="random").build(query, DEMOS, seed).demos]

    assert order(QUERY, 0) == order(QUERY, 0) != order(QUERY, 1)
    assert order(QUERY, 0) != order(Query("other", "ask", LABELS), 0)


@pytest.mark.parametrize("kind", ["classification", "multiple-choice", "generation"])
def test_without_demonstrations_there_is_no_stray_separator(kind):
    assert builder(kind).build(QUERY, []).requests[0].prompt == "Q: ask\nA:"


def test_text_that_looks_like_a_template_goes_in_once_and_unchanged():
    built = builder("generation").build(Query("q", "{target} {{x}} \\1"), [Demo("d", "{input}", "{0.__class__}")])
    assert built.requests[0].prompt == "Q: {input}\nA: {0.__class__}.\nQ: {target} {{x}} \\1\nA:"


def test_a_query_or_an_output_too_large_for_the_context_is_refused():
    with pytest.raises(KshotError, match="need 117 tokens, and the budget is 100"):
        builder(context=100).build(Query("q", "x" * 100, LABELS), DEMOS)
    with pytest.raises(KshotError, match="need 109 tokens, and the budget is 100"):
        builder("generation", context=100, cap=100).build(Query("q", "ask"), [])
    with pytest.raises(KshotError, match="Give 100 or less"):
        builder(context=100, max_tokens=101)


@pytest.mark.parametrize(("keep", "shown"), [("start", "abcdefghij"), ("end", "qrstuvwxyz")])
def test_a_declared_cut_shortens_inputs_keeps_the_cue_and_is_counted(keep, shown):
    long = "abcdefghijklmnopqrstuvwxyz"
    cutting = builder("generation", context=100, template={"cut": Cut(share=0.1, keep=keep)})
    built = cutting.build(Query("q", long), [Demo("d", long, long), Demo("e", "short", "b")])
    assert built.requests[0].prompt == f"Q: short\nA: b.\nQ: {shown}\nA: {long}.\nQ: {shown}\nA:"
    assert built.inputs_cut == 2


def test_a_demonstration_template_without_the_answer_is_refused():
    with pytest.raises(ValueError, match="must hold"):
        builder(template={"demonstration": "Q: {input}"})


def test_a_chat_model_gets_demonstrations_as_turns():
    [request] = builder(chat=True, template={"preamble": "Decide."}).build(QUERY, DEMOS[:1]).requests
    assert request.prompt == (("user", "Decide.\n\nQ: text0\nA:"), ("assistant", "no"), ("user", "Q: ask\nA:"))
    assert request.choices == LABELS


def test_channel_scoring_asks_for_the_input_after_each_label():
    assert builder(scoring="channel").build(QUERY, DEMOS[:1]).requests == (
        Scoring("A: no.\nQ: text0\nA: no.\nQ:", (" ask",)),
        Scoring("A: no.\nQ: text0\nA: yes indeed.\nQ:", (" ask",)),
    )


def test_calibration_asks_about_content_free_inputs_after_the_same_demonstrations():
    prompts = [request.prompt for request in builder(scoring="calibrated").build(QUERY, DEMOS[:1]).requests]
    assert prompts == [f"Q: text0\nA: no.\nQ: {text}\nA:" for text in ("ask", "N/A", "[MASK]", "")]
    with pytest.raises(KshotError, match="fixed set of labels"):
        builder("multiple-choice", scoring="calibrated")


def test_scoring_by_generation_needs_options_that_the_model_can_see():
    assert builder(scoring="generation", list_labels=False).build(QUERY, []).requests == (
        Generation("Q: ask\nA:", ("\n",), 18, whole=True),
    )
    with pytest.raises(KshotError, match="do not list the options"):
        builder("multiple-choice", scoring="generation").build(QUERY, [])


@given(st.lists(st.tuples(st.text(), st.text()), max_size=6), st.text(max_size=10), st.integers(26, 120))
def test_any_prompt_is_the_longest_run_of_best_demonstrations_that_fits(pairs, text, context):
    def prompt(count):
        return "".join(f"Q: {x}\nA: {y}.\n" for x, y in reversed(pairs[:count])) + f"Q: {text}\nA:"

    fitting = max(count for count in range(len(pairs) + 1) if len(prompt(count)) + 10 <= context)
    built = builder("generation", context).build(Query("q", text), [Demo("d", *pair) for pair in pairs])
    assert built.requests == (Generation(prompt(fitting), ("\n",), 10, whole=True),)
    assert len(built.demos) == fitting
