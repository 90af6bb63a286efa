"""The user's own system prompt, label list and request fields: sent, cached apart, recorded and verified."""

import json

import kshot

from loopback import error, saying

SCHEMA = {"type": "json_schema", "json_schema": {"name": "t", "schema": {"properties": {"why": {}, "label": {}}}}}


def protocol(folder):
    (name,) = json.loads((folder / "run.json").read_text())["records"]
    return json.loads((folder / name / "result.json").read_text())["protocol"]


def test_each_change_to_the_request_is_asked_anew_and_recorded(server, evaluate, tmp_path):
    server.respond, given = saying(lambda _: "bug"), {"list_labels": False}
    changes = {
        "system": "Sort {tickets}.",
        "list_labels": True,
        "label_descriptions": {"bug": "it is broken"},
        "request": {"response_format": SCHEMA},
    }
    evaluate(**given)
    for name, value in changes.items():
        given[name] = value
        assert evaluate(**given).to_dict()["requests"] == {"computed": 6, "cached": 0}
        assert protocol(tmp_path / "out")[name] == value

    sent = server.calls[-1].body
    assert json.dumps(sent["response_format"]) == json.dumps(SCHEMA)
    assert sent["messages"][0] == {"role": "system", "content": "Sort {tickets}."}
    listing = "Answer with exactly one of these labels:\n- billing\n- bug: it is broken\n- delivery\n\n"
    assert sent["messages"][1]["content"].startswith(listing)
    assert evaluate(**given).to_dict()["requests"] == {"computed": 0, "cached": 6}
    assert kshot.verify(tmp_path / "out", level="replayed", base_url=server.url).to_dict()["faults"] == []
    assert server.calls[-1].body == sent


def test_a_run_is_verified_after_its_file_of_descriptions_has_gone(server, evaluate, tmp_path):
    server.respond, path = saying(lambda _: "bug"), tmp_path / "labels.txt"
    path.write_text("bug: it is broken\n")
    evaluate(label_descriptions=path)
    path.unlink()
    assert kshot.verify(tmp_path / "out", level="reproduced", base_url=server.url).to_dict()["faults"] == []


def test_a_server_that_refuses_a_temperature_is_usable_and_the_run_says_that_it_sampled(server, evaluate, caplog):
    refusal = error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    server.respond = saying(lambda call: refusal if "temperature" in call.body else "bug")
    assert "sampled" in str(evaluate(kind="generation"))
    assert "takes no temperature of 0" in caplog.text
    assert "sampled" in str(evaluate(kind="generation", request='{"temperature": null}'))
    assert "--request changes the temperature" in caplog.text
