"""`kshot.serve`: checks where it may listen, and runs the application under uvicorn."""

import ipaddress
import os
import socket
from pathlib import Path
from typing import Any

import uvicorn

from kshot.errors import KshotError, log
from kshot.selector.answering import model_settings
from kshot.serving.app import application
from kshot.serving.watched import Watched

KEY_VARIABLE = "KSHOT_SERVE_KEY"
_SHORTEST_KEY = 16
_PATIENCE = {"timeout": 30.0, "retries": 1}  # a caller is waiting, and the classifier can answer


def serve(
    selector: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    no_model: bool = False,
    trust_remote_code: bool = False,
    **options: Any,
) -> None:
    """Answer HTTP requests with a saved selector until the process is stopped, as `kshot serve` does.

    >>> kshot.serve("tuned/selector", port=8000, base_url="http://localhost:8080/v1")

    On any `host` but loopback, it needs a key in KSHOT_SERVE_KEY. `options` are those of `Selector.answer`.
    """
    key = os.environ.get(KEY_VARIABLE, "").strip() or None
    if not _is_loopback(host) and len(key or "") < _SHORTEST_KEY:
        raise KshotError(
            f"Other machines can reach {host or 'every address'}, so the server needs a key. Set {KEY_VARIABLE} to a "
            f"secret of {_SHORTEST_KEY} or more characters, which callers send as `Authorization: Bearer KEY`."
        )
    watched, options = (
        Watched(selector, trust_remote_code),
        _PATIENCE | options | {"trust_remote_code": trust_remote_code},
    )
    recipe = watched.selector.recipe
    if not no_model and recipe.pipeline.has_model(options):
        try:
            model_settings(recipe, options)
        except KshotError as error:
            raise KshotError(
                f"{error} Or add --no-model, for the classifier's answers and the prompts alone."
            ) from None
    app = application(watched, None if no_model else options, key, ["localhost", "127.0.0.1", "::1", host])
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise KshotError(f"Cannot listen on {host}, port {port}: {error}. Give another --host or --port.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info(f"Serving {len(watched.selector.pool):,} rows at {address}. The API is described at {address}/docs")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
