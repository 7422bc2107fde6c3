"""A copy of the database, taken beside a running server."""

from contextlib import closing
from pathlib import Path
from sqlite3 import Connection, connect

from storage.database import Database, query


class Backup(Database):
    @query
    def back_up(self, db: Connection, target: Path) -> None:
        """One snapshot, with whatever is still in the write-ahead log, as a single file."""
        target.touch(0o600)
        with closing(connect(target)) as copy:
            db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")
