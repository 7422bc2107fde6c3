"""The bot's database: its schema, its migrations and every statement on it."""

from storage.admin import Admin
from storage.calls import Calls
from storage.database import StorageError
from storage.history import History
from storage.inbox import Inbox
from storage.outbox import Outbox
from storage.turns import Turns

__all__ = ["StorageError", "Store"]


class Store(Inbox, Turns, History, Calls, Outbox, Admin):
    """Open it with `async with Store(path)`. Each base holds one subject's methods."""
