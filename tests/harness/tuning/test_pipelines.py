"""What `kshot tune` chooses beside the retriever: cascades, models, system prompts and long prompts."""

import csv
import json
import random
import re
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import pytest
import yaml

import kshot as api
from kshot import KshotError, Selector
from kshot.tuning.grid import Point, Space

from loopback import Loopback, error, saying
from samples import kshot, wordy, write_csv
from world import LABELS, World

PRICES = {"input_price": 1, "output_price": 4}


@pytest.fixture
def world(tmp_path, server):
    return World(tmp_path, server)


@pytest.fixture
def second():
    with closing(Loopback()) as server:
        yield server


def some_telling(world, count, share):
    """The words of only a share of the rows give their label away."""
    world.write(count, telling=True)
    draw = random.Random(1)
    world.gold = {
        text if draw.random() < share else text.rsplit(" ", 2)[0]: label for text, label in world.gold.items()
    }
    write_csv(world.folder / "rows.csv", world.gold.items())


@pytest.mark.slow
def test_a_cascade_asks_the_model_only_where_the_classifier_is_unsure_and_its_selector_does_the_same(world):
    some_telling(world, 600, 0.75)
    found, out = world.tune(k=2, out=world.folder / "out", **PRICES), world.folder / "out"
    choice = found["choice"]
    assert 0 < choice["threshold"] < 1 and 0.2 < choice["share_asked"] < 0.55 and found["score"] > 0.97
    assert found["verdict"][0].startswith("Ship a cascade") and "The next step down is" in " ".join(found["verdict"])
    whole = next(point for point in found["measured"] if point["k"] == 2 and point["threshold"] is None)
    assert found["cost_per_1000_queries"] == pytest.approx(choice["share_asked"] * whole["cost_per_1000_queries"])
    for cheaper, dearer in pairwise(found["frontier"]):
        assert (
            cheaper["cost_per_1000_queries"] < dearer["cost_per_1000_queries"] and cheaper["score"] <= dearer["score"]
        )
    assert "the frontier" in (out / "report.html").read_text()

    texts, measured, world.server.calls = sorted(world.held_out()), {call.prompt for call in world.server.calls}, []
    answers = Selector.load(out / "selector").answer(texts, base_url=world.server.url)
    assert (
        fmean(answer.label == world.gold[text] for text, answer in zip(texts, answers, strict=True)) == found["score"]
    )
    assert fmean(answer.asked for answer in answers) == choice["share_asked"] == len(world.server.calls) / len(texts)
    assert all(answer.asked == (answer.confidence < choice["threshold"]) for answer in answers)
    assert {call.prompt for call in world.server.calls} <= measured
    with pytest.raises(KshotError, match="Give --base-url"):
        Selector.load(out / "selector").answer(texts[:1])


@pytest.mark.slow
@pytest.mark.parametrize("small_is_enough", [True, False])
def test_each_model_has_its_own_address_key_and_prices(world, second, monkeypatch, small_is_enough):
    second.respond = saying(lambda call: world.reply(call) if small_is_enough else "red")
    for variable in ("BIG_KEY", "KSHOT_API_KEY"):
        monkeypatch.setenv(variable, f"secret of {variable}")
    models = [
        {
            "model": "big",
            "base-url": world.server.url,
            "key-variable": "BIG_KEY",
            "input-price": 10,
            "output-price": 10,
        },
        {"model": "small", "base_url": second.url, "input_price": 1, "output_price": 1},
    ]
    (file := world.folder / "models.yaml").write_text(yaml.dump(models))
    files = ["--pool", world.file, "--input", "text", "--target", "label", "--out", world.folder / "out", "--json"]
    found = json.loads(kshot("tune", *files, "--models", file, "--scoring", "generation", "-r", "bm25").stdout)
    assert (found["choice"]["model"], found["choice"]["k"]) == ("small" if small_is_enough else "big", 2)
    assert {(call.body["model"], call.authorization) for call in world.server.calls} == {
        ("big", "Bearer secret of BIG_KEY")
    }
    assert {(call.body["model"], call.authorization) for call in second.calls} == {("small", None)}
    paid = sum(
        price * (len(call.prompt.split()) + 1)
        for price, server in ((10, world.server), (1, second))
        for call in server.calls
    )
    assert found["usage"]["cost"] == pytest.approx(paid / 1e6)
    assert Selector.load(world.folder / "out/selector").request("x")["model"] == found["choice"]["model"]
    assert not any(b"secret" in path.read_bytes() for path in (world.folder / "out").rglob("*") if path.is_file())


