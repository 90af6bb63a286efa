"""The part of a task's YAML file that says where its rows are, and how each copy of them is read."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kshot.io.frame import Frame

Preprocessor = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Derives further columns from a source's row."""

LayoutReader = Callable[[Mapping[str, Path], str], Frame]
"""Reads the split of that name from files, given by their names, whose layout is a data set's own."""

COMMIT = re.compile("[0-9a-f]{40}")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class Source(Strict):
    """How to read one copy of the data. Copies differ in their column names and in the order of their labels."""

    columns: dict[str, str] = {}  # a slot of the template's input -> the column that fills it, where the two differ
    input: str | None = None  # replaces the template's, for a copy whose text is already composed
    target: str = "label"
    labels: dict[int | str, str] | None = None  # a value in the target column -> the task's name for that label
    choices: list[str] | str | None = None  # a column per option, or one column of lists
    positions: list[int | str] | None = None  # the target values that mean each option; without them, its text does
    references: str | None = None  # a column of lists, which may be the target's own
    rationale: str | None = None  # a column, for a template with `reasoning`
    delimiter: str | None = Field(default=None, min_length=1)  # between a list's items, where a list is not JSON
    preprocessor: str | None = None
    one_line: list[str] = []  # columns whose line breaks become spaces
    optional: list[str] = []  # slots of the input that may be empty, as long as one is not
    drop_targets: list[int | str] = []  # target values that mark a row as unlabelled
    drop_empty: bool = False  # leave out rows with an empty input or target instead of refusing them
    merge: bool = False  # evaluation rows with the same input become one row with all their references
    group: str | None = None  # a column; rows with one value in it are not independent, and stay on one side of a split
    distinct: bool = False  # the pool keeps the first row of each input, and none of an input that is evaluated


class BuiltinSource(Source):
    file: str


class TableSource(Source):
    """Files in the formats that kshot reads."""

    header: list[str] | None = None  # the columns' names, for files that have none
    encoding: str | None = None


class FilesSource(TableSource):
    """Files named relative to the task's YAML file. Without `test`, `train` is split."""

    train: str
    test: str | None = None


class LocalSource(TableSource):
    folder: str | None = None
    train: str = "train"
    test: str = "test"


class DownloadSource(TableSource):
    """Public files in the folder at `url`. `train` and `test` name two of them or, with a `reader`, two splits."""

    url: str
    sha256: dict[str, str] = Field(min_length=1)  # a file's name -> its hash
    reader: str | None = None
    train: str
    test: str | None = None

    @property
    def folder(self) -> str:
        """The URL's path, at which the files lie in the cache and in a mirror."""
        return unquote(urlsplit(self.url).path).strip("/")

    @model_validator(mode="after")
    def _names_pinned_files(self) -> Self:
        if not re.fullmatch(r"https?://[^/?#@\s]+(/[^?#\s]*)?", self.url):
            raise ValueError("`url` must be a folder's http or https address, with no password and nothing after ?")
        for name, sha256 in self.sha256.items():
            path = f"{self.folder}/{name}" if self.folder else name
            if re.search(r"[\\:\0]", path) or {"", ".", ".."} & set(path.split("/")):
                raise ValueError(f"{path!r} must be a plain path, with no `..`, `//`, colon or backslash")
            if not re.fullmatch("[0-9a-fA-F]{64}", sha256):
                raise ValueError(f"the SHA-256 of {name} must be 64 hexadecimal digits, as `sha256sum` prints them")
        for part in () if self.reader else (self.train, self.test or self.train):
            if (name := part.partition(":")[0]) not in self.sha256:
                raise ValueError(f"{name} is not pinned. Add it, with its hash, to `sha256`")
        return self


class HubSource(Source):
    id: str
    config: str | None = None
    revision: str | None = None
    # Left out of the definition's hash, so that pinning a task keeps its earlier runs valid. Rows have their own hash.
    commit: str | None = Field(default=None, exclude=True)
    data_dir: str | None = None
    train: str = "train"
    test: str = "test"
    class_names: list[str] | None = None  # the names that the target column gives its classes 0, 1, ...

    @model_validator(mode="after")
    def _names_one_state(self) -> Self:
        if self.commit is not None and not COMMIT.fullmatch(self.commit):
            raise ValueError("`commit` must be all 40 digits of one, in lower case. Give a branch or tag as `revision`")
        if self.commit and self.revision:
            raise ValueError("`commit` and `revision` both say what to load. Remove one")
        return self


class Sources(Strict):
    files: FilesSource | None = None
    builtin: BuiltinSource | None = None
    download: DownloadSource | None = None
    local: LocalSource | None = None
    hub: HubSource | None = None
