from types import SimpleNamespace

import pytest

from kshot.checkpoints.manifest import CheckpointFacts, TrainingData
from kshot.results.exposure import exposure, trained_on_corpus
from kshot.results.records import MethodFacts


def result(task, trained_on, rows_seen=0):
    data = [TrainingData(name=n, family=f, corpus=c, source="local", rows=1, hash="") for n, f, c in trained_on]
    checkpoints = [CheckpointFacts(method="udr", weights_hash="", trained_on=data, rows_seen=rows_seen)] if data else []
    method = MethodFacts(retriever="udr", options={}, encoders={}, checkpoints=checkpoints)
    return SimpleNamespace(method=method, task=SimpleNamespace(name=task[0], family=task[1], corpus=task[2]))


SST5, OWN = ("sst5", "sentiment", "rotten-tomatoes"), ("custom",) * 3


@pytest.mark.parametrize(
    ("task", "trained_on", "rows_seen", "expected"),
    [
        (SST5, [SST5], 0, "seen"),
        (("yelp", "sentiment", "yelp"), [SST5], 0, "related"),
        (("quotes", "style", "rotten-tomatoes"), [SST5], 0, "related"),
        (("subj", "subjectivity", "subj"), [SST5], 3, "related"),
        (("trec", "topic", "trec"), [SST5], 0, "unseen"),
        (SST5, [], 0, "unknown"),
        (OWN, [SST5], 0, "unseen"),
        (OWN, [OWN], 0, "unknown"),
        (OWN, [OWN], 1, "seen"),
    ],
)
def test_the_manifest_decides(task, trained_on, rows_seen, expected):
    assert exposure(result(task, trained_on, rows_seen)) == expected


@pytest.mark.parametrize(
    ("task", "trained_on", "expected"),
    [
        (SST5, [SST5], True),
        (("quotes", "style", "rotten-tomatoes"), [SST5], True),
        (("yelp", "sentiment", "yelp"), [SST5], False),
        (SST5, [], False),
        (OWN, [OWN], False),
    ],
)
def test_a_shared_corpus_counts_as_trained_on_and_a_shared_family_does_not(task, trained_on, expected):
    assert trained_on_corpus(result(task, trained_on)) is expected
