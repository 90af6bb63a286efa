"""What a server's error means: whether it may pass, whether it concerns one prompt alone, and what the user can do."""

import json
import re
from collections.abc import Iterable

import httpx

from kshot.errors import KshotError
from kshot.models.server.address import Address

RESUME = "Then run the same command again: finished answers are kept."

_BAD_GATEWAY = 502

_TOO_LONG = re.compile(
    r"context.(length|size|window)|max_model_len|maximum (model|input) length|too long|too large|larger than the max",
    re.I,
)
# Some servers give a 429 or a 500 for what no wait can mend, such as llama.cpp's "Only no echo is supported".
_LASTING = re.compile(
    r"\becho\b|insufficient_quota|context.(length|size|window)|too large to process|response_format|json_schema"
    r"|request too large",
    re.I,
)
_FILTERED = re.compile(
    r"content.(filter|policy|management)|ResponsibleAIPolicy|invalid_prompt|usage polic|data_inspection_failed"
    r"|flagged|moderation",
    re.I,
)
_OUT_OF_TOKENS = "output limit was reached"  # OpenAI's 400 for a reply that spent its cap on reasoning
_QUOTED_REQUEST = re.compile(r"""['"]input\\?['"]: ?""")  # in pydantic's errors, and so in vLLM's
_NO_SUCH_MODEL = re.compile(r"model_not_found|\bmodel\b.{0,200}(does not exist|not found)", re.I)


class Refused(KshotError):
    """The server rejects a request of this form. `reason` is in its own words."""

    def __init__(self, cause: str, remedy: str, status: int, reason: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause, self.status, self.reason = cause, status, reason


class Filtered(KshotError):
    """The server rejects this prompt for what it says, and would take another."""


class OutOfTokens(KshotError):
    """The model reached the cap before it wrote any answer, and the server calls that an error."""


class TooLong(KshotError):
    """The request is over the server's context."""


class WantsChat(KshotError):
    """The server cannot do what was asked in plain text. It may take `always` only conversations."""

    def __init__(self, message: str, always: bool = False, server: str = "") -> None:
        super().__init__(message)
        self.always, self.server = always, server


def status_of(response: httpx.Response) -> int:
    """A proxy that has said 200 may yet lose the server. The body is then broken off, or holds the error."""
    if not response.is_success or response.content.strip()[:1] not in (b"", b"{"):
        return response.status_code
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return _BAD_GATEWAY
    match body:
        case {"error": {"code": int(code)}} | {"choices": [{"error": {"code": int(code)}}]} if code >= 400:
            return code
        case {"error": {"message": _}} | {"choices": [{"finish_reason": "error" | "abort"}]}:
            return _BAD_GATEWAY
    return response.status_code


def is_passing(response: httpx.Response) -> bool:
    """Whether another attempt may fare better."""
    status = status_of(response)
    return (status in (408, 409, 429) or status >= 500) and status != 501 and not _LASTING.search(response.text)


def refusal(shown: str, response: httpx.Response, address: Address, changed: Iterable[str]) -> KshotError:
    """The error for a response that is final. `changed` are the keys that `--request` set."""
    status, own_words = status_of(response), _QUOTED_REQUEST.split(response.text, maxsplit=1)[0]
    if status in (400, 403, 422, 451) and _FILTERED.search(own_words):
        return Filtered(f"{shown} refused a prompt for its content ({status}). Remove that row from the data.")
    if status in (401, 403):  # Not quoted, because hosted APIs repeat a part of the key here.
        remedy = "Check the key in" if address.headers else "No key was sent: put one in"
        variable = address.key_variable
        return KshotError(f"{shown} denied access ({status}). {remedy} the environment variable {variable}.")
    if 300 <= status < 400:
        return KshotError(f"{shown} redirects ({status}), which is not followed. Give the final {address.setting}.")
    reason = reason_of(response, address)
    cause = f"{shown} answered {status} ({reason})."
    if _OUT_OF_TOKENS in own_words:
        return OutOfTokens(f"{cause} Raise --max-new-tokens.")
    if status == 429 and "request too large" in own_words.lower():
        return TooLong(f"{cause} One request is over your limit of tokens a minute. Lower -k or --max-tokens.")
    if status in (402, 429):
        return KshotError(f"{cause} Check your account's quota. {RESUME}")
    if _NO_SUCH_MODEL.search(own_words[:2000]):
        return KshotError(f"{cause} The server has no such model. Give --model a name from its list at /models.")
    if status == 413 or _TOO_LONG.search(reason):
        return TooLong(
            f"{cause} The request is too long for the server. Give its context length as --max-tokens, "
            "and name the model's tokenizer with --tokenizer for an exact count."
        )
    suspects = f"{'--request, ' if any(changed) else ''}--model, and {address.setting}"
    return Refused(cause, f"Check {suspects}, which usually ends in /v1.", status, reason)


def reason_of(response: httpx.Response, address: Address) -> str:
    """The server's explanation in one line. It is redacted before it is cut, which could halve a key."""
    try:
        reason = response.json()
    except (ValueError, RecursionError):
        reason = response.text
    reason = reason[0] if isinstance(reason, list) and reason else reason  # as Gemini wraps it
    for name in ("error", "detail", "message"):
        if isinstance(reason, dict) and reason.get(name):
            reason = reason[name]
    words = address.redact(reason if isinstance(reason, str) else json.dumps(reason)).split()
    return "".join(filter(str.isprintable, " ".join(words)[:300])).rstrip(".") or "no reason given"
