import time
from email.utils import formatdate

import pytest

from kshot.errors import KshotError
from kshot.models.server.client import ATTEMPTS, retry_after

from loopback import CUT, HANG, Reply, error, text


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        *map(error, (408, 409, 429, 500, 503)),
        CUT,
        Reply(200, ""),
        Reply(200, '{"choices": [{"te'),
        Reply(200, {"error": {"code": 502, "message": "The provider is down"}}),
        Reply(200, {"choices": [{"text": "Hal", "finish_reason": "error"}]}),
    ],
)
def test_passing_faults_do_not_change_the_scores(server, fault, caplog):
    model, requests = server.model(), [("A:", [" yes", " no"])]
    expected = model.score(requests)
    server.faults = [fault, fault]
    assert model.score(requests) == expected
    assert caplog.text.count("Trying again") == 2


def test_a_fault_that_lasts_ends_the_attempts(server):
    server.respond = lambda _: error(500, "out of memory")
    with pytest.raises(KshotError, match=r"out of memory.*same command again"):
        server.model().generate(["x"])
    assert len(server.calls) == ATTEMPTS


@pytest.mark.slow
def test_a_time_out_is_retried_once(server):
    server.faults, server.respond = [HANG], lambda _: text("fine")
    assert server.model(timeout=1).generate(["x"]) == ["fine"]
    server.faults = [HANG, HANG]
    with pytest.raises(KshotError, match="Raise --timeout"):
        server.model(timeout=0.2).generate(["x"])


@pytest.mark.parametrize("headers", [{"Retry-After": "0.3"}, {"retry-after-ms": "300"}])
def test_nothing_is_sent_again_before_retry_after_has_passed(server, headers):
    arrivals = []

    def respond(_):
        arrivals.append(time.monotonic())
        return error(429, headers=headers) if len(arrivals) == 1 else text("fine")

    server.respond = respond
    assert server.model().generate(["x"]) == ["fine"]
    assert arrivals[1] - arrivals[0] >= 0.3


def test_a_pause_of_hours_ends_the_run(server):
    server.respond = lambda _: error(429, headers={"Retry-After": "7200"})
    with pytest.raises(KshotError, match="pause of 7200 s"):
        server.model().generate(["x"])


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("3", 3), ("0.5", 0.5), (formatdate(1030, usegmt=True), 30), (formatdate(900), 0), ("", 0), ("nan", 0), ("-1", 0)],
)
def test_retry_after_is_seconds_or_a_date(monkeypatch, header, seconds):
    monkeypatch.setattr(time, "time", lambda: 1000)
    assert retry_after(header) == seconds


def test_a_server_that_is_not_running_is_reported_without_retries(server, caplog):
    server.close()
    with pytest.raises(KshotError, match=r"cannot be reached.*--base-url"):
        server.model().generate(["x"])
    assert "Trying again" not in caplog.text
