import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.prompting.labels import literal_label, named_label

TICKETS = ["billing", "card_arrival", "refund", "refund denied", "other"]
TOXIC = ["toxic", "fine"]
LETTERS = list("ABCDEFGHIJ")


def named(answer, choices):
    at = named_label(answer, choices)
    return None if at is None else choices[at]


@pytest.mark.parametrize(
    ("answer", "choices", "label"),
    [
        *[
            (each, TICKETS, "card_arrival")
            for each in ("card arrival", "Card-Arrival.", "cardArrival", "`card_arrival`")
        ],
        *[
            (each, TICKETS, "billing")
            for each in (
                "_billing_",
                "**Billing**",
                '"billing"',
                "Label: billing",
                "**Label:** billing",
                "This is a billing issue.",
                "It's clearly about billing",
                "Billing issue",
                "### Billing",
                "This falls into the billing category.",
                "This ticket is related to billing.",
                "I would go with **billing**.",
                "billing, not refund",
                "billing - they never mention a refund",
                "Billing because the invoice is wrong",
                "They want a refund at some point, but the label is billing.",
                "The customer mentions a refund.\nLabel: billing",
                "No, it is billing",
                '{"reason": "refund", "label": "billing"}',
                '["billing"]',
            )
        ],
        ("The text expresses a positive sentiment.", ["negative", "positive"], "positive"),
        ("Refund denied.", TICKETS, "refund denied"),
        ("It is not toxic", ["toxic", "not toxic"], "not toxic"),
        ("non-toxic", ["toxic", "not_toxic"], "not_toxic"),
        ("Not toxic.", ["toxic", "non-toxic"], "non-toxic"),
        *[(each, LETTERS, "B") for each in ("I think it is B", "(B)", "B) Paris", "Option B", "B is correct", "b.")],
        ("No, it does not.", ["yes", "no"], "no"),
        ("Yes, there is no doubt", ["yes", "no"], "yes"),
        ("The language is C++.", ["C", "C++", "C#"], "C++"),
        ("It is -1", ["-1", "0", "1"], "-1"),
        ("4 stars", ["1", "4", "5"], "4"),
        ('{"stars": 4}', ["1", "4", "5"], "4"),
        ("***", ["*", "**", "***"], "***"),
        ("us", ["US", "us"], "us"),
        ("he ran away", ["He ran away.", "He ran."], "He ran away."),
        ("积极的。", ["积极", "消极"], "积极"),
        ("这条评论是消极的", ["积极", "消极"], "消极"),
        ("答案是neutral。", ["积极", "neutral"], "neutral"),
        ("सकारात्मक।", ["सकारात्मक", "नकारात्मक"], "सकारात्मक"),
    ],
)
def test_a_label_that_the_answer_asserts_is_found(answer, choices, label):
    assert named(answer, choices) == label


@pytest.mark.parametrize(
    ("answer", "choices"),
    [
        *[
            (each, TOXIC)
            for each in (
                "Not toxic.",
                "non-toxic",
                "nontoxic",
                "It isn't toxic",
                "I don't think it is toxic",
                "It is not, in my view, toxic",
                "Toxic? No.",
                "toxic: false",
                "toxic-free",
                "It is far from toxic",
                "It is unlikely to be toxic",
                "Toxic is not the word",
                "**not** toxic",
                '{"toxic": false}',
                "Es ist nicht toxic",
            )
        ],
        *[
            (each, TICKETS)
            for each in (
                "I have no other information",
                "Other than that, who knows",
                "Sorry, I cannot help with billing questions.",
                'The word "refund" appears in the text',
                "billing or refund",
                "billing/refund",
                "billing, refund",
                "Is it billing?",
                "Refund times vary.",
                "Billing questions aside, who knows",
                "This is not related to billing.",
                "This is unrelated to billing.",
                "I will look into billing.",
                "rebilling",
                '{"label": "bill',
                "",
            )
        ],
        *[(each, LETTERS) for each in ("I am not sure", "I'm unsure", "A good question", "It is a mystery")],
        ("No idea", ["yes", "no"]),
        ("10", ["0", "1"]),
        ("1.5", ["1", "5"]),
        ("Us", ["US", "us"]),
        ("不是消极的", ["积极", "消极"]),
        ("不积极", ["积极", "消极"]),
    ],
)
def test_a_label_that_is_denied_or_only_contained_is_not(answer, choices):
    assert named(answer, choices) is None


@pytest.mark.slow
@given(st.lists(st.text(min_size=1).map(str.strip).filter(bool), min_size=1, unique=True), st.text())
def test_any_label_names_itself_and_any_text_can_be_read(choices, text):
    assert [named(choice, choices) for choice in choices] == choices
    assert named(text, choices) in [*choices, None]


@pytest.mark.parametrize(("output", "choice"), [("Not toxic.", 0), ("fine, not toxic", 1), ("so fine, so toxic", None)])
def test_the_literal_rule_reads_as_the_first_release_did(output, choice):
    assert literal_label(output, TOXIC) == choice
