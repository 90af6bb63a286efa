"""Rows with planted labels, and a server whose skill at them is planted too."""

import random
import re

import kshot as api

from loopback import saying
from samples import kshot, wordy, write_csv

LABELS = ("red", "green", "blue")
FIELD = {"retrievers": "bm25", "k": [1, 2, 4]}


class World:
    """Rows of random words, and a model that is right once it is shown `needs` of them, and else says red."""

    def __init__(self, folder, server):
        self.folder, self.server, self.needs = folder, server, 2
        self.write(100)
        server.respond = saying(self.reply)

    def write(self, count, telling=False):
        """In `telling` rows a word gives the label away."""
        words = random.Random(0)
        labels = words.choices(LABELS, k=count)
        self.gold = {
            f"<{at}> {unique} w{words.randrange(30)} w{words.randrange(30)}" + f" {label}ish {label}ly" * telling: label
            for at, (label, unique) in enumerate(zip(labels, wordy(count, words=2), strict=True))
        }
        self.file = write_csv(self.folder / "rows.csv", self.gold.items())

    def texts(self, call):
        """The demonstrations' inputs, and then the query's."""
        return re.findall(r"<\d+>.*", call.prompt)

    def reply(self, call):
        *shown, query = self.texts(call)
        return self.gold[query] if len(shown) >= self.needs else "red"

    @property
    def settings(self):
        return {"model": "planted", "base_url": self.server.url, "scoring": "generation", "chat": False}

    def tune(self, task=None, **options):
        return api.tune(task or api.Files(self.file, "text", "label"), **self.settings | FIELD | options).to_dict()

    def command(self, *options, fails=False):
        files = ["--pool", self.file, "--input", "text", "--target", "label", "--out", self.folder / "out"]
        model = ["--model", "planted", "--base-url", self.server.url, "--scoring", "generation", "--no-chat"]
        return kshot("tune", *files, *model, "-r", "bm25", "-k", 1, "-k", 2, *options, fails=fails)

    def held_out(self):
        return {row["input"] for row in api.inspect(self.folder / "out")}
