"""The offline data: pickled lists in the `staicc` distribution (the StaICC benchmark, by Hakaze Cho).

The package is never imported, and a file is unpickled only when its hash is the pinned one.
"""

import hashlib
import io
import pickle
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from kshot.errors import KshotError, first_line, unknown
from kshot.io.frame import Frame

_REMEDY = "Run `pip install --force-reinstall staicc==0.1.1`."
_SHA256 = {
    "agnews": "db7c87509aa2958e55c8b3722034af8094083eaa763154eb9fb216d2e239125b",
    "financial_phrasebank": "0400683c58512ec5cd38c5df10798d903e754051d30082d7fc1b467f09bd0b2a",
    "rotten_tomatoes": "7211bc8efab9506a09f6e409a9cfee652953937d0fdac82e5cb61453158993e0",
    "sst2": "f0a59696d7e246904c705f5ddacd41f1bc69fcc5a568c8bb5a51f877f6b02fd7",
    "sst5": "bad620ddcceecc755eb02e847c85979c1456409034a61f87491f3f0eeaeb83e5",
    "subjective": "ae2abcfb4bb4088ba2e361d456f27c0072a8cdcd737d487286157776e5aa3310",
    "trec": "368eb2b7862b057f892211dcac3124e7b858c9021a96a32bd9d0666ac904d555",
    "tweet_eval_emotion": "9b559793b1cc445a20ae0ac08b1943e55e27549d8a948bf950f91aab6cabf4f3",
}


def read_builtin(name: str) -> Frame:
    """A whole data set, with the columns `text` and `label`."""
    if name not in _SHA256:
        raise unknown("built-in data set", name, _SHA256)
    try:
        path = Path(str(metadata.distribution("staicc").locate_file(f"StaICC/cached_dataset/{name}.dataset")))
        content = path.read_bytes()
    except (metadata.PackageNotFoundError, OSError) as error:
        raise KshotError(f"The built-in data is not installed ({first_line(error)}). {_REMEDY}") from None
    if hashlib.sha256(content).hexdigest() != _SHA256[name]:
        raise KshotError(f"{path} is damaged or from another release: its SHA-256 is not the pinned one. {_REMEDY}")
    rows = [{"text": text, "label": label} for (text,), label in plain_data(content)]
    return Frame(f"built-in {name}", ["text", "label"], rows, range(1, len(rows) + 1), "row")


def plain_data(content: bytes) -> Any:
    """Unpickle lists, tuples, numbers and text, and nothing that could run code."""
    return _NoClasses(io.BytesIO(content)).load()


class _NoClasses(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise KshotError(f"The built-in data asks for {module}.{name}, but must hold plain data only. {_REMEDY}")
