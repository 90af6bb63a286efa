"""Asks a retriever again in a new process, where hash() and the order of sets are different."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from kshot.errors import first_line
from kshot.plugin_dev.cases import Case, WithCheckpoints
from kshot.plugin_dev.probes import Failed, Failure, Indexed, Selections
from kshot.selection.registry import resolve


class Unreachable(Exception):
    """No other process can make this retriever."""


class Elsewhere:
    """Make it before the retriever is used, so that an instance travels as it was given."""

    def __init__(self, spec: object) -> None:
        self._spec, self._obstacle = b"", ""
        try:
            self._spec = pickle.dumps(spec)
        except Exception as error:  # an object's own __reduce__ may raise anything
            self._obstacle = first_line(error)

    def answers(self, cases: Sequence[Case]) -> list[Selections | Failure]:
        if self._obstacle:
            raise Unreachable(self._obstacle)
        seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with TemporaryDirectory() as folder:
            file = Path(folder, "answers")  # not standard output, to which a plugin may print
            command, request = [sys.executable, "-P", "-m", __name__, str(file)], self._spec + pickle.dumps(cases)
            done = subprocess.run(command, input=request, env=environment, capture_output=True)
            if not file.exists():
                lines = done.stderr.decode(errors="replace").strip().splitlines()
                raise Unreachable(lines[-1] if lines else f"exit status {done.returncode}")
            return list(pickle.loads(file.read_bytes()))


def _serve(file: Path) -> None:
    spec, cases = pickle.load(sys.stdin.buffer), pickle.load(sys.stdin.buffer)
    method = resolve(spec)
    answers: list[Selections | Failure] = []
    for case in cases:
        try:
            answers.append(Indexed(method, case, WithCheckpoints()).select(case.queries))
        except Failed as failed:
            answers.append(failed.failure)
    file.write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
