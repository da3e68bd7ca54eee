"""Every OpenMP construct gives the same results under `laggard run` as it does alone.

Each program in `programs/constructs` prints the same in every run, and fails by itself if a value
that the specification fixes is wrong. Here it runs twice, and the two runs are compared.
"""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from conftest import require
from harness import PROGRAMS

# Nothing here depends on timing, and a second try would hide a race.
pytestmark = pytest.mark.flaky(reruns=0)

SOURCES = sorted(path.name for path in (PROGRAMS / "constructs").glob("*.[cf]*"))
GCC_ONLY = {"arrays.f90", "bindings.f90", "direct_calls.c", "old_locks.c"}
NEWEST_ONLY = {"allocatables.f90"}
FLAGS = {"allocatables.f90": ["-fopenmp-allocators"], "loops.c": ["-lm"]}

CPUS = " ".join(str(cpu) for cpu in sorted(os.sched_getaffinity(0), reverse=True))
VARIABLES = [
    *("OMP_NUM_THREADS", "OMP_SCHEDULE", "OMP_CANCELLATION", "OMP_DYNAMIC", "OMP_THREAD_LIMIT"),
    *("OMP_MAX_ACTIVE_LEVELS", "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"),
    *("OMP_STACKSIZE", "OMP_MAX_TASK_PRIORITY", "OMP_NUM_TEAMS"),
]
ENVIRONMENTS = {
    "one": {"OMP_NUM_THREADS": 1, "OMP_SCHEDULE": "static,7", "OMP_CANCELLATION": "true"},
    "five": {
        "OMP_NUM_THREADS": 5,
        "OMP_SCHEDULE": "nonmonotonic:guided,3",
        "OMP_CANCELLATION": "TRUE",
        "OMP_MAX_TASK_PRIORITY": 5,
        "OMP_NUM_TEAMS": 4,
        "OMP_STACKSIZE": "9000 k",
    },
    "nested": {
        "OMP_NUM_THREADS": "3,2",
        "OMP_MAX_ACTIVE_LEVELS": 2,
        "OMP_SCHEDULE": "monotonic:dynamic,2",
        "OMP_PROC_BIND": "spread,close",
        "OMP_PLACES": "threads",
    },
    "limited": {
        "OMP_NUM_THREADS": 5,
        "OMP_THREAD_LIMIT": 3,
        "OMP_DYNAMIC": "true",
        "OMP_SCHEDULE": "auto",
        "GOMP_CPU_AFFINITY": CPUS,
    },
    "spinning": {"OMP_NUM_THREADS": 2, "OMP_WAIT_POLICY": "active"},
}

# Each scenario of `endings.c`, and its status.
ENDINGS = {
    "exit_in_primary": 3,
    "exit_in_worker": 3,
    "exit_in_task": 4,
    "exit_in_critical": 5,
    "exit_while_busy": 6,
    "team_at_exit": 7,
    "main_leaves": 0,
    "abort_in_task": -signal.SIGABRT,
    "fatal_error": 1,
}

# Only a compiler that generates code for an accelerator calls these.
FOR_DEVICES = {
    *("GOMP_offload_register", "GOMP_offload_register_ver"),
    *("GOMP_offload_unregister", "GOMP_offload_unregister_ver"),
    "GOMP_target_map_indirect_ptr",
}


class Toolchain:
    def __init__(self, name, laggard, flags):
        self.name, self.laggard, self.flags = name, laggard, flags

    def build(self, source):
        flags = ["-fopenmp", *self.flags, *FLAGS.get(source, [])]
        return self.laggard.build(f"constructs/{source}", *flags)

    def compare(self, source, *arguments, status=0, **variables):
        """Runs a program alone and under `laggard run`, and returns the first result."""
        command = [self.build(source), *arguments]
        alone = self.laggard.execute(*command, status=status, **variables)
        recorded = self.laggard.run(*command, status=status, **variables)
        assert alone.stdout and recorded.stdout == alone.stdout
        assert recorded.stderr.startswith(alone.stderr)
        added = recorded.stderr.removeprefix(alone.stderr)
        assert not re.search(r"^(libgomp|OMP): |internal error", added, re.MULTILINE)
        return alone

    def check_recording(self):
        """A comparison proves nothing unless Laggard was at work."""
        report = self.laggard.report()
        assert report["complete"]
        assert any(region["kind"] == "parallel" for region in report["regions"])
        assert not [warning for warning in report["warnings"] if "internal error" in warning]


