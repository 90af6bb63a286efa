"""By default a model is told the labels, is held to them where the server can, and has room to reason."""

import httpx
import pytest

import kshot

from loopback import error, saying, text
from samples import ROWS


def gold(call):
    return next(label for row, label in ROWS if row in call.body["messages"][-1]["content"])


def unseen_reasoning(call):
    """As OpenAI's models do it: the tokens are counted, and are not in the reply."""
    cap = call.body.get("max_tokens") or call.body["max_completion_tokens"]
    reply = text(gold(call) if cap > 600 else "")
    reply.body["choices"][0]["finish_reason"] = "stop" if cap > 600 else "length"
    reply.body["usage"] = {"prompt_tokens": len(call.prompt.split()), "completion_tokens": min(cap, 601)}
    return reply


REASONERS = {
    "in marks": saying(lambda call: f"<think>{' well' * 600} </think> {gold(call)}"),
    "in plain words": saying(lambda call: f"Let me see{' well' * 600}. The answer is {gold(call)}"),
    "unseen": unseen_reasoning,
}


def score(report):
    return report.to_dict()["results"][0]["score"]


@pytest.mark.slow
@pytest.mark.parametrize("manner", REASONERS)
def test_a_model_that_reasons_is_given_room_and_only_its_first_request_is_paid_twice(
    evaluate, server, tmp_path, manner
):
    server.respond = REASONERS[manner]
    assert score(evaluate()) == 1
    assert len(server.calls) == len(ROWS) + 1
    assert evaluate(with_=kshot.dry_run).to_compute == 0 and evaluate().to_dict()["requests"]["computed"] == 0
    assert kshot.verify(tmp_path / "out", "replayed", base_url=server.url).passed


@pytest.mark.parametrize("limit", [{"max_new_tokens": 50}, {"request": {"max_tokens": 50}}, {"max_tokens": 400}])
def test_the_user_s_own_limit_holds(evaluate, server, limit):
    server.respond = REASONERS["in marks"]
    assert score(evaluate(**limit)) == 0
    assert max(call.body["max_tokens"] for call in server.calls) <= 400


def test_a_model_that_answers_first_and_then_rambles_gets_no_room(evaluate, server):
    server.respond = saying(lambda call: f"{gold(call)}\n{'and so on ' * 600}")
    assert score(evaluate()) == 1
    assert len(server.calls) == len(ROWS) and max(call.body["max_tokens"] for call in server.calls) < 100


def test_room_is_given_up_where_it_does_not_help(evaluate, server):
    server.respond = saying(lambda call: "<think>" + " well" * 5000)
    assert score(evaluate(rows=[(f"question {'x' * size}", "bug") for size in range(40)], near_copies="ignore")) == 0
    assert sum(call.body["max_tokens"] > 100 for call in server.calls) <= 9


def test_a_selector_sends_what_worked(evaluate, server, tmp_path):
    def strict(call):
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "response_format is unknown") if "response_format" in call.body else unseen_reasoning(call)

    server.respond = strict
    evaluate()
    evaluate()  # all from the cache, which must know what worked too
    selector = kshot.export(tmp_path / "out")
    reply = httpx.post(f"{server.url}/chat/completions", json=selector.request(ROWS[0][0])).raise_for_status()
    assert selector.parse(reply.json()["choices"][0]["message"]["content"]) == ROWS[0][1]


def test_the_labels_are_listed_and_are_the_schema_s_also_after_a_new_one_is_added(evaluate, server, tmp_path):
    def allowed(body):
        return body["response_format"]["json_schema"]["schema"]["properties"]["label"]["enum"]

    server.respond = saying(lambda call: f'{{"label": "{gold(call)}"}}')
    assert score(evaluate(scoring=None, k=0)) == 1
    for call in server.calls:
        assert "- billing\n- bug\n- delivery" in call.prompt and allowed(call.body) == ["billing", "bug", "delivery"]
    selector = kshot.export(tmp_path / "out")
    selector.add([("reset my password", "account")])
    assert allowed(selector.request("help")) == ["billing", "bug", "delivery", "account"]


def test_both_can_be_turned_off(evaluate, server):
    server.respond = saying(gold)
    evaluate(list_labels=False)
    assert not any("- billing" in call.prompt or "response_format" in call.body for call in server.calls)
