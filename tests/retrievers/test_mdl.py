from itertools import permutations

import pytest
from scipy.special import softmax
from scipy.stats import entropy

import tiny
from samples import POOL, ROWS, inspected


@pytest.mark.slow
def test_the_subset_of_lowest_entropy_is_kept_and_one_subset_is_the_nearest(run, tmp_path, brisk_model):
    def uncertainty(row, names):
        shown = "".join("Text: {}\nLabel: {}\n\n".format(*POOL[int(name[5:]) - 1]) for name in names)
        prompt = f"{shown}Text: {row['input']}\nLabel:"
        return entropy(softmax([plain.logprob(prompt, choice) for choice in row["choices"]]))

    plain, out = tiny.PlainLoop(brisk_model), tmp_path / "out"
    run("-r", "sbert", "-k", 3, rows=ROWS[::2])
    nearest = [row["demos"] for row in inspected(out)]
    every_pair = "mdl:candidates=3,subsets=60"  # enough draws to meet all six
    run("-r", every_pair, "-r", "mdl:subsets=1", "-k", 2, "--scoring", "sum", rows=ROWS[::2])
    for row, near in zip(inspected(out, "-r", every_pair), nearest, strict=True):
        assert tuple(row["demos"]) == min(permutations(near, 2), key=lambda names: uncertainty(row, names))
    assert [row["demos"] for row in inspected(out, "-r", "mdl:subsets=1")] == [near[1:] for near in nearest]


def test_generation_and_bad_options_are_refused(run):
    assert "custom is a generation task" in run("-r", "mdl", "--kind", "generation", fails=True).stderr
    assert "subsets" in run("-r", "mdl:subsets=0", fails=True).stderr
