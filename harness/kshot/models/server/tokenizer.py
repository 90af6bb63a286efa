"""Sizes of requests to a server, worked out without asking it, so that a rerun builds the same prompts."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from kshot.models.base import Generation, Prompt, Request
from kshot.models.server.messages import as_sent
from kshot.settings import ModelSettings

UNKNOWN_CONTEXT = 1_000_000
"""So large that no demonstration is dropped on a guess. A server with less refuses the request."""

# Room for what the server adds unseen: a start token, or a template's marks and default system message.
START_TOKENS = 1
TURN_TOKENS = 8
TEMPLATE_TOKENS = 40

_PIECE = re.compile(rb" ?[A-Z]?[a-z]{1,3}|.", re.DOTALL)


def estimate(text: str) -> int:
    """A high guess: a token for up to three small letters, with a space and a capital before, or for any other byte."""
    return len(_PIECE.findall(text.encode(errors="replace")))


@dataclass(frozen=True)
class ServerTokenizer:
    chat: bool
    context: int
    count: Callable[[str], int]

    @classmethod
    def load(cls, settings: ModelSettings) -> Self:
        if settings.tokenizer is None:
            return cls(bool(settings.chat), UNKNOWN_CONTEXT, estimate)
        from kshot.models.tokenizer import HubTokenizer

        hub = HubTokenizer(
            ModelSettings(model=settings.tokenizer, chat=False, trust_remote_code=settings.trust_remote_code)
        )
        return cls(bool(settings.chat), hub.context, hub.count)

    def size(self, request: Request) -> int:
        if isinstance(request.prompt, str):
            prompt = START_TOKENS + self.count(request.prompt)
        else:
            prompt = TEMPLATE_TOKENS + sum(TURN_TOKENS + self.count(turn.content) for turn in request.prompt)
        if isinstance(request, Generation):
            return prompt + (self.count(request.tools) if request.tools else 0) + request.max_new_tokens
        return prompt + max(map(self.count, request.choices), default=0) + 1  # Scoring generates one token.

    def render(self, prompt: Prompt) -> str:
        """A conversation is shown as it is sent, since only the server knows its template."""
        if isinstance(prompt, str):
            return prompt
        return json.dumps(as_sent(prompt), ensure_ascii=False)
