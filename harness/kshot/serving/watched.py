"""A selector's folder, whose newest save is always at hand."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kshot.errors import first_line, log
from kshot.plugin import Query
from kshot.selector.folder import data_of
from kshot.selector.selector import Selector

_SECONDS_BETWEEN_LOOKS = 0.25


class Watched:
    """`selector` is replaced only by one that is loaded and has answered, so no request meets one half ready."""

    def __init__(self, folder: str | Path, trust_remote_code: bool = False) -> None:
        self._folder, self._trusted = Path(folder).expanduser().absolute(), trust_remote_code
        self.version = data_of(self._folder).name
        self.selector = self._loaded()
        self.fault: str | None = None  # why the newest save is not the one in use

    @contextmanager
    def watching(self) -> Iterator[None]:
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(_SECONDS_BETWEEN_LOOKS):
                self.refresh()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def refresh(self) -> None:
        """A save that cannot be loaded is tried again, since someone may still be copying it."""
        try:
            if (version := data_of(self._folder).name) != self.version:
                self.selector, self.version = self._loaded(), version
                log.info(f"Now serving a new save, with {len(self.selector.pool):,} rows.")
            self.fault = None
        except Exception as error:  # whatever is wrong with the new one, the old one goes on
            if first_line(error) != self.fault:
                log.warning(f"The selector that was loaded before stays in use. {first_line(error)}")
            self.fault = first_line(error)

    def _loaded(self) -> Selector:
        selector = Selector.load(self._folder, trust_remote_code=self._trusted)
        if selector.recipe.task.kind != "multiple-choice":
            selector.predict([Query("", "?")])
        return selector
