"""A board's means with their intervals as an SVG file. The same entries give the same bytes on any machine."""

from collections.abc import Iterator, Sequence
from html import escape
from math import ceil, floor

from kshot.errors import visible
from kshot.leaderboards.standings import Ranking
from kshot.reporting.figures import points

MARK = "<!-- made by kshot -->"
_NAMES, _AXIS, _FIGURES, _LINE = 170, 440, 50, 22  # widths, and a line's height
_LONGEST_NAME = 24
_INK, _COLOUR = "#767f89", "#2f81f7"  # both can be read on white and on black


def svg(rankings: Sequence[Ranking]) -> str:
    """Empty if no entry has a mean."""
    panels, top = [], 0
    for ranking in rankings:
        if lines := sum(each.mean is not None for each in ranking.standings):
            panels.append("\n".join([f'<g transform="translate(0 {top})">', *_panel(ranking), "</g>"]))
            top += (lines + 3) * _LINE
    size = f'width="{_NAMES + _AXIS + _FIGURES}" height="{top}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="{_INK}">'
    return "\n".join([start, MARK, *panels, "</svg>\n"]) if panels else ""


def _panel(ranking: Ranking) -> Iterator[str]:
    means = [(each.entry.name, each.mean) for each in ranking.standings if each.mean]
    least = floor(10 * min(mean.low for _, mean in means))
    most = max(least + 1, ceil(10 * max(mean.high for _, mean in means)))

    def x(score: float) -> str:
        return f"{_NAMES + _AXIS * (10 * score - least) / (most - least):.0f}"

    yield f'<text y="15" font-weight="bold">{ranking.kind.capitalize()}: the mean, with its 95% interval</text>'
    bottom = (len(means) + 1) * _LINE
    for tick in range(least, most + 1):
        yield f'<path d="M{x(tick / 10)} {_LINE}V{bottom}" stroke="{_INK}" opacity="0.25"/>'
        yield f'<text x="{x(tick / 10)}" y="{bottom + 16}" text-anchor="middle">{10 * tick}</text>'
    for line, (name, mean) in enumerate(means, 1):
        y, shown = line * _LINE + _LINE // 2, name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        yield f'<text x="{_NAMES - 12}" y="{y + 4}" text-anchor="end">{escape(visible(shown))}</text>'
        yield f'<path d="M{x(mean.low)} {y}H{x(mean.high)}" stroke="{_COLOUR}" stroke-width="6" opacity="0.35"/>'
        yield f'<circle cx="{x(mean.score)}" cy="{y}" r="4" fill="{_COLOUR}"/>'
        yield f'<text x="{_NAMES + _AXIS + _FIGURES}" y="{y + 4}" text-anchor="end">{points(mean.score)}</text>'
