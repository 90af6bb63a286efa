"""The benchmarks still fit the code that they measure, and the script for a GPU runs on the CPU at a tiny size."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "gpu.py"


@pytest.mark.slow
def test_every_script_finds_what_it_imports():
    need_the_extra = ("peer", "peer_dspy", "peer_llama", "to_gguf")
    names = [path.stem for path in SCRIPT.parent.glob("*.py") if path.stem not in need_the_extra]
    subprocess.run([sys.executable, "-c", f"import {', '.join(names)}"], cwd=SCRIPT.parent, check=True)


@pytest.mark.slow
def test_the_gpu_script_checks_every_fast_engine_times_and_trains_with_nothing_downloaded(tmp_path):
    bare = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "ACCELERATE_USE_CPU": "1"}
    run = subprocess.run([sys.executable, SCRIPT, "--tiny"], env=bare, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert set(re.findall(r"(\w+)Engine \| (\w+) .* ok ", run.stdout)) == {
        (engine, dtype)
        for engine in ("Tree", "LongRope", "Prefix", "EncoderDecoder")
        for dtype in ("float32", "bfloat16")
    }
    assert re.findall(r"`(\w+)` .* [\d.]+x ", run.stdout) == ["sst5", "trec", "fixed", "feedback", "continue"]
    assert "udr" in run.stdout.partition("The evaluation took")[2]
