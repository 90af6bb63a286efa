"""Panels as HTML and SVG. Places are in percent, so that a plot fits any width and its letters keep their size."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil, floor, log10
from typing import NamedTuple, Self

from kshot.reporting.blocks import Mark, Panel
from kshot.reporting.figures import points, with_interval
from kshot.reporting.html import text

_COLOURS = 7  # in page.css
_SHAPES = (  # tell series apart without colour
    '<circle r="5"/>',
    '<path d="M-4.5-4.5h9v9h-9z"/>',
    '<path d="M0-6l6 10.5h-12z"/>',
    '<path d="M0-6.2l6.2 6.2l-6.2 6.2l-6.2-6.2z"/>',
    '<path d="M0 6l6-10.5h-12z"/>',
)
_MOST_STEPS = 5
_NUDGE = 1.4  # percent of the width between series at one tick, so that their intervals do not hide one another


class Axis(NamedTuple):
    ticks: list[float]

    @classmethod
    def over(cls, values: Sequence[float], least_span: float) -> Self:
        """With round ticks, from at most the least value to at least the greatest."""
        low, high = min(values), max(values)
        rough = max(high - low, least_span) / _MOST_STEPS
        unit = 10.0 ** floor(log10(rough))
        step = next(each * unit for each in (1, 2, 5, 10) if each * unit >= rough)
        first, last = floor(low / step + 1e-9), ceil(high / step - 1e-9)
        if first == last:
            first, last = (first - 1, last) if first > 0 else (first, last + 1)
        return cls([round(at * step, 9) for at in range(first, last + 1)])

    def percent(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


def drawn(panels: Sequence[Panel]) -> str:
    """A series looks the same in all of them, and so does a row that has its name."""
    names = sorted(dict.fromkeys(name for panel in panels for name in panel.series), key=lambda name: not name)
    return f'<div class="plots">{"".join(_figure(each, names) for each in panels if any(each.series.values()))}</div>'


def _figure(panel: Panel, names: Sequence[str]) -> str:
    looks = {name: names.index(name) for name in panel.series}
    legend = "".join(
        f'<li class="{_colour(look)}"><svg aria-hidden="true">{_marker(look, 50, 50)}</svg>{text(name)}</li>'
        for name, look in looks.items()
        if len(looks) > 1 or panel.along
    )
    heading = f"<figcaption><strong>{text(panel.title)}</strong> {text(panel.measure)}</figcaption>"
    axis = _score_axis(panel)
    body = _curves(panel, looks, axis) if panel.along else _rows(panel, names, axis)
    return f"<figure>{heading}{body}" + f'<ul class="legend">{legend}</ul>' * bool(legend) + "</figure>"


def _rows(panel: Panel, names: Sequence[str], axis: Axis) -> str:
    guides = "".join(_line(x := axis.percent(tick), 0, x, 100, _guide(panel, tick)) for tick in axis.ticks)
    rows = []
    for row in dict.fromkeys(mark.at for marks in panel.series.values() for mark in marks):
        own = [(name, mark) for name, marks in panel.series.items() for mark in marks if mark.at == row]
        tracks = []
        for name, mark in own:
            look = names.index(str(row) if not name and row in names else name)
            low, score, high = (axis.percent(each) for each in _span(mark))
            draws = "".join(_line(x := axis.percent(100 * each), 25, x, 75, "draw") for each in mark.draws)
            shapes = draws + _line(low, 50, high, 50, "interval") + _marker(look, score, 50)
            said = text(
                ", ".join(filter(None, [str(row), name * (len(panel.series) > 1), with_interval(mark.estimate)]))
            )
            tracks.append(
                f'<svg role="img" class="{_colour(look)}"><title>{said}</title>{guides}{shapes}</svg>'
                f"<b>{points(mark.estimate.score, '+' * panel.zero_line)}</b>"
            )
        rows.append(f'<div><span style="grid-row:span {len(own)}">{text(str(row))}</span>{"".join(tracks)}</div>')
    ticks = "".join(f'<text x="{axis.percent(tick)}%" y="16" class="x">{tick:g}</text>' for tick in axis.ticks)
    return f'<div class="forest">{"".join(rows)}<div><span></span><svg aria-hidden="true">{ticks}</svg></div></div>'


def _curves(panel: Panel, looks: dict[str, int], axis: Axis) -> str:
    """Ticked values are spaced evenly, which suits a doubling list and admits 0."""
    values = [float(mark.at) for marks in panel.series.values() for mark in marks]
    along = Axis.over(values, least_span=5)

    def x(value: float) -> float:
        if panel.ticks:
            return round(100 * (panel.ticks.index(value) + 0.5) / len(panel.ticks), 2)
        return round(4 + 0.92 * along.percent(value), 2)

    def y(value: float) -> float:
        return round(100 - axis.percent(value), 2)

    def series(name: str, nudge: float) -> Iterator[str]:
        marks = sorted(panel.series[name], key=lambda mark: mark.at)
        places = [(x(float(mark.at)) + nudge, *map(y, _span(mark))) for mark in marks]
        yield from (_line(a[0], a[2], b[0], b[2], "curve") for a, b in pairwise(places))
        for mark, (at, low, score, high) in zip(marks, places, strict=True):
            said = text(f"{name}, {panel.along} {float(mark.at):,.0f}: {with_interval(mark.estimate)}")
            shapes = _line(at, low, at, high, "interval") + _marker(looks[name], at, score)
            yield f'<g role="img"><title>{said}</title>{shapes}</g>'

    parts = [_line(0, y(tick), 100, y(tick), _guide(panel, tick)) for tick in axis.ticks]
    parts += [f'<text x="-8" y="{y(tick)}%" class="y">{tick:g}</text>' for tick in axis.ticks]
    parts += [f'<text x="{x(at)}%" y="100%" dy="20" class="x">{at:,.0f}</text>' for at in panel.ticks or along.ticks]
    parts.append(f'<text x="50%" y="100%" dy="40" class="x">{text(panel.along or "")}</text>')
    for at, name in enumerate(looks):
        nudge = _NUDGE * (at - (len(looks) - 1) / 2) if panel.ticks else 0
        parts.append(f'<g class="{_colour(looks[name])}">{"".join(series(name, nudge))}</g>')
    return f'<div class="curves"><svg>{"".join(parts)}</svg></div>'


def _score_axis(panel: Panel) -> Axis:
    marks = [mark for marks in panel.series.values() for mark in marks]
    values = [value for mark in marks for value in (*_span(mark), *(100 * each for each in mark.draws))]
    return Axis.over(values + [0] * panel.zero_line, least_span=2)


def _span(mark: Mark) -> tuple[float, float, float]:
    """A withheld interval is not drawn."""
    each = mark.estimate
    low, high = (each.score, each.score) if each.withheld else (each.low, each.high)
    return 100 * low, 100 * each.score, 100 * high


def _guide(panel: Panel, tick: float) -> str:
    return "zero" if panel.zero_line and not tick else "guide"


def _colour(look: int) -> str:
    return f"series-{look % _COLOURS}"


def _marker(look: int, x: float, y: float) -> str:
    return f'<svg x="{x:g}%" y="{y:g}%" class="marker">{_SHAPES[look % len(_SHAPES)]}</svg>'


def _line(x1: float, y1: float, x2: float, y2: float, kind: str) -> str:
    return f'<line x1="{x1:g}%" y1="{y1:g}%" x2="{x2:g}%" y2="{y2:g}%" class="{kind}"/>'
