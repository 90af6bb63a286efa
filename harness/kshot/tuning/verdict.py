"""A tuning in plain sentences: what to ship, how good it is, what it costs, and what the rows could not tell."""

from collections.abc import Iterator, Sequence
from math import ceil

from kshot.models.meter import amount
from kshot.predictor import CONTROLS, COPY, VOTE
from kshot.reporting.figures import p_value, points
from kshot.stats.intervals import TIE
from kshot.stats.statistics import Difference
from kshot.tuning.stored import Described, Measured, TuningFile

_FEW_ROWS = 100
_GOOD_MARGIN = 0.05
_LEAST_STEP, _WORTH_SAVING = 0.01, 2 / 3
_MOST_NAMED = 3
_MANY_FAULTS = 0.1  # of the replies


def sentences(tuning: TuningFile) -> list[str]:
    choice, *rivals = tuning.measured
    return [
        _what_to_ship(choice),
        *_overruled(tuning),
        _score(tuning, choice),
        *_worst_label(tuning, choice),
        _cost(choice),
        *_latency(choice),
        *_steps(tuning, choice),
        *map(_against, rivals),
        f"These figures are for {tuning.model}. With another model the choice may differ.",
        *_shipped_pool(tuning),
        *_faulty_replies(tuning),
        *_left_open(tuning, choice),
        *_few_rows(tuning, choice),
    ]


def _what_to_ship(choice: Measured) -> str:
    prompt = f"{choice.retriever} with k = {choice.k}" if choice.k else "the model with no demonstrations"
    prompt += " and a list of only the labels shown" * choice.shortlist + f", using {choice.setup}" * bool(choice.setup)
    if choice.control is None:
        return f"Ship {prompt}."
    if choice.needs_model:
        return (
            f"Ship a cascade: the classifier answers where its confidence is {choice.threshold:g} or more, and the "
            f"other {choice.share_asked:.0%} of queries go to {'the model, by ' * bool(choice.k)}{prompt}."
        )
    nearest = f"the {'label' if choice.control == VOTE else 'answer'} of the first row that {choice.retriever} finds"
    voted = f"the commonest label of the {choice.k} rows that {choice.retriever} finds" if choice.k > 1 else nearest
    way = {VOTE: voted, COPY: nearest}.get(choice.control, CONTROLS[choice.control])
    return f"Ship no language model: answer with {way}."


def _overruled(tuning: TuningFile) -> Iterator[str]:
    if tuning.overruled:
        yield (
            f"The race chose {_in_a_sentence(tuning.overruled)}, but the held-out rows clearly overrule it. Since they "
            "have had a part in the choice, the score below may be a little high."
        )


def _worst_label(tuning: TuningFile, choice: Measured) -> Iterator[str]:
    """Where labels are weighed equally. Otherwise the worst is mostly one with a row or two."""
    if (worst := choice.worst_label) is None or tuning.metric != "macro-f1":
        return
    yield (
        f"Its worst label is {worst.label!r}, with a recall of {points(worst.found / worst.rows)}: it finds "
        f"{worst.found:,} of {_rows(worst.rows)}."
    )
    if worst.unmeasured:
        yield f"No held-out row has {_some(list(map(repr, worst.unmeasured)))}, so its recall is not known."


