from contextlib import closing

import pytest

from kshot.models.server import client

from loopback import Loopback


@pytest.fixture(autouse=True)
def no_keys_and_short_waits(monkeypatch):
    monkeypatch.delenv("KSHOT_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(client, "FIRST_DELAY", 0.001)


@pytest.fixture
def server():
    with closing(Loopback()) as loopback:
        yield loopback
