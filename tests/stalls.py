"""Tells a test that failed while the machine stood still from one that simply failed.

A planted delay has no known answer once the host of a virtual machine has taken its CPUs away, or
its disk has held every process up. Only then is a test run again, and the summary lists it; and
only if what failed is an assertion inside `with timing()`. A crash, a hang or a wrong exit status
is never excused, even there: the harness finds those, and not the test's own assertions.
"""

import contextlib
import os
import traceback
from pathlib import Path

import pytest

# The least that could upset the shortest planted delays.
STALL_MS = {"the host took the CPUs": 20, "the disk held every process up": 100}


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


def lost_ms():
    """The totals since boot, in the order of `STALL_MS`."""
    steal = int(Path("/proc/stat").read_text().split()[8]) * 1000 / os.sysconf("SC_CLK_TCK")
    try:
        return steal, int(Path("/proc/pressure/io").read_text().split("total=")[-1]) / 1000
    except OSError:
        return steal, 0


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
