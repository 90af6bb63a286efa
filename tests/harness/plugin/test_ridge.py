"""The kernel and the regression, against scikit-learn's."""

from dataclasses import replace
from itertools import islice
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_ridge import KernelRidge as Reference

from kshot import Context
from kshot.plugin import KernelRidge
from kshot.plugin.protocols import LASTING

from planted import Planted, unit

WORDS = ["card", "cards", "Parcel", "late", "not", "größe", "?", "ok"]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join)
rows = st.tuples(texts, st.sets(st.sampled_from("xyz")))


def lexical(pool, queries):
    """The kernel from each row and query to the rows. An n-gram that the pool lacks counts in a query's length."""
    total, both = 0, [*pool, *queries]
    words = {"tokenizer": str.split, "token_pattern": None, "ngram_range": (1, 2)}
    characters = {"analyzer": "char", "ngram_range": (3, 5)}
    for options in (words, words | {"use_idf": False}, characters):
        padded = [f" {text} " for text in both]
        vocabulary = TfidfVectorizer(**options).fit(padded).vocabulary_
        X = (
            TfidfVectorizer(vocabulary=vocabulary, sublinear_tf=True, **options)
            .fit(padded[: len(pool)])
            .transform(padded)
        )
        total += (X @ X[: len(pool)].T).toarray() / 3
    return total


FIXED = Context("t", "", 0, None, ridge="fixed")


def expected(K, k, answers, features, ridge=0.3):
    Y = np.array([[feature in answer for feature in features] for answer in answers], dtype=float)
    mean = Y.mean(axis=0)
    predicted = Reference(alpha=ridge, kernel="precomputed").fit(K, Y - mean).predict(k)
    return (predicted.reshape(len(k), -1) + mean).clip(0, 1)


@settings(max_examples=15)
@given(st.lists(rows, max_size=12), st.lists(texts, min_size=1, max_size=3))
def test_without_an_encoder_it_is_ridge_regression_on_three_cosines(pool, queries):
    inputs, answers = zip(*pool, ("late card", {"x"}), strict=True)
    model, K = KernelRidge(inputs, answers, Context("t", "", 0, None), None), lexical(inputs, queries)
    assert model.features == sorted(set().union(*answers))
    wanted = expected(K[: len(inputs)], K[len(inputs) :], answers, model.features, ridge=0.1)
    np.testing.assert_allclose(model.predict(queries), wanted, atol=1e-5)


@pytest.fixture
def numbers():
    """Thirty rows and three queries with planted embeddings, and the whole kernel."""
    random = np.random.default_rng(0)
    V, inputs = unit(random.standard_normal((33, 4))), [str(at) for at in range(33)]
    K = (lexical(inputs[:30], inputs[30:]) + np.exp(2 * (V @ V[:30].T - 1))) / 2
    return inputs[:30], [["up" if vector[0] > 0 else "down"] for vector in V[:30]], inputs[30:], Planted(V), K


def test_with_fixed_settings_the_embeddings_are_half_of_the_kernel(numbers):
    inputs, answers, queries, models, K = numbers
    predicted = KernelRidge(inputs, answers, replace(models.context(), ridge="fixed")).predict(queries)
    np.testing.assert_allclose(predicted, expected(K[:30], K[30:], answers, ["down", "up"]), atol=1e-5)


def test_with_fixed_settings_in_a_large_pool_each_query_is_fitted_among_its_nearest_rows(numbers, monkeypatch):
    inputs, answers, queries, models, K = numbers
    monkeypatch.setattr("kshot.plugin.ridge._MOST_ROWS_FITTED", 29)
    monkeypatch.setattr("kshot.plugin.kernel._ROWS_AT_ONCE", 16)
    kept = {}
    predicted = KernelRidge(inputs, answers, Context("t", "", 0, models, kept, ridge="fixed"), neighbours=12).predict(
        queries
    )
    for k, p in zip(K[30:], predicted, strict=True):
        near = np.argsort(-k)[:12]
        wanted = expected(K[np.ix_(near, near)], k[None, near], [answers[at] for at in near], ["down", "up"])
        np.testing.assert_allclose(p, wanted[0], atol=1e-5)
    assert not any(array.shape == (30, 30) for array in kept.values())


def test_a_fit_that_the_context_has_kept_is_not_made_again(numbers, monkeypatch):
    inputs, answers, queries, models, _ = numbers
    context = Context("t", "", 0, models, {})
    first = KernelRidge(inputs, answers, context).predict(queries)
    monkeypatch.delattr("kshot.plugin.kernel.TextKernel.among")
    np.testing.assert_array_equal(KernelRidge(inputs, answers, context).predict(queries), first)


@pytest.mark.parametrize("inputs", [["", " "], ["\ud83d", "x"]])
def test_texts_without_words_or_with_half_a_character_get_a_distribution(inputs):
    model = KernelRidge(inputs, [["a"], ["b"]], Context("t", "", 0, None), None)
    np.testing.assert_allclose(model.predict(["", *inputs]).sum(axis=1), 1, atol=1e-6)
    assert model.predict([]).shape == (0, 2)