@pytest.fixture
def toolchain(request, laggard, monkeypatch):
    name, level = request.param.split()
    flags = [level, "-g1"]
    compiler = "clang" if name.endswith("clang") else "gcc"
    if name.startswith("newest"):
        directory = Path(request.config.getoption("--newest")).resolve() / compiler
        require((directory / "bin" / compiler).exists(), f"the newest {compiler}")
        monkeypatch.setenv("PATH", str(directory / "bin"), prepend=os.pathsep)
        # Builds are kept by their command, which this sets apart from the system compiler's.
        flags.append(f"-L{directory}/lib")
    laggard.compiler = compiler
    for command in ["clang", "clang++"] if compiler == "clang" else ["gcc", "g++", "gfortran"]:
        require(shutil.which(command), command)
    return Toolchain(name, laggard, flags)


def case(toolchain, *values):
    is_full = "newest" in toolchain or "-O0" in toolchain
    return pytest.param(toolchain, *values, marks=[pytest.mark.full] if is_full else [])


def each(toolchains):
    return pytest.mark.parametrize("toolchain", [case(name) for name in toolchains], indirect=True)


def sources(toolchain):
    beyond = {"newest": set(), "gcc": NEWEST_ONLY, "clang": NEWEST_ONLY | GCC_ONLY}
    beyond["newest-clang"] = beyond["clang"]
    return [source for source in SOURCES if source not in beyond[toolchain.split()[0]]]


# libomp 23 aborts when it reads this schedule a second time, after a fork or a hard pause.
ABORT_ALONE = {("newest-clang -O2", source, "five") for source in ["forks.c", "routines.c"]}
GCCS = ["gcc -O2", "newest -O2"]
TOOLCHAINS = [*GCCS, "clang -O2", "newest-clang -O2"]


@pytest.mark.parametrize(
    ("toolchain", "source", "environment"),
    [
        case(toolchain, source, environment)
        for toolchain in [*TOOLCHAINS, "gcc -O0", "newest -O0"]
        for source in sources(toolchain)
        for environment in (["five"] if "-O0" in toolchain else ENVIRONMENTS)
        if source != "endings.c"
        if (toolchain, source, environment) not in ABORT_ALONE
    ],
    indirect=["toolchain"],
)
def test_a_program_gives_its_own_results(toolchain, source, environment):
    toolchain.compare(source, **ENVIRONMENTS[environment])
    toolchain.check_recording()


@each(GCCS)
@pytest.mark.parametrize("source", ["parallel.c", "routines.c", "schedules.c", "teams.c"])
@pytest.mark.parametrize("value", ["", "-3,x"], ids=["empty", "garbage"])
def test_bad_settings_get_only_the_runtimes_own_warnings(toolchain, source, value):
    """libgomp warns and goes on. libomp aborts or hangs by itself."""
    # libgomp 13 and later warn in the order of the environment, which `laggard run` sorts.
    variables = dict.fromkeys(sorted(VARIABLES), value)
    assert "libgomp: " in toolchain.compare(source, **variables).stderr
    toolchain.check_recording()


@pytest.mark.parametrize(
    ("toolchain", "ending"),
    [
        case(toolchain, ending)
        for toolchain in TOOLCHAINS
        for ending in ENDINGS
        # Clang 14 lacks the directive, and libomp's workers outlive every other thread.
        if "clang" not in toolchain or ending not in {"fatal_error", "main_leaves"}
    ],
    indirect=["toolchain"],
)
def test_a_program_ends_in_its_own_way(toolchain, ending):
    toolchain.compare("endings.c", ending, status=ENDINGS[ending])


@each(TOOLCHAINS)
def test_an_exception_that_leaves_a_task_terminates(toolchain):
    toolchain.compare("exceptions.cpp", "escape", status=8)


@each(TOOLCHAINS)
def test_the_thread_that_started_the_runtime_may_end(toolchain):
    toolchain.compare("pthreads.c", "first_user_ends")
    toolchain.check_recording()


@each(TOOLCHAINS)
@pytest.mark.parametrize(("stack_kib", "used_kib"), [(16, 1), (64, 40)])
def test_workers_need_little_stack(toolchain, stack_kib, used_kib):
    toolchain.compare("small_stack.c", used_kib, OMP_STACKSIZE=f"{stack_kib}K")
    toolchain.check_recording()


def entry_points(*arguments):
    words = subprocess.check_output(["nm", "--dynamic", *arguments], text=True).split()
    return {word.split("@")[0] for word in words if re.match(r"GOMP_(?!PLUGIN)\w+@", word)}


@each(GCCS)
def test_the_programs_call_every_entry_point_of_libgomp(toolchain):
    programs = [toolchain.build(source) for source in sources(toolchain.name)]
    libgomp = subprocess.check_output(["gcc", "-print-file-name=libgomp.so"], text=True).strip()
    offered = entry_points("--defined-only", libgomp) - FOR_DEVICES
    assert entry_points("--undefined-only", *programs) == offered and len(offered) > 100
