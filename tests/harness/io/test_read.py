"""What holds for every format. All rows are model-written."""

import csv
import gzip
import io
import json
import subprocess
import sys

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.errors import KshotError
from kshot.io import limits
from kshot.io.read import find_table, read_table

FORMATS = ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"]
ROWS = [{"text": text, "label": "007"} for text in ["NA", "null", "None", 'a, "b";\tc\nd', " café ", "1.0"]]


def encode(rows, extension):
    grid = [list(rows[0]), *([row[key] for key in rows[0]] for row in rows)]
    file = io.BytesIO()
    if extension in ("csv", "tsv"):
        text = io.StringIO()
        csv.writer(text, "excel" if extension == "csv" else "excel-tab").writerows(grid)
        return text.getvalue().encode()
    if extension == "json":
        return json.dumps(rows, indent=1).encode()
    if extension == "jsonl":
        return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode()
    if extension == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)
    else:
        book = openpyxl.Workbook()
        for row in grid:
            book.active.append(row)
        book.save(file)
    return file.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("read")

    def read(data, extension, **options):
        (folder / f"rows.{extension.partition(':')[0]}").write_bytes(data)
        return read_table(folder / f"rows.{extension}", **options)

    return read


@pytest.mark.parametrize("extension", FORMATS)
def test_cells_come_back_as_typed_with_or_without_gzip(read, extension):
    data = encode(ROWS, extension)
    assert read(data, extension).rows == read(gzip.compress(data), f"{extension.upper()}.gz").rows == ROWS


cells = st.lists(st.sampled_from(',;|"\n\\ a0\xe9\x85\x0c\u2028\ufeff\U0001f600'), max_size=8).map("".join)
tables = st.lists(st.fixed_dictionaries({"text": cells, "label": cells.filter(str.strip)}), min_size=1, max_size=6)


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["csv", "tsv", "json", "jsonl", "parquet"])
@given(rows=tables)
def test_any_table_survives_a_standard_writer(read, extension, rows):
    assert read(encode(rows, extension), extension).rows == rows


def lines(values):
    return "\n".join(map(json.dumps, values))


def as_csv(pairs):
    csv.writer(text := io.StringIO()).writerows(pairs)
    return text.getvalue()


def chat(user, assistant):
    return {"messages": [{"role": "user", "content": user}, {"role": "assistant", "content": assistant}]}


