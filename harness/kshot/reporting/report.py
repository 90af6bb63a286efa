"""A finished run, and the forecast of a dry run, as tables or as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from kshot.models.meter import Bill, amount
from kshot.reporting import comparison, fields
from kshot.reporting.blocks import Block, Words
from kshot.reporting.document import Document
from kshot.results.comparison import Performance, against_baseline, against_controls, compared

_MANY_TEXTS = 10


class Report(Document):
    """What `kshot.evaluate` returns. Print it for the tables; `to_dict()` is what `kshot run --json` prints."""

    def __init__(
        self, performances: Sequence[Performance], requests: Mapping[str, int], bill: Bill | None = None
    ) -> None:
        self._performances, self._requests, self._bill = performances, dict(requests), bill
        (self._gains,) = compared(against_baseline(performances))
        (self._over_controls,) = compared(against_controls(performances))

    def to_dict(self) -> dict[str, Any]:
        return {
            "results": [
                fields.result(record.result) | fields.setup(record.result)
                for each in self._performances
                for record in each.records
            ],
            "summaries": [fields.summary(each) for each in self._performances],
            "comparisons": [fields.comparison(each) for each in self._gains],
            "against_controls": [fields.comparison(each) for each in self._over_controls],
            "requests": dict(self._requests),
            "usage": self._bill and self._bill._asdict(),
        }

    def to_rows(self) -> list[dict[str, Any]]:
        """One flat dictionary for each task and retriever, as `pandas.DataFrame` or `csv.DictWriter` takes them."""
        return [self._flat(each) for each in self._performances]

    def blocks(self) -> Iterator[Block]:
        return comparison.blocks(self._performances, self._gains, self._over_controls)

    def _flat(self, performance: Performance) -> dict[str, Any]:
        against = next((each for each in self._gains if each.method is performance), None)
        gain, first, score = against and against.gain, performance.result, performance.estimate
        vote = performance.control_estimates.get("vote")
        return {
            **fields.names(performance),
            "k": first.protocol.k,
            "n": first.task.rows,
            "seeds": len({each.result.seed for each in performance.records}),
            **{"score": score.score, "low": score.low, "high": score.high},
            "vote": vote and vote.score,
            "baseline": against and against.baseline.retriever,
            "difference": gain and gain.difference,
            "difference_low": gain and gain.low,
            "difference_high": gain and gain.high,
            "p": gain and gain.p,
        }


@dataclass(frozen=True)
class TaskForecast:
    """`prompt` and `choices` are those of the first row under the last retriever."""

    task: str
    n: int
    pool_size: int
    retriever: str
    prompt: str
    choices: list[str]
    budget: int | None


@dataclass(frozen=True)
class MethodForecast:
    """Cached answers count with what they cost, and the others as if each output reached its cap."""

    model: str
    task: str
    retriever: str
    k: int
    per_1000_queries: float


@dataclass(frozen=True, repr=False)
class Forecast(Document):
    tasks: list[TaskForecast]
    to_compute: int
    cached: int
    tokens: int  # to be read, after shared prefixes are merged
    max_new_tokens: int  # to be written, at most
    estimated: bool = False  # the tokens, since only the server can count them
    cost: float | None = None  # of the requests to compute, if each output reaches its cap; None without prices
    methods: list[MethodForecast] = field(default_factory=list)  # empty without prices
    encoder_requests: int = 0  # to a served encoder
    judge_requests: int = 0  # to a served judge, at most
    texts_per_row: int = 0  # that a server reads whole in order to score a row's choices

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """Of the same tasks on several models."""
        counts = ("to_compute", "cached", "tokens", "max_new_tokens", "encoder_requests", "judge_requests")
        return cls(
            parts[0].tasks,
            **{name: sum(getattr(part, name) for part in parts) for name in counts},
            texts_per_row=max(part.texts_per_row for part in parts),
            estimated=any(part.estimated for part in parts),
            cost=None if parts[0].cost is None else sum(part.cost or 0 for part in parts),
            methods=[method for part in parts for method in part.methods],
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def blocks(self) -> Iterator[Words]:
        for task in self.tasks:
            pool = f"a pool of {task.pool_size:,}" + (f", of which {task.budget:,} are labelled" if task.budget else "")
            yield Words(f"{task.task}: {task.n:,} rows, {pool}. A {task.retriever} prompt:", "bold")
            yield Words(f"\n{task.prompt}\n")
            if task.choices:
                yield Words(f"Choices: {task.choices}\n")
        written = f" and at most {self.max_new_tokens:,} to write" if self.max_new_tokens else ""
        estimate = " (a high estimate)" if self.estimated else ""
        yield Words(f"{self.to_compute:,} requests to compute, with {self.tokens:,} tokens to read{estimate}{written}.")
        yield Words(f"{self.cached:,} requests are in the cache.")
        if self.encoder_requests:
            yield Words(
                f"{self.encoder_requests:,} more go to the encoder. A dry run sends none, so its prompts have other "
                "demonstrations than the run's will."
            )
        if self.texts_per_row > _MANY_TEXTS:
            yield Words(
                f"To score a row's labels, the server reads its prompt {self.texts_per_row:,} times, and vLLM uses no "
                "prefix cache for that. With --scoring generation it reads it once."
            )
        if self.judge_requests:
            yield Words(f"At most {self.judge_requests:,} more go to the judge.")
        if self.cost is not None:
            yield Words(f"The requests to compute should cost at most {amount(self.cost)}.")
        several = len({method.model for method in self.methods}) > 1
        for each in self.methods:
            name = f"{each.model}, " * several + f"{each.task}, {each.retriever}, k = {each.k}"
            yield Words(f"{name}: 1,000 queries should cost at most {amount(each.per_1000_queries)}.")
