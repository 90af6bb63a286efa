"""Runs and submits whatever a board's field still lacks, and writes the pages. Run it in a clean clone.

    python benchmarks/boards.py core
    python benchmarks/boards.py budget-18 --data DIR [--only Vote-k]

To run an entry again, delete its folder in leaderboards/results/.
"""

import argparse
import logging
import subprocess
import tempfile

import kshot
from kshot.leaderboards.board import find_board
from kshot.leaderboards.entries import submissions_in

_FEEDBACK = "720 pool rows each of trec, sst5, subj and agnews, with gpt2's feedback"
_HOTPOTQA = "{:,} HotpotQA questions, with model-written paraphrases"
_FIRST_INSQUAD = ("insquad-fl:checkpoint=d8c806f1", "insquad-gc:checkpoint=c2fea1e1", "insquad-ld:checkpoint=5daff00f")
TRAINING_DATA = {
    "udr": "800 rows each of 16 tasks, with SmolLM2-135M's feedback. They include trec, sst5, subj, agnews, smcalflow "
    "and e2e.",
    "udr:checkpoint=25988363": _FEEDBACK,
    "epr": _FEEDBACK,
    "fitted": "The pool of each of {tasks}, when it indexes",
    **{f"insquad-{name}": _HOTPOTQA.format(1_389) for name in ("fl", "gc", "ld")},
    **dict.fromkeys(_FIRST_INSQUAD, _HOTPOTQA.format(320)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("board")
    parser.add_argument("--data", metavar="DIR")
    parser.add_argument("--only", action="append", metavar="NAME")
    parser.add_argument("--rows", type=int, default=8, help="to score again, of each record")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("kshot").setLevel(logging.INFO)
    board, data = find_board(arguments.board), arguments.data
    done = {entry.name for entry in submissions_in(board.results)}
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
    for each in board.protocol.field:
        if each.name in done or each.name not in (arguments.only or [each.name]):
            continue
        with tempfile.TemporaryDirectory() as run:
            kshot.run_board(board.path, each.retriever, annotator=each.annotator, data=data, out=run)
            trained_on = TRAINING_DATA.get(each.retriever, "none").format(tasks=", ".join(board.columns))
            folder = kshot.submit(run, author="kshot", code="Built in", revision=commit, training_data=trained_on)
        print(kshot.verify(folder, "reproduced", data=data, board=board.path, rows=arguments.rows, record=True))
    kshot.update_pages(board.path, data=data)


if __name__ == "__main__":
    main()
