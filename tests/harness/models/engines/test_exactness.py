"""Every engine against a plain loop over one sequence at a time."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM

import kshot
from kshot.models.engines import blocks
from kshot.models.engines.base import gpu_batch_tokens
from kshot.models.engines.drafting import guess
from kshot.models.engines.jobs import GenerationJob, ScoringJob
from kshot.models.engines.prefix import PrefixEngine
from kshot.models.engines.stock import EncoderDecoderEngine
from kshot.models.engines.tree import TreeEngine
from kshot.models.engines.trie import Trie

import tiny

DEMOS = "Review: a slow, tired film\nIt was bad\nReview: warm and very funny\nIt was good\n"  # 21 tokens
CHOICES = [" good", " good enough for now", " not good at all", " bad"]
REQUESTS = [
    (DEMOS + "Review: dull\nIt was", CHOICES),
    (DEMOS * 7 + "Review: a delight from start to end\nIt was", CHOICES),
    (DEMOS + "Review: dull\nIt was good", [" enough", " and bad"]),  # runs on through the first one's choices
    ("Hello", [" there"]),
    (DEMOS + "Review: dull\nIt was", CHOICES[::-1]),
]
ENGINES = {
    **dict.fromkeys(["gpt2", "mistral3", "qwen3-vl"], TreeEngine),
    "qwen3.5": PrefixEngine,
    **dict.fromkeys(["t5", "bart"], EncoderDecoderEngine),
}


def assert_agrees(model, plain, requests=REQUESTS, cap=4):
    found = [score.logprob for scores in model.score(requests) for score in scores]
    expected = [plain.logprob(prompt, choice) for prompt, choices in requests for choice in choices]
    assert found == pytest.approx(expected, abs=1e-4, rel=0)
    prompts = [prompt for prompt, _ in requests]
    assert model.generate(prompts, ["\n", "ou"], cap) == [plain.generate(each, ["\n", "ou"], cap) for each in prompts]


@pytest.mark.slow
@pytest.mark.parametrize(("architecture", "engine"), ENGINES.items())
def test_text_is_answered_exactly_by_each_kind_of_engine(tmp_path, architecture, engine):
    folder = tiny.save(tmp_path, architecture)
    model, plain = kshot.load_model(folder), tiny.PlainLoop(folder)
    assert type(model.engine) is engine
    model.engine.batch_tokens = 150  # several passes, the long prompt crossing from one to the next
    assert_agrees(model, plain)


@pytest.mark.slow
def test_real_gpt2_agrees():
    requests = [REQUESTS[0], *REQUESTS[2:4]]
    assert_agrees(kshot.load_model(tiny.GPT2), tiny.PlainLoop(tiny.GPT2), requests, cap=6)


@pytest.mark.slow
def test_real_flan_t5_agrees():
    name = "google/flan-t5-small"
    assert_agrees(kshot.load_model(name), tiny.PlainLoop(name), [REQUESTS[0], ("Name a colour.", [" red"])])


def test_rows_score_the_same_alone_and_together(tiny_model):
    model = kshot.load_model(tiny_model)
    for together, request in zip(model.score(REQUESTS), REQUESTS, strict=True):
        alone = model.score([request])[0]
        assert [each.logprob for each in alone] == pytest.approx([each.logprob for each in together], abs=1e-4, rel=0)


@pytest.fixture(scope="module")
def small_llama(tmp_path_factory):
    """With twelve tokens, sequences often share prefixes and outputs often end by themselves."""
    folder = tiny.save(tmp_path_factory.mktemp("llama"), "llama", vocab_size=12, bos_token_id=0, eos_token_id=3)
    model = AutoModelForCausalLM.from_pretrained(folder)
    model.generation_config.eos_token_id = [3]
    return TreeEngine(model), tiny.PlainLoop(folder)


tokens = st.lists(st.integers(0, 2), min_size=1, max_size=9)
scoring_jobs = st.lists(st.builds(ScoringJob, tokens, st.lists(tokens, min_size=1, max_size=3)), min_size=1, max_size=5)


@pytest.mark.slow
@settings(max_examples=40)
@given(scoring_jobs, st.integers(1, 20), st.integers(1, 8))
def test_any_trie_scores_exactly_however_it_is_cut_up(small_llama, jobs, batch_tokens, block_tokens):
    engine, plain = small_llama
    engine.batch_tokens, engine._block_tokens = batch_tokens, block_tokens
    scored = sorted(each for step in engine.score(jobs) for each in step)
    assert [index for index, _ in scored] == list(range(len(jobs)))
    for job, (_, logprobs) in zip(jobs, scored, strict=True):
        assert logprobs == pytest.approx([plain.of_tokens(job.prompt, each) for each in job.choices], abs=1e-4, rel=0)


@settings(max_examples=30)
@given(
    st.lists(st.tuples(tokens, st.integers(1, 12)), min_size=1, max_size=6),
    st.sampled_from([8, 64, 130, 999]),
    st.booleans(),
)
def test_any_prompts_generate_what_transformers_does(small_llama, prompts, batch_tokens, as_on_a_gpu):
    engine, plain = small_llama
    engine._pads_outputs = as_on_a_gpu
    engine.batch_tokens, engine.batch_rows, engine._block_tokens = batch_tokens, 1 + batch_tokens // 64, 3
    jobs = [GenerationJob(prompt, cap, lambda output: 7 in output) for prompt, cap in prompts]
    expected = []
    for index, (prompt, cap) in enumerate(prompts):
        inputs = torch.tensor([prompt])
        output = plain.model.generate(inputs, max_new_tokens=cap, eos_token_id=[3, 7], do_sample=False)[
            0, len(prompt) :
        ]
        expected.append((index, [token for token in output.tolist() if token != 3]))
    assert sorted(each for step in engine.generate(jobs) for each in step) == expected


@settings(max_examples=15)
@given(scoring_jobs)
def test_any_prompts_score_exactly_from_copies_of_the_cache(small_llama, jobs):
    _, plain = small_llama
    jobs = [ScoringJob([token for token in prompt for _ in range(6)], choices) for prompt, choices in jobs]
    scored = sorted(each for step in PrefixEngine(plain.model).score(jobs) for each in step)
    for job, (_, logprobs) in zip(jobs, scored, strict=True):
        assert logprobs == pytest.approx([plain.of_tokens(job.prompt, each) for each in job.choices], abs=1e-4, rel=0)


def test_on_a_gpu_all_running_outputs_attend_in_one_call_a_layer(monkeypatch):
    engine, calls = TreeEngine(tiny.build("llama", vocab_size=12, eos_token_id=None).eval()), []
    engine._pads_outputs = True
    attend = blocks.scaled_dot_product_attention
    monkeypatch.setattr(blocks, "scaled_dot_product_attention", lambda *a, **k: calls.append(1) or attend(*a, **k))
    steps = engine.generate([GenerationJob([first, 1], 5, lambda _: False) for first in range(12)])
    next(steps)  # reads the prompts
    calls.clear()
    next(steps)
    assert len(calls) == engine.model.config.num_hidden_layers


@given(st.lists(tokens, min_size=1, max_size=8))
def test_a_trie_has_one_node_per_distinct_prefix(sequences):
    prefixes = {tuple(sequence[:length]) for sequence in sequences for length in range(1, len(sequence) + 1)}
    assert len(Trie([ScoringJob(each, [[0]]) for each in sequences])) == len(prefixes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [([1, 2, 3, 4, 5, 1, 2], [3, 4]), ([1, 2, 3, 4, 9, 2, 3, 7, 1, 2, 3], [4, 9, 2]), ([1, 2, 3, 2], []), ([1], [])],
)
def test_a_draft_is_what_followed_the_longest_match(text, expected):
    assert guess(text) == expected


@pytest.mark.slow
def test_an_engine_that_ignores_a_wide_window_is_caught_at_load(tmp_path, monkeypatch, caplog):
    folder = tiny.save(tmp_path, "mistral", sliding_window=100)
    mask = blocks.AttentionBlock._mask
    monkeypatch.setattr(blocks.AttentionBlock, "_mask", lambda block, _window, *others: mask(block, None, *others))
    model = kshot.load_model(folder)
    assert type(model.engine) is PrefixEngine
    assert "failed its check" in caplog.text
    assert_agrees(model, tiny.PlainLoop(folder))


def run_out_of_memory_above(model, limit, error=torch.OutOfMemoryError):
    def check(_module, _arguments, options):
        if options["input_ids"].numel() > limit:
            raise error

    model.engine.model.register_forward_pre_hook(check, with_kwargs=True)


@pytest.mark.slow
@pytest.mark.parametrize("error", [torch.OutOfMemoryError, RuntimeError("MPS backend out of memory")])
def test_running_out_of_memory_halves_the_batch_and_loses_nothing(tiny_model, error):
    model = kshot.load_model(tiny_model)
    run_out_of_memory_above(model, 100, error)
    assert_agrees(model, tiny.PlainLoop(tiny_model))
    assert model.engine.batch_tokens == 64


def test_running_out_of_memory_at_the_smallest_batch_is_an_error(tiny_model):
    model = kshot.load_model(tiny_model)
    run_out_of_memory_above(model, 10)
    with pytest.raises(kshot.KshotError, match=r"out of memory.*--max-tokens"):
        model.score(REQUESTS)


def test_gpu_batches_follow_the_free_memory():
    config = type("Config", (), {"hidden_size": 4096, "vocab_size": 128_000})  # about 2 MB a token
    assert [gpu_batch_tokens(gigabytes * 10**9, config) for gigabytes in (0, 2, 10, 70)] == [64, 256, 2048, 8192]
