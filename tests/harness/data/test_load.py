import pytest
from hypothesis import given
from hypothesis import strategies as st

from kshot.data.task import Example, split
from kshot.errors import KshotError
from kshot.loading.tasks import load_task
from kshot.settings import DataSettings

OWN_TASK = """
format: 1
name: tickets
version: 1
family: support
corpus: tickets
kind: classification
labels: [billing, delivery]
metrics: [accuracy]
templates:
  plain: {input: "{message}", demonstration: "{input} Team: {target}"}
sources:
  files: {target: team, %s}
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def tickets(numbers):
    return "message,team\n" + "".join(f"ticket {number},{('billing', 'delivery')[number % 2]}\n" for number in numbers)


@pytest.fixture
def data(tmp_path):
    write(tmp_path / "data/mr/train.csv", "\ufeffText;Label\r\na joy;1.0\r\na chore;0\r\n")
    write(tmp_path / "data/mr/test.jsonl", '{"text": "a treat", "label": 1}\n')
    return tmp_path / "data"


def test_a_data_folder_is_read_in_any_format(data):
    task = load_task("mr", DataSettings(data=str(data)))
    assert [(demo.text, demo.target) for demo in task.pool] == [("a joy", "great"), ("a chore", "terrible")]
    assert [(row.query.text, row.references) for row in task.rows] == [("a treat", ("great",))]
    assert (task.source, [metric.name for metric in task.metrics]) == ("local", ["accuracy", "macro-f1"])


def test_a_bad_row_is_found_although_it_is_not_sampled(data):
    write(data / "mr/train.csv", "text,label\n" + "fine,1\n" * 50 + "odd,-1\n")
    with pytest.raises(KshotError, match=r"train\.csv, line 52: the label '-1'"):
        load_task("mr", DataSettings(data=str(data), pool_size=1, limit=1))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("mnli", DataSettings(data="builtin"), "no builtin source. Use `--data DIR` or `--data hub`"),
        ("sst5", DataSettings(template="insqad"), "Did you mean insquad"),
        ("mr", DataSettings(data="no/such/folder"), "is not a folder"),
    ],
)
def test_a_source_or_template_that_is_not_there_gets_a_remedy(name, settings, message):
    with pytest.raises(KshotError, match=message):
        load_task(name, settings)


def test_the_tasks_own_folder_is_not_the_data_folder(data):
    with pytest.raises(KshotError, match="takes the folder above"):
        load_task("mr", DataSettings(data=str(data / "mr")))


def test_a_yaml_file_names_its_data_relative_to_itself(tmp_path, monkeypatch, caplog):
    write(tmp_path / "project/task.yaml", OWN_TASK % "train: rows/old.csv, test: new.csv")
    write(tmp_path / "project/rows/old.csv", tickets(range(4)))
    write(tmp_path / "project/new.csv", tickets([5]))
    monkeypatch.chdir(tmp_path)
    task = load_task("project/task.yaml", DataSettings())
    assert (task.source, len(task.pool), task.rows[0].references) == ("files", 4, ("delivery",))
    assert load_task("project/task.yaml", DataSettings(data="hub")).rows == task.rows
    assert "`--data hub` does not apply" in caplog.text


def test_one_file_alone_is_split_with_no_input_on_both_sides(tmp_path):
    write(tmp_path / "all.csv", tickets([*range(20), *range(20)]))
    task = load_task(str(write(tmp_path / "task.yaml", OWN_TASK % "train: all.csv")), DataSettings())
    assert (len(task.pool), len(task.rows), task.twins) == (32, 8, {})


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from(["", *"abcdefghijkl"])), min_size=1), st.randoms())
def test_a_split_shares_no_input_or_group_and_ignores_the_order_of_rows(pairs, random):
    rows = [Example(f"ticket {number}", ("billing",), (), str(at), group) for at, (number, group) in enumerate(pairs)]
    train, test = split(rows, 0.2)
    assert test
    assert sorted(train + test) == sorted(rows)
    assert not {row.text for row in train} & {row.text for row in test}
    assert {row.group for row in train} & {row.group for row in test} <= {""}
    assert set(split(random.sample(rows, len(rows)), 0.2)[1]) == set(test)


def test_one_large_group_does_not_swell_the_evaluation_set():
    rows = [Example(f"ticket {number}", ("billing",), (), "", f"customer {min(number, 40)}") for number in range(100)]
    assert {len(split(rows, 0.2, seed)[1]) for seed in range(10)} == {20}


def test_a_group_in_both_files_is_counted(tmp_path, caplog):
    write(tmp_path / "old.csv", "message,team,customer\nhi,billing,ann\nho,billing,\n")
    write(tmp_path / "new.csv", "message,team,customer\nhey,billing,\nhello,billing,ann\n")
    path = write(tmp_path / "task.yaml", OWN_TASK % "train: old.csv, test: new.csv, group: customer")
    assert {row.group for row in load_task(str(path), DataSettings()).rows} == {"", "ann"}
    assert "1 of 2 evaluation rows are of a group that is in the pool too" in caplog.text


def test_data_without_an_official_split_is_split_alike_in_every_template():
    udr, insquad = (load_task("sst5", DataSettings(template=name)) for name in ("udr", "insquad"))
    assert [row.query.text for row in udr.rows] == [row.query.text for row in insquad.rows]
    assert [demo.text for demo in udr.pool] == [demo.text for demo in insquad.pool]
