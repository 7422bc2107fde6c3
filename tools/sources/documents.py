"""[documents]: `search_knowledge`, over a folder of Markdown and text."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from tools.definition import Arguments, Context, Tool, ToolError
from tools.options import LoadError, ToolOptions
from tools.sources.declared import signature_of
from tools.sources.passages import passages
from tools.sources.settings import DocumentSettings
from tools.sources.source import Overrides
from tools.terms import terms
from tools.text import decode
from tools.threads import in_thread

SUFFIXES = (".md", ".markdown", ".txt")
MAX_FILE_BYTES = 5 * 2**20
RESULTS = 5
QUERY = {"description": "A few keywords, in the language of the documents.", "minLength": 1, "maxLength": 500}
OPTIONS = ToolOptions(
    title="Search documents",
    examples=("What is our refund policy?", "How do I handle a lost parcel?", "退货政策和规定是什么？"),
)

Version = tuple[int, int, int]


class Documents:
    """The index is in memory, and each search first catches up with the files."""

    def __init__(self, folder: Path) -> None:
        self.problem: str | None = None
        self._folder = folder
        self._lock = threading.Lock()
        self._indexed: dict[str, tuple[Version, list[int | None]]] = {}
        self._skipped: dict[str, str] = {}
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE passages USING fts5"
            "(title_terms, body_terms, file UNINDEXED, heading UNINDEXED, text UNINDEXED)"
        )

    async def tools(self, settings: DocumentSettings, overrides: Overrides) -> list[Tool]:
        if not self._folder.is_dir():
            raise LoadError(f"[documents]: {self._folder} is not a folder. Create it, or correct `folder`.")
        await in_thread(self._catch_up)
        tool = signature_of({"query": QUERY}).tool(
            "search_knowledge",
            description="Search the team's documents for policies, procedures and answers. "
            "Cite the file and heading of what you use. Not for live data, such as orders or stock.",
            group="documents",
            read_only=True,
            invoke=self._invoke,
        )
        return [settings.apply(OPTIONS.apply(tool))]

    async def check(self, settings: DocumentSettings) -> str | None:
        await in_thread(self._catch_up)
        if not self._indexed and not self.problem:
            return f"{self._folder} holds no {', '.join(SUFFIXES)} file. Add some, or correct `folder`."
        return self.problem

    async def close(self) -> None:
        def close() -> None:
            with self._lock:
                self._db.close()

        await in_thread(close)

    async def _invoke(self, arguments: Arguments, context: Context) -> dict[str, Any]:
        return {"passages": await in_thread(self._search, arguments["query"])}

    def _search(self, query: str) -> list[dict[str, str]]:
        self._catch_up()
        if not self._folder.is_dir():
            raise ToolError("The folder of documents is missing.", "unavailable")
        # Terms hold only letters and digits. One Chinese character finds the pairs that it starts.
        wanted = [f'"{t}"*' if len(t) == 1 and not t.isascii() else f'"{t}"' for t in set(terms(query))]
        if not wanted:
            return []
        with self._lock:
            rows = self._db.execute(
                "SELECT file, heading, text FROM passages "
                "WHERE passages MATCH ? AND rank MATCH 'bm25(3, 1)' ORDER BY rank LIMIT ?",
                (" OR ".join(wanted), RESULTS),
            ).fetchall()
        return [{"file": file, "heading": heading, "text": text} for file, heading, text in rows]

    def _catch_up(self) -> None:
        with self._lock, self._db:
            present = dict(_files(str(self._folder)))
            for name in [
                name for name, (version, _) in self._indexed.items() if present.get(name) != version
            ]:
                _, rows = self._indexed.pop(name)
                self._db.executemany("DELETE FROM passages WHERE rowid = ?", ((row,) for row in rows))
                self._skipped.pop(name, None)
            for name in sorted(present.keys() - self._indexed.keys()):
                self._indexed[name] = (present[name], self._add(name, size=present[name][0]))
            skipped = [f"{name} ({fix})" for name, fix in self._skipped.items()]
            if not self._folder.is_dir():
                self.problem = f"{self._folder} is gone. Restore it, or correct `folder`."
            else:
                self.problem = f"Not searched: {', '.join(skipped[:10])}." if skipped else None

    def _add(self, name: str, size: int) -> list[int | None]:
        if size > MAX_FILE_BYTES:
            self._skipped[name] = "over 5 MB: split it"
            return []
        path = self._folder / name
        try:
            content = decode(path.read_bytes()).replace("\r\n", "\n")
        except (OSError, UnicodeError) as error:
            self._skipped[name] = "make it readable" if isinstance(error, OSError) else "save it as UTF-8"
            return []
        cited = name.encode(errors="replace").decode()
        rows = []
        for heading, text in passages(content, markdown=path.suffix.lower() != ".txt"):
            title = f"{cited.removesuffix(path.suffix)} {heading}"
            row = (" ".join(terms(title)), " ".join(terms(text)), cited, heading, text)
            rows.append(self._db.execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", row).lastrowid)
        return rows


def _files(root: str, within: str = "") -> Iterator[tuple[str, Version]]:
    """Leaves out what is hidden, and links that lead out of the folder."""
    with suppress(OSError), os.scandir(os.path.join(root, within)) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(root, f"{within}{entry.name}/")
            elif entry.name.lower().endswith(SUFFIXES):
                with suppress(OSError):  # It may be deleted at any moment.
                    if entry.is_file() and (not entry.is_symlink() or _inside(entry.path, root)):
                        stat = entry.stat()
                        yield within + entry.name, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def _inside(link: str, root: str) -> bool:
    return Path(link).resolve().is_relative_to(Path(root).resolve())
