"""`kshot serve` in a process of its own, on loopback."""

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

import kshot as api
from kshot import Selector

from loopback import error, saying
from samples import COMMAND, POOL, ROWS, kshot, own_files, write_csv

pytestmark = pytest.mark.slow
TEXTS = [text for text, _ in ROWS]


@pytest.fixture
def saved(tmp_path):
    Selector.fit(POOL, "fitted:encoder=none", k=2).save(tmp_path / "selector")
    return tmp_path / "selector"


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def serve(folder, *options, **environment):
            command = [*COMMAND, "serve", str(folder), "--port", "0", *options]
            process = stack.enter_context(
                subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment)
            )
            stack.callback(process.terminate)
            address = re.search(r"http://127.0.0.1:\d+", line := process.stderr.readline())
            assert address, line
            return stack.enter_context(httpx.Client(base_url=address[0], trust_env=False, timeout=60))

        yield serve


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_answers_as_the_selector_does_and_refuses_what_it_cannot_use(saved, serve):
    client, selector = serve(saved), Selector.load(saved)
    answers = client.post("/predict", json={"inputs": TEXTS}).json()["answers"]
    assert [(each["label"], each["confidence"], each["asked"]) for each in answers] == selector.answer(TEXTS)
    (prompt,) = client.post("/prompt", json={"inputs": TEXTS[:1]}).json()["prompts"]
    assert [tuple(each.values()) for each in prompt["demonstrations"]] == selector.examples(TEXTS[0])
    assert client.get("/health").json()["rows"] == len(POOL)
    assert {"/predict", "/prompt", "/health"} == set(client.get("/openapi.json").json()["paths"])
    assert client.get("/docs").status_code == 200

    as_json = {"Content-Type": "application/json"}
    for status, cause, content in [
        (422, "inputs: Field required", "{}"),
        (422, "JSON", "{"),
        (422, "valid list", '{"inputs": "text"}'),
        (422, "valid string", '{"inputs": [NaN]}'),
        (422, "has no columns", '{"inputs": [{"text": "a"}]}'),
        (422, "surrogate|unicode", '{"inputs": ["\\ud83d"]}'),
        (422, "at most 1000", '{"inputs": [' + '"a",' * 1000 + '"a"]}'),
        (413, "1,000,000 bytes", iter([b" " * 600_000] * 2)),
    ]:
        reply = client.post("/predict", content=content, headers=as_json)
        assert reply.status_code == status and re.search(cause, reply.json()["detail"]), reply.text
    assert client.get("/health", headers={"Host": "example.test"}).status_code == 403


def test_beyond_loopback_it_needs_a_key_and_then_asks_for_it(saved, serve, monkeypatch):
    monkeypatch.delenv("KSHOT_SERVE_KEY", raising=False)
    assert "Set KSHOT_SERVE_KEY" in kshot("serve", saved, "--host", "0.0.0.0", fails=True).stderr
    client = serve(saved, KSHOT_SERVE_KEY="a-key-of-sixteen")
    for key, status in (("", 401), ("Bearer wrong", 401), ("Bearer a-key-of-sixteen", 200)):
        assert client.post("/prompt", json={"inputs": TEXTS}, headers={"Authorization": key}).status_code == status


def test_it_takes_up_a_new_save_without_dropping_a_request_and_survives_a_broken_one(saved, serve, tmp_path):
    client, done = serve(saved), []

    def ask():
        statuses = set()
        while not done:
            statuses.add(client.post("/predict", json={"inputs": TEXTS}).status_code)
        return statuses

    with ThreadPoolExecutor(4) as threads:
        asking = [threads.submit(ask) for _ in range(4)]
        try:
            for number in range(1, 4):
                api.add(saved, write_csv(tmp_path / f"{number}.csv", [(f"row {number}", "account")]))
            until(lambda: client.get("/health").json()["rows"] == len(POOL) + 3)
            (saved / "selector.json").write_text("{")
            until(lambda: client.get("/health").json()["status"] == "stale")
        finally:
            done.append(True)
        assert set().union(*(each.result() for each in asking)) == {200}
    assert client.post("/predict", json={"inputs": ["row 3"]}).json()["answers"][0]["label"] == "account"


def test_a_server_without_a_models_name_is_refused_at_the_start(saved):
    assert "Name one with --model" in kshot("serve", saved, "--base-url", "http://127.0.0.1:9", fails=True).stderr


def test_when_the_model_is_down_the_classifier_answers_and_it_says_so(tmp_path, server, serve):
    server.respond = saying(lambda call: "bug")
    kshot(
        "run",
        *own_files(tmp_path),
        "-r",
        "bm25",
        "--model",
        "m",
        "--chat",
        "--base-url",
        server.url,
        "--out",
        tmp_path / "run",
    )
    selector = api.export(tmp_path / "run", tmp_path / "selector")
    assert "--no-model" in kshot("serve", tmp_path / "selector", fails=True).stderr
    client, asked = serve(tmp_path / "selector", "--base-url", server.url, "--retries", "0"), {"inputs": ["my parcel"]}
    (answer,) = client.post("/predict", json=asked).json()["answers"]
    assert (answer["label"], answer["asked"], answer["fallback"]) == ("bug", True, False)
    assert (
        client.post("/prompt", json=asked).json()["prompts"][0]["request"]
        == selector.request("my parcel")
        == server.calls[-1].body
    )
    server.respond = lambda call: error(503)
    (answer,), warning = client.post("/predict", json=asked).json().values()
    assert (answer["label"], answer["asked"], answer["fallback"]) == ("delivery", False, True) and "is down" in warning
