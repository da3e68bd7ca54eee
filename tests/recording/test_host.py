"""A program cannot tell from its signals, threads or limits that Laggard is in it."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from conftest import require
from obedient import eventually

MIB = 1 << 20


@pytest.fixture
def program(laggard):
    (laggard.directory / "input").write_text("no program")
    return laggard.build("host.c", "-fopenmp", linked=True)


def with_io(laggard, *command, **options):
    return laggard.cli("run", "--io", "-o", laggard.output, "--", *command, **options)


def reads(laggard):
    return sum(row["reads"] for row in laggard.table("io_files") if row["path"].endswith("/input"))


def test_sigterm_has_its_default_action(laggard, program):
    assert laggard.run(program, "defers_to_others").stdout == "1\n"
    assert laggard.counts() == {"before": 1}


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGRTMIN + 1])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_to_run_or_to_its_group_arrives_once(laggard, program, number, send):
    command = ["setsid", laggard.command, "run", program, "counts_signals"]
    with laggard.start(*command, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        status = Path(f"/proc/{process.pid}/status")

        def is_caught():
            return int(status.read_text().split("SigCgt:")[1].split()[0], 16) >> (number - 1) & 1

        eventually(is_caught)
        for _ in range(3):
            send(process.pid, number)
            time.sleep(0.3)
        assert process.communicate(timeout=60)[0] == "3\n"


def test_killing_run_kills_the_program(laggard, program):
    command = [laggard.command, "run", program, "counts_signals"]
    with laggard.start(*command, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        # The pipe closes once nothing holds it, while the program's input is still open.
        assert process.stdout.read() == ""


def test_the_status_survives_an_ignored_sigchld(laggard):
    ignoring = ["env", "--ignore-signal=CHLD", laggard.command, "run", "--"]
    laggard.execute(*ignoring, "sh", "-c", "exit 7", status=7)
    show = ["grep", "SigIgn", "/proc/self/status"]
    assert laggard.execute(*ignoring, *show).stdout == laggard.execute(*ignoring[:2], *show).stdout


@pytest.mark.parametrize("scenario", ["enters_at_once", "enters_later", "enters_with_pids"])
def test_a_program_with_one_thread_may_enter_a_user_namespace(laggard, program, scenario):
    require(laggard.execute(program, scenario).stdout == "entered\n", "user namespaces")
    assert with_io(laggard, program, scenario).stdout == "entered\n"
    assert laggard.report()["complete"] and reads(laggard) == 2


def test_what_follows_that_is_written_within_a_second(laggard, program):
    require(laggard.execute(program, "enters_at_once").stdout == "entered\n", "user namespaces")
    preload = {"LD_PRELOAD": laggard.prefix / "lib/liblaggard_io.so", "LAGGARD_OUTPUT": "run"}
    with laggard.start(program, "enters_and_hangs", LAGGARD=1, **preload) as process:
        try:
            assert process.stdout.readline() == "entered\n"
            eventually((laggard.output / "io_files").exists)
            eventually(lambda: reads(laggard) == 2)
        finally:
            process.kill()


FORKS = """
import os, time
for _ in range(3):
    open("input").read()
    time.sleep(0.03)
    if os.fork() == 0:
        os._exit(0)
    print(len(os.listdir("/proc/self/task")))
    os.wait()
"""


def test_python_has_one_thread_when_it_has_forked(laggard, program):
    assert with_io(laggard, sys.executable, "-c", FORKS).stdout == "1\n" * 3
    assert laggard.report()["complete"] and reads(laggard) >= 3


@pytest.mark.full
def test_the_newest_python_forks_without_a_warning(request, laggard, program):
    python = Path(request.config.getoption("--newest")) / "gcc/bin/python"
    require(python.exists(), "Python 3.12 or later")
    assert "multi-threaded" not in with_io(laggard, python, "-W", "always", "-c", FORKS).stderr
    threaded = "import threading, time; threading.Thread(target=time.sleep, args=[1]).start()"
    assert "multi-threaded" in with_io(laggard, python, "-c", threaded + FORKS).stderr


@pytest.mark.parametrize(
    ("scenario", "counts", "is_complete"),
    [
        ("child_exits", {"parent": 1, "child": 1}, True),
        ("child_execs", {"parent": 1, "child": 1}, False),
        ("child_dies", {"parent": 1}, False),
        ("child_goes_on", {"parent": 1, "child": 1, "afterwards": 1}, True),
    ],
)
def test_a_short_child_is_kept_or_missed_aloud(laggard, program, scenario, counts, is_complete):
    laggard.run(program, scenario)
    report = laggard.report()
    assert (laggard.counts(), report["complete"]) == (counts, is_complete)
    assert (report["warnings"] == []) == is_complete


@pytest.mark.parametrize("scenario", ["team_exits", "team_exits_abruptly"])
def test_a_whole_team_may_exit_at_once(laggard, program, scenario):
    laggard.run(program, scenario, status=7)
    assert laggard.counts()["before"] == 1 and laggard.report()["complete"]


def test_a_child_records_although_its_parents_loader_was_locked(laggard, program):
    assert laggard.run(program, "forks_while_the_loader_is_locked").stdout == "0\n"
    assert laggard.counts()["child"] == 2


POOL = """
import multiprocessing, laggard

