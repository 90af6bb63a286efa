"""One meter for the model, a judge and an encoder. Each expected figure is what the server itself has counted."""

import json
import socket
import sys

import pytest

import kshot as api
from kshot import KshotError

from loopback import Reply, saying
from samples import kshot, kshot_process, wordy, write_csv

PRICES = {"input_price": 1000, "output_price": 1000}


@pytest.fixture
def ask(server, tmp_path, monkeypatch):
    """A public function, on 200 rows whose model, judge and encoder are all on the server."""
    monkeypatch.setenv("KSHOT_ENCODER_URL", server.url)
    chat = saying(lambda call: "yes" if call.body["model"] == "judge" else call.prompt.split()[-2])

    def respond(call):
        if "input" not in call.body:
            return chat(call)
        rows = [{"embedding": [text.count("e"), text.count("z"), 1]} for text in call.body["input"]]
        return Reply(200, {"data": rows, "usage": {"prompt_tokens": words_in(call)}})

    server.respond = respond
    rows = [(text, text.split()[-1] + " " + text.split()[0]) for text in wordy(200)]
    files = api.Files(write_csv(tmp_path / "rows.csv", rows), "text", "label")
    usual = {"model": "m", "base_url": server.url, "chat": True, "k": 1}
    return lambda function, retriever="bm25", **options: function(files, retriever, **usual | options)


def judge(server, more=""):
    return f"judge:model=judge,base-url={server.url}{more}"


def words_in(call):
    return sum(len(text.split()) for text in call.body.get("input") or [call.prompt])


def spent(calls):
    return sum(words_in(call) + ("input" not in call.body) for call in calls) / 1000


@pytest.mark.slow
def test_a_dry_run_sends_nothing_counts_everything_and_leaves_no_false_vector(ask, server):
    everything = {"retriever": "sbert:encoder=server:e", "metrics": judge(server), **PRICES}
    forecast = ask(api.dry_run, **everything).to_dict()
    outlook = ask(api.tune, dry_run=True, **everything).to_dict()
    assert not server.calls
    usage = ask(api.evaluate, **everything).to_dict()["usage"]
    by_model = {name: sum(call.body["model"] == name for call in server.calls) for name in ("m", "e", "judge")}
    assert by_model == {"m": 40, "e": 8, "judge": 80}
    assert [forecast[key] for key in ("to_compute", "encoder_requests", "judge_requests")] == [40, 8, 80]
    assert (usage["requests"], usage["cost"]) == (128, pytest.approx(spent(server.calls)))
    assert usage["cost"] <= forecast["cost"]
    ask(api.tune, **everything)
    assert len(server.calls) - 128 <= outlook["most_requests"]


def test_a_judge_and_an_encoder_may_have_prices_of_their_own(ask, server):
    metric = judge(server, ",input-price=0,output-price=0")
    report = ask(api.evaluate, "sbert:encoder=server:e", metrics=metric, encoder_price=0, **PRICES)
    assert report.to_dict()["usage"]["cost"] == pytest.approx(spent(c for c in server.calls if c.body["model"] == "m"))


@pytest.mark.slow
@pytest.mark.parametrize("most", [3, 30, 100])
def test_the_cap_on_requests_covers_them_all_and_a_rerun_gets_no_more(ask, server, most):
    for _ in range(3):
        with pytest.raises(KshotError, match="higher cap"):
            ask(api.evaluate, "sbert:encoder=server:e", metrics=judge(server), max_requests=most)
    assert len(server.calls) <= most + 2, "but for the probe by which each command knows the encoder"
    ask(api.evaluate, "sbert:encoder=server:e", metrics=judge(server), max_requests=130)


def test_the_cap_on_spend_is_the_job_s(ask, server):
    for _ in range(3):
        with pytest.raises(KshotError, match="higher cap"):
            ask(api.evaluate, max_spend=0.5, **PRICES)
    assert 0.25 < spent(server.calls) <= 0.5
    ask(api.evaluate, max_spend=2, **PRICES)
    assert len(server.calls) == 40
    ask(api.evaluate, max_spend=0, **PRICES)  # all is cached, so nothing is spent


@pytest.mark.slow
@pytest.mark.parametrize("retriever", ["bm25", "sbert:encoder=server:e"])
def test_a_tuning_with_a_judge_ends_within_its_limit(ask, server, tmp_path, retriever):
    found = ask(api.tune, retriever, metrics=judge(server), max_requests=100, out=tmp_path / "out").to_dict()
    assert found["limited"] and 50 < len(server.calls) <= 100


@pytest.mark.slow
def test_under_a_launcher_only_one_process_asks_the_server(ask, server, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["--master-addr", "127.0.0.1", "--master-port", str(probe.getsockname()[1])]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address, "-m", "--", "kshot"]
    run = ["run", "--pool", tmp_path / "rows.csv", "--input", "text", "--target", "label", "-r", "bm25", "--json"]
    model = ["--model", "m", "--base-url", server.url, "--chat", "--out", tmp_path / "out"]
    result = kshot_process(*run, *model, command=launcher)
    assert json.loads(result.stdout)["requests"]["computed"] == len(server.calls) == 40


def naming(server, name):
    respond = server.respond

    def named(call):
        reply = respond(call)
        reply.body["model"] = name()
        return reply

    server.respond = named


def test_a_server_that_changes_its_model_stops_the_run_and_every_rerun(ask, server, tmp_path):
    naming(server, lambda: "m-june" if len(server.calls) <= 20 else "m-july")
    for _ in range(2):
        with pytest.raises(KshotError, match="two models, 'm-june' and 'm-july'"):
            ask(api.evaluate, concurrency=1, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    ask(api.evaluate, revision="july", out=tmp_path / "out")
    assert json.loads(next(tmp_path.rglob("result.json")).read_text())["protocol"]["answered_by"] == "m-july"


def test_runs_that_two_models_answered_are_not_ranked_or_compared(ask, server, tmp_path):
    naming(server, lambda: "m-june" if len(server.calls) <= 40 else "m-july")
    for retriever in ("bm25", "zero-shot"):
        ask(api.evaluate, retriever, out=tmp_path / retriever)
    assert "answered_by is m-july" in kshot("leaderboard", tmp_path / "bm25", tmp_path / "zero-shot", fails=True).stderr
    with pytest.raises(KshotError, match="two models"):
        ask(api.evaluate, ["bm25", "zero-shot"])


def test_a_server_needs_the_model_s_name(ask, server):
    with pytest.raises(KshotError, match="--base-url needs --model"):
        ask(api.evaluate, model=None)
    assert (
        "--base-url needs --model"
        in kshot("train", "udr", "-t", "trec", "--base-url", server.url, "--dry-run", fails=True).stderr
    )
