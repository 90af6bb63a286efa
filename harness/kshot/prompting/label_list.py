"""The allowed labels as a prompt lists them, with the descriptions that a user has written for them."""

from collections.abc import Container, Mapping
from pathlib import Path

from kshot.data.answers import NO_LABELS
from kshot.data.cells import Lookup
from kshot.data.definition import Definition, Template
from kshot.data.label_files import as_texts, read_labels
from kshot.errors import KshotError, unknown

_ONE = "Answer with exactly one of these labels:"
_SEVERAL = f"Answer with all of these labels that apply, separated by commas, or with {NO_LABELS}:"
_NO_OTHER = "the input fits none of the other labels"


def label_list(task: Definition, template: Template, descriptions: Mapping[str, str], only: Container[str] = ()) -> str:
    """Each label in the template's word for it, or `only` those with some of these words."""
    if not task.labels:
        raise KshotError(
            f"{task.name} has no fixed labels to list. Leave out --list-labels and --label-descriptions, "
            "or, for your own files, add `--kind classification`."
        )
    descriptions = {task.abstain: _NO_OTHER, **descriptions} if task.abstain else descriptions
    lines = [
        f"- {word}: {descriptions[label]}" if label in descriptions else f"- {word}"
        for label, word in zip(task.labels, task.words(template), strict=True)
        if not only or word in only
    ]
    return "\n".join([_SEVERAL if task.answers == "set" else _ONE, *lines])


def descriptions_of(task: Definition, given: str | Mapping[str, str] | None) -> dict[str, str]:
    """By the task's own labels, in their order. `given` is a file, or what one holds. It may use a template's words."""
    if given is None or not task.labels:
        return {}
    words = {
        word: label
        for each in task.templates.values()
        for word, label in zip(task.words(each), task.labels, strict=True)
    }
    labels = Lookup(words | {label: label for label in task.labels})
    source = given if isinstance(given, str) else "label_descriptions"
    found: dict[str, str] = {}
    pairs = read_labels(Path(given).expanduser(), labels) if isinstance(given, str) else given.items()
    for name, description in as_texts(pairs, source):
        if name not in labels:
            raise KshotError(f"{source}: {unknown(f'label of {task.name}', name, task.labels)} Correct or remove it.")
        if labels[name] in found:
            raise KshotError(f"{source}: the label {name!r} is described twice. Keep one description.")
        found[labels[name]] = description
    if not any(found.values()):
        raise KshotError(f"{source} describes no label. Write each as `label: description`.")
    return {label: found[label] for label in task.labels if found.get(label)}
