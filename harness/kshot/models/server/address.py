"""Where a server is, and the credentials that go to it and nowhere else."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote

import httpx

from kshot.errors import KshotError
from kshot.settings import KEY_VARIABLE

SHORTEST_SECRET = 8
"""A shorter key is taken for a placeholder such as "EMPTY", which honest text can hold too."""


@dataclass(frozen=True)
class Address:
    """`url` holds no credentials, so it is safe to show. `setting` and `key_variable` are where both came from."""

    url: str
    headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    setting: str
    key_variable: str

    @classmethod
    def parse(
        cls, base_url: str, setting: str = "--base-url", key_variable: str = KEY_VARIABLE, secrets: Sequence[str] = ()
    ) -> Self:
        """`secrets` are further credentials that go to this server."""
        url = _checked(base_url, setting, key_variable)
        key = _key(url, key_variable)
        secrets = [*secrets, key, url.password or url.username]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if url.userinfo:
            basic = b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers = {"Authorization": f"Basic {basic}"}
            secrets.append(basic)
        spellings = {form for secret in secrets if secret for form in _spellings(secret)}
        public = str(url.copy_with(username=None, password=None, userinfo=b"")).rstrip("/")
        return cls(public, headers, tuple(sorted(spellings, key=len, reverse=True)), setting, key_variable)

    def redact(self, text: str, *, placeholders: bool = True) -> str:
        """The text without the credentials. One as short as a placeholder is hidden only where it is a whole word."""
        for secret in self.secrets:
            if len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
            elif placeholders:
                text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[hidden]", text)
        return text


def _checked(base_url: str, setting: str, key_variable: str) -> httpx.URL:
    """No message quotes the URL: in a malformed one, there is no telling which part is a password."""
    try:
        url = httpx.URL(base_url.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535 or "@" in url.path:
        raise KshotError(f"{setting} is not an http or https address. Give one like http://localhost:8000/v1.")
    if url.query or url.fragment:
        raise KshotError(f"{setting} cannot have a part after ? or #. Remove it, and put any key in {key_variable}.")
    if url.path.rstrip("/").endswith("/completions"):
        raise KshotError(f"{setting} names an endpoint. Remove /completions or /chat/completions from its end.")
    return url


def _key(url: httpx.URL, key_variable: str) -> str:
    """OpenAI's variable is set in many shells, so it must not go to whichever server a user names."""
    is_openai = (url.scheme, url.host) == ("https", "api.openai.com")
    for variable in (key_variable, "OPENAI_API_KEY") if is_openai else (key_variable,):
        if key := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"[ -~]+", key):
                raise KshotError(f"{variable} holds a line break or a non-ASCII character. Set it to the key alone.")
            return key
    return ""


def _spellings(secret: str) -> tuple[str, ...]:
    escaped = json.dumps(secret)[1:-1]
    return secret, quote(secret, safe=""), escaped, escaped.replace("/", "\\/")
