"""Splits of a data set on the Hugging Face hub, through `datasets`."""

from dataclasses import dataclass
from pathlib import Path

from kshot.data.sources import COMMIT, HubSource
from kshot.errors import KshotError, first_line
from kshot.io.frame import Frame, fold


@dataclass(frozen=True)
class HubFrame(Frame):
    commit: str | None = None  # that the rows are from; unknown for a local folder


def read_hub(source: HubSource, split: str) -> HubFrame:
    import datasets

    revision = source.commit or source.revision
    name = f"{source.id}{f' ({source.config})' if source.config else ''}, split {split}"
    try:
        data = datasets.load_dataset(source.id, source.config, split=split, revision=revision, data_dir=source.data_dir)
    except Exception as error:  # datasets, huggingface_hub, httpx and pyarrow each raise kinds of their own
        raise KshotError(
            f"Cannot load {name} from the hub: {first_line(error)}\n"
            "Check the connection and the id, or give a local copy with `--data DIR`."
        ) from None
    # `datasets` names its cache's folders by commit. Offline it takes the latest of them, whichever was asked for.
    folders = (Path(file["filename"]).parent.name for file in data.cache_files)
    commit = next(filter(COMMIT.fullmatch, folders), None)
    if commit and revision and COMMIT.fullmatch(revision) and commit != revision:
        raise KshotError(
            f"Cannot load {name} at commit {revision}: the hub is out of reach, and the copy that `datasets` has "
            f"cached last is of {commit}. Check the connection, or give a local copy with `--data DIR`."
        )
    table = HubFrame(name, data.column_names, data.to_list(), range(1, len(data) + 1), "row", commit=commit)
    if source.class_names:
        # Plain integers carry no names. Their range is still checked, row by row.
        found = getattr(data.features[table.column(source.target)], "names", source.class_names)
        if list(map(fold, found)) != list(map(fold, source.class_names)):
            raise KshotError(
                f"{name} calls its classes {found}, but the task expects {source.class_names}, so its labels could "
                "be misread. Correct `class_names` and `labels` in a copy of the task's YAML file, or pin a `commit`."
            )
    return table
