"""What a check gives a retriever: pools and queries, and stand-ins for models and checkpoints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kshot.checkpoints import manifest
from kshot.errors import KshotError
from kshot.plugin import Demo, Passage, Query, offline

K = 4


@dataclass(frozen=True)
class Case:
    """`advice` is the remedy for a retriever that raises an error here."""

    name: str
    task: str
    instruction: str
    pool: tuple[Demo, ...]
    queries: tuple[Query, ...]
    advice: str
    k: int = K


_TEAMS = ("account", "billing", "bug", "delivery", "returns")
# A ticket, its team, and a reply to it.
_TICKETS = (
    ("My card was charged twice for one order.", "billing", "We will refund the second charge."),
    ("The app crashes when I open the basket.", "bug", "Please install the latest version."),
    ("My parcel has not arrived yet.", "delivery", "It should reach you tomorrow."),
    ("I cannot log in since I changed my password.", "account", "We have sent you a link to reset it."),
    ("How do I send back shoes that are too small?", "returns", "Print the label from your order page."),
    ("The invoice shows the wrong amount.", "billing", "A corrected invoice is on its way."),
    ("Search shows an error for every word I type.", "bug", "Search was down, and works again."),
    ("The courier left my parcel at the wrong door.", "delivery", "We have asked the courier to fetch it."),
    ("Please delete my account and all my data.", "account", "Your account will be gone within a week."),
    ("The lamp came broken, and I want to return it.", "returns", "We will collect it for free."),
    ("Why did the price of my plan go up?", "billing", "Your first-year discount has ended."),
    ("The page freezes when I upload a photo.", "bug", "Try a photo of under 10 MB."),
    ("Can the order be delivered on Saturday?", "delivery", "Yes, choose Saturday at the checkout."),
    ("How do I change the email address of my account?", "account", "You can change it under Settings."),
    ("I returned a coat a month ago and heard nothing.", "returns", "It arrived, and we have refunded it."),
    ("Where is the invoice for my last order?", "billing", "It is under Orders, as a PDF."),
)
_ASKED = (
    "I was charged for an order that I cancelled.",
    "Where is my parcel?",
    "The app shows an error when I log in.",
    "Can I return a gift without the invoice?",
    "Someone else changed my password!",
    "Greetings",  # shares no word with the pool, so that many scores tie
)
_NON_LATIN = (
    "我的包裹还没有到。",
    "Приложение не запускается.",
    "لم يصل طلبي بعد",
    "パスワードを忘れました",
    "मेरा बिल गलत है",
    "ขอคืนสินค้าได้ไหม",
    "📦❓",
)
_LONG = " ".join(_ASKED * 100)
_BLANK = ("", " \n", "?!")


def kinds() -> list[Case]:
    """One case for each kind of task."""
    advice = "Mend that line, or raise kshot.KshotError in `index` if the method is not meant for {} tasks."
    replies = [reply for *_, reply in _TICKETS]
    options = [tuple(sorted((replies * 2)[at : at + 2 + at % 3])) for at in range(len(replies))]

    def case(name: str, task: str, instruction: str, targets: Sequence[str], choices: Sequence[Sequence[str]]) -> Case:
        pool = [Demo(f"pool-{at + 1}", row[0], targets[at], tuple(choices[at])) for at, row in enumerate(_TICKETS)]
        queries = [Query(f"query-{at + 1}", text, tuple(choices[at])) for at, text in enumerate(_ASKED)]
        return Case(name, task, instruction, tuple(pool), tuple(queries), advice.format(name))

    teams = [team for _, team, _ in _TICKETS]
    return [
        case("classification", "ticket_teams", "Team for the ticket:", teams, [_TEAMS] * len(teams)),
        case("multiple choice", "ticket_options", "Best reply to the ticket:", replies, options),
        case("generation", "ticket_replies", "Reply to the ticket:", replies, [()] * len(replies)),
    ]


def edges(usual: Case) -> list[Case]:
    """Awkward forms of a case that the retriever accepts."""
    few = "Return at most min(k, len(pool)) positions, and assume no least size of the pool."

    def having(name: str, texts: Sequence[str], advice: str) -> Case:
        """The first rows of the pool, and the first queries, get these texts."""
        pool = [replace(demo, text=text) for demo, text in zip(usual.pool, texts, strict=False)]
        queries = [replace(query, text=text) for query, text in zip(usual.queries, texts, strict=False)]
        pool, queries = [*pool, *usual.pool[len(pool) :]], [*queries, *usual.queries[len(queries) :]]
        return replace(usual, name=name, pool=tuple(pool), queries=tuple(queries), advice=advice)

    return [
        replace(usual, name="k = 0", k=0, advice="Return an empty list for each query when k is 0."),
        replace(usual, name="k above the pool's size", pool=usual.pool[: K - 1], advice=few),
        replace(usual, name="a pool of one", pool=usual.pool[:1], k=1, advice=few),
        having("empty text", _BLANK, "Allow for a text without words, in the pool and as a query."),
        having("duplicate text", _ASKED[:1] * (K + 2), "Allow for equal texts: tell rows apart by their positions."),
        having("very long text", [_LONG], "Cut a text that is too long for the method, or read it in pieces."),
        having("non-Latin text", _NON_LATIN, "Allow for any script, and for text with no spaces between its words."),
    ]


class WithCheckpoints(offline.StandIns):
    trained_on: Sequence[str] = ()

    def checkpoint(self, method: str, source: str | None, encoder: str | None) -> "_Checkpoint":
        """The checkpoint must really be there: made-up settings and towers would test nothing."""
        if source is not None and not Path(source).expanduser().exists():
            raise KshotError(f"The checkpoint {source} is not here, and a check downloads nothing. Give its folder.")
        found = manifest.read_for(method, manifest.find(method, source))
        self.lent.add("checkpoint")
        self.trained_on = [each.name for each in found.data]
        return _Checkpoint(found, manifest.parameters_in(manifest.find(method, source)))


class _Checkpoint:
    def __init__(self, found: manifest.Manifest, parameters: dict[str, NDArray[np.float32]]) -> None:
        self.parameters = parameters
        self.settings, self.towers, self.encoder = found.settings, found.architecture.towers, found.architecture.encoder

    def encode(self, tower: str, passages: Sequence[Passage]) -> NDArray[np.float32]:
        if tower not in self.towers:
            raise KeyError(f"the checkpoint has no tower {tower!r}, only {', '.join(self.towers)}")
        return offline.WordEncoder().encode([body + ending for body, ending in passages])
