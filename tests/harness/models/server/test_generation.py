from dataclasses import replace

import pytest

from kshot.errors import KshotError
from kshot.models.base import Generation, Message

from loopback import MODEL, Reply, error, network, saying, text

CHAT = Generation((Message("system", "Be brief."), Message("user", "Hello")), ("\n",), 5)


def test_text_is_continued_greedily_and_cut_at_the_stop_string(server):
    tokenizer, model = network()
    prompt = "one, two, one, two, one,"
    ids = model.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=4, do_sample=False)
    output = tokenizer.decode(ids[0]).removeprefix(prompt)
    assert "," in output
    assert server.model().generate([prompt], stop=[","], max_new_tokens=4) == [output.partition(",")[0]]
    assert [call.path for call in server.calls] == ["/v1/completions"]


def test_a_conversation_goes_to_the_chat_endpoint(server):
    server.respond = lambda _: text("Hi\nthere")
    assert list(server.model(chat=True).answer([CHAT])) == [[(0, "Hi")]]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    body = {"model": MODEL, "messages": messages, "temperature": 0, "max_tokens": 5, "stop": ["\n"]}
    assert [call[:3] for call in server.calls] == [("/v1/chat/completions", body, None)]


def test_stop_strings_beyond_the_fourth_are_applied_but_not_sent(server):
    server.respond = lambda _: text("ab5c")
    assert server.model().generate(["x"], stop=list("12345")) == ["ab"]
    assert server.calls[0].body["stop"] == list("1234")


def test_refused_parameters_are_given_up_once_for_the_whole_run(server):
    def respond(call):
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "Unsupported parameter: 'stop'") if "stop" in call.body else text("Hi\nthere")

    server.respond = respond
    assert server.model(concurrency=1).generate(["a", "b"], max_new_tokens=5) == ["Hi", "Hi"]
    assert len(server.calls) == 4
    assert server.calls[-1].body["max_completion_tokens"] == 5


def choice(**fields):
    return Reply(200, {"choices": [fields]})


@pytest.mark.parametrize(
    ("reply", "written", "ending"),
    [
        (text("\n\nOslo\nmore"), "\n\nOslo\nmore", "finished"),
        (text(None), "", "finished"),
        (choice(message={"content": "", "reasoning": "Oslo or"}, finish_reason="length"), "", "cut"),
        (choice(message={"content": "Oslo", "reasoning_content": "Rome"}, finish_reason="stop"), "Oslo", "finished"),
        (text([{"type": "reasoning", "text": "Rome"}, {"type": "text", "text": "Oslo"}]), "Oslo", "finished"),
        (choice(message={"content": None, "refusal": "I cannot."}), "", "refused"),
        (choice(message={"content": "Os"}, finish_reason="content_filter"), "", "refused"),
        (choice(index=0), "", "refused"),
        (error(400, "Could not finish the message because max_tokens or model output limit was reached."), "", "cut"),
        (Reply(200, {"error": {"code": 403, "message": "Your input was flagged"}}), "", "refused"),
        (Reply(400, {"error": {"message": "The prompt was filtered.", "code": "content_filter"}}), "", "refused"),
    ],
)
def test_a_whole_turn_is_sent_without_stop_strings_and_says_how_it_ended(server, reply, written, ending):
    server.respond = lambda _: reply
    [[(_, answer)]] = server.model(chat=True).answer([replace(CHAT, whole=True)])
    assert (answer, answer.ending) == (written, ending)
    assert ["stop" in call.body for call in server.calls] == [False]


def test_plain_text_is_sent_stop_strings_until_one_comes_before_the_answer(server):
    server.respond = saying(lambda call: {"a": "Rome\nmore", "b": "\n\nOslo\nmore"}[call.body["prompt"]])
    requests = [Generation(prompt, ("\n",), 9, whole=True) for prompt in "abb"]
    answers = [answer for answered in server.model(concurrency=1).answer(requests) for _, answer in answered]
    assert answers == ["Rome", "\n\nOslo\nmore", "\n\nOslo\nmore"]
    assert ["stop" in call.body for call in server.calls] == [True, True, False, False]
    assert [answer.receipt.usage.input for answer in answers] == [1, 2, 1]  # both calls are paid for


