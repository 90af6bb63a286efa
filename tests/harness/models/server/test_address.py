import logging
import traceback

import pytest

from kshot.errors import KshotError
from kshot.models.server.address import Address

from loopback import Reply, error, text

KEY = "sk-quite/secret-0123456789"


def test_the_key_is_sent_as_a_bearer_token(server, monkeypatch):
    monkeypatch.setenv("KSHOT_API_KEY", f"{KEY}\n")
    server.respond = lambda _: text("fine")
    server.model().generate(["x"])
    assert server.calls[0].authorization == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("url", "is_used"),
    [
        ("https://api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("http://localhost:8000/v1", False),
    ],
)
def test_openais_key_is_only_for_openai(monkeypatch, url, is_used):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Address.parse(url).headers == ({"Authorization": f"Bearer {KEY}"} if is_used else {})


@pytest.mark.slow
@pytest.mark.parametrize("in_url", [False, True])
@pytest.mark.parametrize(
    "echo",
    [
        lambda header: error(400, f"You sent {header}"),
        lambda header: error(400, "." * 280 + header),
        lambda header: error(401, f"Wrong key: {header[:18]}***"),
        lambda header: Reply(500, {"headers": [header]}),
        lambda header: Reply(200, header.replace("/", "\\/")),
    ],
    ids=["whole", "at the cut", "masked", "retried", "escaped"],
)
def test_credentials_that_the_server_repeats_reach_no_error_or_log(server, monkeypatch, caplog, in_url, echo):
    caplog.set_level(logging.DEBUG)
    if not in_url:
        monkeypatch.setenv("KSHOT_API_KEY", KEY)
    model = server.model(base_url=server.url.replace("//", "//me:sk-quite-secret@") if in_url else server.url)
    server.respond = lambda call: echo(call.authorization)
    with pytest.raises(KshotError) as raised:
        model.generate(["x"])
    shown = "".join(traceback.format_exception(raised.value)) + caplog.text + repr(model.identity)
    assert "sk-quite" not in shown
    assert server.calls[0].authorization.split()[1][:8] not in shown


@pytest.mark.parametrize(("key", "output"), [(KEY, "It is [hidden]"), ("EMPTY", "It is EMPTY")])
def test_a_key_is_hidden_in_outputs_but_a_placeholder_is_not(server, monkeypatch, key, output):
    monkeypatch.setenv("KSHOT_API_KEY", key)
    server.respond = lambda _: text(f"It is {key}")
    assert server.model().generate(["x"]) == [output]


def test_a_one_letter_key_leaves_the_servers_words_whole(server, monkeypatch):
    monkeypatch.setenv("KSHOT_API_KEY", "x")
    server.respond = lambda _: error(400, "maximum context length exceeded")
    with pytest.raises(KshotError, match="--max-tokens"):
        server.model().generate(["x"])


def test_a_key_that_cannot_be_a_header_is_refused_unseen(monkeypatch):
    monkeypatch.setenv("KSHOT_API_KEY", f"{KEY}\nmore")
    with pytest.raises(KshotError, match="line break") as raised:
        Address.parse("http://localhost/v1")
    assert KEY not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "me:secret@localhost:8000",
        "http://me:secret/1@localhost/v1",
        "http://me:1/secret@localhost/v1",
        "http://localhost:99999/v1",
        "",
    ],
)
def test_a_bad_url_is_refused_unseen(url):
    with pytest.raises(KshotError, match="--base-url") as raised:
        Address.parse(url)
    assert "secret" not in "".join(traceback.format_exception(raised.value))
