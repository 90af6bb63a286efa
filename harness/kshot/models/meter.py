"""The one meter: what a command has asked of its model, its judges and its encoders, and the caps on all of that."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Literal, NamedTuple

from kshot.errors import KshotError, log
from kshot.settings import ModelSettings

_CACHE_WRITE = 1.25  # times the price of a token read, as the providers that count such writes charge


class Usage(NamedTuple):
    """Tokens read and written. Unless `estimated`, a server counted them."""

    input: int = 0
    output: int = 0
    estimated: bool = False
    cached: int = 0  # of the input, read from the server's cache
    cache_writes: int = 0  # of the input, put into that cache
    reasoning: int = 0  # of the output

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> "Usage":
        inputs, outputs, estimated, *shares = zip(cls(), *parts, strict=True)
        return cls(sum(inputs), sum(outputs), any(estimated), *map(sum, shares))


class Prices(NamedTuple):
    """Of a million tokens, in the user's currency. The last three follow from the first two unless they are given."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None

    def of(self, usage: Usage) -> float:
        return sum(self.parts(usage))

    def parts(self, usage: Usage) -> tuple[float, float]:
        """What the tokens read cost, and what those written do."""
        cached = self.input if self.cached is None else self.cached
        cache_write = _CACHE_WRITE * self.input if self.cache_write is None else self.cache_write
        reasoning = self.output if self.reasoning is None else self.reasoning
        plain = usage.input - usage.cached - usage.cache_writes
        read = plain * self.input + usage.cached * cached + usage.cache_writes * cache_write
        written = (usage.output - usage.reasoning) * self.output + usage.reasoning * reasoning
        return read / 1e6, written / 1e6


def prices_of(settings: ModelSettings) -> Prices | None:
    if settings.input_price is None:
        return None
    further = settings.cached_price, settings.cache_write_price, settings.reasoning_price
    return Prices(settings.input_price, settings.output_price or 0, *further)


class Charge(NamedTuple):
    """Some requests, with their tokens and what those cost. Without prices they cost 0."""

    requests: int = 0
    usage: Usage = Usage()
    cost: float = 0

    @classmethod
    def of(cls, usage: Usage, prices: Prices | None, requests: int = 1) -> "Charge":
        return cls(requests, usage, prices.of(usage) if prices else 0)

    def plus(self, other: "Charge") -> "Charge":
        return Charge(self.requests + other.requests, Usage.total([self.usage, other.usage]), self.cost + other.cost)


class Bill(NamedTuple):
    """What one command has computed, with its judges and encoders. Answers from the cache are not on it."""

    input_tokens: int
    output_tokens: int
    estimated: bool  # unless a server counted them all
    cost: float | None  # None without prices
    requests: int


Payment = Literal["model", "cache", "unpaid cache"]


class CapReached(KshotError):
    """A job has computed as much as it may. All that it computed is in the cache."""