@pytest.mark.slow
def test_system_prompts_race_and_the_better_one_ships(world):
    world.server.respond = saying(lambda call: world.reply(call) if call.prompt.startswith("Be careful.") else "red")
    (file := world.folder / "system.txt").write_text("Be careful.\r\n", encoding="utf-8-sig")
    found = json.loads(world.command("--system", "", "--system", "Guess.", "--system-file", file, "--json").stdout)
    assert (found["choice"]["system"], found["score"]) == ("Be careful.", 1)
    assert Selector.load(world.folder / "out/selector").prompt("x").startswith("Be careful.")


def test_a_tuning_measures_two_system_prompts_that_tie_and_tells_their_rows_apart(world):
    world.command("--system", "Be brief.", "--system", "Be kind.")
    rows = api.inspect(world.folder / "out", retrievers="bm25", ids="query-1")
    assert {row["setup"]: row["prompt"].splitlines()[0] for row in rows} == {
        "system prompt 1, k=2": "Be brief.",
        "system prompt 2, k=2": "Be kind.",
    }
    assert "bm25 (system prompt 2, k=2)" in (world.folder / "out/report.html").read_text()
    # Only zero-shot is ever wrong, and it has a k of its own.
    disputed = {row["input"] for row in api.inspect(world.folder / "out", disagree=True)}
    assert disputed == {text for text, label in world.gold.items() if label != "red"}


def test_a_run_compares_models_on_the_same_rows(world):
    world.server.respond = saying(lambda call: world.reply(call) if call.body["model"] == "good" else "red")
    out, files = world.folder / "out", api.Files(world.file, "text", "label")
    report = api.evaluate(files, "bm25", **world.settings | {"model": ["bad", "good"]}, k=2, out=out)
    found, not_red = report.to_dict(), fmean(world.gold[text] != "red" for text in world.held_out())
    assert [(row["model"], row["score"]) for row in found["results"]] == [
        ("bad", pytest.approx(1 - not_red)),
        ("good", 1),
    ]
    (gain,) = found["comparisons"]
    assert (gain["setup"], gain["baseline_setup"], gain["difference"]) == ("good", "bad", pytest.approx(not_red))
    assert gain["p"] < 0.01 and "bm25 (good)" in str(report)
    assert "bm25 (good) scores 100.0" in api.report(out, world.folder / "page.html").read_text()
    assert api.verify(out).passed and api.export(out, model="good").request("x")["model"] == "good"
    assert {(row["setup"], row["input"], row["prediction"]) for row in api.inspect(out, disagree=True)} == {
        answer
        for text in world.held_out()
        if world.gold[text] != "red"
        for answer in (("bad", text, "red"), ("good", text, world.gold[text]))
    }
    assert re.search(r"bm25 +good ", kshot("inspect", out, "--limit", 0).stdout)
    assert "setup: bad" in kshot("inspect", out, "--id", "query-1").stdout


