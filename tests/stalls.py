"""Tells a test that failed while the machine stood still from one that simply failed.

A planted delay has no known answer once the host of a virtual machine has taken its CPUs away, the
kernel has kept one, or a thread has waited for the disk. Only then is a test run again, and the
summary lists it; and only if what failed is an assertion inside `with timing()`. A crash, a hang or
a wrong exit status is never excused, even there: the harness finds those, and not the test.
"""

import contextlib
import os
import subprocess
import traceback
from pathlib import Path

import pytest

# The least that could upset the shortest planted delays.
STALL_MS = {"the host took the CPUs": 20, "a CPU stood still": 10, "the disk held a thread up": 20}
# What the witnesses have printed, if they run.
lateness = None


class Stalled(Exception):
    pass


@contextlib.contextmanager
def timing():
    """Marks assertions whose truth depends on how long something took."""
    try:
        yield
    except AssertionError as error:
        place = Path(traceback.extract_tb(error.__traceback__)[-1].filename)
        error.is_of_timing = place.name != "harness.py"
        raise


@pytest.fixture(scope="session", autouse=True)
def witnesses(tmp_path_factory):
    """One on each CPU, since not every pause of a virtual CPU counts as stolen time."""
    global lateness
    directory = tmp_path_factory.mktemp("witness")
    program, lateness = directory / "witness", directory / "lateness"
    source = Path(__file__).parent / "programs/witness.c"
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", source, "-o", program], check=True)
    with lateness.open("a") as out, contextlib.ExitStack() as stack:
        for cpu in os.sched_getaffinity(0):
            command = ["setpriv", "--pdeathsig=KILL", program, str(cpu)]
            stack.callback(stack.enter_context(subprocess.Popen(command, stdout=out)).kill)
        yield


def lost_ms():
    """The totals so far, in the order of `STALL_MS`."""
    steal = int(Path("/proc/stat").read_text().split()[8]) * 1000 / os.sysconf("SC_CLK_TCK")
    still = sum(map(int, lateness.read_text().split()))
    pressure = Path("/proc/pressure/io")
    some = pressure.read_text().split()[4] if pressure.exists() else "total=0"
    return steal, still, int(some.removeprefix("total=")) / 1000


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    before = lost_ms()
    try:
        return (yield)
    except AssertionError as error:
        for (what, least), then, now in zip(STALL_MS.items(), before, lost_ms(), strict=True):
            if now - then >= least and getattr(error, "is_of_timing", False):
                raise Stalled(f"{what} for {now - then:.0f} ms during: {error}") from error
        raise
