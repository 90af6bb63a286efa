"""BLEU, ROUGE and SARI."""

from math import exp

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.translate.bleu_score import corpus_bleu
from rouge_score.rouge_scorer import RougeScorer

from kshot.data.metric import Outcome
from kshot.stats.scores import score
from kshot.tasks.metrics import load_metrics


def one(name, prediction, *references, source=""):
    return score(load_metrics([name], None)[0], [Outcome(prediction, references, source)])


words = st.lists(st.sampled_from(["up", "Up", "down", "left"]), max_size=10)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(words, st.lists(words, min_size=1, max_size=3)), min_size=1, max_size=6), st.integers(1, 4))
def test_bleu_equals_nltks_corpus_bleu(rows, order):
    outcomes = [Outcome(" ".join(said), tuple(map(" ".join, references)), "") for said, references in rows]
    expected = corpus_bleu([row[1] for row in rows], [row[0] for row in rows], weights=[1 / order] * order)
    assert score(load_metrics([f"bleu-{order}"], None)[0], outcomes) == pytest.approx(expected, abs=1e-12)


def test_bleu_splits_off_clitics_and_the_full_stop_of_every_sentence():
    assert one("bleu-4", "It isn't far. We walk, slowly.", "It is n't far . We walk , slowly .") == 1


def test_bleu_takes_the_shorter_of_two_equally_close_references():
    assert one("bleu-1", "a b c", "a b c d", "a b") == 1
    assert one("bleu-1", "a b c", "a b c d") == pytest.approx(exp(1 - 4 / 3))


english = st.lists(
    st.sampled_from(["Running", "runs", "ponies", "pony", "was", "it's", "3.5", "x_y"])
    | st.text(st.characters(codec="ascii"), max_size=4),
    max_size=8,
).map(" ".join)


@given(english, st.lists(english, min_size=1, max_size=3), st.sampled_from(["1", "2", "l"]))
def test_rouge_equals_stock_rouge_score_on_ascii(prediction, references, kind):
    key = f"rouge{kind.upper()}"
    expected = RougeScorer([key], use_stemmer=True).score_multi(references, prediction)[key].fmeasure
    assert one(f"rouge-{kind}", prediction, *references) == pytest.approx(expected)


def test_rouge_counts_words_bigrams_and_the_longest_common_subsequence():
    said, gold = "dogs bark at night", "at night the old dog barks"
    assert one("rouge-1", said, gold) == pytest.approx(2 * 4 / (4 + 6))
    assert one("rouge-2", said, gold) == pytest.approx(2 * 2 / (3 + 5))
    assert one("rouge-l", said, gold) == pytest.approx(2 * 2 / (4 + 6))


@pytest.mark.parametrize("name", ["rouge-1", "rouge-l", "bleu-1"])
@pytest.mark.parametrize(
    ("said", "gold"),
    [
        ("мы любим читать книги", "мы любим писать книги"),
        ("मुझे किताब पसंद है", "मुझे चाय पसंद है"),
        ("我爱喝茶", "我爱喝水"),
        ("il a été là", "il a ôté là"),
    ],
)
def test_three_words_in_four_match_in_any_script(name, said, gold):
    assert one(name, said, gold) == pytest.approx(3 / 4)


def test_rouge_warns_of_answers_that_it_cannot_read(caplog):
    assert one("rouge-1", "++", "++") == 0
    assert "no letters or digits" in caplog.text


@pytest.mark.parametrize(
    ("prediction", "expected"),
    [
        ("About 95 you now get in .", 0.2683),
        ("About 95 species are now agreed .", 0.5890),
        ("About 95 species are currently agreed .", 0.5072),
    ],
)
def test_sari_gives_its_authors_values_for_their_example(prediction, expected):
    """The example in SARI.py of github.com/cocoxu/simplification (Xu et al., 2016)."""
    references = [
        "About 95 species are currently known .",
        "About 95 species are now accepted .",
        "95 species are now accepted .",
    ]
    source = "About 95 species are currently accepted ."
    assert one("sari", prediction, *references, source=source) == pytest.approx(expected, abs=5e-5)


def test_sari_gives_nothing_for_deleting_or_adding_when_there_is_nothing_to_do():
    assert one("sari", "A b c d", "a b c d", source="a B c d") == pytest.approx(1 / 3)
