"""`kshot run` and `kshot inspect`, from files to tables."""

import dataclasses
import gzip
import json
import re
from collections import Counter

import pytest
from scipy.stats import binomtest

import kshot as library
from kshot.models import weights

import tiny
from samples import POOL, ROWS, inspected, kshot, write_csv


@pytest.fixture
def run_model(tiny_model):
    """These tests count tokens, and need each label to be one."""
    return tiny_model


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def report(result):
    return json.loads(result.stdout)


def test_every_number_can_be_recomputed_from_the_rows(run, out, tiny_model):
    found = report(run("-r", "zero-shot", "-r", "bm25", "-k", 3, "--json"))
    plain, right = tiny.PlainLoop(tiny_model), {}
    for result in found["results"]:
        rows = inspected(out, "-r", result["retriever"])
        for row in rows:
            expected = [plain.logprob(row["prompt"], choice) for choice in row["choices"]]
            assert row["logprobs"] == pytest.approx(expected, abs=1e-4)
            assert " " + row["prediction"] == row["choices"][expected.index(max(expected))]
            assert (row["input"], row["gold"]) in ROWS
            demos = [POOL[int(name.removeprefix("pool-")) - 1] for name in row["demos"]]
            shown = "".join(f"Text: {text}\nLabel: {label}\n\n" for text, label in demos)
            assert row["prompt"] == f"{shown}Text: {row['input']}\nLabel:"
        right[result["retriever"]] = [row["prediction"] == row["gold"] for row in rows]
        assert result["score"] == pytest.approx(sum(right[result["retriever"]]) / 6)
        assert (result["n"], result["k"], result["order"], result["metric"]) == (6, 3, "best-last", "accuracy")
    votes = [Counter(reversed(row["demo_targets"])).most_common(1)[0][0] == row["gold"] for row in rows]
    assert [result["vote"] for result in found["results"]] == [None, pytest.approx(sum(votes) / 6)]
    gaps = [ours - theirs for ours, theirs in zip(right["bm25"], right["zero-shot"], strict=True) if ours != theirs]
    [comparison] = found["comparisons"]
    assert (comparison["retriever"], comparison["baseline"]) == ("bm25", "zero-shot")
    assert comparison["difference"] == pytest.approx(sum(gaps) / 6)
    assert comparison["p"] == pytest.approx(binomtest(gaps.count(1), len(gaps)).pvalue if gaps else 1)


def test_the_table_has_intervals_the_vote_and_a_plain_sentence(run):
    table = run("-r", "random", "-r", "bm25", "-k", 1).stdout
    assert re.search(r"bm25 +1 +[\d.]+ \[[\d.]+, [\d.]+\] +100\.0 +[+-][\d.]+ \[", table)
    assert "6 rows are too few to tell bm25 from random" in table
    assert "the vote alone scores at least as well as the model" in table


def test_python_gives_what_the_command_line_does(run, tmp_path, tiny_model):
    expected = report(run("-r", "random", "-r", "bm25", "--seed", 1, "--seed", 2, "--metric", "macro-f1", "--json"))
    files = library.Files(tmp_path / "pool.csv", "text", "label", eval=tmp_path / "rows.csv")
    found = library.evaluate(files, ["random", "bm25"], seeds=[1, 2], model=tiny_model, metrics=["macro-f1"])
    assert found.to_dict() == expected | {"requests": {"computed": 0, "cached": 18}}
    assert {result["metric"] for result in expected["results"]} == {"macro-f1"}
    assert "mean of 2 seeds" in str(found)


def test_more_seeds_of_a_deterministic_retriever_are_no_more_evidence(run):
    once = report(run("-r", "zero-shot", "-r", "bm25", "--json"))
    thrice = report(run("-r", "zero-shot", "-r", "bm25", "--seed", 0, "--seed", 1, "--seed", 2, "--json"))
    assert (thrice["summaries"], thrice["comparisons"]) == (once["summaries"], once["comparisons"])


