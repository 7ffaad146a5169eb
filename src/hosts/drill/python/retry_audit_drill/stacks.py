"""Names places in the program, in ways that are the same in every round."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from types import FrameType
from zlib import crc32


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def digest(text: str) -> str:
    return str(crc32(text.encode(errors="replace")))


def line_of(frame: FrameType) -> str:
    return f"{frame.f_code.co_name}:{frame.f_lineno}"


def whole_stack() -> str:
    return digest(" ".join(map(line_of, frames())))


def is_test(frame: FrameType) -> bool:
    code = frame.f_code
    return code.co_name.startswith("test") and "test" in os.path.basename(code.co_filename)


def running_test() -> str:
    """Its set-up and tear-down are part of it. Only pytest tells."""
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]


def call_from_test() -> list[str]:
    """The running test, then its line. A thread or task of the project's own has no such line on its stack."""
    lines = [line_of(frame) for frame in frames() if is_test(frame)]
    return [digest(part) for part in [running_test(), *lines[-1:]]]
