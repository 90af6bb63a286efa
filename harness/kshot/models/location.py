"""Pins a model's name to the exact files that it means today, without loading or downloading its weights."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from kshot.errors import KshotError, first_line
from kshot.io.hashing import digest, file_digest
from kshot.models.store import Store

# Otherwise transformers replaces a model's layers on a GPU with whatever kernels it can download from the hub that day.
NO_FETCHED_CODE: dict[str, Any] = {"use_kernels": False}

_MODEL_FILES = {".bin", ".jinja", ".json", ".model", ".py", ".safetensors", ".tiktoken", ".txt"}
_ADAPTER = "adapter_config.json"


class Location(NamedTuple):
    path: str
    commit: str | None  # None for a folder
    revision: str  # the commit, or a hash of the folder's files; for an adapter, then "+" and its base's revision
    base: "Location | None" = None  # the model that a PEFT adapter changes

    def file(self, name: str) -> Path | None:
        """One of the model's files, if it has that."""
        return _hub_file(self.path, self.commit, name) if self.commit else _folder_file(Path(self.path), name)


def locate(name: str, revision: str | None = None, *, cached: bool = True) -> Location:
    """Unless `cached`, a folder's files are hashed afresh, and kshot's cache is neither read nor written."""
    folder = Path(name).expanduser()
    own_revision, _, base_revision = (revision or "").partition("+")
    if folder.is_dir():
        if revision:
            raise KshotError(f"{name} is a folder, which has no revisions. Leave out --revision.")
        found = Location(str(folder), None, _folder_digest(folder, _cached_digest if cached else file_digest))
        config = found.file("config.json") or found.file("modules.json") or found.file(_ADAPTER)
    else:
        config = _hub_config(name, own_revision or None)
        found = Location(name, config.parent.name, config.parent.name)
    if config is None or config.name != _ADAPTER:
        return found
    base = _base(name, config, base_revision, cached)
    return found._replace(revision=f"{found.revision}+{base.revision}", base=base)


def _hub_config(name: str, revision: str | None) -> Path:
    try:
        if config := _hub_file(name, revision, "config.json") or _hub_file(name, revision, _ADAPTER):
            return config
        cause = "it finds no config.json"
    except ImportError:  # a light installation, which the hub is not to blame for
        raise
    except Exception as error:  # the hub's client and its HTTP library each have kinds of their own
        cause = type(error).__name__
    raise KshotError(
        f"The model {name} is not a folder here, and the hub does not give it ({cause}). "
        "Check its name and revision, the network, and `hf auth login` if it is gated."
    )


def _hub_file(repository: str, revision: str | None, name: str) -> Path | None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    with suppress(EntryNotFoundError):
        return Path(hf_hub_download(repository, name, revision=revision))
    return None


def _folder_file(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _base(adapter: str, config: Path, revision: str, cached: bool) -> Location:
    with loading(adapter):
        stated = json.loads(config.read_bytes())
    name = stated.get("base_model_name_or_path")
    try:
        if not name or _folder_file(Path(name).expanduser(), _ADAPTER) == config:
            raise KshotError("It names none.")
        return locate(name, revision or stated.get("revision"), cached=cached)
    except KshotError as error:
        raise KshotError(
            f"{adapter} is an adapter, and needs the base model that `base_model_name_or_path` names in its "
            f"{_ADAPTER}. {error}"
        ) from error


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Report a failure to load as ours. The libraries raise dozens of kinds of error for a bad name or file."""
    from transformers.utils.logging import set_tqdm_hook

    # Its bar for reading the weights would cut into ours. Downloads keep theirs.
    hook = set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    try:
        yield
    except KshotError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise KshotError(
                f"There is not enough memory to load {name}. Close other programs that use the device, or try a "
                "smaller model. A language model may also fit with --dtype bfloat16, --device spread or --device cpu."
            ) from error
        if "trust_remote_code" in str(error):
            raise KshotError(
                f"{name} comes with code of its own, which is not run unasked. "
                "For a language model that you trust, pass --trust-remote-code."
            ) from error
        raise KshotError(f"Cannot load {name}: {first_line(error)} Check that it is a complete model.") from error
    finally:
        set_tqdm_hook(hook)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's has a kind of its own. On a CPU or Apple's GPU, torch raises a RuntimeError."""
    named = type(error).__name__ == "OutOfMemoryError" or isinstance(error, MemoryError)
    return named or any(words in str(error) for words in ("out of memory", "allocate memory", "not enough memory"))


def _folder_digest(folder: Path, digest_of: Callable[[Path], str]) -> str:
    # Sentence encoders keep their further layers in folders such as 1_Pooling.
    paths = (*folder.glob("*"), *folder.glob("[0-9]*_*/*"))
    files = [path for path in paths if path.suffix in _MODEL_FILES and path.is_file()]
    return digest({path.relative_to(folder).as_posix(): digest_of(path) for path in files})


def _cached_digest(path: Path) -> str:
    """Hashing large weights is slow, so each file's hash is kept for as long as the file is not touched."""
    store, status = Store("files"), path.stat()
    key = digest(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if (known := store.get([key]).get(key)) is None:
        known = file_digest(path).encode()
        store.put({key: known})
    return known.decode()
