"""kshot run; and kshot tune, which has its options but for those of boards and label budgets."""

import os
import sys
from dataclasses import fields
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import click
from click import Option, option

import kshot
from kshot.cli import completion
from kshot.cli.options import FLAGS, given, take_tasks
from kshot.cli.output import json_option, report
from kshot.settings import ModelSettings, flag_of

_WITHOUT = ("board", "trial", "selector", "budget", "annotator", "draws")
_OWN = {
    "tasks": Option(
        ["-t", "--task", "tasks"], multiple=True, metavar="NAME", shell_complete=completion.tasks,
        help="A task, or a task's YAML file.",
    ),
    "retrievers": Option(
        ["-r", "--retriever", "retrievers"], multiple=True, metavar="SPEC", shell_complete=completion.retrievers,
        help="Repeatable. Zero-shot, fixed and no model always race too.  [default: most built-in ones]",
    ),
    "k": Option(["-k"], multiple=True, type=int, metavar="N", help="A k to try. Repeatable.  [default: 1 to 16]"),
    "seeds": Option(["--seed"], type=int, default=0, metavar="N", help="Seeds random retrievers.  [default: 0]"),
    "limit": Option(["--limit"], type=int, metavar="N", help="Rows to race and measure on, in all.  [default: 1000]"),
    "max_requests": Option(["--max-requests"], type=int, metavar="N", help="End within this many, cached ones too."),
    "max_spend": Option(["--max-spend"], type=float, metavar="X", help="End within this cost, cached answers too."),
    "out": Option(["--out"], metavar="DIR", help="Where the selector and the report go.  [default: runs/DATE-TIME]"),
}  # fmt: skip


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
@option("--trial", type=int, metavar="N", help="With --board: run N rows of each task, and estimate the whole.")
@option("--selector", metavar="DIR", help="Score this saved selector on --eval, in place of any retriever.")
@option("--seed", "seeds", multiple=True, type=int, metavar="N", help="Seeds random draws. Repeatable.  [default: 0]")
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
    if options["selector"]:
        _run_selector(given(options | {"retrievers": retrievers, "board": board}), out, as_json)
        return
    del options["selector"]
    if board:
        work = partial(kshot.run_board, board, retrievers, out=out or new_folder(), **given(options))
        sys.exit(1 if report(work, as_json).failed else 0)
    if options.pop("trial") is not None:
        raise click.UsageError("--trial is for a run on a --board. For any other, give --limit.")
    specs = take_tasks(options)
    command = kshot.dry_run if options.pop("dry_run") else partial(kshot.evaluate, out=out or new_folder())
    report(partial(command, specs, retrievers, **options), as_json)


def _run_selector(options: dict[str, Any], out: str | None, as_json: bool) -> None:
    own = {"selector", "eval", "input", "target", "metrics", "limit", "allow_overlap", "columns", "encoding"}
    own |= {field.name for field in fields(ModelSettings)}
    if stray := next((name for name, value in options.items() if value is not False and name not in own), None):
        flag = {"retrievers": "-r", "tasks": "-t"}.get(stray, flag_of(stray))
        raise click.UsageError(f"{flag} is not for a run of a selector, which has its own settings. Leave it out.")
    if "eval" not in options or options.get("model", ())[1:]:
        raise click.UsageError("--selector needs --eval, the labelled file to score it on, and at most one --model.")
    options = {name: value for name, value in options.items() if name in own}
    options |= {"model": options["model"][0]} if "model" in options else {}
    report(partial(kshot.evaluate_selector, out=out or new_folder(), **options), as_json)


_SEVERAL = {
    "model": [
        Option(["--model"], multiple=True, metavar="NAME", help=f"Repeatable. {FLAGS['model'].help}"),
        Option(["--models"], metavar="FILE", help="A YAML list of models, each with its own address, key and prices."),
    ],
    "system": [
        Option(["--system"], multiple=True, metavar="TEXT", help=f"{FLAGS['system'].help} Repeatable; '' is none."),
        Option(["--system-file"], multiple=True, metavar="FILE", help="A system prompt from a file."),
    ],
}
run.params[3:3] = [own for name, flag in FLAGS.items() for own in _SEVERAL.get(name, [flag])]  # after --board


def new_folder() -> Path:
    return Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}")


@click.command(params=[_OWN.get(str(each.name), each) for each in run.params if each.name not in _WITHOUT])
@click.option(
    "--tolerance", type=float, default=1.0, show_default=True, metavar="POINTS",
    help="Choose the cheapest candidate that is within this of the best.",
)  # fmt: skip
@click.option(
    "--max-latency", type=float, metavar="SECONDS", help="The most that 95% of the calls to a model may take."
)
def tune(retrievers: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> None:
    """Choose which model and prompt to ship, and which rows need a model at all.

    It races the candidates, measures the winner on other rows, and writes its selector and a report. If it is stopped,
    the same command goes on where it was.

    \b
    kshot tune --pool tickets.csv --input text --target label --model NAME --out tuned
    """
    specs = take_tasks(options)
    report(partial(kshot.tune, specs, retrievers, out=out or new_folder(), **options), as_json)
