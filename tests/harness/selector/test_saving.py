"""Nothing that was saved is lost, to a rerun or to a second writer; and a selector answers what it was told."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import kshot
from kshot import KshotError, Selector

from samples import POOL, write_csv

EDITS = {
    "add": lambda selector: selector.add([("where is my refund", "billing")]),
    "remove": lambda selector: selector.remove(["pool-1"]),
}


def texts(folder):
    return [demo.text for demo in Selector.load(folder).pool]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_selector_is_replaced_by_no_export_tuning_or_stranger(exported, tmp_path, server, edit):
    selector, folder = exported(), tmp_path / "selector"
    kshot.export(tmp_path / "run", folder)  # as yet there is nothing to lose
    EDITS[edit](selector)
    selector.save(folder)
    files = kshot.Files(tmp_path / "pool.csv", "text", "label")
    for replace in (
        lambda: kshot.export(tmp_path / "run", folder),
        lambda: kshot.tune(files, model="m", base_url=server.url, chat=True, out=tmp_path),
        lambda: Selector.fit(POOL).save(folder),
    ):
        with pytest.raises(KshotError, match="changes that would be lost"):
            replace()
    assert texts(folder) == [demo.text for demo in selector.pool] and not server.calls


@pytest.mark.parametrize("twin", [Selector.load, None, pickle], ids=["loaded", "copied", "pickled"])
def test_the_second_of_two_writers_is_refused_until_it_loads_again(tmp_path, twin):
    folder = tmp_path / "selector"
    Selector.fit(POOL).save(folder)
    first = Selector.load(folder)
    second = pickle.loads(pickle.dumps(first)) if twin is pickle else twin(folder) if twin else copy.copy(first)
    first.add([("first", "bug")])
    first.save(folder)
    second.add([("second", "bug")])
    with pytest.raises(KshotError, match="Another program has saved"):
        second.save(folder)
    first.remove([first.pool[-1].id, "pool-1"])
    first.save(folder)
    assert texts(folder) == [text for text, _ in POOL[1:]]


def test_every_save_that_succeeds_among_many_writers_is_kept(tmp_path):
    folder = tmp_path / "selector"
    Selector.fit(POOL).save(folder)

    def write(number):
        selector = Selector.load(folder)
        selector.add([(f"row {number}", "bug")])
        try:
            selector.save(folder)
        except KshotError:
            return None
        return f"row {number}"

    with ThreadPoolExecutor(4) as threads:
        saved = set(threads.map(write, range(16))) - {None}
    assert saved and set(texts(folder)[len(POOL) :]) == saved


@pytest.mark.parametrize("k", [1, 8])
def test_the_pool_s_own_inputs_get_the_pool_s_answers(tmp_path, brisk_model, k):
    pool = write_csv(tmp_path / "pool.csv", POOL)
    kshot.evaluate(kshot.Files(pool, "text", "label", eval=pool), "bm25", model=brisk_model, k=k, out=tmp_path / "run")
    assert all(row["prompt"].count(row["input"]) == 1 for row in kshot.inspect(tmp_path / "run"))
    selector = kshot.export(tmp_path / "run")
    assert [guess.label for guess in selector.predict([text for text, _ in POOL])] == [label for _, label in POOL]
    assert all(selector.select([text])[0][0].text == text for text, _ in POOL)
