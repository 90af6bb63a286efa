"""One request to a server: its retries, and the tokens that the server counts for it."""

import json
import random
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from itertools import count
from threading import Event, Lock, local
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from kshot.errors import KshotError, first_line, log
from kshot.models.base import Receipt
from kshot.models.server.address import Address
from kshot.models.server.fields import with_changes
from kshot.models.server.refusals import RESUME, OutOfTokens, is_passing, reason_of, refusal, status_of
from kshot.models.server.usage import usage_in

ATTEMPTS = 7
TIMEOUT_ATTEMPTS = 2
FIRST_DELAY = 0.5
LONGEST_DELAY = 300.0
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"([\d.]+)s"')  # Gemini's, in the body

Body = TypeVar("Body", bound=BaseModel)


class _Named(BaseModel):
    model: str


class Client:
    """Connections that threads share. Once `stopped` is set, nothing more is sent and no wait goes on.

    `changes` go into every request, where None removes a key.
    """

    def __init__(
        self, address: Address, model: str, timeout: float, changes: Mapping[str, object] = {}, attempts: int = ATTEMPTS
    ) -> None:
        self.address = address
        self.stopped = Event()
        self.changes = changes
        self._model = model
        self._thread = local()
        self._timeout, self._attempts = timeout, attempts
        self._reached = False
        self._not_before = 0.0
        self._lock = Lock()
        try:
            self._http = httpx.Client(
                headers={**address.headers, "Content-Type": "application/json"},
                params=address.query,
                timeout=timeout,
                verify=_certificates(),
                limits=httpx.Limits(max_connections=None),
            )
        except (ImportError, ValueError, httpx.InvalidURL) as error:
            raise KshotError(
                f"Cannot use the proxy that ALL_PROXY, HTTPS_PROXY or HTTP_PROXY names ({type(error).__name__}). Give "
                "an http, https or socks5 address there, or unset it. SOCKS needs `pip install socksio`."
            ) from None

    def close(self) -> None:
        self.stopped.set()
        self._http.close()

    @contextmanager
    def metered(self) -> Iterator[list[Receipt]]:
        """Collects a receipt for each call that this thread makes meanwhile."""
        calls: list[Receipt] = []
        self._thread.calls = calls
        try:
            yield calls
        finally:
            del self._thread.calls

    def post(self, path: str, body: Mapping[str, object], reply: type[Body], attempts: int | None = None) -> Body:
        url = self.address.url + path
        shown = self.address.redact(url, placeholders=False)
        sent = with_changes({"model": self._model, **body}, self.changes)
        response = self._persist(url, shown, json.dumps(sent), min(attempts or self._attempts, self._attempts))
        error = refusal(shown, response, self.address, self.changes) if status_of(response) >= 300 else None
        if error is None or isinstance(error, OutOfTokens):  # which is paid for too
            getattr(self._thread, "calls", []).append(
                Receipt(
                    usage_in(response.content), self._model_named(response), seconds=response.elapsed.total_seconds()
                )
            )
        if error:
            raise error
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            raise KshotError(
                f"{shown} answered with something that is not a completion: {reason_of(response, self.address)}. "
                f"Check that {self.address.setting} is an OpenAI-compatible API; most end in /v1."
            ) from None

    def get(self, path: str) -> dict[str, object]:
        """The JSON object at a path from the server's root, or an empty one."""
        with suppress(httpx.HTTPError, ValueError, TypeError):
            return dict(self._http.get(httpx.URL(self.address.url).copy_with(path=path), timeout=5).json())
        return {}

    def _model_named(self, response: httpx.Response) -> str | None:
        try:
            return self.address.redact(_Named.model_validate_json(response.content).model, placeholders=False) or None
        except ValidationError:
            return None

    def _persist(self, url: str, shown: str, content: str, attempts: int) -> httpx.Response:
        """The first response that another attempt would not change."""
        timeouts = 0
        for attempt in count(1):
            self._wait_until(0.0)
            delay = FIRST_DELAY * 2 ** (attempt - 1) * random.uniform(1, 1.25)
            remedy = "Check the server."
            try:
                response = self._http.post(url, content=content)
            except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
                fault = f"cannot be reached ({self.address.redact(first_line(error))})"
                if not self._reached:
                    remedy = f"Check {self.address.setting}, and that the server is running."
                    raise KshotError(f"{shown} {fault}. {remedy}") from None
            except httpx.TimeoutException:
                timeouts += 1
                fault, remedy = f"was silent for {self._timeout:g} s", "Raise --timeout or lower --concurrency."
            except httpx.RequestError as error:
                fault = f"cut the connection ({self.address.redact(first_line(error))})"
            else:
                self._reached = True
                if not is_passing(response):
                    return response
                fault = f"answered {response.status_code} ({reason_of(response, self.address)})"
                if status_of(response) == 429:
                    remedy = "Lower --concurrency, or check your rate limit."
                asked = retry_after(response.headers.get("retry-after-ms", "")) / 1000
                asked = asked or retry_after(response.headers.get("Retry-After", ""))
                asked = asked or retry_after(next(iter(_RETRY_DELAY.findall(response.text)), ""))
                if asked > LONGEST_DELAY:
                    raise KshotError(f"{shown} {fault} and asks for a pause of {asked:.0f} s. Wait. {RESUME}")
                with self._lock:  # A rate limit is on the account, so every thread waits it out.
                    self._not_before = max(self._not_before, time.monotonic() + asked)
                delay = max(delay, asked)
            if attempt == attempts or timeouts == TIMEOUT_ATTEMPTS:
                break
            if not self.stopped.is_set():
                log.warning("%s %s. Trying again in %.1f s.", shown, fault, delay)
            self._wait_until(time.monotonic() + delay)
        raise KshotError(f"{shown} {fault}, on the last of {attempt} attempts. {remedy} {RESUME}")

    def _wait_until(self, moment: float) -> None:
        while not self.stopped.wait(max(0.0, max(moment, self._not_before) - time.monotonic())):
            if time.monotonic() >= max(moment, self._not_before):
                return
        raise KshotError("The run has stopped, so the request was not sent.")


@cache
def _certificates() -> ssl.SSLContext:
    """Reading them takes longer than a request to a near server does."""
    return httpx.create_ssl_context()


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date; 0 if it is neither."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        return float(header)
    try:
        date = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0.0
    return max(0.0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())