@pytest.mark.slow
def test_models_and_seeds_share_a_cache_without_mixing(run, out, tmp_path, monkeypatch):
    def logprobs(model, seed):
        run("-r", "random", "-k", 2, "--model", model, "--seed", seed)
        return [value for row in inspected(out) for value in row["logprobs"]]

    folder = tmp_path / "model"  # other weights under the same name
    shared = [logprobs(tiny.save(folder, seed=weights), seed) for weights, seed in [(1, 0), (2, 0), (2, 1)]]
    assert shared[0] != shared[1] != shared[2]
    for seed in (1, 0):
        monkeypatch.setenv("KSHOT_CACHE", str(tmp_path / f"empty{seed}"))
        assert logprobs(folder, seed) == pytest.approx(shared[1 + seed], abs=1e-4)


@pytest.mark.slow
def test_weights_load_once_for_a_grid_and_never_for_a_dry_or_a_cached_run(run, out, monkeypatch):
    loads, load = [], weights.load
    monkeypatch.setattr(weights, "load", lambda *arguments: loads.append(1) or load(*arguments))
    grid = ["-r", "random", "-r", "bm25", "--json"]
    forecast = report(run(*grid, "--dry-run"))
    assert (forecast["to_compute"], forecast["cached"], loads, out.exists()) == (12, 0, [], False)
    assert report(run(*grid))["requests"] == {"computed": 12, "cached": 0}
    assert report(run(*grid))["requests"] == {"computed": 0, "cached": 12}
    assert loads == [1]

    rows, tokenizer = inspected(out), tiny.AutoTokenizer.from_pretrained(tiny.GPT2)
    prompts = [tuple(tokenizer.encode(row["prompt"])) for row in rows]
    assert forecast["tokens"] == len({prompt[: end + 1] for prompt in prompts for end in range(len(prompt))})
    assert forecast["tasks"][0]["prompt"] == rows[6]["prompt"]


def test_no_row_demonstrates_itself_unless_that_is_allowed(run, out):
    result = run("-r", "bm25", "-r", "random", "-k", 2, pool=POOL[2:6], rows=POOL[2:6])
    assert "4 of 4 rows are in the pool too" in result.stderr
    assert {(row["prompt"].count(row["input"]), len(row["demos"])) for row in inspected(out)} == {(1, 2)}
    run("-r", "bm25", "-k", 2, "--allow-overlap", pool=POOL[2:6], rows=POOL[2:6])
    assert {row["prompt"].count(row["input"]) for row in inspected(out)} == {2}


def test_an_input_typed_another_way_is_still_kept_out_and_counted(run, out):
    found = report(run("-r", "bm25", "-k", 8, "--json", rows=[("My  Card was charged twice", "billing"), ROWS[2]]))
    assert found["results"][0]["counts"]["also_in_pool"] == 1
    assert {row["input"][:2]: "pool-1" in row["demos"] for row in inspected(out)} == {"My": False, "th": True}


def test_a_plugin_sees_the_same_whatever_the_evaluation_labels_are(tmp_path, tiny_model):
    class Spy:
        def index(self, pool, context):
            self.seen = [pool, [value for name, value in vars(context).items() if not name.startswith("_")]]

        def select(self, queries, k):
            self.seen.append([dataclasses.asdict(query) for query in queries])
            return [[] for _ in queries]

    spies = Spy(), Spy()
    for spy, rows in zip(spies, (ROWS, [(text, "bug") for text, _ in ROWS]), strict=True):
        files = [write_csv(tmp_path / name, each) for name, each in (("pool.csv", POOL), ("rows.csv", rows))]
        library.dry_run(library.Files(files[0], "text", "label", eval=files[1]), spy, model=tiny_model)
    assert spies[0].seen == spies[1].seen
    assert [query["text"] for query in spies[0].seen[-1]] != [text for text, _ in ROWS]  # which are sorted by label


