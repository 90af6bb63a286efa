"""`kshot.error_analysis`: the findings as tables, for the terminal and the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from kshot.errors import unknown
from kshot.inspection import stored
from kshot.inspection.answers import Answers, by_tasks
from kshot.inspection.findings import Errors, Wins
from kshot.inspection.pool import MOST_ROWS_CHECKED, Contradicted, Misleading
from kshot.lists import listed
from kshot.reporting.blocks import Block, Cell, Table, Words, shortened
from kshot.reporting.document import Document
from kshot.reporting.figures import points

_LABELS_IN_A_SENTENCE = 4
_ROWS_TO_CALL_A_LABEL_MISSED = 3
_NO_LABEL = "(no label)"


@dataclass(frozen=True, repr=False)
class ErrorAnalysis(Document):
    """What `kshot.error_analysis` returns. Print it for the top of each table; `to_dict()` has them whole."""

    _tasks: Sequence[Errors]

    def to_dict(self) -> dict[str, Any]:
        return {"tasks": [each.to_dict() for each in self._tasks]}

    def blocks(self, lines: int = 10) -> Iterator[Block]:
        """With at most so many `lines` in a table; 0 is all."""
        for each in self._tasks:
            yield Words(each.answers.task, "bold")
            yield Words("".join(f"{sentence}\n" for sentence in missed_labels(each)))
            yield from (*answer_tables(each, lines), *pool_tables(each, lines))


def error_analysis(
    folder: str | Path,
    *,
    tasks: str | Sequence[str] = (),
    retrievers: str | Sequence[str] = (),
    trust_remote_code: bool = False,
) -> ErrorAnalysis:
    """Recall by label, confusions, each retriever's wins over the first, and the pool rows that may be mislabelled.

    >>> print(kshot.error_analysis("runs/tickets", retrievers=["random", "bm25"]))

    An empty filter keeps all. The first of `retrievers` is the baseline.
    """
    kept = stored.performances(Path(folder).expanduser(), trust_remote_code)
    for field, wanted in (("task", listed(tasks)), ("retriever", listed(retrievers))):
        present = {getattr(each, field) for each in kept}
        for name in wanted:
            if name not in present:
                raise unknown(field, name, present)
        if wanted:
            kept = [each for name in dict.fromkeys(wanted) for each in kept if getattr(each, field) == name]
    return ErrorAnalysis([Errors.of(answers) for answers in by_tasks(kept)])


def missed_labels(errors: Errors) -> Iterator[str]:
    """For the methods that get no row of some label right, which a score can hide."""
    answers, by_labels = errors.answers, dict[tuple[str, ...], list[str]]()
    for at, name in enumerate(answers.names):
        sizes = {each.label: each.answers // len(answers.replicates) for each in errors.recalls if not each.right[at]}
        missed = (label for label, rows in sizes.items() if rows >= _ROWS_TO_CALL_A_LABEL_MISSED)
        if labels := tuple(f"“{answers.labels[label]}” ({sizes[label]:,} rows)" for label in missed):
            by_labels.setdefault(labels, []).append(name)
    for labels, names in by_labels.items():
        yield f"With {_some(names, 'and', 'others')}, no row of {_some(labels, 'or', 'other labels')} is right."


def answer_tables(errors: Errors, lines: int | None, text: bool = True) -> list[Table]:
    """Without `text`, none of them holds the data's, beyond the names of labels."""
    by_part = [_parts(errors)] if text or errors.answers.answer_kind == "set" else []
    return _filled([_recall(errors), *by_part, _confusions(errors)], lines) + _filled([_wins(errors)], None)


def pool_tables(errors: Errors, lines: int | None, text: bool = True) -> list[Table]:
    return _filled([_contradicted(errors, text), _misleading(errors, text)], lines)


def _recall(errors: Errors) -> Table:
    answers = errors.answers
    rows: list[list[Cell]] = [
        [
            Words(answers.labels[label], link=_link(answers, label=label)),
            f"{size // len(answers.replicates):,}",
            *(
                Words(points(right / size), "" if right else "red", _link(answers, a=at, label=label), right / size)
                for at, right in enumerate(counts)
            ),
        ]
        for label, size, counts in errors.recalls
    ]
    note = "Of a label's rows, the percentage that are answered with it. The most missed label is first."
    return Table(["label", "rows", *answers.names], rows, 1, "Recall by label", note)


def _parts(errors: Errors) -> Table:
    answers, what = errors.answers, "label" if errors.answers.answer_kind == "set" else "field"
    rows: list[list[Cell]] = [
        [
            shortened(name),
            f"{size // len(answers.replicates):,}",
            *(Words(points(count / size), "" if count else "red", share=count / size) for count in right),
            *(f"{count:,}" for count in unwanted),
        ]
        for name, size, right, unwanted in errors.parts
    ]
    note = (
        f"Of the rows whose gold answer has the {what}, the percentage that get it right. unwanted: answers that have "
        f"it although the gold one does not. The {what} with the most errors is first."
    )
    headers = [what, "rows", *answers.names, *(f"unwanted, {name}" for name in answers.names)]
    return Table(headers, rows, 1, f"Recall by {what}", note)


