"""The files through which this process and the drill's proxy hear from each other. python-hook.ts is the other end."""

from __future__ import annotations

import json
import os

# Tests replace `open` and the functions of `os`, which leaves these names as they are.
from os import close, stat, write
from os import open as open_descriptor

FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ROUND = os.path.join(FOLDER, "round")
USUAL_SLEEPS = os.path.join(FOLDER, "usual-sleeps")


def read(path: str) -> str:
    with open(path) as file:
        return file.read()


def append(path: str, line: str) -> None:
    try:
        descriptor = open_descriptor(path, os.O_WRONLY | os.O_APPEND)
    except OSError:
        # This process has outlived the drill, or a test has faked the file system.
        return
    write(descriptor, f"{line}\n".encode())
    close(descriptor)


_plan = json.loads(read(os.path.join(ROUND, "plan")))
# None in the plain run.
FAULT: str | None = _plan.get("fault")
PORTS: list[int] = _plan["ports"]


def tell(**news: object) -> None:
    append(f"{ROUND}/news", json.dumps(news))


def size_of(name: str) -> int | None:
    try:
        return stat(f"{ROUND}/{name}").st_size
    except OSError:
        return None


def count_faults() -> int:
    return size_of("faults") or 0


def is_withheld(client_port: int) -> bool:
    return FAULT == "timeout" and size_of(f"withheld-{client_port}") is not None
