"""Command lines without their secrets, by the function that the library and the commands use."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

from . import _library


@functools.cache
def _function() -> Callable[[bytes, int, ctypes.Array[ctypes.c_char], int], int] | None:
    try:
        function = _library.open_quietly().laggard_binding1_mask
    except (OSError, AttributeError):
        return None
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t] * 2
    function.restype = ctypes.c_size_t
    return function


def presentable(line: str) -> str:
    """Where the library cannot be found, only the program is shown."""
    function, text = _function(), line.encode()
    if function is None:
        return line.partition(" ")[0]
    size = len(text)
    while (
        length := function(text, len(text), out := ctypes.create_string_buffer(size), size)
    ) > size:
        size = length
    return out.raw[:length].decode()
