"""What every measurement needs: the programs, a scratch directory, and a row to report in."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

Words = Sequence[str | Path]


class Row(NamedTuple):
    measure: str
    tool: str
    values: list[float]
    target: float | None = None

    def __str__(self) -> str:
        median = statistics.median(self.values)
        low, _, high = statistics.quantiles(self.values) if self.values[1:] else [median] * 3
        verdict = ""
        if self.target is not None:
            verdict = f"{self.target:>7.4g} {'met' if median <= self.target else 'MISSED'}"
        figures = f"{median:>8.3f} {low:>8.3f} {high:>8.3f}"
        return f"{self.measure:<40} {self.tool:<28} {figures} {verdict}".rstrip()


class Setting(NamedTuple):
    prefix: Path
    programs: Path

    @property
    def laggard(self) -> Path:
        return self.prefix / "bin/laggard"

    def report(self, run: Path) -> Any:
        """A figure counts only with nothing dropped."""
        report = json.loads(subprocess.check_output([self.laggard, "report", run, "--json"]))
        if report["dropped"] or not report["complete"]:
            raise SystemExit(f"a run was not recorded whole: {report['warnings']}")
        return report


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


def output(command: Words, directory: Path, **variables: str) -> str:
    """Threads wait for room in a full ring, so that the collector's whole cost is paid."""
    usual = {"LAGGARD_OUTPUT": "run", "LAGGARD_QUIET": "1", "LAGGARD_ON_FULL": "wait"}
    env = os.environ | usual | variables
    done = subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed: {done.stderr}")
    return done.stdout


def bytes_under(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())
