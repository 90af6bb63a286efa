"""The public names, against surface.txt, so that none changes unnoticed. KSHOT_STORE_SURFACE=1 writes it anew."""

import inspect
import json
import os
import shutil
from dataclasses import fields, is_dataclass
from pathlib import Path

import click
import pytest

import kshot as api
from kshot import langchain, plugin
from kshot.cli import main
from kshot.lists import grouped
from kshot.models.base import Model
from kshot.settings import Settings

from samples import kshot

HERE = Path(__file__).parent
LINES = [line.split(" | ") for line in (HERE / "surface.txt").read_text().splitlines()]
PINNED = {(place, name) for place, names in LINES for name in names.split()}
BY_NAME = {
    "metrics",
    "tasks",
    "families",
    "exposure",
    "options",
    "development",
    "rows",
    "checks",
    "controls",
}  # keys are names
INTERNAL = {"blocks", "total", "model_config"}  # between reports and their writers, and pydantic's own


def compare(found, kind):
    pinned = {(place, name) for place, name in PINNED if place.startswith(kind)}
    if os.environ.get("KSHOT_STORE_SURFACE"):
        PINNED.symmetric_difference_update(pinned ^ found)
        lines = grouped(sorted(PINNED), lambda pair: pair[0]).items()
        text = "".join(f"{place} | {' '.join(name for _, name in pairs)}\n" for place, pairs in lines)
        (HERE / "surface.txt").write_text(text)
    assert not pinned - found, f"These are gone or changed, and need an upgrade step: {sorted(pinned - found)}"
    assert not found - pinned, f"These are new: {sorted(found - pinned)}"


def parameters(name, function):
    """Each with its position, if it has one, and its default."""
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self" and each.kind is not each.VAR_KEYWORD:
            place = "" if each.kind is each.KEYWORD_ONLY else f"{at}:"
            default = "" if each.default is each.empty else f"={each.default!r}"
            yield f"python {name}()", place + each.name + default.replace(" ", "")


def members(kind):
    for name in {*vars(kind), *(each.name for each in (fields(kind) if is_dataclass(kind) else ()))}:
        if not name.startswith("_") and name not in INTERNAL:
            yield f"python {kind.__name__}", name
            if inspect.isroutine(member := getattr(kind, name, None)):
                yield from parameters(f"{kind.__name__}.{name}", member)


def python_surface():
    yield from (("python kshot", name) for name in api.__all__)
    public = [getattr(api, name) for name in api.__all__]
    adapters = [langchain.ExampleSelector, langchain.ChatExampleSelector]
    yield from (("python kshot.plugin", name) for name in plugin.__all__)
    for_plugins = [getattr(plugin, name) for name in plugin.__all__]
    for_plugins = [each for each in for_plugins if getattr(each, "__module__", "").startswith("kshot")]
    for each in (*public, *adapters, *filter(callable, for_plugins)):
        yield from members(each) if inspect.isclass(each) else parameters(each.__name__, each)
    for each in (api.Files, api.Demo, api.Query, *adapters, Model.score, Model.generate):
        yield from parameters(each.__qualname__, each)
    for function in (api.evaluate, api.dry_run, api.check, api.verify, api.leaderboard):
        yield from members(inspect.signature(function).return_annotation)
    for group in Settings.of({}):
        yield from (("python **options", f"{each.name}={each.default!r}") for each in fields(group))


def flags(command, path):
    for option in command.params:
        yield from ((path, flag) for flag in (*option.opts, *option.secondary_opts))
        yield from ((path, f"{option.opts[-1]}={choice}") for choice in getattr(option.type, "choices", ()))
    if isinstance(command, click.Group):
        for name in command.list_commands(context := click.Context(command)):
            yield from flags(command.get_command(context, name), f"{path} {name}")


def command_surface():
    yield from flags(main, "kshot")
    for what in ("tasks", "retrievers", "annotators", "boards"):
        for each in json.loads(kshot("list", what, "--json").stdout):
            yield f"kshot {what}", each["name"]
            yield from ((f"kshot {what}", f"{each['name']}:{option}") for option in each.get("options", ()))


def keys(value, path):
    for each in value if isinstance(value, list) else [value]:
        for key, inner in each.items() if isinstance(each, dict) else ():
            yield path, key
            if key not in BY_NAME or isinstance(inner, list):
                yield from keys(inner, f"{path} .{key}")


def json_surface(models, encoder):
    """In a copy of formats/1."""
    task = Path("task.yaml")
    other = '  other: {input: "{text}", demonstration: "{input}: {target}"}\nsources:'
    Path("two.yaml").write_text(task.read_text().replace("sources:", other))
    Path("twin.yaml").write_text(Path("two.yaml").read_text().replace("name: ", "name: twin_", 1))
    both = ["-t", "two.yaml", "-t", "twin.yaml"]
    run = ["-r", "random", "-r", "bm25", "--model", models[0], "-k", 2, "--limit", 2]
    train = ["train", "udr", "-t", task, "--model", models[0], "--encoder", encoder, "--steps", 1, "--out", "trained"]
    Path("many.csv").write_text("text,label\n" + "".join(f"ticket {at},{'ab'[at % 2]}\n" for at in range(100)))
    tune = ["tune", "--pool", "many.csv", "--input", "text", "--target", "label", *run[2:8], "--limit", 40]
    commands = {
        "run": ["run", "-t", task, *run, "--out", "new"],
        "run --dry-run": ["run", "-t", task, *run, "--dry-run"],
        **{f"analyze {kind}": ["analyze", kind, *both, *run] for kind in ("order", "template")},
        "analyze quantity": ["analyze", "quantity", *both, *run, "-k", 1],
        "analyze unseen": ["analyze", "unseen", "-t", task, *run, "-r", "insquad-gc:checkpoint=checkpoint"],
        "analyze transfer": ["analyze", "transfer", *both, *run, "--model", models[1]],
        "analyze budget": ["analyze", "budget", *both, *run, "--budget", 3, "--budget", 4],
        "tune": [*tune, "--out", "tuned"],
        "tune --dry-run": [*tune, "--dry-run"],
        "cache": ["cache"],
        "train --dry-run": [*train, "--dry-run"],
        "train": train,
        **{f"list {what}": ["list", what] for what in ("tasks", "retrievers", "annotators", "boards")},
        "check": ["check", "bm25"],
        "verify": ["verify", "run"],
        "leaderboard": ["leaderboard", "board.yaml", "run"],
    }
    for name, arguments in commands.items():
        yield from keys(json.loads(kshot(*arguments, "--json").stdout), f"json {name}")
    yield from keys(api.inspect("new"), "json inspect")
    yield from keys(api.error_analysis("new").to_dict(), "json error_analysis")
    yield from keys(api.evaluate(task, "bm25", model=models[0], limit=2).to_rows(), "json to_rows")


def test_the_functions_and_classes():
    compare(set(python_surface()), "python ")


def test_the_commands_and_flags():
    compare(set(command_surface()), "kshot")


@pytest.mark.slow
def test_the_json_fields(tmp_path, monkeypatch, brisk_model, tiny_encoder):
    monkeypatch.chdir(shutil.copytree(HERE / "formats" / "1", tmp_path / "1"))
    compare(set(json_surface([brisk_model, shutil.copytree(brisk_model, "model")], tiny_encoder)), "json ")
