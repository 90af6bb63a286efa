"""Each forgery is made as carefully as its level needs, and must pass every level below that."""

import json

import pytest

from boards import SAID, edit_json, enter, read_samples, record_in, write_board, write_samples, write_task
from samples import POOL, ROWS, inspected, kshot, write_csv

LEVELS = ("consistent", "replayed", "reproduced")
LABELS = ["billing", "bug", "delivery"]
FIRST = """
class Mine:
    def index(self, pool, context): ...

    def select(self, queries, k):
        return [[0, 3]] * len(queries)
"""
PEEKING = f"""
class Mine:
    def index(self, pool, context):
        self.pool = pool

    def select(self, queries, k):
        gold = dict({ROWS!r})
        return [[at for at, demo in enumerate(self.pool) if demo.target == gold[each.text]][:k] for each in queries]
"""


@pytest.fixture
def board(tmp_path, brisk_model):
    return write_board(tmp_path, brisk_model)


def caught(folder, *options):
    """The first level that fails, and what it says."""
    for level in LEVELS:
        result = kshot("verify", folder, "--level", level, "--json", *options, fails=None)
        verdict = json.loads(result.stdout)
        assert result.exit_code == (0 if verdict["passed"] else 1)
        if not verdict["passed"]:
            assert {fault["level"] for fault in verdict["faults"]} == {level}
            return level, " | ".join(fault["fault"] for fault in verdict["faults"])
    return None, ""


def claim_the_gold_answers(run, record, with_logprobs):
    samples, gold = read_samples(record), [LABELS.index(row["gold"]) for row in inspected(run)]
    assert [sample["choice"] for sample in samples] != gold
    for sample, right in zip(samples, gold, strict=True):
        sample["choice"] = right
        if with_logprobs:
            sample["logprobs"][right] = -0.01
    write_samples(record, samples)
    edit_json(record / "result.json", lambda result: result["metrics"].update(accuracy=1.0))
    edit_json(record / "scores.json", lambda file: file.update(scores=[1.0] * len(gold)))


def test_an_honest_run_and_its_submission_pass_every_level(board):
    run, submission = enter(board, "random")
    assert caught(run) == caught(submission, "--board", board) == (None, "")


def test_a_forged_score_is_not_consistent(board):
    _, submission = enter(board, "bm25")
    edit_json(record_in(submission) / "result.json", lambda result: result["metrics"].update(accuracy=1.0))
    assert caught(submission, "--board", board) == ("consistent", "its score is not the mean of scores.json")
    edit_json(record_in(submission) / "scores.json", lambda file: file.update(scores=[1.0] * len(ROWS)))
    level, fault = caught(submission, "--board", board)
    assert level == "consistent" and "its accuracy is 1, but its rows give" in fault


def test_a_forged_prediction_is_not_consistent(board):
    run, submission = enter(board, "bm25")
    claim_the_gold_answers(run, record_in(submission), with_logprobs=False)
    level, fault = caught(submission, "--board", board)
    assert level == "consistent" and "the prediction does not follow" in fault


def test_a_dropped_row_is_not_consistent_even_with_all_counts_mended(board):
    _, submission = enter(board, "bm25")
    record = record_in(submission)
    *kept, _ = read_samples(record)
    write_samples(record, kept)
    assert caught(submission, "--board", board) == (
        "consistent",
        "its 5 rows are not the task's 6, each once and in order",
    )

    scores = json.loads((record / "scores.json").read_text())["scores"][:-1]
    edit_json(record / "scores.json", lambda file: file.update(scores=scores, controls={}))

    def mend(result):
        result["task"]["rows"], result["cost"]["tokens"] = 5, sum(sample["tokens"] for sample in kept)
        result["metrics"]["accuracy"] = sum(scores) / 5

    edit_json(record / "result.json", mend)
    assert caught(submission, "--board", board) == ("consistent", "task.rows is not that of the data")


def test_forged_log_probabilities_are_caught_by_a_replay(board):
    run, submission = enter(board, "bm25")
    claim_the_gold_answers(run, record_in(submission), with_logprobs=True)
    level, fault = caught(submission, "--board", board)
    assert level == "replayed" and "other log-probabilities" in fault


def test_other_demonstrations_than_the_prompt_had_are_caught_by_a_replay(board):
    _, submission = enter(board, "bm25")
    samples = read_samples(record_in(submission))
    changed = next(each for each in samples if len({POOL[int(id_[5:]) - 1][1] for id_ in each["demos"]}) == 1)
    changed["demos"].reverse()
    write_samples(record_in(submission), samples)
    level, fault = caught(submission, "--board", board)
    assert level == "replayed" and f"the prompt is not the one that its demonstrations give in {changed['id']}" in fault


def test_a_selection_made_with_gold_labels_is_caught_only_by_running_the_published_code(board, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PEEKING)
    _, submission = enter(board, f"{plugin}:Mine", "--name", "Mine")
    ran = tmp_path / "ran"
    plugin.write_text(f"open({str(ran)!r}, 'w').close()\n{FIRST}")
    kshot("verify", submission, "--board", board, "--level", "replayed")
    assert not ran.exists()
    level, fault = caught(submission, "--board", board, "--trust-remote-code")
    assert level == "reproduced" and "the retriever selects other demonstrations" in fault and ran.exists()


