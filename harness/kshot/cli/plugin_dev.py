"""kshot new-retriever and kshot check"""

import shlex
import sys

import click

import kshot
from kshot.cli import completion
from kshot.cli.output import json_option, report


@click.command("new-retriever")
@click.argument("name", metavar="NAME")
@click.option("--out", metavar="DIR", type=click.Path(), help="The plugin's folder.  [default: ./NAME]")
@click.option("--trained", is_flag=True, help="Write a trainer too, and a retriever that uses its checkpoint.")
def new_retriever(name: str, out: str | None, trained: bool) -> None:
    """Write a plugin to start from: a small retriever, its entry point and a test."""
    folder = shlex.quote(str(kshot.new_retriever(name, out, trained=trained).absolute()))
    checking = f"kshot check --trainer {name}" if trained else f"kshot check {name}"
    click.echo(f"Wrote {folder}. Next:\n\n  pip install --editable {folder}\n  {checking}", err=True)


@click.command()
@click.argument("spec", metavar="SPEC", shell_complete=completion.retrievers)
@click.option("--trainer", is_flag=True, help="SPEC is a trainer: test its material, batches and loss.")
@json_option
def check(spec: str, trainer: bool, as_json: bool) -> None:
    """Test a retriever offline: valid positions, determinism, batching and edge cases.

    SPEC is NAME, NAME:option=value,... or ./file.py:Class. The exit status is 1 unless it passes.
    """
    result = report(lambda: kshot.check(spec, trainer=trainer), as_json)
    sys.exit(0 if result.passed else 1)
