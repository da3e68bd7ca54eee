"""Finds `liblaggard.so`, and calls it. Imported only when `LAGGARD` is set, or a run is read."""

from __future__ import annotations

import contextlib
import ctypes
import numbers
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ._builtins import Builtins
from ._stack import BuiltinStack, PortableStack, Stack

NAME = "liblaggard.so"
MPI_NAME = "liblaggard_mpi.so"
# What the library sets as it starts, so that the program's children share its run.
INHERITED = ("LAGGARD_JOB", "LAGGARD_OUTPUT", "_LAGGARD_FIRST")


class Library:
    """A library that is recording."""

    def __init__(self, loaded: ctypes.PyDLL) -> None:
        # `PyDLL` keeps the interpreter's lock, so that an annotation never switches threads.
        self._c = loaded
        self._enabled = ctypes.c_int.in_dll(loaded, "laggard_enabled")
        self.flush = ctypes.CFUNCTYPE(None)(("laggard_flush", loaded))
        self.builtins: Builtins | None = None
        with contextlib.suppress(AttributeError):
            self.builtins = Builtins(loaded)
        self.stack: Stack = BuiltinStack(self.builtins) if self.builtins else PortableStack(loaded)

    @staticmethod
    def encode(text: str) -> bytes:
        return text.replace("\0", "\\x00").encode(errors="backslashreplace")

    def is_enabled(self) -> bool:
        return self._enabled.value != 0

    def set(self, key: str, value: object) -> None:
        name = self.encode(key)
        if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63:
            self._c.laggard_set_int(name, ctypes.c_int64(int(value)))
            return
        # An integer may be too large for a float, and even to print.
        try:
            if isinstance(value, numbers.Real):
                self._c.laggard_set_double(name, ctypes.c_double(float(value)))
            else:
                self._c.laggard_set_string(name, self.encode(str(value)))
        except OverflowError:
            self._c.laggard_set_string(name, b"(too large)")

    def trigger(self, reason: str) -> None:
        self._c.laggard_trigger(self.encode(reason))

    def mark(self, name: str, level: int, *size: int) -> None:
        """The library warns of level 0, so one that does not fit an `int` becomes that."""
        level = int(level) if 0 <= level < 2**31 else 0
        sizes = [ctypes.c_uint64(int(it) if 0 <= it < 2**64 else 0) for it in size]
        getattr(self._c, f"laggard_{name}")(level, *sizes)

    def warn(self, text: str) -> None:
        """Stores a warning in the run."""
        data = self.encode(text)
        self._c.laggard_call1_warn(data, ctypes.c_size_t(len(data)))

    def expect_sigterm(self) -> None:
        """Has `SIGTERM` write everything first. Python's `signal` module does not see that."""
        getattr(self._c, "laggard_binding1_expect_sigterm", lambda: None)()

    def set_paused(self, is_paused: bool) -> None:
        getattr(self._c, "laggard_pause" if is_paused else "laggard_resume")()

    def finish(self) -> None:
        """Closes the process's files, as `exit` would."""
        getattr(self._c, "laggard_binding1_finish", self.flush)()


def load() -> Library | None:
    """The library, if it is found and is recording."""
    # One that is preloaded or linked must be the only one, whatever else is installed.
    loaded = _already_loaded(NAME)
    path = None if loaded else next((it for it in _candidates() if os.path.isfile(it)), None)
    try:
        # Global, so that an OpenMP runtime that comes later finds its tool.
        loaded = loaded or ctypes.PyDLL(str(path or NAME), os.RTLD_GLOBAL)
        library = Library(loaded)
    except (OSError, AttributeError, ValueError) as error:
        advice = f"put the directory of {NAME} on LD_LIBRARY_PATH, or use `laggard run`"
        sys.stderr.write(f"laggard: nothing is recorded: {error}; {advice}\n")
        return None
    if not library.is_enabled():
        return None
    _copy_variables()
    _wrap_mpi(library, str(path.with_name(MPI_NAME)) if path else MPI_NAME)
    _finish_with_worker(library)
    os.register_at_fork(after_in_child=lambda: _finish_with_worker(library))
    return library


def open_quietly() -> ctypes.PyDLL:
    """The library, for its functions alone: it interposes nothing, and does not start."""
    if loaded := _already_loaded(NAME):
        return loaded
    path = next((it for it in _candidates() if os.path.isfile(it)), NAME)
    # A script may have set these since it began, for the programs that it runs.
    hidden = {it: os.environ.pop(it) for it in ["LAGGARD", "LAGGARD_MODEL"] if it in os.environ}
    try:
        return ctypes.PyDLL(str(path), os.RTLD_LOCAL)
    finally:
        os.environ.update(hidden)


def _already_loaded(name: str) -> ctypes.PyDLL | None:
    try:
        return ctypes.PyDLL(name, os.RTLD_NOLOAD)
    except OSError:
        return None


def _candidates() -> Iterator[Path]:
    package = Path(__file__).resolve().parent
    yield package / "lib" / NAME
    # In PREFIX/lib/python, or in PREFIX/lib/pythonX.Y/site-packages.
    for directory in list(package.parents)[1:3]:
        if directory.name in ("lib", "lib64"):
            yield directory.with_name("lib") / NAME
    if command := shutil.which("laggard"):
        yield Path(command).resolve().parent.parent / "lib" / NAME


def _copy_variables() -> None:
    """`os.environ` was read before the library started."""
    getenv = ctypes.PyDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    for name in INHERITED:
        value = getenv(name.encode())
        if value is not None and os.environb.get(name.encode()) != value:
            os.environb[name.encode()] = value


def _wrap_mpi(library: Library, wrappers: str) -> None:
    """Puts the wrappers ahead of any MPI that is loaded from now on."""
    if _already_loaded(MPI_NAME):
        return
    if "mpi4py.MPI" in sys.modules:
        library.warn(
            "MPI is not recorded, because mpi4py.MPI was imported before laggard; "
            "import laggard first, or use `laggard run`"
        )
        return
    with contextlib.suppress(OSError):
        ctypes.CDLL(wrappers, os.RTLD_GLOBAL)


def _finish_with_worker(library: Library) -> None:
    """A forked worker of `multiprocessing` leaves by `os._exit`, or is sent `SIGTERM`."""
    if util := sys.modules.get("multiprocessing.util"):

        def finish_last(library: Library) -> None:
            library.expect_sigterm()
            util.Finalize(None, library.finish, exitpriority=-sys.maxsize)

        # A worker forgets all finalizers as it starts, and then calls what is registered here.
        util.register_after_fork(library, finish_last)
        # This one has started already, and imports us only now.
        if sys.modules["multiprocessing"].parent_process() is not None:
            finish_last(library)
