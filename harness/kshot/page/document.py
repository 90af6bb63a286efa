"""The page as one HTML file, from the contents of a run, an analysis, a tuning, a board or a comparison."""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from string import Template

from kshot.errors import KshotError
from kshot.inspection.answers import by_tasks
from kshot.inspection.errors import answer_tables, missed_labels, pool_tables
from kshot.inspection.findings import Errors
from kshot.io.atomic import replace_file, writing
from kshot.io.folder import check_folder, claimed, sealed, unedited
from kshot.io.paths import shortener
from kshot.page import plots
from kshot.page.rows import POOL_LINES, RowData
from kshot.reporting import html
from kshot.reporting.blocks import Block, Panel, Table, Words
from kshot.reporting.html import text as escaped
from kshot.results.comparison import Performance
from kshot.results.records import Origin

_LINES = 200  # of a table
_CAUTIONS_IN_VIEW = 3
_FROM_A_QUOTATION_ON = re.compile(r"""(,? such as |(?<!\w))['"“].*|: \w+-\d+ \(.*""", re.DOTALL)  # or a row's place
_WITH_TEXT = "This file holds the data's text: inputs, answers, prompts and replies. Share it as you would the data."
_WITHOUT_TEXT = "This file holds none of the data's text, except for the names of labels."
_NO_ROWS = "This file holds none of the data's text. A board keeps no rows: for those, make the report of a run."
_RELABELLING = (
    "Candidates for relabelling: read a row before you change it. The evaluation rows helped to find some of them, "
    "so measure a corrected pool on new rows."
)


@dataclass(frozen=True)
class Section:
    """Its plots stand above its blocks."""

    title: str
    blocks: Sequence[Block] = ()
    panels: Sequence[Panel] = ()
    caption: str = ""
    quotes: bool = False  # a prompt's words, so that a page without text leaves it out


@dataclass(frozen=True)
class Contents:
    """The error analysis and the rows come from `performances`. Nothing else may hold the data's text,
    but for a section that `quotes`, and a caution, which a page without text cuts where it starts to quote.
    """

    kind: str
    title: str
    verdict: Sequence[str]  # the first sentence is the headline
    facts: Sequence[str] = ()
    sections: Sequence[Section] = ()
    performances: Sequence[Performance] = ()
    cautions: Sequence[str] = ()
    one_pool: bool = True  # whether the performances share theirs, so that its doubtful rows can be named


