"""Writes the two pages of the reference that come from the code: python docs/generate.py

A test fails if they are out of date. To change their words, change a command's help or a function's docstring.
"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import kshot
from kshot.cli import main

FOLDER = Path(__file__).parent / "reference"
MARK = "<!-- Written by docs/generate.py from the code. Do not edit it by hand. -->"
COMMANDS = """\
# Commands

Tables and JSON go to standard output, and progress, warnings and errors to standard error. The exit status is 0 on
success, 1 or 2 after a mistake, and 130 after Ctrl-C. `kshot --debug COMMAND` shows an error's traceback.
For tab completion, put `eval "$(_KSHOT_COMPLETE=bash_source kshot)"` in `~/.bashrc`;
`zsh_source` and `fish_source` work too.

Each option is described once. `kshot COMMAND --help` lists all that a command takes."""
FUNCTIONS = """\
# Python

Every command but `list` has a function, such as `evaluate` for `run`, whose keywords are [its options](commands.md)
with underscores. A mistake raises `kshot.KshotError`, and warnings go to the logger `kshot`. A result prints as its
command does, and its `to_dict()` is the command's JSON. All submodules are private, except for
[`kshot.plugin`](plugins.md) and [`kshot.langchain`](../guides/application.md#with-langchain)."""
FIRST = ("run", "tune", "predict", "serve", "add", "compare", "udr")


def commands(group: click.Group, path: str = "kshot") -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in sorted(group.list_commands(context), key=lambda name: (*FIRST, name).index(name)):
        command = group.get_command(context, name)
        yield f"{path} {name}", command
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")


def command_page() -> str:
    parts, described = [MARK, COMMANDS], dict[tuple[str, str], str]()
    for name, command in commands(main):
        arguments = [
            each.make_metavar(click.Context(command)) for each in command.params if isinstance(each, click.Argument)
        ]
        summary = " ".join(inspect.cleandoc(command.help or "").split("\b")[0].split())
        parts.append(f"{'#' * len(name.split())} {name}\n\n" + f"`{' '.join(arguments)}`. " * bool(arguments) + summary)
        lines, homes = [], []
        for option in command.params:
            if isinstance(option, click.Option):
                flag, text = option.get_help_record(click.Context(command))
                home = described.setdefault((option.opts[-1], text.split("  [")[0]), name)
                if home == name:
                    # A trainer's settings have a value for each preset, which --help shows.
                    words = (text.split("  [")[0] if name.startswith("kshot train") else text).split()
                    lines.append(f"- `{flag}`" + f": {' '.join(words)}" * bool(words))
                elif option.opts[-1] != "--json":
                    homes.append(home)
        if homes:
            named = ", ".join(f"`{home.removeprefix('kshot ')}`" for home in dict.fromkeys(homes))
            parts[-1] += f" It shares options with {named}."
        if lines:
            parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"


def signature(name: str, function: Any) -> str:
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return name + str(inspect.Signature(plain))


def described(name: str, function: Any) -> str:
    """The examples of a docstring are left to `help`."""
    paragraphs = [
        " ".join(part.split()) for part in inspect.getdoc(function).split("\n\n") if not part.startswith(">>>")
    ]
    return f"`{signature(name, function)}`\n\n{' '.join(paragraphs)}"


def python_page() -> str:
    parts = [MARK, FUNCTIONS]
    functions = [name for name in kshot.__all__ if inspect.isfunction(getattr(kshot, name))]
    parts += (f"## {name}\n\n{described(name, getattr(kshot, name))}" for name in functions)
    parts.append(f"## Files\n\n{described('Files', kshot.Files)}")
    parts.append("## Selector")
    for name in vars(kshot.Selector):
        if not name.startswith("_") and inspect.isroutine(method := getattr(kshot.Selector, name)):
            parts.append(described(name, method))
    return "\n\n".join(parts) + "\n"


def pages() -> dict[Path, str]:
    return {FOLDER / "commands.md": command_page(), FOLDER / "python.md": python_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
