"""The built-in tasks, on the model-written rows in rows.yaml."""

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import datasets
import pytest

from kshot.data.registry import definitions, summary
from kshot.io.hashing import digest
from kshot.io.yaml import read_yaml
from kshot.loading.tasks import load_task
from kshot.models.base import Scoring
from kshot.prompting.builder import PromptBuilder
from kshot.settings import DataSettings, PromptSettings

HERE = Path(__file__).parent
ROWS = read_yaml(HERE / "rows.yaml")
TASKS = {definition.name: definition for definition in definitions()}
VARIANTS = [(name, template) for name, definition in TASKS.items() for template in definition.templates]

# The label words of UDR's copies, for the labels 0, 1, ... (of a long list, as many as rows.yaml needs).
UDR_WORDS = {
    **dict.fromkeys(["sst2", "mr", "cr"], "terrible,great"),
    **dict.fromkeys(["sst5", "amazon", "yelp"], "terrible,bad,okay,good,great"),
    **dict.fromkeys(["mnli", "snli"], "Entailment,Inconclusive,Contradiction"),
    "agnews": "World,Sports,Business,Technology",
    "trec": "Description,Entity,Expression,Human,Location,Number",
    "dbpedia": "Company,Educational Institution,Artist,Athlete,Office Holder,Mean of Transportation",
    "yahoo": "Society & Culture,Science & Mathematics,Health,Education & Reference,Computers & Internet",
    "rte": "True,False",
    "subj": "subjective,objective",
    "cola": "not grammatical,grammatical",
}


class Words:
    """A tokenizer with gpt2's context and a token per word."""

    chat = False
    context = 1024

    def count(self, text):
        return len(text.split())

    def size(self, request):
        answer = max(map(self.count, request.choices)) if isinstance(request, Scoring) else request.max_new_tokens
        return self.count(request.prompt) + answer


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for folder, (demonstration, query) in ROWS.items():
        (root / folder).mkdir()
        for stem, row in (("train", demonstration), ("test", query), ("test_turk", query)):
            (root / folder / f"{stem}.jsonl").write_text(json.dumps(row) + "\n")
    return str(root)


def build(task, query, demos):
    return PromptBuilder(task.definition, task.template, Words(), PromptSettings(list_labels=False)).build(query, demos)


def shown(task):
    [request] = build(task, task.rows[0].query, task.pool).requests
    choices = {"choices": list(request.choices)} if isinstance(request, Scoring) else {}
    return {"prompt": request.prompt, **choices, "references": list(task.rows[0].references)}


def test_the_catalogue_holds_every_task_of_both_papers():
    by_paper = Counter(template for _, template in VARIANTS)
    assert (by_paper["udr"], by_paper["insquad"]) == (35 + 4, 9)
    udr = [task for task in TASKS.values() if "udr" in task.templates]
    assert len({task.family for task in udr}) == 13
    assert all(next(iter(task.templates)) == "udr" for task in udr)


def test_the_documentation_lists_every_task_and_its_examples_run(tmp_path):
    page = (HERE.parents[1] / "docs/reference/tasks.md").read_text()
    credits = (HERE.parents[1] / "docs/reference/credits.md").read_text()
    for task in TASKS.values():
        assert f"`{task.name}`" in page or not (task.sources.download or task.sources.builtin)
        assert f"`{task.name}`" in credits
    assert f"lists all {len(TASKS)}." in page
    short, full = (block.split("```")[0] for block in page.split("```yaml")[1:3])
    (tmp_path / "short.yaml").write_text(short)
    (tmp_path / "tickets.csv").write_text("subject,body,team\nLate,No parcel,delivery\nLost,No box,delivery\n")
    assert shown(load_task(str(tmp_path / "short.yaml"), DataSettings()))["prompt"].endswith("\nOutput:")
    (tmp_path / "task.yaml").write_text(full)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/old.csv").write_text("subject,body,team\nRefund,Charged twice,billing\n")
    (tmp_path / "data/new.csv").write_text("subject,body,team\nLate,No parcel,delivery\n")
    prompt = shown(load_task(str(tmp_path / "task.yaml"), DataSettings()))["prompt"]
    assert prompt == "Ticket: Refund\nCharged twice\nTeam: billing\n\nTicket: Late\nNo parcel\nTeam:"


