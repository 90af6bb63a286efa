"""Conversations, tool calls, reasoning, lists and indented code, from a file through a server to a score."""

import json
import textwrap

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from pyarrow.parquet import write_table

import kshot
from kshot import KshotError, Selector
from kshot.io.calls import Call, calls_in, show_calls, tagged
from kshot.io.turns import Turn, transcript, turns_in
from kshot.loading.tasks import load_tasks
from kshot.models.base import Message
from kshot.models.server.messages import as_sent
from kshot.prompting.structures import tagged_calls
from kshot.settings import DataSettings

from loopback import Reply, error, saying
from samples import POOL, write_csv

CITIES = ["Oslo", "Lima", "Cairo", "Perth", "Quito", "Hanoi", "Turin", "Dakar", "Sofia", "Kyoto"]
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": {"type": "object", "properties": {"city": {}}}}}
]


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def loaded(path, input="text", target="label", **options):
    return load_tasks(kshot.Files(path, input, target, eval=path, **options), DataSettings())[0]


def run(server, tmp_path, files, reply, **options):
    """The first result's scores. The run must verify."""
    server.respond = reply if options.pop("raw", False) else saying(reply)
    report = kshot.evaluate(files, "bm25", model="m", base_url=server.url, k=1, out=tmp_path / "out", **options)
    assert kshot.verify(tmp_path / "out").passed
    return report.to_dict()["results"][0]["metrics"]


def openai_call(name, **arguments):
    return {"id": "x", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def calling(*calls):
    message = {"role": "assistant", "content": None, "tool_calls": list(calls)}
    return Reply(200, {"choices": [{"message": message, "finish_reason": "tool_calls"}]})


def city_in(call):
    return next(city for city in CITIES if city in call.body["messages"][-1]["content"])


@pytest.mark.parametrize("input", ["user", "messages"])
def test_the_last_reply_is_the_target_and_the_turns_before_it_are_sent_as_turns(input, server, tmp_path):
    def chat(city):
        said = ["Hi", "How can I help?", f"I fly to {city}.\nAssistant: booked", f"Enjoy {city}!"]
        return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]

    files = kshot.Files(
        jsonl(tmp_path / "chats.jsonl", [{"messages": chat(city)} for city in CITIES]), input, "assistant"
    )
    assert run(server, tmp_path, files, lambda call: f"Enjoy {city_in(call)}!")["exact-match"] == 1
    sent = server.calls[0].body["messages"]
    assert sent[4:] == chat(city_in(server.calls[0]))[:3] and sent[:4] in map(chat, CITIES)
    selector = kshot.export(tmp_path / "out")
    assert selector.messages(sent[4:]) == selector.messages({"messages": sent[4:]}) == sent
    assert selector.messages("User: a\nAssistant: b")[-1] == {"role": "user", "content": "User: a\nAssistant: b"}


@pytest.mark.parametrize("form", ["messages", "texts", "csv"])
def test_a_list_of_turns_in_any_column_is_an_input(form, tmp_path):
    def turns(text):
        return (
            [{"from": "gpt", "value": "Hello"}, {"from": "human", "value": text}]
            if form != "texts"
            else ["Hello", text]
        )

    if form == "csv":
        path = write_csv(tmp_path / "rows.csv", [(json.dumps(turns(text)), label) for text, label in POOL])
    else:
        path = jsonl(tmp_path / "rows.jsonl", [{"text": turns(text), "label": label} for text, label in POOL])
    task = loaded(path)
    assert (task.definition.kind, task.pool[0].text) == ("classification", f"Assistant: Hello\nUser: {POOL[0][0]}")


