"""The baseline without demonstrations."""

from collections.abc import Sequence

from kshot.plugin import Context, Demo, Query


class ZeroShot:
    """No demonstrations."""

    thread_safe = True

    def index(self, pool: Sequence[Demo], context: Context) -> None:
        pass

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        return [[] for _ in queries]
