"""Pinned public files: downloaded once, or found in a mirror, and checked against their hashes at every use."""

import hashlib
import os
import time
from itertools import count
from pathlib import Path
from urllib.parse import quote

from kshot.data.sources import DownloadSource
from kshot.errors import KshotError, first_line, log
from kshot.io import limits
from kshot.io.atomic import replace_file
from kshot.io.hashing import file_digest
from kshot.io.paths import downloads_folder
from kshot.io.progress import progress

MIRROR = "KSHOT_MIRROR"
ATTEMPTS = 3
SECONDS_BEFORE_A_RETRY = 1
SECONDS_OF_SILENCE = 20


class NotAtHand(KshotError):
    """A file can be neither downloaded nor found in the mirror. A file with the wrong content is another matter."""


def fetch(source: DownloadSource) -> Path:
    """The folder that holds the source's files. The cache has a mirror's layout, so a copy of it is a mirror."""
    mirror = os.environ.get(MIRROR)
    folder = (Path(mirror).expanduser() if mirror else downloads_folder()).absolute() / source.folder
    try:
        lacking = [name for name, sha256 in source.sha256.items() if not _holds(folder / name, sha256)]
        if not mirror:
            _download_all(source, lacking, folder)
        elif lacking:
            path = folder / lacking[0]
            fault = "has another SHA-256 than the pinned one" if path.exists() else "is missing"
            raise (KshotError if path.exists() else NotAtHand)(
                f"{path} {fault}. Unset {MIRROR} to let kshot download it, or {_by_hand(source, lacking, folder)}"
            )
    except OSError as error:
        remedy = "Check its permissions." if mirror else "Free some space, or set KSHOT_CACHE to another folder."
        raise KshotError(f"Cannot use {folder}: {error.strerror}. {remedy}") from None
    return folder


def _holds(path: Path, sha256: str) -> bool:
    return path.is_file() and file_digest(path) == sha256.lower()


def _download_all(source: DownloadSource, names: list[str], folder: Path) -> None:
    for done, name in enumerate(names):
        path, url = folder / name, _url(source, name)
        if path.is_file():
            log.warning("%s has another SHA-256 than the pinned one, and is removed.", path)
            path.unlink(missing_ok=True)
        try:
            content = _download(url, name)
        except ConnectionError as error:
            raise NotAtHand(
                f"Cannot download {url}: {error}\nTry again, or {_by_hand(source, names[done:], folder)}\n"
                f"With {MIRROR}=DIR, kshot reads each file from DIR/<the URL's path> instead."
            ) from None
        if (found := hashlib.sha256(content).hexdigest()) != source.sha256[name].lower():
            raise KshotError(
                f"{url} has the SHA-256 {found}, and the task is for {source.sha256[name]}. It was not kept. "
                "Either the file has changed, or a proxy or a login page answered in its place. Open it in a browser."
            )
        replace_file(path, content)


def _download(url: str, name: str) -> bytes:
    """Tries again where a server is busy or a connection breaks, but not where there is no connection to be had."""
    import httpx

    log.info("Downloading %s", url)
    for attempt in count(1):
        try:
            return _receive(url, name)
        except httpx.HTTPStatusError as error:
            cause, status = f"{error.response.status_code} {error.response.reason_phrase}", error.response.status_code
            passing = error.response.is_server_error or status == httpx.codes.TOO_MANY_REQUESTS
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = first_line(error)
            passing = isinstance(error, httpx.ReadError | httpx.ReadTimeout | httpx.RemoteProtocolError)
        if not passing or attempt == ATTEMPTS:
            break
        time.sleep(SECONDS_BEFORE_A_RETRY * 2 ** (attempt - 1))
    raise ConnectionError(cause)


def _receive(url: str, name: str) -> bytes:
    """In memory, so that no part of a file is ever on disk. Reading a table takes as much."""
    import httpx

    content = bytearray()
    with httpx.stream("GET", url, follow_redirects=True, timeout=SECONDS_OF_SILENCE) as reply:
        size, shown = int(reply.raise_for_status().headers.get("Content-Length", 0)), 0
        limits.check_size(url, size, limits.FILE_BYTES)
        with progress(f"{name}, KiB", size // 1024) as advance:
            for piece in reply.iter_bytes():
                content += piece
                limits.check_size(url, len(content), limits.FILE_BYTES)
                advance(reply.num_bytes_downloaded // 1024 - shown)
                shown = reply.num_bytes_downloaded // 1024
    return bytes(content)


def _url(source: DownloadSource, name: str) -> str:
    return f"{source.url.rstrip('/')}/{quote(name)}"


def _by_hand(source: DownloadSource, names: list[str], folder: Path) -> str:
    steps = (f"\n  {_url(source, name)}\n    save as {folder / name}" for name in names)
    return f"fetch {'these files' if names[1:] else 'this file'} yourself:{''.join(steps)}"