def _confusions(errors: Errors) -> Table:
    answers, most = errors.answers, max((max(each.counts) for each in errors.confusions), default=0)
    rows: list[list[Cell]] = [
        [
            answers.labels[gold],
            _NO_LABEL if to is None else answers.labels[to],
            *(
                Words(
                    f"{n:,}",
                    "red" if n else "dim",
                    _link(answers, a=at, label=gold, answer=-1 if to is None else to) * (n > 0),
                    n / most,
                )
                for at, n in enumerate(counts)
            ),
        ]
        for gold, to, counts in errors.confusions
    ]
    return Table(["label", "taken for", *answers.names], rows, 2, "Commonest confusions", _counted(answers))


def _wins(errors: Errors) -> Table:
    answers, most = (
        errors.answers,
        max((len(some) for each in errors.wins for some in (each.won, each.lost)), default=0),
    )

    def cells(each: Wins) -> Iterator[Cell]:
        yield from (answers.names[each.method], answers.names[each.baseline])
        for show, lines in (("b-wins", each.won), ("a-wins", each.lost)):
            link = _link(answers, a=each.baseline, b=each.method, show=show) * bool(lines)
            yield Words(f"{len(lines):,}", "green" if show == "b-wins" else "red", link, len(lines) / max(most, 1))
        yield from (f"{each.both_right:,}", f"{each.both_wrong:,}")

    headers = ["retriever", "against", "wins", "loses", "both right", "both wrong"]
    rule = "is right and the other is wrong"
    if any(0 < each.score < 1 for column in answers.columns for each in column):
        rule, headers[-1] = f"scores higher by {answers.performances[0].metric}", "equally wrong"
    note = f"A retriever wins a row where it {rule}. {_counted(answers)}"
    return Table(headers, [list(cells(each)) for each in errors.wins], 2, "Rows won and lost", note.strip())


def _misleading(errors: Errors, text: bool) -> Table:
    rows = [
        _pool_row(errors.answers, each, text)
        | {"shown": f"{each.shown:,}", "wrong": f"{each.wrong:,}"}
        | {"copied": f"{each.copied:,}"}
        for each in errors.misleading
    ]
    note = (
        "shown: in so many prompts. wrong: of their answers. copied: wrong answers that are this row's own. The row "
        "furthest beyond the usual rate of errors is first; its queries may also just be hard."
    )
    return Table.of(rows, len(rows[0]) - 3 if rows else 0, "Pool rows that go with wrong answers", note)


def _contradicted(errors: Errors, text: bool) -> Table:
    rows = [
        _pool_row(errors.answers, each, text)
        | {"neighbours say": each.suggested}
        | ({"such as": shortened(each.neighbour.text)} if text else {})
        for each in errors.contradicted
    ]
    note = "A classifier fitted to the words of the other rows gives these another label. The clearest case is first."
    if not errors.pool.whole:
        note += " Only the rows that the prompts showed were checked, since the data could not be read again."
    elif len(errors.pool.rows) > MOST_ROWS_CHECKED:
        note += f" Only the {MOST_ROWS_CHECKED:,} rows that were shown most were checked."
    return Table.of(rows, None, "Pool rows that disagree with their neighbours", note)


def _pool_row(answers: Answers, found: Misleading | Contradicted, text: bool) -> dict[str, Cell]:
    row = found.row
    return {
        "pool row": Words(row.id, link=_link(answers, demo=row.id) * (found.shown > 0)),
        **({"input": shortened(row.text)} if text else {}),
        **({"label" if answers.labels else "answer": shortened(row.target)} if text or answers.labels else {}),
    }


def _filled(tables: Sequence[Table], lines: int | None) -> list[Table]:
    """Those that have rows, cut to `lines`."""

    def cut(table: Table) -> Table:
        if not lines or len(table.rows) <= lines:
            return table
        return table._replace(
            rows=table.rows[:lines], note=f"{table.note} These are {lines} of {len(table.rows):,}.".strip()
        )

    return [cut(table) for table in tables if table.rows]


def _counted(answers: Answers) -> str:
    count = len(answers.replicates)
    return f"A row counts once for each of the {count} seeds or draws." * (count > 1)


def _some(names: Sequence[str], joiner: str, rest: str) -> str:
    if len(names) > _LABELS_IN_A_SENTENCE:
        names = [*names[: _LABELS_IN_A_SENTENCE - 1], f"{len(names) - _LABELS_IN_A_SENTENCE + 1} {rest}"]
    return f" {joiner} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _link(answers: Answers, **filters: object) -> str:
    return "#rows&" + urlencode({"task": answers.task, **filters})
