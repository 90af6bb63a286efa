"""The client against a server that others wrote."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from kshot.errors import KshotError
from kshot.models.base import Generation, Message
from kshot.models.server.model import ServerModel
from kshot.settings import ModelSettings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    options = f"serve {MODEL} --host 127.0.0.1 --port {port} --device cpu --dtype float32"
    command = [Path(sys.executable).with_name("transformers"), *options.split()]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + 300
            while not is_listening(port):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield ServerModel(ModelSettings(model=MODEL, base_url=f"http://127.0.0.1:{port}/v1"))
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
def test_text_and_conversations_get_the_models_greedy_output(served):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(MODEL),
        AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"),
    )

    def greedy(text):
        inputs = tokenizer(text, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=4, do_sample=False)[0, inputs["input_ids"].shape[1] :]
        return tokenizer.decode(ids, skip_special_tokens=True).partition("\n")[0]

    text, turn = "Italy: Rome\nSpain: Madrid\nFrance:", Message("user", "Name a colour.")
    templated = tokenizer.apply_chat_template([turn._asdict()], add_generation_prompt=True, tokenize=False)
    requests = [Generation(text, ("\n",), 4), Generation((turn,), ("\n",), 4)]
    answers = dict(pair for answered in served.answer(requests) for pair in answered)
    assert answers == {0: greedy(text), 1: greedy(templated)}


def test_the_probe_finds_that_it_has_no_echo(served):
    with pytest.raises(KshotError, match="--scoring generation"):
        served.score([("A:", [" yes", " no"])])
