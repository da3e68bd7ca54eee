"""Prerequisites. A benchmark that lacks one is skipped, and keeps its stored result."""

import importlib.util
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Need(NamedTuple):
    what: str
    is_met: Callable[[], bool]


def programs(*names: str) -> list[Need]:
    def one(name: str) -> Need:
        return Need(name, lambda: shutil.which(name) is not None)

    return [*map(one, names)]


def header(name: str, compiler: str = "cc") -> Need:
    def is_found() -> bool:
        words = [compiler, "-E", "-include", name, "-x", "c", os.devnull]
        return bool(shutil.which(compiler)) and not (
            subprocess.run(words, capture_output=True).returncode
        )

    return Need(f"{compiler} with {name}", is_found)


def file(path: Path) -> Need:
    return Need(str(path), path.exists)


def package(name: str) -> Need:
    return Need(f"the Python package {name}", lambda: importlib.util.find_spec(name) is not None)


def given(variable: str) -> Need:
    """A program that others wrote, whose path is in that variable."""
    what = f"{variable} to be set as docs/performance.md says"
    return Need(what, lambda: os.path.exists(os.environ.get(variable, "")))


OPENMP = [*programs("gcc"), header("omp-tools.h", "clang")]
OPEN_MPI = [*programs("mpirun.openmpi"), header("mpi.h", "mpicc.openmpi")]
OTF2 = [*programs("pkg-config"), header("otf2/otf2.h")]