@pytest.mark.slow
def test_a_pool_smaller_than_k_is_used_whole_with_a_warning(run, out):
    result = run("-r", "sbert", "-r", "bm25", "-r", "random", "-k", 5, "--json", pool=[POOL[0], POOL[3], POOL[6]])
    assert "only 3 rows" in result.stderr
    assert {each["counts"]["mean_demos"] for each in report(result)["results"]} == {3}
    assert {tuple(sorted(row["demos"])) for row in inspected(out)} == {("pool-1", "pool-2", "pool-3")}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["classification", "generation"])
def test_k_of_zero_runs_with_any_retriever(run, out, kind):
    run("-r", "sbert", "-r", "bm25", "-r", "random", "-k", 0, "--kind", kind)
    assert {row["prompt"] for row in inspected(out)} == {f"Text: {text}\nLabel:" for text, _ in ROWS}


def test_dropped_demonstrations_are_reported_and_get_no_vote(run, out):
    assert "6 of 6 prompts lost demonstrations to fit 30 tokens" in run("-r", "bm25", "--max-tokens", 30).stderr
    assert all(row["demo_targets"] == [row["vote"]] for row in inspected(out))


def test_a_query_too_long_is_refused_with_its_line_before_any_inference(run, cache):
    result = run("-r", "bm25", rows=[*ROWS, ("word " * 1100, "bug")], fails=True)
    assert "rows.csv, line 8: Even without demonstrations" in result.stderr
    assert not list(cache.glob("answers*"))


def test_tied_scores_and_a_single_predicted_class_are_warned_of(run, tmp_path):
    flat = tiny.save(tmp_path / "flat", initializer_range=1e-20)
    warnings = run("-r", "bm25", "--model", flat).stderr
    assert "tie in 6 of 6 rows" in warnings
    assert "every prediction is 'billing'" in warnings


@pytest.mark.slow
@pytest.mark.parametrize("scoring", ["sum", "channel", "calibrated", "generation"])
def test_the_scoring_rule_is_named_in_the_result(run, out, tiny_model, scoring):
    assert report(run("-r", "bm25", "-k", 1, "--scoring", scoring, "--json"))["results"][0]["scoring"] == scoring
    row, plain = inspected(out)[0], tiny.PlainLoop(tiny_model)
    if scoring == "generation":
        assert row["output"] == plain.generate(row["prompt"], ["\n"], 10).strip()
    else:
        pairs = zip(row.get("prompts", [row["prompt"]] * 3), row["choices"], strict=True)
        assert row["logprobs"] == pytest.approx([plain.logprob(*pair) for pair in pairs], abs=1e-4)


@pytest.mark.slow
def test_a_chat_model_is_shown_turns(run, out):
    run("-r", "bm25", "-k", 1, "--limit", 1, "--model", name := "HuggingFaceTB/SmolLM2-135M-Instruct")
    [row], plain = inspected(out), tiny.PlainLoop(name)
    assert row["prompt"].endswith(
        f"assistant\n{row['demo_targets'][0]}<|im_end|>\n"
        f"<|im_start|>user\nText: {row['input']}\nLabel:<|im_end|>\n<|im_start|>assistant\n"
    )
    assert row["logprobs"] == pytest.approx([plain.logprob(row["prompt"], each) for each in row["choices"]], abs=1e-4)


def test_inspect_finds_wrong_rows_disputed_rows_and_one_rows_prompt(run, out):
    run("-r", "zero-shot", "-r", "bm25", "-k", 2)
    rows = inspected(out)
    assert inspected(out, "--wrong") == [row for row in rows if row["prediction"] != row["gold"]] != []
    disputed = [pair for pair in zip(rows[:6], rows[6:], strict=True) if pair[0]["prediction"] != pair[1]["prediction"]]
    assert inspected(out, "--disagree") == [row for pair in disputed for row in pair] != []
    assert rows[7]["prompt"] in kshot("inspect", out, "-r", "bm25", "--id", rows[7]["id"]).stdout
    assert "Did you mean bm25" in kshot("inspect", out, "-r", "bm2", fails=True).stderr


