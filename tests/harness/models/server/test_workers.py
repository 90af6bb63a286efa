import signal
import subprocess
import sys
from threading import Barrier, Event

import pytest

from kshot.errors import KshotError
from kshot.models.base import Generation
from kshot.models.server import model

from loopback import HANG, error, text


def generations(*prompts):
    return [Generation(prompt, (), 1) for prompt in prompts]


def test_requests_are_in_flight_together_and_keep_their_places(server):
    together = Barrier(4, timeout=30)

    def respond(call):
        together.wait()
        return text(call.body["prompt"].upper())

    server.respond = respond
    assert server.model(concurrency=4).generate(list("abcdefgh")) == list("ABCDEFGH")


def test_an_answer_does_not_wait_for_an_earlier_request(server):
    server.respond = lambda call: HANG if call.body["prompt"] == "slow" else text("done")
    assert next(server.model().answer(generations("slow", "quick"))) == [(1, "done")]


def test_finished_answers_come_before_the_error_and_nothing_is_sent_after_it(server):
    server.respond = lambda call: error(400) if call.body["prompt"] == "bad" else text("done")
    answers = []
    with pytest.raises(KshotError, match="400"):
        for answered in server.model(concurrency=1).answer(generations("a", "b", "bad", "c")):
            answers += answered
    assert answers == [(0, "done"), (1, "done")]
    assert len(server.calls) == 3


def test_an_answer_in_flight_during_a_failure_is_kept_but_a_hung_one_is_not_awaited(monkeypatch):
    monkeypatch.setattr(model, "GRACE", 1)
    started, stopped, released = Barrier(3), Event(), Event()

    def ask(request):
        started.wait()
        if request.prompt == "bad":
            raise KshotError("bad")
        (stopped if request.prompt == "late" else released).wait()
        return request.prompt

    answers = model.as_finished(ask, generations("bad", "late", "hung"), 3, stopped)
    assert next(answers) == [(1, "late")]
    with pytest.raises(KshotError, match="bad"):
        next(answers)
    released.set()


def test_ctrl_c_ends_a_process_whose_requests_hang(server):
    arrived = Event()
    server.respond = lambda _: arrived.set() or HANG
    script = f"""
import signal
from kshot.models.server.model import ModelSettings, ServerModel
signal.signal(signal.SIGINT, signal.default_int_handler)
ServerModel(ModelSettings("m", base_url={server.url!r}, timeout=3600)).generate(["a", "b"])
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            assert arrived.wait(60)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
