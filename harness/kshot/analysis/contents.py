"""An analysis's page. The analysis is put together again from the records in its folder."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from kshot.analysis.api import STUDIES
from kshot.analysis.quantity import COMPUTED
from kshot.analysis.summary import summarised
from kshot.analysis.template import TEXTS
from kshot.errors import unknown
from kshot.inspection import stored
from kshot.page.document import Contents, Section
from kshot.page.run import cautions_of, facts
from kshot.reporting.blocks import Words
from kshot.results.comparison import Performance


def contents(folder: Path, run: stored.Summarised, trust_code: bool) -> Contents:
    if run.analysis not in STUDIES:
        raise unknown("analysis", str(run.analysis), STUDIES, "Upgrade kshot.")
    performances = [replace(each, facts=_facts(each, run)) for each in stored.performances(folder, trust_code)]
    found = summarised(run.analysis, shlex.split(run.command), STUDIES[run.analysis], performances, {}, [])
    wordings = [table for table in found.tables if table.headers[-1] == "text"]  # of system prompts or instructions
    first, *others = (table for table in found.tables if table not in wordings)
    sections = [
        Section(
            "",
            [first._replace(title="") if first.title == "Scores" else first, Words(found.legend, "dim")],
            found.panels,
            found.caption,
        ),
        *(Section("", [table], quotes=True) for table in wordings),
        *(Section("", [table]) for table in others),
        Section("What was done", [Words(found.method), Words("\n".join(found.protocol), "dim")]),
    ]
    title = ", ".join(dict.fromkeys(each.task for each in performances))
    verdict = [found.title, *found.conclusions]
    return Contents("Analysis", title, verdict, facts(performances), sections, performances, cautions_of(performances))


def _facts(performance: Performance, run: stored.Summarised) -> dict[str, Any]:
    """Those that a study reads. The stored annotator is the one that chose, which is not always the one asked for."""
    if run.analysis == "budget":
        annotator, _, budget = performance.cell.rpartition("@")
        return {"annotator": annotator, "budget": int(budget)}
    key = performance.cell, performance.task, performance.retriever
    row = next(row for row in run.results if (row["cell"], row["task"], row["retriever"]) == key)
    swept = [name for name in TEXTS if f"{name}-" in performance.cell]  # every row has a `system`
    return {name: row[name] for name in ("shuffle", COMPUTED, *swept) if name in row}
