"""The windows of idle threads, so that a thread's next turn need not read its history again."""

from cachetools import LRUCache

from bot.agent.window import Window
from storage.records import Edition, Place, Work

KEPT_TOKENS = 600_000  # about 10 MB
ROW_TOKENS = 20  # what a row weighs beside its text


class KeptWindows:
    def __init__(self) -> None:
        self._windows: LRUCache[Place, Window] = LRUCache(KEPT_TOKENS, _weight)
        self._edition: Edition | None = None

    def get(self, place: Place) -> Window | None:
        return self._windows.get(place)

    def open(self, work: Work, kept: Window | None) -> Window:
        """A turn's window. It is no longer kept, so whatever the turn fails to save is dropped with it."""
        self._windows.pop(work.thread.place, None)
        if work.bookmark.edition != self._edition:  # they may hold what has been erased
            self._edition = work.bookmark.edition
            self._windows.clear()
        window = kept if kept and kept.bookmark == work.bookmark else Window(work.bookmark)
        window.extend(work.messages)
        return window

    def keep(self, place: Place, window: Window) -> None:
        if window.edition == self._edition and not window.is_heavy and _weight(window) < KEPT_TOKENS:
            self._windows[place] = window


def _weight(window: Window) -> int:
    return window.tokens + ROW_TOKENS * len(window.rows)
