"""Whole programs with every core busy: their own loop's time under each tool, against none."""

import os
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

from setting import Row, Setting, Words, output, scratch

CYCLES = int(os.environ.get("CYCLES", 41))
MELT = Path(__file__).parents[1] / "in.melt"
LOOPBACK = "--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo"
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", *LOOPBACK.split(), "-n", "2"]
# Otherwise a tool's own allocations change how often the program's heap is trimmed.
TUNABLES = "glibc.malloc.trim_threshold=1073741824:glibc.malloc.mmap_threshold=33554432"
TIME = re.compile(r"Loop time of (\S+)|Grind time .*\( *(\S+) overall")


def seconds(setting: Setting, command: Words) -> float:
    with scratch() as directory:
        printed = output(command, directory, GLIBC_TUNABLES=TUNABLES, OMP_PROC_BIND="true")
        if command[0] == setting.laggard:
            setting.report(directory / "run")
    found = TIME.search(printed)
    if not found:
        raise SystemExit(f"{command} printed no time")
    return float(found[1] or found[2])


def ratios(setting: Setting, bare: Words, tools: dict[str, Words]) -> dict[str, list[float]]:
    """Each run is compared with the mean of the bare runs that begin and end its cycle."""
    found: dict[str, list[float]] = {name: [] for name in tools}
    names, before = list(tools), seconds(setting, bare)
    for _ in range(CYCLES):
        names = names[1:] + names[:1]
        times = {name: seconds(setting, tools[name]) for name in names}
        after = seconds(setting, bare)
        for name, time in times.items():
            found[name].append(2 * time / (before + after))
        before = after
    return found


def openmp(setting: Setting, title: str, command: Words) -> Iterator[Row]:
    empty = f"OMP_TOOL_LIBRARIES={setting.programs}/libempty.so"
    tools: dict[str, Words] = {
        "Empty OMPT tool": ["env", empty, *command],
        "Laggard, summary": [setting.laggard, "run", "--mode", "summary", "--", *command],
        "Laggard, trace": [setting.laggard, "run", "--", *command],
        "EZTrace": ["eztrace", "-t", "ompt", *command],
    }
    found = ratios(setting, command, tools)
    target = statistics.median(found["Empty OMPT tool"]) + 0.03
    for name, values in found.items():
        yield Row(f"{title}, x no tool", name, values, target if "Laggard" in name else None)


def libgomp(setting: Setting, title: str, command: Words) -> Iterator[Row]:
    tools: dict[str, Words] = {
        "Laggard, summary": [setting.laggard, "run", "--mode", "summary", "--", *command],
        "Laggard, trace": [setting.laggard, "run", "--", *command],
    }
    for name, values in ratios(setting, command, tools).items():
        yield Row(f"{title}, x no tool", name, values)


def sized_loops(setting: Setting, forks: Path) -> Iterator[tuple[int, Words]]:
    """Commands whose loops take each of two lengths, in microseconds."""
    few, many = (seconds(setting, [forks, "20000", size]) / 20_000 for size in ("8", "208"))
    for micros in [5, 50]:
        size = round(8 + 200 * (micros * 1e-6 - few) / (many - few))
        yield micros, [forks, str(250_000 // micros), str(max(size, 1))]


def loops(setting: Setting) -> Iterator[Row]:
    for micros, command in sized_loops(setting, setting.programs / "forks"):
        yield from openmp(setting, f"OpenMP loops of {micros} us", command)


def gcc(setting: Setting) -> Iterator[Row]:
    for micros, command in sized_loops(setting, setting.programs / "forks-gcc"):
        yield from libgomp(setting, f"GCC's loops of {micros} us", command)
    if program := os.environ.get("LULESH_GCC"):
        yield from libgomp(setting, "GCC's LULESH -s 20", [program, "-s", "20", "-i", "100"])


def lulesh(setting: Setting) -> Iterator[Row]:
    if program := os.environ.get("LULESH"):
        yield from openmp(setting, "LULESH -s 20", [program, "-s", "20", "-i", "100"])
    else:
        print("LULESH is skipped: set LULESH to a copy built with clang++ -O3 -fopenmp")


def lammps(setting: Setting) -> Iterator[Row]:
    program: Words = ["env", "OMP_NUM_THREADS=1", "lmp", "-in", MELT, "-log", "none"]
    tools: dict[str, Words] = {
        "No tool, again": [*MPIRUN, *program],
        "Laggard, trace": [setting.laggard, "run", "--", *MPIRUN, *program],
        "EZTrace": [*MPIRUN, *program[:2], "eztrace", "-t", "openmpi", *program[2:]],
    }
    for name, values in ratios(setting, [*MPIRUN, *program], tools).items():
        yield Row("LAMMPS on 2 ranks, x no tool", name, values, 1.01 if "Laggard" in name else None)
    shares = [collectors_share(setting, tools["Laggard, trace"]) for _ in range(5)]
    yield Row("LAMMPS, collectors' CPU, % of the run", "Laggard, trace", shares)


def collectors_share(setting: Setting, command: Words) -> float:
    """Far steadier than a difference of two runs' times."""
    with scratch() as directory:
        output([*command, "-var", "steps", "2000"], directory)
        report = setting.report(directory / "run")
    return float(100 * report["run"]["collector_ns"] / report["usage"]["process_ns"])
