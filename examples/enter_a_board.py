"""A new retriever against the field: a check, a run, a LaTeX table and a submission.

The guide is docs/guides/new-retriever.md. On the default board this takes 20 to 25 minutes of one fast core.
"""

import argparse
import os
from pathlib import Path

import kshot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--board", default="core")
options = parser.parse_args()

spec = os.path.relpath(Path(__file__).with_name("trigrams.py")) + ":Trigrams"
if not (checked := kshot.check(spec)).passed:
    raise SystemExit(checked)

kshot.run_board(options.board, spec, out="runs/trigrams")
said = {"author": "You", "code": "examples/trigrams.py", "revision": "1", "training_data": "none"}
submission = kshot.submit("runs/trigrams", name="Trigrams", out="runs/trigrams-submission", **said)
print(kshot.verify(submission, "replayed", board=options.board))
print(kshot.leaderboard(options.board, submission, against="Trigrams").to_latex())
