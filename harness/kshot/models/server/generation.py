"""Greedy generation through /completions for text, and through /chat/completions for conversations."""

import re
from typing import Any

from pydantic import BaseModel

from kshot.errors import KshotError, log
from kshot.io.calls import tagged
from kshot.models.base import Dialect, Ending, Generation
from kshot.models.conversation import uses_tools, with_tools_as_text
from kshot.models.server.client import Client
from kshot.models.server.fields import NO_PENALTIES, decoding_fields, takes_stop
from kshot.models.server.messages import as_sent
from kshot.models.server.refusals import Filtered, OutOfTokens, Refused, WantsChat

_OLLAMA_PENALTY = (
    "Before 0.32.10, Ollama penalises words that the prompt has just used, such as the demonstrations' labels. Upgrade "
    "it, or add `PARAMETER repeat_penalty 1` to the model's Modelfile, and then change --revision."
)
_OLLAMA_WITHOUT_PENALTY = 0, 32, 10
_OLLAMA_TEMPLATE = "Ollama puts plain text in the model's chat template, as one turn of the user's. Add --chat."


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[Any] | None = None


class _Choice(BaseModel):
    """Of either endpoint. Reasoning that a server gives in a field or a part of its own is left there."""

    text: str | list[_Part] | None = None
    message: _Message | None = None
    finish_reason: str | None = None
    stop_reason: object = None
    matched_stop: object = None

    def written(self, chat: bool) -> tuple[str, Ending]:
        message = self.message if chat else _Message(content=self.text) if "text" in self.model_fields_set else None
        parts = message.content if message and isinstance(message.content, list) else []
        declined = message is None or message.refusal or any(part.type == "refusal" for part in parts)
        if message is None or declined or (self.finish_reason or "").startswith(("content_filter", "refusal")):
            return "", "refused"
        answer = "".join(part.text for part in parts if not re.search("think|reason", part.type))
        text = message.content if isinstance(message.content, str) else answer
        text = "".join(map(tagged, message.tool_calls or ())) or text
        return text, "cut" if self.finish_reason in ("length", "model_length") else "finished"


class _Completion(BaseModel):
    choices: list[_Choice]  # some servers give none for a prompt that they refuse
    system_fingerprint: object = None
    timings: object = None  # which llama.cpp gives


class Generator:
    """Generates, and remembers what it has found out about the server."""

    def __init__(self, known: Dialect | None = None) -> None:
        self.dialect = known or Dialect(schema=True)
        self._refuses_penalties = False
        self._warned = self._shows_calls = False

    def generate(self, client: Client, request: Generation) -> tuple[str, Ending]:
        """Plain text is asked for again, without stop strings, if one may have come before the answer."""
        sends_stop = self.dialect.stop and takes_stop(request)
        text, ending = self._negotiate(client, request, sends_stop)
        early = request.whole and not all(request.finished(text + string) for string in request.stop)
        if sends_stop and early and ending == "finished" and "stop" not in client.changes:
            stopped, (text, ending) = text, self._negotiate(client, request, sends_stop=False)
            if text != stopped and text.startswith(stopped):
                self._adapt(stop=False)
        return client.address.redact(text, placeholders=False), ending

    def _negotiate(self, client: Client, request: Generation, sends_stop: bool) -> tuple[str, Ending]:
        """Ends after a few attempts, as each parameter is added or given up only once."""
        while True:
            request = request if self.dialect.tools else with_tools_as_text(request)
            body = decoding_fields(
                request, client.changes, self.dialect._replace(stop=sends_stop and self.dialect.stop)
            )
            try:
                choice = self._send(client, request, body)
            except Filtered:
                return "", "refused"
            except OutOfTokens:
                return "", "cut"
            except Refused as refusal:
                self._give_up(refusal, {key for key in body if key not in client.changes}, request)
                continue
            if uses_tools(request) and not self.dialect.tools:
                continue
            # vLLM and SGLang, known by these fields, take penalties from the model's generation_config.json.
            inherits = {"stop_reason", "matched_stop"} & choice.model_fields_set
            if inherits and not self._refuses_penalties and not {*NO_PENALTIES} <= {*body, *client.changes}:
                self._adapt(penalties=True)
                continue
            return choice.written(chat=not isinstance(request.prompt, str))

    def _give_up(self, refusal: Refused, ours: set[str], request: Generation) -> None:
        """Servers word their refusal of a schema in many ways, so it is the suspect where no other field is named."""
        if "max_tokens" in ours and "max_completion_tokens" in refusal.reason:
            self._adapt(cap="max_completion_tokens")
        elif "stop" in ours and re.search(r"\bstop", refusal.reason, re.I):
            self._adapt(stop=False)
        elif any(name in ours and name in refusal.reason for name in NO_PENALTIES):
            self._refuses_penalties = True
            self._adapt(penalties=False)
        elif "temperature" in ours and "temperature" in refusal.reason:
            if self.dialect.greedy:
                log.warning(
                    "The server takes no temperature of 0, so its replies are sampled. The cache keeps the first."
                )
            self._adapt(greedy=False)
        elif uses_tools(request) and re.search(r"support\w* tool|tool.*(not supported|requires)", refusal.reason, re.I):
            self._give_up_tools()
        elif "response_format" in ours and "temperature" not in refusal.reason:
            self._adapt(schema=False)
        else:
            raise _explained(refusal, request) from None

    def _give_up_tools(self) -> None:
        if self.dialect.tools:
            log.info("The server cannot show this model tools, so they and the calls are written as JSON in the turns.")
        self._adapt(tools=False)

    def _adapt(self, **changes: Any) -> None:
        self.dialect = self.dialect._replace(**changes)

    def _send(self, client: Client, request: Generation, body: dict[str, object]) -> _Choice:
        if isinstance(request.prompt, str):
            completion = client.post("/completions", {**body, "prompt": request.prompt}, _Completion)
        else:
            completion = client.post("/chat/completions", {**body, "messages": as_sent(request.prompt)}, _Completion)
        if completion.system_fingerprint == "fp_ollama" and not self._warned:
            self._warned = True
            if _is_older(client.get("/api/version").get("version"), _OLLAMA_WITHOUT_PENALTY):
                log.warning(_OLLAMA_PENALTY)
            if isinstance(request.prompt, str):
                log.warning(_OLLAMA_TEMPLATE)
        if completion.timings and uses_tools(request) and not self._shows_calls:
            match client.get("/props"):  # llama.cpp drops them without a word, if the model's template knows none
                case {"chat_template_caps": {"supports_tool_calls": False}}:
                    self._give_up_tools()
                case _:
                    self._shows_calls = True
        return completion.choices[0] if completion.choices else _Choice(finish_reason="refusal")


def _is_older(version: object, than: tuple[int, ...]) -> bool:
    """One that is not known may be."""
    return tuple(map(int, re.findall(r"\d{1,6}", str(version))[:3])) < than


def _explained(refusal: Refused, request: Generation) -> KshotError:
    if refusal.status in (404, 405, 501) or re.search("chat", refusal.reason, re.I):
        if isinstance(request.prompt, str):
            return WantsChat(f"{refusal} If the server or the model takes only conversations, add --chat.", always=True)
        return KshotError(f"{refusal} If the model takes only plain text, give --no-chat.")
    return refusal
