"""Which retriever and which k suit a CSV of tickets, what the winner gets wrong, and its selector.

The guide is docs/guides/own-data.md.
"""

import argparse
from pathlib import Path

import kshot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--file", default=Path(__file__).with_name("tickets.csv"))
parser.add_argument("--model", default="openai-community/gpt2")
parser.add_argument("--limit", type=int, help="evaluate only this many rows")
options = parser.parse_args()

tickets = kshot.Files(options.file, input="text", target="label")
settings = {"model": options.model, "limit": options.limit}
analysis = kshot.analyze("quantity", tickets, ["random", "bm25", "sbert"], k=[2, 4], out="runs/tickets", **settings)
print(analysis)

best = max(analysis.to_dict()["results"], key=lambda result: result["score"])
for row in kshot.inspect("runs/tickets", retrievers=[best["retriever"]], wrong=True)[:3]:
    print(f"{row['input']!r} is {row['gold']}, not {row['prediction']}. It was shown {row['demo_targets']}.")

kshot.export("runs/tickets", "selector", retriever=best["retriever"], k=best["k"])
print(kshot.Selector.load("selector").prompt("The box came a week late"))
