"""The bot's database: its schema, its migrations and every statement on it."""

from storage.admin import Admin
from storage.backup import Backup
from storage.calls import Calls
from storage.database import StorageError
from storage.erase import Erase
from storage.inbox import Inbox
from storage.log import Log
from storage.log_totals import Totals
from storage.outbox import Outbox
from storage.replay import Replay
from storage.turns import Turns

__all__ = ["StorageError", "Store"]


class Store(Inbox, Turns, Calls, Outbox, Admin, Replay, Log, Totals, Erase, Backup):
    """Open it with `async with Store(path)`. Each base holds one subject's methods."""
