"""The messages that a model sees, together with their form on the wire."""

from collections.abc import Callable
from typing import Any

import orjson

from bot.wire import dumps
from storage.records import Message


class Conversation(list[Message]):
    """It is only ever appended to, so a request encodes just the messages that the last one lacked."""

    _dialect: object = None
    _encoded = 0
    _items = b""

    def on_wire(self, dialect: object, items_at: Callable[[int], list[dict[str, Any]]]) -> list[object]:
        """Every message's items, ready for a JSON array. They must not depend on a later message."""
        if self._dialect is not dialect:
            self._dialect, self._encoded, self._items = dialect, 0, b""
        added = [dumps(items_at(at))[1:-1] for at in range(self._encoded, len(self))]
        self._encoded, self._items = len(self), b",".join(filter(None, [self._items, *added]))
        return [orjson.Fragment(self._items)] if self._items else []
