"""Short task files. All rows are model-written."""

import json

import pytest

from kshot import Files
from kshot.data.registry import find_definition
from kshot.errors import KshotError
from kshot.loading.own import load_files
from kshot.loading.tasks import load_task
from kshot.settings import DataSettings

SOURCES = "sources: {files: {train: rows.jsonl}}\n"


@pytest.fixture
def saved(tmp_path):
    def saved(content, answers=()):
        rows = [{"text": f"row {number}", "label": answer} for number, answer in enumerate(answers)]
        (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        (tmp_path / "my tickets.yaml").write_text(content + ("" if "sources" in content else "\n" + SOURCES))
        return str(tmp_path / "my tickets.yaml")

    return saved


def test_a_short_file_is_the_same_task_as_one_that_spells_out_the_defaults(saved):
    short = find_definition(saved("labels: [cat, dog]\ntemplates: {default: {cut: end}}"))
    assert short == find_definition(
        saved(r"""
format: 1
name: my_tickets
version: 1
family: custom
corpus: custom
kind: classification
labels: [cat, dog]
metrics: [accuracy, macro-f1]
templates:
  default:
    input: "{text}"
    demonstration: "Input: {input}\nOutput: {target}"
    separator: "\n\n"
    cut: {share: 0.25, keep: end}""")
    )


@pytest.mark.parametrize(
    ("content", "kind", "metric"),
    [
        ("kind: generation", "generation", "exact-match"),
        ("decoding: {max_new_tokens: 9}", "generation", "exact-match"),
        ("answers: number", "generation", "number"),
        ("answers: json", "generation", "json-f1"),
        ("answers: set\nlabels: [cat, dog]", "generation", "set-f1"),
        ("sources: {files: {train: rows.jsonl, choices: options}}", "multiple-choice", "accuracy"),
    ],
)
def test_the_kind_and_the_metrics_follow_from_the_other_keys(saved, content, kind, metric):
    task = find_definition(saved(content))
    assert (task.kind, task.metrics[0]) == (kind, metric)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("kind: classification", "Add `labels`"),
        ("name: tickets", "Add `labels`.*otherwise `kind: generation`"),
        ("kind: generation\ncut: end", "`cut` belongs in a template, as in `templates: {plain: {cut: ...}}`"),
        ("answers: [json]", "answers: .*'json'"),
        ("kind: [generation]", "kind: .*'generation'"),
        ("kind: generation\ntemplates: {mine: {cut: middle}}", r"cut\.keep: .*'start'"),
    ],
)
def test_what_cannot_be_filled_in_is_asked_for(saved, content, message):
    with pytest.raises(KshotError, match=message):
        find_definition(saved(content))


@pytest.mark.parametrize(
    ("content", "answers", "stop"),
    [
        ("kind: generation", ["one", "two", "three"], "\n"),
        ("kind: generation", ["one\ntwo", "three\nfour"], "\n\n"),
        ("kind: generation", ["one\n\ntwo", "three\n\nfour"], "\n\nInput:"),
        ("kind: generation\ntemplates: {t: {demonstration: 'Q: {input} A: {target}'}}", ["a\nb", "c\nd"], "\nQ:"),
        ("answers: json", [{"a": 1}, {"a": 2}], "\n\n"),
        ("answers: number", ["1 + 1 = 2", "1 + 2 = 3"], "\n\nInput:"),
    ],
)
def test_decoding_follows_from_the_answers_and_the_template(saved, content, answers, stop):
    assert load_task(saved(content, answers), DataSettings()).definition.decoding.stop == [stop]


def test_a_task_file_reads_tool_calls_as_the_flags_do(saved, tmp_path):
    call, tools = {"name": "track", "arguments": {"id": 7}}, [{"name": "track", "parameters": {"id": {}}}]
    openai = {"type": "function", "function": {"name": "track", "arguments": '{"id": 7}'}}
    path = saved(f"answers: call\ntools: {json.dumps(tools)}", [call, [openai], json.dumps(openai), "Hello."] * 2)
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    flags = Files(tmp_path / "rows.jsonl", "text", "label", tools=tmp_path / "tools.json")
    settings = DataSettings(near_copies="ignore")
    ours, theirs = load_task(path, settings), load_files(flags, settings)
    assert {demo.target for demo in ours.pool} == {json.dumps(call), "Hello."}
    assert (ours.definition.tools, ours.definition.decoding) == (theirs.definition.tools, theirs.definition.decoding)
    with pytest.raises(KshotError, match="`tools` is not a list of tools"):
        find_definition(saved("answers: call\ntools: track"))


def test_a_template_that_cannot_end_an_answer_is_refused(saved):
    path = saved("kind: generation\ntemplates: {t: {demonstration: '{input} {target}'}}", ["a\nb", "c\nd"])
    with pytest.raises(KshotError, match="Give it a `separator`"):
        load_task(path, DataSettings())
