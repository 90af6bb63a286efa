"""Converts what earlier releases stored into today's formats, as it is read. No other module knows an older format.

Each function takes the JSON or YAML of a file, and returns it as today's kshot would have written it. A file on disk is
never changed. `tests/formats/` has a file of each version. Task files and checkpoints have only gained keys with
defaults, and need no conversion.
"""

from typing import Any

Content = dict[str, Any]

_RETIRED_CHECKPOINTS = {  # by the start of their weights' hash
    "25988363": "udr-25988363",
    "30f4c20e": "epr",
    "d8c806f1": "insquad-fl-d8c806f1",
    "c2fea1e1": "insquad-gc-c2fea1e1",
    "5daff00f": "insquad-ld-5daff00f",
}
_STAGE_DEFAULTS = {"checkpoints": {"trained_on": {"family": None, "corpus": None}}}
_CONDITION_DEFAULTS = {
    "task": {"revision": None},
    "protocol": {"reading": "literal", "list_labels": False}
    | dict.fromkeys(["budget", "system", "label_descriptions", "request"]),
}
# What formats 1 and 2 left out of a submission's digest. Under a key, an inner table stands for the parts' defaults.
_DEFAULTS: Content = {
    **_CONDITION_DEFAULTS,
    "method": {"cross_encoders": [], "ceiling": False, "folds": 0, "rules": 1}
    | {"annotation": {"draw": None} | _STAGE_DEFAULTS}
    | _STAGE_DEFAULTS,
    "counts": {"one_label": None} | dict.fromkeys(["empty", "cut", "refused", "unreadable", "prompts_shortened"], 0),
    "cost": {"usage": None, "prices": None, "selection_tokens": 0, "annotation_seconds": 0, "annotation_tokens": 0},
    **dict.fromkeys(["selected_under", "unit", "fault", "margins", "withheld"]),
    **{"format": 1, "metric_facts": {}, "controls": {}, "scores": {}},
}


def board(stored: Content) -> Content:
    """What was then the only way to read replies, write prompts and split rows is spelt out, to match its entries."""
    if stored.get("format") == 1:
        stored = {"reading": "literal"} | stored | {"format": 2}
    if stored.get("format") == 2:
        stored = {"list_labels": False, "near_copies": "ignore"} | stored | {"format": 3}
    return stored


def result(stored: Content) -> Content:
    """A record's result.json. Before format 4, no regression chose its settings."""
    if stored["format"] in (1, 2):
        stored = _result_in_format_3(stored, stored["format"])
    if stored["format"] == 3:
        stored = stored | {"format": 4, "method": stored["method"] | {"ridge": "fixed"}}
    return stored


def _result_in_format_3(stored: Content, version: int) -> Content:
    method, counts, under = stored["method"], stored["counts"], stored.get("selected_under")
    fitted = method["retriever"].partition(":")[0] == "fitted" and method["options"].get("encoder") != "none"
    return stored | {
        "format": 3,
        "partial": version == 1,
        "protocol": _protocol(stored["protocol"], version),
        "method": method | {"classifier_encoder": method["options"].get("encoder") if fitted else None},
        "counts": counts | {"unreadable": counts["no_label_named"]} if version == 1 else counts,
        "selected_under": under and under | {"protocol": _protocol(under["protocol"], version)},
    }


def _protocol(stored: Content, version: int) -> Content:
    """`literal` was format 1's only rule, and format 2's mark for a rule that had no effect."""
    reading = stored.get("reading", "literal")
    had_effect = stored["scoring"] == "generation" or (version == 1 and stored["chat_template"] is not None)
    return stored | {"reading": reading if had_effect or reading != "literal" else None}


def sample(stored: Content, result: Content) -> Content:
    """A line of samples.jsonl.gz, given the result.json beside it. Format 1 named no faults."""
    names_no_label = result["task"]["kind"] != "generation" and stored["choice"] is None
    return stored | {"fault": "unreadable"} if result["format"] == 1 and names_no_label else stored


