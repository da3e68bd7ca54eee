"""Which failures a stalled machine excuses."""

import re
import sys

import pytest

CASES = """
import itertools
import stalls
from harness import Laggard
from stalls import timing

# What the host steals between any two looks.
stolen = itertools.count(0, STOLEN_MS)
stalls.lost_ms = lambda: (next(stolen), 0, 0)

def test_timing():
    with timing():
        assert 2 < 1

def test_count():
    assert 2 == 1

def test_crash(tmp_path):
    with timing():
        Laggard(tmp_path, tmp_path, tmp_path).execute("false")
"""


@pytest.mark.parametrize(("stolen_ms", "again"), [(1000, {"test_timing"}), (0, set())])
def test_only_timing_on_a_stalled_machine_is_run_again(laggard, request, stolen_ms, again):
    path = laggard.directory / "test_cases.py"
    path.write_text(CASES.replace("STOLEN_MS", str(stolen_ms)))
    command = [sys.executable, "-m", "pytest", "-c", request.config.inipath, "-rR", path]
    printed = laggard.execute(*command, status=1).stdout
    assert set(re.findall(r"^RERUN .*::(\w+)", printed, re.MULTILINE)) == again
    assert "3 failed" in printed
