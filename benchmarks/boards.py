"""Runs and submits whatever a board's field still lacks, and writes the pages. Run it in a clean clone.

    python benchmarks/boards.py core
    python benchmarks/boards.py core-budget [--only Vote-k]

To run an entry again, delete its folder in leaderboards/results/.
"""

import argparse
import logging
import subprocess
import tempfile

import kshot
from kshot.leaderboards.board import find_board
from kshot.leaderboards.entries import submissions_in

TRAINING_DATA = {
    "udr": "800 rows each of 16 tasks, with SmolLM2-135M's feedback. They include trec, sst5, subj, agnews, smcalflow "
    "and e2e.",
    "fitted": "It is fitted to each task's pool, and chooses its settings there. The values that it chooses among were "
    "settled on development rows of trec, sst5, sst2, subj, agnews, clinc150, hwu64, geoquery_question, snips, "
    "smcalflow_first, nl2bash, cogs and e2e_nlg. The two SST tasks share sentences with MR, as all are from Rotten "
    "Tomatoes.",
    **{f"insquad-{name}": "1,389 HotpotQA questions, with model-written paraphrases" for name in ("fl", "gc", "ld")},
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
    for each in board.field:
        if each.name in done or each.name not in (arguments.only or [each.name]):
            continue
        with tempfile.TemporaryDirectory() as run:
            kshot.run_board(board.path, each.spec, annotator=each.annotator, data=data, out=run)
            trained_on = TRAINING_DATA.get(each.retriever, "none")
            folder = kshot.submit(run, author="kshot", code="Built in", revision=commit, training_data=trained_on)
        print(kshot.verify(folder, "reproduced", data=data, board=board.path, rows=arguments.rows, record=True))
    kshot.update_pages(board.path, data=data)


if __name__ == "__main__":
    main()
