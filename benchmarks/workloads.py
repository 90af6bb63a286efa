"""Requests to time. A row is {"prompt", "choices"} or {"prompt", "until", "max_new_tokens"}."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kshot.loading.tasks import load_task
from kshot.models.base import Scoring
from kshot.models.engines.jobs import ScoringJob
from kshot.plugin import Context
from kshot.retrievers.bm25 import BM25
from kshot.settings import DataSettings

Rows = list[dict[str, Any]]

WARM_UP: Rows = [{"prompt": "Warm up", "choices": [" now"]}]
_RATINGS = [" terrible", " bad", " okay", " good", " great"]
_TYPES = [" Description", " Entity", " Abbreviation", " Human", " Location", " Number"]


def load(files: Sequence[Path]) -> dict[str, Rows]:
    """The files' requests by name, or else the built-in ones."""
    workloads = {path.stem: _from_file(path) for path in files} or built_in()
    for name, rows in workloads.items():
        if len({json.dumps([row.get("until"), row.get("max_new_tokens")]) for row in rows}) != 1:
            sys.exit(f"{name} must hold requests of one kind, with the same `until` and `max_new_tokens`.")
    return workloads


def ours(model: Any, rows: Rows) -> list[Any]:
    """kshot's answers: every choice's log-probability, or every output."""
    if "choices" in rows[0]:
        scored = model.score([(row["prompt"], row["choices"]) for row in rows])
        return [score.logprob for scores in scored for score in scores]
    return model.generate([row["prompt"] for row in rows], rows[0]["until"], rows[0]["max_new_tokens"])


def scoring_jobs(model: Any, rows: Rows) -> list[ScoringJob]:
    return [model.tokenizer.job(Scoring(row["prompt"], tuple(row["choices"]))) for row in rows]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _from_file(path: Path) -> Rows:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]


def built_in(queries: int = 32) -> dict[str, Rows]:
    """Five kinds of request, made from the built-in data with BM25's top 8."""
    reviews, questions = _retrieved("sst5", queries), _retrieved("trec", queries)
    news = _retrieved("agnews", queries // 4)
    questions = [(text, [(x, y.replace("Expression", "Abbreviation")) for x, y in demos]) for text, demos in questions]
    shared = reviews[0][1]
    return {
        "sst5": [{"prompt": _prompt(text, demos), "choices": _RATINGS} for text, demos in reviews],
        "trec": [{"prompt": _prompt(text, demos), "choices": _TYPES} for text, demos in questions],
        "fixed": [{"prompt": _prompt(text, shared), "choices": _RATINGS} for text, _ in reviews],
        "feedback": [
            {"prompt": _prompt(text, [demo]), "choices": _RATINGS}
            for text, _ in reviews[: queries // 2]
            for demo in shared
        ],
        "continue": [
            {"prompt": _prompt(_halves(text)[0], [_halves(x) for x, _ in demos]), "until": ["\n"], "max_new_tokens": 48}
            for text, demos in news
        ],
    }


def _retrieved(name: str, count: int) -> list[tuple[str, list[tuple[str, str]]]]:
    task = load_task(name, DataSettings(limit=count, pool_size=5000))
    retriever = BM25()
    retriever.index(task.pool, Context(name, "", 0, None))  # type: ignore[arg-type]
    queries = [row.query for row in task.rows]
    return [
        (query.text, [(task.pool[at].text, task.pool[at].target) for at in reversed(positions)])
        for query, positions in zip(queries, retriever.select(queries, 8), strict=True)
    ]


def _prompt(text: str, demos: list[tuple[str, str]]) -> str:
    return "".join(f"Text: {x}\nAnswer: {y}\n" for x, y in demos) + f"Text: {text}\nAnswer:"


def _halves(text: str) -> tuple[str, str]:
    words = text.split()
    return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])
