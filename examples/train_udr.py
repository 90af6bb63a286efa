"""UDR trained on a CSV of tickets, and compared with its untrained encoder on rows that it has not seen.

The guide is docs/guides/training.md.
"""

import argparse
from pathlib import Path

import kshot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--file", default=Path(__file__).with_name("tickets.csv"))
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
parser.add_argument("--rows", type=int, default=800, help="train on this many rows at most")
options = parser.parse_args()

tickets = kshot.Files(options.file, input="text", target="label")
training = kshot.train("udr", tickets, out="my-udr", model=options.model, rows=options.rows)
print(training)
print(kshot.evaluate(tickets, ["sbert", training.retriever], model=options.model, k=4, out="runs/my-udr"))
