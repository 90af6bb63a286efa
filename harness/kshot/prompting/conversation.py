"""Inputs that are conversations, and answers that are tool calls, as the turns of a chat."""

from kshot.io.turns import turns_in
from kshot.models.base import Message


def turns_for(transcript: str, is_query: bool) -> list[Message]:
    """A demonstration comes without its system message and its tools, since a chat can have only the query's."""
    own = ("system", "tools") if is_query else ()
    return [Message(*turn) for turn in turns_in(transcript) if turn.role not in ("system", "tools") or turn.role in own]


def tools_of(transcript: str) -> str:
    return next((turn.content for turn in turns_in(transcript) if turn.role == "tools"), "")
