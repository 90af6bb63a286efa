"""`parse` and `predict`, held to what a run recorded."""

import json
from contextlib import closing

import pytest

import kshot
from kshot import KshotError, Selector
from kshot.results.storage import read_run

from loopback import MODEL, Loopback, saying
from samples import POOL, ROWS, guesses_of, write_csv

TEXTS = [text for text, _ in ROWS]
LABEL_REPLIES = {
    "<think>\nA bug?\nNo.\n</think>\n**Billing**": "billing",
    "Not a bug.": None,
    "Here is the label:\nbug": "bug",
    "<think>bug": None,
    '{"label": "delivery"}': "delivery",
    "": None,
}


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The selector of a chat server's run in which the rows got these replies, and the calls that the server had."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def served(replies, targets=None, **options):
        pool = [(text, targets[at % len(targets)] if targets else label) for at, (text, label) in enumerate(POOL)]
        rows = [(text, pool[at][1]) for at, text in enumerate(TEXTS[: len(replies)])]
        paths = write_csv(tmp_path / "pool.csv", pool), write_csv(tmp_path / "rows.csv", rows)
        files = kshot.Files(paths[0], "text", "label", eval=paths[1], answers=options.pop("answers", None))
        with closing(Loopback()) as server:
            by_text = dict(zip(TEXTS, replies, strict=False))
            server.respond = saying(
                lambda call: next(by_text[text] for text in by_text if text in call.body["messages"][-1]["content"])
            )
            model = {"model": MODEL, "base_url": server.url, "chat": True, "scoring": "generation"}
            kshot.evaluate(files, "bm25", k=2, out=tmp_path / "run", **model, **options)
        kshot.export(tmp_path / "run", tmp_path / "selector")
        return Selector.load(tmp_path / "selector"), server.calls

    return served


def test_a_reply_names_the_label_that_the_run_took_it_for(served, tmp_path):
    selector, _ = served(list(LABEL_REPLIES))
    assert {reply: selector.parse(reply) for reply in LABEL_REPLIES} == LABEL_REPLIES
    (record,) = read_run(tmp_path / "run")
    taken = {
        text.input: None if sample.choice is None else text.labels[sample.choice]
        for sample, text in zip(record.samples, record.texts, strict=True)
    }
    assert taken == dict(zip(TEXTS, LABEL_REPLIES.values(), strict=True))
    assert selector.parse(None) is None  # the `content` of a refusal
    assert selector.parse({"content": "bug"}) == "bug"
    with pytest.raises(KshotError, match="is a dict"):
        selector.parse({"choices": []})


def test_a_run_that_read_literally_is_followed_in_that_too(served):
    selector, _ = served(["bug"], reading="literal")
    assert selector.parse("Not a bug.") == "bug"


@pytest.mark.parametrize(
    ("answers", "targets", "expected"),
    [
        ("text", list("abcdefgh"), {"\n\n**Oslo**\nText: more": "Oslo", "<think>Oslo": None}),
        ("number", list("12345678"), {"2 * 500\nThe answer is 1,000.": "1000", "I cannot say": None}),
        ("json", ['{"a": 1}', '{"a": 2}'], {'```json\n{"a":\n3}\n```': '{"a":\n3}', '{"a": ': None}),
        ("set", ["joy;fear", "joy", "anger"], {"- Fear\n- joy": "fear, joy", "None.": "none", "": None}),
    ],
)
def test_other_answers_come_out_as_their_metric_reads_them(served, answers, targets, expected):
    selector, _ = served(list(expected), targets, answers=answers)
    assert {reply: selector.parse(reply) for reply in expected} == expected


def test_added_targets_are_shown_as_the_runs_are(served):
    selector, _ = served(["joy"], ["joy;fear", "joy", "anger"], answers="set")
    selector.add([("a", ["Fear", "JOY"]), ("b", []), ("c", "anger; Pride"), ("d", {"pride"})])
    assert [demo.target for demo in selector.pool[-4:]] == ["fear, joy", "none", "anger, Pride", "Pride"]


def test_an_added_object_is_shown_as_json_and_broken_json_is_refused(served):
    selector, _ = served(["{}"], ['{"a": 1}', '{"a": 2}'], answers="json")
    selector.add([("a", {"town": "Tromsø"}), ("b", '{"a":\n[true]}')])
    assert [demo.target for demo in selector.pool[-2:]] == ['{"town": "Tromsø"}', '{"a": [true]}']
    with pytest.raises(KshotError, match=r"Row 1: .* is not JSON"):
        selector.add([("c", '{"a": ')])


def test_the_request_is_the_one_that_the_server_got(served, tmp_path):
    (tmp_path / "labels.json").write_text(json.dumps({"bug": "a fault in the app"}))
    options = {"system": "Be brief.", "label_descriptions": tmp_path / "labels.json", "max_new_tokens": 50}
    selector, calls = served(["bug"] * 3, request={"temperature": None, "seed": 7, "response_format": None}, **options)
    (tmp_path / "labels.json").unlink()
    assert all(selector.request(text) in [call.body for call in calls] for text in TEXTS[:3])
    request = selector.request(TEXTS[0])
    assert request == {"model": MODEL, "messages": selector.messages(TEXTS[0]), "max_tokens": 50, "seed": 7}

    selector.add([("reset my password", "account")])
    system, first, *_ = selector.messages(TEXTS[0])
    assert system == {"role": "system", "content": "Be brief."}
    assert "- billing\n- bug: a fault in the app\n- delivery\n- account\n" in first["content"]
    assert selector.parse("Account.") == "account"


