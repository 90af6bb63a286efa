"""Which engine each kind of causal model gets, that it is exact, and that it reads what the dry run forecasts."""

from random import Random

import pytest

from kshot.models.engines.choice import candidates, checked_engine
from kshot.models.engines.jobs import GenerationJob, ScoringJob
from kshot.models.engines.long_rope import LongRopeEngine
from kshot.models.engines.prefix import PrefixEngine
from kshot.models.engines.stock import PlainEngine
from kshot.models.engines.tree import TreeEngine

import tiny

END = 3
ENGINES = {
    **dict.fromkeys(["gpt2", "llama", "qwen2", "qwen3", "gemma", "neox", "opt", "mistral-without-window"], TreeEngine),
    **dict.fromkeys(["mistral", "gpt-neo", "gemma2", "gemma3", "gemma4", "phi", "phi3", "olmo2", "olmo3"], TreeEngine),
    **dict.fromkeys(["smollm3", "granite", "mixtral", "qwen3-moe", "gpt-oss", "mistral3", "qwen3-vl"], TreeEngine),
    "phi3-long-rope": LongRopeEngine,
    **dict.fromkeys(["qwen3.5", "qwen3-next", "lfm2", "mpt", "bloom", "falcon-alibi"], PrefixEngine),
    "mamba": PlainEngine,
}

_random = Random(0)
START, A, B, C = ([_random.randrange(4, 40) for _ in range(size)] for size in (20, 11, 70, 4))
CHOICES = [C[:1], C[:2], C, B[:4], B[1:3]]
PROMPTS = [START + A, START + B, START + B[:30] + A, A[:1], START + A + C[:2]]
assert len(PROMPTS[0]) + 1 == tiny.LONG_FROM  # so some of its choices stay within the limit, and others cross it


def engine_and_plain_loop(folder, architecture):
    small = {"vocab_size": 40, "vocab_size_per_layer_input": 40, "bos_token_id": 1, "eos_token_id": END}
    tiny.build(architecture, **small).save_pretrained(folder)

    def load():
        model = tiny.PlainLoop(folder).model
        model.generation_config.update(eos_token_id=[END], pad_token_id=0)
        return model

    return checked_engine(load), tiny.PlainLoop(folder)


def in_order(steps):
    return [result for _, result in sorted(each for step in steps for each in step)]


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "kind"), ENGINES.items())
def test_each_architecture_gets_an_exact_engine_on_prompts_beyond_its_window(tmp_path, architecture, kind):
    engine, plain = engine_and_plain_loop(tmp_path, architecture)
    assert type(engine) is candidates(plain.model.config)[0] is kind
    engine.batch_tokens = 70  # several passes, the long prompts crossing from one to the next

    jobs, read = [ScoringJob(prompt, CHOICES) for prompt in PROMPTS], []
    engine.model.register_forward_pre_hook(
        lambda _model, _arguments, options: read.append(options["input_ids"].numel()), with_kwargs=True
    )
    expected = [[plain.of_tokens(prompt, choice) for choice in CHOICES] for prompt in PROMPTS]
    assert in_order(engine.score(jobs)) == [pytest.approx(row, abs=1e-4, rel=0) for row in expected]
    switches = len(read) if kind is LongRopeEngine else 0  # a pass beyond the limit has one more token
    assert 0 <= sum(read) - kind.tokens_read(jobs, plain.model.config) <= switches
    assert kind is PlainEngine or sum(read) < sum(map(len, PROMPTS)) + len(PROMPTS) * sum(
        len(choice) - 1 for choice in CHOICES
    )

    outputs = in_order(engine.generate([GenerationJob(prompt, 6, lambda _: False) for prompt in PROMPTS]))
    assert outputs == [plain.greedy(prompt, 6, END) for prompt in PROMPTS]
