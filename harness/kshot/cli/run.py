"""kshot run"""

import os
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import option
from click.core import ParameterSource

import kshot
from kshot.cli import completion, own_files
from kshot.cli.output import json_option, report
from kshot.settings import (
    DEFAULT_MODEL,
    DEVICES,
    DTYPES,
    NEAR_COPIES,
    ORDERS,
    READINGS,
    SCORINGS,
    ModelSettings,
    PromptSettings,
)


def _one_of(names: tuple[str, ...]) -> dict[str, Any]:
    return {"type": click.Choice(names), "default": names[0], "show_default": True}


def _number(default: float | None = None) -> dict[str, Any]:
    return {"type": type(default or 0), "metavar": "N", "default": default, "show_default": True}


@click.command()
@option(
    "-t", "--task", "tasks", multiple=True, metavar="NAME", shell_complete=completion.tasks,
    help="A task, or a task's YAML file. Repeatable.",
)  # fmt: skip
@option(
    "-r", "--retriever", "retrievers", multiple=True, metavar="SPEC", shell_complete=completion.retrievers,
    help="NAME, NAME:option=value,... or ./file.py:Class. Repeatable; the first is the baseline.",
)  # fmt: skip
@option(
    "--board", metavar="NAME", shell_complete=completion.boards,
    help="Take the tasks and settings from this board, or its YAML file. Without -r, run its field.",
)  # fmt: skip
@option("--model", metavar="NAME", help=f"A hub id, a folder, or a server's.  [default: {DEFAULT_MODEL}]")
@option("-k", **_number(PromptSettings.k), help="Demonstrations per prompt, at most.")
@option("--seed", "seeds", multiple=True, type=int, default=[0], metavar="N", help="Repeatable.  [default: 0]")
@option("--limit", **_number(), help="Evaluate a fixed random sample of this many rows.")
@option("--pool-size", **_number(), help="Retrieve from a fixed random sample of this many rows.")
@option("--budget", **_number(), help="Label only this many rows of the pool, and retrieve from them.")
@option(
    "--annotator", metavar="SPEC", shell_complete=completion.annotators,
    help="Chooses those rows.  [default: the retriever's own, else random]",
)  # fmt: skip
@option("--draws", **_number(), help="Repeat the annotation on this many samples of the pool.  [default: 1]")
@option("--data", metavar="builtin|hub|DIR", help="Where rows come from.  [default: builtin if there, else hub]")
@option("--template", metavar="NAME", help="One of the task's templates.  [default: its first]")
@option("--metric", "metrics", multiple=True, metavar="NAME", help="Replaces the task's. The first is compared.")
@option("--order", **_one_of(ORDERS), help="Where the best demonstration goes.")
@option(
    "--scoring", type=click.Choice(SCORINGS),
    help="How a label or option is chosen.  [default: mean; on a chat server, generation]",
)  # fmt: skip
@option("--system", metavar="TEXT", help="A system prompt. In plain text it comes first.")
@option("--list-labels/--no-list-labels", default=None, help="In the prompt.  [default: if the model must write one]")
@option("--label-descriptions", metavar="FILE", help="List them with these descriptions: YAML, JSON, text or a table.")
@option("--reading", **_one_of(READINGS), help="How the answer is found in a reply.")
@option("--max-tokens", **_number(), help="The budget for a prompt and its answer.  [default: the model's context]")
@option("--allow-overlap", is_flag=True, help="Let a pool row with a query's own input be its demonstration.")
@option("--near-copies", **_one_of(NEAR_COPIES), help="Own data: whether near copies count as one input.")
@option("--revision", metavar="NAME", help="The model's branch, tag or commit.")
@option("--chat/--no-chat", default=None, help="Demonstrations as turns.  [default: if it has a chat template]")
@option("--dtype", **_one_of(DTYPES), help="auto is bfloat16 on a GPU that has it, else float32.")
@option("--device", **_one_of(DEVICES), help="auto takes a GPU if there is one; spread splits the model over all.")
@option("--processes", **_number(ModelSettings.processes), help="Copies of the model on this machine, one per GPU.")
@option("--trust-remote-code", is_flag=True, help="Trust the code and the servers that a model or a file names.")
@option("--base-url", metavar="URL", help="Server: an OpenAI-compatible address. The key is read from KSHOT_API_KEY.")
@option("--tokenizer", metavar="NAME", help="Server: a hub id or folder to count tokens with.")
@option("--concurrency", **_number(ModelSettings.concurrency), help="Server: requests in flight.")
@option("--timeout", **_number(ModelSettings.timeout), help="Server: seconds to wait for an answer.")
@option("--request", metavar="JSON", help="Server: merged into each request. null removes a key.")
@option("--ask-again", is_flag=True, help="Ask again for cached replies that were empty, cut, refused or unreadable.")
@option("--input-price", type=float, metavar="X", help="The price of a million tokens read, to show costs.")
@option("--output-price", type=float, metavar="X", help="The price of a million tokens written.")
@option("--encoder-price", type=float, metavar="X", help="The same for a served encoder.  [default: --input-price]")
@option("--max-requests", **_number(), help="Stop, ready to resume, at this many requests.")
@option("--max-spend", type=float, metavar="X", help="Stop, ready to resume, before the job costs more than this.")
@option("--out", metavar="DIR", help="Where the records go.  [default: runs/DATE-TIME]")
@option("--dry-run", is_flag=True, help="Check the data, show a prompt and count tokens. Loads no model weights.")
@json_option
def run(retrievers: tuple[str, ...], board: str | None, out: str | None, as_json: bool, **options: Any) -> None:
    """Compare retrievers. If it is stopped, the same command goes on where it was.

    \b
    kshot run -t trec -r random -r bm25 -r sbert --limit 200
    kshot run --pool train.csv --eval test.csv --input text --target label -r bm25
    kshot run --board core -r ./mine.py:Mine
    """
    if board:
        source = click.get_current_context().get_parameter_source
        typed = {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}
        report(partial(kshot.run_board, board, retrievers, out=out or new_folder(), **typed), as_json)
        return
    specs, dry_run = own_files.take_tasks(options), options.pop("dry_run")
    work = kshot.dry_run if dry_run else partial(kshot.evaluate, out=out or new_folder())
    report(partial(work, specs, retrievers, **options), as_json)


_AFTER = [each.name for each in run.params].index("allow_overlap") + 1
run.params[_AFTER:_AFTER] = own_files.OPTIONS


def new_folder() -> Path:
    return Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}")
