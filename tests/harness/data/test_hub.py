"""The real `datasets` library, on local Parquet in the hub's layout."""

import json

import datasets
import pytest

from kshot.data.registry import definition_path
from kshot.data.sources import HubSource
from kshot.errors import KshotError
from kshot.loading.hub import read_hub
from kshot.loading.tasks import load_task
from kshot.settings import DataSettings

from samples import kshot

PINNED, LATER = "bcdcba79d07bc864c1c254ccfcedcce55bcc9a8c", "c0ffee" + "0" * 34
CARD = """---
configs:
- config_name: mrpc
  data_files:
  - {split: train, path: mrpc/train-*}
  - {split: validation, path: mrpc/validation-*}
---
"""


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    """`datasets` takes an id for a folder when there is one of that name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return tmp_path


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    data.to_parquet(path)


def save_mrpc(hub, names=("not_equivalent", "equivalent"), second="sentence2", labels=(0, 1)):
    data = datasets.Dataset.from_dict({"sentence1": ["Up.", "Hi."], second: ["Down.", "Hello."], "label": labels})
    for split in ("train", "validation"):
        path = hub / f"nyu-mll/glue/mrpc/{split}-00000-of-00001.parquet"
        save(path, data.cast_column("label", datasets.ClassLabel(names=list(names))))
    (hub / "nyu-mll/glue/README.md").write_text(CARD)


def test_a_task_without_built_in_data_comes_from_the_hub(hub):
    save_mrpc(hub)
    task = load_task("mrpc", DataSettings())
    assert task.source == "hub"
    assert [(demo.text, demo.target) for demo in task.pool] == [("Up.\nDown.", "no"), ("Hi.\nHello.", "yes")]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"names": ("equivalent", "not_equivalent")}, "calls its classes"),
        ({"second": "text2"}, "Unknown column 'sentence2'"),
        ({"labels": (0, -1)}, "row 2: the label '-1'"),
    ],
)
def test_columns_and_labels_are_checked_on_loading(hub, change, message):
    save_mrpc(hub, **change)
    with pytest.raises(KshotError, match=rf"nyu-mll/glue \(mrpc\), split train.*{message}"):
        load_task("mrpc", DataSettings())


def test_snli_leaves_out_its_unlabelled_rows_and_says_so(hub, caplog):
    for split in ("train", "test"):
        data = datasets.Dataset.from_dict({"sentence": ["One?", "Two?"], "label": [-1, 2]})
        save(hub / f"KaiLv/UDR_SNLI/data/{split}-00000-of-00001.parquet", data)
    assert [row.references for row in load_task("snli", DataSettings()).rows] == [("Contradiction",)]
    assert "1 of 2 rows left out" in caplog.text


def test_data_dir_picks_one_config_of_a_converted_data_set(hub):
    for config in ("v2", "v2_other"):
        for split in ("train", "validation"):
            save(hub / f"a/b/{config}/{split}/0000.parquet", datasets.Dataset.from_dict({"text": [config + split]}))
    assert read_hub(HubSource(id="a/b", data_dir="v2"), "validation").rows == [{"text": "v2validation"}]


def test_an_unreachable_hub_gives_the_cause_and_the_remedy(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(datasets, "load_dataset", unreachable)
    with pytest.raises(KshotError, match=r"(?s)KaiLv/UDR_TREC.*no route.*--data DIR"):
        load_task("trec", DataSettings(data="hub"))


@pytest.fixture
def commits(hub, monkeypatch):
    """A hub whose main branch has moved on from the pinned commit. Returns its branches, to move them."""
    branches, load_dataset = {None: LATER}, datasets.load_dataset
    for commit, labels in ((PINNED, (0, 1)), (LATER, (1, 0))):
        save_mrpc(hub / commit, labels=labels)

    def load(path, config, *, revision, **options):
        commit = branches.get(revision, revision)
        data = load_dataset(str(hub / commit / path), config, **options)
        data.save_to_disk(hub / "saved" / options["split"] / commit)  # `datasets` names its cache's folders so
        return datasets.load_from_disk(hub / "saved" / options["split"] / commit)

    monkeypatch.setattr(datasets, "load_dataset", load)
    return branches


def test_a_pinned_task_has_the_rows_of_its_commit(commits):
    task = load_task("mrpc", DataSettings())
    assert (task.revision, [demo.target for demo in task.pool]) == (PINNED, ["no", "yes"])


def test_a_run_records_its_commit_and_verifies_after_the_branch_has_moved(commits, hub, brisk_model):
    (hub / "unpinned.yaml").write_text(definition_path("mrpc").read_text().replace(f"commit: {PINNED}", ""))
    kshot("run", "-t", "unpinned.yaml", "-r", "random", "--allow-overlap", "--model", brisk_model, "--out", "out")
    [result] = (hub / "out").rglob("result.json")
    assert json.loads(result.read_text())["task"]["revision"] == LATER
    commits[None] = PINNED
    kshot("verify", "out")


def test_a_run_from_before_its_task_was_pinned_still_verifies(commits, hub, brisk_model):
    pinned = definition_path("mrpc").read_text()
    (hub / "task.yaml").write_text(pinned.replace(f"commit: {PINNED}", ""))
    kshot("run", "-t", "task.yaml", "-r", "random", "--allow-overlap", "--model", brisk_model, "--out", "out")
    [path] = (hub / "out").rglob("result.json")
    result = json.loads(path.read_text())
    del result["task"]["revision"]
    path.write_text(json.dumps(result))
    (hub / "task.yaml").write_text(pinned)
    kshot("verify", "out")


def test_offline_a_cached_copy_of_another_commit_is_refused(hub):
    save_mrpc(hub)
    load_task("mrpc", DataSettings())
    [cached] = (hub / "datasets/glue").glob("mrpc/*/*/")
    (hub / "nyu-mll").rename(hub / "gone")
    (folder := hub / "datasets/nyu-mll___glue/mrpc/0.0.0").mkdir(parents=True)
    cached.rename(folder / LATER)
    with pytest.raises(KshotError, match=f"at commit {PINNED}.*cached last is of {LATER}"):
        load_task("mrpc", DataSettings())
    (folder / LATER).rename(folder / PINNED)
    assert load_task("mrpc", DataSettings()).revision == PINNED


@pytest.mark.parametrize(
    ("keys", "message"), [({"commit": "bcdcba7"}, "all 40 digits"), ({"commit": LATER, "revision": "v2"}, "Remove one")]
)
def test_a_pin_names_one_whole_commit(keys, message):
    with pytest.raises(ValueError, match=message):
        HubSource(id="a/b", **keys)
