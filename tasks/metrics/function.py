"""A metric that is the user's own function of a prediction and its references."""

import inspect
from collections.abc import Callable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from kshot.data.metric import IN_A_FILE, Outcome
from kshot.errors import KshotError, quoted, unknown
from kshot.io.code import import_file
from kshot.selection.retrieval import blamed_on
from kshot.tasks.metrics.mean import Once, RecordedMean

_FORM = "def score(prediction, references)"


def load(spec: str, folders: Sequence[Path]) -> RecordedMean:
    """From `file.py:function`. The file is looked for in each of the folders."""
    if not (parts := IN_A_FILE.fullmatch(spec)):
        raise KshotError(f"Name the metric's function too, as in {spec}:score.")
    file = parts["file"]
    with blamed_on(spec, "metric"):
        module = import_file(next((folder / file for folder in folders if (folder / file).is_file()), file))
    if not hasattr(module, parts["function"]):
        functions = [name for name, each in vars(module).items() if inspect.isfunction(each)]
        raise unknown(f"function in {file}", parts["function"], functions)
    return metric(spec, getattr(module, parts["function"]))


def name_of(function: object) -> str:
    named = getattr(function, "func", function)  # behind a functools.partial
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def metric(name: str, function: Callable[..., Any]) -> RecordedMean:
    """A parameter named `input` gets the row's. `-> bool` gives the exact intervals and tests of a share."""
    if not callable(function) or isinstance(function, type):
        raise KshotError(f"The metric {quoted(function)} is neither a name nor a function. Write one as `{_FORM}`.")
    try:
        signature = inspect.signature(function)
        wants_input = "input" in list(signature.parameters)[2:]
        signature.bind("", [], **{"input": ""} if wants_input else {})
    except (TypeError, ValueError) as error:
        raise KshotError(f"Metric {name} cannot be called for a row: {error}. Write it as `{_FORM}`.") from None
    binary = signature.return_annotation in (bool, "bool")

    def score(row: Outcome) -> float:
        with blamed_on(f"{name}, given the prediction {quoted(row.prediction)},", "metric"):
            value = function(row.prediction, list(row.references), **{"input": row.text} if wants_input else {})
        return _checked(value, binary, f"Metric {name} returned {quoted(value)} for {quoted(row.prediction)}")

    return RecordedMean(name, Once(lambda rows: [score(row) for row in rows]), binary)


def _checked(value: object, binary: bool, what: str) -> float:
    # A cosine or a sum of shares may pass 1 by a rounding error.
    if not isinstance(value, Real | np.bool_) or not -1e-6 <= float(value) <= 1 + 1e-6:
        raise KshotError(f"{what}. Return True or False, or a number from 0 to 1 that is higher for a better answer.")
    if binary and value not in (0, 1):
        raise KshotError(f"{what}, but is declared `-> bool`. Return True or False, or declare `-> float`.")
    return min(max(float(value), 0.0), 1.0)
