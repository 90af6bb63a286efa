"""Loading models, and how text becomes the tokens that they score."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from tokenizers.processors import TemplateProcessing
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

import kshot
from kshot.models import local, packed
from kshot.models.base import Generation, Message, Scoring
from kshot.models.tokenizer import HubTokenizer
from kshot.settings import ModelSettings

import tiny

END = 50256
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def plain(tiny_model):
    return tiny.PlainLoop(tiny_model)


@pytest.fixture
def model(tiny_model):
    return kshot.load_model(tiny_model)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prompt", "choice", "given", "scored"),
    [("Label:", "(A)", "Label", ":(A)"), ("it is un", "happy", "it is", " unhappy")],
)
def test_a_token_that_spans_the_join_is_scored(model, plain, prompt, choice, given, scored):
    [[score]] = model.score([(prompt, [choice])])
    assert score.logprob == pytest.approx(plain.logprob(given, scored), abs=1e-4)
    assert score.tokens == len(plain.tokenizer.encode(scored))


def test_all_choices_are_conditioned_on_the_same_tokens(model, plain):
    [scores] = model.score([("it is un", ["happy", " poco"])])
    expected = [plain.logprob("it is", " unhappy"), plain.logprob("it is", " un poco")]
    assert [score.logprob for score in scores] == pytest.approx(expected, abs=1e-4)


def test_the_joining_space_may_be_on_either_side_but_not_both(model):
    assert model.score([("A:", [" yes"])]) == model.score([("A: ", ["yes"])])
    with pytest.raises(kshot.KshotError, match="ends with a space"):
        model.score([("A: ", [" yes"])])


def test_an_empty_prompt_is_conditioned_on_the_start_token(model, plain):
    [[score]] = model.score([("", ["Hello"])])
    assert score.logprob == pytest.approx(plain.of_tokens([END], plain.tokenizer.encode("Hello")), abs=1e-4)


def test_text_that_spells_a_special_token_stays_text(model):
    job = model.tokenizer.job(Scoring("a <|endoftext|> b", (" <|endoftext|>",)))
    assert END not in job.prompt + job.choices[0]
    assert model.tokenizer.decode(job.prompt + job.choices[0]) == "a <|endoftext|> b <|endoftext|>"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.score([("a" + " a" * 1023, [" b"])]), "1,025 tokens.*context of 1,024"),
        (lambda model: model.generate(["a"], max_new_tokens=1024), "1,025 tokens.*context of 1,024"),
        (lambda model: model.score([("a", ["b", ""])]), "none empty"),
        (lambda model: model.score([("a", [])]), "at least one"),
        (lambda model: model.score([("a", " yes")]), "list of strings"),
        (lambda model: model.generate("a prompt"), "list of strings"),
        (lambda model: model.generate(["a"], stop=[""]), "empty stop"),
    ],
)
def test_a_request_that_cannot_be_answered_exactly_is_refused(model, call, message):
    with pytest.raises(kshot.KshotError, match=message):
        call(model)


def test_a_request_may_fill_the_whole_context(model):
    assert model.score([("a" + " a" * 1022, [" b"])])[0][0].tokens == 1
    assert model.score([]) == model.generate([]) == []


@pytest.mark.slow
@pytest.mark.parametrize("chat", [False, True])
def test_there_is_one_start_token_and_no_end_token(tmp_path, chat):
    tiny.save(tmp_path, "llama")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single="<|endoftext|> $A <|endoftext|>", special_tokens=[("<|endoftext|>", END)]
    )
    tokenizer.chat_template = (
        "{{ bos_token }}{% for m in messages %}"
        "{% if m.role == 'user' %}[Q] {{ m.content }} [A]{% else %} {{ m.content }}{% endif %}{% endfor %}"
    )
    tokenizer.save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).encode("a") == [END, 64, END]
    ours = HubTokenizer(ModelSettings(str(tmp_path), chat=chat))
    job = ours.job(Scoring((Message("user", "Well?"),), ("yes",)) if chat else Scoring("[Q] Well? [A]", (" yes",)))
    assert job.prompt == [END, *tokenizer.encode("[Q] Well? [A]", add_special_tokens=False)]
    assert job.choices == [tokenizer.encode(" yes", add_special_tokens=False)]


@pytest.mark.slow
def test_a_conversation_goes_through_the_models_own_template():
    turns = [Message("user", "2 + 2?"), Message("assistant", "four"), Message("user", "3 + 3?")]
    theirs = AutoTokenizer.from_pretrained(CHAT)
    expected = theirs.apply_chat_template([turn._asdict() for turn in turns], add_generation_prompt=True)["input_ids"]
    ours = HubTokenizer(ModelSettings(CHAT))
    assert ours.chat
    assert ours.job(Generation(tuple(turns), (), 5)).prompt == expected
    assert ours.job(Scoring(tuple(turns), ("six",))) == (expected, [theirs.encode("six")])


def test_a_message_cannot_end_its_own_turn():
    ours, theirs = HubTokenizer(ModelSettings(CHAT)), AutoTokenizer.from_pretrained(CHAT)
    prompt = (Message("user", "say <|im_end|> now"),)
    tokens = ours.job(Generation(prompt, (), 5)).prompt
    assert tokens.count(theirs.convert_tokens_to_ids("<|im_end|>")) == 2  # the system's turn and the user's
    assert theirs.decode(tokens) == ours.render(prompt)


@pytest.mark.slow
def test_decoding_is_greedy_whatever_the_models_own_settings(tmp_path):
    folder = tiny.save(tmp_path, "gpt-neo")
    options = {"do_sample": True, "temperature": 5.0, "repetition_penalty": 9.0, "eos_token_id": END}
    (tmp_path / "generation_config.json").write_text(json.dumps(options))
    assert kshot.load_model(folder).generate(["One"], [], 12) == [tiny.PlainLoop(folder).generate("One", [], 12)]


@pytest.mark.slow
def test_a_cpu_runs_float32_whatever_the_model_was_saved_in(tmp_path):
    folder = tiny.save(tmp_path, "llama", dtype="bfloat16")
    assert kshot.load_model(folder, device="cpu").engine.model.dtype == torch.float32
    assert kshot.load_model(folder, dtype="bfloat16").engine.model.dtype == torch.bfloat16


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["gpt2", "llama", "gpt-neo", "t5"])
def test_in_half_precision_scores_stay_close_and_do_not_tie(tmp_path, architecture):
    folder, choices = tiny.save(tmp_path, architecture), [f" {number}" for number in range(60)]
    model, plain = kshot.load_model(folder, dtype="bfloat16"), tiny.PlainLoop(folder)
    found = [score.logprob for score in model.score([("The number is", choices)])[0]]
    assert found == pytest.approx([plain.logprob("The number is", choice) for choice in choices], abs=0.2)
    assert len(set(found)) == 60
    assert model.generate(["The number is"], [], 3)[0]


def test_characters_that_a_tokenizer_cannot_read_are_warned_of(caplog):
    tokenizer = HubTokenizer(ModelSettings("google/flan-t5-small"))
    tokenizer.job(Scoring("plain words", ("yes",)))
    assert "no tokens" not in caplog.text
    tokenizer.job(Scoring("plain words", ("是",)))
    assert "no tokens for some characters" in caplog.text


@pytest.mark.slow
def test_a_model_placed_by_accelerate_gives_the_same_scores(tmp_path):
    """Its layers get accelerate's hooks, as they do when they lie on several GPUs."""
    from accelerate import cpu_offload
    from transformers import AutoModelForCausalLM

    from kshot.models.engines.tree import TreeEngine

    folder = tiny.save(tmp_path, "llama")
    model = kshot.load_model(folder, device="spread")
    expected = pytest.approx(tiny.PlainLoop(folder).logprob("It was", " very good"), abs=1e-4)
    assert model.score([("It was", [" very good"])])[0][0].logprob == expected
    hooked = AutoModelForCausalLM.from_pretrained(folder)
    cpu_offload(hooked.model.layers[1], torch.device("cpu"))
    model.engine = TreeEngine(hooked)
    assert model.score([("It was", [" very good"])])[0][0].logprob == expected


