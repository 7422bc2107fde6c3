"""Who may approve what, worked out apart from the bot's own policy code, and a ledger of consent."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass

from bot.playground import buttons_of, text_of
from tests.properties.onlooker import READING, button_value, field_of
from tests.scene import BOSS, COLLEAGUE, LI

FINANCE = "S0FINANCE"
GUEST = "U0GUEST"
STATES = {words: key.removeprefix("state_") for key, words in READING.items()}
LIMITS = {"place_order": ("arguments.quantity", 5), "refund": ("facts.amount", 500)}


@dataclass(frozen=True)
class Policy:
    """The same for every write."""

    approvers: tuple[str, ...] | None = None
    quorum: int | None = None
    self_approval: bool | None = None
    users: tuple[str, ...] | None = None
    approval: bool | None = None
    boss_above_limit: bool | None = None

    @property
    def toml(self):
        settings = {k: v for k, v in vars(self).items() if v is not None and k != "boss_above_limit"}
        lines = []
        for tool in ("place_order", "refund", "send_invoice"):
            lines += [f"[policy.{tool}]", *(f"{k} = {json.dumps(v)}" for k, v in settings.items())]
        for tool, (value, limit) in LIMITS.items() if self.boss_above_limit else ():
            lines += [f'[[policy.{tool}.when]]\nvalue = "{value}"\nabove = {limit}\napprovers = ["{BOSS}"]']
        return "\n".join(lines)

    def deciders(self, asker, editors, shown, groups):
        if self.boss_above_limit and ((shown.quantity or 0) > 5 or (shown.amount or 0) > 500):
            return {BOSS}
        people = set()
        for name in self.approvers or [asker]:
            people |= set(groups[name]) - {GUEST} if name in groups else {name}
        return people - {asker, *editors} if self.self_approval is False else people


POLICIES = [
    Policy(),
    Policy(approvers=(BOSS,)),
    Policy(approvers=(FINANCE,), quorum=2),
    Policy(approvers=(FINANCE, LI), self_approval=False),
    Policy(boss_above_limit=True),
    Policy(users=(COLLEAGUE,)),
    Policy(approval=False),
]


@dataclass(frozen=True)
class Shown:
    """What one version of a card says."""

    call: str
    item: str
    state: str
    quantity: int | None
    amount: int | None
    buttons: str | None

    @classmethod
    def on(cls, card):
        text = text_of(card)
        quantity, amount = (field_of(card, name) for name in ("quantity", "amount"))
        return cls(
            re.search(r"· `(\w+)`", text)[1],
            field_of(card, "product") or field_of(card, "order"),
            STATES[card.text.rpartition(": ")[2]],
            quantity and int(quantity),
            amount and int(amount),
            button_value(card) if buttons_of(card) else None,
        )


class Consent:
    """The clicks that ought to count: by someone entitled at that moment, on the card as it then stood."""

    def __init__(self):
        self.votes: defaultdict[Shown, set[str]] = defaultdict(set)
        self.asked_again: set[str] = set()
        self.recorded: set[str] = set()

    def last_approved(self, call):
        return next((shown for shown in reversed(self.votes) if shown.call == call), None)
