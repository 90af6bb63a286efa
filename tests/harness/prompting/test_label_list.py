"""Files of label descriptions, as people write them."""

import pytest

from kshot import KshotError
from kshot.data.definition import Definition, Template
from kshot.prompting.label_list import descriptions_of, label_list

WORDS = {"NUM:date": "date", "no": "nothing", "1": "one"}
TEMPLATE = Template(input="{text}", demonstration="{input} {target}", verbalizers=WORDS)
TASK = Definition(name="t", labels=list(WORDS), templates={"only": TEMPLATE})
DESCRIBED = {"NUM:date": "when: a day", "no": "café", "1": "first"}


def read(folder, name, content, encoding="utf-8"):
    (folder / name).write_bytes(content.encode(encoding))
    return descriptions_of(TASK, str(folder / name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1: first\r\n\r\nno:café\r\nNUM:date: when: a day\r\n"),
        ("a.md", "- date: when: a day\n- Nothing: café\n- one: first"),
        ("a.yaml", '"NUM:date": "when: a day"\nno: café\n1: >\n  first\n'),
        ("a.json", '{"NUM:date": "when: a day", "no": "café", "1": "first"}'),
        ("a.csv", "id,Description,Label\n7,when: a day,NUM:date\n8,café,no\n9,first,1\n"),
        ("a.tsv", "NUM:date\twhen: a day\nno\tcafé\n1\tfirst\n"),
        ("a.csv", "name;meaning\nNUM:date;when: a day\nno;café\n1;first\n"),
    ],
)
def test_each_form_gives_the_same_descriptions_in_the_tasks_order(tmp_path, name, content, encoding):
    assert list(read(tmp_path, name, content, encoding).items()) == list(DESCRIBED.items())


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.txt", "nothng: café", "nothng"),
        ("a.txt", "no: a\nnothing: b", "described twice"),
        ("a.json", '{"no": "a", "no": "b"}', "described twice"),
        ("a.txt", "", "describes no label"),
        ("a.yaml", "no", "not a mapping"),
        ("a.yaml", "date: [a, b]", "more than a text"),
        ("a.json", '{"no": ', "not JSON"),
        ("a.csv", "a,b,c\n1,2,3\n", "3 column"),
    ],
)
def test_a_mistake_is_named(tmp_path, name, content, said):
    with pytest.raises(KshotError, match=said):
        read(tmp_path, name, content)


def test_labels_are_listed_in_the_templates_words():
    assert label_list(TASK, TEMPLATE, {"no": "{none}"}).splitlines()[1:] == ["- date", "- nothing: {none}", "- one"]
