"""What records have cost in tokens and, at the user's prices, in money."""

from collections.abc import Sequence
from dataclasses import dataclass

from kshot.models.meter import Prices, Usage
from kshot.results.records import Textless


@dataclass(frozen=True)
class QueryCost:
    """The same whether the answers were computed or cached. A method's own questions to a model are included."""

    input_tokens: float  # of one query, on average
    output_tokens: float | None  # None where nothing but the sizes of prompts was counted
    estimated: bool  # the model is on a server, which did not count them all
    total: float | None  # for all these records' rows; None without prices
    per_1000_queries: float | None


def cost_of(records: Sequence[Textless]) -> QueryCost:
    """Of one record, or on average of several, such as the seeds of one method."""
    results = [record.result for record in records]
    rows = sum(result.task.rows for result in results)
    served = any(result.protocol.dtype == "server" for result in results)
    usages = [result.cost.usage for result in results if result.cost.usage is not None]
    if len(usages) < len(results):
        return QueryCost(sum(result.cost.tokens for result in results) / rows, None, served, None, None)
    usage, prices = Usage.total(usages), [result.cost.prices for result in results if result.cost.prices is not None]
    encoding = sum(result.cost.encoding.cost for result in results if result.cost.encoding)
    total = sum(map(Prices.of, prices, usages)) + encoding if len(prices) == len(results) else None
    per_1000 = None if total is None else 1000 * total / rows
    return QueryCost(usage.input / rows, usage.output / rows, served and usage.estimated, total, per_1000)
