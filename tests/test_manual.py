"""The manual's links lead somewhere, its commands are ones that kshot has, and its reference is up to date."""

import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

from kshot.cli import main

ROOT = Path(__file__).parents[1]
PATTERNS = ("*.md", "docs/**/*.md", "examples/*.md", "leaderboards/**/*.md")
PAGES = sorted(path.relative_to(ROOT).as_posix() for pattern in PATTERNS for path in ROOT.glob(pattern))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def unknown_flags(words):
    command, context = main, click.Context(main)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        words[0] = "udr" if ".py:" in words[0] else words[0]  # a trainer of the reader's own
        command = command.get_command(context, words.pop(0))
    known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return [word for word in words if re.match(r"--?[a-z]", word) and word not in known]


@pytest.mark.parametrize("name", PAGES)
def test_a_page(name):
    page = ROOT / name
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"
    for block in re.findall(r"(?s)```sh\n(.*?)```", page.read_text()):
        for line in re.findall(r"(?m)^kshot (.*)", block.replace("\\\n", " ")):
            assert not unknown_flags(shlex.split(line, comments=True)), line


def test_the_reference_is_what_the_code_says():
    for page, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "Run python docs/generate.py"
