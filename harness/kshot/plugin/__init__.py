"""All that a retriever, an annotator or a trainer needs of kshot. The built-in methods import nothing else."""

from kshot.errors import KshotError, log, unknown
from kshot.io.hashing import seeded
from kshot.io.progress import progress
from kshot.io.words import spaced
from kshot.plugin.answers import WRITTEN, answer_features
from kshot.plugin.installed import installed_retriever
from kshot.plugin.ngrams import tokens
from kshot.plugin.offline import offline_context
from kshot.plugin.options import between, whole
from kshot.plugin.protocols import (
    DEFAULT_ENCODER,
    Annotator,
    Belief,
    Checkpoint,
    Context,
    CrossEncoder,
    Demo,
    Encoder,
    Labels,
    Passage,
    Query,
    Retriever,
    Scorer,
)
from kshot.plugin.ranking import Floats, NearestNeighbours, Positions, Vectors, choose_backend, top
from kshot.plugin.ridge import Chances, KernelRidge
from kshot.plugin.training import (
    Arrays,
    Batch,
    Corpus,
    Design,
    Documents,
    Encode,
    Teacher,
    Trainer,
    TrainingSettings,
    TrainingTask,
    shuffled_batches,
)
from kshot.settings import DEFAULT_MODEL

__all__ = [
    "DEFAULT_ENCODER",
    "DEFAULT_MODEL",
    "WRITTEN",
    "Annotator",
    "Arrays",
    "Batch",
    "Belief",
    "Chances",
    "Checkpoint",
    "Context",
    "Corpus",
    "CrossEncoder",
    "Demo",
    "Design",
    "Documents",
    "Encode",
    "Encoder",
    "Floats",
    "KernelRidge",
    "KshotError",
    "Labels",
    "NearestNeighbours",
    "Passage",
    "Positions",
    "Query",
    "Retriever",
    "Scorer",
    "Teacher",
    "Trainer",
    "TrainingSettings",
    "TrainingTask",
    "Vectors",
    "answer_features",
    "between",
    "choose_backend",
    "installed_retriever",
    "log",
    "offline_context",
    "progress",
    "seeded",
    "shuffled_batches",
    "spaced",
    "tokens",
    "top",
    "unknown",
    "whole",
]