def test_tasks_that_share_sentences_share_a_corpus():
    for names in (["sst2", "sst5", "mr"], ["rocstory", "rocending"], ["come", "comv"], ["dart", "e2e", "e2e_nlg"]):
        assert len({TASKS[name].corpus for name in names}) == 1
    for stem in ("geoquery", "smcalflow"):
        assert {task.corpus for task in TASKS.values() if task.name.startswith(stem)} == {stem}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_changes_only_with_a_new_version(name, data, on_small_files):
    task = TASKS[name]
    load = on_small_files if task.sources.download else lambda name, each: load_task(name, DataSettings(data, each))
    now = {
        "version": task.version,
        "definition": digest(task.model_copy(update={"format": 1}).model_dump_json(exclude_defaults=True))[:16],
        "templates": {each: shown(load(name, each)) for each in task.templates},
    }
    path = HERE / "prompts.json"
    stored = json.loads(path.read_text())
    if os.environ.get("KSHOT_STORE_PROMPTS") and task.version > stored.get(name, {}).get("version", 0):
        stored[name] = now
        path.write_text(json.dumps(dict(sorted(stored.items())), indent=2) + "\n")
    assert now == stored.get(name), "Raise the task's `version`, then run this test with KSHOT_STORE_PROMPTS=1."


@pytest.mark.parametrize(("name", "template"), [each for each in VARIANTS if TASKS[each[0]].templates[each[1]].cut])
def test_a_cut_leaves_room_for_a_long_demonstration_and_keeps_the_cue(name, template, data):
    task = load_task(name, DataSettings(data, template))
    long = "word " * 2000
    built = build(task, replace(task.rows[0].query, text=long), [replace(task.pool[0], text=long)])
    cue = task.template.demonstration.split("{input}")[1].split("{target}")[0]
    assert (len(built.demos), built.inputs_cut) == (1, 2)
    assert built.requests[0].prompt.endswith("word" + cue.rstrip(" "))


def as_udr_has_it(task, row, text, references, choices):
    """A row in the columns that the code of UDR's authors reads."""
    answer = references[0]
    if task.kind == "classification":
        label = UDR_WORDS[task.name].split(",").index(answer)
        return {"sentence": text.replace("True or False?", "Ture of False?"), "label": label}
    if task.kind == "multiple-choice":
        return {"question": text, "choices": "\n".join(choices), "label": answer}
    return {
        **dict.fromkeys(["break", "mtop", "smcalflow", "cnndm", "wikiauto"], row),
        "commongen": {"joined_concepts": text, "target": answer, "references": list(references)},
    }.get(task.name, {"question": text, "target": answer, "references": "\n".join(references)})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "template"), [each for each in VARIANTS if "hub" in summary(TASKS[each[0]])["sources"]]
)
def test_a_hub_source_gives_the_same_prompt_as_the_local_one(name, template, data, monkeypatch):
    local = load_task(name, DataSettings(data, template))
    [demo], [row] = local.pool, local.rows
    sources = local.definition.sources_of(local.template)
    train, test = ROWS[sources["local"].folder or name]
    if sources["hub"].id.startswith("KaiLv/"):
        train = as_udr_has_it(local.definition, train, demo.text, [demo.target], demo.choices)
        test = as_udr_has_it(local.definition, test, row.query.text, row.references, row.query.choices)
    monkeypatch.setattr(
        datasets,
        "load_dataset",
        lambda *_, split, **__: datasets.Dataset.from_list([train if split == "train" else test]),
    )
    assert shown(load_task(name, DataSettings("hub", template))) == shown(local)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "template"), [each for each in VARIANTS if TASKS[each[0]].sources.local])
def test_a_task_loads_its_public_data_and_every_target_can_end(name, template, real_data, caplog):
    if name in ("mtop", "pubmed", "financial_phrasebank", "tweet_eval_emotion"):
        pytest.skip("the folder of public data sets does not hold this one")
    task = load_task(name, DataSettings(str(real_data), template))
    assert all(row.references[0] in row.query.choices for row in task.rows if row.query.choices)
    assert "no model can produce" not in caplog.text
