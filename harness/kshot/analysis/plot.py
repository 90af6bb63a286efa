"""Draws panels as one small PNG. Only this module imports matplotlib, and it leaves pyplot alone."""

import io
import warnings
from collections.abc import Sequence
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from kshot.errors import visible
from kshot.reporting.blocks import Mark, Panel

# Okabe and Ito's colours, which all common kinds of colour blindness tell apart. Markers say the same without colour.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
_MARKERS = "os^Dv<>PX"
_STYLE = {
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
}
_MOST_BYTES = 100_000
_LONGEST_NAME = 36
_PANEL_WIDTH = 4.6  # inches

Looks = dict[str, dict[str, Any]]


def png(panels: Sequence[Panel]) -> bytes:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have such a name in full
        figure, dpi = drawn(panels), 110.0
        while len(content := _encoded(figure, dpi)) >= _MOST_BYTES:
            dpi *= 0.85
    return content


def drawn(panels: Sequence[Panel]) -> Figure:
    names = dict.fromkeys(name for panel in panels for name in panel.series)
    looks: Looks = {
        name: {"color": colour, "marker": marker, "markersize": 5}
        for name, colour, marker in zip(names, cycle(_COLOURS), cycle(_MARKERS))
    }
    columns = min(len(panels), 2 if len(panels) <= 8 else 4)
    rows, width = ceil(len(panels) / columns), max(6.4, _PANEL_WIDTH * columns)
    per_line = max(1, int(width / (0.7 + 0.075 * max(len(_label(name)) for name in names))))
    height = rows * max(map(_height, panels)) + 0.25 * ceil(len(names) / per_line)
    figure = Figure(figsize=(width, height), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(_label(panel.title), loc="left")
        (_curves if panel.along else _rows)(axes, panel, looks)
    # Given apart from the lines, since matplotlib hides a line whose label starts with an underscore.
    handles = [Line2D([], [], **look) for look in looks.values()]
    figure.legend(handles, list(map(_label, names)), loc="outside lower center", ncols=per_line, frameon=False)
    return figure


def _curves(axes: Axes, panel: Panel, looks: Looks) -> None:
    """Ticked values are spaced evenly, which suits a doubling list and admits 0."""
    for name, offset in zip(panel.series, _offsets(len(panel.series), 0.3), strict=True):
        marks = panel.series[name]
        xs = [panel.ticks.index(mark.at) + offset if panel.ticks else mark.at for mark in marks]
        scores, errors = _percent(marks)
        axes.errorbar(xs, scores, yerr=errors, linewidth=1.4, elinewidth=0.8, **looks[name])
    if panel.ticks:
        axes.set_xticks(range(len(panel.ticks)), [f"{tick:,}" for tick in panel.ticks])
        axes.set_xlim(-0.4, len(panel.ticks) - 0.6)
    axes.set(xlabel=panel.along, ylabel=_label(panel.measure))
    axes.grid(axis="y")


def _rows(axes: Axes, panel: Panel, looks: Looks) -> None:
    rows = _row_names(panel)
    for name, offset in zip(panel.series, _offsets(len(panel.series), 0.7), strict=True):
        marks = panel.series[name]
        ys = [rows.index(str(mark.at)) + offset for mark in marks]
        scores, errors = _percent(marks)
        axes.errorbar(scores, ys, xerr=errors, linestyle="none", elinewidth=1.2, **looks[name])
        for y, mark in zip(ys, marks, strict=True):
            draws = [100 * score for score in mark.draws]
            axes.plot(draws, [y] * len(draws), "|", color=looks[name]["color"], markersize=9, alpha=0.5)
    if panel.zero_line:
        axes.axvline(0, color="#555555", linewidth=0.8, zorder=1)
    axes.set_yticks(range(len(rows)), list(map(_label, rows)))
    axes.set(xlabel=_label(panel.measure), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x")


def _row_names(panel: Panel) -> list[str]:
    return list(dict.fromkeys(str(mark.at) for marks in panel.series.values() for mark in marks))


def _height(panel: Panel) -> float:
    return 3.0 if panel.along else max(2.0, 0.9 + len(_row_names(panel)) * (0.16 + 0.13 * len(panel.series)))


def _offsets(count: int, span: float) -> list[float]:
    """Side by side, so that intervals do not hide one another."""
    return [span * (at - (count - 1) / 2) / count for at in range(count)]


def _percent(marks: Sequence[Mark]) -> tuple[Any, Any]:
    """A withheld interval is not drawn."""
    estimates = (mark.estimate for mark in marks)
    ends = [[each.score] * 3 if each.withheld else [each.score, each.low, each.high] for each in estimates]
    scores, lows, highs = 100 * np.array(ends).T
    return scores, np.maximum([scores - lows, highs - scores], 0)


def _label(name: str) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    text, half = " ".join(visible(name).split()), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def _encoded(figure: Figure, dpi: float) -> bytes:
    """With a palette, which takes a third of the space."""
    figure.set_dpi(dpi)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    image, file = Image.frombytes("RGBA", size, pixels).convert("RGB"), io.BytesIO()
    (made_by := PngInfo()).add_text("Software", "kshot")
    image.quantize(128, Image.Quantize.MAXCOVERAGE).save(file, "png", optimize=True, pnginfo=made_by)
    return file.getvalue()
