"""Planted delays on AArch64, under QEMU. The command that reads them is that platform's too."""

import json
import shutil
from pathlib import Path

import pytest

from conftest import require
from harness import MPIRUN, PROGRAMS, line_of, near
from stalls import timing

pytestmark = pytest.mark.arm
ROOT = Path(__file__).parents[2]


class Arm:
    def __init__(self, laggard, home):
        self.laggard, self.root = laggard, home / "root"
        self.built = home / "aarch64-unknown-linux-gnu/release"
        self.qemu = ["qemu-aarch64", "-L", self.root]
        laggard.command = laggard.directory / "laggard"
        words = " ".join(map(str, [*self.qemu, self.built / "laggard"]))
        laggard.command.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        laggard.command.chmod(0o755)

    def build(self, source, *libraries, compiler="aarch64-linux-gnu-gcc"):
        headers = [ROOT / "bindings/c/include", self.root / "usr/include/aarch64-linux-gnu/mpich"]
        flags = ["-O2", "-g", "-fopenmp", *[f"-I{it}" for it in headers]]
        self.laggard.execute(*compiler.split(), *flags, "-c", PROGRAMS / source, "-o", "app.o")
        link = [f"-L{self.root}/usr/lib/aarch64-linux-gnu", "-Wl,--allow-shlib-undefined"]
        link += [f"-L{self.built}", f"-Wl,-rpath,{self.built}", "-llaggard", *libraries]
        self.laggard.execute("aarch64-linux-gnu-gcc", "app.o", *link, "-o", "app")

    def record(self, *words, preload="liblaggard.so", launcher=(), **variables):
        command = [*launcher, *self.qemu, "-E", f"LD_PRELOAD={self.built / preload}", "./app"]
        # Without a handler for its binaries, one cannot start another.
        return self.laggard.record(*command, *words, LAGGARD_RESOLVE=0, **variables)


@pytest.fixture
def arm(request, laggard):
    home = Path(request.config.getoption("--arm"))
    require(shutil.which("qemu-aarch64") and (home / "root").exists(), "the build of `make arm`")
    return Arm(laggard, home)


def test_regions_are_timed_by_the_generic_timer(laggard, arm):
    arm.build("each_adapter.c", "-lgomp")
    # QEMU would show the sources of time of this machine's kernel.
    sources = arm.root / "sys/devices/system/clocksource/clocksource0/available_clocksource"
    sources.parent.mkdir(parents=True, exist_ok=True)
    sources.write_text("arch_sys_counter\n")
    arm.record("regions")
    assert [row["clock"] for row in laggard.table("processes")] == ["counter"]
    with timing():
        assert near(laggard.regions()["nap"]["total_ns"], 200)


@pytest.mark.parametrize("runtime", ["libgomp", "libomp"])
def test_each_openmp_runtime_shows_the_late_thread(laggard, arm, runtime):
    if runtime == "libgomp":
        arm.build("each_adapter.c", "-lgomp")
    else:
        arm.build("each_adapter.c", "-l:libomp.so.5", compiler="clang --target=aarch64-linux-gnu")
    arm.record("team")
    first = laggard.report()["origins"][0]
    with timing():
        assert first["thread"] == 1 and near(first["delay_ns"], 400)
        assert first["site"].endswith(line_of("each_adapter.c", "team"))


def test_mpi_shows_the_late_rank(laggard, arm):
    arm.build("mpi_exchange.c", "-lmpich")
    arm.record(preload="liblaggard_mpi.so", launcher=[*MPIRUN["mpich"].split(), "-n", 2])
    report = laggard.report()
    assert (report["mpi"][0]["messages"], report["mpi"][0]["unmatched_messages"]) == (20, 0)
    with timing():
        first = report["origins"][0]
        assert (first["rank"], first["call"]) == (1, "MPI_Irecv") and near(first["delay_ns"], 290)
        assert first["site"].startswith("main mpi_exchange.c:")


@pytest.mark.parametrize("scenario", ["blocking", "completions", "collectives", "communicators"])
def test_mpi_calls_keep_their_arguments(laggard, arm, scenario):
    arm.build("mpi_calls.c", "-lmpich")
    launcher = [*MPIRUN["mpich"].split(), "-n", 4]
    arm.record(scenario, preload="liblaggard_mpi.so", launcher=launcher)
    (job,) = laggard.report()["mpi"]
    assert job["collectives"] > 0 == job["unmatched_messages"] == job["unmatched_collectives"]


def test_formatted_io_is_unchanged_and_counted(laggard, arm):
    arm.build("each_adapter.c", "-lgomp")
    assert arm.record("files", preload="liblaggard_io.so").stdout == "8\n1 8\n7\n"
    text = (laggard.directory / "numbers").read_text()
    assert text == "1 2 3 4 5 6 7 8 0.5 1 2 3 4 5 6 7 8 9.5\n"
    (file,) = [it for it in laggard.report()["files"] if it["path"].endswith("numbers")]
    assert (file["writes"], file["bytes_written"]) == (2, len(text))


def test_a_heap_block_has_the_line_that_allocated_it(laggard, arm):
    arm.build("each_adapter.c", "-lgomp")
    arm.record("heap", preload="liblaggard_heap.so", LAGGARD_MEMORY=1)
    objects = [it["object"] for it in laggard.report()["locality"]]
    assert any(line_of("each_adapter.c", "block") in it for it in objects), objects


def test_doctor_says_what_the_platform_lacks(laggard, arm):
    checks = {it["name"]: it for it in json.loads(laggard.cli("doctor", "--json").stdout)["checks"]}
    assert checks["wrappers"]["ok"] and not checks["memory"]["ok"]
    assert "only on x86-64" in checks["memory"]["detail"]
