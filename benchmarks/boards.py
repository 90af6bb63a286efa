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
_RECIPE = (
    "Its recipe was chosen on development rows of trec, sst5, smcalflow, yahoo, tweet_eval_emotion and cogs, and tried "
    "on geoquery_question. SST-5 shares sentences with MR, as both are from Rotten Tomatoes."
)
ON_THE_POOLS = {  # for the checkpoints that a board's field names
    **dict.fromkeys(("udr", "epr"), f"The board's pools, with SmolLM2-135M's feedback. {_RECIPE}"),
    "ceil": "It starts from EPR's checkpoint, and learns from 300 rows of each pool, with SmolLM2-135M's feedback. "
    f"Its own settings were chosen on development rows of geoquery_question. As for EPR: {_RECIPE}",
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
        if each.lacks_checkpoint:
            print(f"{each.name} has no checkpoint at {each.checkpoint}. Train it as leaderboards/README.md says.")
            continue
        with tempfile.TemporaryDirectory() as run:
            kshot.run_board(board.path, each.spec, annotator=each.annotator, data=data, out=run)
            trained_on = ON_THE_POOLS[each.retriever] if each.checkpoint else TRAINING_DATA.get(each.retriever, "none")
            folder = kshot.submit(run, author="kshot", code="Built in", revision=commit, training_data=trained_on)
        print(kshot.verify(folder, "reproduced", data=data, board=board.path, rows=arguments.rows, record=True))
    kshot.update_pages(board.path, data=data)


if __name__ == "__main__":
    main()
