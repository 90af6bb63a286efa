"""The readers of public files that are no plain tables. A file's hash is checked first, so its layout is known."""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kshot.data.cells import one_line
from kshot.data.sources import LayoutReader
from kshot.errors import unknown
from kshot.io.frame import Frame

Downloads = Mapping[str, Path]

_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u2018\u2019", "\"\"''")
_GEOQUERY_VARIANT = {39: 1}  # query 39's first variant names a table that is out of scope, and runs nowhere


def geoquery(files: Downloads, split: str) -> Frame:
    """`split` is such as `question-train` or `query-test`. Of a query's variants the creators use the first.

    Their strings are in double quotes, which are not standard SQL, and which some builds of SQLite refuse.
    """
    splits = defaultdict(list)
    for number, query in enumerate(json.loads(files["geography.json"].read_bytes()), 1):
        pattern = query["sql"][_GEOQUERY_VARIANT.get(number, 0)].replace('"', "'")
        for sentence in query["sentences"]:
            question, sql = (_filled(each, sentence["variables"]) for each in (sentence["text"], pattern))
            row = {"question": question, "sql": sql, "pattern": number}
            splits[f"question-{sentence['question-split']}"].append(row)
            splits[f"query-{query['query-split']}"].append(row)
    if split not in splits:
        raise unknown("split", split, splits)
    return _frame(f"GeoQuery {split}", splits[split])


def _filled(text: str, variables: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda word: variables.get(word[0], word[0]), text)


def snips(files: Downloads, split: str) -> Frame:
    """The files of all intents whose names start with `split`."""
    rows = []
    for path in files.values():
        if path.name.startswith(f"{split}_"):
            # One file has an emoji as two encoded surrogates, which the way through UTF-16 joins.
            text = path.read_bytes().decode(errors="surrogatepass").encode("utf-16", "surrogatepass").decode("utf-16")
            rows += [_utterance(intent, each["data"]) for intent, said in json.loads(text).items() for each in said]
    return _frame(f"SNIPS {split}", rows)


def _utterance(intent: str, chunks: Sequence[Mapping[str, str]]) -> dict[str, Any]:
    slots = defaultdict(list)
    for chunk in chunks:
        if "entity" in chunk:
            slots[chunk["entity"]].append(" ".join(chunk["text"].split()))
    parse = {"intent": intent} | {slot: values if values[1:] else values[0] for slot, values in slots.items()}
    text = " ".join("".join(chunk["text"] for chunk in chunks).split())
    return {"text": text, "parse": parse}


def scan(files: Downloads, split: str) -> Frame:
    """With the paper's names for the actions, such as LTURN for I_TURN_LEFT, which take fewer tokens."""
    rows = []
    for line in _lines(files[split]):
        command, actions = line.removeprefix("IN: ").split(" OUT: ")
        actions = actions.replace("I_TURN_LEFT", "LTURN").replace("I_TURN_RIGHT", "RTURN").replace("I_", "")
        rows.append({"command": command, "actions": actions})
    return _frame(f"SCAN {split}", rows, "line")


def smcalflow(files: Downloads, split: str) -> Frame:
    """First turns, since a later one can depend on those before it, less those that are marked as not for use."""
    member = f"{split}.dataflow_dialogues.jsonl"
    with zipfile.ZipFile(files[f"{member}.zip"]) as archive, archive.open(member) as lines:
        turns = {number: json.loads(line)["turns"][0] for number, line in enumerate(lines, 1)}
    rows = {
        number: {"utterance": one_line(turn["user_utterance"]["original_text"]), "lispress": turn["lispress"]}
        for number, turn in turns.items()
        if not turn["skip"]
    }
    return Frame(f"SMCalFlow {member}", ["utterance", "lispress"], list(rows.values()), list(rows))


def nl2bash(files: Downloads, split: str) -> Frame:
    """Curly quotes, which no shell reads, become straight. Commands alike but for quotes and spaces have one `gist`."""
    rows = []
    for description, typed in zip(_lines(files[f"{split}.nl"]), _lines(files[f"{split}.cm"]), strict=True):
        command = typed.translate(_STRAIGHT_QUOTES)
        rows.append({"description": description, "command": command, "gist": re.sub(r"""["'\s]""", "", command)})
    return _frame(f"NL2Bash {split}.nl", rows, "line")


def intents(files: Downloads, split: str) -> Frame:
    return _labelled_lines(split, files[f"{split}/seq.in"], files[f"{split}/label"])


def tweeteval(files: Downloads, split: str) -> Frame:
    return _labelled_lines(split, files[f"{split}_text.txt"], files[f"{split}_labels.txt"])


def _labelled_lines(split: str, texts: Path, labels: Path) -> Frame:
    rows = [{"text": text, "label": label} for text, label in zip(_lines(texts), _lines(labels), strict=True)]
    return _frame(f"{split} ({texts.name})", rows, "line")


def _lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")


def _frame(name: str, rows: Sequence[Mapping[str, Any]], unit: str = "row") -> Frame:
    return Frame(name, list(rows[0]) if rows else [], rows, range(1, len(rows) + 1), unit)


READERS: dict[str, LayoutReader] = {
    reader.__name__: reader for reader in (geoquery, intents, nl2bash, scan, smcalflow, snips, tweeteval)
}
