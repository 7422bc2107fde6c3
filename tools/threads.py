"""Blocking functions, kept off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")

started_threads: ContextVar[list[Future[Any]]] = ContextVar("started_threads")
"""Set by a caller that needs to know which threads live on after it stops waiting."""


async def in_thread(function: Callable[..., T], /, *args: Any) -> T:
    return await asyncio.wrap_future(start_thread(function, *args))


def start_thread(function: Callable[..., T], /, *args: Any) -> Future[T]:
    """Run on a daemon thread of its own: a stuck function can't exhaust a pool or hold up exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*args))
        except StopIteration as error:  # An asyncio future can't carry this one.
            future.set_exception(RuntimeError(f"{function!r} raised {error!r}"))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(work,), daemon=True).start()
    started_threads.get([]).append(future)
    return future
