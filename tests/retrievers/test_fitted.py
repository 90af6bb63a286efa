from random import Random
from statistics import fmean

import pytest

import kshot
from kshot import Context, Demo, KshotError, Query
from kshot.loading.tasks import load_task
from kshot.plugin import KernelRidge, offline_context
from kshot.retrievers.bm25 import BM25
from kshot.retrievers.fitted import Fitted
from kshot.settings import DataSettings

NO_MODELS = Context("t", "", 0, None)


def shown(retriever, pool, texts, k):
    retriever.index(pool, NO_MODELS)
    lists = retriever.select([Query("", text, pool[0].choices) for text in texts], k)
    return [[pool[at].target for at in chosen] for chosen in lists]


@pytest.fixture(scope="module")
def trec():
    """A pool, and development rows that are cut from the task's pool too."""
    rows = load_task("trec", DataSettings(pool_size=600, limit=1)).pool
    return rows[:500], rows[500:]


@pytest.mark.slow
def test_its_first_row_has_the_querys_label_far_more_often_than_bm25s(trec):
    pool, held = trec

    def hits(retriever):
        lists = shown(retriever, pool, [row.text for row in held], 1)
        return fmean(labels == [row.target] for labels, row in zip(lists, held, strict=True))

    assert hits(Fitted("none")) > hits(BM25()) + 0.1


def test_plausible_shows_more_labels_and_so_the_right_one_more_often_but_still_the_likeliest_first(trec):
    pool, held = trec
    one, few = (shown(Fitted("none", show), pool, [row.text for row in held], 4) for show in ("likeliest", "plausible"))
    assert fmean(len(set(labels)) for labels in one) < 1.5 < 2 < fmean(len(set(labels)) for labels in few)
    found = [sum(row.target in labels for labels, row in zip(lists, held, strict=True)) for lists in (one, few)]
    assert found[1] > found[0] + 5
    assert fmean(a[0] == b[0] for a, b in zip(one, few, strict=True)) > 0.9


def test_in_generation_two_rows_show_the_two_halves_of_an_answer_that_none_has_whole():
    verbs = {"count the": "COUNT a b", "list the": "LIST c d", "sum the": "SUM e f"}
    tables = {"rivers": "river g h", "cities": "city i j", "lakes": "lake k l"}
    pairs = [(f"{verb} {table}", f"{verbs[verb]} {tables[table]}") for verb in verbs for table in tables]
    (answers,) = shown(Fitted("none"), [Demo("", *pair) for pair in pairs[1:]], [pairs[0][0]], 2)
    assert "COUNT" in " ".join(answers) and "river" in " ".join(answers)


@pytest.mark.parametrize(
    ("choices", "targets", "reason"),
    [
        ([("x", "y"), ("x", "z"), ("w", "y")], "xxy", "options of its own"),
        ([("x", "y", "z")] * 3, "xzy", "too small to learn from"),
        ([()] * 3, "xzy", "too small to learn from"),
    ],
)
def test_with_nothing_to_learn_it_ranks_by_similarity_and_says_so(choices, targets, reason, caplog):
    pool = [Demo("", *row) for row in zip(["red wine", "old shoes", "red shoes"], targets, choices, strict=True)]
    retriever = Fitted("none")
    retriever.index(pool, NO_MODELS)
    assert retriever.select([Query("", "red shoes, old")], 3) == [[2, 1, 0]]
    assert reason in caplog.text


def test_a_mistyped_option_is_refused():
    with pytest.raises(KshotError, match="Did you mean plausible"):
        Fitted(show="plausable")


def test_in_generation_the_answers_shape_counts_for_more_than_a_value_that_the_query_gives():
    names = ["ann", "bob", "cy", "dee", "eve"]
    pool = [Demo("", f"call {name}", f"call({name})") for name in names]
    pool += [Demo("", f"text {name} at {hour}", f"at({hour}, send({name}))") for hour, name in enumerate(names)]
    pool += [Demo("", "call mary jane", "call(mary jane)")]
    assert shown(BM25(), pool, ["text mary jane at 9"], 1) == [["call(mary jane)"]]
    assert shown(Fitted("none"), pool, ["text mary jane at 9"], 1)[0][0].startswith("at(")


def test_with_several_labels_a_row_the_labels_are_learnt_one_by_one():
    rows = [("so glad", "joy"), ("glad today", "joy"), ("thanks pal", "thanks"), ("many thanks", "thanks")]
    rows += [("ugh", "anger"), ("ugh no", "anger"), ("ugh pal today", "anger"), ("cheers, great", "thanks, joy")]
    retriever = Fitted("none")
    retriever.index([Demo("", *row) for row in rows], Context("t", "", 0, None, answers="set"))
    assert 7 in retriever.select([Query("", "so glad, many thanks")], 2)[0]


@pytest.mark.slow
def test_it_learns_nothing_from_a_querys_own_row(tmp_path, brisk_model):
    """The labels are random, so only a leak could beat the chance of one in four."""
    random = Random(0)
    lines = [f"{random.randbytes(6).hex()},{random.choice('abcd')}" for _ in range(120)]
    (file := tmp_path / "rows.csv").write_text("\n".join(["text,label", *lines]))

    def vote(**options):
        task = kshot.Files(file, "text", "label", eval=file)
        report = kshot.evaluate(task, "fitted:encoder=none", model=brisk_model, k=1, **options)
        return report.to_dict()["results"][0]["vote"]

    assert vote() < 0.4 and vote(allow_overlap=True) == 1


def test_its_selector_loads_without_fitting_again(trec, tmp_path, monkeypatch):
    pool, held = trec
    fitted = kshot.Selector.fit([(demo.text, demo.target) for demo in pool[:100]], "fitted:encoder=none")
    fitted.save(tmp_path / "selector")
    monkeypatch.delattr(KernelRidge, "_regularised")
    texts = [row.text for row in held[:10]]
    assert kshot.Selector.load(tmp_path / "selector").select(texts) == fitted.select(texts)


def test_with_a_few_labelled_rows_it_shows_the_nearest_whatever_their_labels(trec):
    pool, held = trec
    queries, few = [Query("", row.text, row.choices) for row in held], Fitted("none")
    few.index(pool[:18], NO_MODELS)
    ridge = KernelRidge([demo.text for demo in pool[:18]], [()] * 18, NO_MODELS, None)
    nearest = [
        (-similarity).argsort(kind="stable")[:4].tolist()
        for similarity, _ in ridge.estimates([q.text for q in queries])
    ]
    assert few.select(queries, 4) == nearest


def test_the_pool_decides_whether_an_answers_own_words_are_shown():
    """Here every word is copied, so all masked answers are alike. The words themselves tell the rows apart."""
    random, topics = Random(0), [[f"{topic}{letter}" for letter in "abcdef"] for topic in "pqrst"]
    texts = [" ".join(random.sample(topic, 4)) for topic in topics * 20]
    retriever = Fitted()
    retriever.index([Demo("", text, f"[ {text} ]") for text in texts], offline_context())
    assert retriever._weights.written
