from functools import partial

import pytest

import kshot
from kshot.models.server import client

from samples import POOL, ROWS, write_csv


@pytest.fixture(autouse=True)
def no_keys_and_short_waits(monkeypatch):
    monkeypatch.delenv("KSHOT_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(client, "FIRST_DELAY", 0.001)


@pytest.fixture
def evaluate(server, tmp_path):
    """`kshot.evaluate`, or `with_` another function, on the sample rows with a chat model on the server."""

    def evaluate(rows=ROWS, kind="classification", with_=None, **options):
        pool, evaluation = write_csv(tmp_path / "pool.csv", POOL), write_csv(tmp_path / "rows.csv", rows)
        files = kshot.Files(pool=pool, eval=evaluation, input="text", target="label", kind=kind)
        usual = {"model": "m", "base_url": server.url, "chat": True, "scoring": "generation", "k": 1, "concurrency": 1}
        return (with_ or partial(kshot.evaluate, out=tmp_path / "out"))(files, "random", **usual | options)

    return evaluate
