"""Puts an analysis together from what its study found. No path of this machine is left in what may be published."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from kshot.analysis import command, setup
from kshot.analysis.contrasts import contrast, mean_contrast
from kshot.analysis.findings import Findings
from kshot.analysis.report import Analysis
from kshot.analysis.study import Study
from kshot.io.paths import shortener
from kshot.reporting import caveats, fields
from kshot.reporting.blocks import Table, words
from kshot.reporting.comparison import against_control
from kshot.reporting.figures import MISSING
from kshot.reporting.panels import Panel
from kshot.results.exposure import exposure
from kshot.stats.comparison import Comparison, Performance, against_controls, compared
from kshot.stats.statistics import SIGNIFICANT


def summarised(
    kind: str,
    arguments: Sequence[str],
    study: type[Study],
    performances: Sequence[Performance],
    requests: Mapping[str, int],
    cautions: Sequence[str],
) -> Analysis:
    findings, shorten = study.findings(performances), shortener(arguments)
    # Single shuffles are noise by design, and are not tested.
    (controlled,) = compared(against_controls(each for each in performances if each.facts.get("shuffle") is None))
    data = {
        "analysis": kind,
        "command": command.line(arguments, shorten),
        "results": [
            _cell(each) | fields.result(record.result) | {"tokens": record.result.cost.tokens / each.result.task.rows}
            for each in performances
            for record in each.records
        ],
        "summaries": [_cell(each) | fields.summary(each) | {"tokens": each.tokens} for each in performances],
        "comparisons": [contrast(each) | {"exposure": exposure(each.method.result)} for each in findings.comparisons],
        "against_controls": [contrast(each) for each in controlled],
        **({} if findings.means is None else {"means": [*map(mean_contrast, findings.means)]}),
        **findings.details,
        "requests": dict(requests),
    }
    tables = [*findings.tables, _control_table(controlled)]
    return Analysis(
        study.title,
        study.method,
        [*map(shorten, setup.described(performances))],
        [_shortened_table(table, shorten) for table in tables if table.rows],
        [*map(shorten, findings.conclusions)],
        [*map(shorten, cautions)],
        findings.caption,
        " ".join(_legend(performances, findings)),
        [_shortened_panel(panel, shorten) for panel in findings.panels],
        data,
    )


def _cell(performance: Performance) -> fields.Row:
    result = performance.result
    facts = {"model": result.protocol.model, "template": result.task.template, "exposure": exposure(result)}
    return {"cell": performance.cell, **facts, **performance.facts}


def _control_table(comparisons: Sequence[Comparison]) -> Table:
    controls = dict.fromkeys((name for each in comparisons for name in each.method.controls), MISSING)
    rows = [
        {"task": each.method.task, "retriever": each.method.name, "cell": each.method.cell, **controls}
        | against_control(each)
        for each in comparisons
    ]
    note = " ".join([*caveats.of_controls(controls), "These p-values are corrected among themselves."])
    return Table.of(rows, 3, "The model against the best control", note)


def _legend(performances: Sequence[Performance], findings: Findings) -> Iterator[str]:
    yield "Scores are out of 100. Their 95% intervals cover the choice of rows, but not that of pool or seeds."
    yield from caveats.of_intervals(performances, findings.comparisons)
    if count := sum(not each.gain.withheld for each in findings.comparisons):
        correction = f", with Holm's correction for {count} comparisons" if count > 1 else ""
        yield f"p: paired by row{correction}. Significant means p < {SIGNIFICANT}."
    if count := sum(not each.gain.withheld for each in findings.means or ()):
        yield f"In a mean each task counts once, and p is corrected among the means alone, of which there are {count}."


def _shortened_table(table: Table, shorten: Callable[[str], str]) -> Table:
    headers, *rows = ([shorten(words(cell).text) for cell in row] for row in (table.headers, *table.rows))
    return table._replace(title=shorten(table.title), headers=headers, rows=rows)


def _shortened_panel(panel: Panel, shorten: Callable[[str], str]) -> Panel:
    series = {
        shorten(name): [mark._replace(at=shorten(mark.at)) if isinstance(mark.at, str) else mark for mark in marks]
        for name, marks in panel.series.items()
    }
    return panel._replace(title=shorten(panel.title), measure=shorten(panel.measure), series=series)
