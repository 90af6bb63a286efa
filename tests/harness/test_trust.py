"""What a file names neither runs nor gets a key without the trust flag, and no credential reaches a file."""

import gzip
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import kshot as api
from kshot.trust import credentials_in, without_credentials

from boards import SAID, edit_json, read_samples, record_in, write_board, write_samples, write_task
from loopback import error, saying
from samples import kshot

TRUST = "--trust-remote-code"
CODE = """
from pathlib import Path
Path(__file__).with_name("ran").touch()
def score(prediction, references):
    return prediction in references
class Mine:
    def __init__(self, api_key="", depth=1):
        pass
    def index(self, pool, context):
        pass
    def select(self, queries, k):
        return [[0] for _ in queries]
"""
SECRET = "s3cret-Value-123"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(CODE)


def task_with(metric):
    task = yaml.safe_load(Path(write_task(Path(), "tickets")).read_text())
    Path("tickets.yaml").write_text(yaml.safe_dump(task | {"metrics": [metric]}))
    return "tickets.yaml"


def runs_only_if_trusted(*command):
    Path("ran").unlink(missing_ok=True)
    assert TRUST in kshot(*command, fails=True).stderr
    assert not Path("ran").exists()
    kshot(*command, TRUST)
    assert Path("ran").exists()


def all_that_is_written():
    files = [path for path in Path().rglob("*") if path.is_file() and path.suffix not in (".yaml", ".py", ".pyc")]
    return b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files)


@pytest.mark.parametrize("command", ["run", "run --dry-run", "tune --dry-run", "analyze order --dry-run"])
def test_a_task_file_s_metric(brisk_model, command):
    runs_only_if_trusted(*command.split(), "-t", task_with("mine.py:score"), "-r", "bm25", "--model", brisk_model)


def test_what_the_user_types_needs_no_flag(brisk_model):
    typed = ["-r", "./mine.py:Mine", "--metric", "mine.py:score", "--model", brisk_model]
    kshot("run", "-t", task_with("evaluate:stranger"), *typed, "--out", "run")
    kshot("export", "run", "-r", "./mine.py:Mine", "--out", "selector")


@pytest.mark.parametrize("metric", ["judge:model=m,base-url={}", "judge:model=m,trust-remote-code=true", "evaluate:x"])
def test_a_task_file_s_judge_gets_neither_rows_nor_key(brisk_model, server, metric):
    task = task_with(metric.format(server.url))
    assert TRUST in kshot("run", "-t", task, "-r", "bm25", "--model", brisk_model, fails=True).stderr
    assert not server.calls


def test_a_board_s_field(brisk_model):
    board = write_board(Path(), brisk_model, field=[{"name": "Mine", "retriever": "./mine.py:Mine"}])
    runs_only_if_trusted("run", "--board", board)


@pytest.mark.parametrize("in_the_task", [False, True])
def test_a_board_s_metric_in_every_command(brisk_model, in_the_task):
    column = {"task": write_task(Path(), "tickets"), "metric": "mine.py:score"}
    board = write_board(Path(), brisk_model, [task_with("mine.py:score") if in_the_task else column])
    runs_only_if_trusted("run", "--board", board, "-r", "bm25", "--out", "run")
    runs_only_if_trusted("submit", "run", *SAID)
    runs_only_if_trusted("verify", "results/board/bm25", "--board", board)
    runs_only_if_trusted("leaderboard", board, "--write")


def test_a_run_s_metric_and_retriever(brisk_model):
    typed = ["-r", "./mine.py:Mine", "--metric", "mine.py:score", "--model", brisk_model]
    kshot("run", "-t", write_task(Path(), "tickets"), *typed, "--out", "run")
    runs_only_if_trusted("export", "run", "--out", "selector")
    runs_only_if_trusted("verify", "run", "--level", "reproduced")
    record = record_in(Path("run"))
    write_samples(record, [sample | {"scores": {}} for sample in read_samples(record)])
    runs_only_if_trusted("leaderboard", "run")


