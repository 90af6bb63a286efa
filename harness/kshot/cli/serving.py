"""kshot predict, add and serve, which work in a selector's light install; and kshot compare."""

from functools import partial
from typing import Any

import click
from click import Option, argument, option

import kshot
from kshot.cli.options import FLAGS, given
from kshot.cli.output import json_option, report

_OF_A_FILE = [
    Option(["--input"], multiple=True, metavar="COLUMN", help="The input's column.  [default: the selector's]"),
    Option(["--columns"], metavar="A,B", help="The column names of a file without a header."),
    Option(["--encoding"], metavar="NAME", help="The file's encoding, such as cp1251.  [default: UTF-8]"),
]
_OF_THE_MODEL = [
    Option(["--no-model"], is_flag=True, default=None, help="Let the classifier answer every input."),
    Option(["--model"], metavar="NAME", help="The model to ask.  [default: the selector's own]"),
    Option(
        ["--chat/--no-chat"], default=None, help="Demonstrations as turns.  [default: as the selector was measured]"
    ),
    *(FLAGS[name] for name in ("base_url", "key_variable", "header", "request", "concurrency")),
]
_OF_THE_CAPS = [FLAGS[name] for name in ("input_price", "output_price", "cached_price", "max_requests", "max_spend")]
_TRUST = FLAGS["trust_remote_code"]


@click.command(params=[*_OF_A_FILE, *_OF_THE_MODEL, FLAGS["timeout"], FLAGS["retries"], *_OF_THE_CAPS, _TRUST])
@argument("selector")
@argument("file")
@option("--out", required=True, metavar="FILE", help="A new file: .csv, .tsv, .xlsx, .json, .jsonl or .parquet.")
def predict(**options: Any) -> None:
    """Answer each row of a file with a saved selector.

    It keeps the file's columns, and adds `answer` and `confidence`. If it is stopped, the same command goes on.

    \b
    kshot predict tuned/selector new.csv --input text --out answered.csv
    """
    kshot.predict(**given(options))


@click.command(params=[*_OF_A_FILE, _TRUST])
@argument("selector")
@argument("file")
@option("--target", metavar="COLUMN", help="The answer's column.  [default: the selector's own]")
def add(**options: Any) -> None:
    """Add a file of new or corrected rows to a saved selector.

    \b
    kshot add tuned/selector corrections.csv --input text --target label
    """
    kshot.add(**given(options))


@click.command(params=[*_OF_THE_MODEL, _TRUST])
@argument("selector")
@option("--port", type=int, default=8000, show_default=True, metavar="N", help="0 takes a free one.")
@option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs a key in KSHOT_SERVE_KEY.")
@option("--timeout", type=float, metavar="X", help="Seconds to wait for the model's answer.  [default: 30]")
@option("--retries", type=int, metavar="N", help="Further attempts before the classifier answers.  [default: 1]")
def serve(**options: Any) -> None:
    """Answer HTTP requests with a saved selector.

    It takes up the folder's next save by itself. The page /docs describes the API.

    \b
    kshot serve tuned/selector --port 8000
    """
    kshot.serve(**given(options))


@click.command(params=[_TRUST])
@argument("old")
@argument("new")
@option("--max-drop", type=float, metavar="POINTS", help="Exit with 1 if the score has clearly fallen by more.")
@option("-r", "--retriever", metavar="SPEC", help="Of runs that have several, compare only this one.")
@option("--metric", metavar="NAME", help="What to compare by.  [default: the new run's first]")
@option("--out", metavar="FILE.html", help="Also write a page with the two runs' rows side by side.")
@json_option
def compare(as_json: bool, **options: Any) -> None:
    """Test two runs on the rows that they share, and say what differs.

    \b
    kshot run --selector tuned/selector --eval test.csv --out runs/today
    kshot compare runs/last-week runs/today --max-drop 2
    """
    if not report(partial(kshot.compare, **given(options)), as_json).passed:
        raise SystemExit(1)