def test_a_server_that_refuses_most_prompts_is_soon_left_alone(server):
    server.respond = lambda _: error(400, "Blocked by the content filter")
    with pytest.raises(KshotError, match="refused 20 of the first 20"):
        server.model(concurrency=1).generate([str(number) for number in range(1000)])
    assert len(server.calls) == 20


def test_a_reply_that_the_server_cuts_with_an_error_is_taken_to_have_cost_its_cap(server):
    server.respond, model = lambda _: error(400, "The model output limit was reached."), server.model()
    model.generate(["x"], max_new_tokens=77)
    assert (model.meter.bill.output_tokens, model.meter.bill.estimated) == (77, True)


def test_a_request_adds_replaces_and_removes_keys(server):
    server.respond = lambda _: text("Hi")
    server.model(request={"temperature": None, "max_completion_tokens": 99, "seed": 3}).generate(["x"], stop=[])
    assert server.calls[0].body == {"model": MODEL, "prompt": "x", "max_completion_tokens": 99, "seed": 3}


@pytest.mark.parametrize("refuses", [False, True])
def test_a_server_like_vllm_is_told_to_use_no_penalties(server, refuses):
    def respond(call):
        if refuses and "repetition_penalty" in call.body:
            return error(400, "Unknown parameter: repetition_penalty")
        sent = [call.body.get(f"{name}_penalty") for name in ("repetition", "presence", "frequency")]
        return choice(text="greedy" if sent == [1, 0, 0] else "its own", stop_reason=None)

    server.respond = respond
    assert server.model(concurrency=1).generate(["a", "b"]) == ["its own" if refuses else "greedy"] * 2
    assert len(server.calls) == 3 + refuses


@pytest.mark.parametrize("fingerprint", ["fp_ollama", "b1-3c585b3"])
@pytest.mark.parametrize("prompt", ["Hello", CHAT.prompt])
def test_what_ollama_does_to_a_request_is_said_once(server, caplog, fingerprint, prompt):
    server.respond = lambda _: Reply(200, text("Hi").body | {"system_fingerprint": fingerprint})
    list(server.model(concurrency=1).answer([Generation(prompt, (), cap) for cap in (5, 6)]))
    ollama = fingerprint == "fp_ollama"
    assert caplog.text.count("repeat_penalty 1") == ollama
    assert caplog.text.count("Add --chat") == (ollama and prompt == "Hello")


def test_a_content_in_parts_is_joined(server):
    server.respond = lambda _: text([{"type": "thinking"}, {"text": "H"}, {"text": "i"}])
    assert list(server.model().answer([CHAT])) == [[(0, "Hi")]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (error(404, "Not Found"), "add --chat"),
        (error(400, "This is a chat model"), "add --chat"),
        (error(400, "This model's maximum context length is 1024 tokens"), "--max-tokens.*--tokenizer"),
        (error(500, "the request exceeds the available context size"), "--max-tokens.*--tokenizer"),
        (error(400, "unknown model"), "unknown model.*--model"),
        (error(404, "The model `x` does not exist."), "has no such model"),
        (error(400, "{'msg': 'Not an integer', 'input': 'You do moderation.'}"), "Not an integer.*Check --model"),
        (Reply(200, {"error": {"code": 402, "message": "No credit"}}), "No credit.*quota"),
        (error(401), "No key was sent.*KSHOT_API_KEY"),
        (Reply(429, {"error": {"message": "No credit", "code": "insufficient_quota"}}), "No credit.*quota"),
        (Reply(307, "", {"Location": "/elsewhere"}), "final --base-url"),
        (Reply(200, "<html>Welcome</html>"), "not a completion.*/v1"),
        (Reply(200, {"data": []}), "not a completion"),
    ],
)
def test_a_lasting_refusal_is_not_retried_and_names_its_remedy(server, reply, remedy):
    server.respond = lambda _: reply
    with pytest.raises(KshotError, match=remedy):
        server.model().generate(["x"])
    assert len(server.calls) == 1


@pytest.mark.parametrize(("version", "penalises"), [("0.32.9", True), ("0.32.10", False), ("1.0.0-rc1", False)])
def test_only_an_old_ollama_is_said_to_penalise_repeats(server, caplog, version, penalises):
    server.pages["/api/version"] = {"version": version}
    server.respond = lambda _: Reply(200, {"choices": [{"text": "x"}], "system_fingerprint": "fp_ollama"})
    server.model().generate(["Hello"])
    assert ("repeat_penalty 1" in caplog.text) == penalises
