"""`kshot tune` from a file to a selector, with a server whose skill is planted here."""

import csv
import json
import random
import re
from statistics import fmean

import pytest
from scipy.stats import binomtest

import kshot as api
from kshot import KshotError
from kshot.loading.tasks import load_tasks
from kshot.settings import DataSettings

from loopback import error, saying
from samples import kshot, own_files, wordy, write_csv
from world import LABELS, World


@pytest.fixture
def world(tmp_path, server, monkeypatch):
    """Its hundred rows are split as those of a large file are."""
    monkeypatch.setattr("kshot.tuning.rows.FEW_ROWS", 0)
    return World(tmp_path, server)


def said(found):
    return " ".join(found["verdict"])


@pytest.mark.slow
def test_it_ships_the_least_k_that_the_model_needs_and_measures_it_on_other_rows(world):
    result = world.command("-k", 4, "--json", "--input-price", 2, "--output-price", 10)
    found, held_out, calls = json.loads(result.stdout), world.held_out(), world.server.calls
    assert found["choice"]["k"] == 2 and found["choice"]["needs_model"]
    assert (found["score"], found["high"], len(held_out)) == (1, 1, 20)
    assert found["low"] == pytest.approx(binomtest(20, 20).proportion_ci(method="wilson").low)
    assert found["requests"]["computed"] == len(calls) < found["full_grid_requests"]

    measuring = [call for call in calls if world.texts(call)[-1] in held_out]
    assert measuring == calls[-40:], "a held-out row was asked during the race"
    assert not any(held_out & set(world.texts(call)[:-1]) for call in calls)
    assert not any(query in shown for *shown, query in map(world.texts, calls))

    shipped = [call.prompt for call in measuring if len(world.texts(call)) == 3]
    read = sum(len(prompt.split()) for prompt in shipped) / 20
    assert found["tokens_per_query"] == pytest.approx(read + 1)
    assert found["cost_per_1000_queries"] == pytest.approx((2 * read + 10) / 1000)
    (raced,) = (each for each in found["candidates"] if each["fate"] == "chosen")
    assert raced["prompt_tokens"] == pytest.approx(read, rel=0.2), "not in the server's tokens"
    assert set(map(api.Selector.load(world.folder / "out/selector").prompt, held_out)) == set(shipped)

    not_red = sum(world.gold[text] != "red" for text in held_out)
    assert f"It scores {5 * not_red:.1f} points above zero-shot" in said(found)
    assert "above using no model" in said(found) and "20 rows can show little" in said(found)
    assert "Row 20 of at most 80" in result.stderr and result.stderr.count("into 80 pool rows") == 1

    page = (world.folder / "out/report.html").read_text()
    assert f"<h1>{found['verdict'][0]}</h1>" in page and "The race" in page and "w1" in page
    without_text = api.report(world.folder / "out", world.folder / "again.html", text=False).read_text()
    assert f"<h1>{found['verdict'][0]}</h1>" in without_text and not re.search(r" w\d+ w\d", without_text)


@pytest.mark.slow
def test_where_the_words_tell_the_label_it_ships_no_model(world):
    world.write(100, telling=True)
    found = world.tune(out=world.folder / "out")
    assert not found["choice"]["needs_model"] and found["verdict"][0].startswith("Ship no language model")
    assert (found["score"], found["tokens_per_query"]) == (1, 0)
    texts = sorted(world.held_out())
    guesses = api.Selector.load(world.folder / "out/selector").predict(texts)
    assert [each.label for each in guesses] == [world.gold[text] for text in texts]


def test_a_model_that_needs_no_demonstrations_gets_none(world):
    world.needs = 0
    assert "Ship the model with no demonstrations." in world.command("--limit", 40).stdout
    assert "<" not in api.Selector.load(world.folder / "out/selector").prompt("a new text")


def test_in_generation_the_rival_is_the_copied_answer(world):
    world.gold = {text: f"say {text[1:].replace('>', '')} twice" for text in world.gold}
    task = api.Files(write_csv(world.folder / "rows.csv", world.gold.items()), "text", "label", kind="generation")
    found = world.tune(task, metrics="exact-match", limit=50)
    scores = {(each["k"], each["control"]): each["estimate"]["score"] for each in found["measured"]}
    assert scores.pop((2, None)) == 1 and scores.pop((0, None)) == 0
    assert [(control, score) for (_, control), score in scores.items()] == [("copy", 0)]


@pytest.mark.slow
def test_a_stopped_tuning_goes_on_and_ends_as_an_unbroken_one(world, monkeypatch):
    world.server.respond = saying(lambda call: world.reply(call) if len(world.server.calls) <= 70 else error(401))
    with pytest.raises(KshotError):
        world.tune(concurrency=1, max_requests=150)
    world.server.respond, world.server.calls = saying(world.reply), []
    resumed = world.tune(max_requests=150)
    asked = len(world.server.calls)
    monkeypatch.setenv("KSHOT_CACHE", str(world.folder / "another"))
    unbroken = world.tune(max_requests=150)
    assert asked == len(world.server.calls) - asked - 70
    assert all(resumed[key] == unbroken[key] for key in ("choice", "score", "rows", "full_grid_requests"))
    fates = [
        [(each["k"], each["rows"], each["score"], each["fate"]) for each in found["candidates"]]
        for found in (resumed, unbroken)
    ]
    assert fates[0] == fates[1]


