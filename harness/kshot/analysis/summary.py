"""Puts an analysis together from what its study found. No path of this machine is left in what may be published."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from kshot.analysis import command
from kshot.analysis.contrasts import contrast, mean_contrast
from kshot.analysis.report import Analysis
from kshot.analysis.study import Findings, Study
from kshot.io.paths import shortener
from kshot.reporting import fields
from kshot.reporting.blocks import Panel, Table, words
from kshot.reporting.comparison import against_control
from kshot.reporting.figures import MISSING, control_caveats, interval_caveats
from kshot.results.comparison import Comparison, Performance, against_controls, by_task, compared
from kshot.results.exposure import exposure
from kshot.stats.statistics import SIGNIFICANT

_SOURCES = {
    "builtin": "built-in data in kshot's own split, not a paper's",
    "download": "pinned public files",
    "hub": "data from the hub",
    "local": "local samples, not a paper's splits",
    "files": "own files",
}
_REVISION = 12  # characters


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
            fields.setup(record.result)
            | _cell(each)
            | fields.result(record.result)
            | {"tokens": record.result.cost.tokens / each.result.task.rows}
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
        [*map(shorten, described(performances))],
        [_shortened_table(table, shorten) for table in tables if table.rows],
        [*map(shorten, findings.conclusions)],
        [*map(shorten, cautions)],
        findings.caption,
        " ".join(_legend(performances, findings)),
        [_shortened_panel(panel, shorten) for panel in findings.panels],
        data,
    )


def _cell(performance: Performance) -> fields.JsonRow:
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
    note = " ".join([*control_caveats(controls), "These p-values are corrected among themselves."])
    return Table.of(rows, 3, "The model against the best control", note)


def _legend(performances: Sequence[Performance], findings: Findings) -> Iterator[str]:
    yield "Scores are out of 100. Their 95% intervals cover the choice of rows, but not that of pool or seeds."
    yield from interval_caveats(performances, findings.comparisons)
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


def described(performances: Sequence[Performance]) -> Iterator[str]:
    results = [record.result for performance in performances for record in performance.records]
    protocols = [result.protocol for result in results]
    yield "Model: " + _each(
        f"{each.model} (revision {each.revision[:_REVISION]}, {each.dtype}{', chat' * bool(each.chat_template)}, "
        f"up to {each.max_tokens:,} tokens)"
        for each in protocols
    )
    parts = [
        f"k = {_each(each.k for each in protocols)}",
        f"order: {_each(each.order for each in protocols)}",
        f"seeds: {_each(result.seed for result in results)}",
    ]
    if annotations := [result.method.annotation for result in results if result.method.annotation]:
        parts.append(f"labelled rows: {_each(each.budget for each in protocols)}")
        parts.append(f"annotator: {_each(each.annotator for each in annotations)}")
    yield "; ".join(parts)
    for name, own in by_task(performances).items():
        task, scoring = own[0].result.task, own[0].result.protocol.scoring
        yield (
            f"{name}: {task.rows:,} rows and a pool of {task.pool_size:,}, from {_SOURCES[task.source]}; "
            f"template: {_each(performance.result.task.template for performance in own)}; {own[0].metric} by "
            + ("greedy decoding" if task.kind == "generation" else f"{scoring} scoring")
        )


def _each(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))
