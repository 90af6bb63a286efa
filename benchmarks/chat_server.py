"""A chat API on loopback for local models, so that kshot and another tool can ask the very same one.

Requests that arrive together are answered as one batch by kshot's engine. So the times of single calls mean nothing.
"""

import json
import time
from collections import Counter
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue
from threading import Thread
from typing import Any

import kshot
from kshot.lists import grouped
from kshot.models.base import Generation, Message, Receipt, Reply, with_receipt

_GATHERING = 0.3  # seconds


class ChatServer(ThreadingHTTPServer):
    """`counts` has the requests and tokens so far. It ignores schemas, as many servers do."""

    request_queue_size = 256

    def __init__(self, names: list[str], dtype: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.counts = f"http://127.0.0.1:{self.server_port}/v1", Counter[str]()
        self._models = {name: kshot.load_model(name, dtype=dtype) for name in names}
        self._waiting: SimpleQueue[tuple[str, Generation, Future[Reply]]] = SimpleQueue()
        for work in (self.serve_forever, self._answer_in_batches):
            Thread(target=work, daemon=True).start()

    def completion(self, body: dict[str, Any]) -> dict[str, Any]:
        turns = tuple(Message(turn["role"], turn["content"]) for turn in body["messages"])
        cap = body.get("max_tokens") or body["max_completion_tokens"]
        request, future = Generation(turns, (), cap, whole=True), Future[Reply]()
        self._waiting.put((body["model"], request, future))
        reply = future.result()
        usage = {"prompt_tokens": reply.receipt.usage.input, "completion_tokens": reply.receipt.usage.output}
        message, ending = {"role": "assistant", "content": reply}, "length" if reply.ending == "cut" else "stop"
        return {
            **{"id": "", "object": "chat.completion", "created": 0, "model": body["model"]},
            "choices": [{"index": 0, "message": message, "finish_reason": ending}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }

    def _answer_in_batches(self) -> None:
        while True:
            batch = [self._waiting.get()]
            time.sleep(_GATHERING)
            batch += [self._waiting.get() for _ in range(self._waiting.qsize())]
            for name, own in grouped(batch, lambda waiting: waiting[0]).items():
                model = self._models[name]
                for answered in model.answer([request for _, request, _ in own]):
                    for position, reply in answered:
                        _, request, future = own[position]
                        usage = model.usage(request, reply)
                        self.counts.update(requests=1, tokens=usage.input + usage.output)
                        future.set_result(with_receipt(reply, Receipt(usage)))


class _Handler(BaseHTTPRequestHandler):
    server: ChatServer

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        content = json.dumps(self.server.completion(body)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        pass