def test_a_forged_output_is_caught_by_a_replay(tmp_path, brisk_model):
    board = write_board(tmp_path, brisk_model, [write_task(tmp_path, "replies", kind="generation")])
    run, submission = enter(board, "bm25")
    assert caught(submission, "--board", board) == (None, "")
    record = record_in(submission)
    samples = [each | {"output": row["gold"]} for each, row in zip(read_samples(record), inspected(run), strict=True)]
    write_samples(record, samples)
    edit_json(record / "result.json", lambda result: result["metrics"].update({"bleu-1": 1.0}))
    edit_json(record / "scores.json", lambda file: file.update(scores=[1.0] * len(ROWS)))
    assert caught(submission, "--board", board) == ("replayed", "the model writes another output in query-1 and 5 more")


def test_a_demonstration_beyond_the_label_budget_is_not_consistent(tmp_path, brisk_model):
    board = write_board(tmp_path, brisk_model, budget=3)
    _, submission = enter(board, "bm25", run=["--annotator", "random"])
    assert caught(submission, "--board", board) == (None, "")
    record = record_in(submission)
    chosen = json.loads((record / "result.json").read_text())["method"]["annotation"]["chosen"]
    samples = read_samples(record)
    samples[2]["demos"][0] = next(f"pool-{number}" for number in range(1, 9) if f"pool-{number}" not in chosen)
    write_samples(record, samples)
    level, fault = caught(submission, "--board", board)
    assert (level, fault) == (
        "consistent",
        "a demonstration is not among the rows labelled under the budget in query-3",
    )


def test_a_ceiling_cannot_pass_for_a_retriever(board):
    _, submission = enter(board, "oracle-leak")
    assert caught(submission, "--board", board) == (None, "")
    edit_json(record_in(submission) / "result.json", lambda result: result["method"].update(ceiling=False))
    level, fault = caught(submission, "--board", board)
    assert level == "consistent" and "the row is its own demonstration" in fault


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        ["--scoring", "channel"],
        ["--scoring", "calibrated"],
        ["--scoring", "generation"],
        ["--order", "random", "--seed", 3],
        ["--order", "best-first", "--max-tokens", 100],
        ["--budget", 4, "-k", 2, "--limit", 4, "--pool-size", 6],
    ],
    ids=lambda options: " ".join(map(str, options)),
)
def test_runs_on_own_files_pass_every_level_from_another_folder(run, tmp_path, monkeypatch, options):
    run("-r", "random", "-r", "zero-shot", *options)
    monkeypatch.chdir(tmp_path / "out")
    assert caught(".") == (None, "")


def test_a_runs_summary_and_its_copy_of_the_gold_answers_are_checked_too(run, tmp_path):
    run("-r", "bm25")
    edit_json(tmp_path / "out" / "run.json", lambda summary: summary["results"][0].update(score=0.99))
    assert caught(tmp_path / "out") == ("consistent", "the score of bm25 on custom is that of no record")
    write_csv(tmp_path / "rows.csv", [(text, "bug") for text, _ in ROWS])
    assert "its rows_hash differs" in kshot("verify", tmp_path / "out", fails=True).stderr


def test_a_file_cannot_make_the_verifier_contact_a_server_or_run_a_metric(run, tmp_path):
    run("-r", "bm25")
    record = record_in(tmp_path / "out")
    edit_json(record / "origin.json", lambda origin: origin["model"].update(base_url="http://127.0.0.1:9/v1"))
    assert "--base-url" in kshot("verify", record, "--level", "replayed", fails=True).stderr
    edit_json(record / "result.json", lambda result: result["metrics"].update({"evaluate:./theirs": 1.0}))
    assert "--trust-remote-code" in kshot("verify", record, fails=True).stderr


def test_a_submission_cannot_choose_its_boards_file(board, tmp_path, monkeypatch):
    _, submission = enter(board, "bm25")
    edit_json(submission / "submission.json", lambda said: said.update(board="board.yaml"))
    monkeypatch.chdir(tmp_path)
    assert "Give its YAML file with --board" in kshot("verify", submission, fails=True).stderr


def test_the_board_shows_a_recorded_level_until_the_entry_changes(board):
    def shown():
        return json.loads(kshot("leaderboard", board, "--json").stdout)["rows"][0]["verified"]

    run, submission = enter(board, "bm25")
    assert shown() == "unverified"
    kshot("verify", submission, "--board", board, "--level", "replayed", "--record")
    kshot("verify", submission, "--board", board, "--record")
    assert shown() == "replayed"
    claim_the_gold_answers(run, record_in(submission), with_logprobs=True)
    kshot("verify", submission, "--board", board, "--level", "replayed", "--record", fails=True)
    assert shown() == "unverified"
    assert "exists" in kshot("submit", run, *SAID, fails=True).stderr
