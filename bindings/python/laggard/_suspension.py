"""Tells whether a `with` block can be suspended while its region stays open.

Regions nest on a thread. One that stayed open across an `await` or a `yield` would take in
whatever ran meanwhile, and end regions that are not its own. Only a decorator sees the suspension.
"""

from __future__ import annotations

import contextlib
from types import CodeType, FrameType

from ._library import Library

# The code through which a decorator resumes its generator or coroutine, once there is one.
resume: CodeType | None = None
_CONTEXT_MANAGER = contextlib._GeneratorContextManager.__enter__.__code__
_MAX_BLOCKS = 4096
# The blocks that cannot be suspended, and those that can, by their code's id and their offset.
# Hashing code is slow, so each is only kept alive.
unbroken: dict[tuple[int, int], CodeType] = {}
_broken: dict[tuple[int, int], CodeType] = {}
_warned: set[CodeType] = set()


def would_stay_open(frame: FrameType) -> bool:
    """For a frame that is entering a `with` block."""
    block = (id(frame.f_code), frame.f_lasti)
    if block not in unbroken and block not in _broken:
        known = _broken if _suspends(frame.f_code, frame.f_lasti) else unbroken
        if len(known) >= _MAX_BLOCKS:
            known.clear()
        known[block] = frame.f_code
    if block not in _broken:
        return False
    caller = frame.f_back
    # The `yield` of a `contextmanager` stands for the block that uses it.
    if caller is not None and caller.f_code is _CONTEXT_MANAGER:
        return caller.f_back is not None and would_stay_open(caller.f_back)
    while caller is not None and caller.f_code is not resume:
        caller = caller.f_back
    return caller is None


def warn_once(library: Library, name: bytes, code: CodeType) -> None:
    """A run holds few warnings, so only the first region of a few functions is named."""
    if len(_warned) < 4 and code not in _warned:
        _warned.add(code)
        library.warn(
            f'region "{name.decode()}" was not recorded, because its block can be suspended at an '
            f"await or a yield; decorate the function that runs it with @laggard.region"
        )


def _suspends(code: CodeType, offset: int) -> bool:
    """Whether a `with` block is entered at this offset, and can be suspended."""
    import dis

    bytecode = dis.Bytecode(code)
    instructions = list(bytecode)
    at = max(index for index, it in enumerate(instructions) if it.offset <= offset)
    entering = instructions[at]
    pauses = [it.offset for it in instructions if it.opname in ("YIELD_VALUE", "YIELD_FROM")]
    # Python 3.10 names the end of the block.
    if entering.opname == "SETUP_WITH":
        return any(offset < pause < entering.argval for pause in pauses)
    if entering.opname != "BEFORE_WITH" and instructions[at - 1].opname != "LOAD_SPECIAL":
        return False

    def handlers(place: int) -> list[int]:
        """Where an exception goes from here, innermost first."""
        found: list[int] = []
        entries = getattr(bytecode, "exception_entries", [])
        while entry := next((it for it in entries if it.start <= place < it.end), None):
            if entry.target in found:
                break
            place = entry.target
            found.append(place)
        return found

    # Later ones have a table, in which the block is all that leads to its `__exit__`.
    leaving = handlers(instructions[at + 1].offset)[:1]
    return any(handler in handlers(pause) for handler in leaving for pause in pauses)
