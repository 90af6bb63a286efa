"""What a run says of the demonstrations that were chosen."""

import pytest

import kshot


def files(tmp_path, pool, rows):
    for name, lines in (("pool", pool), ("rows", rows)):
        (tmp_path / f"{name}.csv").write_text("\n".join(["text,label", *lines]), encoding="utf-8")
    return kshot.Files(tmp_path / "pool.csv", "text", "label", eval=tmp_path / "rows.csv", kind="classification")


@pytest.mark.parametrize("copies", [1, 5])
def test_demonstrations_that_repeat_each_other_are_counted(tmp_path, brisk_model, caplog, copies):
    pool = ["late parcel,ship"] * copies + ["lost box,ship", "wrong bill,pay", "card refused,pay"]
    kshot.evaluate(files(tmp_path, pool, ["my parcel is late,ship"]), "bm25", model=brisk_model, k=4)
    assert ("repeat another" in caplog.text) == ("3 of 4 demonstrations repeat" in caplog.text) == (copies == 5)