def origin(stored: Content) -> Content:
    """A record's origin.json. Own files were once read literally, with text as answers and 28.01 as a number."""
    if not isinstance(stored["task"], dict):
        return stored
    return stored | {"task": {"answers": "text", "decimal_times": True, "literal": True} | stored["task"]}


def as_digested(stored: Content, version: int) -> Content:
    """A file or a sample of a submission, in the form that its digest in a board's verified.json is of."""
    if version >= 3:
        return stored
    if "method" in stored:
        unset: Content = {"checkpoints": [], "annotation": None}
        stored = stored | {"method": _without(stored["method"], unset)}
    return dict(_without(stored, _DEFAULTS))


def _without(stored: Any, defaults: Content) -> Any:
    if isinstance(stored, list):
        return [_without(item, defaults) for item in stored]
    if not isinstance(stored, dict):
        return stored
    inner = {key: value for key, value in defaults.items() if value and isinstance(value, dict)}
    return {
        key: _without(value, inner[key]) if key in inner else value
        for key, value in stored.items()
        if key in inner or key not in defaults or value != defaults[key]
    }


def selector(recipe: Content, models: Content, version: int) -> tuple[Content, Content]:
    """A selector's recipe.json and models.json, whose version is in its selector.json."""
    if version < 3:
        recipe, models = _selector_in_format_3(recipe, models)
    if version < 4:
        recipe = recipe | {"pipeline": recipe["pipeline"] | {"ridge": "fixed"}}
    return recipe, models


def _selector_in_format_3(recipe: Content, models: Content) -> tuple[Content, Content]:
    exported, prompt, options = recipe.get("columns") is not None, recipe["prompt"], recipe["options"]
    copies = exported and recipe["task"]["kind"] == "generation"
    predictor = recipe.get("predictor", {"by": "copy" if copies else "vote", "encoder": None})
    with_encoder = predictor["by"] == "classifier" and predictor["encoder"]
    if exported:  # it hid a pool row from its own input, which only an evaluation should
        prompt = {"reading": "literal"} | prompt | {"allow_overlap": True}
    if recipe.get("rules", 1) == 1:  # BM25 kept Korean words whole, and an encoder's saved prompts were ignored
        options = options | {"korean": "words"} if recipe["retriever"].partition(":")[0] == "bm25" else options
        pins = {name: pin | {"saved_prompts": False} for name, pin in models["encoders"].items()}
        models = models | {"encoders": pins}
    pipeline = {
        "control": "classifier+encoder" if with_encoder else predictor["by"],
        "encoder": predictor["encoder"],
        "retriever": recipe["retriever"],
        "options": options,
        "seed": recipe["seed"],
        "prompt": {"list_labels": False} | prompt,
        "model": {"name": recipe["counting"]["model"], "request": recipe.get("request", {})} if exported else None,
    }
    return recipe | {"pipeline": pipeline}, models


def tuning(stored: Content) -> Content:
    """A tuning.json. Up to format 2 there was one model, and a control always answered in its place."""
    if stored["format"] not in (1, 2):
        return stored

    def described(part: Content) -> Content:
        return part | ({"threshold": 0, "share_asked": 0} if part.get("control") else {"model": stored.get("model")})

    lists = {name: list(map(described, stored[name])) for name in ("measured", "candidates") if name in stored}
    return (
        stored
        | lists
        | {name: described(stored[name]) for name in ("choice", "overruled") if stored.get(name)}
        | {"format": 3}
    )


def retired_checkpoint(weights_hash: str) -> str | None:
    """Where a checkpoint is that an earlier release came with."""
    folder = _RETIRED_CHECKPOINTS.get(weights_hash[:8])
    return folder and (
        f"The checkpoint {weights_hash[:8]} came with kshot up to 0.2.0. To use it, take the folder "
        f"retrievers/checkpoints/{folder} from kshot's commit ddf25ed, and run with the option checkpoint=FOLDER."
    )
