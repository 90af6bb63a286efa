"""kshot export"""

from pathlib import Path
from typing import Any

import click
from click import option

import kshot
from kshot.settings import DEVICES, ORDERS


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
@option("--pool-size", type=int, metavar="N", help="The record with this many pool rows.")
@option("--budget", type=int, metavar="N", help="The record with this budget; 0 is the whole pool.")
@option("--annotator", metavar="SPEC", help="The record of this annotator, or `none`.")
@option("--draw", type=int, metavar="N", help="The record of this draw of the pool, in a run with --draws.")
@option(
    "--predict",
    type=click.Choice(("vote", "classifier", "classifier+encoder", "majority", "copy")),
    help="The control that `predict` answers by.  [default: vote; for generation, copy]",
)
@option("--data", metavar="DIR", help="The run's --data folder, if it has moved.")
@option("--device", type=click.Choice(DEVICES[:2]), default="auto", show_default=True, help="Where encoders run.")
@option("--trust-remote-code", is_flag=True, help="Trust the code of the run's retriever and model.")
def export(run: Path, out: Path, **options: Any) -> None:
    """Save a run's retriever, pool and template as a selector.

    If the run has several records, pick one with the options. Load the result with kshot.Selector.load.
    """
    kshot.export(run, out, **options)
