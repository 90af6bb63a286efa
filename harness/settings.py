"""The settings of a run. Each field is an option of `kshot run` and a keyword of `kshot.evaluate`."""

from dataclasses import dataclass

DEFAULT_MODEL = "openai-community/gpt2"
ORDERS = ("best-last", "best-first", "random")
SCORINGS = ("mean", "sum", "channel", "calibrated", "generation")
DTYPES = ("auto", "float32", "bfloat16", "float16")
DEVICES = ("auto", "cpu", "spread")


@dataclass(frozen=True)
class DataSettings:
    """Which rows a task runs on. `data` is "builtin", "hub" or a folder; None takes the task's own default."""

    data: str | None = None
    template: str | None = None
    limit: int | None = None
    pool_size: int | None = None


@dataclass(frozen=True)
class PromptSettings:
    """How selected demonstrations become a prompt, and the model's answers a prediction."""

    k: int = 8
    order: str = "best-last"
    scoring: str = "mean"
    max_tokens: int | None = None
    allow_overlap: bool = False


@dataclass(frozen=True)
class ModelSettings:
    """Which model answers, and where it runs. With `base_url` it is on a server. `chat=None` lets the model decide."""

    model: str = DEFAULT_MODEL
    revision: str | None = None
    chat: bool | None = None
    dtype: str = "auto"
    device: str = "auto"
    processes: int = 1
    trust_remote_code: bool = False
    base_url: str | None = None
    tokenizer: str | None = None
    concurrency: int = 8
    timeout: float = 120.0
