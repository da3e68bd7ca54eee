"""Lets a decorated function recurse as deep as it could undecorated.

A wrapper's frames count against the interpreter's limit. So deep in regions, each wrapper raises
the limit by just what it uses, and lowers it again as it returns.
"""

from __future__ import annotations

import functools
import keyword
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from ._stack import DEEP

# What a call through C counts against the limit.
C_CALL = int(sys.version_info < (3, 12))
# Wrappers inside fewer than `DEEP` regions borrow nothing, and so cost nothing more. This makes up
# for those, and for the calls that the innermost one makes.
_SLACK = 5 * DEEP + 16


class _Limit:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.borrowed = 0
        # The limit as we left it, and how much of that is ours.
        self.left_at = self.added = 0

    def borrow(self, frames: int) -> None:
        """Gives them back if `frames` is negative."""
        with self.lock:
            limit = sys.getrecursionlimit()
            # A `RecursionError` comes before this line, or not at all.
            self.borrowed += frames
            # Any other value is one that the program has set meanwhile.
            own = limit - self.added if limit == self.left_at else limit
            added = self.borrowed + _SLACK if self.borrowed else 0
            try:
                sys.setrecursionlimit(own + added)
            except (RecursionError, OverflowError):
                return
            self.left_at, self.added = own + added, added


_limit = _Limit()
borrow = _limit.borrow
os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.RLock()))

Caller = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


@functools.lru_cache(maxsize=256)
def caller(count: int, names: tuple[str, ...]) -> Caller:
    """A function that calls another with this many arguments and these keywords, each spelt out.

    Python 3.11 makes such a call without using the thread's own stack, which `f(*a, **k)` would
    overflow in a program that has raised the limit.
    """
    is_plain = all(it.isascii() and it.isidentifier() and not keyword.iskeyword(it) for it in names)
    if count + len(names) > 24 or not is_plain or "__debug__" in names:
        return lambda function, arguments, keywords: function(*arguments, **keywords)
    listed = [f"a[{at}]" for at in range(count)] + [f"{name}=k['{name}']" for name in names]
    spelt_out: Caller = eval(f"lambda f, a, k: f({', '.join(listed)})", {})
    return spelt_out
