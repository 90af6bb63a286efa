"""The flags that come from the fields of the settings and of `kshot.Files`, and what happens to a repeated one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import Field, fields
from typing import Any, get_args, get_origin

import click
from click import Option

from kshot.cli import completion
from kshot.data.files import Files
from kshot.settings import GROUPS, flag_of

_ANALYSES = {"k": "quantity", "order": "order", "model": "transfer", "budget": "budget"}
_ANALYSES |= dict.fromkeys(("template", "system", "instruction"), "template")


def _flag(field: Field[Any], topic: str = "") -> Option:
    """It is None unless it is given, so that the field's own default holds."""
    flag, text = flag_of(field.name), field.metadata["help"]
    kinds = {get_origin(kind) or kind for kind in (field.type, *get_args(field.type))}
    if bool in kinds:
        negation = f"/--no-{flag.removeprefix('--')}" if field.default is None else ""
        return Option([flag + negation, field.name], is_flag=True, default=None, help=topic + text)
    if isinstance(field.default, str | int | float) and field.default != "" and "[default" not in text:
        text += f"  [default: {field.default}]"
    kind, metavar = (int, "N") if int in kinds else (float, "X") if float in kinds else (str, "NAME")
    among = field.metadata["among"]
    return Option(
        [flag, field.name],
        type=click.Choice(among) if among else kind,
        multiple=Sequence in kinds,
        metavar=None if among else field.metadata["metavar"] or metavar,
        shell_complete=completion.annotators if field.name == "annotator" else None,
        help=topic + text,
    )


OWN_FILES = [field.name for field in fields(Files)]
FLAGS = {field.name: _flag(field, "Own data: ") for field in fields(Files)}
FLAGS |= {field.name: _flag(field) for group in GROUPS for field in fields(group)}


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def take_tasks(options: dict[str, Any], replies: bool = True, required: bool = True) -> list[Any]:
    """Leaves in `options` those that were given and name no task, and returns the tasks.

    Where a model `replies`, --max-new-tokens caps a named task's outputs too.
    """
    typed = given(options)
    own = {name: typed.pop(name) for name in OWN_FILES if name in typed}
    if replies and "max_new_tokens" in own:
        typed["max_new_tokens"] = own["max_new_tokens"]
        own = own if len(own) > 1 else {}
    specs = [*typed.pop("tasks", ()), *([_own_files(own)] if own else [])]
    options.clear()
    options.update(typed)
    if required and not specs:
        raise click.UsageError("Name a task with -t (see `kshot list tasks`), or give your own file with --pool.")
    return specs


def _own_files(own: dict[str, Any]) -> Files:
    if missing := [f"--{name}" for name in ("pool", "input", "target") if name not in own]:
        used = flag_of(next(iter(own)))
        raise click.UsageError(f"{used} is for your own files, which need {' and '.join(missing)} too.")
    return Files(**own)


def watch_repeats(command: click.Command) -> None:
    """A repeated -k is refused. Any other is only pointed out, since scripts override an option by repeating it."""
    for each in getattr(command, "commands", {}).values():
        watch_repeats(each)
    parse = command.parse_args

    def parse_args(ctx: click.Context, args: list[str]) -> Any:
        if not ctx.resilient_parsing:
            _, _, given = command.make_parser(ctx).parse_args(list(args))
            for option, times in Counter(given).items():
                if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                    _object(ctx, option, times)
        return parse(ctx, args)

    command.parse_args = parse_args  # type: ignore[method-assign]


def _object(ctx: click.Context, option: click.Option, times: int) -> None:
    fault, remedy = f"{option.opts[-1]} is given {times} times, and takes one value.", "Give it once."
    if option.name in _ANALYSES and any(each.name == "dry_run" for each in ctx.command.params):
        remedy = f"To compare several, use `kshot analyze {_ANALYSES[option.name]}`."
    if option.name == "k":
        ctx.fail(f"{fault} {remedy}")
    click.echo(f"Warning: {fault} The last is used. {remedy}", err=True)