unmarked = cells.filter(lambda cell: not cell.startswith("\ufeff"))  # at the start of a file it is no text
NAMES = ["user", "assistant"]
SHAPES = {
    "no header": ("csv", as_csv, NAMES),
    "a list of pairs": ("json", json.dumps, NAMES),
    "a pair on each line": ("jsonl", lines, NAMES),
    "splits of pairs": ("json:train", lambda pairs: json.dumps({"val": [["a", "b"]], "train": pairs}), NAMES),
    "inputs as keys": ("json", lambda pairs: json.dumps(dict(pairs)), NAMES),
    "ids as keys": ("json", lambda pairs: json.dumps({k: {"user": k, "assistant": v} for k, v in pairs}), None),
    "pandas' split": ("json", lambda pairs: json.dumps({"columns": NAMES, "data": pairs}), None),
    "chats": ("jsonl", lambda pairs: lines(chat(*pair) for pair in pairs), None),
    "a list of chats": ("json", lambda pairs: json.dumps([chat(*pair) for pair in pairs]), None),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@given(answers=st.dictionaries(unmarked, cells.filter(str.strip), min_size=1, max_size=5))
def test_any_pairs_survive_each_published_shape(read, shape, answers):
    extension, write, columns = SHAPES[shape]
    rows = read(write(list(answers.items())).encode(), extension, wanted=NAMES, columns=columns).rows
    assert [(row["user"], row["assistant"]) for row in rows] == list(answers.items())


json_values = st.recursive(
    st.sampled_from([None, 1, "user", "x"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*NAMES, "train", "columns", "data", "messages", "role", "content"]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.parametrize("extension", ["json", "json:train", "jsonl"])
@given(value=json_values, columns=st.sampled_from([None, NAMES]), wanted=st.sampled_from([[], NAMES]))
def test_any_json_is_read_or_refused_by_name(read, extension, value, columns, wanted):
    try:
        table = read(json.dumps(value).encode(), extension, wanted=wanted, columns=columns)
    except KshotError as error:
        assert "rows.json" in str(error)
    else:
        assert all(row.keys() == set(table.columns) for row in table.rows)


@pytest.mark.slow
@pytest.mark.parametrize("extension", FORMATS)
@given(at=st.floats(0, 1), removed=st.integers(0, 40), added=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_by_name(read, extension, at, removed, added):
    data = encode(ROWS, extension)
    start = int(at * len(data))
    try:
        read(data[:start] + added + data[start + removed :], extension)
    except KshotError as error:
        assert f"rows.{extension}" in str(error)


@pytest.mark.parametrize("extension", ["csv", "json", "jsonl"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_encoding_changes_nothing(read, extension, encoding, caplog):
    assert read(encode(ROWS, extension).decode().encode(encoding), extension).rows == ROWS
    assert ("Windows-1252" in caplog.text) == (encoding == "cp1252" and extension != "json")


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Где", "cp1251"),
        ("日本語のソ", "shift_jis"),
        ("é", "utf-16-le"),
        ("é", "utf-16"),
        ("é", "utf-8-sig"),
        ("é", "cp437"),
    ],
)
def test_a_named_encoding_is_read_without_a_warning(read, word, encoding, caplog):
    assert read(f"a,b\n{word},1\n".encode(encoding), "csv", encoding=encoding).rows == [{"a": word, "b": "1"}]
    assert not caplog.text


@pytest.mark.slow
@given(st.data(), st.sampled_from(["cp1251", "cp1252", "koi8-r", "shift_jis", "gb18030", "utf-16-be"]))
def test_any_text_survives_a_named_encoding(read, data, encoding):
    word = data.draw(st.text(st.characters(codec=encoding, categories=["L", "N"]), min_size=1))
    assert read(f"a\tb\n{word}\t1\n".encode(encoding), "tsv", encoding=encoding).rows == [{"a": word, "b": "1"}]


@pytest.mark.parametrize(
    ("data", "shown"),
    [("„Spaß“".encode("cp1252"), "„Spaß“"), ("Где".encode("cp1251"), "Ãäå"), (b"\xc3\xa9\xe9", "Ã©é")],
)
def test_a_guess_at_the_encoding_is_a_warning_with_a_sample(read, data, shown, caplog):
    assert read(b"a,b\nx,1\n" + data + b",2\n", "csv").rows[1]["a"] == shown
    assert all(part in caplog.text for part in ("line 3", "Windows-1252", shown, "--encoding"))


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "line 2: this is not valid UTF-8"), ("ascii", "line 2"), ("klingon", "Unknown enc"), ("hex", "Unknown")],
)
def test_a_named_encoding_is_never_replaced_by_a_guess(read, encoding, message):
    with pytest.raises(KshotError, match=message):
        read(b"a,b\n\xe9,1\n", "csv", encoding=encoding)


@pytest.mark.parametrize(
    ("data", "extension", "message"),
    [
        (b"\xef\xbb\xbfa,b\n\xe9,1\n", "csv", "line 2: this is not valid UTF-8"),
        ("a,b\n".encode("utf-16-le"), "csv", "line 1: .* UTF-16 without a byte-order mark"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-6], "csv.gz", "damaged gzip"),
        (b"a,b\n1,2\n", "xls", "Save it as csv"),
        (b"a,b\n1,2\n", "xlsx", "cannot be read as an Excel workbook"),
        (b"a,b\n1,2\n", "parquet", "cannot be read as Parquet"),
        (b"PK", "csv.zip", "Unpack it"),
        (b"", "csv", "is empty"),
        (b"\xef\xbb\xbf", "csv", "is empty"),
        (b"\n", "csv", "is empty"),
        (b"[]", "json", "is empty"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(read, data, extension, message, caplog):
    with pytest.raises(KshotError, match=message):
        read(data, extension)
    assert not caplog.text


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("FILE_BYTES", 100_000, "once decompressed, is larger than the limit"),
        ("ROW_CHARACTERS", 1000, r"(line|row) \d: the row is longer than the limit of 1,000"),
        ("ROWS", 50, "limit of 50 rows"),
        ("COLUMNS", 1, "limit of 1 columns"),
        ("CELLS", 150, "limit of 150 cells"),
    ],
)
def test_every_format_keeps_to_the_limits(read, monkeypatch, extension, limit, value, message):
    data = gzip.compress(encode([{"text": "x" * 2000, "label": "y"}] * 100, extension))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(KshotError, match=message):
        read(data, f"{extension}.gz")


@pytest.mark.parametrize("extension", ["json", "jsonl", "parquet"])
def test_typed_formats_keep_their_types_down_to_the_limit_on_nesting(read, extension):
    row = {"n": 1, "x": 1.5, "yes": True, "none": None, "list": json.loads("[" * 31 + "1" + "]" * 31)}
    assert repr(read(encode([row], extension), extension).rows) == repr([row])
    with pytest.raises(KshotError, match="limit of 32 levels"):
        read(encode([{"list": [row["list"]]}], extension), extension)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(KshotError, match="limit of 1,024 MiB"):
        read_table(tmp_path / "huge.csv")


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(KshotError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(KshotError, match="is not a file"):
        read_table(tmp_path)


def test_a_stem_must_name_exactly_one_table(tmp_path):
    for name in ["train.jsonl.gz", "train.txt", "train.old.csv", "test.csv", "test.xlsx"]:
        (tmp_path / name).touch()
    assert find_table(tmp_path, "train") == tmp_path / "train.jsonl.gz"
    with pytest.raises(KshotError, match=r"test\.csv and test\.xlsx"):
        find_table(tmp_path, "test")
    with pytest.raises(KshotError, match="no file dev"):
        find_table(tmp_path, "dev")


def test_heavy_libraries_load_only_for_their_formats():
    code = "import sys, kshot.io.read; assert not {'pyarrow', 'openpyxl'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