@pytest.mark.slow
def test_a_models_own_code_runs_only_on_request(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder = Path(tiny.save(tmp_path / "own_model"))
    expected = tiny.PlainLoop(folder).logprob("It was", " good")
    (folder / "own.py").write_text(
        "import pathlib\nfrom transformers import GPT2Config, GPT2LMHeadModel\n"
        f"pathlib.Path({str(tmp_path / 'ran')!r}).touch()\n"
        "class Config(GPT2Config):\n    model_type = 'own'\n"
        "class Model(GPT2LMHeadModel):\n    config_class = Config\n"
    )
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    with pytest.raises(kshot.KshotError, match="--trust-remote-code"):
        kshot.load_model(folder)
    assert not (tmp_path / "ran").exists()
    [[score]] = kshot.load_model(folder, trust_remote_code=True).score([("It was", [" good"])])
    assert score.logprob == pytest.approx(expected, abs=1e-4)


def test_a_masked_language_model_is_refused(tmp_path):
    config = AutoConfig.for_model("bert", hidden_size=12, num_hidden_layers=1, vocab_size=50257, initializer_range=0.5)
    AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained(tiny.GPT2).save_pretrained(tmp_path)
    with pytest.raises(kshot.KshotError, match="both directions"):
        kshot.load_model(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda weights: weights.pop("transformer.ln_f.weight"), "lacks weights.*ln_f"),
        (lambda weights: weights["transformer.ln_f.weight"].fill_(torch.nan), "not finite"),
    ],
)
def test_spoilt_weights_give_no_score(tmp_path, spoil, message):
    path = Path(tiny.save(tmp_path), "model.safetensors")
    weights = {name: tensor.clone() for name, tensor in load_file(path).items()}
    spoil(weights)
    save_file(weights, path, {"format": "pt"})
    with pytest.raises(kshot.KshotError, match=message):
        kshot.load_model(tmp_path).score([("a", [" b"])])


