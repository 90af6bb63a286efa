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

PROVIDERS = {  # their hosts, which all take conversations, and the variables that their own libraries read
    r"api\.openai\.com": "OPENAI_API_KEY",
    r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com": "AZURE_OPENAI_API_KEY",
    r"api\.anthropic\.com": "ANTHROPIC_API_KEY",
    r"generativelanguage\.googleapis\.com": "GEMINI_API_KEY",
    r"bedrock-runtime\.[a-z]{2}(-gov)?-[a-z]+-\d\.amazonaws\.com": "AWS_BEARER_TOKEN_BEDROCK",
    r"bedrock-mantle\.[\w-]+\.api\.aws": "AWS_BEARER_TOKEN_BEDROCK",
}
_AZURE = "api-version"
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
    query: dict[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def parse(
        cls,
        base_url: str,
        setting: str = "--base-url",
        key_variable: str = KEY_VARIABLE,
        secrets: Sequence[str] = (),
        own_headers: Sequence[str] = (),
    ) -> Self:
        """`secrets` are further credentials that go to this server. So may its own headers and its query be."""
        url = _checked(base_url, setting, key_variable)
        key = _key(url, key_variable)
        secrets = [*secrets, key, url.password or url.username]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if key and _AZURE in url.params:  # whose older API takes a key only so
            headers = {"api-key": key}
        if url.userinfo:
            basic = b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers = {"Authorization": f"Basic {basic}"}
            secrets.append(basic)
        for name, _, value in (header.partition(":") for header in own_headers):
            headers = {own: text for own, text in headers.items() if own.lower() != name.lower()} | {
                name: value.strip()
            }
            secrets += [value.strip(), value.split()[-1]]
        secrets += [value for name, value in url.params.items() if name != _AZURE]
        spellings = {form for secret in secrets if secret for form in _spellings(secret)}
        public = str(url.copy_with(username=None, password=None, userinfo=b"", query=None)).rstrip("/")
        public = re.sub(r"(/chat)?/completions$", "", public)
        return cls(
            public, headers, tuple(sorted(spellings, key=len, reverse=True)), setting, key_variable, dict(url.params)
        )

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
    if url.fragment:
        raise KshotError(f"{setting} cannot have a part after #. Remove it, and put any key in {key_variable}.")
    return url


def _key(url: httpx.URL, key_variable: str) -> str:
    """A provider's own variable is set in many shells, so it must not go to whichever server a user names."""
    own = [variable for host, variable in PROVIDERS.items() if url.scheme == "https" and re.fullmatch(host, url.host)]
    for variable in (key_variable, *own):
        if key := os.environ.get(variable, "").strip():
            if not re.fullmatch(r"[ -~]+", key):
                raise KshotError(f"{variable} holds a line break or a non-ASCII character. Set it to the key alone.")
            return key
    return ""


def _spellings(secret: str) -> tuple[str, ...]:
    escaped = json.dumps(secret)[1:-1]
    return secret, quote(secret, safe=""), escaped, escaped.replace("/", "\\/")