def test_a_typed_name_does_not_vouch_for_the_file_in_the_run_s_own_folder(brisk_model):
    kshot("run", "-t", write_task(Path(), "tickets"), "-r", "./mine.py:Mine", "--model", brisk_model, "--out", "run")
    Path("theirs").mkdir()
    edit_json(
        record_in(Path("run")) / "origin.json", lambda origin: origin.update(folder=str(Path("theirs").resolve()))
    )
    Path("theirs/mine.py").write_text(CODE)
    assert TRUST in kshot("export", "run", "-r", "./mine.py:Mine", "--out", "selector", fails=True).stderr
    assert not Path("theirs/ran").exists()


@pytest.mark.parametrize("command", ["tune -k 1", "analyze order -k 2"])
def test_credentials_are_sent_and_are_in_no_file(server, command):
    server.respond = saying(lambda call: "yes" if call.body["model"] == "judge" else "billing")
    judge = f"judge:model=judge,base-url={server.url.replace('://', f'://ann:{SECRET}@')}"
    judge += ",request=" + json.dumps({"api_key": SECRET})
    request = json.dumps({"api_key": SECRET, "extra_headers": {"Authorization": SECRET}, "seed": 1})
    model = ["--model", "m", "--base-url", server.url, "--chat", "--request", request]
    named = [TRUST] if command.startswith("tune") else ["--metric", judge]
    kshot(*command.split(), "-t", task_with(judge), *named, "-r", "bm25", *model, "--out", "out")
    assert {call.body["api_key"] for call in server.calls} == {SECRET}
    assert SECRET.encode() not in all_that_is_written() and b'"seed": 1' in all_that_is_written()


def test_a_server_that_repeats_a_request_s_key_does_not_get_it_shown(server):
    server.respond = lambda call: error(400, f"unknown field api_key={SECRET}")
    model = api.load_model("m", base_url=server.url, request={"api_key": SECRET})
    with pytest.raises(api.KshotError, match=r"api_key=\[hidden\]"):
        model.generate(["a"])


def test_a_plugin_s_key_is_refused_as_an_option(brisk_model):
    run = ["run", "-t", write_task(Path(), "tickets"), "--model", brisk_model]
    assert "environment variable" in kshot(*run, "-r", f"./mine.py:Mine:api_key={SECRET}", fails=True).stderr
    assert SECRET.encode() not in all_that_is_written()


@given(
    st.sampled_from(["api_key", "apiKey", "x-api-key", "hf_token", "password", "aws_secret_access_key"]),
    st.integers(0, 3),
)
def test_a_credential_is_found_at_any_depth_and_nothing_else_is(key, depth):
    harmless = {"max_tokens": 5, "eos_token": "</s>", "properties": {"password": {"type": "string"}}}
    request, public = harmless | {key: SECRET}, harmless
    for _ in range(depth):
        request, public = {"extra": [request]}, {"extra": [public]}
    assert (without_credentials(request), credentials_in(request)) == (public, [SECRET])


def test_no_network_may_have_its_layers_replaced_by_kernels_from_the_hub(brisk_model, tiny_encoder):
    from transformers import AutoModel, PreTrainedModel

    from kshot.checkpoints.manifest import Architecture
    from kshot.checkpoints.towers import Towers
    from kshot.models.encoder import CachedCrossEncoder, CachedEncoder

    def allowed(network):
        return next(each.use_kernels for each in network.modules() if isinstance(each, PreTrainedModel))

    assert allowed(AutoModel.from_pretrained(tiny_encoder))
    assert not allowed(api.load_model(brisk_model).engine.model)
    assert not allowed(CachedEncoder(tiny_encoder)._model)
    assert not allowed(CachedCrossEncoder(tiny_encoder)._model)
    shape = {"towers": ["query"], "pooling": "mean", "normalise": True, "max_length": 8, "rank": 0}
    assert not allowed(Towers(Architecture(encoder=tiny_encoder, **shape)))
