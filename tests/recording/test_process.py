"""Forks, exits, loaders, descriptors and privileges: the process is the application's."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from ctypes.util import find_library
from pathlib import Path

import pytest

from conftest import require
from harness import PROGRAMS


@pytest.fixture
def program(laggard):
    return laggard.build("faults.c", linked=True)


@pytest.mark.parametrize("extra", [{}, {"LAGGARD_MEMORY": 1, "LAGGARD_COUNTERS": "page-faults"}])
def test_forks_beside_a_recording_thread(laggard, program, extra):
    plain = laggard.execute(program, "forks", 3).stdout
    assert laggard.record(program, "forks", 45, **extra).stdout == plain * 15
    processes = laggard.table("processes")
    assert len(processes) == 1 + 15 and all(row["complete"] for row in processes)
    assert sorted(row["records"] < 20 for row in processes) == [False] + [True] * 15
    counts = laggard.counts()
    assert (counts["child"], counts["around"]) == (15 * 5, 1)


def test_another_librarys_fork_handlers_may_record(laggard, program):
    laggard.record(program, "fork_handlers")
    assert laggard.counts() == {"parent": 1} and laggard.report()["dropped"] == 2


def test_every_stage_of_an_exit_is_recorded(openmp):
    openmp.run(openmp.build("exits.cpp", "-fopenmp", linked=True), status=3)
    stages = ["constructor", "destructor"]
    once = [f"{life} {stage}" for life in ["static", "thread-local"] for stage in stages]
    counts = openmp.counts()
    assert [counts.get(name) for name in [*once, "detached", "atexit"]] == [1] * 6
    assert openmp.report()["complete"] and len(openmp.table("processes")) == 1


def test_a_thread_may_be_cancelled_while_it_waits_for_room(laggard, program):
    laggard.record("taskset", "1", program, "cancels", LAGGARD_ON_FULL="wait")
    assert laggard.report()["complete"] and laggard.counts()["after"] == 1


def test_a_daemon_keeps_its_descriptors_and_its_data(laggard, program):
    laggard.record(program, "daemonic", 20_000, LAGGARD_OUTPUT="run")
    assert (laggard.directory / "elsewhere/data").read_text() == "x" * 8 * 20_000
    report = laggard.report()
    assert report["complete"] and report["dropped"] == 0
    assert [text for text in report["warnings"] if "cannot write" in text] == []
    assert any('"extra"' in text for text in report["warnings"])
    assert len(laggard.table("spans")) == laggard.counts()["busy"]


def test_laggard_holds_no_pipe_open(laggard, program):
    with laggard.start(program, "detaches", LAGGARD=1, LAGGARD_OUTPUT="run") as process:
        assert process.stdout.read() == process.stderr.read() == ""
        assert process.poll() is None
        process.kill()


def test_a_full_pipe_does_not_keep_the_program_from_ending(laggard, program):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):
        while True:
            os.write(writer, b"x" * 4096)
    os.set_blocking(writer, True)
    variables = laggard.environment | {"LAGGARD": "1", "LAGGARD_OUTPUT": str(laggard.output)}
    subprocess.run([program, "crossed"], env=variables, stderr=writer, timeout=60, check=True)
    os.close(reader), os.close(writer)
    assert laggard.report()["complete"]


def test_equal_pids_overwrite_nothing(laggard, program):
    unshare = ["unshare", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("the kernel refuses namespaces")
    for _ in range(2):
        laggard.record(*unshare, program, "crowd", 1, LAGGARD_JOB="shared")
    assert [row["pid"] for row in laggard.table("processes")] == [1, 1]
    assert laggard.counts() == {"met": 2 * 1010}


def test_running_out_of_memory_stops_only_the_measurement(laggard, program):
    result = laggard.record(program, "starves")
    assert result.stdout == "started\nsurvived\n"
    assert result.stderr.count("ran out of memory") == 1
    assert not laggard.report()["complete"] and laggard.counts()["before"] == 10
    assert "ran out of memory" in laggard.text()


def test_the_library_stays_after_dlclose(laggard):
    laggard.record(laggard.build("loads.c"), laggard.prefix / "lib/liblaggard.so")
    assert laggard.counts() == {"thread": 2} and laggard.report()["complete"]


def test_python_may_load_it_late_and_then_fork(laggard):
    script = (
        f"import ctypes, os; lib = ctypes.CDLL('{laggard.prefix}/lib/liblaggard.so')\n"
        "lib.laggard_begin(b'script'); lib.laggard_end(b'script')\n"
        "if os.fork(): os.wait()\n"
        "lib.laggard_begin(b'both'); lib.laggard_end(b'both')"
    )
    laggard.record(sys.executable, "-c", script)
    assert laggard.counts() == {"script": 1, "both": 2}


@pytest.mark.parametrize(
    "library", ["liblaggard.so", "liblaggard_mpi.so", "liblaggard_io.so", "liblaggard_heap.so"]
)
def test_each_library_leaves_room_in_static_tls(laggard, library):
    headers = laggard.execute("readelf", "-lW", laggard.prefix / "lib" / library).stdout
    sizes = [int(line.split()[5], 16) for line in headers.splitlines() if " TLS " in line]
    # glibc sets 1,664 bytes aside for all the libraries that are loaded late.
    assert sum(sizes) <= 400


@pytest.mark.parametrize("flags", [[], ["--memory"]])
def test_it_runs_beside_jemalloc(laggard, program, flags):
    jemalloc = find_library("jemalloc")
    require(jemalloc, "jemalloc")
    laggard.cli("run", *flags, "-o", "run", "--", program, "forks", 9, LD_PRELOAD=jemalloc)
    assert laggard.counts()["child"] == 15 and laggard.report()["complete"]


def test_the_exported_symbols_are_the_listed_ones(laggard):
    def exported(library, flag):
        listing = laggard.execute("nm", flag, "--defined-only", laggard.prefix / "lib" / library)
        return {line.split()[2] for line in listing.stdout.splitlines() if len(line.split()) == 3}

    lines = (PROGRAMS.parent / "exports.txt").read_text().splitlines()
    for library in (laggard.prefix / "lib").glob("*.so"):
        listed = {line.split()[1] for line in lines if line.startswith(f"{library.name} ")}
        ours = {name for name in exported(library.name, "-D") if "mpi_" not in name.lower()[:5]}
        assert ours == listed, library.name
    # A program's own Kokkos, RAJA or NVTX tool, or its profiler, may define these.
    plugins = ("kokkosp_", "RAJAGetPlugin", "getPlugin", "InitializeInjection", "__gmon_start__")
    own = {name for name in exported("liblaggard.so", "-D") if not name.startswith(plugins)}
    assert exported("liblaggard.a", "-g") == own


@pytest.mark.parametrize("umask", [0o077, 0o002])
@pytest.mark.parametrize("flags", [[], ["--staging", "stage"]])
def test_files_respect_the_umask(laggard, umask, flags):
    program = laggard.build("teams.c", "-fopenmp")
    command = ["run", *flags, "-o", "run", "--", program, "lasting"]
    laggard.execute("sh", "-c", f'umask {umask:o}; exec "$@"', "sh", laggard.command, *command)
    paths = [laggard.output, *laggard.output.rglob("*")]
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    assert modes == {(True, 0o777 & ~umask), (False, 0o666 & ~umask)}


def test_no_file_holds_an_unlisted_variable(laggard, program):
    secrets = {"API_TOKEN": "hunter2", "OMP_SECRET": "hunter2", "LAGGARD_SECRET": "hunter2"}
    laggard.run(program, "crowd", OMP_SCHEDULE="guided", **secrets)
    tables = [path.name for path in laggard.output.iterdir() if path.is_dir()]
    everything = repr([laggard.table(name) for name in tables])
    assert "guided" in everything and "hunter2" not in everything


@pytest.mark.parametrize("is_setuid", [True, False])
def test_a_setuid_program_ignores_the_variables(laggard, program, is_setuid):
    if os.geteuid() != 0:
        pytest.skip("only root can make a program run as another user")
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o777)
        shutil.copy(laggard.prefix / "lib/liblaggard.so", public)
        copy = Path(public) / "program"
        flags = [f"-I{laggard.prefix}/include", f"-L{public}", "-llaggard", f"-Wl,-rpath,{public}"]
        laggard.execute("gcc", PROGRAMS / "faults.c", *flags, "-o", copy)
        os.chown(copy, 65534, 65534)
        copy.chmod(0o4755 if is_setuid else 0o755)
        result = laggard.record(copy, "privileged", LAGGARD_OUTPUT=f"{public}/run", LAGGARD_X=1)
        if is_setuid and result.stdout.startswith("0"):
            pytest.skip("this file system ignores the setuid bit")
        assert result.stdout == ("1 0\n" if is_setuid else "0 1\n")
        assert (result.stderr == "") == is_setuid != Path(public, "run").exists()
