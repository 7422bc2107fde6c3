"""[sql.NAME]: the operator's statements as tools. The model gives only the values."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from datetime import time as time_of_day
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, CursorResult, bindparam, text
from sqlalchemy.exc import DataError, IntegrityError, SQLAlchemyError

from tools.definition import Arguments, Context, Tool, ToolError, Unconfirmed
from tools.sources import engines
from tools.sources.declared import Signature, bound_values, located, signature_of
from tools.sources.settings import SqlSettings, SqlToolSettings
from tools.sources.source import PROBE_SECONDS, Overrides, overridden, redacted
from tools.threads import in_thread

FIRST_WORD = re.compile(r"(?:[\s(]|--[^\n]*\n|/\*.*?\*/)*(\w*)", re.DOTALL)
SELECTS = {"SELECT", "WITH"}
REVERSIBLE = SELECTS | {"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE"}
CHANGES = re.compile(r"\b(insert|update|delete|merge|replace\s+into)\b", re.IGNORECASE)
SHARE_OF_TIMEOUT = 0.9
"""The database gives up a little before the call does, so that the outcome is known."""


class Database:
    def __init__(self, label: str, settings: SqlSettings) -> None:
        self.label = label
        self.problem: str | None = None
        with located(label):
            self._engine = engines.open_engine(settings.url)

    async def tools(self, settings: SqlSettings, overrides: Overrides) -> list[Tool]:
        return [
            self._tool(name, overridden(declared, name, overrides))
            for name, declared in settings.tools.items()
        ]

    async def check(self, settings: SqlSettings) -> str | None:
        def probe() -> None:
            with self.transaction(read_only=True, deadline=time.monotonic() + PROBE_SECONDS) as connection:
                sqlite = connection.dialect.name == "sqlite"  # It reads the file only when it has to.
                connection.exec_driver_sql("PRAGMA schema_version" if sqlite else "SELECT 1").all()

        try:
            await in_thread(probe)
        except ToolError as error:
            return str(error)
        return None

    async def close(self) -> None:
        await in_thread(self._engine.dispose)

    @contextmanager
    def transaction(self, *, read_only: bool, deadline: float) -> Iterator[Connection]:
        """Commits a write that ends well. Raises ToolError if nothing changed, and otherwise Unconfirmed."""
        connection = self._connect()
        try:
            try:
                engines.begin(connection, read_only=read_only, deadline=deadline)
                yield connection
                if time.monotonic() > deadline:
                    raise ToolError(f"{self.label} took too long.", "unavailable")
            except (SQLAlchemyError, OverflowError, ToolError) as error:
                failure = error if isinstance(error, ToolError) else self._failure(error)
                if not read_only and not engines.roll_back(connection):
                    raise Unconfirmed(f"{failure} But a table without transactions stays changed.") from None
                raise failure from None
            if not read_only:
                self._commit(connection)
        finally:
            engines.end(connection)

    def _connect(self) -> Connection:
        try:
            connection = self._engine.connect()
        except SQLAlchemyError as error:
            self.problem = f"{self.label} can't be reached: {self._reason(error)}. Check its url and server."
            raise ToolError(self.problem, "unavailable") from None
        self.problem = None
        return connection

    def _commit(self, connection: Connection) -> None:
        try:
            connection.commit()
        except SQLAlchemyError as error:
            connection.invalidate()  # SQLite would keep the refused transaction open.
            if isinstance(error, IntegrityError):
                raise self._failure(error) from None
            raise Unconfirmed(f"{self.label} did not confirm the commit: {self._reason(error)}") from None

    def _failure(self, error: Exception) -> ToolError:
        values_at_fault = isinstance(error, IntegrityError | DataError | OverflowError)
        message = f"{self.label} refused: {self._reason(error)}."
        return ToolError(message, "bad_arguments" if values_at_fault else "unavailable")

    def _reason(self, error: Exception) -> str:
        # Only the first line: PostgreSQL goes on to quote the row, masked columns and all.
        first_line = str(getattr(error, "orig", error)).partition("\n")[0]
        url = self._engine.url
        return redacted(first_line, [url.password or "", str(url.query.get("password", ""))])

    def _tool(self, name: str, declared: SqlToolSettings) -> Tool:
        with located(f"{self.label}.tools.{name}"):
            signature = signature_of(declared.parameters)
            call = SqlCall(self, declared, signature)
        tool = signature.tool(
            name,
            description="",
            group=self.label.partition(".")[2],
            read_only=call.read_only,
            invoke=call.run,
        )
        return declared.apply(tool)


class SqlCall:
    def __init__(self, database: Database, declared: SqlToolSettings, signature: Signature) -> None:
        verbs = {FIRST_WORD.findall(sql)[0].upper() for sql in declared.statement}
        selects = verbs <= SELECTS and not any(map(CHANGES.search, declared.statement))
        self.read_only = selects if declared.read_only is None else declared.read_only
        if self.read_only and len(declared.statement) > 1:
            raise ValueError("a tool that only reads takes one statement")
        if self.read_only and "changes" in declared.model_fields_set:
            raise ValueError("`changes` is for a write; for a SELECT that writes, say `read_only = false`")
        if not self.read_only and not verbs <= REVERSIBLE:
            raise ValueError(
                f"{min(verbs - REVERSIBLE)} may not roll back; use INSERT, UPDATE, DELETE or SELECT"
            )
        if declared.single and not self.read_only:
            raise ValueError("`single` is for a tool that only reads")
        lists = {name for name, schema in signature.properties.items() if schema.get("type") == "array"}
        self._statements = []
        used: set[str] = set()
        for statement in map(text, declared.statement):
            names = statement.compile().params.keys()
            used |= names
            self._statements.append(
                statement.bindparams(*(bindparam(n, expanding=True) for n in names & lists))
            )
        signature.check_covers(used)
        if unused := signature.properties.keys() - used:
            raise ValueError(f"no statement uses :{min(unused)}; use it, or take it out of `parameters`")
        self._left_out: Arguments = {name: [] if name in lists else None for name in signature.properties}
        self._database = database
        self._declared = declared

    async def run(self, arguments: Arguments, context: Context) -> Any:
        deadline = time.monotonic() + (self._declared.timeout or Tool.timeout) * SHARE_OF_TIMEOUT
        values = self._left_out | arguments | bound_values(context)
        return await in_thread(self._read if self.read_only else self._write, values, deadline)

    def _read(self, values: Arguments, deadline: float) -> dict[str, Any]:
        cap = 1 if self._declared.single else self._declared.max_rows
        with self._database.transaction(read_only=True, deadline=deadline) as connection:
            engines.limit_rows(connection, cap + 1)
            streamed = {"stream_results": True}
            with connection.execute(self._statements[0], values, execution_options=streamed) as result:
                rows = _records(result, cap + 1)
        if not self._declared.single:
            return {"rows": rows[:cap]} | ({"truncated": True} if len(rows) > cap else {})
        if not rows:
            raise ToolError("Nothing matches.", "not_found")
        if len(rows) > 1:
            raise ToolError("More than one row matches, where one was expected.")
        return rows[0]

    def _write(self, values: Arguments, deadline: float) -> dict[str, Any]:
        changes = self._declared.changes
        least, most = (changes, changes) if isinstance(changes, int) else changes
        changed, returned = 0, []
        with self._database.transaction(read_only=False, deadline=deadline) as connection:
            engines.limit_rows(connection, None)
            for number, statement in enumerate(self._statements, 1):
                with connection.execute(statement, values) as result:
                    if result.returns_rows:
                        returned = _records(result, most + 1)
                        count = len(returned)
                    else:
                        count = engines.rows_changed(connection, result.rowcount)
                if not least <= count <= most:
                    expected = least if least == most else f"{least} to {most}"
                    raise ToolError(
                        f"Statement {number} matched {'too many' if count > most else count} rows, "
                        f"not {expected}, so it was rolled back.",
                        "not_found" if count == 0 else "bad_arguments",
                    )
                changed += count
        return {"rows_changed": changed} | ({"rows": returned[: self._declared.max_rows]} if returned else {})


def _records(result: CursorResult[Any], limit: int) -> list[dict[str, Any]]:
    columns = list(result.keys())
    if len(set(columns)) < len(columns):
        raise ToolError("Two columns of the statement share a name. Tell them apart with AS.", "internal")
    return [dict(zip(columns, map(_plain, row), strict=True)) for row in result.fetchmany(limit)]


def _plain(value: Any) -> Any:
    """JSON data. An amount stays a number, for policies to compare, unless that would lose digits."""
    match value:
        case None | bool() | int() | float() | str() | dict():
            return value
        case Decimal() if value.is_finite() and Decimal(repr(float(value))) == value:
            return int(value) if value == int(value) and abs(value) < 2**53 else float(value)
        case date() | time_of_day():
            return value.isoformat()
        case bytes():
            return f"0x{value.hex()}" if len(value) <= 32 else f"({len(value)} bytes)"
        case list():
            return [_plain(item) for item in value]
    return str(value)
