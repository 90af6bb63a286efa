"""Replies as models really write them, from a chat server to a score."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kshot
from kshot.prompting.structures import last_json

from loopback import Reply, saying
from samples import wordy, write_csv

OBJECT = '{"city": "Oslo", "days": 2}'


def calling(name, arguments):
    call = {"id": "x", "type": "function", "function": {"name": name, "arguments": arguments}}
    return Reply(
        200, {"choices": [{"message": {"content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}]}
    )


@pytest.fixture
def scored(server, tmp_path):
    """The score and the count of unread replies, where one row has this gold answer and gets this reply."""

    def scored(gold, reply, others=(), metrics=(), **options):
        pool = write_csv(tmp_path / "pool.csv", zip(wordy(12), [gold, *others] * 12, strict=False))
        files = kshot.Files(
            pool, "text", "label", eval=write_csv(tmp_path / "rows.csv", [("my question", gold)]), **options
        )
        server.respond = saying(reply if callable(reply) else lambda call: reply)
        found = kshot.evaluate(
            files, "bm25", model="m", base_url=server.url, chat=True, k=1, metrics=metrics, out=tmp_path / "out"
        )
        assert kshot.verify(tmp_path / "out").passed
        (result,) = found.to_dict()["results"]
        return result["score"], result["counts"]["unreadable"]

    return scored


@pytest.mark.parametrize(
    ("gold", "reply", "expected"),
    [
        *(
            ("2", reply, (0, 1))
            for reply in (r"\boxed{2\sqrt{3}}", r"\boxed{2^{10}}", r"\sqrt{2}", "3**2", r"\frac{\pi}{2}")
        ),
        ("3", r"The answer is 3\pi", (0, 1)),
        ("1.5", "The answer is 1.5 million.", (0, 0)),
        ("1500000", "The answer is 1.5 million.", (1, 0)),
        ("62000", "\uff16\uff12\uff0c\uff10\uff10\uff10円", (1, 0)),
        ("62000", "\u0666\u0662\u066c\u0660\u0660\u0660", (1, 0)),
        ("62000", "6.2万", (1, 0)),
        ("2000", "6万2000", (0, 1)),
        ("90", r"\boxed{90^\circ}", (1, 0)),
        ("5", "It is 5 km, or **5** in short.", (1, 0)),
    ],
)
def test_a_number_is_read_only_where_it_is_the_whole_value(scored, gold, reply, expected):
    assert scored(gold, reply, answers="number") == expected


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (f"The result is {OBJECT}, as asked.", 1),
        (f"I read the text.\n\nHere it is\n{OBJECT}", 1),
        (f'Draft: {{"city": "Rome"}}\nOn second thought: {OBJECT}', 1),
        (calling("extract", OBJECT), 1),
        (f'{{"result": {OBJECT}, "note": ', 0),
        ("{'city': 'Oslo', 'days': 2}", 0),
        (calling("extract", OBJECT[:-1]), 0),
    ],
)
def test_the_final_json_is_found_and_nothing_is_repaired(scored, reply, score):
    assert scored(OBJECT, reply)[0] == score


@given(st.recursive(st.text('a{}[]"\\'), lambda inner: st.lists(inner, max_size=2), max_leaves=4), st.text("ab .:\n"))
def test_an_object_is_found_whole_among_any_words(value, words):
    assert json.loads(last_json(f'{words}{{"a": 1}}{words}{json.dumps({"v": value})}{words}')) == {"v": value}


def test_a_server_is_asked_to_hold_json_and_sets_to_the_pools_shape(scored, server):
    scored(OBJECT, OBJECT)
    schema = server.calls[-1].body["response_format"]["json_schema"]
    assert schema["strict"] and schema["schema"]["properties"] == {
        "city": {"type": "string"},
        "days": {"type": "number"},
    }
    scored(OBJECT, OBJECT, others=['{"town": "Rome"}'])
    assert "response_format" not in server.calls[-1].body
    assert scored("fear, joy", '{"labels": ["joy", "fear"]}', others=["anger"], answers="set") == (1, 0)
    assert '"enum": ["anger", "fear", "joy"]' in json.dumps(server.calls[-1].body)


@pytest.mark.parametrize(
    "reply", ["Billing -> Refund", "Billing: Refund", calling("route", '{"queue": "Billing > Refund"}')]
)
def test_a_child_label_is_not_taken_for_its_parent(scored, reply):
    assert scored("Billing > Refund", reply, others=["Billing"]) == (1, 0)


@pytest.mark.parametrize(
    "reply", ["my question\nOslo", "Text: my question\nLabel: Oslo", "**Label:** Oslo", "**Label**:\nOslo"]
)
def test_a_repeated_query_or_caption_is_not_the_answer(scored, reply):
    assert scored("Oslo", reply, kind="generation") == (1, 0)


@pytest.mark.parametrize(
    ("grades", "reply", "score"),
    [
        ("1/2/3/4/5", "4/5", 0.75),
        ("1/2/3/4/5", "Score: 2 out of 5", 0.25),
        ("1/2/3/4/5", '{"label": "1"}', 0),
        *(("1/2/3/4/5", reply, 0.5) for reply in ("Score: 0/5", "3.5/5", "5/10")),
        ("no/yes", "Yes, I checked it. The answer is wrong.", 0.5),
    ],
)
def test_a_judges_scale_is_never_its_grade_and_an_unread_grade_blames_no_answer(scored, server, grades, reply, score):
    judge = f"judge:model=j,base-url={server.url},grades={grades}"
    found = scored(
        "Oslo", lambda call: reply if call.body["model"] == "j" else "Oslo", metrics=judge, kind="generation"
    )
    assert found[0] == score and '"enum"' in json.dumps(server.calls[-1].body)