def check_page(out: Path) -> None:
    """Refuse before the work, not after it."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise KshotError(f"{out} is not the name of a web page. Give an --out that ends in .html.")
    check_folder(out.parent, {out.name: unedited()})


def write_page(out: Path, contents: Contents, text: bool = True) -> None:
    """It replaces only a page that kshot wrote, and that nobody has edited."""
    content = sealed(page(contents, text))
    with claimed(out.parent, {out.name: unedited()}), writing(out):
        replace_file(out, content)


def page(contents: Contents, text: bool) -> str:
    tasks = [Errors.of(answers, contents.one_pool) for answers in by_tasks(contents.performances)]
    paths = set(_names(contents.performances))
    contents = replace(contents, title=_title(contents) if text else contents.title)
    parts = {
        "scores": "".join(_section(each) for each in contents.sections if text or not each.quotes),
        "errors": _by_task(tasks, lambda each: _tables(answer_tables(each, _LINES, text))),
        "rows": _tabs(tasks) + _asset("browser.html") if tasks else "",
        "pool": _by_task(tasks, lambda each: _tables(pool_tables(each, POOL_LINES, text)), _RELABELLING),
    }
    names = [name for name, part in parts.items() if part]
    body = _verdict(contents, tasks, text) + "".join(
        f'<section id="{name}"><h2>{name.capitalize()}</h2>{parts[name]}</section>' for name in names
    )
    data = json.dumps(RowData(text, shortener(paths)).of(tasks), ensure_ascii=False, separators=(",", ":"))
    script = "".join(map(_asset, ("text.js", "theme.js", "detail.js", "browser.js")))
    shorten = shortener(map(escaped, paths))
    return Template(_asset("page.html")).substitute(
        title=shorten(escaped(f"{contents.title}: kshot {contents.kind.lower()}")),
        links="".join(f'<a href="#{name}">{name.capitalize()}</a>' for name in names),
        body=shorten(body),
        style=_asset("page.css"),
        data=data.replace("<", r"\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _verdict(contents: Contents, tasks: Sequence[Errors], text: bool) -> str:
    headline, *sentences = contents.verdict or [contents.title]
    for each in tasks:
        sentences += [f"{each.answers.task}: " * (len(tasks) > 1) + line for line in missed_labels(each)]
    cautions = [each if text else _FROM_A_QUOTATION_ON.sub("…", each) for each in contents.cautions]
    if text:  # those about the data name its files and quote it in many ways
        cautions += dict.fromkeys(caution for origin in _origins(contents.performances) for caution in origin.cautions)
    warnings = (
        f'<details class="cautions"{" open" * (len(cautions) <= _CAUTIONS_IN_VIEW)}>'
        f"<summary>{len(cautions)} caution{'s' * (len(cautions) > 1)}</summary>{_list('', cautions)}</details>"
    )
    notice = _NO_ROWS if not tasks else _WITH_TEXT if text else _WITHOUT_TEXT
    return (
        f'<header id="verdict"><p class="kind"><b>{escaped(contents.kind)}</b> {escaped(contents.title)}</p>'
        f"<h1>{escaped(headline)}</h1>{_list('verdict', sentences)}{_list('facts', contents.facts)}"
        f'{warnings * bool(cautions)}<p class="notice">{notice}</p></header>'
    )


def _section(section: Section) -> str:
    plot = plots.drawn(section.panels) + html.paragraph(Words(section.caption, "dim")) if section.panels else ""
    blocks = "".join(_block(each, "h4" if section.title else "h3") for each in section.blocks)
    return f'<div class="card">{f"<h3>{escaped(section.title)}</h3>" * bool(section.title)}{plot}{blocks}</div>'


def _block(block: Block, heading: str) -> str:
    if isinstance(block, Words):
        return html.paragraph(block)
    title = f"<{heading}>{escaped(block.title)}</{heading}>" * bool(block.title)
    region = f'class="scroll" tabindex="0" role="group" aria-label="{escaped(block.title or "Table")}"'
    return f"{title}<div {region}>{html.grid(block, styled=True)}</div>{html.paragraph(Words(block.note, 'dim'))}"


def _tables(shown: Iterable[Table]) -> str:
    return "".join(f'<div class="card">{_block(table, "h3")}</div>' for table in shown)


def _by_task(tasks: Sequence[Errors], part_of: Callable[[Errors], str], lead: str = "") -> str:
    """The script shows one task's at a time. Empty, if no task has any."""
    parts = {each.answers.task: part_of(each) for each in tasks}
    if not any(parts.values()):
        return ""
    nothing = '<p class="card empty">Nothing stands out in this task.</p>'
    panes = (f'<div class="cards" data-task="{escaped(task)}">{part or nothing}</div>' for task, part in parts.items())
    return f'<p class="lead">{lead}</p>' * bool(lead) + _tabs(tasks) + "".join(panes)


def _tabs(tasks: Sequence[Errors]) -> str:
    buttons = (f'<button value="{escaped(each.answers.task)}">{escaped(each.answers.task)}</button>' for each in tasks)
    return f'<div class="chips tasks" role="group" aria-label="Task">{"".join(buttons)}</div>' * (len(tasks) > 1)


def _list(kind: str, items: Sequence[str]) -> str:
    return f'<ul class="{kind}">{"".join(f"<li>{escaped(item)}</li>" for item in items)}</ul>' * bool(items)


def _title(contents: Contents) -> str:
    """A task that was made of a file goes by that file's name."""
    own = [origin.task["pool"] for origin in _origins(contents.performances) if not isinstance(origin.task, str)]
    return re.sub(r"\bcustom\b", lambda _: Path(own[0]).name, contents.title) if own else contents.title


def _origins(performances: Sequence[Performance]) -> Iterator[Origin]:
    return (record.origin for each in performances for record in each.whole if record.origin)


def _names(performances: Sequence[Performance]) -> Iterator[str]:
    """All that may be or hold a path on this machine."""
    for record in (record for each in performances for record in each.whole):
        result, origin = record.result, record.origin
        yield from (result.protocol.model, result.method.retriever, result.method.annotator or "")
        yield from (name.rpartition(":")[0] for name in result.metrics)
        yield from {text.place.partition(", ")[0] for text in record.texts}
        if origin:
            task = [origin.task] if isinstance(origin.task, str) else [origin.task["pool"], origin.task.get("eval")]
            yield from (str(each) for each in (*task, origin.data) if each)


def _asset(name: str) -> str:
    return files("kshot.page").joinpath(name).read_text(encoding="utf-8")
