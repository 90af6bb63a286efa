"""The one error that users see, and the logger that carries their warnings."""

import difflib
import errno
import logging
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("kshot")

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


class KshotError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def unknown(kind: str, name: str, valid: Iterable[str], remedy: str = "") -> KshotError:
    """The error for a name that does not exist, with the nearest ones that do."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=3, cutoff=0.5)
    shown = [visible(each) if len(each) <= 80 else visible(each[:60]) + "..." for each in nearest or names]
    hint = f"Did you mean {' or '.join(shown)}?" if nearest else f"Choose from: {', '.join(shown) or '(none)'}."
    return KshotError(f"Unknown {kind} {name!r}. {hint} {remedy}".strip())


@contextmanager
def noted_warnings() -> Iterator[list[str]]:
    """The list gets the warnings that this thread gives meanwhile. They are still shown."""
    noted, thread = list[str](), threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING and record.thread == thread:
            noted.append(record.getMessage())
        return True

    log.addFilter(note)
    try:
        yield noted
    finally:
        log.removeFilter(note)


def visible(text: str) -> str:
    """With the characters that would steer a terminal written out. Tabs and line breaks stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def quoted(value: object, most: int = 60) -> str:
    """A user's value as a message shows it: escaped, and marked where it is shortened."""
    if isinstance(value, str):
        return repr(value if len(value) <= most else f"{value[:most]}...")
    return shown if len(shown := repr(value)) <= most else f"{shown[:most]}..."


def full_disk(error: BaseException | None) -> OSError | None:
    """The cause of `error`, if that was a lack of space. tempfile reports one as finding no usable folder."""
    while error:
        if isinstance(error, OSError) and (error.errno in _NO_SPACE or "No usable temporary" in str(error)):
            return error
        error = error.__cause__ or error.__context__
    return None


def first_line(error: BaseException) -> str:
    """A library's error in one line, to quote as the cause in ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
