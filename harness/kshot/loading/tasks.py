"""From a task's name to its checked rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kshot.data.decoding import with_decoding
from kshot.data.definition import Definition, Template
from kshot.data.files import Files
from kshot.data.pattern import slots
from kshot.data.registry import definition_path, find_definition, is_yaml, states_metrics
from kshot.data.sources import (
    BuiltinSource,
    DownloadSource,
    FilesSource,
    HubSource,
    LayoutReader,
    LocalSource,
    Source,
    TableSource,
)
from kshot.data.task import Example, Task, held_out_share, input_key, sample, split
from kshot.errors import KshotError, log, unknown
from kshot.io.frame import Frame
from kshot.io.read import find_table, read_table
from kshot.lists import each_once, listed
from kshot.loading.builtin import read_builtin
from kshot.loading.copies import with_originals
from kshot.loading.download import fetch
from kshot.loading.hub import HubFrame, read_hub
from kshot.loading.own import load_files
from kshot.loading.own_labels import suited_to
from kshot.loading.rows import examples, merged
from kshot.loading.splits import Split, as_given
from kshot.settings import DataSettings
from kshot.tasks.metrics import load_metrics
from kshot.tasks.preprocessors.layouts import READERS
from kshot.trust import require_trust

TaskSpec = str | Path | Files

_SOURCES_FOR = {None: ["files", "builtin", "download", "hub"], "builtin": ["builtin"], "hub": ["hub"]}


def load_tasks(
    specs: TaskSpec | Sequence[TaskSpec],
    settings: DataSettings,
    commit: str | None = None,
    *,
    trusted: bool = False,
    start: Path = Path(),
) -> list[Task]:
    given = listed(specs)
    any_named = not all(isinstance(spec, Files) for spec in given)
    for_files = replace(settings, data=None, template=None) if any_named else settings  # else they are a mistake
    tasks = [
        load_files(spec, for_files, start)
        if isinstance(spec, Files)
        else load_task(os.fspath(spec), settings, commit, trusted=trusted, start=start)
        for spec in given
    ]
    each_once("task", [task.name for task in tasks])
    return tasks


def load_task(
    name_or_yaml_path: str,
    settings: DataSettings,
    commit: str | None = None,
    *,
    trusted: bool = False,
    start: Path = Path(),
) -> Task:
    """`commit` replaces that of a hub source, to load what a run had. An empty one lifts the pin.

    Only a `trusted` file may name a metric that runs code or asks a server. Its code may lie in `start`.
    """
    definition, own = find_definition(name_or_yaml_path), is_yaml(name_or_yaml_path)
    if not settings.metrics:
        require_trust(f"The task {name_or_yaml_path}", definition.metrics, trusted)
    template_name = settings.template or next(iter(definition.templates))
    if template_name not in definition.templates:
        raise unknown(f"{definition.name} template", template_name, definition.templates)
    template = definition.templates[template_name]
    source_name, source = _choose(definition, definition.sources_of(template), settings.data)
    if isinstance(source, HubSource) and commit is not None:
        source = source.model_copy(update={"commit": commit})

    folder = None
    if isinstance(source, LocalSource):
        folder = _local_folder(Path(settings.data or "").expanduser(), source.folder or definition.name)
    elif isinstance(source, FilesSource):
        folder = definition_path(name_or_yaml_path).parent
    elif isinstance(source, DownloadSource):
        if source.reader:
            _reader(source.reader)  # a wrong name is refused before anything is downloaded
        folder = fetch(source)
    metrics = load_metrics(
        settings.metrics or definition.metrics, _for_metrics(source, folder, name_or_yaml_path), start
    )

    tables = list(_tables(source, template, folder or Path()))
    grouping = own and settings.near_copies == "group"  # a built-in task keeps its published rows
    if tables[1:]:
        train, test = (examples(table, definition, template, source) for table in tables)
        train, test = as_given(train, test) if grouping else (train, test)
    else:
        train, test = _split(tables[0], definition, template, source, grouping)
    if source.distinct:
        train = _distinct(train, test)
    definition = with_decoding(definition, template, train, test)
    if own and not settings.metrics and not states_metrics(name_or_yaml_path):
        metrics = load_metrics(suited_to(definition.metrics, train), None)
    pool, rows, originals = sample(train, merged(test) if source.merge else test, settings)
    revision = tables[0].commit if isinstance(tables[0], HubFrame) else None
    return Task(definition, template_name, source_name, pool, rows, metrics, revision, originals if grouping else None)


def _for_metrics(source: Source, folder: Path | None, task: str) -> Path | None:
    """Where a metric's database or code is. A folder of downloads holds other tasks' files too, and is not searched."""
    if not (folder and isinstance(source, DownloadSource)):
        return folder
    databases = [folder / name for name in source.sha256 if name.endswith(".sqlite")]
    return databases[0] if len(databases) == 1 else definition_path(task).parent


def _distinct(train: Sequence[Example], test: Sequence[Example]) -> list[Example]:
    """The first row of each input that is not evaluated. A closing full stop or the like makes no other input."""

    def asked(row: Example) -> str:
        return input_key(row.text.rstrip(".?! "), row.choices)

    evaluated = set(map(asked, test))
    first: dict[str, Example] = {}
    for row in train:
        first.setdefault(asked(row), row)
    return [row for key, row in first.items() if key not in evaluated]


def _split(table: Frame, definition: Definition, template: Template, source: Source, grouping: bool) -> Split:
    """A split goes by the rows' words. Templates that share a source take the first one's, and so have equal rows."""
    rows = examples(table, definition, template, source)
    first = next(each for each in definition.templates.values() if source in definition.sources_of(each).values())
    worded = rows if first is template else examples(table, definition, first, source)
    if grouping:
        worded = with_originals(worded)
        originals = {row.place: row.original for row in worded}
        rows = [row._replace(original=originals.get(row.place, "")) for row in rows]
    held_out = {row.place for row in split(worded, held_out_share(len(worded)))[1]}
    return [row for row in rows if row.place not in held_out], [row for row in rows if row.place in held_out]


def _choose(definition: Definition, sources: Mapping[str, Source], data: str | None) -> tuple[str, Source]:
    """The source that `--data` asks for. The default depends on the definition alone, never on the network."""
    wanted = _SOURCES_FOR.get(data, ["local"])
    if name := next((name for name in wanted if name in sources), None):
        return name, sources[name]
    if name := next((name for name in ("files", "download") if name in sources), None):
        log.warning(f"`--data {data}` does not apply to task {definition.name}, which names its own files.")
        return name, sources[name]
    ways = " or ".join(f"`--data {'DIR' if name == 'local' else name}`" for name in sources)
    remedy = f"Use {ways}." if ways else "Name its files in the YAML file: `sources: {files: {train: train.csv}}`."
    raise KshotError(f"Task {definition.name} has no {wanted[0] if data else 'default'} source. {remedy}")


def _local_folder(root: Path, name: str) -> Path:
    if not root.is_dir():
        raise KshotError(f"`--data {root}` is not a folder. Give builtin, hub, or a folder that holds {name}/.")
    if not (root / name).is_dir():
        raise KshotError(f"{root} has no folder {name}. `--data` takes the folder above {name}/train.* and test.*.")
    return root / name


def _tables(source: Source, template: Template, folder: Path) -> Iterator[Frame]:
    """The pool and the evaluation set, or one table that has still to be split."""
    inputs = [source.columns.get(slot, slot) for slot in slots(source.input or template.input)]
    read = partial(read_table, wanted=[] if source.preprocessor else [*inputs, source.target])
    if isinstance(source, TableSource):
        read = partial(read, columns=source.header, encoding=source.encoding)
    match source:
        case BuiltinSource():
            yield read_builtin(source.file)
        case HubSource():
            yield from (read_hub(source, name) for name in (source.train, source.test))
        case LocalSource():
            yield from (read(find_table(folder, stem)) for stem in (source.train, source.test))
        case DownloadSource(train=train, test=test, reader=str(reader)):
            files = {name: folder / name for name in source.sha256}
            yield from (_reader(reader)(files, name) for name in (train, test) if name is not None)
        case DownloadSource(train=train, test=test):
            yield from (read(folder / name) for name in (train, test) if name is not None)
        case FilesSource(train=train, test=test):
            yield from (read(folder / Path(name).expanduser()) for name in (train, test) if name is not None)


def _reader(name: str) -> LayoutReader:
    if name not in READERS:
        raise unknown("reader", name, READERS)
    return READERS[name]
