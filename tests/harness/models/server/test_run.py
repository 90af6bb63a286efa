"""`kshot run --base-url`, as a user runs it."""

import gzip
import json
import subprocess
import sys

import pytest

from loopback import MODEL, complete, error, text

KEY = "sk-quite-secret-0123456789"
PASSWORD = "a-password-in-the-url"
POOL = "text,label\nA joy.,good\nA bore.,bad\nLovely.,good\nAwful.,bad\n"
ROWS = "text,label\nSuperb.,good\nDull.,bad\nCharming.,good\nDreadful.,bad\n"


def run(folder, url, *options):
    (folder / "pool.csv").write_text(POOL)
    (folder / "rows.csv").write_text(ROWS)
    data = "--pool pool.csv --eval rows.csv --input text --target label --kind classification"
    arguments = f"run {data} -r random -k 1 --model {MODEL} --base-url {url} --concurrency 1 --out out --json"
    command = [sys.executable, "-m", "kshot", *arguments.split(), *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)


def everything_written(folder, *runs):
    files = [path for path in folder.rglob("*") if path.is_file()]
    contents = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    return b"".join(contents).decode(errors="replace") + "".join(each.stdout + each.stderr for each in runs)


@pytest.mark.slow
def test_a_failed_run_resumes_and_leaves_the_key_nowhere(server, tmp_path, monkeypatch):
    monkeypatch.setenv("KSHOT_API_KEY", KEY)
    probe_and_two_rows = 2 + 2
    server.respond = lambda call: (
        complete(call) if len(server.calls) <= probe_and_two_rows else error(400, f"Suspended: {call.authorization}")
    )
    failed = run(tmp_path, server.url)
    assert failed.returncode != 0
    assert "Suspended: Bearer [hidden]" in failed.stderr
    assert "Traceback" not in failed.stderr

    server.respond = complete
    resumed = run(tmp_path, server.url)
    assert json.loads(resumed.stdout)["requests"] == {"computed": 2, "cached": 2}

    server.close()
    cached = run(tmp_path, server.url.replace("//", f"//me:{PASSWORD}@"))
    assert json.loads(cached.stdout)["requests"] == {"computed": 0, "cached": 4}
    assert json.loads(cached.stdout)["results"] == json.loads(resumed.stdout)["results"]

    written = everything_written(tmp_path, failed, resumed, cached)
    assert KEY not in written
    assert PASSWORD not in written


@pytest.mark.slow
def test_scoring_by_generation_needs_no_echo_and_is_recorded(server, tmp_path):
    server.respond = lambda _: text("good")
    finished = run(tmp_path, server.url, "--chat", "--scoring", "generation")
    assert finished.returncode == 0, finished.stderr
    assert {call.path for call in server.calls} == {"/v1/chat/completions"}
    (record,) = tmp_path.rglob("result.json")
    assert json.loads(record.read_text())["protocol"]["scoring"] == "generation"