def _some(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return "; ".join(names[:_MOST_NAMED]) + more


def _score(tuning: TuningFile, choice: Measured) -> str:
    score = choice.estimate
    interval = f"with a 95% interval of {points(score.low)} to {points(score.high)}"
    rows = _rows(tuning.rows.held_out)
    where = f"On those {rows}" if tuning.overruled else f"On {rows} that had no part in the choice"
    return (
        f"{f'By cross-validation on {rows}' if tuning.rows.cross_validated else where}, its {tuning.metric} is "
        f"{points(score.score)}, {f'with no interval: {score.withheld}' if score.withheld else interval}."
    )


def _cost(choice: Measured) -> str:
    if not choice.tokens_per_query:
        return "It takes no tokens, so 1,000 queries cost nothing."
    tokens = round(choice.tokens_per_query)
    taken = f"A query takes about {tokens:,} tokens, so 1,000 queries take {1000 * tokens:,}"
    if choice.cost_per_1000_queries is None:
        return f"{taken}. For their cost, give --input-price and --output-price."
    return f"{taken} and cost {amount(choice.cost_per_1000_queries)}."


def _tokens(count: float) -> str:
    return "1 token" if round(count) == 1 else f"{count:,.0f} tokens"


def _latency(choice: Measured) -> Iterator[str]:
    if choice.latency:
        median, slow = seconds(choice.latency.median), seconds(choice.latency.p95)
        yield f"A call to the model took {median} s in the median, and 95% took at most {slow} s."


def seconds(time: float) -> str:
    return f"{time:.2g}" if time < 10 else f"{time:,.0f}"


def _steps(tuning: TuningFile, choice: Measured) -> Iterator[str]:
    """The nearest points of the frontier that gain at least a point, or save at least a third."""
    others = [(point, point.gain) for point in tuning.frontier if point.gain]
    priced = choice.cost_per_1000_queries or any(point.cost_per_1000_queries for point, _ in others)

    def price(point: Measured) -> float:
        return (point.cost_per_1000_queries or 0) if priced else point.tokens_per_query

    cost = price(choice)
    if better := [(up, gain) for up, gain in others if price(up) > cost and -gain.difference >= _LEAST_STEP - TIE]:
        up, gain = better[0]
        outright = f"{amount(price(up))} for 1,000 queries" if priced else f"{_tokens(price(up))} a query"
        dearer = f"{price(up) / cost:.1f} times as much" if cost else outright
        yield f"The next step up is {_in_a_sentence(up)}: {_gap(gain)} would cost {dearer}."
    elif tuning.frontier:
        yield "There is no step up: nothing that costs more gains a point or more."
    if cheaper := [(down, gain) for down, gain in others if cost and price(down) <= _WORTH_SAVING * cost]:
        down, gain = cheaper[-1]
        saving = f"{price(down) / cost:.0%} as much" if price(down) else "nothing"
        yield f"The next step down is {_in_a_sentence(down)}: it scores {_gap(gain)}, and costs {saving}."


def _gap(gain: Difference) -> str:
    """The choice's gain over another point, as that point sees it."""
    sign = 1 if gain.difference >= 0 else -1
    low, high = sorted([sign * gain.low, sign * gain.high])
    size = f"{points(abs(gain.difference))} points {'less' if sign > 0 else 'more'}"
    return f"{size} [{points(low, '+')}, {points(high, '+')}]"


def _shipped_pool(tuning: TuningFile) -> Iterator[str]:
    if tuning.rows.shipped:
        yield f"The selector has all {_rows(tuning.rows.shipped)}, where {tuning.rows.pool:,} were measured with."


def _against(rival: Measured) -> str:
    gain = rival.gain
    assert gain is not None
    name = "the model with " * (rival.needs_model and rival.k > 0) + _in_a_sentence(rival)
    size = points(abs(gain.difference))
    found = (
        f"It scores the same as {name}"
        if size == points(0)
        else f"It scores {size} points {'above' if gain.difference > 0 else 'below'} {name}"
    ) + f", with an interval of {points(gain.low, '+')} to {points(gain.high, '+')}"
    if not gain.significant and not gain.withheld and gain.low * gain.high > 0:
        return f"{found}, but the stricter paired test leaves room for chance (p = {p_value(gain)})."
    if not gain.significant:
        return f"{found}: these rows cannot tell the two apart."
    return f"{found}."


def _in_a_sentence(candidate: Described) -> str:
    return candidate.name if candidate.needs_model else f"using {candidate.name.replace(': ', ' (', 1)})"


def _faulty_replies(tuning: TuningFile) -> Iterator[str]:
    """The model may have lost to its settings. Zero-shot often fails so, and that is what demonstrations are for."""
    if not (tried := [candidate for candidate in tuning.measured if candidate.needs_model]):
        return
    best = max(tried, key=lambda candidate: (candidate.estimate.score, candidate.k))
    if best.faulty_replies > _MANY_FAULTS * tuning.rows.held_out:
        yield (
            f"With {best.name}, {best.faulty_replies:,} of the model's {tuning.rows.held_out:,} replies were cut, "
            "empty, refused or unreadable. Follow the warnings and tune again: the model may do better than this."
        )


def _left_open(tuning: TuningFile, choice: Measured) -> Iterator[str]:
    def named(fate: str) -> list[str]:
        best_first = sorted(tuning.candidates, key=lambda candidate: -(candidate.score or 0))
        return [_in_a_sentence(candidate) for candidate in best_first if candidate.fate == fate]

    if close := named("undecided"):
        rows = max(candidate.rows for candidate in tuning.candidates)
        yield f"The race's {_rows(rows)} could not rule out {_some(close)}."
    if cut := named("cut"):
        why = "to keep within the limit" if tuning.limited else "to save requests"
        yield f"{_candidates(len(cut))} left early {why}, as the least promising, without being shown to be worse."
    if slow := named("too slow"):
        yield f"{_candidates(len(slow))} went over --max-latency."
    if untried := named("not tried"):
        yield f"The limit left no room to try {_candidates(len(untried))}."
    most = max(
        (tried.k for tried in tuning.candidates if tried.rows and tried.retriever == choice.retriever), default=0
    )
    if choice.needs_model and 0 < choice.k == most < tuning.rows.pool:
        yield f"No k above {choice.k} was tried, and one may do better."


def _few_rows(tuning: TuningFile, choice: Measured) -> Iterator[str]:
    rows, margin = tuning.rows.held_out, (choice.estimate.high - choice.estimate.low) / 2
    if rows < _FEW_ROWS and margin > _GOOD_MARGIN and not choice.estimate.withheld:
        needed = 50 * ceil(rows * (margin / _GOOD_MARGIN) ** 2 / 50)
        yield (
            f"{_rows(rows)} can show little: the interval is {200 * margin:.0f} points wide. It takes {needed:,} or "
            f"more rows to know the score to within {100 * _GOOD_MARGIN:.0f} points."
        )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _candidates(count: int) -> str:
    return f"{count} candidate{'s' * (count != 1)}"
