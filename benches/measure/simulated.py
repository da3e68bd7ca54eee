"""Simulated MPI jobs, for the commands that analyse more ranks than one machine can run."""

from pathlib import Path

from measure.bench import ROOT, Bench
from measure.command import Command


class Simulator:
    def __init__(self, bench: Bench) -> None:
        otf2 = bench.build("pkg-config", "--cflags", "--libs", "otf2").split()
        self.bench = bench
        self.program = bench.compile("simulate", "cc", ROOT / "tests/programs/simulate.c", *otf2)

    def trace(self, directory: Path, pattern: str, **settings: int) -> Path:
        words = [f"{name}={value}" for name, value in settings.items()]
        self.bench.run(Command([self.program, directory / "trace", pattern, *words]))
        return directory / "trace/traces.otf2"

    def run(self, directory: Path, pattern: str, **settings: int) -> Path:
        trace = self.trace(directory, pattern, **settings)
        self.bench.cli("import", trace, "-o", directory / "run")
        return directory / "run"


def files_and_mib(run: Path) -> tuple[int, float]:
    sizes = [path.stat().st_size for path in run.glob("*/*.arrow")]
    return len(sizes), sum(sizes) / 2**20