@pytest.mark.slow
@pytest.mark.parametrize("most", [20, 60, 130])
def test_it_ends_within_a_limit_on_requests(world, most):
    found = world.tune(max_requests=most)
    assert most / 2 < len(world.server.calls) <= most
    assert found["limited"] and found["rows"]["held_out"] >= 4


def test_it_ends_within_a_limit_on_spend(world):
    found = world.tune(max_spend=3, input_price=1000, output_price=5000)
    assert 1 < sum(len(call.prompt.split()) + 5 for call in world.server.calls) / 1000 <= 3
    assert found["score"] == 1


@pytest.mark.slow
def test_a_high_cap_on_replies_does_not_starve_the_measurement(world):
    """A reply that reached its cap would cost a thirtieth of the limit, and those that come have one token."""
    found = world.tune(max_spend=30, input_price=1, output_price=1000, max_new_tokens=1000, k=2)
    assert found["rows"]["held_out"] == 20


def test_no_prompt_passes_the_limit_on_tokens_and_equal_candidates_race_once(world, brisk_model):
    from transformers import AutoTokenizer

    found = world.tune(
        max_tokens=100, max_new_tokens=4, list_labels=False, tokenizer=brisk_model, k=[1, 20, 30], limit=20
    )
    tokenizer = AutoTokenizer.from_pretrained(brisk_model)
    sizes = [len(tokenizer.encode(call.prompt)) for call in world.server.calls]
    assert 70 < max(sizes) <= 96
    assert {each["k"] for each in found["candidates"]} == {0, 1, 20}


@pytest.mark.slow
def test_a_dry_run_asks_and_writes_nothing_and_its_counts_hold(world):
    outlook = json.loads(world.command("--dry-run", "--json").stdout)
    assert "The full grid would take" in world.command("--dry-run").stdout
    assert not world.server.calls and not (world.folder / "out").exists()
    found = json.loads(world.command("--json").stdout)
    assert outlook["first_round"]["to_compute"] == 5 * 20 <= len(world.server.calls) <= outlook["most_requests"]
    assert outlook["full_grid_requests"] == found["full_grid_requests"] == 5 * 100


def test_a_group_is_in_the_pool_or_the_race_or_the_held_out_rows(world):
    world.write(200)
    group = {text: at // 4 for at, text in enumerate(world.gold)}
    with (world.folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label", "who"), *((*row, group[row[0]]) for row in world.gold.items())])
    world.command("--group", "who")
    held_out = world.held_out()
    raced = {world.texts(call)[-1] for call in world.server.calls} - held_out
    shown = {text for call in world.server.calls for text in world.texts(call)[:-1]}
    sides = [set(map(group.get, side)) for side in (held_out, raced, shown)]
    assert all(sides) and sum(map(len, sides)) == len(set.union(*sides))
    checked = kshot("verify", world.folder / "out", "--level", "reproduced", "--base-url", world.server.url)
    assert "2 record(s): reproduced" in checked.stdout
    (world.folder / "out/tuning.json").unlink()
    assert "rows are not the task's" in kshot("verify", world.folder / "out", fails=True).output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "cause"), [("<think>" + "well " * 5000, "cut by the token cap"), ("Who knows?", "name no single label")]
)
def test_where_no_reply_can_be_read_there_is_no_verdict_and_little_is_paid(world, reply, cause):
    world.server.respond = saying(lambda call: reply)
    result = world.command(fails=True)
    assert "there is no verdict" in result.stderr and cause in result.stderr and not result.stdout
    assert not (world.folder / "out").exists() and len(world.server.calls) <= 5 * 5 + 8


@pytest.mark.slow
@pytest.mark.parametrize(
    "limit", [{}, {"max_requests": 150}, {"max_spend": 50, "input_price": 1000, "output_price": 1000}]
)
def test_a_model_that_reasons_is_tuned_as_any_other_and_within_the_limits(world, limit):
    world.server.respond = saying(lambda call: f"<think>{' well' * 300} </think> {world.reply(call)}")
    found = world.tune(chat=True, **limit)
    assert (found["choice"]["k"], found["score"]) == (2, pytest.approx(1))
    assert len(world.server.calls) <= limit.get("max_requests", 500)
    assert (found["usage"]["cost"] or 0) <= limit.get("max_spend", 0)