def job(_):
    with laggard.region("job"):
        pass

with laggard.region("main"), multiprocessing.get_context("fork").Pool(4) as pool:
    pool.map(job, range(200))
"""


def test_a_pools_workers_keep_their_regions_and_repeat_none(laggard, package):
    laggard.run(sys.executable, "-c", POOL)
    assert laggard.counts() == {"main": 1, "job": 200} and "not ended" not in laggard.text()


def test_recording_goes_on_when_exec_fails(laggard, program):
    (laggard.directory / "input").chmod(0o755)
    assert with_io(laggard, program, "exec_fails").stdout == "Exec format error\n"
    assert laggard.report()["complete"] and reads(laggard) == 2


def test_the_first_record_may_be_in_a_signal_handler(laggard, program):
    for attempt in range(10):
        laggard.output = laggard.directory / f"run{attempt}"
        result = laggard.record(program, "first_record_is_in_a_handler", OMP_TOOL="disabled")
        assert laggard.counts() == {"handler": int(result.stdout)}


@pytest.mark.parametrize("flags", [[], ["--io", "--memory"]])
@pytest.mark.parametrize("threads", [2, 16])
def test_address_space_stays_within_the_bound_on_memory(laggard, flags, threads):
    program = laggard.build("host.c", "-fopenmp", linked=True)

    def peak(*before):
        result = laggard.execute(*before, program, "address_space", OMP_NUM_THREADS=threads)
        return int(result.stdout.split()[1]) * 1024

    # The program is linked with the library, so it has that much more alone too.
    library = (laggard.prefix / "lib/liblaggard.so").stat().st_size + 4 * MIB
    assert peak(laggard.command, "run", *flags) - peak() + library <= (24 + 2 * threads) * MIB


def test_a_million_locks_take_no_more_memory(laggard, program):
    alone, recorded = (how(program, "many_locks") for how in [laggard.execute, laggard.run])
    more_kib = int(recorded.stdout.split()[1]) - int(alone.stdout.split()[1])
    assert more_kib * 1024 <= (24 + 2 * 2) * MIB


@pytest.mark.parametrize("flags", [[], ["--memory"]])
@pytest.mark.parametrize("ranks", [1, 4])
def test_perf_rings_leave_most_of_the_locked_memory(laggard, program, flags, ranks):
    limited = ["prlimit", f"--memlock={MIB}", laggard.command, "run", *flags, program]
    variables = {"OMP_NUM_THREADS": 8, "MPI_LOCALNRANKS": ranks}
    assert (
        0 < int(laggard.execute(*limited, "locked_memory", **variables).stdout) * ranks <= MIB / 3
    )


USES_UP_STATIC_TLS = """
import ctypes, glob, threading
refused = 0
for path in sorted(glob.glob("./room*.so")):
    try:
        ctypes.CDLL(path)
    except OSError:
        refused += 1
assert refused and "room11" in path
import laggard

def work():
    for _ in range(100):
        with laggard.region("work"):
            pass

threads = [threading.Thread(target=work) for _ in range(3)]
[it.start() for it in threads], [it.join() for it in threads]
"""


def test_the_library_loads_when_static_tls_is_used_up(laggard, package):
    for index, size in enumerate([1024] * 2 + [256] * 4 + [64] * 3 + [16] * 3):
        source = laggard.directory / "room.c"
        source.write_text(f"static __thread char room[{size}]; char *get(void) {{ return room; }}")
        flags = ["-shared", "-fPIC", "-ftls-model=initial-exec"]
        laggard.execute("gcc", *flags, source, "-o", f"room{index:02}.so")
    laggard.record(sys.executable, "-c", USES_UP_STATIC_TLS)
    assert laggard.counts() == {"work": 300} and len(laggard.table("threads")) == 3
