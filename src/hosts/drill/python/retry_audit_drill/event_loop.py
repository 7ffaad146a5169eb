"""Skips backoffs and timeouts in asyncio. Another kind of loop, such as uvloop, has a clock that we cannot move.

asyncio has no public list of its callbacks and timers, so this reads private ones.
"""

from __future__ import annotations

import asyncio
import socket
from asyncio import sleep as real_sleep
from asyncio.selector_events import BaseSelectorEventLoop
from functools import wraps
from typing import Any
from weakref import ref

from . import backoffs, clock, connections, proxy

# Other timers may come before the client's own. This ends the search where a timer keeps setting itself.
MAX_DEADLINES = 10

real_connect = BaseSelectorEventLoop.sock_connect


@wraps(real_sleep)
async def sleep(delay: float, result: Any = None, **options: Any) -> Any:
    loop = asyncio.get_running_loop()
    is_skipped = isinstance(loop, BaseSelectorEventLoop) and backoffs.take_skip(delay)
    for pause in backoffs.pauses_for(delay, lambda: is_idle(loop)) if is_skipped else [delay]:
        await real_sleep(pause, **options)
    return result


def is_work(handle: Any) -> bool:
    """Neither the end of a sleep nor our own poll."""
    name = getattr(handle._callback, "__name__", "")
    return not handle.cancelled() and name not in ("_set_result_unless_cancelled", expire_if_withheld.__name__)


def is_idle(loop: Any) -> bool:
    """A task that can run now, such as one that is handling its timeout, must do so before the clock moves."""
    return not any(map(is_work, list(loop._ready)))


def next_deadline(loop: Any) -> float | None:
    return min((timer.when() for timer in loop._scheduled if is_work(timer)), default=None)


def expire_if_withheld(loop: BaseSelectorEventLoop, connection: socket.socket, deadlines_left: int) -> None:
    port = connections.port_of(connection)
    if not port or not deadlines_left:
        return
    is_stuck = proxy.is_withheld(port) and is_idle(loop) and connections.are_quiet()
    deadline = next_deadline(loop) if is_stuck else None
    if deadline is not None:
        clock.skip_to(min([clock.now() + deadline - loop.time(), *backoffs.dues]))
        deadlines_left -= 1
    loop.call_later(connections.POLL_SECONDS, expire_if_withheld, loop, connection, deadlines_left)


async def sock_connect(loop: BaseSelectorEventLoop, sock: socket.socket, address: Any) -> None:
    await real_connect(loop, sock, address)
    port = connections.port_of(sock)
    if port:
        connections.opened[port] = ref(sock)
        if proxy.FAULT == "timeout":
            expire_if_withheld(loop, sock, MAX_DEADLINES)


def install() -> None:
    for module in (asyncio, asyncio.tasks):
        vars(module)["sleep"] = sleep
    BaseSelectorEventLoop.sock_connect = sock_connect  # type: ignore[method-assign, assignment]
