"""Adding, correcting and removing a selector's rows."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot import Demo, Selector

from samples import POOL, ROWS

TWICE = POOL[0][0]
steps = st.lists(st.one_of(st.sampled_from(POOL + ROWS), st.integers(0, 20)), max_size=8)


def reloaded(selector, folder):
    selector.save(folder / "again")
    return Selector.load(folder / "again")


@pytest.mark.slow
@given(steps)
def test_after_any_changes_it_ranks_as_one_fitted_on_the_rows_that_are_left_and_no_id_recurs(changes):
    selector, rows = Selector.fit(POOL), list(POOL)
    seen = [demo.id for demo in selector.pool]
    for change in changes:
        if isinstance(change, tuple):
            selector.add([change])
            rows.append(change)
            seen.append(selector.pool[-1].id)
        elif len(rows) > 1:
            selector.remove([selector.pool[change % len(rows)].id])
            del rows[change % len(rows)]
    asked = ["the invoice for my parcel", "an error"]
    assert [selector.prompt(text) for text in asked] == [Selector.fit(rows).prompt(text) for text in asked]
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(("retriever", "overlap"), [("bm25", False), ("bm25", True), ("random", False)])
def test_a_correction_is_shown_to_its_own_input_at_once_and_alone(exported, tmp_path, retriever, overlap):
    selector = exported(retriever, allow_overlap=overlap)
    selector.add([(TWICE, "bug")])
    selector.add([(TWICE.upper(), "delivery")])
    for each in (selector, reloaded(selector, tmp_path)):
        [demos] = each.select([TWICE])
        assert (len(demos), demos[0].target) == (3, "delivery")
        assert TWICE not in [demo.text for demo in demos]
        assert each.prompt(TWICE).endswith(f"{TWICE.upper()}\nLabel: delivery\n\nText: {TWICE}\nLabel:")


def test_removing_a_correction_undoes_it(exported):
    selector = exported()
    before = selector.prompt(TWICE)
    selector.add([(TWICE, "bug")])
    selector.remove([selector.pool[-1].id])
    assert selector.prompt(TWICE) == before and before.count(TWICE) == 2


def test_in_a_fitted_selector_a_correction_goes_before_the_row_that_it_corrects():
    selector = Selector.fit(POOL)
    selector.add([(TWICE, "bug")])
    assert selector.examples(TWICE, k=1) == [(TWICE, "bug")]
    selector.remove(["pool-1"])
    selector.add([Demo("pool-1", TWICE, "delivery")])
    assert selector.examples(TWICE, k=1) == [(TWICE, "delivery")]


def test_a_new_label_has_one_spelling_and_goes_with_its_last_row(exported, tmp_path, caplog):
    selector = exported()
    selector.add([("reset my password", "Account"), ("change my password", "account ")])
    assert caplog.text.count("'Account' is a new label") == 1
    selector = reloaded(selector, tmp_path)
    assert [demo.target for demo in selector.select(["password"], k=2)[0]] == ["Account"] * 2
    assert {demo.choices for demo in selector.pool} == {("billing", "bug", "delivery", "Account")}
    selector.remove(demo.id for demo in selector.pool if demo.target in ("Account", "bug"))
    assert {demo.choices for demo in selector.pool} == {("billing", "bug", "delivery")}


@pytest.mark.parametrize(("kind", "warnings"), [("classification", ["'Bug'"]), ("generation", [])])
def test_a_fitted_selector_names_a_new_label_too(caplog, kind, warnings):
    Selector.fit(POOL, kind=kind).add([("a", "billing"), ("b", "Bug"), ("c", "Bug")])
    assert [each.split()[0] for each in caplog.messages if "is a new label" in each] == warnings


def test_nothing_of_a_removed_row_is_saved(tiny_encoder, tmp_path):
    selector = Selector.fit(POOL, f"sbert:encoder={tiny_encoder}")
    selector.remove(["pool-8"])
    selector.save(tmp_path / "cut")
    Selector.fit(POOL[:7], f"sbert:encoder={tiny_encoder}").save(tmp_path / "short")
    cut, short = (json.loads((tmp_path / name / "selector.json").read_text())["files"] for name in ("cut", "short"))
    assert [name for name in cut if cut[name] != short[name]] == ["recipe.json"]  # which has the row's id
    assert POOL[7][0] not in next(tmp_path.glob("cut/*/recipe.json")).read_text()
