from hypothesis import given
from hypothesis import strategies as st

from kshot import Demo
from kshot.plugin import offline_context
from kshot.plugin.skeletons import MASK, Skeletons

POOL = [
    Demo("", "rivers in texas", "river(state('texas'))"),
    Demo("", "rivers in new mexico", "river(state('new mexico'))"),
    Demo("", "which state is ohio in", "country(state('ohio'))"),
    Demo("", "the buckeye state", "state('ohio')"),
    Demo("", "cities in utah", "city(state('utah'))"),
]


def shown(skeleton):
    return " ".join(skeleton).replace(MASK, "_")


def test_copied_and_unseen_words_are_masked_and_a_keyword_that_inputs_happen_to_hold_is_not():
    skeletons = Skeletons(POOL, offline_context())
    assert shown(skeletons.of_input("Which state is Texas in?")) == "which state is _ in ?"
    assert shown(skeletons.of_input("rivers in North Dakota")) == "rivers in _"
    assert {shown(skeletons.of_answer(demo)) for demo in POOL[:2]} == {"river ( state ( ' _ ' ) )"}


def test_a_value_that_the_input_does_not_give_stays():
    assert (
        shown(Skeletons(POOL, offline_context()).of_answer(Demo("", "the lone star state", "state('texas')")))
        == "state ( ' texas ' )"
    )


@given(st.lists(st.text("xyz", min_size=1), min_size=1, max_size=4))
def test_a_new_value_of_any_length_leaves_the_skeleton_as_it_was(words):
    skeletons, value = Skeletons(POOL, offline_context()), " ".join(words)
    assert skeletons.of_answer(Demo("", f"cities in {value}", f"city(state('{value}'))")) == skeletons.of_answer(
        POOL[4]
    )
