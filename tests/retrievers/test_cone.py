import pytest

import tiny
from samples import POOL, ROWS, inspected


@pytest.mark.slow
def test_of_the_nearest_those_that_best_predict_the_input_are_kept(run, tmp_path, brisk_model):
    def rows(spec, k):
        run("-r", spec, "-k", k, "--order", "best-first", rows=ROWS[::2])
        return inspected(tmp_path / "out")

    def surprise(row, name):
        return -plain.logprob("Text: {}\nLabel: {}\n\nText:".format(*POOL[int(name[5:]) - 1]), " " + row["input"])

    plain, nearest = tiny.PlainLoop(brisk_model), rows("sbert", 5)
    for row, near in zip(rows("cone:candidates=5", 3), nearest, strict=True):
        assert row["demos"] == sorted(near["demos"], key=lambda name: surprise(row, name))[:3]
