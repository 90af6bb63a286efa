"""kshot analyze. Each analysis is a command with the options of `run`, of which it may repeat some."""

from functools import partial
from typing import Any

import click
from click import Option

import kshot
from kshot.cli import completion
from kshot.cli.options import FLAGS, take_tasks
from kshot.cli.output import report
from kshot.cli.run import new_folder, run


@click.group()
def analyze() -> None:
    """Vary one thing about a run, and write a report with a plot."""


def _add(kind: str, summary: str, example: str, *swept: Option, without: str = "") -> None:
    own = {option.name: option for option in (FLAGS["model"], FLAGS["system"], *swept, _OUT)}
    left_out = "board", "trial", "selector", "models", "system_file", without
    options = [own.pop(option.name, option) for option in run.params if option.name not in left_out]
    options[-1:-1] = own.values()  # those that `run` lacks
    text = f"{summary}\n\n\b\nkshot analyze {kind} {example}"
    analyze.add_command(click.Command(kind, help=text, params=options, callback=partial(_analyze, kind)))


def _analyze(name: str, retrievers: tuple[str, ...], out: str | None, as_json: bool, **options: Any) -> None:
    if name == "template":  # own files hold one instruction, so several stay an option of the analysis
        instructions = options["instruction"]
        options["instruction"] = instructions[0] if len(instructions) == 1 else None
    specs = take_tasks(options)
    if name == "template" and len(instructions) > 1:
        options["instruction"] = instructions
    report(partial(kshot.analyze, name, specs, retrievers, out=out or new_folder(), **options), as_json)


_Repeated = partial(Option, multiple=True)
_OUT = Option(["--out"], metavar="DIR", help="Where the report and the records go.  [default: runs/DATE-TIME]")

_add(
    "order",
    "The same demonstrations: best last, best first, shuffled.",
    "-t trec -r random -r bm25 --limit 100",
    Option(["--shuffles"], type=int, metavar="N", help="How many shuffles; at least two.  [default: 10]"),
    without="order",
)
_add(
    "quantity",
    "The score against k, and against the prompt's tokens.",
    "-t trec -r random -r bm25 -k 1 -k 4 -k 16 --limit 100",
    _Repeated(["-k"], type=int, metavar="N", help="Demonstrations per prompt. Repeatable.  [default: 1, 2, 4, 8]"),
)
_add(
    "unseen",
    "Trained retrievers on seen, related and unseen tasks.",
    "-t trec -t sst2 -t tweet_eval_emotion -r bm25 -r sbert -r udr --limit 100",
)
_add(
    "transfer",
    "The same selections on several language models.",
    "-t trec -r random -r bm25 -r sbert --model gpt2 --model distilgpt2 --limit 100",
    _Repeated(["--model"], metavar="NAME", help="Two or more. A method that asks a model asks the first."),
    without="revision",
)
_add(
    "template",
    "The same selections in several templates, system prompts or instructions.",
    "-t sst5 -r random -r bm25 --limit 100",
    _Repeated(["--template"], metavar="NAME", help="Two or more; retrievers select in the first.  [default: all]"),
    _Repeated(["--system"], metavar="TEXT", help="A system prompt. Repeat it to compare several; '' is none."),
    _Repeated(["--instruction"], metavar="TEXT", help="Own data: a line to start every prompt with. Repeatable too."),
)
_add(
    "budget",
    "Compare annotators under several label budgets.",
    "-t trec -r sbert --annotator random --annotator mfl --budget 18 --budget 100 -k 5 --limit 100",
    _Repeated(["--budget"], type=int, metavar="N", help="Label only this many rows of the pool. Repeatable."),
    _Repeated(
        ["--annotator"],
        metavar="SPEC",
        shell_complete=completion.annotators,
        help="Repeatable; the first is the baseline.  [default: the retriever's own, else random]",
    ),
)
