"""kshot annotate"""

from typing import Any

import click
from click import option

import kshot
from kshot.cli import completion
from kshot.settings import DEFAULT_MODEL, DEVICES, PromptSettings


@click.command()
@click.argument("file", metavar="FILE")
@option("--input", multiple=True, required=True, metavar="COLUMN", help="The input's column. Repeatable.")
@option(
    "--annotator", required=True, metavar="SPEC", shell_complete=completion.annotators,
    help="NAME, NAME:option=value,... or ./file.py:Class.",
)  # fmt: skip
@option("--budget", type=int, required=True, metavar="N", help="How many rows to choose.")
@option("--out", required=True, metavar="FILE", help="A new .csv, .xlsx or .jsonl file.")
@option("--target", default="label", show_default=True, metavar="COLUMN", help="The label's column.")
@option("--columns", metavar="A,B", help="The column names of FILE, if it has no header.")
@option("--encoding", metavar="NAME", help="The encoding of FILE, such as cp1251.  [default: UTF-8]")
@option("--labelled", multiple=True, metavar="FILE", help="Rows labelled before, to be extended. Repeatable.")
@option("--with-labelled", is_flag=True, help="Copy the labelled rows to the top of --out, to have one pool.")
@option("--seed", type=int, default=0, show_default=True, metavar="N", help="For annotators that draw at random.")
@option("--device", type=click.Choice(DEVICES), default="auto", show_default=True, help="For the encoder and model.")
@option("--model", metavar="NAME", help=f"For annotators that ask a model.  [default: {DEFAULT_MODEL}]")
@option("--base-url", metavar="URL", help="That model's server, if it has one.")
@option("-k", type=int, default=PromptSettings.k, show_default=True, metavar="N", help="Demonstrations that it sees.")
@option("--instruction", default="", metavar="TEXT", help="A line to start its prompts with.")
@option("--kind", metavar="classification|generation", help="Overrules the guess from the labelled rows.")
def annotate(file: str, **options: Any) -> None:
    """Write the rows of FILE that are most worth labelling. Once filled in, they work as --pool.

    \b
    kshot annotate texts.csv --input text --annotator mfl --budget 50 --out first.xlsx
    kshot annotate texts.csv --input text --annotator mfl --budget 20 --labelled first.xlsx --out more.xlsx
    """
    kshot.annotate(file, **options)
