"""The one way to run a command and take its cost."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

Words = Sequence[str | int | Path]

# Where a command writes, in the empty directory that it starts in.
OUTPUT = "run"
USUAL = {
    # Otherwise a tool's own allocations change how often the program's heap is trimmed.
    "GLIBC_TUNABLES": (
        "glibc.malloc.trim_threshold=1073741824:glibc.malloc.mmap_threshold=33554432"
    ),
    "OMP_NUM_THREADS": "2",
    "LAGGARD_OUTPUT": OUTPUT,
    "LAGGARD_QUIET": "1",
}
CALLGRIND = ["valgrind", "--tool=callgrind", "--separate-threads=yes", "--fair-sched=yes"]


class Failed(Exception):
    """The benchmark cannot go on."""


class Dropped(Failed):
    """A run was not recorded whole, so its figures do not count."""


@dataclass(frozen=True)
class Command:
    words: Words
    variables: Mapping[str, str] = field(default_factory=dict)
    # What starts the program, such as `laggard run` or `mpirun`.
    launcher: Words = ()
    # Files to copy to where it starts.
    inputs: Sequence[Path] = ()
    # A file that it prints to instead of its standard output.
    log: str | None = None
    # A pattern for the program's own figure. The last match counts.
    figure: str | None = None
    # Whether Laggard records it, so that there is a report to check.
    records: bool = False
    counts_instructions: bool = False

    def under(self, *launcher: str | int | Path) -> "Command":
        return replace(self, launcher=[*launcher, *self.launcher])

    def setting(self, **variables: str) -> "Command":
        return replace(self, variables={**self.variables, **variables})


@dataclass
class Outcome:
    wall_s: float
    # User and system time, with that of its children.
    cpu_s: float
    # Of its largest process.
    peak_mib: float
    printed: str
    written_bytes: int
    figure: float = float("nan")
    report: Any = None
    # For each thread, the main one first. Empty unless they were counted.
    instructions: Sequence[int] = ()

    def named_figures(self) -> dict[str, float]:
        """For a program that prints a name and a number on each line."""
        lines = (line.rsplit(" ", 1) for line in self.printed.splitlines())
        return {name: float(number) for name, number in lines}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def bytes_under(path: Path) -> int:
    return sum(it.stat().st_size for it in [path, *path.rglob("*")] if it.is_file())


def execute(command: Command, directory: Path) -> Outcome:
    for path in command.inputs:
        shutil.copy(path, directory)
    counter = CALLGRIND if command.counts_instructions else []
    words = [str(word) for word in [*command.launcher, *counter, *command.words]]
    inherited = {name: value for name, value in os.environ.items() if name != "LAGGARD"}
    with (
        tempfile.TemporaryFile("w+", errors="replace") as stdout,
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
        tempfile.NamedTemporaryFile("r") as peak_kib,
    ):
        start = time.perf_counter()
        # GNU time takes the peak, since a direct child would inherit the size of this process.
        process = subprocess.Popen(
            ["time", "-f", "%M", "-o", peak_kib.name, *words],
            cwd=directory,
            env={**inherited, **USUAL, **command.variables},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        stdout.seek(0)
        stderr.seek(0)
        printed, complaints, peak = stdout.read(), stderr.read(), peak_kib.read()
    if process.returncode:
        raise Failed(f"{shlex.join(words)} failed:\n{complaints[-2000:] or printed[-2000:]}")
    if command.log:
        printed = (directory / command.log).read_text()
    cpu_s = usage.ru_utime + usage.ru_stime
    outcome = Outcome(wall_s, cpu_s, int(peak) / 1024, printed, bytes_under(directory / OUTPUT))
    if command.figure:
        if not (found := re.findall(command.figure, printed + complaints)):
            raise Failed(f"{shlex.join(words)} printed nothing like {command.figure}")
        outcome.figure = float(found[-1])
    if counter:
        outcome.instructions = [*map(instructions, sorted(directory.glob("callgrind.out.*-*")))]
    return outcome


def instructions(profile: Path) -> int:
    return int(re.findall(r"^totals: (\d+)", profile.read_text(errors="replace"), re.M)[0])


def whole_report(laggard: Path, run: Path) -> Any:
    with scratch() as directory:
        printed = execute(Command([laggard, "report", run, "--json"]), directory).printed
    report = json.loads(printed)
    if report["dropped"] or not report["complete"]:
        raise Dropped(f"a run was not recorded whole: {report['warnings']}")
    return report
