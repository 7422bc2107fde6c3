"""What admins and the operator did: the audit trail, and what they have switched off."""

import time
from typing import Self

from storage.database import Database, Transaction, transaction

CANARY = ":canary"  # a switch's name otherwise is a tool's, which never holds a colon


class Admin(Database):
    switched_off: frozenset[str] = frozenset()

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        self.switched_off = await self._switches()
        return self

    async def switch(self, name: str, *, on: bool, user: str) -> None:
        await self._switch(name, on, user)
        self.switched_off = await self._switches()

    @transaction
    def audit(self, tx: Transaction, user: str, action: str, detail: str = "") -> None:
        _audit(tx, user, action, detail)

    @transaction
    def probe(self, tx: Transaction) -> None:
        """Raises StorageError unless a commit reaches the disk."""
        tx.execute("INSERT INTO switches VALUES ('')")
        tx.execute("DELETE FROM switches WHERE name = ''")

    @transaction
    def _switch(self, tx: Transaction, name: str, on: bool, user: str) -> None:
        sql = "DELETE FROM switches WHERE name = ?" if on else "INSERT OR IGNORE INTO switches VALUES (?)"
        tx.execute(sql, (name,))
        _audit(tx, user, "switch on" if on else "switch off", name)

    @transaction
    def _switches(self, tx: Transaction) -> frozenset[str]:
        return frozenset(name for (name,) in tx.execute("SELECT name FROM switches"))


def _audit(tx: Transaction, user: str, action: str, detail: str) -> None:
    tx.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?)", (time.time(), user, action, detail))
