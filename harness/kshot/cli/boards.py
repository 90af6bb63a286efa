"""kshot submit, kshot verify and kshot leaderboard"""

import sys
from pathlib import Path
from typing import Any

import click
from click import argument, option

import kshot
from kshot.cli import completion
from kshot.cli.output import json_option, print_json, report, show
from kshot.errors import log
from kshot.settings import DEVICES, LEVELS

_data = option("--data", metavar="DIR", help="The folder of a board's or a run's local data.")
_trust = option("--trust-remote-code", is_flag=True, help="Trust the code and the servers that the files name.")


@click.command()
@argument("run", metavar="DIR", type=click.Path(path_type=Path))
@option("--author", required=True, metavar="TEXT", help="Who submits it.")
@option("--code", required=True, metavar="TEXT", help="Where the retriever's code is, such as a repository's address.")
@option("--revision", required=True, metavar="TEXT", help="The commit or version of that code.")
@option("--training-data", required=True, metavar="TEXT", help="All that it was trained or tuned on, or `none`.")
@option("--name", metavar="TEXT", help="Its name on the board.  [default: the -r of the run]")
@option("-r", "--retriever", metavar="SPEC", help="Which method, if the run has several.")
@option("--annotator", metavar="SPEC", help="Which annotator, if the run has several.")
@option("--board", metavar="NAME", shell_complete=completion.boards, help="[default: the run's]")
@option("--out", metavar="DIR", help="[default: leaderboards/results/BOARD/NAME]")
@_trust
def submit(run: Path, **options: Any) -> None:
    """Turn a run on a board into a folder for a pull request."""
    folder = kshot.submit(run, **options)
    click.echo(folder)
    log.info("Run `kshot leaderboard BOARD --write` to put it on the board's page, and commit both.")


@click.command()
@argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@option("--level", type=click.Choice(LEVELS), default=LEVELS[0], show_default=True, help="How much to run again.")
@_data
@option("--board", metavar="NAME", shell_complete=completion.boards, help="The YAML file of a private board.")
@option("--rows", type=int, default=8, show_default=True, metavar="N", help="Rows of each record to replay.")
@option("--seed", type=int, metavar="N", help="Draws those rows.  [default: a fresh one]")
@option("--record", is_flag=True, help="If a submission passes, note the level for its board to show.")
@option("--device", type=click.Choice(DEVICES), default=DEVICES[0], show_default=True, help="Where the models run.")
@option("--base-url", metavar="URL", help="The server, if the model ran on one.")
@_trust
@json_option
def verify(folder: Path, as_json: bool, **options: Any) -> None:
    """Check a run or a submission. The exit status is 1 if it has a fault."""
    verdict = report(lambda: kshot.verify(folder, **options), as_json)
    sys.exit(0 if verdict.passed else 1)


@click.command()
@argument("names", metavar="[BOARD] [DIR]...", nargs=-1, shell_complete=completion.boards)
@option(
    "--format",
    "form",
    type=click.Choice(["markdown", "latex", "csv", "json"]),
    help="[default: markdown; in a terminal, a table]",
)
@option("--json", "as_json", is_flag=True, help="The same as --format json.")
@option("--against", metavar="NAME", help="Compare with this entry.  [default: the leader]")
@option("--write", is_flag=True, help="Check the entries, and write the stored pages.")
@option("--check", is_flag=True, help="Fail if an entry is not consistent, or a stored page is out of date.")
@_data
@_trust
def leaderboard(
    names: tuple[str, ...],
    form: str | None,
    as_json: bool,
    against: str | None,
    write: bool,
    check: bool,
    data: Any,
    trust_remote_code: bool,
) -> None:
    """Rank a board's entries, your own runs, or both together. With no argument, show every board.

    \b
    kshot leaderboard core runs/mine --format latex
    kshot leaderboard runs/monday runs/tuesday
    """
    from kshot.leaderboards.board import all_boards, board_paths

    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json and --format {form} ask for two formats. Give one.")
    form = "json" if as_json else form
    runs = [name for name in names if name not in board_paths() and ("/" in name or Path(name).is_dir())]
    runs = [name for name in runs if not Path(name).is_file()]
    boards = [name for name in names if name not in runs]
    if write or check:
        if runs or form or against or (write and check):
            raise click.UsageError("Give either --write or --check, with nothing but boards and --data.")
        changed = kshot.update_pages(boards, check=check, data=data, trust_remote_code=trust_remote_code)
        log.info("%s", f"Wrote {', '.join(map(str, changed))}." if changed else "The pages are up to date.")
    elif data or len(boards) > 1:
        raise click.UsageError("--data, and several boards, are for --write and --check. A run is a folder.")
    elif names:
        named = boards[0] if boards else None
        _print(kshot.leaderboard(named, runs, against=against, trust_remote_code=trust_remote_code), form)
    elif form == "json":
        print_json([kshot.leaderboard(board.path, against=against).to_dict() for board in all_boards()])
    elif form == "csv":
        raise click.UsageError("A CSV file holds one board. Name it; see `kshot list boards`.")
    else:
        for board in all_boards():
            _print(kshot.leaderboard(board.path, against=against), form)
            click.echo()


def _print(ranking: Any, form: str | None) -> None:
    if form == "json":
        print_json(ranking.to_dict())
    elif form is None and sys.stdout.isatty():
        show(*ranking.blocks())
    else:
        click.echo(getattr(ranking, f"to_{form or 'markdown'}")(), nl=False)
