"""The commands that show what kshot has: kshot list and kshot cache."""

from typing import Any

import click

import kshot
from kshot.cli.output import json_option, print_json, show
from kshot.reporting.blocks import Table


@click.command("list")
@click.argument("what", type=click.Choice(["tasks", "retrievers", "annotators", "boards"]))
@json_option
def list_(what: str, as_json: bool) -> None:
    """List the tasks, the retrievers, the annotators or the boards."""
    if what == "tasks":
        from kshot.data.registry import definitions, summary

        items = [summary(definition) for definition in definitions()]
    elif what == "boards":
        from kshot.leaderboards import board

        items = [board.summary(board.find_board(name)) for name in sorted(board.board_paths())]
    elif what == "retrievers":
        from kshot.evaluation.ceilings import with_ceilings
        from kshot.selection.registry import summaries

        items = with_ceilings(summaries("retriever"))
    else:
        from kshot.selection.registry import summaries

        items = summaries("annotator")
    if as_json:
        print_json(items)
    elif what == "tasks":
        show(Table.of([*map(_task_cells, items)], None, note="* This source has never been loaded with real data."))
    elif what == "boards":
        show(Table.of([*map(_board_cells, items)], None))
    else:
        show(Table.of([_plugin_cells(what.removesuffix("s"), item) for item in items], None))


def _task_cells(task: dict[str, Any]) -> dict[str, str]:
    return {
        "task": task["name"],
        "family": task["family"],
        "metric": task["metrics"][0],
        "templates": " ".join(task["templates"]),
        "data": " ".join(name + "*" * (name in task["never_loaded"]) for name in task["sources"]),
    }


def _board_cells(board: dict[str, Any]) -> dict[str, str]:
    about = {"setting": board["title"], "model": board["model"], "data": board["data"] or "the tasks' own"}
    return {"board": board["name"], **about, "tasks": str(len(board["tasks"]))}


def _plugin_cells(role: str, plugin: dict[str, Any]) -> dict[str, str]:
    options = "\n".join(f"{name}={default}" for name, default in plugin["options"].items())
    name = plugin["name"] + " (ceiling)" * plugin.get("ceiling", False)
    return {role: name, "chooses": plugin["summary"], "options": options}


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def cache(ctx: click.Context, as_json: bool) -> None:
    """Show what the cache holds, by model, or prune it. KSHOT_CACHE names its folder."""
    if ctx.invoked_subcommand is None:
        _show(kshot.cache_contents(), "{size} in {folder}. `kshot cache prune NAME` removes a part.", as_json)


@cache.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--unused-for", type=click.FloatRange(0), metavar="DAYS", help="Only what was not used for that long.")
@click.option("--all", is_flag=True, help="Everything.")
@json_option
def prune(names: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Remove the parts with these names or kinds. Whatever is needed later is computed, or paid for, again.

    \b
    kshot cache prune gpt2
    kshot cache prune embeddings --unused-for 30
    """
    _show(kshot.prune_cache(names, **options), "Removed {size} from {folder}.", as_json)


def _show(parts: list[dict[str, Any]], total: str, as_json: bool) -> None:
    from rich.filesize import decimal

    from kshot.io.paths import cache_folder
    from kshot.reporting.blocks import Table, Words

    size = sum(part["bytes"] for part in parts)
    if as_json:
        print_json({"folder": str(cache_folder()), "bytes": size, "parts": parts})
        return
    rows = [
        {"name": part["name"] or "-", "kind": part["kind"], "last used": part["used"]}
        | ({"entries": f"{part['entries']:,}"} if "entries" in part else {})
        | {"size": decimal(part["bytes"])}
        for part in parts
    ]
    if rows:
        show(Table.of(rows, numeric_from=3))
    show(Words(total.format(size=decimal(size), folder=cache_folder())))
