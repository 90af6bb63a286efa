"""Pinned files, from a real server on loopback."""

import gzip
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kshot.errors import KshotError
from kshot.io import limits
from kshot.loading import download
from kshot.loading.tasks import load_task
from kshot.settings import DataSettings

FILES = {
    "old.csv": b"text,team\ncharged twice,billing\nno parcel,delivery\n",
    "new rows.csv": b"text,team\nlate,delivery\n",
}
HASHES = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
TASK = {
    **{"format": 1, "name": "tickets", "version": 1, "family": "support", "corpus": "tickets"},
    **{"kind": "classification", "labels": ["billing", "delivery"], "metrics": ["accuracy"]},
    "templates": {"plain": {"input": "{text}", "demonstration": "{input} Team: {target}"}},
}
ROWS = [("charged twice", "billing"), ("no parcel", "delivery"), ("late", "delivery")]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        name = self.path.rpartition("/")[2].replace("%20", " ")
        status, headers, body = 200, {}, FILES[name]
        if self.server.faults.get(name):
            status, headers, body = self.server.faults[name].pop(0)
        self.send_response(status)
        for key, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(key, str(value))
        self.end_headers()
        if status == 200 and not body:
            self.server.closing.wait()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """`faults` holds, by file, the replies to give before the right one."""
    monkeypatch.delenv("KSHOT_MIRROR", raising=False)
    monkeypatch.setattr(download, "SECONDS_BEFORE_A_RETRY", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.closing = [], {}, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/owner/repo/c0ffee/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def load(server, tmp_path):
    def load(data=None, **changes):
        source = {"url": server.url, "sha256": HASHES, "train": "old.csv", "test": "new rows.csv", "target": "team"}
        path = tmp_path / "task.yaml"
        path.write_text(json.dumps(TASK | {"sources": {"download": source | changes}}))
        task = load_task(str(path), DataSettings(data))
        assert task.source == "download"
        return [(demo.text, demo.target) for demo in (*task.pool, *(row.answered() for row in task.rows))]

    return load


def kept(cache):
    return {path.name: path.read_bytes() for path in cache.rglob("*") if path.is_file()}


def mirror(root, monkeypatch, files):
    (root / "owner/repo/c0ffee").mkdir(parents=True)
    for name, content in files.items():
        (root / "owner/repo/c0ffee" / name).write_bytes(content)
    monkeypatch.setenv("KSHOT_MIRROR", str(root))


def test_each_file_is_downloaded_once(load, server, cache):
    assert load() == load() == ROWS
    assert server.asked == ["/owner/repo/c0ffee/old.csv", "/owner/repo/c0ffee/new%20rows.csv"]
    assert kept(cache) == FILES


@pytest.mark.parametrize(
    "first",
    [
        (302, {"Location": "/moved/old.csv"}, b""),
        (200, {"Content-Encoding": "gzip"}, gzip.compress(FILES["old.csv"])),
        (200, {"Content-Length": None}, FILES["old.csv"]),
        (503, {}, b"busy"),
        (200, {"Content-Length": 5000}, b"text,te"),
    ],
    ids=["redirect", "compressed", "no length", "busy once", "cut off once"],
)
def test_what_servers_really_do_gives_the_same_rows(load, server, first):
    server.faults["old.csv"] = [first]
    assert load() == ROWS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, {}, b"text,team\nlate,billing\n"), f"the task is for {HASHES['new rows.csv']}. It was not kept"),
        ((200, {"Content-Length": 5000}, b"text,te"), "Cannot download.*complete message body"),
        ((200, {"Content-Length": 5000}, b""), "Cannot download.*timed out"),
        ((404, {}, b"gone"), "Cannot download.*404 Not Found"),
        ((200, {"Content-Length": 2**40}, b"x"), "larger than the limit"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(100_000))), "larger than the limit"),
    ],
    ids=["changed", "cut off", "silent", "gone", "huge", "huge once decompressed"],
)
def test_a_bad_download_is_not_kept_and_the_next_run_fetches_only_that(
    load, server, cache, monkeypatch, reply, message
):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    server.faults["new rows.csv"] = [reply] * download.ATTEMPTS
    with monkeypatch.context() as patch, pytest.raises(KshotError, match=message):
        if not reply[2]:
            patch.setattr(download, "SECONDS_OF_SILENCE", 0.3)
        load()
    assert kept(cache) == {"old.csv": FILES["old.csv"]}
    server.faults.clear()
    assert load() == ROWS
    assert server.asked.count("/owner/repo/c0ffee/old.csv") == 1


