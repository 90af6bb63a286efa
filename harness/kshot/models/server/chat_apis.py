"""Finds out that a server wants conversations, so that a chat API needs no --chat.

A provider's is known by its host. Any other is asked in plain text first, since only that can score labels. If it
cannot do so, the command starts again with conversations, and a server that takes nothing else is remembered.
"""

import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from kshot.errors import log
from kshot.io.hashing import digest
from kshot.models.server.address import PROVIDERS
from kshot.models.server.refusals import WantsChat
from kshot.models.store import Store
from kshot.settings import ModelSettings

P = ParamSpec("P")
T = TypeVar("T")

_undecided: ContextVar[dict[str, bool] | None] = ContextVar("undecided", default=None)
"""The command's models that the user has left the choice for, each with whether it has turned out to want a chat."""


def with_known_chat(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options of one model, with `chat` set if that is left open and is known."""
    address, undecided = options.get("base_url"), _undecided.get()
    if (
        not isinstance(address, str)
        or options.get("chat") is not None
        or options.get("scoring") not in (None, "generation")
    ):
        return options
    key = key_of(address, str(options.get("model")))
    hosted = any(re.match(rf"https://({host})(/|$)", address) for host in PROVIDERS) or "/chat/completions" in address
    found = undecided.setdefault(key, False) if undecided is not None else False
    return {**options, "chat": True} if found or hosted or Store("servers").get([key]) else options


def key_of(address: str, model: str) -> str:
    return digest(re.sub(r"//[^/]*@|\?.*", "", address), model)


def finding_chat_apis(command: Callable[P, T]) -> Callable[P, T]:
    @wraps(command)
    def again_if_wanted(*arguments: P.args, **options: P.kwargs) -> T:
        undecided, chat_only = dict[str, bool](), list[str]()
        token = _undecided.set(undecided)
        try:
            while True:
                try:
                    result = command(*arguments, **options)
                except WantsChat as error:
                    if undecided.get(error.server) is not False:
                        raise
                    undecided[error.server] = True
                    log.info("A server needs conversations and not plain text, so the command starts again with them.")
                    chat_only += [error.server] * error.always
                else:
                    if chat_only:  # only now, since a wrong address looks the same at first
                        Store("servers").put(dict.fromkeys(chat_only, b"chat"))
                    return result
        finally:
            _undecided.reset(token)

    return again_if_wanted


def prefer_chat(settings: ModelSettings) -> None:
    """For a task of conversations or tool calls. It starts the command again, if the user has left the choice open."""
    key = key_of(settings.base_url or "", settings.model)
    if settings.base_url and not settings.chat and (_undecided.get() or {}).get(key) is False:
        raise WantsChat("This task is made of conversations.", server=key)
