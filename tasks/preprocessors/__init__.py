"""The functions that a task's source may name as its `preprocessor`."""

from kshot.data.definition import Preprocessor

PREPROCESSORS: dict[str, Preprocessor] = {}