def test_a_cached_file_that_has_changed_is_fetched_again(load, cache, caplog):
    load()
    next(cache.rglob("old.csv")).write_bytes(FILES["old.csv"].replace(b"billing", b"delivery"))
    assert load() == ROWS
    assert "old.csv has another SHA-256" in caplog.text


def test_offline_it_is_enough_to_do_as_the_message_says(load, server, tmp_path):
    server.shutdown()
    server.socket.close()
    with pytest.raises(KshotError, match="KSHOT_MIRROR") as refusal:
        load()
    lines = [line.strip() for line in str(refusal.value).splitlines()]
    steps = [(lines[at - 1], line.removeprefix("save as ")) for at, line in enumerate(lines) if "save as" in line]
    assert [url for url, _ in steps] == [server.url + "old.csv", server.url + "new%20rows.csv"]
    for (_, path), content in zip(steps, FILES.values(), strict=True):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    assert load() == ROWS


def test_a_mirror_is_read_in_place_of_the_server(load, server, cache, tmp_path, monkeypatch):
    mirror(tmp_path / "mirror", monkeypatch, FILES)
    assert (load(), server.asked, kept(cache)) == (ROWS, [], {})


def test_the_downloads_of_one_machine_are_a_mirror_for_another(load, server, cache, monkeypatch):
    load()
    monkeypatch.setenv("KSHOT_MIRROR", str((cache / "kshot-downloads").rename(cache.parent / "copy")))
    assert (load(), len(server.asked)) == (ROWS, 2)


@pytest.mark.parametrize(("files", "fault"), [({}, "is missing"), ({"old.csv": b"mine"}, "has another SHA-256")])
def test_a_mirror_is_held_to_the_hashes_and_never_changed(load, server, tmp_path, monkeypatch, files, fault):
    mirror(tmp_path / "mirror", monkeypatch, files)
    with pytest.raises(KshotError, match=f"(?s)c0ffee.old.csv {fault}.*{server.url}old.csv"):
        load()
    assert (kept(tmp_path / "mirror"), server.asked) == (files, [])


def test_a_cache_that_cannot_be_written_is_named(load, cache):
    cache.write_text("a file")
    with pytest.raises(KshotError, match="set KSHOT_CACHE"):
        load()


def test_a_metric_is_found_beside_the_task_and_not_among_the_downloads(load, tmp_path):
    load()
    (tmp_path / "score.py").write_text("def half(prediction, references):\n    return 0.5\n")
    task = load_task(str(tmp_path / "task.yaml"), DataSettings(metrics=["score.py:half"]))
    assert [metric.name for metric in task.metrics] == ["score.py:half"]


def test_data_does_not_replace_a_tasks_only_source(load, caplog):
    assert load("builtin") == ROWS
    assert "`--data builtin` does not apply" in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"url": "data/"}, "http or https"),
        ({"sha256": {"../old.csv": HASHES["old.csv"]}}, "must be a plain path"),
        ({"sha256": {"/old.csv": HASHES["old.csv"]}}, "must be a plain path"),
        ({"sha256": {"old.csv": "c0ffee"}}, "64 hexadecimal digits"),
        ({"test": "other.csv"}, "other.csv is not pinned"),
        ({"reader": "snip"}, "Did you mean snips"),
    ],
)
def test_a_mistake_in_the_source_is_named_before_any_download(load, server, changes, message):
    with pytest.raises(KshotError, match=message):
        load(**changes)
    assert not server.asked


@pytest.mark.parametrize("rest", ["%2e%2e/", "../", "?token=1"])
def test_a_url_is_a_plain_folder(load, server, rest):
    with pytest.raises(KshotError, match=r"plain path|nothing after \?"):
        load(url=server.url + rest)
