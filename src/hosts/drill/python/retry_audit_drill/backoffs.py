"""Skips the sleeps that a fault adds. One that the plain run has too, as a poll or a test's server does, is real."""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from collections.abc import Callable, Iterator
from time import sleep as real_sleep

from . import clock, connections, proxy, stacks

# Other threads and tasks get this long to run before the clock moves.
PATIENCE_SECONDS = 0.005
# A client may wait as it was told to and then back off. A loop that sleeps more often is waiting for something real.
SKIPS_PER_FAULT = 2

usual = set(proxy.read(proxy.USUAL_SLEEPS).split())
faults_seen = proxy.count_faults()
skips_left = 0
# When each of the sleeps that are now being skipped is to end.
dues: list[float] = []


def could_hide_an_early_resend() -> bool:
    """The proxy has one clock, so a wait that one thread or worker skips would count for the others too."""
    other_senders = connections.test.threads.intersection(sys._current_frames()) - {get_ident()}
    return proxy.FAULT == "429" and (bool(other_senders) or "PYTEST_XDIST_WORKER" in os.environ)


def spend_skip() -> bool:
    """A fault pays only for the skips of its own test."""
    global faults_seen, skips_left
    test, faults = connections.test, proxy.count_faults()
    if test.name not in (None, stacks.running_test()):
        return False
    if test.faults_before >= faults_seen:
        faults_seen, skips_left = test.faults_before, 0
    if faults > faults_seen:
        faults_seen, skips_left = faults, SKIPS_PER_FAULT * (faults - faults_seen)
    skips_left -= 1
    return skips_left >= 0


def take_skip(seconds: float) -> bool:
    if not isinstance(seconds, (int, float)) or not PATIENCE_SECONDS < seconds <= clock.MAX_SKIP_SECONDS:
        return False
    place = stacks.whole_stack()
    if place in usual:
        return False
    if not proxy.FAULT:
        usual.add(place)
        proxy.append(proxy.USUAL_SLEEPS, place)
        return False
    return not could_hide_an_early_resend() and spend_skip()


def pauses_for(seconds: float, is_idle: Callable[[], bool] = lambda: True) -> Iterator[float]:
    """The short real pauses that stand for a wait. Waits that run side by side end in their true order."""
    due = clock.now() + seconds
    dues.append(due)
    try:
        while clock.now() < due:
            before = (connections.replies, list(dues))
            yield PATIENCE_SECONDS
            if before == (connections.replies, dues) and is_idle() and connections.are_quiet():
                clock.skip_to(min(dues))
        # The deadlines that the skip has passed fire in this pause.
        yield PATIENCE_SECONDS / 5
    finally:
        dues.remove(due)


def sleep(seconds: float) -> None:
    for pause in pauses_for(seconds) if take_skip(seconds) else [seconds]:
        real_sleep(pause)


def install() -> None:
    clock.replace_in_time("sleep", sleep)
