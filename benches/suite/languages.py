"""What a region costs from each language, and what a kernel's launch gains."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import needs, pairs
from measure.bench import BENCHES, ROOT, Bench, switched_on
from measure.command import Command, Failed
from measure.results import Cell, Table
from measure.turns import Turns

KOKKOS = Path("/usr/include/trilinos")
NEEDS = [*needs.programs("cargo", "c++", "gfortran"), needs.file(KOKKOS / "Kokkos_Core.hpp")]

Times = Turns[dict[str, float]]


def off_and_on(bench: Bench, command: Command, **variables: str) -> Times:
    def times(command: Command) -> dict[str, float]:
        outcome = bench.run(command)
        if command.records and not outcome.report["regions"]:
            raise Failed(f"{command.words[0]} recorded nothing")
        return outcome.named_figures()

    on = switched_on(command, "trace").setting(**variables)
    return bench.interleave({"off": partial(times, command), "on": partial(times, on)}, 3)


def regions(bench: Bench) -> Table:
    def row(turns: Times, name: str, note: str) -> list[Cell]:
        off, on = (turns.of(it, lambda times: times[name]).cell(",.1f") for it in ["off", "on"])
        if "floor" not in turns.all("off")[0]:
            return [name + note, off, on, ""]
        return [name + note, off, on, turns.of("on", lambda it: it[name] / it["floor"]).cell(".2f")]

    floor = pairs.floor(bench)
    sources = ["languages/pairs.f90", "languages/pairs.cpp"]
    compiled = bench.compile("pairs", "gfortran", *sources, *bench.linked, "-lstdc++", floor)
    scopes = bench.cargo("-p", "laggard-benches", "--bin", "scopes") / "scopes"
    python = Command([sys.executable, "-B", BENCHES / "languages/pairs.py"])
    rows = []
    for note, command in [
        ("", Command([compiled])),
        # The floor's ring is too large for the thread-local storage that `dlopen` can give.
        ("", Command(["env", f"LD_PRELOAD={floor}", scopes, floor])),
        (", preloaded", Command(["env", f"LD_PRELOAD={floor}:{library(bench)}", scopes, floor])),
        ("", python.setting(PYTHONPATH=f"{bench.stage}/lib/python")),
    ]:
        turns = off_and_on(bench, command)
        rows += [row(turns, name, note) for name in turns.all("off")[0] if name != "floor"]
    columns = ["Language", "Off", "`trace`", "Ratio to the floor"]
    return Table("A begin and an end, in nanoseconds", columns, rows, len(turns))


def launches(bench: Bench) -> Table:
    def row(turns: Times, name: str) -> list[Cell]:
        bare = turns.of("off", lambda it: it[name]).cell(",.0f")
        return [name, bare, turns.added("on", "off", lambda it: it[name]).cell(",.0f")]

    raja = ROOT / "tests/programs/raja"
    common = ["-fopenmp", "-isystem", str(KOKKOS), f"-I{raja}", "languages/launches.cpp"]
    hosts = {
        "KOKKOS_PROFILE_LIBRARY": bench.compile(
            "kokkos", "c++", "-DKOKKOS", *common, "-ltrilinos_kokkoscore"
        ),
        "RAJA_PLUGINS": bench.compile("raja", "c++", *common, raja / "host.cpp"),
    }
    rows = []
    for variable, host in hosts.items():
        turns = off_and_on(bench, Command([host]), **{variable: library(bench)})
        rows += [row(turns, name) for name in turns.all("off")[0]]
    return Table("A launch, in nanoseconds", ["Launch", "No tool", "Gains"], rows, len(turns))


def library(bench: Bench) -> str:
    return f"{bench.stage}/lib/liblaggard.so"


def tables(bench: Bench) -> Iterator[Table]:
    yield from (part(bench) for part in [regions, launches])
