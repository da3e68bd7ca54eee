"""What a benchmark is given: the Laggard to measure, a place to build, and the user's choices."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from measure.command import OUTPUT, Command, Failed, Outcome, execute, scratch, whole_report
from measure.turns import Turns, interleave

BENCHES = Path(__file__).resolve().parents[1]
ROOT = BENCHES.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
MODES = ["auto", "summary", "trace"]

T = TypeVar("T")


def switched_on(command: Command, mode: str) -> Command:
    """For a program that loads Laggard itself.

    `auto` has to keep up as it is. In the other modes threads wait for room in a full ring, so
    that the collector's whole cost is paid.
    """
    waiting = {} if mode == "auto" else {"LAGGARD_ON_FULL": "wait"}
    return replace(command, records=True).setting(LAGGARD=mode, **waiting)


@dataclass(frozen=True)
class Bench:
    stage: Path
    built: Path
    chosen_turns: int | None
    modes: Sequence[str]
    chosen_rows: str

    @property
    def laggard(self) -> Path:
        return self.stage / "bin/laggard"

    @property
    def linked(self) -> list[str]:
        """A compiler's flags for a program that calls Laggard."""
        lib = self.stage / "lib"
        return [f"-I{self.stage}/include", f"-L{lib}", "-llaggard", f"-Wl,-rpath,{lib}"]

    def wants(self, row: str) -> bool:
        return re.search(self.chosen_rows, row) is not None

    def build(self, *words: str | Path) -> str:
        """Runs a compiler or its like, in benches/."""
        done = subprocess.run(words, cwd=BENCHES, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise Failed(f"{' '.join(map(str, words))} failed")
        return done.stdout

    def compile(self, name: str, compiler: str, *words: str | Path) -> Path:
        self.built.mkdir(parents=True, exist_ok=True)
        flags = ["-O2", "-g", "-Wall", "-Wextra", "-Werror"]
        self.build(compiler, *flags, *words, "-o", self.built / name)
        return self.built / name

    def cargo(self, *words: str) -> Path:
        """Returns the directory that holds what was built."""
        self.build("cargo", "build", "--release", "--locked", "--target-dir", TARGET, *words)
        return TARGET / "release"

    def recorded(self, command: Command, mode: str, *flags: str) -> Command:
        run = [str(self.laggard), "run", "--mode", mode, "-o", OUTPUT, *flags, "--"]
        return switched_on(command, mode).under(*run)

    def run(self, command: Command, directory: Path | None = None) -> Outcome:
        """Raises `Dropped` for a recording that is not whole."""
        with scratch() as empty:
            outcome = execute(command, directory or empty)
            if command.records:
                outcome.report = whole_report(self.laggard, (directory or empty) / OUTPUT)
        return outcome

    def cli(self, *words: str | Path) -> Outcome:
        return self.run(Command([self.laggard, *words]))

    def interleave(self, variants: Mapping[str, Callable[[], T]], turns: int) -> Turns[T]:
        return interleave(variants, self.chosen_turns or turns)

    def compare(self, commands: Mapping[str, Command], turns: int) -> Turns[Outcome]:
        variants = {name: partial(self.run, command) for name, command in commands.items()}
        return self.interleave(variants, turns)
