"""Moves the program's clocks, and the proxy's, on by each wait that is skipped."""

from __future__ import annotations

import datetime
import gc
import time
from _thread import allocate_lock
from collections.abc import Callable
from functools import update_wrapper
from importlib.machinery import PathFinder
from time import monotonic as real_monotonic
from typing import Any

from . import proxy

# time-machine writes into the C structures of the clock functions, and would crash on ours.
CAN_MOVE = PathFinder.find_spec("time_machine") is None
# A longer wait is neither a backoff nor a client's timeout.
MAX_SKIP_SECONDS = 15 * 60

lead = 0.0
moving = allocate_lock()


def now() -> float:
    return real_monotonic() + lead


def skip_to(moment: float) -> None:
    global lead
    with moving:
        seconds = moment - now()
        if CAN_MOVE and 0 < seconds <= MAX_SKIP_SECONDS:
            proxy.tell(skippedMs=seconds * 1000)
            lead += seconds


class StandIn:
    """Like the built-in that it replaces, and unlike a function, it can be pickled and does not bind as a method."""

    def __init__(self, name: str, work: Callable[..., object]) -> None:
        update_wrapper(self, getattr(time, name))
        self._name = name
        self._work = work

    def __call__(self, *args: object) -> object:
        return self._work(*args)

    def __reduce__(self) -> str:
        return self._name


def replace_in_time(name: str, work: Callable[..., object]) -> None:
    setattr(time, name, StandIn(name, work))


def move_counter(name: str) -> None:
    seconds, nanoseconds = getattr(time, name), getattr(time, f"{name}_ns")
    replace_in_time(name, lambda: seconds() + lead)
    replace_in_time(f"{name}_ns", lambda: nanoseconds() + int(lead * 1e9))


def move_calendar() -> None:
    seconds, gmtime, localtime, strftime = time.time, time.gmtime, time.localtime, time.strftime
    replace_in_time("gmtime", lambda at=None: gmtime(seconds() if at is None else at))
    replace_in_time("localtime", lambda at=None: localtime(seconds() if at is None else at))
    replace_in_time("strftime", lambda form, at=None: strftime(form, localtime(seconds()) if at is None else at))


def move_datetime(name: str) -> None:
    # The class is read-only, and a subclass in its place would fail the type checks of compiled packages.
    (attributes,) = gc.get_referents(vars(datetime.datetime))
    real = attributes[name]

    def moved(cls: type, /, *args: object, **options: object) -> Any:
        return real.__get__(None, cls)(*args, **options) + datetime.timedelta(seconds=lead)

    moved.__name__ = name
    attributes[name] = classmethod(moved)


def install() -> None:
    for name in ("time", "monotonic", "perf_counter"):
        move_counter(name)
    move_calendar()
    for name in ("now", "utcnow"):
        move_datetime(name)
