"""kshot annotate"""

from typing import Any

import click
from click import option

import kshot
from kshot.cli import completion
from kshot.cli.options import FLAGS, given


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
@option("--labelled", multiple=True, metavar="FILE", help="Rows labelled before, to be extended. Repeatable.")
@option("--with-labelled", is_flag=True, help="Copy the labelled rows to the top of --out, to have one pool.")
@option("--seed", type=int, default=0, show_default=True, metavar="N", help="For annotators that draw at random.")
def annotate(file: str, **options: Any) -> None:
    """Write the rows of FILE that are most worth labelling. Once filled in, they work as --pool.

    The options of the model and the prompt are for annotators that ask a model.

    \b
    kshot annotate texts.csv --input text --annotator mfl --budget 50 --out first.xlsx
    kshot annotate texts.csv --input text --annotator mfl --budget 20 --labelled first.xlsx --out more.xlsx
    """
    kshot.annotate(file, **given(options))


annotate.params += map(
    FLAGS.__getitem__, ["columns", "encoding", "device", "model", "base_url", "k", "instruction", "kind"]
)
