"""A limit on the size of files stands in for a full disk."""

import resource
import signal
import subprocess
import sys

import pytest

from samples import COMMAND, POOL, write_csv

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Under the limit Python would leave cut .pyc files, on which every later import fails."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def failure(*arguments, room=resource.RLIM_INFINITY, **options):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    result = subprocess.run(
        [*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=fill_the_disk, **options
    )
    assert result.returncode == 1
    assert "Traceback" not in result.stderr and "Exception ignored" not in result.stderr
    return result.stderr


@pytest.mark.parametrize("arguments", [["cache", "--json"], ["cache"]])
def test_redirected_output_gives_a_message(arguments):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert "No space left on device. Free some space" in failure(*arguments, stdout=full)


@pytest.mark.slow
@pytest.mark.parametrize("room", [0, 600])
def test_a_workbook_gives_a_message_and_leaves_nothing(tmp_path, room):
    write_csv(tmp_path / "texts.csv", [(text * 100, "") for text, _ in POOL])
    options = ["--input=text", "--annotator=random", "--budget=3", "--out=o.xlsx"]
    assert "Free some space" in failure("annotate", "texts.csv", *options, room=room, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["texts.csv"]
