"""The adapter inside LangChain's own templates."""

import asyncio
import importlib
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.prompts import (
    ChatPromptTemplate,
    FewShotChatMessagePromptTemplate,
    FewShotPromptTemplate,
    PromptTemplate,
)

import kshot
from kshot import KshotError, Selector
from kshot.langchain import ChatExampleSelector, ExampleSelector

import trainable
from samples import POOL

braces = st.lists(st.sampled_from(["{", "}", "{{", "{input}", "{0}", "a", " "]), max_size=6).map("".join)


def text_template(examples, suffix="Q: {input}\nA:"):
    shown = PromptTemplate.from_template("Q: {input}\nA: {output}")
    return FewShotPromptTemplate(example_selector=examples, example_prompt=shown, suffix=suffix)


def chat_template(examples):
    shown = ChatPromptTemplate([("human", "{input}"), ("ai", "{output}")])
    few_shot = FewShotChatMessagePromptTemplate(
        example_selector=examples, example_prompt=shown, input_variables=["input"]
    )
    return ChatPromptTemplate([few_shot, ("human", "{input}")])


def test_the_best_example_stands_beside_the_query():
    template = text_template(ExampleSelector(Selector.fit(POOL), k=2))
    expected = (
        "Q: the parcel came to the wrong address\nA: delivery\n\n"
        "Q: my parcel has not arrived\nA: delivery\n\nQ: parcel not arrived\nA:"
    )
    assert template.invoke({"input": "parcel not arrived"}).text == expected
    assert asyncio.run(template.aformat(input="parcel not arrived")) == expected


@given(braces, braces, braces)
def test_braces_survive_both_templates(text, target, query):
    selector = Selector.fit([(text, target)])
    assert text_template(ExampleSelector(selector)).format(input=query) == f"Q: {text}\nA: {target}\n\nQ: {query}\nA:"
    messages = chat_template(ChatExampleSelector(selector)).format_messages(input=query)
    assert [(each.type, each.content) for each in messages] == [("human", text), ("ai", target), ("human", query)]


def test_an_added_example_is_chosen_under_the_keys_given():
    examples = ChatExampleSelector(Selector.fit(POOL), k=1, input_key="question", output_key="answer")
    examples.add_example({"question": "reset my password", "answer": "account"})
    assert examples.select_examples({"question": "password"}) == [
        {"question": "reset my password", "answer": "account"}
    ]
    with pytest.raises(KshotError, match=r"no variable 'question' among \['input'\]"):
        examples.select_examples({"input": "password"})
    with pytest.raises(KshotError, match="has no 'answer'"):
        examples.add_example({"question": "a"})


def test_an_exported_selector_reads_its_columns_from_the_variables(tmp_path, brisk_model):
    path = trainable.write(tmp_path / "rows.jsonl", [{"to": "us", "body": text, "team": team} for text, team in POOL])
    files = kshot.Files(path, ["to", "body"], "team", eval=path, kind="classification")
    kshot.evaluate(files, "bm25", model=brisk_model, k=1, limit=1, out=tmp_path / "run")
    template = text_template(ExampleSelector(kshot.export(tmp_path / "run")), suffix="{to}: {body}")
    assert (
        template.format(to="me", body="refund")
        == "Q: To: us\nBody: please refund the last invoice\nA: billing\n\nme: refund"
    )


def test_without_the_library_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_core.example_selectors", None)
    monkeypatch.delitem(sys.modules, "kshot.langchain")
    with pytest.raises(ImportError, match="pip install langchain-core"):
        importlib.import_module("kshot.langchain")
