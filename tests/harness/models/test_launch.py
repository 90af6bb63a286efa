"""Real processes: several at once, and one that is stopped."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial

import pytest

from kshot.errors import KshotError
from kshot.models import launch
from kshot.settings import ModelSettings

import tiny
from samples import COMMAND, POOL, ROWS, inspected, kshot, kshot_process, own_files

pytestmark = pytest.mark.slow


def assert_same_rows(first, second):
    first, second = inspected(first), inspected(second)
    assert [row.pop("logprobs") for row in first] == [pytest.approx(row.pop("logprobs"), abs=1e-4) for row in second]
    assert first == second


@pytest.mark.parametrize("count", [6, 5, 1])
def test_two_processes_give_what_one_does(tmp_path, tiny_model, monkeypatch, count):
    run = ["run", *own_files(tmp_path, rows=ROWS[:count]), "-r", "random", "-k", 3, "--model", tiny_model]
    kshot(*run, "--out", tmp_path / "one")
    monkeypatch.setenv("KSHOT_CACHE", str(tmp_path / "another cache"))
    before = dict(os.environ)
    result = kshot(*run, "--out", tmp_path / "two", "--processes", 2, "--json")
    assert json.loads(result.stdout)["requests"] == {"computed": count, "cached": 0}
    assert len({row["id"] for row in inspected(tmp_path / "two")}) == count
    assert_same_rows(tmp_path / "one", tmp_path / "two")
    assert os.environ == before


def test_a_worker_with_other_weights_under_the_same_name_is_refused(tmp_path, monkeypatch):
    """Each process stands for a machine, and has a folder of its own."""
    for rank in (0, 1):
        tiny.save(tmp_path / str(rank) / "m", seed=rank)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": "2"}

    def node(rank):
        environment = os.environ | place | {"RANK": str(rank), "LOCAL_RANK": "0"}
        return kshot_process("run", *files, "-r", "random", "--model", "m", cwd=tmp_path / str(rank), env=environment)

    files = own_files(tmp_path)
    with ThreadPoolExecutor() as nodes:
        main, _ = nodes.map(node, (0, 1))
    assert main.returncode == 1 and "Process 1: m is another model here: its revision is" in main.stderr


def test_under_torchrun_both_processes_work_and_one_reports(tmp_path, tiny_model, monkeypatch):
    run = ["run", *own_files(tmp_path), "-r", "random", "--model", tiny_model, "--json"]
    kshot(*run, "--out", tmp_path / "one")
    monkeypatch.setenv("KSHOT_CACHE", str(tmp_path / "another cache"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    (tmp_path / "counting.py").write_text(
        "import os, pathlib\nfrom kshot.cli import main\nfrom kshot.models.local import LocalModel\n"
        "answer = LocalModel.answer\n"
        "def counting(self, requests):\n"
        "    pathlib.Path(__file__).with_name('rank' + os.environ['RANK']).write_text(str(len(requests)))\n"
        "    return answer(self, requests)\n"
        "LocalModel.answer = counting\nmain()\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["--master-addr", "127.0.0.1", "--master-port", str(probe.getsockname()[1])]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *address]
    result = kshot_process(*run, "--out", tmp_path / "two", command=[*launcher, "--", str(tmp_path / "counting.py")])
    assert json.loads(result.stdout)["requests"]["computed"] == 6
    shares = [int((tmp_path / f"rank{rank}").read_text()) for rank in (0, 1)]
    assert sum(shares) == 6
    assert min(shares) >= 2
    assert_same_rows(tmp_path / "one", tmp_path / "two")


def test_an_accelerate_launch_that_starts_too_few_processes_is_refused(tmp_path, tiny_model):
    launcher = [sys.executable, "-m", "accelerate.commands.launch", "--cpu", "--num_processes", "2", "-m", "kshot"]
    run = ["run", *own_files(tmp_path), "-r", "random", "--model", tiny_model, "--out", str(tmp_path / "out")]
    result = subprocess.run([*launcher, *run], capture_output=True, text=True, timeout=300)
    assert result.returncode != 0
    assert "started only one" in result.stderr


@pytest.mark.parametrize(
    ("environment", "options", "message"),
    [
        ({"WORLD_SIZE": "2"}, [], "no launcher gave this process a rank"),
        ({"WORLD_SIZE": "3", "RANK": "0"}, ["--processes", 2], "started 3 processes, not 2"),
    ],
)
def test_a_world_size_that_disagrees_is_refused(tmp_path, tiny_model, monkeypatch, environment, options, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert (
        message
        in kshot("run", *own_files(tmp_path), "-r", "random", "--model", tiny_model, *options, fails=True).stderr
    )


STEP = "import os, torch; torch.distributed.get_rank() and os._exit(1); torch.distributed.all_reduce(torch.ones(1))"


@pytest.mark.parametrize("training", [False, True])
def test_a_worker_that_dies_ends_the_run_with_the_cause(tiny_model, monkeypatch, training):
    workers, start = [], launch._worker
    monkeypatch.setattr(launch, "_worker", lambda rank: workers.append(start(rank)) or workers[-1])

    def work(model):
        model.score([("One", [" two"])])
        if training:
            model.together(partial(exec, STEP))
        workers[0].kill()
        model.score([("Two", [" three"])])

    with pytest.raises(KshotError, match=r"Another process of this run has stopped.*continues from the cache"):
        launch.with_local_model(ModelSettings(tiny_model, processes=2), work, 0)


def stored_answers(cache):
    for path in cache.glob("answers-v1*.sqlite"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as file:
            return file.execute("SELECT count(*) FROM entries").fetchone()[0]
    return 0


@pytest.mark.parametrize(("stop", "processes"), [(signal.SIGKILL, 2), (signal.SIGINT, 1)])
def test_a_stopped_run_computes_only_what_is_missing(tmp_path, cache, stop, processes):
    model = tiny.save(tmp_path / "model", hidden_size=128, num_hidden_layers=4)
    pool = [(" ".join([text] * 8), label) for text, label in POOL]
    rows = [(f"{text} {number}", label) for text, label in ROWS for number in range(10)]
    run = ["run", *own_files(tmp_path, pool, rows), "-r", "random", "--model", model, "--out", str(tmp_path / "out")]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
    with subprocess.Popen([*COMMAND, *run], stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        while not stored_answers(cache) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    done = stored_answers(cache)
    assert 0 < done < 60
    again = kshot(*run, "--json", "--processes", processes)
    assert json.loads(again.stdout)["requests"] == {"computed": 60 - done, "cached": done}
    assert json.loads(kshot(*run, "--json").stdout)["requests"] == {"computed": 0, "cached": 60}