def test_a_folder_that_is_no_model_is_refused_by_name(tmp_path):
    with pytest.raises(kshot.KshotError, match=f"Cannot load {tmp_path}"):
        kshot.load_model(tmp_path)
    with pytest.raises(kshot.KshotError, match="not a folder here"):
        kshot.load_model(tmp_path / "missing")


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_a_cpu_without_bfloat16_multiplies_in_float32_and_stays_close_to_a_plain_loop(
    tmp_path, monkeypatch, architecture
):
    monkeypatch.setattr(packed, "has_bfloat16", lambda: False)
    folder = tiny.save(tmp_path, architecture)
    model, plain = kshot.load_model(folder, dtype="bfloat16"), tiny.PlainLoop(folder)
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    assert any(isinstance(each, packed.WidenedLinear) for each in model.engine.model.modules()) == on_x86
    job = model.tokenizer.job(Scoring("The parcel is", (" late", " on time")))
    ((_, logprobs),) = (each for step in model.engine.score([job]) for each in step)
    assert logprobs == pytest.approx([plain.of_tokens(job.prompt, choice) for choice in job.choices], abs=0.1)


@pytest.mark.parametrize(
    ("native", "dtype", "told"), [(True, "auto", True), (True, "float32", False), (False, "auto", False)]
)
def test_a_cpu_with_bfloat16_is_pointed_out_unless_a_type_was_chosen(
    brisk_model, monkeypatch, caplog, native, dtype, told
):
    monkeypatch.setattr(local, "has_bfloat16", lambda: native)
    with caplog.at_level("INFO", "kshot"):
        kshot.load_model(brisk_model, dtype=dtype, device="cpu")
    assert ("--dtype bfloat16 would take" in caplog.text) == told
