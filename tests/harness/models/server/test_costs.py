"""Tokens, prices and caps. The server counts a word as a token, and the expected sums are taken from its calls."""

import pytest

import kshot
from kshot.models.meter import CapReached, amount

from loopback import saying, text

PRICES = {"input_price": 2000, "output_price": 10_000}


@pytest.fixture(autouse=True)
def _two_words(server):
    server.respond = saying(lambda _: "Label: bug")


def words(server):
    return sum(len(call.prompt.split()) for call in server.calls)


def spent(server):
    return words(server) * 0.002 + len(server.calls) * 2 * 0.01


def test_a_run_shows_the_servers_count_and_a_rerun_is_free_but_shows_the_same_price_of_a_query(server, evaluate):
    first, again = evaluate(**PRICES), evaluate(**PRICES).to_dict()
    bill = {"input_tokens": words(server), "output_tokens": 12, "estimated": False, "cost": spent(server)}
    assert first.to_dict()["usage"] == pytest.approx(bill | {"requests": 6})
    assert again["usage"]["cost"] == 0
    assert again["summaries"][0]["query_cost"] == pytest.approx(
        {
            **{"input_tokens": words(server) / 6, "output_tokens": 2, "estimated": False},
            **{"total": spent(server), "per_1000_queries": spent(server) / 6 * 1000},
        }
    )
    assert f" {spent(server) / 6 * 1000:.2f}" in str(first)
    assert "~" not in str(first)


def test_tokens_that_the_server_did_not_count_are_marked(server, evaluate):
    server.respond = lambda _: text("bug")
    report = evaluate()
    assert report.to_dict()["summaries"][0]["query_cost"]["estimated"]
    assert "~: a high estimate" in str(report)


def test_a_leaderboard_shows_the_servers_count_or_marks_its_estimate(server, evaluate, tmp_path):
    evaluate()
    (row,) = kshot.leaderboard(runs=tmp_path / "out").to_dict()["rows"]
    assert row["prompt_tokens"] == pytest.approx(words(server) / 6)
    server.respond = lambda _: text("bug")
    evaluate(system="Uncounted.")
    assert "~ marks a high estimate" in kshot.leaderboard(runs=tmp_path / "out").to_markdown()


def test_a_dry_run_asks_nothing_and_is_not_below_the_cost(server, evaluate):
    before = evaluate(with_=kshot.dry_run, **PRICES)
    assert not server.calls
    evaluate(**PRICES)
    assert before.cost >= spent(server)
    after = evaluate(with_=kshot.dry_run, **PRICES)
    assert (after.cost, after.methods[0].per_1000_queries) == pytest.approx((0, spent(server) / 6 * 1000))


def test_a_cap_on_requests_stops_a_run_and_a_higher_one_lets_it_go_on(server, evaluate, tmp_path):
    with pytest.raises(CapReached, match=r"4 request\(s\) were computed, and at least 2 are still missing"):
        evaluate(max_requests=4, concurrency=8)
    assert (len(server.calls), (tmp_path / "out" / "run.json").exists()) == (4, False)
    assert evaluate(max_requests=6).to_dict()["requests"] == {"computed": 2, "cached": 4}


@pytest.mark.parametrize("hidden", [0, 1000])
def test_a_cap_on_spend_is_not_passed_though_the_server_adds_tokens_of_its_own(server, evaluate, hidden):
    def respond(call):
        reply = saying(lambda _: "Label: bug")(call)
        reply.body["usage"]["prompt_tokens"] += hidden
        return reply

    server.respond, cap = respond, 7 if hidden else 0.8
    with pytest.raises(CapReached, match="--max-spend"):
        evaluate(max_spend=cap, concurrency=8, **PRICES)
    assert 0 < spent(server) + len(server.calls) * hidden * 0.002 <= cap
    evaluate(max_spend=100, **PRICES)
    assert len(server.calls) == 6


@pytest.mark.slow
def test_one_cap_holds_for_all_the_models_of_an_analysis(server, evaluate):
    with pytest.raises(CapReached):
        evaluate(with_=lambda *a, **options: kshot.analyze("transfer", *a, **options), model=["m", "n"], max_requests=8)
    assert [call.body["model"] for call in server.calls] == ["m"] * 6 + ["n"] * 2


@pytest.mark.parametrize(
    ("money", "shown"), [(0, "0.00"), (1234.5, "1,234.50"), (0.25, "0.250"), (1.2e-5, "0.0000120")]
)
def test_a_small_amount_is_not_rounded_to_nothing(money, shown):
    assert amount(money) == shown
