"""The tasks on pinned public files: on the model-written ones in downloads.yaml, and on the real ones."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from kshot.data.metric import Outcome
from kshot.data.registry import definitions
from kshot.data.task import input_key
from kshot.loading.tasks import load_task
from kshot.settings import DataSettings
from kshot.tasks.preprocessors.layouts import snips

DOCS = Path(__file__).parents[2] / "docs"
SOURCES = {task.name: task.sources.download for task in definitions() if task.sources.download}
GEOQUERY = {
    "how vast is new elm": ["SELECT AREA FROM STATE WHERE NAME = 'new elm' ;"],
    "does oak touch ash": ["SELECT 1 FROM BORDER WHERE A = 'oak' AND B = 'ash' ;"],
}
CLINC150 = {"toss one for me": ["flip_coin"], "certainly": ["yes"]}
HWU64 = {"wake me at six": ["alarm_set"], "is it raining": ["weather_query"]}
READ_AS = {
    "break_qdmr": {"red cubes?": ["return cubes 2#) return #1 that are red"], "any cones?": ["return cones"]},
    **dict.fromkeys(["clinc150", "clinc150_5shot", "clinc150_10shot"], CLINC150),
    **dict.fromkeys(["hwu64_5shot", "hwu64_10shot"], HWU64),
    "tweet_eval_offensive": {"@user what a fine day": ["inoffensive"], "@user you are a clown": ["offensive"]},
    "cogs": {"Ana sang .": ["sing . agent ( x _ 1 , Ana )"], "Bo ran .": ["run . agent ( x _ 1 , Bo )"]},
    "e2e_nlg": {
        "name[Elm], food[Thai]": ["Elm serves Thai food."],
        "name[Oak]": ["It is called Oak.", "Its name is Oak."],
    },
    "geoquery_compositional": GEOQUERY,
    "geoquery_question": GEOQUERY,
    "goemotions": {"Ha, I adore this": ["amusement, love"], 'Thanks, "chef"!': ["gratitude"]},
    "gsm8k": {
        "A box has 600 pins. How many have two?": ["2 * 600 = 1,200 pins.\n#### 1,200"],
        "Bo eats 1 of 3 figs. How many are left?": ["3 - 1 = 2\n#### 2"],
    },
    "nl2bash": {"Greet the user": ['echo "hello"'], "Say hello": ["echo 'hello'"], "Show the date": ["date"]},
    "scan": {"hop left": ["LTURN HOP"], "hop twice": ["HOP HOP"]},
    "scan_length": {"hop left": ["LTURN HOP"], "hop right twice": ["RTURN HOP RTURN HOP"]},
    "smcalflow_first": {"Anything on today?": ["(Yield (Events (Today)))"], "Order a pizza": ["(Fence)"]},
    "snips": {
        "Play Zoë Elm or The Herons": ['{"intent": "PlayMusic", "artist": ["Zoë Elm", "The Herons"]}'],
        "Give it four": ['{"intent": "RateBook", "rating_value": "four"}'],
    },
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_layout_is_read_into_inputs_and_answers(name, on_small_files):
    task = on_small_files(name)
    found = [(demo.text, [demo.target]) for demo in task.pool] + [
        (row.query.text, [*row.references]) for row in task.rows
    ]
    assert sorted(found) == sorted(READ_AS[name].items())


def test_commands_that_differ_in_their_quotes_alone_stay_on_one_side(on_small_files):
    assert {demo.text for demo in on_small_files("nl2bash").pool} in (
        {"Greet the user", "Say hello"},
        {"Show the date"},
    )


def test_execution_accuracy_uses_the_pinned_database_among_others(on_small_files, tmp_path):
    folder = tmp_path / SOURCES["geoquery_question"].folder
    folder.mkdir(parents=True)
    (folder / "atis.sqlite").write_text("another task's")
    metric = on_small_files("geoquery_question").metrics[0]
    rows = [Outcome(f"SELECT count(*) FROM {table}", ("SELECT 0",), "") for table in ("BORDER", "FLIGHT")]
    assert (metric.name, list(metric.scorer(rows)(np.eye(2)))) == ("execution-accuracy", [1, 0])


def test_an_emoji_that_snips_saved_as_two_surrogates_is_one_character(tmp_path):
    path = tmp_path / "train_PlayMusic.json"
    path.write_bytes(b'{"PlayMusic": [{"data": [{"text": "play \xed\xa0\xbc\xed\xbd\x95"}]}]}')
    assert snips({path.name: path}, "train").rows[0]["text"] == "play \N{SLICE OF PIZZA}"


@pytest.mark.parametrize("name", SOURCES)
def test_every_url_names_a_commit(name):
    assert re.fullmatch(r"https://raw\.githubusercontent\.com/[\w-]+/[\w-]+/[0-9a-f]{40}/.*", SOURCES[name].url)


@pytest.fixture
def real(real_mirror, monkeypatch):
    monkeypatch.setenv("KSHOT_MIRROR", str(real_mirror))
    return lambda name: load_task(name, DataSettings())


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
def test_the_public_files_give_the_documented_splits_which_share_no_input(name, real, caplog):
    caplog.set_level("INFO", "kshot")
    task = real(name)
    assert f"| `{name}` | {len(task.pool):,} | {len(task.rows):,} |" in (DOCS / "reference/tasks.md").read_text()
    assert not {input_key(demo.text) for demo in task.pool} & {input_key(row.query.text) for row in task.rows}
    assert [metric.name for metric in task.metrics] == task.definition.metrics
    gold = [Outcome(row.references[0], row.references, row.query.text) for row in task.rows[:300]]
    assert task.metrics[0].scorer(gold)(np.ones((1, len(gold)))) == pytest.approx([1])
    assert not caplog.text


def answers(task):
    return [demo.target for demo in task.pool], [each for row in task.rows for each in row.references]


def test_geoquery_has_the_splits_that_its_creators_published(real):
    def patterns(queries):
        return {re.sub("'[^']*'", "?", query) for query in queries}

    pool, evaluated = answers(real("geoquery_compositional"))
    assert (len(evaluated), patterns(pool) & patterns(evaluated)) == (182, set())
    pool, evaluated = answers(real("geoquery_question"))
    assert len(evaluated) == 279
    assert not [query for query in pool + evaluated if re.search(r"'\w+\d'", query)], "a placeholder is left"


def test_scan_evaluates_only_answers_that_are_longer_than_any_in_the_pool(real):
    pool, evaluated = ([len(answer.split()) for answer in side] for side in answers(real("scan_length")))
    assert (max(pool), min(evaluated), max(evaluated)) == (22, 24, 48)


def test_no_command_of_nl2bash_is_on_both_sides(real):
    pool, evaluated = answers(real("nl2bash"))
    assert not set(pool) & set(evaluated)


def test_snips_keeps_every_intent_and_slot(real):
    parses = [json.loads(answer) for side in answers(real("snips")) for answer in side]
    assert len({parse["intent"] for parse in parses}) == 7
    assert len({slot for parse in parses for slot in parse} - {"intent"}) == 39