@pytest.mark.parametrize("form", ["openai", "sharegpt"])
def test_a_call_is_the_gold_answer_and_is_shown_and_read_as_a_call(form, server, tmp_path):
    def row(city):
        if form == "sharegpt":
            call = json.dumps({"name": "weather", "arguments": {"city": city}})
            turns = [
                ("human", f"rain in {city}?"),
                ("function_call", call),
                ("observation", "dry"),
                ("gpt", "It is dry."),
            ]
            return {
                "conversations": [{"from": role, "value": text} for role, text in turns],
                "tools": json.dumps([TOOLS[0]["function"]]),
            }
        asked, result = {"role": "user", "content": f"rain in {city}?"}, {"role": "tool", "content": "dry"}
        called = {"role": "assistant", "content": None, "tool_calls": [openai_call("weather", city=city)]}
        return {"messages": [asked, called, result, {"role": "assistant", "content": "It is dry."}], "tools": TOOLS}

    def reply(call):
        city = city_in(call)
        return calling(openai_call("time" if city == "Oslo" else "weather", city="Rome" if city == "Lima" else city))

    path = jsonl(tmp_path / "calls.jsonl", map(row, CITIES))
    scores = run(server, tmp_path, kshot.Files(path, "user", "assistant", eval=path), reply, raw=True)
    assert scores == pytest.approx({"call-match": 0.8, "call-f1": 0.85, "call-name": 0.9})
    body = server.calls[0].body
    _, called, result, _ = body["messages"]
    assert body["tools"] == TOOLS and result["tool_call_id"] == called["tool_calls"][0]["id"]
    assert json.loads(called["tool_calls"][0]["function"]["arguments"])["city"] in CITIES
    selector = kshot.export(tmp_path / "out")
    assert json.loads(selector.parse(called))["name"] == "weather" and selector.request("rain?")["tools"] == TOOLS


@pytest.mark.parametrize("fault", ["refuses", "drops"])
def test_a_server_whose_model_knows_no_tools_gets_them_and_the_calls_as_text(fault, server, tmp_path):
    """Ollama refuses them. llama.cpp renders neither them nor the calls, and the model repeats a tool's result."""

    def call_for(city):
        return json.dumps({"name": "weather", "arguments": {"city": city}})

    def reply(call):
        if "tools" in call.body and fault == "refuses":
            return error(400, "m does not support tools")
        said = "Done." if "tools" in call.body else call_for(city_in(call))
        return Reply(200, {"choices": [{"message": {"content": said}}], "timings": {"prompt_n": 7}})

    server.pages["/props"] = {"chat_template_caps": {"supports_tool_calls": False}}
    path = jsonl(tmp_path / "calls.jsonl", [{"text": city, "label": call_for(city), "tools": TOOLS} for city in CITIES])
    assert run(server, tmp_path, kshot.Files(path, "text", "label", eval=path), reply, raw=True)["call-match"] == 1
    body = server.calls[-1].body
    asked, called, _ = body["messages"]
    assert json.dumps(TOOLS) in asked["content"] and called["content"] in map(call_for, CITIES)
    assert kshot.export(tmp_path / "out").request(city_in(server.calls[-1])).keys() == body.keys()


def test_each_row_may_offer_its_own_tools_and_words_are_an_answer_that_makes_no_call(server, tmp_path):
    rows = [
        {
            "text": f"rain in {city}?",
            "label": [{"name": city, "arguments": {}}] if city != "Oslo" else "I cannot.",
            "tools": [{"name": city}],
        }
        for city in CITIES
    ]
    path = jsonl(tmp_path / "calls.jsonl", rows)

    def reply(call):
        (tool,) = call.body["tools"]
        return "Sorry, no." if (name := tool["function"]["name"]) in ("Oslo", "Lima") else calling(openai_call(name))

    assert run(server, tmp_path, kshot.Files(path, "text", "label", eval=path), reply)["call-match"] == 0.9


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("kind", ["classification", "generation"])
def test_demonstrations_show_their_reasoning_and_only_the_final_answer_is_scored(kind, chat, server, tmp_path):
    rows = [{"text": text, "why": f"It says {text}.\n\nThat is no bug.", "label": label} for text, label in POOL]
    path, gold = jsonl(tmp_path / "rows.jsonl", rows), dict(POOL)

    def reply(call):
        label = gold[call.prompt.rpartition("Text: ")[2].partition("\n")[0]]
        return (
            f" It may be billing.\n\nOr a bug.\n**Final answer:** {label}\n###\nText: more\nWhy: so\nFinal answer: x"[
                : None if not chat else -38
            ]
        )

    files = kshot.Files(path, "text", "label", eval=path, rationale="why", kind=kind)
    assert next(iter(run(server, tmp_path, files, reply, chat=chat).values())) == 1
    assert "That is no bug.\nFinal answer: " in server.calls[0].prompt
    kshot.export(tmp_path / "out", tmp_path / "selector")
    assert "That is no bug.\nFinal answer: " in Selector.load(tmp_path / "selector").prompt("my parcel").replace(
        "\\n", "\n"
    )


