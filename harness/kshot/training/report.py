"""What `kshot train` returns: a finished training, or a forecast of one."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from kshot.checkpoints.manifest import Manifest
from kshot.reporting.blocks import Block, Table, Words
from kshot.reporting.document import Document


@dataclass(frozen=True, repr=False)
class Training(Document):
    """`retriever` is what `-r` and `kshot.evaluate` take to use the checkpoint."""

    retriever: str
    _manifest: Manifest
    _computed: int
    _cached: int

    def to_dict(self) -> dict[str, Any]:
        return {
            "retriever": self.retriever,
            **self._manifest.model_dump(include={"steps", "development", "weights_hash"}),
            "requests": {"computed": self._computed, "cached": self._cached},
        }

    def blocks(self) -> Iterator[Block]:
        measured = self._manifest.development
        if rows := [
            [f"{name}: {figure}", *(f"{at['figures'][name][figure]:.4f}" for at in measured)]
            for name, figures in measured[0]["figures"].items()
            for figure in figures
        ]:
            yield Table(["development rows", *(f"step {each['step']:,}" for each in measured)], rows)
        yield Words(f"Use it with: -r {self.retriever}")


@dataclass(frozen=True, repr=False)
class TrainingForecast(Document):
    """A request is one pass of the language model."""

    model: str | None  # None if these settings ask none
    rows: dict[str, int]
    steps: list[int]  # for each round
    to_compute: int  # in the first round
    cached: int
    tokens: int  # to be read for those, after shared prefixes are merged
    later_at_most: int  # requests

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def blocks(self) -> Iterator[Block]:
        yield Words("Training rows: " + ", ".join(f"{name} {rows:,}" for name, rows in self.rows.items()) + ".")
        yield Words("Steps: " + " + ".join(f"{steps:,}" for steps in self.steps) + ".")
        yield Words(
            f"Passes of {self.model or 'a language model'} before the first step: {self.to_compute:,}, with "
            f"{self.tokens:,} tokens to read. {self.cached:,} more are in the cache."
        )
        if self.later_at_most:
            yield Words(f"Mining adds at most {self.later_at_most:,} passes.")