@pytest.mark.slow
def test_reasoning_counts_so_a_demonstration_that_shortens_it_is_cheaper_than_none(world):
    world.needs = 0

    def respond(call):
        reply, thought = saying(world.reply)(call), 60 if world.texts(call)[1:] else 600
        reply.body["usage"] |= {
            "completion_tokens": thought + 1,
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
        return reply

    world.server.respond = respond
    assert world.tune(**PRICES)["choice"]["k"] == 1
    assert world.tune(**PRICES, reasoning_price=0)["choice"]["k"] == 0


def caching(world, usage_of):
    """The server has seen any start of a prompt that an earlier prompt had."""
    seen = set()

    def respond(call):
        reply, start = saying(world.reply)(call), call.prompt.rpartition("\n\n")[0]
        reply.body["usage"] |= usage_of(len(start.split()), start in seen)
        seen.add(start)
        return reply

    world.server.respond = respond


@pytest.mark.slow
def test_a_long_fixed_prompt_ships_where_the_servers_cache_makes_it_cheap(world):
    world.write(400)
    world.needs = 16
    caching(world, lambda tokens, seen: {"prompt_tokens_details": {"cached_tokens": tokens * seen}})
    found = world.tune(k=(), **PRICES, cached_price=0.1, limit=100)
    assert found["choice"]["retriever"] == "fixed" and found["choice"]["k"] in (16, 64)
    assert found["cost_per_1000_queries"] < 0.3 * found["tokens_per_query"] / 1000
    assert any(each["k"] == 64 and each["rows"] for each in found["candidates"])


@pytest.mark.slow
def test_a_long_prompt_that_the_server_refuses_is_left_out(world):
    answer = world.server.respond
    too_long = error(400, "This model's maximum context length is 300 tokens.")
    world.server.respond = lambda call: too_long if len(world.texts(call)) > 20 else answer(call)
    found = world.tune(k=())
    assert [each["fate"] for each in found["candidates"] if each["k"] == 64] == ["too long"] and found["score"] == 1


def test_writes_to_the_servers_cache_count_against_the_limit_on_spend(world):
    caching(world, lambda tokens, seen: {"cache_creation_input_tokens": tokens})
    with pytest.raises(KshotError, match="--max-spend"):
        api.evaluate(
            api.Files(world.file, "text", "label"),
            "bm25",
            **world.settings,
            input_price=1000,
            output_price=0,
            max_spend=1,
        )
    starts = [len(call.prompt.rpartition("\n\n")[0].split()) for call in world.server.calls]
    assert 0.5 < (sum(len(call.prompt.split()) for call in world.server.calls) + 0.25 * sum(starts)) / 1000 <= 1


@pytest.mark.slow
def test_a_candidate_that_is_too_slow_does_not_ship_and_its_times_are_kept_with_its_answers(world):
    world.needs = 0

    def reply(call):
        time.sleep(0.6 * (call.body["model"] == "slow"))
        return world.reply(call)

    world.server.respond = saying(reply)
    models = [{"model": "slow", **PRICES}, {"model": "fast", "input_price": 50, "output_price": 50}]
    options = {"model": None, "models": models, "k": 1, "limit": 20, "concurrency": 32}
    assert world.tune(**options)["choice"]["model"] == "slow"
    found = world.tune(**options, max_latency=0.55)
    slow = [each for each in found["candidates"] if each["model"] == "slow"]
    assert found["choice"]["model"] == "fast" and {each["fate"] for each in slow} == {"too slow"}
    assert all(each["latency"]["median"] >= 0.6 for each in slow)


@pytest.mark.slow
def test_a_small_file_is_cross_validated_and_ships_whole(world):
    found, out = world.tune(out=world.folder / "out"), world.folder / "out"
    assert found["rows"] | {"pool": 100, "held_out": 100, "cross_validated": True} == found["rows"]
    assert (found["choice"]["k"], found["score"]) == (2, 1) and "By cross-validation on 100 rows" in found["verdict"][1]
    assert not any(query in shown for *shown, query in map(world.texts, world.server.calls))
    assert {demo.text for demo in Selector.load(out / "selector").pool} == set(world.gold)
    assert found["requests"] == {"computed": len(world.server.calls), "cached": 0}
    assert api.verify(out).passed


@pytest.mark.slow
def test_a_step_is_between_two_pipelines_even_if_the_folds_choose_others(world):
    """A cheaper cascade is just outside the tolerance. The folds that hold its mistakes choose it, and suffer them."""
    some_telling(world, 120, 0.7)
    world.needs = 1
    found = world.tune(k=1, tolerance=7)
    (own,) = (point["score"] for point in found["frontier"] if point["gain"] is None)
    assert found["score"] < 0.98 and own == 119 / 120
    assert "There is no step up: nothing that costs more gains a point or more." in found["verdict"]


@pytest.mark.slow
def test_a_cascade_of_a_small_file_asks_about_as_often_as_was_measured(world):
    """A weak classifier's confidences lie closer together than the calibrations of two folds do."""
    rows = list(csv.reader((Path(__file__).parents[3] / "examples/tickets.csv").read_text().splitlines()))[1:]
    gold, out = dict(rows), world.folder / "out"
    world.server.respond = saying(lambda call: gold[max(gold, key=call.prompt.rfind)])
    files = api.Files(write_csv(world.folder / "few.csv", rows[::2]), "text", "label")
    choice = api.tune(files, "bm25", k=1, tolerance=35, out=out, **world.settings).to_dict()["choice"]
    answers = Selector.load(out / "selector").answer([text for text, _ in rows[1::2]], base_url=world.server.url)
    assert 0.25 < choice["share_asked"] < 0.75
    assert fmean(answer.asked for answer in answers) == pytest.approx(choice["share_asked"], abs=0.2)


@pytest.mark.slow
def test_cross_validation_takes_the_luck_of_the_choice_out_of_its_score(world):
    """Every candidate guesses, so the best of them is ahead by chance alone."""
    world.server.respond = saying(lambda call: random.Random(call.prompt).choice(LABELS))
    found = world.tune(tolerance=0)
    luckiest = max(each["score"] for each in found["candidates"] if each["rows"] == 100)
    assert found["score"] < luckiest and found["low"] < 1 / 3 < found["high"]


def test_a_shortlist_has_only_the_labels_that_are_shown(world):
    labels = [f"label{number}" for number in range(20)]
    rows = [(f"{label}ish {text}", label) for label, text in zip(labels * 5, wordy(100, words=1), strict=True)]
    files = api.Files(write_csv(world.folder / "many.csv", rows), "text", "label", kind="classification")
    world.server.respond = saying(lambda call: "label0")
    api.evaluate(
        files, "bm25", **world.settings | {"chat": True}, k=3, shortlist=True, limit=5, out=world.folder / "out"
    )
    for call in world.server.calls:
        shown = {turn["content"] for turn in call.body["messages"] if turn["role"] == "assistant"}
        schema = call.body["response_format"]["json_schema"]["schema"]
        assert set(re.findall(r"(?m)^- (.*)", call.prompt)) == shown == set(schema["properties"]["label"]["enum"])
    assert api.verify(world.folder / "out").passed


def test_the_search_starts_with_a_few_points_and_a_points_neighbours_differ_in_one_choice():
    from kshot.evaluation.setups import setups_of
    from kshot.loading.tasks import load_task
    from kshot.settings import DataSettings

    setups = setups_of({"model": ["a", "b"], "system": ["", "x"]})
    space = Space(
        load_task("trec", DataSettings(limit=1)),
        ["zero-shot", "bm25", "random", "fixed", "mixed"],
        [],
        setups,
        [False] * 2,
    )
    assert len(space.points) == 4 * (1 + 5 + 5 + 7 + 2) and len(space.starters()) == 6 + 2 * 3
    assert {(point.model, point.system) for point in space.starters()} == {(0, 0), (1, 0), (0, 1)}
    assert set(space.neighbours(Point("bm25", 4, model=1))) == {
        *(Point("bm25", k, model=1) for k in (1, 2, 8, 16)),
        *(Point(name, 4, model=1) for name in ("random", "fixed")),
        *(Point("bm25", 4), Point("bm25", 4, model=1, system=1)),
    }


def test_mixed_prompts_share_their_start_and_end_with_the_nearest_rows(world):
    selector, (first, second, *_) = Selector.fit(world.gold.items(), "mixed:retrieved=2", k=10), world.gold
    ours, theirs = (selector.examples(text) for text in (first, second))
    assert ours[:8] == theirs[:8] and (ours[-1][0], theirs[-1][0]) == (first, second) and len(set(ours)) == 10


@pytest.mark.slow
def test_a_local_models_selector_answers_as_its_run_did(world, brisk_model):
    api.evaluate(api.Files(world.file, "text", "label"), "bm25", model=brisk_model, k=2, out=world.folder / "out")
    api.export(world.folder / "out", world.folder / "selector")
    rows = api.inspect(world.folder / "out")
    answers = Selector.load(world.folder / "selector").answer([row["input"] for row in rows])
    assert [(answer.label, answer.asked) for answer in answers] == [(row["prediction"], True) for row in rows]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": [{"model": "b", "price": 1}]}, "model 1: Unknown key 'price'"),
        ({"models": [{"model": "b", "trust_remote_code": True}]}, "Unknown key"),
        ({"models": [{"model": "b", "chat": "no"}]}, "`chat` has a value of the wrong kind"),
        ({"models": [{"chat": True}]}, "it has no name"),
        ({"models": [{"model": "b", **PRICES}]}, "Only some of the models have prices"),
        ({"model": ["a", "a"]}, "given twice"),
        ({"key_variable": "sk-123"}, "not the key"),
        ({"max_latency": 0}, "--max-latency is 0"),
        ({"cached_price": 1}, "needs the other prices"),
    ],
)
def test_a_mistake_in_the_models_is_refused_before_any_request(world, options, message):
    with pytest.raises(KshotError, match=message):
        world.tune(**options)
    assert not world.server.calls
