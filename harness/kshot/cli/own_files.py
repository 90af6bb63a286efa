"""The options that name a user's own files. Each is a field of `kshot.Files`."""

from typing import Any

import click
from click import Option

import kshot
from kshot.settings import flag_of

OPTIONS = [
    Option(["--pool"], metavar="FILE", help="Own data: the labelled rows to choose demonstrations from."),
    Option(["--eval"], metavar="FILE", help="Own data: the rows to evaluate.  [default: a fifth of --pool]"),
    Option(["--input"], multiple=True, metavar="COLUMN", help="Own data: the input's column. Repeatable."),
    Option(["--target"], metavar="COLUMN", help="Own data: the answer's column."),
    Option(["--kind"], metavar="classification|generation", help="Own data: overrules the guess from the answers."),
    Option(["--answers"], metavar="text|number|json|set", help="Own data: overrules the guess at what an answer is."),
    Option(["--split-seed"], type=int, metavar="N", help="Own data: how --pool is split without --eval.  [default: 0]"),
    Option(["--instruction"], metavar="TEXT", help="Own data: a line to start every prompt with."),
    Option(
        ["--max-new-tokens"],
        type=int,
        metavar="N",
        help="The cap on an output, reasoning included.  [default: from the task's answers]",
    ),
    Option(["--encoding"], metavar="NAME", help="Own data: the files' encoding, such as cp1251.  [default: UTF-8]"),
    Option(["--columns"], multiple=True, metavar="A,B", help="Own data: the column names of a file without a header."),
    Option(["--group"], metavar="COLUMN", help="Own data: rows that agree in it stay on one side, and count as one."),
    Option(["--time"], metavar="COLUMN", help="Own data: evaluate the latest rows by it."),
    Option(["--decimal-times"], is_flag=True, default=None, help="Own data: a time such as 28.01 is a number."),
    Option(["--cut"], metavar="start|end", help="Own data: shorten a long input, and keep this part of it."),
    Option(["--drop-empty"], is_flag=True, default=None, help="Own data: leave out rows without an input or answer."),
]
NAMES = [str(option.name) for option in OPTIONS]


def take_tasks(options: dict[str, Any]) -> list[Any]:
    """Removes from `options` those that name tasks or the user's own files, and returns the tasks."""
    own = {name: value for name in NAMES if (value := options.pop(name)) not in (None, ())}
    if "scoring" in options and "max_new_tokens" in own:  # where a model answers, it caps a named task's outputs too
        options["max_new_tokens"] = own["max_new_tokens"]
        own = own if len(own) > 1 else {}
    specs = [*options.pop("tasks"), *([_own_files(own)] if own else [])]
    if not specs:
        raise click.UsageError("Name a task with -t (see `kshot list tasks`), or give your own file with --pool.")
    return specs


def _own_files(given: dict[str, Any]) -> "kshot.Files":
    if missing := [f"--{name}" for name in ("pool", "input", "target") if name not in given]:
        used = flag_of(next(iter(given)))
        raise click.UsageError(f"{used} is for your own files, which need {' and '.join(missing)} too.")
    return kshot.Files(**given)
