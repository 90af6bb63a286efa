"""Which label an answer names. A label that it denies, or only happens to contain, is never the one."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kshot.io.frame import fold
from kshot.io.words import spaced

_LETTER = r"[^\s!-/:-@\[-`{-~¡¿«»،؟।\u2010-\u205e\u3001-\u3020]"  # not \w, which leaves out combining marks
_TOKEN = re.compile(rf"(?<![^\s(:=*\"'`])-?\d+(?:\.\d+)?(?!{_LETTER})|{_LETTER}+|\S")
_WORD = re.compile(rf"-?{_LETTER}")
_SHORT_FORMS = {r"n['\u2019]t\b": " not", r"\bnon\b(?=[-_ ]\w)": "not", r"(?<=\w)['\u2019]s\b": " is", "_": " "}
_JOINT = re.compile(r"(?<=\w)[-'\u2019](?=\w)")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_EMPHASIS = _words("* ` \" ' “ ” \u2018 \u2019 « » 「 」 [ ] { } < >")
_END_OF_SENTENCE = _words(". ! ? 。 ।")
_END_OF_CLAUSE = _END_OF_SENTENCE | _words(", ; ( ) / | - \u2013 — 、")
_DENIALS = _words(
    "not no never neither nor cannot without hardly unlikely doubt unsure whether if than instead false wrong "
    "incorrect free nicht kein keine pas não non niet не нет 不 非 没 沒 无 無 否"
)
_CUES = _words(": = is are was be seems sounds looks as about under say choose pick select ist est es é это 是 为 は")
_VERBAL_CUE = re.compile(r"\b(expresses|conveys|falls into|belongs (to|in)|(relate[sd]|pertains) to)$")
_FILLERS = _words(
    "a an the option choice letter label category class answer clearly definitely probably likely most mostly very "
    "quite overall generally"
)
_REASONS = _words("because since as due based given")
_GRAMMAR = _words("or and but is are was were has have had does do can may might could would if of to than")
# Labels that are also the small change of any sentence, as in "I think", "A refund" and "No idea".
_EVERYDAY = _words("no yes not none other others all both it so maybe unknown general sure ok okay well one")
_CONFIRMATION = re.compile(r"is (the )?((correct|right|best) ?)?(answer|label|option|choice|one|category)?(?<!is )$")
_KEYS = ("label", "answer", "category", "class", "intent", "sentiment", "prediction", "choice")


class _Mention(NamedTuple):
    start: int
    end: int
    choices: list[int]


def named_label(answer: str, choices: Sequence[str]) -> int | None:
    """The position of the one choice that the answer asserts, whatever its case and separators. In doubt, None."""
    if (exact := exact_label(answer, choices)) is not None:
        return exact
    if answer.lstrip().startswith(("{", '["')):
        named = {exact_label(value, choices) for value in _json_values(answer)} - {None}
    else:
        named = {at for line in answer.splitlines() for at in _asserted(line, choices)}
    return named.pop() if len(named) == 1 else None


def most_specific(answer: str, choices: Sequence[str]) -> str:
    """The label `Billing > Refund` for "Billing -> Refund", which would pass for `Billing`. Otherwise the answer."""
    if exact_label(answer, choices) is not None or (named := named_label(answer, choices)) is None:
        return answer
    parent, said = _letters(choices[named]), _letters(answer)
    children = [
        choice
        for choice in choices
        if _letters(choice).startswith(f"{parent} ") and f" {_letters(choice)} " in f" {said} "
    ]
    return max(children, key=len, default=answer)


def _letters(text: str) -> str:
    return " ".join(token for token in _tokens(text) if _WORD.match(token))


def exact_label(answer: str, choices: Sequence[str]) -> int | None:
    """The choice that is the whole answer. Case and separators count only where they tell two choices apart."""
    if (text := answer.strip()) in choices:
        return choices.index(text)
    found = _by_key(tuple(choices)).get(_key(text), [])
    if len(found) > 1:
        found = [at for at in found if fold(choices[at]) in (fold(text), fold(text).removesuffix("."))]
    return found[0] if len(found) == 1 else None


def literal_label(output: str, choices: Sequence[str]) -> int | None:
    """The `literal` rule: the longest choice that the output starts with; failing that, the only one in it."""
    written = spaced(fold(output))
    found = {
        at: match
        for at, choice in enumerate(choices)
        if (match := re.search(rf"(?<!\w){re.escape(spaced(fold(choice)))}(?!\w)", written))
    }
    if opening := [at for at, match in found.items() if match.start() == 0]:
        return max(opening, key=lambda at: len(choices[at]))
    whole = [
        at
        for at, match in found.items()
        if not any(
            other is not match and other.start() <= match.start() and match.end() <= other.end()
            for other in found.values()
        )
    ]
    return whole[0] if len(whole) == 1 else None


def _tokens(text: str) -> list[str]:
    text = fold(text)
    for short, full in _SHORT_FORMS.items():
        text = re.sub(short, full, text)
    return _TOKEN.findall(spaced(_JOINT.sub(" ", text)))


def _key(text: str) -> str:
    return "".join(token for token in _tokens(text) if token not in _EMPHASIS).rstrip(".!。")


@lru_cache(maxsize=64)
def _by_key(choices: tuple[str, ...]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for at, choice in enumerate(choices):
        if (key := _key(choice)) and choices.index(choice) == at:
            positions.setdefault(key, []).append(at)
    return positions


def _json_values(answer: str) -> list[str]:
    """The values of an object or a list. If a key says which is the label, only that."""
    try:
        found: Any = json.loads(answer)
    except (ValueError, RecursionError):
        return []
    if isinstance(found, dict):
        found = [value for key, value in found.items() if key.lower() in _KEYS] or list(found.values())
    values = [each for value in found for each in (value if isinstance(value, list) else [value])]
    return [value if isinstance(value, str) else json.dumps(value) for value in values]


def _asserted(line: str, choices: Sequence[str]) -> Iterator[int]:
    tokens = _tokens(re.sub(r"^#+ ", "", line))
    words = [token for token in tokens if token not in _EMPHASIS]
    marked = [at > 0 and tokens[at - 1] in _EMPHASIS for at, token in enumerate(tokens) if token not in _EMPHASIS]
    for start, end, named in _mentions(words, _by_key(tuple(choices))):
        label = "".join(words[start:end])
        everyday = label in _EVERYDAY or (len(label) == 1 and label.isascii() and label.isalpha())
        # "It is a positive movie review" and "Billing issue", but not "Delivery times vary"
        nouns = 0 if everyday else 2 if _until(words, range(start - 1, -1, -1), _END_OF_CLAUSE) else 1
        if _is_introduced(words, start, marked[start]) and _is_left_standing(words, end, nouns):
            yield from named


def _mentions(words: Sequence[str], by_key: dict[str, list[int]]) -> Iterator[_Mention]:
    """From left to right, the longest label at each place, so that "not good" hides "good"."""
    longest, start = max(map(len, by_key), default=0), 0
    while start < len(words):
        key, mention = "", None
        for end in range(start + 1, len(words) + 1):
            if len(key := key + words[end - 1]) > longest:
                break
            if key in by_key:
                mention = _Mention(start, end, by_key[key])
        if mention:
            yield mention
        start = mention.end if mention else start + 1


def _is_introduced(words: Sequence[str], start: int, marked: bool) -> bool:
    """It follows "is", a colon or the like, is emphasised, or opens a clause; and nothing before it denies it."""
    clause = _until(words, range(start - 1, -1, -1), _END_OF_CLAUSE)
    before = [word for word in reversed(clause) if word not in _FILLERS]
    if not before:  # "It is not, in my view, toxic"
        return _DENIALS.isdisjoint(_until(words, range(start - 1, -1, -1), _END_OF_SENTENCE))
    cued = before[-1] in _CUES or _VERBAL_CUE.search(" ".join(before)) is not None
    return (marked or cued) and _DENIALS.isdisjoint(clause)


def _is_left_standing(words: Sequence[str], end: int, nouns: int) -> bool:
    """Its clause ends, gives a reason, or adds at most so many nouns, as in "a billing issue"."""
    rest = _until(words, range(end, len(words)), _END_OF_CLAUSE | _REASONS | {":", "="})
    mark, *after = words[end + len(rest) : end + len(rest) + 3] or [""]
    if mark == "?" or (mark in (":", "=", "-") and after and after[0] in _DENIALS | {"0", "none"}):
        return False
    if not rest or _CONFIRMATION.match(" ".join(rest)):
        return True
    plain = all(_WORD.match(word) for word in rest) and (_GRAMMAR | _DENIALS).isdisjoint(rest)
    return plain and len(rest) <= nouns


def _until(words: Sequence[str], positions: range, ends: frozenset[str]) -> list[str]:
    """The words at those positions, up to the first of `ends`. A clause is short, so the search is too."""
    found = []
    for at in positions[:60]:
        if words[at] in ends:
            break
        found.append(words[at])
    return found
