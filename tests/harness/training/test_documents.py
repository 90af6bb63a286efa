import gzip
import json

import pytest

from kshot.errors import KshotError
from kshot.plugin import Documents
from kshot.retrievers.insquad.train import InSQuaDTrainer
from kshot.training.api import settings_of
from kshot.training.rows import load_corpus

from trainable import write

SETTINGS = settings_of(InSQuaDTrainer, None, {})
RECORD = {"query": "q", "positives": ["p"], "negatives": ["n", "m"]}
CONTEXT = [["A", ["a0", " a1"]], ["B", ["b0", " ", "a0"]]]
FACTS = [["A", 0], ["B", 7], ["C", 0]]


def load(path, dev=None):
    return load_corpus(str(path), dev and str(dev), SETTINGS)[0]


def columns(pairs, second):
    return {"title": [title for title, _ in pairs], second: [other for _, other in pairs]}


@pytest.mark.parametrize(
    "row",
    [
        {"context": CONTEXT, "supporting_facts": FACTS},
        {"context": columns(CONTEXT, "sentences"), "supporting_facts": columns(FACTS, "sent_id")},
    ],
)
def test_hotpotqas_sentences_become_documents_in_either_of_its_forms(tmp_path, row):
    corpus = load(write(tmp_path / "h.jsonl", [{"question": "q?", **row}]))
    assert corpus.train == [Documents("q?", ("a0",), ("a1", "b0"))]


def test_a_question_whose_facts_point_nowhere_is_left_out_with_a_warning(tmp_path, caplog):
    rows = [{"question": str(n), "context": CONTEXT, "supporting_facts": FACTS[n:]} for n in (0, 1)]
    assert [record.query for record in load(write(tmp_path / "h.jsonl", rows)).train] == ["0"]
    assert "1 questions lack supporting" in caplog.text


def test_a_spreadsheet_holds_lists_as_json_and_one_text_as_it_is(tmp_path):
    (tmp_path / "r.csv").write_text('Query,positives,negatives,paraphrases\nq,[1] is true,"[""n"",""m""]",\n')
    assert load(tmp_path / "r.csv").train == [Documents("q", ("[1] is true",), ("n", "m"))]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"positives": []}, "line 2: the record has no positives"),
        ({"positives": [" "]}, "line 2: the record has no positives"),
        ({"negatives": None}, "line 2: the record has no negatives"),
        ({"negatives": [1]}, "line 2: `negatives` is .*Give a list of texts"),
        ({"query": ""}, "line 2: the record's query is"),
    ],
)
def test_a_bad_record_is_named_by_its_line(tmp_path, change, message):
    with pytest.raises(KshotError, match=message):
        load(write(tmp_path / "r.jsonl", [RECORD, RECORD | change]))


def test_held_out_queries_are_never_trained_on(tmp_path):
    records = [RECORD | {"query": f"q{n % 10}"} for n in range(30)]
    cut = load(write(tmp_path / "r.jsonl", records))
    assert cut.dev and not {each.query for each in cut.train} & {each.query for each in cut.dev}
    given = load(tmp_path / "r.jsonl", write(tmp_path / "d.jsonl", [RECORD | {"query": "Q3"}]))
    assert len(given.train) == 27 and [each.query for each in given.dev] == ["Q3"]


def test_real_questions_keep_their_supporting_sentences(real_data):
    path = real_data / "hotpotqa" / "test.jsonl.gz"
    rows = {row["question"].strip(): row for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines())}
    for record in load(path).train:
        row = rows[record.query]
        paragraphs = dict(zip(*row["context"].values(), strict=True))
        facts = zip(row["supporting_facts"]["title"], row["supporting_facts"]["sent_id"], strict=True)
        assert set(record.positives) == {
            paragraphs[title][at].strip() for title, at in facts if at < len(paragraphs[title])
        }
