"""The command line. A command parses, calls one library function and prints; it imports that function only then."""

import io
import logging
import os
import sys
from typing import Any

import click

from kshot.cli.analyze import analyze
from kshot.cli.annotate import annotate
from kshot.cli.boards import leaderboard, submit, verify
from kshot.cli.listing import cache, list_
from kshot.cli.options import watch_repeats
from kshot.cli.plugin_dev import check, new_retriever
from kshot.cli.results import export, inspect, report
from kshot.cli.run import run, tune
from kshot.cli.serving import add, compare, predict, serve
from kshot.cli.train import train
from kshot.errors import KshotError, full_disk, log, unknown, visible
from kshot.models.quiet import quieten

_EXIT_ON_INTERRUPT = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()  # a full disk under a redirection shows only now
            return result
        except Exception as error:
            if ctx.params["debug"] or not (message := _message(error)):
                raise
            _drop_unwritable_output()
            raise click.ClickException(visible(message)) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Finished answers are cached: the same command goes on from here.", err=True)
            ctx.exit(_EXIT_ON_INTERRUPT)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in self.commands and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(str(unknown("command", args[0], self.commands)))
        return super().resolve_command(ctx, args)


def _message(error: Exception) -> str:
    """Empty for a bug. A library may meet a full disk anywhere, and its error may have been taken for another."""
    said = str(error) if isinstance(error, KshotError) else ""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"This needs {error.name.partition('.')[0]}, which a light install lacks. Add it with pip."
    if (full := full_disk(error)) and "free some space" not in said.lower():
        place = f" {full.filename}" if full.filename else ""
        return (
            f"{said} Cannot write{place}: {full.strerror}. Free some space (see `kshot cache`) and repeat it.".strip()
        )
    return said


def _drop_unwritable_output() -> None:
    """Python would try it again on exit, and print that error too."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # The stream is looked up now: a progress bar may have replaced it.
        print(prefix + visible(record.getMessage()), file=sys.stderr)


@click.group(
    cls=_Commands,
    commands=[
        *(tune, predict, add, serve, compare),
        *(run, analyze, inspect, report, list_, train, annotate, export, cache),
        *(new_retriever, check, submit, verify, leaderboard),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.version_option(package_name="kshot")
def main(debug: bool) -> None:
    """Find out which way of choosing few-shot demonstrations works best for a task and a model."""
    log.handlers, log.propagate = [_ToStandardError()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that is not UTF-8 must not end a run
    if not debug:
        quieten()


watch_repeats(main)
