"""Empty regions from Python, printed as by turns.hpp. The cost of a bare call is taken off."""

import timeit
from collections.abc import Callable

import laggard


def bare() -> None:
    pass


def block() -> None:
    with laggard.region("empty"):
        pass


def nanoseconds(function: Callable[[], None]) -> float:
    return min(timeit.repeat(function, number=10_000, repeat=20)) * 1e5


call = nanoseconds(bare)
print("Python, `with`", nanoseconds(block) - call)
print("Python, a decorator", nanoseconds(laggard.region(bare)) - call)
