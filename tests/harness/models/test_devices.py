"""What is chosen for a GPU. The card itself is pretended; benchmarks/gpu.py runs on a real one."""

from types import SimpleNamespace

import pytest
import torch

from kshot.models import devices
from kshot.training.loop import _mixed_precision


@pytest.fixture
def card(monkeypatch):
    monkeypatch.delenv("ACCELERATE_USE_CPU", raising=False)
    monkeypatch.setattr(devices, "PartialState", lambda: SimpleNamespace(device="cuda:0"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    yield
    torch.backends.cuda.enable_cudnn_sdp(True)


def test_cudnns_attention_is_turned_off_only_when_a_card_is_used(card):
    assert devices.device_for("cpu").type == "cpu" and torch.backends.cuda.cudnn_sdp_enabled()
    assert devices.device_for("auto").type == "cuda" and not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize(
    ("has_bfloat16", "dtype", "expected"),
    [(True, "auto", "bf16"), (True, "float32", "no"), (False, "auto", "no"), (False, "float16", "no")],
)
def test_a_card_trains_in_bfloat16_or_else_in_float32(card, monkeypatch, has_bfloat16, dtype, expected):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    assert _mixed_precision(SimpleNamespace(device="auto", dtype=dtype)) == expected
