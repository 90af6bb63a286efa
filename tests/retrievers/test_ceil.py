"""CEIL: its loss against plain loops, and its training from an EPR checkpoint."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import kshot
from kshot.checkpoints.trained import Trained
from kshot.plugin import Passage
from kshot.retrievers.ceil.loss import margin_loss, set_scores

import trainable


def unit(random, *shape):
    vectors = random.standard_normal(shape)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def log_determinant(query, members, tau):
    """Of the paper's conditional kernel, built as the paper writes it."""
    r = np.exp((1 + members @ query) / 2 / (2 * tau))
    return np.linalg.slogdet(r[:, None] * ((1 + members @ members.T) / 2 + 1e-4 * np.eye(len(r))) * r)[1]


@given(st.integers(0, 1000), st.integers(1, 4), st.sampled_from([0.05, 0.1, 1]))
def test_a_sets_score_is_the_log_determinant_of_the_conditional_kernel(seed, size, tau):
    random = np.random.default_rng(seed)
    queries, sets = unit(random, 2, 8), unit(random, 2, 3, size, 8)
    expected = [[log_determinant(query, each, tau) for each in own] for query, own in zip(queries, sets, strict=True)]
    np.testing.assert_allclose(set_scores(torch.tensor(queries), torch.tensor(sets), tau), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([4, 2, 0], 0),  # scaled to 1, 1/2, 0: the gaps pass the margins of 1/3 and 2/3
        ([0, 2, 4], (1 / 3 + 1 / 2) + (2 / 3 + 1)),
        ([14, 10, 13], (0 + (1 / 3 + 3 / 4)) / 2 + (2 / 3 - 1 / 4)),
        ([5, 5, 5], 1 / 3 + 2 / 3),
    ],
)
def test_the_margin_grows_with_the_distance_in_rank(scores, expected):
    assert margin_loss(torch.tensor([scores], dtype=torch.float64)).item() == pytest.approx(expected)


@pytest.mark.slow
def test_it_goes_on_from_epr_moves_the_querys_tower_alone_and_picks_greedily(tmp_path, brisk_model, tiny_encoder):
    files, epr, out = trainable.files(tmp_path), tmp_path / "epr", tmp_path / "ceil"
    kshot.train("epr", files, out=epr, model=brisk_model, encoder=tiny_encoder, candidates=3, dev_rows=0)
    options = {"start_from": epr, "model": brisk_model, "sets": 3, "set_size": 2, "dev_rows": 4, "epochs": 12}
    assert kshot.train("ceil", files, dry_run=True, **options).to_compute == 24 * 3
    training = kshot.train("ceil", files, out=out, learning_rate=3e-3, **options)
    losses = trainable.losses(out)
    assert sum(losses[-5:]) < sum(losses[:5])
    before, after = trainable.weights(epr), trainable.weights(out)
    assert {name.split(".")[0] for name in after if (after[name] != before[name]).any()} == {"custom/query"}

    pool = [(row["text"], row["label"]) for row in trainable.rows(12, seed=1)]
    towers = Trained("ceil", str(out), None)
    vectors = towers.encode("custom/demo", [Passage(text, f"\t{label}") for text, label in pool]).astype(float)
    (query,) = towers.encode("custom/query", [Passage("old river")])
    chosen = []
    for _ in range(3):
        rest = itertools.filterfalse(chosen.__contains__, range(len(pool)))
        chosen.append(max(rest, key=lambda row: log_determinant(query, vectors[[*chosen, row]], 0.05)))
    (selected,) = kshot.Selector.fit(pool, training.retriever, k=3).select(["old river"])
    assert {demo.text for demo in selected} == {pool[row][0] for row in chosen}
    assert kshot.check(training.retriever).passed


def test_it_refuses_towers_of_another_kind_and_too_few_rows(tmp_path, brisk_model, tiny_encoder):
    files, options = trainable.files(tmp_path), {"model": brisk_model, "encoder": tiny_encoder}
    kshot.train("udr", files, out=tmp_path / "udr", steps=1, mining=False, **options)
    with pytest.raises(kshot.KshotError, match="has no tower custom/query, only query, demo"):
        kshot.train("ceil", files, out=tmp_path / "out", start_from=tmp_path / "udr", **options)
    with pytest.raises(kshot.KshotError, match="do not make 5 different sets of 4"):
        kshot.train("ceil", files, out=tmp_path / "out", rows=5, **options)
