"""A filter on the log, and the SQL that picks its entries.

Every query starts from the window's turns, by `turns_by_time`, so its cost follows the traffic in the
window and not the size of the file. CROSS JOIN is SQLite's way to fix that order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal["write", "read", "request", "turn"]
"""A call of either sort, a failed request, or a turn that ended badly or made no call."""
KINDS: tuple[Kind, ...] = get_args(Kind)

TURNS = "turns t INDEXED BY turns_by_time CROSS JOIN threads h ON h.id = t.thread_id"
CALLS_OF_TURN = "CROSS JOIN calls c INDEXED BY calls_by_turn ON c.turn_id = t.id"

# A turn's messages are a run of its thread's, so they need no index of their own.
_END = """coalesce((SELECT seq FROM messages WHERE thread_id = t.thread_id AND seq >= t.first_seq
                    AND turn_id != t.id ORDER BY seq LIMIT 1), 1 << 62)"""
IN_TURN = f"thread_id = t.thread_id AND seq >= t.first_seq AND seq < {_END}"

# A person's message starts with a line such as "[Name <@U…>, local time]".
BODY = "iif(speaker IS NULL, text, substr(text, instr(text, char(10)) + 1))"
NAME = "iif(instr(text, ' <@'), substr(text, 2, instr(text, ' <@') - 2), speaker)"
_LAST_ASKED = f"""FROM messages WHERE thread_id = t.thread_id AND seq < {_END} AND speaker = t.asker
                  ORDER BY seq DESC LIMIT 1"""
ASKER_NAME = f"coalesce((SELECT {NAME} {_LAST_ASKED}), t.asker)"
QUESTION = f"coalesce((SELECT {BODY} {_LAST_ASKED}), '')"


@dataclass(frozen=True, slots=True)
class Filter:
    """An entry passes if it matches one value of each field that has any, and holds all the words."""

    since: float
    until: float
    """The window is on the start of an entry's turn."""
    tools: Sequence[str] = ()
    """Names, or patterns with `*`."""
    users: Sequence[str] = ()
    """Ids, or parts of names. So are `approvers`."""
    approvers: Sequence[str] = ()
    channels: Sequence[str] = ()
    statuses: Sequence[str] = ()
    kinds: Sequence[str] = ()
    words: Sequence[str] = ()


class Selection:
    """A filter as SQL: `FROM … WHERE …` for each table that entries come from, and the values to bind."""

    def __init__(self, filter: Filter) -> None:
        self._filter = filter
        self.values: dict[str, object] = {"since": filter.since, "until": filter.until}
        self._turn = " AND ".join(
            [
                "t.started_at >= :since AND t.started_at < :until",
                self._any("h.channel = ?", filter.channels),
                self._any(f"t.asker = ? OR instr(lower({ASKER_NAME}), lower(?))", filter.users),
            ]
        )

    @property
    def calls(self) -> str:
        approved = self._any("user = ? OR instr(lower(name), lower(?))", self._filter.approvers)
        decided = "EXISTS (SELECT 1 FROM decisions WHERE call_id = c.id AND {})"
        tests = [
            self._any("c.tool GLOB ?", self._filter.tools),
            *self._entry(
                "iif(c.read_only, 'read', 'write')",
                "c.state",
                _holds("c.id", "c.tool", "c.title", "c.arguments", "c.facts", "c.result")
                + f" OR (c.revision AND {decided.format(_holds('detail'))})",
            ),
        ]
        if self._filter.approvers:
            tests += ["c.revision", decided.format(f"action IN ('approve', 'deny') AND {approved}")]
        return f"FROM {TURNS} {CALLS_OF_TURN} WHERE {self._turn} AND {' AND '.join(tests)}"

    @property
    def requests(self) -> str:
        tests = self._entry("'request'", "'failed'", _holds("r.model", "r.trouble", "r.error"))
        return f"""FROM {TURNS} CROSS JOIN requests r ON r.turn_id = t.id
                   WHERE {self._beside_calls(tests)} AND r.trouble IS NOT NULL"""

    @property
    def bare_turns(self) -> str:
        return f"""FROM {TURNS} WHERE {self._beside_calls(self._entry("'turn'", "t.state", "0"))}
                   AND (t.state IN ('failed', 'stopped', 'set_aside')
                        OR NOT EXISTS (SELECT 1 FROM calls WHERE turn_id = t.id))"""

    @property
    def turns(self) -> str:
        """The turns that have an entry."""
        f = self._filter
        if not (f.tools or f.approvers or f.statuses or f.kinds or f.words):
            return f"FROM {TURNS} WHERE {self._turn}"
        ids = " UNION ALL ".join(f"SELECT t.id {s}" for s in (self.calls, self.requests, self.bare_turns))
        return f"FROM turns t WHERE t.id IN ({ids})"

    def _beside_calls(self, tests: list[str]) -> str:
        only_calls = self._filter.tools or self._filter.approvers
        return " AND ".join([self._turn, *tests, "0" if only_calls else "1"])

    def _entry(self, kind: str, status: str, holds: str) -> list[str]:
        said = f"""EXISTS (SELECT 1 FROM messages WHERE {IN_TURN} AND role != 'tool'
                           AND ({_holds(BODY, "uncut_text")}))"""
        return [
            self._any(f"{kind} = ?", self._filter.kinds),
            self._any(f"{status} = ?", self._filter.statuses),
            *(self._any(f"{holds} OR {said}", [word]) for word in self._filter.words),
        ]

    def _any(self, test: str, values: Sequence[str]) -> str:
        tests = []
        for value in values:
            name = f"v{len(self.values)}"
            self.values[name] = value
            tests.append(test.replace("?", f":{name}"))
        return f"({' OR '.join(tests) or 1})"


def _holds(*columns: str) -> str:
    return " OR ".join(f"instr(lower({column}), lower(?))" for column in columns)
