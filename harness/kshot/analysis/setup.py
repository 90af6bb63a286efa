"""The protocol of a sweep in words, as its records have it."""

from collections.abc import Iterable, Iterator, Sequence

from kshot.stats.comparison import Performance, by_task

_SOURCES = {
    "builtin": "built-in data in kshot's own split, not a paper's",
    "download": "pinned public files",
    "hub": "data from the hub",
    "local": "local samples, not a paper's splits",
    "files": "own files",
}
_REVISION = 12  # characters


def described(performances: Sequence[Performance]) -> Iterator[str]:
    results = [record.result for performance in performances for record in performance.records]
    protocols = [result.protocol for result in results]
    yield "Model: " + _each(
        f"{each.model} (revision {each.revision[:_REVISION]}, {each.dtype}{', chat' * bool(each.chat_template)}, "
        f"up to {each.max_tokens:,} tokens)"
        for each in protocols
    )
    parts = [
        f"k = {_each(each.k for each in protocols)}",
        f"order: {_each(each.order for each in protocols)}",
        f"seeds: {_each(result.seed for result in results)}",
    ]
    if annotations := [result.method.annotation for result in results if result.method.annotation]:
        parts.append(f"labelled rows: {_each(each.budget for each in protocols)}")
        parts.append(f"annotator: {_each(each.annotator for each in annotations)}")
    yield "; ".join(parts)
    for name, own in by_task(performances).items():
        task, scoring = own[0].result.task, own[0].result.protocol.scoring
        yield (
            f"{name}: {task.rows:,} rows and a pool of {task.pool_size:,}, from {_SOURCES[task.source]}; "
            f"template: {_each(performance.result.task.template for performance in own)}; {own[0].metric} by "
            + ("greedy decoding" if task.kind == "generation" else f"{scoring} scoring")
        )


def _each(values: Iterable[object]) -> str:
    return ", ".join(map(str, dict.fromkeys(values)))
