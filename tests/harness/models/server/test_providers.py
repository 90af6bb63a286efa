"""Each recipe of the manual, against a loopback server that answers as that provider's documentation says."""

import json
import re
import time

import pytest

import kshot
from kshot import KshotError
from kshot.models.server.address import Address
from kshot.models.server.client import Client

from loopback import Reply, error, text
from samples import POOL, ROWS, write_csv

GOLD = dict(ROWS)


def gold(call):
    return next(GOLD[query] for query in GOLD if query in call.body["messages"][-1]["content"])


def held(call):
    assert call.body["response_format"]["json_schema"]["strict"]
    return text(json.dumps({"label": gold(call)}))


def openai(call):
    """Its reasoning models."""
    if "max_tokens" in call.body:
        return error(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if "temperature" in call.body:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return held(call)


def azure(call):
    return openai(call) if call.path.endswith("?api-version=2024-10-21") and call.headers["api-key"] else error(404)


PROVIDERS = {
    "openai": ("", openai),
    "azure": ("/openai/deployments/mine/chat/completions?api-version=2024-10-21", azure),
    "anthropic": ("/", lambda call: text(f"The label is **{gold(call)}**.")),  # which ignores the schema
    "gemini": ("/openai/", held),
    "bedrock": ("", lambda call: text(f"<reasoning>Not a bug.</reasoning>{gold(call)}")),
    "llama.cpp": ("", held),
    "ollama": ("", held),
}


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    monkeypatch.setenv("KSHOT_API_KEY", "the-secret-key")
    files = kshot.Files(
        write_csv(tmp_path / "pool.csv", POOL), "text", "label", eval=write_csv(tmp_path / "rows.csv", ROWS)
    )

    def run(respond, ending="", plain=None, **options):
        server.respond = lambda call: respond(call) if "/chat/" in call.path else plain or error(404, "Not found")
        found = kshot.evaluate(
            files, "bm25", model="m", base_url=server.url + ending, k=1, out=tmp_path / "out", **options
        )
        assert not any(b"secret" in path.read_bytes() for path in (tmp_path / "out").rglob("*.json"))
        return found.to_dict()["results"][0]

    return run


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_chat_api_needs_only_its_address_and_the_models_name(name, run, server):
    ending, respond = PROVIDERS[name]
    plain = text("without log-probabilities") if name in ("llama.cpp", "ollama") else None
    assert run(respond, ending, plain)["score"] == 1
    server.calls = []
    assert run(respond, ending, plain)["score"] == 1 and len(server.calls) == bool(plain)


def test_a_choice_that_the_user_has_made_is_not_overruled(run):
    with pytest.raises(KshotError, match="cannot score choices"):
        run(held, chat=False)


@pytest.mark.parametrize(
    ("address", "variable"),
    [
        ("https://api.anthropic.com/v1/", "ANTHROPIC_API_KEY"),
        ("https://generativelanguage.googleapis.com/v1beta/openai/", "GEMINI_API_KEY"),
        ("https://mine.openai.azure.com/openai/v1/", "AZURE_OPENAI_API_KEY"),
        ("https://bedrock-mantle.us-east-1.api.aws/v1", "AWS_BEARER_TOKEN_BEDROCK"),
    ],
)
def test_a_providers_own_variable_goes_to_its_host_alone(address, variable, monkeypatch):
    """Only the address is parsed. Nothing is sent."""
    monkeypatch.delenv("KSHOT_API_KEY", raising=False)
    monkeypatch.setenv(variable, "own-key")
    assert Address.parse(address).headers == {"Authorization": "Bearer own-key"}
    assert not Address.parse(re.sub(r"\.(com|aws)/", r".\1.example.test/", address)).headers


def test_a_gateways_header_is_sent_and_never_stored(run, server):
    run(held, header="X-Gateway-Key: a-secret-value")
    assert {call.headers["X-Gateway-Key"] for call in server.calls} == {"a-secret-value"}


@pytest.mark.parametrize(
    "choices", [[], [{"message": {"content": None}, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]]
)
def test_a_filtered_reply_is_a_refused_row(run, choices):
    result = run(lambda call: Reply(200, {"choices": choices}) if gold(call) == "bug" else held(call))
    assert (result["counts"]["refused"], result["score"]) == (2, pytest.approx(4 / 6))


def test_a_delay_in_the_body_is_waited_out(run, server, monkeypatch):
    waits, start = [], time.monotonic()
    monkeypatch.setattr(Client, "_wait_until", lambda self, moment: waits.append(moment))
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "47s"}]
    server.faults = [Reply(429, [{"error": {"code": 429, "message": "Quota exceeded", "details": details}}])]
    assert run(held, chat=True)["score"] == 1 and max(waits) >= start + 47


def test_a_request_over_the_rate_limit_itself_is_not_tried_again(run, server):
    with pytest.raises(KshotError, match="One request is over your limit of tokens a minute"):
        run(
            lambda call: error(429, "Request too large for m on tokens per min (TPM): Limit 30"),
            chat=True,
            concurrency=1,
        )
    assert len(server.calls) == 1


def test_sglang_is_told_to_turn_its_penalty_off(run, server):
    def respond(call):
        reply = held(call)
        reply.body["choices"][0]["matched_stop"] = None
        return reply

    run(respond, chat=True)
    assert server.calls[-1].body["repetition_penalty"] == 1


def test_a_proxy_of_an_unknown_kind_gets_a_message_and_socks_is_known(run, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")  # which no_proxy keeps the requests from
    assert run(held)["score"] == 1
    monkeypatch.setenv("ALL_PROXY", "gopher://127.0.0.1:9")
    monkeypatch.setenv("all_proxy", "gopher://127.0.0.1:9")
    with pytest.raises(KshotError, match="Cannot use the proxy"):
        run(held, revision="new")


def test_a_dry_run_says_what_scoring_many_labels_costs(server, tmp_path):
    rows = write_csv(tmp_path / "rows.csv", [(f"text {number}", f"label{number % 20}") for number in range(100)])
    forecast = kshot.dry_run(
        kshot.Files(rows, "text", "label"), "random", model="m", base_url=server.url, near_copies="ignore"
    )
    assert "reads its prompt 21 times" in " ".join(str(forecast).split()) and not server.calls
