from statistics import fmean

import pytest

import kshot

from samples import ROWS, write_csv


def test_tasks_are_grouped_by_the_manifest_and_generation_is_kept_apart(
    analyze, task, out, tmp_path, brisk_model, tiny_encoder
):
    options = {"model": brisk_model, "encoder": tiny_encoder, "mining": False, "steps": 1, "candidates": 2}
    kshot.train("udr", task("seen"), out=tmp_path / "udr", **options)
    fewer = {"files": {"train": "train.csv", "test": write_csv(tmp_path / "fewer.csv", ROWS[:4])}}
    written = {"kind": "generation", "labels": [], "decoding": {"max_new_tokens": 2}, "metrics": ["rouge-l"]}
    tasks = task("far"), task("seen"), task("kin", family="seen"), task("new", sources=fewer), task("free", **written)
    udr = f"udr:checkpoint={tmp_path}/udr"
    found = analyze("unseen", *(word for path in tasks for word in ("-t", path)), "-r", "bm25", "-r", udr, "-k", 2)
    assert [(group["exposure"], group["kind"], group["tasks"]) for group in found["groups"]] == [
        ("seen", "classification", ["seen"]),
        ("related", "classification", ["kin"]),
        ("unseen", "classification", ["far", "new"]),
        ("unseen", "generation", ["free"]),
    ]
    scores = {(row["task"], row["retriever"]): row["score"] for row in found["results"]}
    for group in found["groups"]:
        assert (group["retriever"], group["baseline"]) == (udr, "bm25")
        assert group["score"] == pytest.approx(fmean(scores[name, udr] for name in group["tasks"]))
        assert group["difference"] == pytest.approx(
            fmean(scores[name, udr] - scores[name, "bm25"] for name in group["tasks"])
        )
    assert str(tmp_path) not in (out / "report.md").read_text()


def test_without_a_manifest_the_group_is_unknown(analyze, out):
    found = analyze("unseen", "-r", "random", "-r", "bm25", "-k", 2)
    assert [(group["retriever"], group["exposure"]) for group in found["groups"]] == [("bm25", "unknown")]
    assert "says nothing about new tasks" in (out / "report.md").read_text()
