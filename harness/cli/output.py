"""Standard output, which holds tables and JSON and nothing else."""

import json

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")


def print_json(value: object, indent: int | None = 2) -> None:
    click.echo(json.dumps(value, indent=indent))


def show(*renderables: object) -> None:
    from kshot.terminal import console

    for renderable in renderables:
        console().print(renderable)
