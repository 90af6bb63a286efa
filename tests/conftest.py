"""What every test shares: a cache of its own, repeatable property tests, and the optional real data."""

import logging
import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from kshot.errors import log

os.environ["CUDA_VISIBLE_DEVICES"] = ""  # the expected values are a CPU's, in float32; benchmarks/gpu.py checks a card

settings.register_profile("kshot", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("kshot")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("KSHOT_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def real_data():
    """A folder in the layout that `--data` reads, with the public data sets, which the repository does not hold."""
    folder = Path(os.environ.get("KSHOT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set KSHOT_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def mirror():
    """Where the pinned public files are, if anywhere. The repository does not hold them."""
    return Path(os.environ.get("KSHOT_MIRROR") or Path(__file__).parents[2] / "shared" / "sources")


@pytest.fixture(autouse=True)
def _undo_the_command_lines_logging():
    yield
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture
def server(monkeypatch):
    from loopback import Loopback

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with closing(Loopback()) as loopback:
        yield loopback


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The folder of a tiny GPT-2 with random weights."""
    import tiny

    return tiny.save(tmp_path_factory.mktemp("tiny-gpt2"))


@pytest.fixture(scope="session")
def brisk_model(tmp_path_factory):
    """The folder of a tiny GPT-2 with a small vocabulary too, for tests that make many runs."""
    import tiny

    return tiny.save_brisk(tmp_path_factory.mktemp("brisk-gpt2"))


@pytest.fixture
def run_model(brisk_model):
    """The model of `run`. A test module that needs another overrides this."""
    return brisk_model


@pytest.fixture
def run(tmp_path, run_model):
    """`kshot run` on the sample rows, into tmp_path/out."""
    from samples import POOL, ROWS, kshot, own_files

    def run(*options, pool=POOL, rows=ROWS, fails=False):
        files = own_files(tmp_path, pool, rows)
        usual = {"--model": run_model, "--out": tmp_path / "out"}
        files += [word for flag, value in usual.items() if flag not in options for word in (flag, value)]
        return kshot("run", *files, *options, fails=fails)

    return run


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a tiny BERT with random weights."""
    import tiny

    return tiny.save_encoder(tmp_path_factory.mktemp("tiny-bert"))
