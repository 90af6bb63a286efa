"""An OpenAI-compatible server on loopback, with a small real model behind it and faults on demand."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from threading import Event, Lock, Thread
from typing import NamedTuple

from kshot.models.server.model import ServerModel
from kshot.settings import ModelSettings

MODEL = "distilbert/distilgpt2"
CUT = "close the connection half-way through the reply"
HANG = "say nothing until the server closes"

_model_lock = Lock()


class Call(NamedTuple):
    path: str
    body: dict
    authorization: str | None
    headers: object = None

    @property
    def prompt(self):
        return self.body.get("prompt") or "\n".join(message["content"] or "" for message in self.body["messages"])


@dataclass
class Reply:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message="fault", headers=None):
    return Reply(status, {"error": {"message": message}}, headers or {})


def text(content):
    """A reply that suits both endpoints."""
    return Reply(200, {"choices": [{"text": content, "message": {"role": "assistant", "content": content}}]})


def saying(write):
    """Replies with `write(call)`, within the cap and the stop strings. A word counts as a token."""

    def respond(call):
        if isinstance(whole := write(call), Reply):
            return whole
        words = re.findall(r"\s*\S+|\s+", whole)
        capped = "".join(words[: call.body["max_tokens"]])
        content = re.split("|".join(map(re.escape, call.body.get("stop", []))) or "(?!)", capped)[0]
        reply = text(content)
        reply.body["choices"][0]["finish_reason"] = "length" if content == capped != whole else "stop"
        reply.body["usage"] = {"prompt_tokens": len(call.prompt.split()), "completion_tokens": len(content.split())}
        return reply

    return respond


@cache
def network():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL).requires_grad_(False)


def complete(call):
    """What vLLM gives, down to offsets that add up the lengths of tokens decoded one by one. Stops are ignored."""
    import torch

    body = call.body
    if isinstance(body.get("prompt"), list):
        return for_each(complete, call)
    with _model_lock:
        tokenizer, model = network()
        ids = tokenizer.encode(call.prompt)
        size, logprobs = len(ids), [None]
        for _ in range(body["max_tokens"]):
            rows = model(torch.tensor([ids])).logits[0].log_softmax(-1)
            ids.append(int(rows[-1].argmax()))
            logprobs += [float(rows[at - 1, ids[at]]) for at in range(len(logprobs), len(ids))]
        first = 0 if body.get("echo") else size
        tokens = [tokenizer.decode([token]) for token in ids[first:]]
        reply = text(tokenizer.decode(ids[first:]))
    if "logprobs" in body:
        offsets = list(accumulate(map(len, tokens[:-1]), initial=0))
        reply.body["choices"][0]["logprobs"] = {
            "tokens": tokens,
            "token_logprobs": logprobs[first:],
            "text_offset": offsets,
        }
    reply.body["usage"] = {"prompt_tokens": size, "completion_tokens": len(ids) - size}
    return reply


def for_each(respond, call):
    """The reply to a list of prompts: a choice for each, with its index, and their usage added up."""
    replies = [respond(call._replace(body={**call.body, "prompt": each})).body for each in call.body["prompt"]]
    choices = [{**reply["choices"][0], "index": at} for at, reply in enumerate(replies)]
    usage = {name: sum(reply["usage"][name] for reply in replies) for name in replies[0]["usage"]}
    return Reply(200, {"choices": choices, "usage": usage})


class Loopback(ThreadingHTTPServer):
    """Plays `faults` in order, one a call, and then lets `respond` answer. Either may give a Reply, CUT or HANG."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.calls: list[Call] = []
        self.faults: list[Reply | str] = []
        self.respond: Callable[[Call], Reply | str] = complete
        self.pages: dict[str, object] = {}
        self.closed = Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def model(self, **settings):
        return ServerModel(ModelSettings(**{"model": MODEL, "base_url": self.url, **settings}))

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(Reply(200, self.server.pages[self.path]) if self.path in self.server.pages else error(404))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        call = Call(self.path, body, self.headers["Authorization"], self.headers)
        self.server.calls.append(call)
        reply = self.server.faults.pop(0) if self.server.faults else self.server.respond(call)
        if reply == HANG:
            self.server.closed.wait()
        elif reply == CUT:
            self._send(Reply(200, '{"choices": [', {"Content-Length": "100"}))
        else:
            self._send(reply)

    def _send(self, reply):
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(content)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
