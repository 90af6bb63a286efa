"""Encoding only the join, against encoding every text whole."""

from os.path import commonprefix

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, models, normalizers, pre_tokenizers, trainers
from transformers import AutoTokenizer, ByT5Tokenizer, PreTrainedTokenizerFast

from kshot.models.base import Message, Scoring
from kshot.models.encoding import Encodings
from kshot.models.tokenizer import HubTokenizer
from kshot.settings import ModelSettings

import tiny

PIECES = [
    *("a", "an", "un", "happy", "The", "LABEL", "'s", "'", "ll", "1", "11", "2024", ":", "?", "(", ")", "...", "_"),
    *(" ", " ", " ", "  ", "\n", "\n\n", "\t", "\r\n", "\xa0", "é", "e\u0301", "\u0301", "Σ", "是", "不", "🙂", "ﬁ"),
    *("<|im_end|>", "<|endoftext|>", "</s>", "<|", "|>"),
]
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


def trained(pre_tokenizer, normalizer=None):
    """Byte-pair merges learnt from every pair and triple of neighbouring pieces, so that many tokens span a join."""
    tokenizer = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.pre_tokenizer, tokenizer.normalizer = pre_tokenizer, normalizer
    corpus = [a + b + c for a in PIECES for b in PIECES for c in PIECES[::5]]
    tokenizer.train_from_iterator(
        corpus, trainers.BpeTrainer(vocab_size=900, special_tokens=["<unk>"], show_progress=False)
    )
    tokenizer.add_special_tokens([tokenizers.AddedToken("<|im_end|>", lstrip=True, rstrip=True)])
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer)


KINDS = {
    "byte-level BPE": lambda: AutoTokenizer.from_pretrained(tiny.GPT2),
    "unigram": lambda: AutoTokenizer.from_pretrained("google/flan-t5-small"),
    "WordPiece": lambda: AutoTokenizer.from_pretrained(tiny.MINILM),
    "bytes, in Python": ByT5Tokenizer,
    "BPE across spaces, as Llama 2's": lambda: trained(pre_tokenizers.Metaspace(prepend_scheme="first", split=False)),
    "BPE after Llama 3's pattern": lambda: trained(pre_tokenizers.Split(Regex(LLAMA_3), "isolated"), normalizers.NFC()),
}


@pytest.fixture(scope="module", params=KINDS)
def encode(request):
    tokenizer = KINDS[request.param]()
    return lambda texts: tokenizer(list(texts), add_special_tokens=False)["input_ids"]


@pytest.mark.slow
@settings(max_examples=100)
@given(texts, texts, st.lists(texts, min_size=1, max_size=3))
def test_a_text_with_each_ending_has_the_tokens_of_the_whole(encode, start, cue, endings):
    text = f"{start} a {cue}"
    stem, ends = Encodings(encode).continued(text, tuple(endings))
    wholes = encode([text + ending for ending in endings])
    assert [stem + end for end in ends] == wholes
    assert stem == commonprefix([*encode([text]), *wholes])  # noqa: RUF071


@pytest.mark.slow
@given(texts, st.lists(texts, min_size=2, max_size=4))
def test_texts_that_start_alike_have_the_tokens_of_the_whole(encode, shared, endings):
    encodings, wholes = Encodings(encode), ["The unhappy LABEL: 11\n" * 19 + shared + end for end in endings]
    assert [encodings.of(text) for text in wholes] == encode(wholes)


@pytest.mark.parametrize("chat", [False, True])
def test_rows_with_many_labels_are_encoded_about_once(chat, monkeypatch):
    ours, encoded = HubTokenizer(ModelSettings("HuggingFaceTB/SmolLM2-135M-Instruct")), []
    call = type(ours.wrapped).__call__
    monkeypatch.setattr(type(ours.wrapped), "__call__", lambda *a, **k: encoded.extend(a[1]) or call(*a, **k))
    prompts = [f"Text: where is card {row}?\nIntent: card_arrival\n" * 30 + "Text: hi\nIntent:" for row in range(20)]
    labels = tuple(f" label_{number}" for number in range(77))
    requests = [Scoring((Message("user", prompt),) if chat else prompt, labels) for prompt in prompts]
    assert [ours.size(each) for each in requests] == [len(job.prompt) + 4 for job in map(ours.job, requests)]
    assert sum(map(len, encoded)) < 1.3 * sum(map(len, prompts))
