"""All answers are model-written."""

import re

import pytest

import kshot
from kshot.data.metric import Outcome
from kshot.errors import KshotError
from kshot.stats.scores import score
from kshot.tasks.metrics import load_metrics

from loopback import Loopback, saying


@pytest.fixture
def server():
    """A judge that replies with the answer that it is shown."""
    server = Loopback()
    server.respond = saying(lambda call: re.search(r"<answer>\n(.*)\n</answer>", call.prompt, re.DOTALL)[1])
    yield server
    server.close()


@pytest.fixture
def judge(server, tmp_path):
    return lambda options="": load_metrics(f"judge:model=echo,base-url={server.url}{options}", tmp_path)[0]


def rows(*said):
    return [Outcome(each, ("Oslo", "Christiania"), f"Capital {number}?") for number, each in enumerate(said)]


def test_the_judge_sees_the_rubric_the_input_and_every_reference(judge, server, tmp_path):
    (tmp_path / "rubric.txt").write_text("Old names {count} too,\nif spelt right.")
    assert judge(",rubric=rubric.txt").scores(rows("yes")) == [1]
    (call,) = server.calls
    assert call.path.endswith("/chat/completions")
    assert all(part in call.prompt for part in ("Old names {count} too,\nif", "Capital 0?", "Oslo", "Christiania"))


def test_grades_are_worth_equal_steps(judge):
    metric = judge(",rubric=Rate it, kindly.,grades=1/2/3/4/5")
    assert metric.scores(rows("1", "2", "**5**", "4.")) == [0, 0.25, 1, 0.75]
    assert (metric.binary, judge().binary) == (False, True)


def test_each_answer_is_graded_once_and_then_comes_from_the_cache(judge, server):
    outcomes = rows("yes", "No.", "Yes", "")
    assert score(judge(), outcomes * 2) == score(judge(), outcomes) == 0.5
    assert len(server.calls) == 3
    judge(",rubric=Be strict.").scores(outcomes)
    assert len(server.calls) == 6


def test_a_reply_without_a_grade_counts_as_the_mean_aloud_and_many_end_the_run(judge, caplog):
    assert judge().scores(rows("yes", "hard to say", "no")) == [1, 0.5, 0]
    assert "1 of its 3 replies name no grade, such as 'hard to say'" in caplog.text
    with pytest.raises(KshotError, match="10 of its 10 replies name no grade"):
        judge().scores(rows(*["hard to say"] * 10))


def test_the_judge_has_its_own_key_and_its_address_is_not_recorded(judge, server, monkeypatch):
    monkeypatch.setenv("KSHOT_API_KEY", "key-of-the-run")
    judge().scores(rows("yes"))
    monkeypatch.setenv("KSHOT_JUDGE_API_KEY", "key-of-the-judge")
    (metric := judge()).scores(rows("no"))
    assert [call.authorization for call in server.calls] == [None, "Bearer key-of-the-judge"]
    assert (metric.name, metric.facts["model"]) == ("judge", "echo")
    assert "127.0.0.1" not in str(metric.facts)


def test_a_local_judge_gives_the_grade_that_it_finds_likeliest(tiny_model):
    prompt = (
        "Grade the answer below by this rubric.\n\nIs it right?\n\nReply with only cat, dog or the.\n\n"
        "<input>\nQ\n</input>\n<reference>\nR\n</reference>\n<answer>\nA\n</answer>\nGrade:"
    )
    (logprobs,) = kshot.load_model(tiny_model).score([(prompt, [" cat", " dog", " the"])])
    (metric,) = load_metrics(f"judge:model={tiny_model},rubric=Is it right?,grades=cat/dog/the", None)
    assert metric.scores([Outcome("A", ("R",), "Q")]) == [logprobs.index(max(logprobs)) / 2]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("judge", "judge:model=NAME"),
        ("judge:modle=m", "Did you mean model"),
        ("judge:model=m,rubric=rubirc.txt", r"rubirc\.txt does not exist"),
        ("judge:model=m,rubric= ", "rubric is empty"),
        ("judge:model=m,grades=1-5", "as in 1/2/3/4/5"),
        ("judge:model=m,chat=no", "true or false"),
        ("judge:model=m,base-url=localhost", "not an http"),
    ],
)
def test_a_mistake_is_refused_on_loading(spec, message):
    with pytest.raises(KshotError, match=message):
        load_metrics(spec, None)
