import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.errors import KshotError
from kshot.io.yaml import read_yaml


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "task.yaml"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_yaml(path)

    return read


def test_only_plain_numbers_true_false_and_null_are_typed(read):
    words = ["yes", "no", "On", "OFF", "007", "1:30", "2024-01-01", "1_000", "0x1F", "="]
    assert read(f"[{', '.join(words)}]") == words
    assert repr(read("[1, -1, 0.5, true, null, '1']")) == "[1, -1, 0.5, True, None, '1']"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_read(read, encoding):
    assert read("a: café\r\nb: |\r\n  x\r\n  y\r\n", encoding) == {"a": "café", "b": "x\ny\n"}


def test_a_merged_key_may_be_overridden(read):
    assert read("a: &a {x: 1, y: 1}\nb: &b {<<: *a, x: 2}\nc: {<<: *b}")["c"] == {"x": 2, "y": 1}


words = st.text("abyesno01:#- {}", max_size=6)


@given(st.recursive(words | st.integers() | st.none(), lambda inner: st.lists(inner) | st.dictionaries(words, inner)))
def test_json_is_read_as_json_reads_it(read, value):
    assert read(json.dumps(value)) == value


ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))
CHAIN = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' is already on line 1"),
        ("a: 1\nb: !!python/object/apply:os.getcwd []", "line 2: tags"),
        ("a: !!int x", "line 1: tags"),
        ("a: {{text}}", "line 1: a key must be text"),
        ("a:\n\tb: 2", "line 2: .*not tabs"),
        ("a: 1\n  b: 2", "line 2: mapping values"),
        ("a: 1\nb: \x07", "line 2: unacceptable character"),
        ("a: 1\n---\nb: 2", "line 2: .*single document"),
        ("a: &a [*a]", r"line 1: the alias \*a"),
        pytest.param(ALIASES, "line 6: more than the limit of 100,000 values", id="aliases"),
        pytest.param(CHAIN, "line 33: nested deeper", id="chain"),
        pytest.param("[" * 100_000, "line 1: .*nest", id="deep"),
        pytest.param("#" * (2**20 + 1), "limit of 1 MiB", id="large"),
    ],
)
def test_what_is_unsafe_or_ambiguous_is_refused_with_its_line(read, text, message):
    with pytest.raises(KshotError, match=rf"task\.yaml.*{message}"):
        read(text)


def test_json_may_spell_an_emoji_as_two_escapes(tmp_path):
    (tmp_path / "tools.json").write_text('{"description": "sun \\ud83c\\udf1e"}')
    assert read_yaml(tmp_path / "tools.json") == {"description": "sun 🌞"}
