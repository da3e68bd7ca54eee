"""Regions and attributes. Switched off, they need no library and import nothing that is slow."""

from __future__ import annotations

import os
from sys import _getframe

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, TypeVar, overload

    from ._builtins import Builtins
    from ._library import Library

    Function = TypeVar("Function", bound=Callable[..., Any])

_library: Library | None = None
# The library judges every other value, and warns of mistakes.
if os.environ.get("LAGGARD", "").strip().lower() not in ("", "0", "off", "no", "false"):
    from . import _suspension
    from ._library import load

    _library = load()

# The flags of a generator's code, a coroutine's and an asynchronous generator's.
_SUSPENDABLE = 0x20 | 0x80 | 0x200
# For each frame in a block that is not recorded: whether that one is, and each one inside it.
_skipping: dict[FrameType, list[bool]] = {}


class Region:
    """What `region` returns. It may be kept, nested in itself, and shared among threads."""

    __slots__ = ()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass

    def __call__(self, function: Function) -> Function:
        _check(function)
        return function


class _Recorded(Region):
    __slots__ = ("_library", "_name")

    def __init__(self, library: Library, name: str) -> None:
        self._library = library
        self._name = library.encode(name)

    def __enter__(self) -> None:
        frame = _getframe(1)
        code = frame.f_code
        if (
            code.co_flags & _SUSPENDABLE
            and (_skipping or (id(code), frame.f_lasti) not in _suspension.unbroken)
            and self._is_skipped(frame)
        ):
            return
        self._library.stack.begin(self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _skipping and _was_skipped(_getframe(1)):
            return
        self._library.stack.end(self._name)

    def _is_skipped(self, frame: FrameType) -> bool:
        is_skipped = _suspension.would_stay_open(frame)
        if is_skipped:
            _suspension.warn_once(self._library, self._name, frame.f_code)
        if is_skipped or frame in _skipping:
            _skipping.setdefault(frame, []).append(is_skipped)
        return is_skipped

    def __call__(self, function: Function) -> Function:
        from ._decorators import decorate

        _check(function)
        return decorate(function, self._library.stack, self._name)


def _use_builtins(builtins: Builtins) -> None:
    """The library's methods do the usual case, and call the class's own for any other."""
    state = ("_name", "co_flags", _SUSPENDABLE, _skipping, _Recorded.__enter__, _Recorded.__exit__)
    for name in ["__enter__", "__exit__"]:
        setattr(_Recorded, name, builtins.method(name, state))


if _library is not None and _library.builtins is not None:
    _use_builtins(_library.builtins)

_UNRECORDED = Region()
_MAX_KNOWN = 1024
# Making a region costs more than entering and leaving it.
_known: dict[str, Region] = {}


def _make(library: Library, name: str) -> Region:
    if len(_known) >= _MAX_KNOWN:
        _known.clear()
    made = _known[name] = _Recorded(library, name)
    return made


def _was_skipped(frame: FrameType) -> bool:
    blocks = _skipping.get(frame, [False])
    if len(blocks) == 1:
        _skipping.pop(frame, None)
    return blocks.pop()


def _check(function: object) -> None:
    """A mistake fails alike whether or not the program is being recorded."""
    if isinstance(function, type) or not (callable(function) or isinstance(function, classmethod)):
        raise TypeError(f"laggard.region needs a name or a function, not {function!r}")


if TYPE_CHECKING:

    @overload
    def region(name: str, /) -> Region: ...
    @overload
    def region(name: Function, /) -> Function: ...


def region(name: str | Function, /) -> Region | Function:
    """A region of the calling thread: `with region("name")`, `@region("name")` or `@region`.

    The last takes the function's qualified name. A decorated generator or coroutine is in its
    region only while it runs, and counts once for each time that it is resumed. A block with an
    `await` or a `yield` is recorded only inside such a one.
    """
    if isinstance(name, str):
        return _UNRECORDED if _library is None else _known.get(name) or _make(_library, name)
    function = getattr(name, "__func__", name)
    return region(getattr(function, "__qualname__", type(function).__qualname__))(name)


def set_attribute(key: str, value: float | str) -> None:
    """Sets a number or text for what follows on this thread. A finding shows those of its worst
    delay."""
    if _library is not None:
        _library.set(str(key), value)


def flush() -> None:
    """Returns once everything that has ended so far, on any thread, is in the run's files."""
    if _library is not None:
        _library.flush()


def pause() -> None:
    """Leaves what the whole process does out of the run, until `resume`. Pauses do not nest."""
    if _library is not None:
        _library.set_paused(True)


def resume() -> None:
    """Ends a pause."""
    if _library is not None:
        _library.set_paused(False)


def is_enabled() -> bool:
    """Whether this process is being recorded."""
    return _library is not None and _library.is_enabled()
