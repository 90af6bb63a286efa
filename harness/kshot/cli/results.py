"""The commands that read a finished run: kshot inspect, kshot report and kshot export."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click import option

import kshot
from kshot.cli.output import print_json, show
from kshot.reporting.blocks import Cell, Table, Words, shortened
from kshot.settings import DEVICES, ORDERS

_ROWS_IN_A_TABLE = 20


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@option("-t", "--task", "tasks", multiple=True, metavar="NAME", help="Only this task. Repeatable.")
@option("-r", "--retriever", "retrievers", multiple=True, metavar="SPEC", help="Only this retriever. Repeatable.")
@option("--id", "ids", multiple=True, metavar="ID", help="Only this row, with its prompt and scores. Repeatable.")
@option("--wrong", is_flag=True, help="Only rows without full marks by the leading metric.")
@option("--label", "labels", multiple=True, metavar="LABEL", help="Only rows with this gold answer. Repeatable.")
@option("--unreadable", is_flag=True, help="Only replies that were refused, cut or empty, or that name no label.")
@option("--disagree", is_flag=True, help="Only rows that the retrievers or models answer differently.")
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
    varying = [field for field in ("task", "seed", "draw", "k") if len({row.get(field) for row in rows}) > 1]
    method = [field for field in ("retriever", "annotator", "setup", "cell") if any(row.get(field) for row in rows)]
    fields = [*varying, "id", *method, "input", "gold", "prediction"]
    labelled = any("vote" in row for row in rows)

    def cells(row: dict[str, Any]) -> dict[str, Cell]:
        texts = {field: shortened("-" if row.get(field) is None else str(row[field])) for field in fields}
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
    yield from (f"{field}: {row[field]}" for field in ("annotator", "draw", "setup", "cell") if row.get(field))
    yield f"demonstrations: {', '.join(row['demos']) or 'none'}"
    yield from ("", row["prompt"], "")
    if "logprobs" in row:
        for label, logprob, tokens in zip(row["labels"], row["logprobs"], row["tokens"], strict=True):
            yield f"{logprob:10.3f} over {tokens} token{'s' * (tokens > 1)}  {label}"
    yield from (
        f"{field}: {row[field]}" for field in ("reply", "output", "fault", "prediction", "vote", "gold") if field in row
    )
    yield ""


@click.command()
@click.argument("source", metavar="DIR", type=click.Path())
@option("--out", required=True, metavar="FILE.html", type=Path, help="A new file, or a report to replace.")
@option("--no-text", is_flag=True, help="Leave out the data's text: inputs, answers, prompts and replies.")
@option("--trust-remote-code", is_flag=True, help="Run a metric's code, where its scores were not kept by row.")
def report(source: str, out: Path, no_text: bool, trust_remote_code: bool) -> None:
    """Write a result as one web page, to read or to send.

    DIR is the --out folder of a run, an analysis or a tuning, or a board: its name, its file or its results' folder.
    """
    page = kshot.report(source, out, text=not no_text, trust_remote_code=trust_remote_code)
    click.echo(f"The report is {page}. Open it in a browser.", err=True)


@click.command()
@click.argument("run", metavar="RUN_DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@option("--out", required=True, metavar="DIR", type=Path, help="A new or empty folder, or an unedited selector.")
@option("-t", "--task", metavar="NAME", help="The record of this task.")
@option("-r", "--retriever", metavar="SPEC", help="The record of this retriever, as the run was given it.")
@option("--seed", type=int, metavar="N", help="The record with this seed.")
@option("-k", type=int, metavar="N", help="The record with this k.")
@option("--order", type=click.Choice(ORDERS), help="The record with this order.")
@option("--template", metavar="NAME", help="The record with this template.")
@option("--model", metavar="NAME", help="The record of this model.")
@option("--system", metavar="TEXT", help="The record with this system prompt; '' is none.")
@option("--pool-size", type=int, metavar="N", help="The record with this many pool rows.")
@option("--budget", type=int, metavar="N", help="The record with this budget; 0 is the whole pool.")
@option("--annotator", metavar="SPEC", help="The record of this annotator, or `none`.")
@option("--draw", type=int, metavar="N", help="The record of this draw of the pool, in a run with --draws.")
@option(
    "--predict",
    type=click.Choice(("vote", "classifier", "classifier+encoder", "majority", "copy")),
    help="The control that `predict` answers by.  [default: the classifier, with the run's encoder]",
)
@option("--data", metavar="DIR", help="The run's --data folder, if it has moved.")
@option("--device", type=click.Choice(DEVICES[:2]), default="auto", show_default=True, help="Where encoders run.")
@option("--trust-remote-code", is_flag=True, help="Trust the code of the run's retriever and model.")
def export(run: Path, out: Path, **options: Any) -> None:
    """Save a run's retriever, pool and template as a selector.

    If the run has several records, pick one with the options. Load the result with kshot.Selector.load.
    """
    kshot.export(run, out, **options)
