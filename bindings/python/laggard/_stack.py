"""Begins and ends regions, and knows which of them each thread has open."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable

from ._builtins import Builtins

# A decorator inside this many regions must make up for its frames. See `_recursion.py`.
DEEP = 16


class BuiltinStack:
    """As `PortableStack`, but the library does the work."""

    def __init__(self, builtins: Builtins) -> None:
        self.begin: Callable[[bytes], None] = builtins.function("begin")
        self.begin_if_shallow: Callable[[bytes], bool] = builtins.function("begin_if_shallow", DEEP)
        self.end: Callable[[bytes], None] = builtins.function("end")
        self.depth: Callable[[], int] = builtins.function("depth")
        self.name_at: Callable[[int], bytes] = builtins.function("name_at")


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open: list[bytes] = []


class PortableStack:
    """Needs nothing but `ctypes`."""

    def __init__(self, library: ctypes.PyDLL) -> None:
        self._begin, self._end = library.laggard_begin, library.laggard_end
        self._begin.restype = self._end.restype = None
        self._thread = _Thread()

    def begin(self, name: bytes) -> None:
        self._begin(name)
        self._thread.open.append(name)

    def begin_if_shallow(self, name: bytes) -> bool:
        names = self._thread.open
        if len(names) >= DEEP:
            return False
        self._begin(name)
        names.append(name)
        return True

    def end(self, name: bytes) -> None:
        self._end(name)
        names = self._thread.open
        # As in the library, an end closes what was left open inside it.
        if (names and names[-1] is name) or name in names:
            while names.pop() != name:
                pass

    def depth(self) -> int:
        return len(self._thread.open)

    def name_at(self, depth: int) -> bytes:
        """That of the region which is inside `depth` others."""
        return self._thread.open[depth]


Stack = BuiltinStack | PortableStack