def test_a_list_of_answers_is_asked_about_and_then_any_of_them_is_right(server, tmp_path):
    path = jsonl(
        tmp_path / "rows.jsonl", [{"text": f"old name of {city}", "label": [f"New {city}", city]} for city in CITIES]
    )
    with pytest.raises(KshotError, match="`--answers any` if each item is a right answer"):
        loaded(path)
    files = kshot.Files(path, "text", "label", eval=path, answers="any")
    assert run(server, tmp_path, files, city_in, chat=True)["exact-match"] == 1
    task = {
        "kind": "generation",
        "sources": {"files": {"train": "rows.jsonl", "test": "rows.jsonl", "references": "label"}},
    }
    (tmp_path / "task.yaml").write_text(json.dumps(task))
    assert {row.references for row in load_tasks(tmp_path / "task.yaml", DataSettings())[0].rows} == {
        (f"New {city}", city) for city in CITIES
    }


@pytest.mark.parametrize(
    "cells",
    [["['fear' 'joy']", "['joy']", "[]"], [json.dumps({"fear": f, "joy": j}) for f, j in [(1.0, 1), (0, 1), (0, 0.0)]]],
)
def test_sets_as_numpy_and_spacy_write_them(cells, tmp_path):
    task = loaded(write_csv(tmp_path / "rows.csv", zip(CITIES, cells * 3, strict=False)))
    assert (task.definition.answers, [demo.target for demo in task.pool[:3]]) == ("set", ["fear, joy", "joy", "none"])


def test_a_parquet_files_class_names_stand_for_its_numbers(tmp_path):
    features = {"label": {"names": ["cold", "warm"], "_type": "ClassLabel"}}
    table = pyarrow.table(
        {"text": CITIES, "label": [0, 1] * 5}, metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )
    write_table(table, tmp_path / "rows.parquet")
    assert [demo.target for demo in loaded(tmp_path / "rows.parquet").pool[:2]] == ["cold", "warm"]
    assert loaded(tmp_path / "rows.parquet", literal=True).definition.labels == ["0", "1"]


def test_a_workbooks_error_matters_only_in_a_column_that_is_used(tmp_path):
    book = Workbook()
    for row in [("text", "label", "share"), *((*row, "#DIV/0!") for row in POOL)]:
        book.active.append(row)
    book.save(tmp_path / "rows.xlsx")
    assert len(loaded(tmp_path / "rows.xlsx").pool) == len(POOL)
    for options in ({"input": "share"}, {"group": "share"}):
        with pytest.raises(KshotError, match=r"row 2: .*#DIV/0!"):
            loaded(tmp_path / "rows.xlsx", **options)


@pytest.mark.parametrize("reply", ["{}", "```python\n{}\n```", "\n{}"])
def test_indented_code_stays_in_line_in_demonstrations_and_replies(reply, server, tmp_path):
    bodies = {f"def visit_{city}(n):": f"    if n:\n        return '{city}'\n    return None" for city in CITIES}
    path = jsonl(tmp_path / "rows.jsonl", [{"text": head, "label": body + "\n"} for head, body in bodies.items()])
    files = kshot.Files(path, "text", "label", eval=path)
    scores = run(
        server, tmp_path, files, lambda call: reply.format(bodies[f"def visit_{city_in(call)}(n):"]), chat=True
    )
    assert scores["exact-match"] == 1 and server.calls[0].body["messages"][1]["content"] in bodies.values()
    for row in kshot.inspect(tmp_path / "out"):
        compile(f"{row['input']}\n{row['prediction']}", "reply", "exec")
    assert textwrap.dedent(row["gold"]).startswith("if n:")


words = st.text(st.sampled_from('ab "{}<>/:\\\n'), max_size=8) | st.sampled_from(
    ["User: x", "\nAssistant: y", "</tool_call>"]
)
calls = st.lists(
    st.builds(Call, st.sampled_from("fg"), st.dictionaries(words, words | st.integers(), max_size=2)),
    min_size=1,
    max_size=3,
)


@given(st.lists(st.builds(Turn, st.sampled_from(["user", "assistant", "tool"]), words.map(str.strip)), min_size=1))
def test_whatever_a_turn_says_its_transcript_gives_the_same_turns_back(turns):
    assert turns_in(transcript(turns)) == turns


@given(calls)
def test_calls_come_back_from_their_text_and_from_a_servers_reply(made):
    assert calls_in(show_calls(made)) == made
    sent, *results = as_sent([Message("call", show_calls(made)), Message("user", "?")])[:-1]
    assert tagged_calls("".join(map(tagged, sent["tool_calls"]))) == made
    assert [result["tool_call_id"] for result in results] == [call["id"] for call in sent["tool_calls"]]
