"""Whole runs on a server whose replies take each shape, or fail in each way."""

from functools import partial

import pytest

import kshot

from loopback import Reply, complete, error, saying, text
from samples import ROWS

FILTERED = error(400, "The response was filtered: content_filter")
THOUGHT = "<think>\nIt may be a bug.\nOr a delivery.\n" + "Let me see. " * 30 + "\n</think>\n\n"


def gold(call):
    return next(label for asked, label in ROWS if asked in call.prompt)


def result(report):
    return report.to_dict()["results"][0]


def faults(report):
    counts = result(report)["counts"]
    return {name: counts[name] for name in ("refused", "cut", "empty", "unreadable") if counts[name]}


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize("kind", ["classification", "generation"])
def test_reasoning_that_the_cap_cuts_is_named_and_a_higher_cap_gives_the_answer(server, evaluate, caplog, chat, kind):
    server.respond = saying(lambda call: THOUGHT + gold(call) + "\nI hope that helps.")
    cut = evaluate(kind=kind, chat=chat, max_new_tokens=50)
    assert (result(cut)["score"], faults(cut)) == (0, {"cut": 6})
    assert "Raise --max-new-tokens" in caplog.text

    whole = evaluate(kind=kind, chat=chat, max_new_tokens=500)
    assert (result(whole)["score"], faults(whole)) == (1, {})


def test_a_record_keeps_the_reply_and_is_verified_by_the_rule_that_read_it(server, evaluate, tmp_path):
    server.respond = saying(lambda call: f"Not {gold(call)}.")
    for reading, score in (("literal", 1), ("auto", 0)):
        assert result(evaluate(reading=reading))["score"] == score
        assert kshot.verify(tmp_path / "out", level="replayed", base_url=server.url).to_dict()["faults"] == []

    server.respond = saying(lambda call: THOUGHT + gold(call))
    evaluate(max_new_tokens=500)
    assert {row["input"]: row["reply"] for row in kshot.inspect(tmp_path / "out")} == {
        asked: THOUGHT + label for asked, label in ROWS
    }


def test_each_fault_is_counted_on_every_run_and_only_those_are_asked_again(server, evaluate, caplog):
    spent_on_reasoning = {"message": {"content": "", "reasoning": "Hmm"}, "finish_reason": "length"}
    server.faults = [
        FILTERED,
        Reply(200, {"choices": [spent_on_reasoning]}),
        text(""),
        text("Hm."),
        text("bug/billing"),
    ]
    server.respond, evaluate = saying(gold), partial(evaluate, max_new_tokens=40, list_labels=False)
    for computed in (6, 0):
        caplog.clear()
        report = evaluate()
        assert report.to_dict()["requests"]["computed"] == computed
        assert faults(report) == {"refused": 1, "cut": 1, "empty": 1, "unreadable": 2}
        assert result(report)["score"] == pytest.approx(1 / 6)
        assert all(remedy in caplog.text for remedy in ("--ask-again", "--max-new-tokens", "--system"))
        assert "rows.csv, line " in caplog.text

    assert evaluate(with_=kshot.dry_run, ask_again=True).to_compute == 5
    assert evaluate(ask_again=True).to_dict()["requests"] == {"computed": 5, "cached": 1}
    assert result(evaluate())["score"] == 1


@pytest.mark.slow
def test_a_prompt_that_the_server_will_not_score_is_one_wrong_row(server, evaluate, tmp_path):
    server.respond = lambda call: FILTERED if ROWS[0][0] in str(call.body) else complete(call)
    assert faults(evaluate(ROWS[:2], chat=False, scoring="mean")) == {"refused": 1}
    refused, answered = kshot.inspect(tmp_path / "out")
    assert (refused["correct"], refused["fault"], len(answered["logprobs"])) == (False, "refused", 3)
    assert kshot.verify(tmp_path / "out", level="replayed", base_url=server.url).to_dict()["faults"] == []


def test_a_server_that_reads_only_part_of_a_prompt_is_noticed(server, evaluate, caplog):
    def last_turn_only(call):
        return saying(gold)(call._replace(body=call.body | {"messages": call.body["messages"][-1:]}))

    server.respond = saying(gold)
    assert result(evaluate(k=2))["counts"]["prompts_shortened"] == 0
    server.respond = last_turn_only
    assert result(evaluate(k=3))["counts"]["prompts_shortened"] == 6
    assert "It may drop what exceeds its context" in caplog.text