def test_users_text_is_neither_markup_nor_terminal_codes(run, out):
    run("-r", "bm25", rows=[("[bold]x[/oops] :smile: \x1b[2J", "bug")])
    for options in ([], ["--prompts"]):
        assert "[bold]x[/oops] :smile: \\x1b[2J" in kshot("inspect", out, *options).stdout


def test_what_a_plugin_prints_stays_out_of_the_json(run, tmp_path):
    (tmp_path / "loud.py").write_text(
        "class Loud:\n    def index(self, pool, context): print('hello')\n"
        "    def select(self, queries, k): return [[0]] * len(queries)\n"
    )
    spec = f"{tmp_path}/loud.py:Loud"
    assert report(run("-r", spec, "--json"))["results"][0]["retriever"] == spec


def test_a_used_folder_keeps_its_records_and_inspect_shows_the_last_command(run, out):
    run("-r", "bm25", "-k", 1)
    run("-r", "bm25", "-k", 2)
    assert [len(row["demos"]) for row in inspected(out)] == [2] * 6
    assert Counter(len(row["demos"]) for row in inspected(out / "custom")) == {1: 6, 2: 6}


def test_results_and_samples_hold_no_text_of_the_data(run, out):
    run("-r", "bm25")
    [folder] = (out / "custom").iterdir()
    shareable = (folder / "result.json").read_text() + gzip.decompress(
        (folder / "samples.jsonl.gz").read_bytes()
    ).decode()
    assert not [text for row in POOL + ROWS for text in row if text in shareable]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("result.json", lambda data: data.replace(b'"format": ', b'"format": 99'), "Upgrade kshot"),
        ("result.json", lambda data: data[:50], "Cannot read"),
        ("samples.jsonl.gz", lambda data: data[:-9], "damaged gzip file"),
        ("samples.jsonl.gz", lambda data: gzip.compress(gzip.decompress(data).split(b"\n", 1)[1]), "disagree"),
    ],
)
def test_a_newer_or_damaged_record_is_refused(run, out, name, change, message):
    run("-r", "bm25")
    [path] = out.rglob(name)
    path.write_bytes(change(path.read_bytes()))
    assert message in kshot("inspect", out, fails=True).stderr


def test_a_disk_that_fills_while_writing_leaves_no_half_record_and_loses_no_answer(run, out, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert "No space left on device. Free some space" in run("-r", "bm25", fails=True).stderr
    assert not [path for path in out.rglob("*") if path.is_file()]
    assert report(run("-r", "bm25", "--json"))["requests"] == {"computed": 0, "cached": 6}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-k", -1], "0 or more"),
        (["--limit", 0], "1 or more"),
        (["-r", "bm25"], "bm25 is given 2 times"),
        (["--seed", 1, "--seed", 1], "seed 1 is given 2 times"),
        (["-t", "trek"], "Did you mean trec"),
        (["--metric", "acuracy"], "Did you mean accuracy"),
        (["--out", "/dev/null/out"], "Cannot write to"),
        (["--chat"], "no chat template"),
    ],
)
def test_a_mistake_gets_its_cause_and_costs_no_inference(run, cache, options, message):
    assert message in run("-r", "bm25", *options, fails=True).stderr
    assert not list(cache.glob("answers*"))


def test_an_unknown_keyword_gets_the_nearest():
    with pytest.raises(library.KshotError, match="Did you mean pool_size"):
        library.evaluate("trec", "bm25", poolsize=5)


def test_a_repeated_k_is_refused_and_another_repeated_option_is_pointed_out(run):
    refused = run("-k", 1, "-k", 4, fails=True)
    assert refused.exit_code == 2
    assert "kshot analyze quantity" in refused.stderr
    overridden = run("-r", "bm25", "--order", "random", "--order", "best-first", "--dry-run")
    assert overridden.exit_code == 0
    assert "--order is given 2 times, and takes one value. The last is used." in overridden.stderr
