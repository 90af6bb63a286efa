"""Scores choices from the log-probabilities that /completions gives a prompt when asked to `echo` it.

The prompt is sent alone and with each choice, and the lists of tokens are compared. `text_offset` is not used:
servers add up the lengths of decoded tokens, which goes wrong once a token holds part of a character.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, Field

from kshot.errors import KshotError
from kshot.models.base import Score, Scoring, refuse_doubled_space
from kshot.models.server.client import ATTEMPTS, Client
from kshot.models.server.refusals import Filtered, Refused, WantsChat

_PROBE = "One, two, three, four"
_TEXTS_PER_CALL = 256
_OFFER = "Use --scoring generation, which reads the label from generated text and is recorded as a separate mode."


class _Logprobs(BaseModel):
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None


class _Choice(BaseModel):
    index: int = 0
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    completion_tokens: int | None = None


class _Reply(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Token(NamedTuple):
    text: str
    logprob: float


def check(request: Scoring) -> None:
    """Refuse what cannot be scored, before anything is sent."""
    if not isinstance(request.prompt, str):
        raise KshotError(f"A chat API gives no log-probabilities for choices. {_OFFER} Or give --no-chat.")
    if not request.prompt or not request.choices or "" in request.choices:
        raise KshotError("A server cannot score with an empty prompt or choice. Give each some text.")
    refuse_doubled_space(request)


class EchoScoring:
    """Sends a row's texts in one call, as a list. Once a server has failed on a list, it gets one text a call."""

    def __init__(self) -> None:
        self._probed = self._takes_lists = False

    def probe(self, client: Client) -> None:
        """Make sure, once, that the server gives a prompt's log-probabilities, and see whether it takes a list."""
        if self._probed:
            return
        try:
            [tokens] = _echo(client, [_PROBE])
        except Refused as refusal:
            doubt = " If that fails too, check --model and --base-url." if refusal.status == 404 else ""
            raise WantsChat(
                f"The server refuses `echo`, so it cannot score choices: {refusal.cause} {_OFFER}{doubt}",
                always=refusal.status in (404, 405),
            ) from None
        if len(tokens) < len(_PROBE.split()):
            raise _no_echo()
        _score(tokens[1:])
        self._probed = True
        with suppress(KshotError):  # in one attempt, since llama-cpp-python answers any list with a 500
            longer, again = _echo(client, [f"{_PROBE}, five", _PROBE], attempts=1)
            self._takes_lists = len(longer) > len(again) == len(tokens)

    def score(self, client: Client, request: Scoring) -> list[Score]:
        """Every choice is scored from the earliest token that any of them changes, so all share one condition."""
        assert isinstance(request.prompt, str)
        prompt, *wholes = self._echoes(client, [request.prompt + choice for choice in ("", *request.choices)])
        start = min(_shared(prompt, whole) for whole in wholes)
        if start == 0:
            raise KshotError(
                f"A choice changes the first token of the prompt {request.prompt!r:.60}, "
                "and a server gives that token no probability. Make the prompt longer."
            )
        return [_score(whole[start:]) for whole in wholes]

    def _echoes(self, client: Client, texts: list[str]) -> list[list[_Token]]:
        echoes: list[list[_Token]] = []
        while self._takes_lists and (rest := texts[len(echoes) :]):
            try:
                echoes += _echo(client, rest[:_TEXTS_PER_CALL])
            except Filtered:
                raise
            except KshotError:  # too many, too large or too slow; any other fault comes again below
                self._takes_lists = False
        return echoes + [_echo(client, [text])[0] for text in texts[len(echoes) :]]


def _echo(client: Client, texts: Sequence[str], attempts: int = ATTEMPTS) -> list[list[_Token]]:
    """Each text's tokens. One more is generated and dropped, since servers disagree on what max_tokens=0 means."""
    prompt = texts if len(texts) > 1 else texts[0]
    body = {"prompt": prompt, "echo": True, "logprobs": 1, "max_tokens": 1, "temperature": 0}
    reply = client.post("/completions", body, _Reply, attempts)
    choices = sorted(reply.choices, key=lambda choice: choice.index)
    counted = (reply.usage or _Usage()).completion_tokens
    generated, uneven = divmod(len(texts) if counted is None else counted, len(texts))
    if len(texts) > 1 and (uneven or [choice.index for choice in choices] != list(range(len(texts)))):
        raise KshotError("The server's reply to a list does not say which tokens belong to each text.")
    return [_tokens(text, choice, generated) for text, choice in zip(texts, choices, strict=False)]


def _tokens(text: str, choice: _Choice, generated: int) -> list[_Token]:
    logprobs = choice.logprobs or _Logprobs()
    texts, values = logprobs.tokens or [], logprobs.token_logprobs or []
    size = len(texts) - generated
    if size < 1 or len(texts) != len(values):
        raise _no_echo()
    tokens = [
        _Token(token, math.nan if value is None else value) for token, value in zip(texts[:size], values, strict=False)
    ]
    if not _may_end(text, tokens[-1].text):
        raise KshotError(f"The tokens that the server echoes do not end where {text[-30:]!r} does. {_OFFER}")
    return tokens


def _may_end(text: str, token: str) -> bool:
    """Only a last character that every tokenizer spells as itself can be checked."""
    last = text[-1].lower()
    return not "!" <= last <= "~" or token.startswith("token_id:") or token.lower().endswith(last)


def _shared(prompt: list[_Token], whole: list[_Token]) -> int:
    """The number of leading tokens in common, leaving at least one to score."""
    most = min(len(prompt), len(whole) - 1)
    return next((at for at in range(most) if not _same(prompt[at], whole[at])), most)


def _same(one: _Token, other: _Token) -> bool:
    """Different parts of characters are all spelt alike, so only their log-probabilities tell them apart."""
    is_part = not one.text or "\ufffd" in one.text
    return one.text == other.text and not (is_part and abs(one.logprob - other.logprob) > 0.25)


def _score(tokens: list[_Token]) -> Score:
    total = sum(token.logprob for token in tokens)
    if math.isnan(total):
        raise _no_echo()
    return Score(total, len(tokens))


def _no_echo() -> KshotError:
    return WantsChat(
        f"The server ignores `echo` or gives no log-probabilities for the prompt, so it cannot score choices. {_OFFER}"
    )
