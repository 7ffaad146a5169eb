from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from . import backoffs, clock, connections, proxy


def hook_event_loop() -> None:
    from . import event_loop

    event_loop.install()


class AfterAsyncio:
    """Waits for the program to import asyncio, which is slow to load and must come after gevent's patches."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "asyncio" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_hook(module: ModuleType) -> None:
                execute(module)
                hook_event_loop()

            vars(spec.loader)["exec_module"] = execute_and_hook
        return spec


def install() -> None:
    connections.install()
    if not clock.CAN_MOVE:
        return
    if proxy.FAULT:
        clock.install()
    backoffs.install()
    if "asyncio" in sys.modules:
        hook_event_loop()
    else:
        sys.meta_path.insert(0, AfterAsyncio())
