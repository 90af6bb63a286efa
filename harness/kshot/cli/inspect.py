"""kshot inspect"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click import option

import kshot
from kshot.cli.output import print_json, show
from kshot.reporting.blocks import Cell, Table, Words, shortened

_ROWS_IN_A_TABLE = 20


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@option("-t", "--task", "tasks", multiple=True, metavar="NAME", help="Only this task. Repeatable.")
@option("-r", "--retriever", "retrievers", multiple=True, metavar="SPEC", help="Only this retriever. Repeatable.")
@option("--id", "ids", multiple=True, metavar="ID", help="Only this row, with its prompt and scores. Repeatable.")
@option("--wrong", is_flag=True, help="Only rows without full marks by the leading metric.")
@option("--label", "labels", multiple=True, metavar="LABEL", help="Only rows with this gold answer. Repeatable.")
@option("--unreadable", is_flag=True, help="Only replies that were refused, cut or empty, or that name no label.")
@option("--disagree", is_flag=True, help="Only rows that the retrievers answer differently.")
@option("--prompts", is_flag=True, help="Show each row's prompt and scores.")
@option("--errors", is_flag=True, help="Not rows but their summary: recall, confusions, wins and doubtful pool rows.")
@option("--trust-remote-code", is_flag=True, help="With --errors: run a metric's code, if its scores were not kept.")
@option("--limit", type=click.IntRange(0), metavar="N", help="Rows to show; 0 is all.  [default: 20; all as JSON]")
@option("--jsonl", is_flag=True, help="Print everything about each row, as one line of JSON.")
def inspect(
    folder: Path, prompts: bool, errors: bool, trust_remote_code: bool, limit: int | None, jsonl: bool, **keep: Any
) -> None:
    """Show a run's prompts, demonstrations and scores, row by row, or where it goes wrong."""
    if errors:
        kept = {name: keep.pop(name) for name in ("tasks", "retrievers")}
        if prompts or any(keep.values()):
            raise click.UsageError("--errors sums up all rows. Of the filters, give only -t and -r with it.")
        found = kshot.error_analysis(folder, **kept, trust_remote_code=trust_remote_code)
        for task in found.to_dict()["tasks"] if jsonl else ():
            print_json(task, indent=None)
        show(*() if jsonl else found.blocks(_ROWS_IN_A_TABLE if limit is None else limit))
        return
    rows = kshot.inspect(folder, **keep)
    shown = rows[: (_ROWS_IN_A_TABLE if limit is None and not jsonl else limit) or None]
    if jsonl:
        for row in shown:
            print_json(row, indent=None)
        return
    if prompts or keep["ids"]:
        for row in shown:
            _print_in_full(row)
    elif shown:
        show(_overview(shown))
    more = " --limit 0 shows all, and --id ID one row's prompt." if len(shown) < len(rows) else ""
    click.echo(f"{_distinct(shown):,} of {_distinct(rows):,} matching rows.{more}", err=True)


def _distinct(rows: list[dict[str, Any]]) -> int:
    """A row that several retrievers or seeds answer is one row."""
    return len({(row["task"], row["id"]) for row in rows})


def _overview(rows: list[dict[str, Any]]) -> Table:
    varying = [field for field in ("task", "seed", "k") if len({row[field] for row in rows}) > 1]
    method = ["retriever", "annotator"] if any(row["annotator"] for row in rows) else ["retriever"]
    fields = [*varying, "id", *method, "input", "gold", "prediction"]
    labelled = any("vote" in row for row in rows)

    def cells(row: dict[str, Any]) -> dict[str, Cell]:
        texts = {field: shortened("-" if row[field] is None else str(row[field])) for field in fields}
        shown = ", ".join(f"{count} {label}" for label, count in Counter(row["demo_targets"]).most_common())
        labels = {"labels shown": shortened(shown) if "vote" in row else "-"} if labelled else {}
        return {**texts, "prediction": Words(texts["prediction"], "green" if row["correct"] else "red"), **labels}

    return Table.of([*map(cells, rows)], None)


def _print_in_full(row: dict[str, Any]) -> None:
    from kshot.errors import visible

    click.secho(
        visible(f"{row['task']}, {row['retriever']}, seed {row['seed']}, {row['id']} ({row['place']})"), bold=True
    )
    click.echo(visible("\n".join(_details(row))))  # not through rich, which would wrap the prompt and expand its tabs


def _details(row: dict[str, Any]) -> Iterator[str]:
    if row["annotator"]:
        yield f"annotator: {row['annotator']}"
    yield f"demonstrations: {', '.join(row['demos']) or 'none'}"
    yield from ("", row["prompt"], "")
    if "logprobs" in row:
        for label, logprob, tokens in zip(row["labels"], row["logprobs"], row["tokens"], strict=True):
            yield f"{logprob:10.3f} over {tokens} token{'s' * (tokens > 1)}  {label}"
    yield from (
        f"{field}: {row[field]}" for field in ("reply", "output", "fault", "prediction", "vote", "gold") if field in row
    )
    yield ""
