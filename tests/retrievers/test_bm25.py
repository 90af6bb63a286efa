from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

from kshot import Demo, Query
from kshot.retrievers.bm25 import BM25, words

documents = st.lists(st.sampled_from("abcdef"), min_size=1, max_size=8)


def indexed(texts, **options):
    retriever = BM25(**options)
    retriever.index([Demo("", text, "") for text in texts], None)
    return retriever


@given(st.lists(documents, min_size=1, max_size=12), documents)
def test_okapi_equals_rank_bm25(pool, query):
    scores = indexed([" ".join(each) for each in pool], variant="okapi").scores(" ".join(query))
    assert scores == pytest.approx(BM25Okapi(pool).get_scores(query), abs=1e-12)


def test_the_default_follows_lucenes_formula():
    # "cat" is in 1 row of 3, twice; that row has 3 words and the mean is 2.
    expected = log(1 + 2.5 / 1.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 3 / 2))
    assert indexed(["Cat, cat nap", "a dog", "fish"]).scores("CAT?") == pytest.approx([expected, 0, 0])


def test_a_term_in_most_rows_still_ranks_them_first_and_ties_go_to_the_lowest_position():
    retriever = indexed(["dog", "cat", "bird", "cat", "cat"])
    assert retriever.select([Query("", "cat"), Query("", "unknown")], 4) == [[1, 3, 4, 0], [0, 1, 2, 3]]


def test_a_pool_without_words_is_taken_in_order():
    assert indexed(["?", "!", "…"]).select([Query("", "cat")], 5) == [[0, 1, 2]]


def test_words_are_found_in_any_script():
    assert words("Größe Привет नमस्ते 我爱cats") == ["größe", "привет", "नमस्ते", "我", "爱", "cats"]


@pytest.mark.parametrize(
    ("row", "query"), [("환불을 원해요", "환불이 언제"), ("책을 샀어요", "책이"), ("iPhone을", "iphone은")]
)
def test_a_korean_noun_is_found_with_another_particle_unless_words_are_kept_whole(row, query):
    pool = [Demo("", "날씨가 좋네요", ""), Demo("", row, "")]
    for retriever, found in ((BM25(), [[1]]), (BM25(korean="words"), [[0]])):
        retriever.index(pool)
        assert retriever.select([Query("", query)], 1) == found