class Meter:
    """The caps hold for the job, which includes what it takes from the cache. So a rerun gets no fresh allowance.

    In a `dry` run nothing is sent, and the meter counts what would be.
    """

    def __init__(self, settings: ModelSettings, dry: bool = False) -> None:
        self.settings, self.dry, self.prices = settings, dry, prices_of(settings)
        self.encoder_prices = self.prices if settings.encoder_price is None else Prices(settings.encoder_price, 0)
        self.computed = Charge()  # by this command
        self.job = Charge()  # the same, with the answers that it found in the cache
        self._counted: set[Hashable] = set()
        self._unpaid = 0  # of those found in the cache: a local model's, without prices
        self._overruns: dict[str, float] = {}  # by model, the most that a request has cost in multiples of its estimate

    @property
    def bill(self) -> Bill | None:
        """None if only a local model without prices was asked, whose tokens are not counted."""
        if self.prices is None and self.settings.base_url is None and self.computed.usage == Usage():
            return None
        usage = self.computed.usage
        return Bill(usage.input, usage.output, usage.estimated, self._cost(), self.computed.requests)

    def is_new(self, key: Hashable) -> bool:
        """Whether the job needs this answer for the first time. A second time costs nothing."""
        new = key not in self._counted
        self._counted.add(key)
        return new

    def add(self, model: str, charge: Charge, estimate: float = 0, source: Payment = "model") -> None:
        """`estimate` is what the requests were thought to cost."""
        self.job = self.job.plus(charge)
        if source == "model":
            self.computed = self.computed.plus(charge)
        elif source == "unpaid cache":
            self._unpaid += charge.requests
        self._overruns[model] = max(self._overruns.get(model, 1), charge.cost / estimate if estimate else 1)

    def allowed(self, model: str, missing: int, estimates: Iterable[float]) -> int:
        """How many of the missing requests may be sent now, given the most that each should cost. Never none."""
        max_requests, max_spend = self.settings.max_requests, self.settings.max_spend
        count = min(missing, self._requests_left())
        if count < 1:
            raise self._stop(f"--max-requests {max_requests}", missing)
        if max_spend is None:
            return count
        # Estimates can be low. So a model's first request goes alone, and no later batch takes over half of the rest.
        left, planned = max_spend - self.job.cost, 0.0
        for sent, estimate in enumerate(islice(estimates, count)):
            planned += estimate * self._overruns.get(model, 1)
            if not sent and planned > left:
                raise self._stop(
                    f"--max-spend {max_spend:g}, as the next request could cost {amount(planned)}", missing
                )
            if sent and (planned > left / 2 or model not in self._overruns):
                return sent
        return count

    def require(self, model: str, charge: Charge) -> None:
        """Stop unless there is room for all these requests."""
        if charge.requests > self._requests_left():
            raise self._stop(f"--max-requests {self.settings.max_requests}, as {model} needs more", charge.requests)
        self.allowed(model, charge.requests, [charge.cost])

    def log(self) -> None:
        usage = self.computed.usage
        if usage != Usage():
            counted = "by estimate" if usage.estimated else "as the server counted"
            cost = "" if self._cost() is None else f" They cost {amount(self.computed.cost)}."
            cached = f" ({usage.cached:,} from the server's cache)" if usage.cached else ""
            log.info(f"Tokens: {usage.input:,} read{cached} and {usage.output:,} written, {counted}.{cost}")

    def _requests_left(self) -> int:
        most = self.settings.max_requests
        return sys.maxsize if most is None else most - self.job.requests + self._unpaid

    def _cost(self) -> float | None:
        return self.computed.cost if self.prices or self.computed.cost else None

    def _stop(self, cap: str, missing: int) -> CapReached:
        cost = "" if self._cost() is None else f" for {amount(self.computed.cost)}"
        paid_before = self.job.requests - self.computed.requests - self._unpaid
        earlier = f", beside {paid_before:,} from the cache, which count too" if paid_before else ""
        way_on = "the same command with a higher cap" if self.bill or paid_before else "the same command"
        return CapReached(
            f"Stopped at {cap}. {self.computed.requests:,} request(s) were computed{cost}{earlier}, and at least "
            f"{missing:,} are still missing. The answers are cached: {way_on} goes on from there."
        )


_running: ContextVar[Meter | None] = ContextVar("meter", default=None)


@contextmanager
def metering(meter: Meter) -> Iterator[None]:
    """Judges and encoders are reached through metrics and plugins, and find the command's meter here."""
    token = _running.set(meter)
    try:
        yield
    finally:
        _running.reset(token)


def running_meter() -> Meter | None:
    """None outside a command, as in a selector."""
    return _running.get()


def known(calls: Sequence[Usage | None]) -> Usage | None:
    """The usage of several calls, if each came with its own."""
    return None if None in calls else Usage.total(filter(None, calls))


def amount(money: float) -> str:
    """With cents, and with three significant digits where those are more."""
    return f"{money:,.2f}" if money >= 1 or not money else f"{money:.{2 - int(f'{money:.2e}'.partition('e')[2])}f}"
