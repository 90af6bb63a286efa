"""What an analysis has found, as plain values that the terminal, the report and the plot each render."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kshot.reporting.blocks import Table
from kshot.reporting.panels import Panel
from kshot.stats.comparison import Comparison


@dataclass(frozen=True)
class Findings:
    tables: Sequence[Table]  # one without rows is not shown
    conclusions: Sequence[str]
    panels: Sequence[Panel]
    caption: str
    comparisons: Sequence[Comparison]
    means: Sequence[Comparison] | None = None  # over tasks; None if the analysis has its own, in `details`
    details: Mapping[str, Any] = field(default_factory=dict)  # the analysis's own keys of the JSON