@pytest.mark.slow
def test_near_copies_do_not_flatter_the_classifier(world):
    """The labels are arbitrary, so only a copy in the pool could tell one."""
    world.gold = {
        f"{text} (ticket {3 * at + copy})": label
        for at, (text, label) in enumerate(world.gold.items())
        for copy in range(3)
    }
    write_csv(world.folder / "rows.csv", world.gold.items())
    found = world.tune()
    model_free = [each for each in (*found["candidates"], *found["measured"]) if not each["needs_model"]]
    assert found["choice"]["needs_model"] and len(model_free) == 2
    assert model_free[0]["score"] < 0.7 and model_free[1]["estimate"]["score"] < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_label_that_only_the_model_finds_decides(world, seed):
    draw = random.Random(seed)
    world.gold = {f"<{at}> {text}": "other" if at % 20 else "complaint" for at, text in enumerate(wordy(600, seed))}
    said_by_model = {text: label if draw.random() < 0.9 else "other" for text, label in world.gold.items()}
    world.server.respond = saying(lambda call: said_by_model[world.texts(call)[-1]])
    write_csv(world.folder / "rows.csv", world.gold.items())
    found = world.tune(k=1, out=world.folder / "out")
    complaints = [said_by_model[text] for text in world.held_out() if world.gold[text] == "complaint"]
    assert (found["metric"], found["choice"]["needs_model"]) == ("macro-f1", True)
    assert "is 'complaint', with a recall of" in said(found)
    assert f"it finds {complaints.count('complaint')} of {len(complaints)} rows" in said(found)


@pytest.mark.slow
@pytest.mark.parametrize("by_the_model", [True, False])
def test_a_choice_that_the_held_out_rows_clearly_overrule_does_not_ship(world, by_the_model):
    """Of the model and the classifier, one is good in the race and the other on the held-out rows."""
    world.write(200, telling=True)
    files = api.Files(world.file, "text", "label")
    held_out = sorted(row.query.text for row in load_tasks(files, DataSettings())[0].rows)
    world.needs = 0
    if by_the_model:  # the held-out rows have other labels than their words tell
        world.gold |= {text: LABELS[LABELS.index(world.gold[text]) - 1] for text in held_out}
        write_csv(world.folder / "rows.csv", world.gold.items())
    else:  # the pool's labels are noisy, and the model is right on just those rows
        world.gold |= {
            text: LABELS[at % 3] for at, text in enumerate(world.gold) if text not in held_out and at % 4 == 0
        }
        write_csv(world.folder / "rows.csv", world.gold.items())
        world.gold |= dict.fromkeys(held_out, "red")
    found = world.tune(out=world.folder / "out")
    assert (found["choice"]["needs_model"], found["overruled"]["needs_model"]) == (by_the_model, not by_the_model)
    assert found["score"] > 0.9 and "the held-out rows clearly overrule it" in found["verdict"][1]
    assert "These figures are for planted." in said(found)
    selector = api.Selector.load(world.folder / "out/selector")
    if by_the_model:
        assert selector.prompt(text := min(held_out)) in [
            call.prompt for call in world.server.calls if text in call.prompt
        ]
    else:
        assert (
            fmean(f"{guess.label}ish" in text for text, guess in zip(held_out, selector.predict(held_out), strict=True))
            == found["score"]
        )


def test_a_local_model_s_tuning_is_a_run_that_verifies(tmp_path, brisk_model):
    kshot("tune", *own_files(tmp_path), "--model", brisk_model, "-r", "bm25", "-k", 2, "--out", tmp_path / "out")
    assert "consistent" in kshot("verify", tmp_path / "out").stdout


def test_a_local_model_s_prompt_tokens_leave_out_the_room_for_an_answer(world, brisk_model):
    from transformers import AutoTokenizer

    task = api.Files(world.file, "text", "label", kind="generation")
    settings = {"model": brisk_model, "k": 1, "limit": 5, "max_new_tokens": 12}
    (zero_shot,) = (
        each
        for each in api.tune(task, "bm25", **settings).to_dict()["candidates"]
        if not each["k"] and each["needs_model"]
    )
    encode = AutoTokenizer.from_pretrained(brisk_model).encode
    sizes = [len(encode(f"Input: {text}\nOutput:")) for text in world.gold]
    assert min(sizes) <= zero_shot["prompt_tokens"] <= max(sizes) < min(sizes) + 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "Add a k of 1 or more"),
        ({"tolerance": -1}, "--tolerance is -1"),
        ({"tolerance": float("nan")}, "--tolerance is nan"),
        ({"budget": 5}, "kshot analyze budget"),
        ({"retrievers": "oracle-leak"}, "ceiling"),
        ({"max_requests": 5}, "The limit is too low"),
        ({"limit": 1}, "a larger --limit"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_any_request(world, options, message):
    with pytest.raises(KshotError, match=message):
        world.tune(**options)
    assert not world.server.calls


@pytest.mark.parametrize("name", ["tuning.json", "report.html", "selector/notes.txt"])
def test_the_user_s_files_are_not_replaced(world, name):
    (file := world.folder / "out" / name).parent.mkdir(parents=True)
    file.write_text("mine")
    world.command(fails=True)
    assert file.read_text() == "mine" and not world.server.calls