def test_a_fitted_selector_reads_labels_or_lines_by_its_targets():
    assert [Selector.fit(POOL).parse(reply) for reply in ("It is a **bug**.", "spam")] == ["bug", None]
    assert Selector.fit(POOL, kind="generation").parse(" spam\n\nInput: more") == "spam"
    assert Selector.fit([("a", "x\ny"), ("b", "z")]).parse("p\nq\n\nInput: more") == "p\nq"


def test_each_control_predicts_what_the_run_recorded_for_it(run, tmp_path, tiny_encoder):
    run("-r", f"sbert:encoder={tiny_encoder}", "-k", 5, "--max-tokens", 90)
    (record,) = read_run(tmp_path / "out")
    recorded = {name: [each.prediction for each in found] for name, found in guesses_of(record).items()}
    assert record.result.counts.demos_dropped and len(recorded) == 4
    texts = [text.input for text in record.texts]
    for control, labels in recorded.items():
        kshot.export(tmp_path / "out", tmp_path / control, predict=control)
        assert [guess.label for guess in Selector.load(tmp_path / control).predict(texts)] == labels
    assert [guess.label for guess in kshot.export(tmp_path / "out").predict(texts)] == recorded["classifier+encoder"]
    with pytest.raises(KshotError, match=r"no control 'copy' to predict by.*Choose from: majority, .*vote"):
        kshot.export(tmp_path / "out", predict="copy")


def test_where_no_answer_recurs_the_nearest_rows_is_given(served):
    selector, _ = served(["a"], list("abcdefgh"), answers="text")
    assert [guess.label for guess in selector.predict(["my parcel has gone", "an error in search"])] == ["g", "f"]


@pytest.mark.parametrize("retriever", ["bm25", "fitted:encoder=none"])
def test_confidence_falls_from_a_correction_to_a_clear_input_to_one_like_no_row(retriever):
    selector = Selector.fit(POOL, retriever, k=2)
    selector.add([("it broke", "bug")])
    corrected, clear, strange = selector.predict(["It broke", "the parcel has not come", "zzz"])
    assert (corrected, clear.label) == (("bug", 1), "delivery")
    assert 1 > clear.confidence > strange.confidence > 0
    assert selector.predict([]) == []


def test_a_new_label_can_be_predicted_at_once(exported):
    selector = exported()
    selector.add([("reset my password", "account"), ("I forgot my password", "account")])
    assert selector.predict(["password help"])[0].label == "account"


@pytest.mark.parametrize("chat", [None, False])
def test_a_fitted_selector_gets_a_whole_answer_from_a_server_in_turns_or_in_text(server, chat):
    server.respond = saying(lambda call: "SELECT name FROM cities WHERE size > 9" + "\n\nInput: more" * (chat is False))
    rows = [(f"cities above {size}", f"SELECT name FROM cities WHERE size > {size}") for size in range(5)]
    selector = Selector.fit(rows, k=2, kind="generation")
    ((label, _, asked),) = selector.answer(["cities above 9"], model="m", base_url=server.url, chat=chat)
    assert (label, asked) == ("SELECT name FROM cities WHERE size > 9", True)
    if chat is None:
        assert server.calls[0].body["messages"] == selector.messages("cities above 9")
    else:
        assert server.calls[0].body["prompt"] == selector.prompt("cities above 9")


def test_a_fitted_selector_tells_a_server_the_labels_and_reads_one_from_its_reply(server):
    replies = {"my card": "It is **Lost Card**.", "my parcel": "I cannot tell."}
    server.respond = saying(lambda call: next(replies[text] for text in replies if f"{text}\nOutput:" in call.prompt))
    selector = Selector.fit(POOL, k=1, kind="classification")
    selector.add([("it was stolen", "lost card")])
    assert [each.label for each in selector.answer([*replies], model="m", base_url=server.url)] == ["lost card", None]
    assert all(label in server.calls[0].prompt for label in ("billing", "bug", "delivery", "lost card"))


def test_a_fitted_selector_asks_a_local_model_in_its_chat_template_if_it_has_one(brisk_model, chat_model):
    selector = Selector.fit(POOL, k=2, kind="classification")
    (plain,), (turns,) = (selector.trace(["my parcel"], model=str(model)) for model in (brisk_model, chat_model))
    assert plain.prompt.text() == selector.prompt("my parcel")
    assert turns.prompt.text().count("[user]") == 3 and turns.prompt.text().endswith("[assistant]")
    assert {plain.answer.label, turns.answer.label} <= {label for _, label in POOL}


def test_a_fitted_selector_keeps_within_a_local_models_context(brisk_model):
    selector = Selector.fit([(f"{text} {'word ' * 100}", label) for text, label in POOL], kind="classification")
    (trace,) = selector.trace(["my parcel"], model=brisk_model)
    assert 0 < len(trace.prompt.built.demos) < len(selector.examples("my parcel"))
