"""Which few of many unlabelled rows to label, and a selector made of them.

The guide is docs/guides/labelling.md. Here the labels that tickets.csv already has stand in for a person.
"""

import argparse
import csv
from pathlib import Path

import kshot

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--budget", type=int, default=20)
options = parser.parse_args()

with Path(__file__).with_name("tickets.csv").open(newline="") as file:
    known = {row["text"]: row["label"] for row in csv.DictReader(file)}
with Path("unlabelled.csv").open("x", newline="") as file:
    csv.writer(file).writerows([["text"], *([text] for text in known)])

chosen = kshot.annotate("unlabelled.csv", input="text", annotator="mfl", budget=options.budget, out="label-these.xlsx")
labelled = [(row["text"], known[row["text"]]) for row in chosen]

selector = kshot.Selector.fit(labelled, "sbert", k=4, template="Text: {input}\nLabel: {target}")
print(selector.prompt("The box came a week late"))
