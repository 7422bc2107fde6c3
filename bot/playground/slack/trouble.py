"""The ways in which Slack turns down a correct request: rate limits and faults."""

import asyncio
import math
import random
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

from bot.playground.loopback import Json
from bot.playground.slack.methods import METHODS

POST_BURST = 5  # Slack says only "short bursts"


class RateLimits:
    def __init__(self, minute: float) -> None:
        self._second = minute / 60
        self._recent: defaultdict[tuple[str, str], deque[float]] = defaultdict(deque)

    def retry_after(self, method: str, args: Json) -> float:
        """Count this call and give 0, or give the seconds to wait."""
        if method == "chat.postMessage":
            allowed, seconds, channel = POST_BURST, POST_BURST, args["channel"]
        elif per_minute := METHODS[method].per_minute:
            allowed, seconds, channel = per_minute, 60, ""
        else:
            return 0
        now, expiries = time.monotonic(), self._recent[method, channel]
        while expiries and expiries[0] <= now:
            expiries.popleft()
        if len(expiries) >= allowed:
            return math.ceil((expiries[0] - now) / self._second) * self._second
        expiries.append(now + seconds * self._second)
        return 0


@dataclass
class Fault:
    error: str | None = None
    status: int | None = None
    drop: bool = False
    after_effect: bool = False
    retry_after: float = 1
    times: float = 1
    when: Callable[[Json], object] | None = None
    hold: asyncio.Event | None = None
    hits: int = 0


class Faults:
    def __init__(self, minute: float) -> None:
        self.planned: defaultdict[str, list[Fault]] = defaultdict(list)
        self.rate = 0.0
        self.random = random.Random(0)
        self._kinds = [
            Fault(status=429, retry_after=minute / 60),
            Fault(status=500),
            Fault(error="internal_error", after_effect=True),
            Fault(drop=True),
            Fault(drop=True, after_effect=True),
        ]

    def take(self, method: str, args: Json) -> Fault | None:
        for fault in self.planned[method]:
            if fault.hits < fault.times and (fault.when is None or fault.when(args)):
                fault.hits += 1
                return fault
        return self.random.choice(self._kinds) if self.random.random() < self.rate else None
