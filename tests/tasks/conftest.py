import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from kshot.data.registry import find_definition
from kshot.io.hashing import file_digest
from kshot.io.yaml import read_yaml
from kshot.loading.tasks import load_task
from kshot.settings import DataSettings

FILES = read_yaml(Path(__file__).parent / "downloads.yaml")


@pytest.fixture(scope="session")
def real_mirror(mirror):
    if not mirror.is_dir():
        pytest.skip("needs the pinned public files: set KSHOT_MIRROR")
    return mirror


@pytest.fixture
def on_small_files(tmp_path, monkeypatch):
    """Loads a copy of a task that is pinned to the files of downloads.yaml instead of the public ones."""
    monkeypatch.setenv("KSHOT_MIRROR", str(tmp_path))

    def load(name, template=None):
        definition = find_definition(name)
        source, copy = definition.sources.download, definition.model_dump(exclude_defaults=True)
        paths = {file: tmp_path / source.folder / file for file in source.sha256}
        hashes = {file: file_digest(path) for file, path in paths.items() if save(path, name)}
        copy["sources"]["download"]["sha256"] = hashes
        (tmp_path / "task.yaml").write_text(json.dumps(copy))
        return load_task(str(tmp_path / "task.yaml"), DataSettings(template=template))

    return load


def save(path, task):
    path.parent.mkdir(parents=True, exist_ok=True)
    split = f"{path.parents[1].name.lower()}/{path.parent.name.partition('_')[0]}"  # as in hwu64/train
    content = FILES.get(split, FILES).get(path.name)
    if path.suffix == ".sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.execute("CREATE TABLE IF NOT EXISTS BORDER (A, B)")
    elif content is None:
        return False
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(path.stem, "\n".join(map(json.dumps, content)))
    elif path.suffix in (".json", ".jsonl"):
        path.write_text("\n".join(map(json.dumps, content if path.suffix == ".jsonl" else [content])))
    else:
        path.write_bytes((content if isinstance(content, str) else content[task]).encode())
    return True
