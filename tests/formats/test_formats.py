"""What users have stored must open for ever. `1/` to `4/` have a file of each format at that version, or at
the newest below it. `earlier-defaults/` has what two releases stored under defaults that have changed since. Never
write them again.

Their rows are model-written. They were answered by a model with random weights or, on a server, by a script.
"""

import json
import shutil
from pathlib import Path

import pytest

import kshot
from kshot.results.storage import read_run

TRAINED, FITTED = "insquad-gc:checkpoint=checkpoint", "fitted:encoder=none"
both = pytest.mark.parametrize("version", [1, 2])
second = pytest.mark.parametrize("version", [2])
third = pytest.mark.parametrize("version", [3])
fourth = pytest.mark.parametrize("version", [4])


@pytest.fixture
def version():
    return 1


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch, version):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / str(version), tmp_path / "stored"))


@both
def test_a_run_opens_and_is_consistent_with_its_task_file():
    first = kshot.inspect("run", retrievers="bm25")[0]
    assert (first["input"], first["gold"], len(first["logprobs"])) == ("it arrived at another address", "delivery", 3)
    verdict = kshot.verify("run")
    assert (verdict.records, verdict.faults) == (2, [])


@pytest.mark.slow
def test_a_task_and_a_checkpoint_give_the_prompts_that_they_gave(brisk_model):
    kshot.evaluate("task.yaml", TRAINED, model=brisk_model, budget=6, k=2, order="best-first", out="again")
    then, now = (kshot.inspect(folder, retrievers=TRAINED) for folder in ("run", "again"))
    assert [row["prompt"] for row in now] == [row["prompt"] for row in then]


@second
def test_a_task_without_a_header_gives_the_prompts_and_units_that_it_gave(brisk_model):
    asked = {"k": 2, "system": "Route the ticket.", "list_labels": True}
    kshot.evaluate("task.yaml", "bm25", model=brisk_model, out="again", **asked)
    then, now = (kshot.inspect(folder, retrievers="bm25") for folder in ("run", "again"))
    assert [row["prompt"] for row in now] == [row["prompt"] for row in then]
    assert "the 6 rows count as 4" in kshot.report("run", "run.html").read_text()  # one pair: 6² / (2² + 4)


@pytest.mark.slow
@both
def test_a_selector_gives_the_prompts_of_its_run_and_the_run_still_exports(version, brisk_model):
    retriever = {1: TRAINED, 2: FITTED}[version]
    shutil.copytree(brisk_model, "model")
    rows = kshot.inspect("run", retrievers=retriever)
    for selector in (kshot.Selector.load("selector"), kshot.export("run", retriever=retriever, out="again")):
        assert [selector.prompt(row["input"]) for row in rows] == [row["prompt"] for row in rows]


@second
def test_a_board_opens_with_a_submission_of_several_draws():
    (row,) = kshot.leaderboard("board.yaml").to_dict()["rows"]
    drawn = [json.loads(path.read_text())["metrics"]["accuracy"] for path in Path("results").rglob("result.json")]
    assert (row["tasks"], row["verified"]) == ({"tickets": pytest.approx(sum(drawn) / 3)}, "reproduced")
    assert kshot.verify("results/board/bm25", board="board.yaml").passed


@second
def test_a_tuning_opens_with_its_verdict_its_records_and_its_selector():
    assert "Ship no language model" in kshot.report("tuning", "tuning.html").read_text()
    assert kshot.verify("tuning").passed
    assert kshot.Selector.load("tuning/selector").predict(["where is my parcel"])[0].label == "delivery"
    Path("tuning/tuning.json").write_text(json.dumps({"format": 1000}))
    with pytest.raises(kshot.KshotError, match=r"format 1000.*Upgrade kshot"):
        kshot.report("tuning", "newer.html")


def test_a_board_opens_with_its_submission_and_the_level_that_was_recorded():
    (row,) = kshot.leaderboard("board.yaml").to_dict()["rows"]
    assert (row["name"], row["tasks"], row["verified"]) == ("BM25", {"tickets": 0.5}, "reproduced")
    assert kshot.verify("results/board/bm25", board="board.yaml").passed


@third
def test_a_served_run_opens_with_its_near_copies_and_the_model_that_answered():
    assert (kshot.verify("run").records, kshot.verify("run").faults) == (2, [])
    result = read_run(Path("run"))[0].result
    assert (result.task.near_copies, result.protocol.answered_by) == (18, "router-2026-12")
    rows, selector = kshot.inspect("run", retrievers="bm25"), kshot.export("run", retriever="bm25")
    assert [selector.prompt(row["input"]) for row in rows] == [row["prompt"] for row in rows]


@third
def test_a_changed_selector_sends_the_request_that_it_sent_and_keeps_its_changes():
    selector = kshot.Selector.load("selector")
    request = selector.request("why was I charged")
    assert [turn["content"] for turn in request["messages"]] == [
        "Answer with exactly one of these labels:\n- billing\n- bug\n- delivery\n\n"
        "Input: I am still being charged every month\nOutput:",
        "billing",
        "Input: I was charged for a plan that I cancelled\nOutput:",
        "billing",
        "Input: why was I charged\nOutput:",
    ]
    assert (request["max_completion_tokens"], request["response_format"]["type"]) == (35, "json_schema")
    assert selector.predict(["where is my parcel"]) == [("delivery", 1)]
    with pytest.raises(kshot.KshotError, match=r"1 row\(s\) were added to it, and 1 removed"):
        kshot.export("run", "selector", retriever="bm25")


