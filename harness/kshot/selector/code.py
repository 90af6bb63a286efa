"""The code that a selector needs in order to serve: its plugin's files, and the libraries, which are few of kshot's."""

import ast
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path, PureWindowsPath

from kshot.errors import KshotError
from kshot.models.embedders import SERVED
from kshot.pipeline import Pipeline
from kshot.plugin import Retriever
from kshot.plugin.installed import installed
from kshot.selection.method import Method
from kshot.selection.registry import as_stored, file_of, resolve
from kshot.selector.bundle import Bundle
from kshot.selector.folder import FileBytes

_CODE = "plugin"
_ALWAYS = (
    *("filelock", "numpy", "platformdirs", "pydantic", "pyyaml", "rank-bm25", "regex", "rich", "safetensors", "scipy"),
    *("beautifulsoup4", "click", "fastapi", "httpx", "openpyxl", "uvicorn"),  # for `kshot predict`, `add` and `serve`
)
_FOR_ONNX = ("onnxruntime", "tokenizers")
_FOR_A_TOKENIZER = ("jinja2", "tokenizers", "transformers")
_FOR_AN_ENCODER = ("accelerate", "sentence-transformers", "torch", "transformers")
_FOR_A_CHECKPOINT = ("peft",)


def from_folder(pipeline: Pipeline, saved: Path, trust_code: bool) -> Method[Retriever]:
    spec = pipeline.retriever
    if file := file_of(spec):
        if not trust_code:
            raise KshotError(
                f"This selector comes with code of its own, in {saved / _CODE}, which is not run unasked. "
                "If you trust it, use Selector.load(folder, trust_code=True)."
            )
        spec = str(saved / _CODE / PureWindowsPath(file).name) + spec.removeprefix(file)
    return as_stored(resolve(spec), pipeline.retriever, pipeline.options or {})


def code_of(spec: str) -> FileBytes:
    """A plugin's file, and the modules and packages beside it that it imports, directly or through each other."""
    if (file := file_of(spec)) is None:
        return {}
    path = Path(file).expanduser().resolve()
    found = {path: path.read_bytes()}
    pending = [path]
    while pending:
        for name in _imported(found[pending.pop()]):
            package = path.parent / name
            modules = [*path.parent.glob(f"{name}.py"), *(package.rglob("*.py") if _is_package(package) else ())]
            new = [module for module in modules if module not in found]
            found |= {module: module.read_bytes() for module in new}
            pending += new
    names = {module: module.relative_to(path.parent).as_posix() for module in found} | {path: Path(file).name}
    return {f"{_CODE}/{names[module]}": content for module, content in found.items()}


def libraries_of(files: FileBytes) -> set[str]:
    """The top-level names that a plugin's code imports."""
    return {name for path, source in files.items() if path.startswith(f"{_CODE}/") for name in _imported(source)}


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _imported(source: bytes) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # in a module that the plugin, which has run, cannot have needed
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def requirements(bundle: Bundle) -> list[str]:
    """At the versions that are installed here. kshot is left out, since installing it would bring all the others."""
    borrowed = bundle.borrowed
    local = any(not pin.path.startswith(SERVED) for pin in borrowed.encoders.values())
    with_torch = (*_FOR_AN_ENCODER, *(_FOR_A_CHECKPOINT if borrowed.checkpoints else ())) if local else ()
    names = {
        *_ALWAYS,
        *(_FOR_A_TOKENIZER if bundle.recipe.counting.vocabulary else ()),
        *(_FOR_ONNX if borrowed.is_portable else with_torch),
        *(["faiss-cpu"] if (bundle.recipe.pipeline.options or {}).get("backend") == "faiss" else ()),
        *_of_the_plugin(bundle),
    }
    return sorted(map(_pinned, {name.lower().replace("_", "-") for name in names} - {"kshot"}))


def _of_the_plugin(bundle: Bundle) -> list[str]:
    if modules := libraries_of(bundle.files):
        providers = packages_distributions()
        return [name for module in modules for name in providers.get(module, ())]
    pipeline = bundle.recipe.pipeline
    names = [pipeline.retriever.partition(":")[0], (pipeline.options or {}).get("by")]  # `by` as `rerank` has it
    return [point.dist.name for name, point in installed("retriever").items() if name in names and point.dist]


def _pinned(name: str) -> str:
    try:
        return f"{name}=={version(name).partition('+')[0]}"  # no index has a local version, such as torch's +cpu
    except PackageNotFoundError:
        return name
