"""The settings of UDR's training, and their values in each preset. EPR and DR-Target are other values of the same."""

from typing import Any, Literal

from pydantic import Field

from kshot.plugin import DEFAULT_ENCODER, TrainingSettings


class UDRSettings(TrainingSettings):
    task_prompt: bool = Field(description="Ablation: the towers read the task's instruction.")
    multi_task: bool = Field(description="Ablation: one pair of towers for all tasks, not one for each.")
    rank_loss: bool = Field(description="Ablation: the list-wise loss, not EPR's.")
    mining: bool = Field(description="Ablation: further rounds, on candidates that the model finds itself.")

    scale: float = Field(ge=0, description="Similarity is this times the cosine. 0 takes the raw inner product.")
    candidates: int = Field(ge=2, description="K: each row's first candidates, from BM25.")
    list_size: int = Field(ge=2, description="l: the candidates that a query brings to a batch.")
    extremes: int = Field(ge=1, description="How many of the best are positives, and of the worst hard negatives.")
    mining_rounds: int = Field(ge=1, description="The rounds after the first.")
    mining_epochs: float = Field(gt=0, description="Passes over the training rows in each of those.")
    mined: int = Field(ge=1, description="The candidates that each row takes from the model in each of those.")

    rank_weight: float = Field(1, ge=0, description="Multiplies L_rank. At 0 the same lists train L_ib alone.")
    anchor: float = Field(0, ge=0, lt=1, description="The share of the pretrained encoder's cosine in retrieval.")

    feedback: Literal["normalised", "sum", "mean"] = Field(
        description="The gold answer's log-probability: among the choices, in all, or per token (the official code's)."
    )
    pair_weights: Literal["ranks", "positions"] = Field(description="By the LM's order, or the model's (the code's).")
    reduction: Literal["sum", "mean"] = Field(description="Over the pairs of a list. The code takes the mean.")
    query_prompt: bool = Field(description="The query's tower reads the instruction too. In the code it does not.")
    stratified: bool = Field(description="A list has one of the best, one of the worst, and the rest from between.")
    keep_candidates: bool = Field(description="Mined candidates join the old ones, as in the code.")
    restart: bool = Field(description="Each round begins again from the pretrained encoder, as in the code.")


_PAPER: dict[str, Any] = {
    **{"encoder": "google-bert/bert-base-uncased", "rank": 0, "pooling": "cls", "scale": 0, "max_length": 256},
    **{"rows": 101_000, "dev_rows": 1_000, "candidates": 50, "list_size": 8, "extremes": 5},
    **{"epochs": 30, "mining_rounds": 3, "mining_epochs": 10, "mined": 50, "steps": None, "seed": 0},
    **{"batch_size": 128, "accumulation": 4, "learning_rate": 1.3e-4, "warmup": 2_000},
    **{"weight_decay": 0, "clip": 2, "dropout": 0.1, "gradient_checkpointing": True},
    **{"task_prompt": True, "multi_task": True, "rank_loss": True, "mining": True},
    **{"feedback": "normalised", "pair_weights": "ranks", "reduction": "sum", "query_prompt": True},
    **{"stratified": False, "keep_candidates": False, "restart": False},
}
_SMALL: dict[str, Any] = _PAPER | {
    **{"encoder": DEFAULT_ENCODER, "rank": 8, "pooling": "mean", "scale": 20, "max_length": 128},
    **{"rows": 800, "dev_rows": 80, "candidates": 6, "list_size": 4, "extremes": 2},
    **{"epochs": 1, "mining_rounds": 1, "mining_epochs": 0.5, "mined": 2, "keep_candidates": True},
    **{"batch_size": 8, "accumulation": 1, "learning_rate": 1e-3, "warmup": 0.05, "dropout": 0},
    "gradient_checkpointing": False,
}
_UNIFIED: dict[str, Any] = _SMALL | {
    **{"rows": 820, "dev_rows": 20, "candidates": 4, "list_size": 3, "extremes": 1, "mining_epochs": 1, "mined": 1},
    **{"stratified": True, "reduction": "mean", "anchor": 0.5},
}
_EPR = {"task_prompt": False, "multi_task": False, "rank_loss": False, "mining": False, "feedback": "sum"}

UDR_PRESETS = {"unified": _UNIFIED, "small": _SMALL, "paper": _PAPER}
EPR_PRESETS = {
    "small": _SMALL | _EPR | {"epochs": 1.5},
    "paper": _PAPER | _EPR | {"batch_size": 120, "accumulation": 1},
}
