"""Describes a run's tasks, protocol and surroundings for its records."""

import json
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any

from kshot.data.definition import Decoding
from kshot.data.files import Files
from kshot.data.task import Task
from kshot.io.hashing import digest
from kshot.models.base import Model
from kshot.plugin import Demo
from kshot.prompting.builder import PromptBuilder
from kshot.prompting.reader import rule_for
from kshot.results.records import Origin, ProtocolFacts, TaskFacts
from kshot.settings import PromptSettings, Settings
from kshot.trust import without_credentials

_LIBRARIES = ("kshot", "torch", "transformers", "accelerate", "sentence-transformers", "faiss-cpu", "numpy", "scipy")


def task_facts(task: Task) -> TaskFacts:
    return TaskFacts(
        name=task.name,
        version=task.definition.version,
        kind=task.definition.kind,
        family=task.definition.family,
        corpus=task.definition.corpus,
        template=task.template_name,
        source=task.source,
        pool_size=len(task.pool),
        # Without defaults and at format 1, so that a later format leaves the hash of an unchanged task as it is.
        definition_hash=digest(task.definition.model_dump(mode="json", exclude_defaults=True) | {"format": 1}),
        pool_hash=digest([(demo.id, demo.text, demo.target, *filter(None, [demo.rationale])) for demo in task.pool]),
        revision=task.revision,
        **row_facts(task),
    )


def row_facts(task: Task) -> dict[str, Any]:
    """The fields of `TaskFacts` that depend on the evaluation rows."""
    return {
        "rows": len(task.rows),
        "rows_hash": digest([(row.query.id, row.query.text, row.query.choices, row.references) for row in task.rows]),
        "near_copies": None if task.originals is None else _near_copies(task, task.originals),
    }


def _near_copies(task: Task, originals: Mapping[str, str]) -> int:
    return sum(demo.id in originals for demo in task.pool) + sum(bool(row.original) for row in task.rows)


def changed_since(facts: TaskFacts, task: Task) -> list[str]:
    """The names of the facts that are no longer true of the task."""
    return [name for name, value in task_facts(task).compared().items() if value != getattr(facts, name)]


def protocol_facts(
    task: Task, model: Model, builder: PromptBuilder, settings: PromptSettings, budget: int | None
) -> ProtocolFacts:
    decoding = task.definition.decoding
    if settings.max_new_tokens and builder.scoring == "generation":
        decoding = Decoding.model_validate(dict(decoding or {}) | {"max_new_tokens": settings.max_new_tokens})
    return ProtocolFacts(
        model=model.identity.name,
        revision=model.identity.revision,
        dtype=model.identity.dtype,
        chat_template=model.identity.chat_template,
        scoring=builder.scoring,
        decoding=None if decoding is None else decoding.model_dump(),
        k=settings.k,
        max_tokens=builder.budget,
        order=settings.order,
        allow_overlap=settings.allow_overlap,
        budget=budget,
        reading=rule_for(builder.reading, task.pool) if builder.reading else None,
        system=settings.system,
        list_labels=builder.lists_labels,
        label_descriptions=builder.descriptions if builder.lists_labels and builder.descriptions else None,
        shortlist=settings.shortlist,
        request=dict(model.request) or None,
    )


def origin(spec: str | Path | Files, settings: Settings, cautions: Sequence[str] = ()) -> Origin:
    task = json.loads(json.dumps(asdict(spec) if isinstance(spec, Files) else spec, default=os.fspath))
    # An address may hold a password, so only that there was one is noted.
    model = asdict(settings.model) | {"base_url": settings.model.base_url and "URL"}
    del model["header"], model["key_variable"]  # and a file must not choose which of a user's secrets is sent
    if settings.model.request:
        model["request"] = json.dumps(without_credentials(json.loads(settings.model.request)))
    data = None if isinstance(spec, Files) else settings.data.data
    return Origin(folder=str(Path.cwd()), task=task, data=data, model=model, cautions=list(cautions))


def environment(model: Model) -> dict[str, Any]:
    machine = {"python": platform.python_version(), "system": platform.system(), "processor": platform.machine()}
    return {**machine, "cores": os.cpu_count(), **model.placement(), "libraries": versions()}


@cache
def versions() -> dict[str, str]:
    """Without those that are installed under another name, as faiss often is beside a GPU."""
    return {name: found.version for name in _LIBRARIES for found in islice(distributions(name=name), 1)}


def one_label(task: Task, prompts: Iterable[Sequence[Demo]]) -> int | None:
    """How many prompts show several demonstrations, all of one label. There a model has only to copy it."""
    if task.definition.kind != "classification":
        return None
    return sum(len(demos) > 1 and len({demo.target for demo in demos}) == 1 for demos in prompts)
