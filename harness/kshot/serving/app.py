"""The HTTP application of `kshot serve`."""

import re
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kshot.errors import KshotError, log, visible
from kshot.selector.answering import ModelFailed
from kshot.serving.watched import Watched

MOST_BYTES, MOST_INPUTS = 1_000_000, 1000  # of a request
_EXAMPLE = '{"inputs": ["a text"]}'
_DOWN = "The language model is down, so the classifier answered in its place. The server's log has the cause."


class Inputs(BaseModel, extra="forbid"):
    inputs: list[str | list[dict[str, Any]] | dict[str, Any]] = Field(
        max_length=MOST_INPUTS,
        description="Texts, conversations, or rows by column.",
        examples=[["where is my parcel"]],
    )


class Answered(BaseModel):
    label: str | None = Field(description="Null if only the model could answer, and its reply held no answer.")
    confidence: float = Field(description="The classifier's probability for its own guess.")
    asked: bool = Field(description="Whether the language model answered.")
    fallback: bool = Field(False, description="The model was needed but is down, so the classifier answered.")


class Answers(BaseModel):
    answers: list[Answered]
    warning: str | None = None


class Shown(BaseModel):
    text: str
    target: str


class Prompted(BaseModel):
    demonstrations: list[Shown] = Field(description="In the order of the prompt.")
    messages: list[dict[str, Any]]
    request: dict[str, Any] | None = Field(description="For an OpenAI-compatible server, if the selector has a model.")


class Prompts(BaseModel):
    prompts: list[Prompted]


class Health(BaseModel):
    status: str = Field(description="`ok`, or `stale` if the folder's newest save could not be loaded.")
    rows: int
    version: str = Field(description="It changes with the selector's content.")


def application(watched: Watched, options: Mapping[str, Any] | None, key: str | None, hosts: list[str]) -> FastAPI:
    """`options` are those of `Selector.answer`, or None for no model. Without a `key`, only `hosts` are served."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with watched.watching():
            yield

    app = FastAPI(title="kshot", version=version("kshot"), lifespan=lifespan, redoc_url=None)
    app.add_middleware(_Guard, key=key, hosts=hosts)
    documented = [Depends(HTTPBearer(auto_error=False))] if key else []

    @app.post("/predict", dependencies=documented)
    def predict(given: Inputs) -> Answers:
        """Answer each input with the whole pipeline."""
        selector, failed = watched.selector, False
        try:
            if options is not None:
                return Answers(
                    answers=[Answered(**answer._asdict()) for answer in selector.answer(given.inputs, **options)]
                )
        except ModelFailed as error:
            log.warning(f"The model gave no answer. {error}")
            if selector.recipe.task.kind == "multiple-choice":
                raise HTTPException(503, "The model is down, and only it can answer multiple choice.") from None
            failed = True
        answers = [
            Answered(**guess._asdict(), asked=False, fallback=failed and selector.recipe.pipeline.asks(guess))
            for guess in selector.predict(given.inputs)
        ]
        return Answers(answers=answers, warning=_DOWN if failed else None)

    @app.post("/prompt", dependencies=documented)
    def prompt(given: Inputs) -> Prompts:
        """Give each input's demonstrations, and the request that would ask the model."""
        selector = watched.selector
        return Prompts(
            prompts=[
                Prompted(
                    demonstrations=[Shown(text=text, target=target) for text, target in selector.examples(input)],
                    messages=selector.messages(input),
                    request=selector.request(input) if selector.recipe.pipeline.model else None,
                )
                for input in given.inputs
            ]
        )

    @app.get("/health")
    async def health() -> Health:
        return Health(
            status="stale" if watched.fault else "ok", rows=len(watched.selector.pool), version=watched.version
        )

    @app.exception_handler(KshotError)
    async def unusable(_: Request, error: KshotError) -> JSONResponse:
        return _refusal(422, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:3]))
        return _refusal(422, f"{place}: {first['msg']}. Send JSON such as {_EXAMPLE}, as application/json.")

    return app


class _Guard:
    """Checks the key, the host and the size before a body is parsed. The health and the API's pages need no key."""

    def __init__(self, app: ASGIApp, key: str | None, hosts: list[str]) -> None:
        self._app, self._key, self._hosts = app, key, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MOST_BYTES:
                raise HTTPException(413, f"A request may have {MOST_BYTES:,} bytes. Send the inputs in parts.")
            return message

        app = self._refusal(scope) if scope["type"] == "http" else None
        await (app or self._app)(scope, counted, send)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if self._key is None:  # a web page could reach loopback under a name of its own
            host = re.sub(r":\d*$", "", headers.get("host", "localhost")).strip("[]").lower()
            return (
                None
                if host in self._hosts
                else _refusal(403, "Without a key, only requests for localhost are answered.")
            )
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scope["method"] == "GET" or (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self._key.encode())
        ):
            return None
        return _refusal(401, "Send the server's key, as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})


def _refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": visible(cause)}, status, headers)
