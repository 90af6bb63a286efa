"""Parquet. Values keep their types."""

from collections import Counter
from typing import Any

from kshot.errors import KshotError, first_line
from kshot.io import limits
from kshot.io.calls import parsed
from kshot.io.frame import Frame

_BATCH = 128  # rows; small, because one stored value may stand for any number of copies


def read_parquet(data: bytes, name: str) -> Frame:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        _check_declared(file, name)
        rows = [row for batch in _batches(file, name) for row in batch.to_pylist()]
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise KshotError(f"{name} cannot be read as Parquet ({first_line(error)}). Export it again.") from None
    return Frame(name, file.schema_arrow.names, rows, range(1, len(rows) + 1), "row", classes=_classes(file))


def _classes(file: Any) -> dict[str, list[str]]:
    """The names of each ClassLabel, or list of them, as the datasets library saves them."""
    match parsed((file.schema_arrow.metadata or {}).get(b"huggingface", b"").decode(errors="replace")):
        case {"info": {"features": dict(features)}}:
            return {column: names for column, feature in features.items() if (names := _names(feature))}
    return {}


def _names(feature: Any) -> list[str]:
    match feature:
        case {"_type": "ClassLabel", "names": list(names)}:
            return list(map(str, names))
        case {"feature": item} | [item]:
            return _names(item)
    return []


def _check_declared(file: Any, name: str) -> None:
    metadata, schema = file.metadata, file.schema_arrow
    limits.check_shape(name, metadata.num_rows, len(schema))
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    limits.check_size(f"{name}, once decompressed,", sum(group.total_byte_size for group in groups), limits.FILE_BYTES)
    values = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    limits.check_shape(name, cells=values)
    for field in schema:
        if _is_deeper(field.type, limits.NESTING - 1):
            raise limits.too_deep(f"{name}, column {field.name!r}")
    for column, count in Counter(schema.names).items():
        if count > 1:
            raise KshotError(f"{name}: {count} columns are called {column!r}. Rename them.")


def _is_deeper(type_: Any, levels: int) -> bool:
    return any(levels == 0 or _is_deeper(type_.field(index).type, levels - 1) for index in range(type_.num_fields))


def _batches(file: Any, name: str) -> list[Any]:
    batches, rows, size = [], 0, 0
    for batch in file.iter_batches(_BATCH, use_threads=False):
        # A categorical column becomes a copy of its value per row, so it is measured in that form.
        plain = [each.dictionary_decode() if hasattr(each, "dictionary") else each for each in batch.columns]
        batch_size = sum(column.nbytes for column in plain)
        if batch_size > limits.ROW_CHARACTERS:
            for index in range(len(batch)):
                if sum(column.slice(index, 1).nbytes for column in plain) > limits.ROW_CHARACTERS:
                    raise limits.too_long(f"{name}, row {rows + index + 1}")
        rows, size = rows + len(batch), size + batch_size
        limits.check_size(f"{name}, once decompressed,", size, limits.FILE_BYTES)
        batches.append(batch)
    return batches
