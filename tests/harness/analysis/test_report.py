"""What all the analyses share: the JSON, the report, the plot, and the refusal of bad input."""

import io
import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image

import kshot as library
from kshot.analysis import plot
from kshot.analysis.command import arguments
from kshot.analysis.study import Call
from kshot.errors import KshotError
from kshot.io.paths import shortener
from kshot.reporting.blocks import Mark, Panel
from kshot.stats.statistics import Estimate

from samples import POOL, ROWS, kshot, kshot_process, write_csv

NAME = "_a$\\frac$|*b*<i>[c](d)"


def test_the_reports_command_has_no_absolute_path_and_repeats_the_analysis(
    analyze, out, tmp_path, brisk_model, monkeypatch
):
    options = (
        "-r",
        "random",
        "-r",
        "bm25",
        "-k",
        8,
        "-k",
        2,
        "--seed",
        1,
        "--no-chat",
        "--instruction",
        "Sort ```it```:",
    )
    monkeypatch.chdir(tmp_path)
    (tmp_path / Path(brisk_model).name).symlink_to(brisk_model)
    found = analyze("quantity", *options)
    assert {"task", "retriever", "seed", "k", "order", "n", "metric", "score"} <= found["results"][0].keys()
    assert {"task", "retriever", "baseline", "difference", "low", "high", "p"} <= found["comparisons"][0].keys()
    assert found["requests"] == {"computed": 2 * 2 * 6, "cached": 0}
    text = (out / "report.md").read_text()
    assert not re.search(r"(?<![\w.])/\w", text)
    (command,) = (token.content for token in MarkdownIt().parse(text) if token.type == "fence")
    again = json.loads(kshot(*shlex.split(command)[1:], "--json").stdout)
    assert again["comparisons"] == found["comparisons"] and again["command"] == found["command"]
    assert Image.open(out / "quantity.png").format == "PNG"


@pytest.mark.parametrize("name", ["report.md", "quantity.png"])
def test_an_unmarked_file_is_not_replaced(analyze, out, name):
    unmarked, options = b"## What this shows\n\n![](quantity.png)\n", ("-r", "bm25", "-k", 1, "-k", 2)
    out.mkdir(exist_ok=True)
    (out / name).write_bytes(unmarked)
    assert f"{name} exists" in analyze("quantity", *options, fails=True)
    assert [path.read_bytes() for path in out.iterdir()] == [unmarked]


def test_names_stay_text_and_local_data_is_called_a_sample(tmp_path, brisk_model, out):
    class Odd:
        def index(self, pool, context): ...
        def select(self, queries, k):
            return [range(k) for _ in queries]

    Odd.__name__ = NAME
    (tmp_path / "sst5").mkdir()
    for split, rows in (("train", POOL), ("test", ROWS)):
        write_csv(tmp_path / "sst5" / f"{split}.csv", [(text, at % 2) for at, (text, _) in enumerate(rows)])
    analysis = library.analyze("quantity", "sst5", ["bm25", Odd], k=[1, 2], model=brisk_model, data=tmp_path, out=out)
    tokens = MarkdownIt().enable("table").parse((out / "report.md").read_text())
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text", "image"}
    assert NAME in {"".join(child.content for child in children) for children in inline}
    assert NAME in str(analysis) and "6 rows and a pool of 8, from local samples, not a paper's splits" in str(analysis)


def test_a_plot_shows_every_name_and_stays_small_with_many_panels():
    series = {
        name: [Mark(k, Estimate(0.05 * (k + at), 0.04 * k, 0.9)) for k in (1, 2, 4, 8)]
        for at, name in enumerate([NAME, "日本語", *"abcd"])
    }
    panels = [Panel(NAME, "accuracy", series, "k", [1, 2, 4, 8])] * 9
    assert [text.get_text() for text in plot.drawn(panels[:1]).legends[0].texts] == list(series)
    content = plot.png(panels)
    assert len(content) < 100_000 and Image.open(io.BytesIO(content)).width > 1000


@given(st.sets(st.lists(st.sampled_from(["a", "b", "a b", "c.py"]), min_size=1, max_size=4).map("/".join), min_size=1))
def test_shortened_paths_are_relative_and_still_differ(paths):
    specs = [f"sbert:encoder=/elsewhere/{path},backend=numpy" for path in sorted(paths)]
    short = list(map(shortener(specs), specs))
    assert len(set(short)) == len(specs)
    for spec, path in zip(short, sorted(paths), strict=True):
        kept = spec.removeprefix("sbert:encoder=").removesuffix(",backend=numpy")
        assert f"/elsewhere/{path}".endswith(f"/{kept}")


def test_the_command_names_no_server():
    call = Call("order", ["trec"], ["bm25"], [0], {"base_url": "http://me:secret@127.0.0.1:8000/v1", "k": 8})
    assert " ".join(arguments(call)) == "kshot analyze order -t trec -r bm25 --base-url URL"


def test_a_dry_run_counts_what_the_analysis_then_computes(analyze, out):
    options = "order", "-r", "bm25", "-k", 3
    forecast = analyze(*options, "--dry-run")
    assert not out.exists()
    assert forecast["to_compute"] == analyze(*options)["requests"]["computed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("order -k 1", "Give -k 2 or more"),
        ("quantity -k 2 -k 2", "The k 2 is given 2 times"),
        ("quantity -k -1", "Give a whole number, 0 or more"),
        ("quantity --budget 4", "k is 8, but --budget labels only 4"),
        ("unseen -r oracle-leak", "needs at least two"),
        ("transfer", "Repeat --model"),
        ("template", "only one template"),
        ("template -t trec", "trec has only one template"),
        ("template -t sst5 --template udr", "needs at least two"),
        ("template -t sst5 --template insqad --template udr", "Did you mean insquad"),
        ("budget", "--budget 18"),
        ("budget -k 3 --budget 4 --budget 2", "k is 3, but --budget labels only 2"),
        ("budget -k 3 --budget 4 --budget 9", "has only 8 row(s)"),
        ("budget -k 3 --budget 4 --annotator random --annotator random", "given 2 times"),
        ("budget -k 3 --budget 4 --annotator random --annotator mlf", "Did you mean mfl"),
    ],
)
def test_bad_input_is_refused_before_any_model_work(analyze, cache, out, options, message):
    assert message in analyze(*options.split(), "-r", "bm25", fails=True)
    assert not cache.exists() and not out.exists()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("ordre", {}, "Did you mean order"),
        ("order", {"order": "random"}, "tries every order itself"),
        ("order", {"k": [2, 4]}, "use the quantity analysis"),
        ("transfer", {"model": ["a", "b"], "revision": "main"}, "belongs to one model"),
        ("quantity", {"ks": [1]}, "Unknown option"),
    ],
)
def test_bad_keywords_are_refused(kind, options, message):
    with pytest.raises(KshotError, match=message):
        library.analyze(kind, "trec", "bm25", **options)


def test_help_imports_nothing_heavy():
    result = kshot_process("analyze", "budget", "--help", command=[sys.executable, "-X", "importtime", "-m", "kshot"])
    assert "--annotator" in result.stdout
    assert not re.search(r"\| +(torch|matplotlib|scipy)$", result.stderr, re.MULTILINE)
