"""The one rule of trust, and the one test of what is a credential.

What the user types may run, and may be sent a key. What a file names may not, without the trust flag. No credential is
written to a file.
"""

import re
from collections.abc import Iterable
from typing import Any

from kshot.errors import KshotError

_POWERS = {
    r"\.py:\w|^evaluate:|trust[-_]remote[-_]code\s*=": "runs code",
    r"base[-_]url\s*=": "sends your rows and a key to a server",
}
_CREDENTIAL = re.compile(
    r"(api|access|secret|private|subscription|auth|account|license)[-_]?key|passw(or)?d|secret|credential|authorization"
    r"|(?<!eos_)(?<!bos_)(?<!pad_)(?<!unk_)(?<!stop_)(?<!mask_)token$|^(auth|bearer|cookie)$",
    re.IGNORECASE,
)
_PASSWORD_IN_A_URL = re.compile(r"(?<=://)[^/\s]*@")


def require_trust(source: str, specs: Iterable[str | None], trusted: bool) -> None:
    """Refuse those of a file's metrics, retrievers or annotators that could do harm. `source` names the file."""
    for spec in () if trusted else filter(None, specs):
        for pattern, power in _POWERS.items():
            if re.search(pattern, spec):
                raise KshotError(
                    f"{source} names {without_credentials(spec)}, which {power}. That is not done unasked: "
                    "if you trust it, pass --trust-remote-code."
                )


def without_credentials(value: Any) -> Any:
    """A JSON value without the texts that keys such as `api_key` hold, and without the passwords of its URLs."""
    if isinstance(value, str):
        return _PASSWORD_IN_A_URL.sub("", value)
    if isinstance(value, list):
        return [without_credentials(item) for item in value]
    if isinstance(value, dict):
        return {key: without_credentials(item) for key, item in value.items() if not _is_credential(key, item)}
    return value


def credentials_in(value: Any) -> list[str]:
    """The texts that `without_credentials` removes."""
    if isinstance(value, str):
        return [found.removesuffix("@") for found in _PASSWORD_IN_A_URL.findall(value)]
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [text for key, item in pairs for text in ([item] if _is_credential(key, item) else credentials_in(item))]


def _is_credential(key: object, value: object) -> bool:
    """A schema's property may be called `password` too, but it holds an object."""
    return isinstance(value, str) and bool(value) and _CREDENTIAL.search(str(key)) is not None
