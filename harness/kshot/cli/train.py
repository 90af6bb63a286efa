"""kshot train. Each method is a command, whose options are the fields of its settings."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

import click
from click import Option

import kshot
from kshot.cli import completion
from kshot.cli.options import OWN_FILES, given, take_tasks
from kshot.cli.output import report
from kshot.cli.run import run

if TYPE_CHECKING:
    from kshot.plugin import Trainer

_TASK_OPTIONS = " ".join(["tasks", "data", "template", "near_copies", *OWN_FILES])
_MODEL_OPTIONS = "revision chat dtype trust_remote_code base_url tokenizer concurrency timeout"


class _Methods(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from kshot.plugin.installed import installed

        return list(installed("trainer"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        from kshot.selection.registry import resolve_trainer

        kind = resolve_trainer(cmd_name)
        callback = partial(_train, cmd_name, kind.reads)
        return click.Command(cmd_name, help=kind.__doc__, params=list(_options(kind)), callback=callback)


train = _Methods(
    "train",
    help="Train a retriever, with a command below or with your own trainer as ./file.py:Class. "
    "If it is stopped, the same command goes on where it was.",
)


def _train(method: str, reads: str, as_json: bool, **options: Any) -> None:
    if reads == "records":
        source = options.pop("records")
    else:
        source = take_tasks(options, replies=False, required=not options["board"])
    report(partial(kshot.train, method, source, **given(options)), as_json)


def _options(kind: "type[Trainer]") -> Iterator[click.Parameter]:
    yield Option(["--out"], metavar="DIR", help="The checkpoint's folder.")
    yield Option(
        ["--preset"], type=click.Choice(list(kind.presets)), default=next(iter(kind.presets)), show_default=True
    )
    if kind.reads == "tasks":
        yield from _as_in_run(_TASK_OPTIONS)
        pools = "Train on this board's pools. -t keeps some of its tasks."
        yield Option(["--board"], metavar="NAME|FILE.yaml", shell_complete=completion.boards, help=pools)
        others = "Train on no input that this task evaluates on, in its default source. Repeat for several."
        yield Option(["--keep-out"], metavar="TASK", multiple=True, help=others)
    else:
        records = "(query, positives, negatives, paraphrases) records or HotpotQA's rows; `hotpotqa` takes the hub's."
        yield Option(["--records"], metavar="FILE", required=True, help=records)
        yield Option(["--dev-records"], metavar="FILE", help="Measure on these, not on a part of --records.")
    if kind.model:
        role = "gives feedback" if kind.reads == "tasks" else "writes paraphrases"
        yield Option(["--model"], metavar="NAME", help=f"The language model that {role}.  [default: {kind.model}]")
        yield from _as_in_run(_MODEL_OPTIONS + " max_tokens" * (kind.reads == "tasks"))
    yield from _as_in_run("device processes")
    yield from map(partial(_setting, kind), kind.Settings.model_fields)
    yield Option(["--dry-run"], is_flag=True, help="Check the data, and count the steps and the model's passes.")
    yield from _as_in_run("as_json")


def _as_in_run(names: str) -> list[click.Parameter]:
    by_name = {option.name: option for option in run.params}
    return [by_name[name] for name in names.split()]


def _setting(kind: "type[Trainer]", name: str) -> Option:
    field, flag = kind.Settings.model_fields[name], name.rstrip("_").replace("_", "-")
    values = {preset: settings.get(name, field.default) for preset, settings in kind.presets.items()}
    alike = len(set(values.values())) == 1
    shown = f"default: {values.popitem()[1]}" if alike else "; ".join(f"{key}: {each}" for key, each in values.items())
    text = f"{field.description}  [{shown}]"
    if field.annotation is bool:
        return Option([f"--{flag}/--no-{flag}", name], default=None, help=text)
    if get_origin(field.annotation) is Literal:
        return Option([f"--{flag}", name], type=click.Choice(get_args(field.annotation)), help=text)
    return Option([f"--{flag}", name], metavar="NAME" if field.annotation in (str, str | None) else "N", help=text)