@third
def test_a_board_whose_labels_are_listed_and_a_tuning_with_its_usage_open():
    assert kshot.leaderboard("board.yaml").to_dict()["rows"][0]["verified"] == "reproduced"
    assert kshot.verify("results/board/bm25", board="board.yaml").passed
    assert "These figures are for router" in kshot.report("tuning", "tuning.html").read_text()
    assert kshot.verify("tuning").passed
    assert kshot.Selector.load("tuning/selector").predict(["a wrong invoice"])[0].label == "billing"


@fourth
def test_a_run_and_a_submission_open_with_their_abstaining_label_and_chosen_settings():
    assert kshot.verify("run").passed and kshot.verify("results/board/fitted", board="board.yaml").passed
    assert read_run(Path("run"))[0].result.method.ridge == "chosen"
    rows, selector = kshot.inspect("run"), kshot.export("run")
    assert [selector.prompt(row["input"]) for row in rows] == [row["prompt"] for row in rows]
    assert "- bug: something is broken" in selector.messages("hello")[0]["content"]
    assert kshot.leaderboard("board.yaml").to_dict()["rows"][0]["tasks"] == {"tickets": 0.3}


@fourth
def test_a_tuning_of_two_models_opens_with_its_cascade_and_a_run_of_that_still_compares():
    assert "Ship a cascade" in kshot.report("tuning", "tuning.html").read_text() and kshot.verify("tuning").passed
    pipeline = kshot.Selector.load("tuning/selector").recipe.pipeline
    assert (pipeline.model.name, pipeline.threshold) == ("large", 0.4445)
    assert kshot.compare("selector-run", "selector-run").to_dict()["comparisons"][0]["rows"] == 10


@fourth
def test_a_selector_answers_with_the_encoder_that_it_holds():
    selector = kshot.Selector.load("selector")
    assert selector.examples("the page is blank") == [
        ("Only two of the three items were in the package", "delivery"),
        ("The price at checkout was higher than on the product page", "billing"),
    ]
    assert selector.predict(["the page is blank"]) == [("bug", pytest.approx(0.48, abs=1e-3))]


@fourth
def test_a_selector_of_conversations_sends_the_calls_and_tools_that_it_sent():
    assert kshot.verify("calls").passed
    request = kshot.Selector.load("calls-selector").request([{"role": "user", "content": "Oslo please"}])
    shown = ["where is my parcel", "Where to?", "Rome", None, "Done.", "Oslo please"]
    assert [turn["content"] for turn in request["messages"]] == shown
    assert request["messages"][3]["tool_calls"][0]["function"] == {"name": "track", "arguments": '{"city": "Rome"}'}
    assert request["tools"][0]["function"]["description"] == "Finds a parcel"


@pytest.mark.parametrize("version", ["earlier-defaults/0.1.0"])
def test_korean_words_stay_whole_in_a_selector_and_its_run_says_why_it_cannot_be_repeated(brisk_model):
    """Today's BM25 would choose the other row, by its first noun."""
    prompt = "Text: 요금이 비싸요\nLabel: pay\n\nText: 택배를 기다립니다\nLabel:"
    kshot.Selector.load("selector").save("again")
    assert [kshot.Selector.load(name).prompt("택배를 기다립니다") for name in ("selector", "again")] == [prompt] * 2

    shutil.copytree(brisk_model, "model")
    assert kshot.verify("run").passed
    assert "kshot has changed since 0.1.0; repeat the run" in str(kshot.verify("run", "reproduced"))
    with pytest.raises(kshot.KshotError, match=r"kshot or the model's tokenizer has changed since.*Repeat the run"):
        kshot.export("run")


@pytest.mark.parametrize("version", ["earlier-defaults/0.2.0"])
def test_a_run_keeps_its_split_with_near_copies_its_decimal_times_and_its_unlisted_labels(brisk_model):
    shutil.copytree(brisk_model, "model")
    assert kshot.verify("run", "reproduced").passed
    shown = "".join(
        f"Text: my card was charged twice for the same order (ticket {n})\nLabel: billing\n\n" for n in (1, 0)
    )
    for selector in (kshot.Selector.load("selector"), kshot.export("run")):
        assert selector.prompt("why was I charged") == shown + "Text: why was I charged\nLabel:"


OPENERS = {
    "task.yaml": lambda: kshot.dry_run("task.yaml", "bm25"),
    "board.yaml": lambda: kshot.leaderboard("board.yaml"),
    "run/run.json": lambda: kshot.inspect("run"),
    "run/tickets/bm25*/result.json": lambda: kshot.inspect("run"),
    "checkpoint/manifest.json": lambda: kshot.Selector.fit([("a", "b")], TRAINED),
    "selector/selector.json": lambda: kshot.Selector.load("selector"),
    "results/board/bm25/submission.json": lambda: kshot.leaderboard("board.yaml"),
    "results/board/bm25/*/*/scores.json": lambda: kshot.leaderboard("board.yaml"),
    "results/board/verified.json": lambda: kshot.leaderboard("board.yaml"),
}


@pytest.mark.parametrize("pattern", OPENERS)
def test_a_file_from_a_newer_kshot_is_refused_with_the_remedy(pattern):
    (path,) = Path().glob(pattern)
    path.write_text(json.dumps({"format": 1000, "unheard_of": []}))
    with pytest.raises(kshot.KshotError, match=r"format 1000.*Upgrade kshot"):
        OPENERS[pattern]()
