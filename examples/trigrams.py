"""A whole retriever: the rows that share the most character trigrams with the query."""

from collections.abc import Sequence

from kshot import Context, Demo, Query


class Trigrams:
    def index(self, pool: Sequence[Demo], context: Context) -> None:
        self.rows = [trigrams(demo.text) for demo in pool]

    def select(self, queries: Sequence[Query], k: int) -> list[list[int]]:
        return [self.nearest(trigrams(query.text))[:k] for query in queries]

    def nearest(self, query: set[str]) -> list[int]:
        overlaps = [len(query & row) / max(len(query | row), 1) for row in self.rows]
        return sorted(range(len(overlaps)), key=lambda at: -overlaps[at])


def trigrams(text: str) -> set[str]:
    return {text[at : at + 3].lower() for at in range(len(text) - 2)}
