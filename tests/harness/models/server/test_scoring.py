import pytest
import torch

from kshot.errors import KshotError
from kshot.models.base import Message, Scoring

from loopback import Reply, complete, error, for_each, network

YES_OR_NO = [("A:", [" yes", " no"])]


def forward(text, start):
    """The summed log-probability and number of the text's tokens from `start` on, by the model's own loss."""
    tokenizer, model = network()
    ids = torch.tensor([tokenizer.encode(text)])
    labels = ids.clone()
    labels[0, :start] = -100
    count = ids.shape[1] - start
    return pytest.approx((-float(model(ids, labels=labels).loss) * count, count), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompt", "choices", "condition"),
    [
        ("It was", [" good", " not at all what I hoped"], "It was"),
        ("Label:", ["(A)", "(B)"], "Label"),
        ("it is un", ["happy", " known"], "it is"),
        ("it is un", [" known", "happy"], "it is"),
        ("A: ", ["yes", "no"], "A:"),
        ("Café 😀 日本語 →", [" naïve", " 日本", " 🙂"], "Café 😀 日本語 →"),
        ("東京は日本", ["語", "人"], "東京は日本"),
    ],
)
def test_all_choices_are_scored_whole_after_the_same_tokens(server, prompt, choices, condition):
    start = len(network()[0].encode(condition))
    assert server.model().score([(prompt, choices)]) == [[forward(prompt + choice, start) for choice in choices]]


def test_parts_of_characters_that_are_spelt_alike_are_not_taken_for_the_same_token(server):
    echoes = {"a日": [None, -1, -2, -9], "a日本": [None, -1, -5, -3, -9]}

    def respond(call):
        if isinstance(call.prompt, list):
            return error(400)
        if values := echoes.get(call.prompt):
            tokens = ["a"] + ["\ufffd"] * (len(values) - 1)
            return Reply(200, {"choices": [{"logprobs": {"tokens": tokens, "token_logprobs": values}}]})
        return complete(call)

    server.respond = respond
    assert server.model().score([("a日", ["本"])]) == [[(-8, 2)]]


def test_a_server_that_generates_no_token_loses_none_of_the_choice(server):
    server.respond = lambda call: edited(call, slice(None, -1), completion_tokens=0)
    assert server.model().score(YES_OR_NO) == [[forward("A: yes", 2), forward("A: no", 2)]]


def test_a_server_that_miscounts_its_generated_tokens_is_refused(server):
    server.respond = lambda call: edited(call, slice(None, -1), completion_tokens=1)
    with pytest.raises(KshotError, match="do not end where"):
        server.model().score(YES_OR_NO)


def edited(call, kept, completion_tokens):
    if isinstance(call.prompt, list):
        return for_each(lambda one: edited(one, kept, completion_tokens), call)
    reply = complete(call)
    choice = reply.body["choices"][0]
    choice["logprobs"] = {name: values[kept] for name, values in choice["logprobs"].items()}
    reply.body["usage"]["completion_tokens"] = completion_tokens
    return reply


def test_after_the_probes_a_row_is_one_call(server):
    model = server.model()
    model.score(YES_OR_NO)
    server.calls.clear()
    model.score(YES_OR_NO)
    assert [call.prompt for call in server.calls] == [["A:", "A: yes", "A: no"]]


def test_a_list_is_read_by_index_in_whatever_order_it_comes(server):
    def respond(call):
        reply = complete(call)
        reply.body["choices"].reverse()
        return reply

    server.respond = respond
    assert server.model().score(YES_OR_NO) == [[forward("A: yes", 2), forward("A: no", 2)]]
    assert server.calls[-1].prompt == ["A:", "A: yes", "A: no"]


def one_generates_nothing(call):
    return for_each(lambda one: edited(one, slice(-1), 0) if one.prompt == "A: yes" else complete(one), call)


def backwards_without_indices(call):
    reply = complete(call)
    reply.body["choices"] = [{"logprobs": each["logprobs"]} for each in reversed(reply.body["choices"])]
    return reply


@pytest.mark.slow
@pytest.mark.parametrize(
    ("to_a_list", "lists"),
    [
        (lambda _: error(500), 1),
        (lambda call: complete(call._replace(body={**call.body, "prompt": call.prompt[0]})), 1),
        (backwards_without_indices, 1),
        (lambda call: error(422, "At most 2 prompts") if len(call.prompt) > 2 else complete(call), 2),
        (lambda call: error(413) if len(call.prompt) > 2 else complete(call), 2),
        (one_generates_nothing, 2),
    ],
    ids=["500", "only the first", "no indices", "too many", "too large", "uneven"],
)
def test_a_server_that_fails_on_a_list_gets_one_text_a_call_from_then_on(server, to_a_list, lists):
    server.respond = lambda call: to_a_list(call) if isinstance(call.prompt, list) else complete(call)
    assert server.model(concurrency=1).score(YES_OR_NO * 2) == [[forward("A: yes", 2), forward("A: no", 2)]] * 2
    assert sum(isinstance(call.prompt, list) for call in server.calls) == lists


@pytest.mark.parametrize(
    "respond",
    [
        lambda call: complete(call._replace(body={**call.body, "echo": False})),
        lambda _: Reply(200, {"choices": [{"text": ",", "logprobs": {"content": [{"token": ",", "logprob": -1}]}}]}),
        lambda _: Reply(200, {"choices": [{"text": ",", "logprobs": None}]}),
        lambda _: error(400, "Setting 'echo' and 'logprobs' at the same time is not supported"),
        lambda _: error(404),
        lambda _: error(500, "Only no echo is supported"),
    ],
    ids=["ignored", "other layout", "no logprobs", "400", "404", "500"],
)
def test_a_server_without_echo_is_found_in_one_call_and_generation_is_offered(server, respond):
    server.respond = respond
    with pytest.raises(KshotError, match="--scoring generation"):
        server.model().score(YES_OR_NO * 20)
    assert len(server.calls) == 1


def test_a_wrong_model_name_is_not_taken_for_a_server_without_echo(server):
    server.respond = lambda _: error(404, "The model `x` does not exist.")
    with pytest.raises(KshotError, match="has no such model") as caught:
        server.model().score(YES_OR_NO)
    assert "echo" not in str(caught.value)


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        (Scoring("A: ", ("no", " yes")), "ends with a space"),
        (Scoring("", ("yes",)), "empty"),
        (Scoring("A:", ("",)), "empty"),
        (Scoring((Message("user", "Well?"),), ("yes",)), "--scoring generation"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_call(server, scoring, message):
    with pytest.raises(KshotError, match=message):
        list(server.model().answer([Scoring("A:", (" yes",)), scoring]))
    assert not server.calls


def test_a_choice_that_changes_the_first_token_is_refused(server):
    with pytest.raises(KshotError, match="first token"):
        server.model().score([("th", ["e"])])