def test_a_skeleton_is_a_further_part_of_the_kernel():
    inputs, queries, answers = ["late card", "card not ok", "ok ?"], ["ok card"], [["a"], ["b"], ["a"]]

    def lengths(text):
        return [str(len(word)) for word in text.split()]

    marked = [" ".join(["end", *lengths(text), "end"]) for text in [*inputs, *queries]]
    X = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 3), use_idf=False, sublinear_tf=True).fit_transform(
        marked
    )
    K = (lexical(inputs, queries) + (X @ X[:3].T).toarray()) / 2
    predicted = KernelRidge(inputs, answers, FIXED, None, skeleton=lengths).predict(queries)
    np.testing.assert_allclose(predicted, expected(K[:3], K[3:], answers, ["a", "b"]), atol=1e-5)


def planted(count, noise, seed=0):
    """Rows whose label is the sign of their embedding's first number, except for a share `noise` of them."""
    random = np.random.default_rng(seed)
    V = unit(random.standard_normal((count + 3, 4)))
    flipped = random.random(count) < noise
    answers = [["up" if (vector[0] > 0) != flip else "down"] for vector, flip in zip(V, flipped, strict=False)]
    texts = [str(number) for number in range(count + 3)]
    return texts[:count], answers, texts[count:], V


def kernel_of(model, inputs, queries, V):
    mix, rows = model.settings.mix, [int(text) for text in [*inputs, *queries]]
    return mix.lexical * lexical(inputs, queries) + mix.dense * np.exp(2 * (V[rows] @ V[rows[: len(inputs)]].T - 1))


def test_noisy_labels_get_a_larger_ridge_than_clean_ones_and_the_fit_uses_it():
    ridges = []
    for noise in (0, 0.3):
        inputs, answers, queries, V = planted(200, noise)
        model = KernelRidge(inputs, answers, Planted(V).context())
        K = kernel_of(model, inputs, queries, V)
        wanted = expected(K[:200], K[200:], answers, model.features, model.settings.ridge)
        np.testing.assert_allclose(model.predict(queries), wanted, atol=1e-3)
        ridges.append(model.settings.ridge)
    assert ridges[0] < 1 <= ridges[1]


def test_where_the_words_tell_the_label_and_the_embeddings_do_not_the_words_count_for_more():
    inputs, _, _, V = planted(300, 0)
    by_words = KernelRidge(inputs, [[text[:2]] for text in inputs], Planted(V).context())
    by_vectors = KernelRidge(inputs, [[str(vector[0] > 0)] for vector in V[:300]], Planted(V).context())
    assert by_words.settings.mix.lexical > by_vectors.settings.mix.lexical


def test_a_row_that_is_left_out_gets_the_estimate_of_a_fit_without_it_and_its_copies():
    inputs, answers, _, V = planted(15, 0.2)
    inputs, answers = [*inputs, inputs[3]], [*answers, answers[3]]
    model = KernelRidge(inputs, answers, Planted(V).context())
    K, found = kernel_of(model, inputs, [], V), dict(model.left_out(100))
    assert sorted(found) == list(range(16))
    for row, (similarity, p) in found.items():
        rest = [other for other in range(16) if inputs[other] != inputs[row]]
        wanted = expected(
            K[np.ix_(rest, rest)], K[[row]][:, rest], [answers[other] for other in rest], model.features, 0.1
        )
        np.testing.assert_allclose(p, wanted[0], atol=1e-4)
        assert np.flatnonzero(similarity >= 0).tolist() == rest


def test_a_labels_name_and_description_are_rows_even_where_it_has_no_other():
    labels = {"late_parcel": "", "cardBlocked": "", "x1": "reset a password"}
    model = KernelRidge(["it has not come"], [["late_parcel"]], Context("t", "", 0, None), None, labels=labels)
    found = model.predict(["my card is blocked", "reset my password", "parcel late"]).argmax(axis=1)
    assert [model.features[column] for column in found] == ["cardBlocked", "x1", "late_parcel"]
    assert model.Y.shape == (1, 3)


def test_a_few_rows_past_the_largest_fit_hardly_change_its_estimates(monkeypatch):
    inputs, answers, queries, V = planted(200, 0)
    whole = KernelRidge(inputs, answers, Planted(V).context()).predict(queries)
    monkeypatch.setattr("kshot.plugin.ridge._MOST_ROWS_FITTED", 197)
    monkeypatch.setattr("kshot.plugin.kernel._ROWS_AT_ONCE", 64)
    kept = {}
    blended = KernelRidge(inputs, answers, Context("t", "", 0, Planted(V), kept)).predict(queries)
    np.testing.assert_allclose(blended, whole, atol=0.05)
    assert (197, 197) in [array.shape for array in kept.values()]


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 3), st.sets(st.integers(0, 39), max_size=3)), min_size=1, max_size=4))
def test_an_updated_fit_equals_one_that_is_made_anew_with_the_same_settings(changes):
    inputs, answers, queries, V = planted(60, 0.1)
    rows, unused, kept, fits = list(range(40)), iter([*range(40, 50), 5, 5]), {}, {}

    def fitted(kept, fits):
        context = Context("t", "", 0, Planted(V), kept, _fits=fits)
        return KernelRidge([inputs[row] for row in rows], [answers[row] for row in rows], context).predict(queries)

    fitted(kept, fits)
    for added, removed in changes:
        rows = [row for row in rows if row not in removed] + list(islice(unused, added))
        kept = {name: array for name, array in kept.items() if name.startswith(LASTING)}
        anew = fitted(dict(kept), {})
        with patch("scipy.linalg.inv", side_effect=AssertionError("It was fitted anew")):
            np.testing.assert_allclose(fitted(kept, fits), anew, atol=1e-4)
