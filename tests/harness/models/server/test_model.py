import subprocess
import sys

import pytest

from kshot.errors import KshotError
from kshot.models.base import Generation, Message, Scoring

from loopback import MODEL, network


def test_identity_tells_servers_models_marks_and_formats_apart(server):
    changes = [{}, {"base_url": f"{server.url}/other"}, {"model": "other"}, {"revision": "v2"}, {"chat": True}]
    assert len({server.model(**change).identity for change in changes}) == len(changes)
    assert server.model().identity.dtype == "server"


def test_identity_ignores_what_cannot_change_an_answer(server):
    other = server.model(base_url=server.url.replace("//", "//me:password@") + "/", concurrency=1, timeout=5)
    assert other.identity == server.model().identity


def test_building_prompts_needs_neither_the_server_nor_torch(server):
    script = f"""
import sys
from kshot.models.base import Scoring
from kshot.models.server.model import ModelSettings, ServerModel
model = ServerModel(ModelSettings("m", base_url={server.url!r}))
assert model.tokenizer.size(Scoring("A:", (" yes",))) < model.tokenizer.context
assert list(model.answer([])) == []
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not server.calls


@pytest.mark.parametrize(
    "text",
    [
        "Review: an unflinching, if overlong, look at small-town life.\nSentiment: positive\n\n",
        "SELECT T1.name FROM city AS T1 WHERE population > 1500000;",
        "東京は日本の首都です 😀 Ça va très bien.",
    ],
)
def test_the_estimate_is_not_below_a_real_count(server, text):
    assert server.model().tokenizer.count(text) >= len(network()[0].encode(text))


def test_a_named_tokenizer_gives_the_counts_and_the_context(server):
    tokenizer = server.model(tokenizer=MODEL, chat=True).tokenizer
    assert (tokenizer.count("Hello wonderful world"), tokenizer.context, tokenizer.chat) == (3, 1024, True)
    assert tokenizer.size(Scoring("Hello", (" a", " wonderful world"))) >= 1 + 2 + 1
    assert tokenizer.size(Generation((Message("user", "Hello"),), (), 20)) > 1 + 20


def test_a_forecast_counts_the_prompt_once_more_than_there_are_choices(server):
    tokens = server.model(tokenizer=MODEL).tokens_to_compute([Scoring(" word" * 100, (" yes", " no"))])
    assert 300 < tokens < 310


def test_different_conversations_are_rendered_differently(server):
    render = server.model(chat=True).tokenizer.render
    assert render((Message("user", "a\nuser: b"),)) != render((Message("user", "a"), Message("user", "b")))


@pytest.mark.parametrize("setting", [{"concurrency": 0}, {"concurrency": 10**6}, {"timeout": 0}, {"timeout": 1e30}])
def test_a_setting_out_of_range_is_refused(server, setting):
    with pytest.raises(KshotError, match=next(iter(setting))):
        server.model(**setting)
