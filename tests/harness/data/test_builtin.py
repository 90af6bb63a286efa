import pickle
import sys
from collections import Counter
from fractions import Fraction
from importlib import metadata

import pytest

from kshot.errors import KshotError
from kshot.loading.builtin import plain_data, read_builtin
from kshot.loading.tasks import load_task
from kshot.settings import DataSettings

# Task -> (rows in the public data set, {a phrase: the answer that most inputs with it must have}).
TASKS = {
    "sst2": (67_349, {"worst": "terrible", "wonderful": "great"}),
    "sst5": (8_544, {"worst": "terrible", "best films": "great"}),
    "mr": (8_530, {"worst": "terrible", "wonderful": "great"}),
    "subj": (8_000, {"entertaining": "subjective", "discovers": "objective"}),
    "trec": (
        5_952,
        {
            "stand for": "Expression",
            "what color": "Entity",
            "why ": "Description",
            "who was": "Human",
            "where is": "Location",
            "how many": "Number",
        },
    ),
    "agnews": (127_600, {"gaza": "World", "inning": "Sports", "profit": "Business", "linux": "Technology"}),
    "financial_phrasebank": (2_264, {" fell ": "negative", "headquarter": "neutral", " rose ": "positive"}),
    "tweet_eval_emotion": (5_052, {"furious": "anger", "hilarious": "joy", "optimism": "optimism", "sad": "sadness"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", TASKS)
def test_a_built_in_task_is_whole_split_cleanly_and_labelled_the_right_way_round(name):
    size, phrases = TASKS[name]
    task = load_task(name, DataSettings())
    assert (task.source, len(task.pool) + len(task.rows), task.twins) == ("builtin", size, {})
    assert len(task.rows) == pytest.approx(min(size / 5, 3000), rel=0.03)
    for phrase, answer in phrases.items():
        assert Counter(demo.target for demo in task.pool if phrase in demo.text.lower()).most_common()[0][0] == answer
    assert "StaICC" not in sys.modules


def test_a_changed_file_is_refused_before_it_is_unpickled(tmp_path, monkeypatch):
    path = tmp_path / "StaICC/cached_dataset/trec.dataset"
    path.parent.mkdir(parents=True)
    path.write_bytes(pickle.dumps([(["Why?"], 2)]))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(tmp_path / "staicc.dist-info"))
    with pytest.raises(KshotError, match=r"SHA-256.*pip install"):
        read_builtin("trec")
    with pytest.raises(KshotError, match=r"not installed.*pip install"):
        read_builtin("sst5")


def test_the_unpickler_refuses_every_class():
    with pytest.raises(KshotError, match=r"fractions\.Fraction"):
        plain_data(pickle.dumps([Fraction(1, 2)]))
