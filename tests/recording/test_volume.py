"""Many events, names, threads and processes, and the stated limits."""

import itertools
import os
import statistics

import pytest

from obedient import Obedient
from stalls import timing


@pytest.fixture
def program(laggard):
    return laggard.build("faults.c", linked=True)


def resident_over_time(laggard, *commands):
    """The KiB that a program has resident after each of 40 rounds of these commands."""
    with Obedient(laggard, LAGGARD_ON_FULL="wait", LAGGARD_TRACE_LIMIT="300M") as program:
        resident = []
        for _ in range(40):
            for command in commands:
                program.do(*command)
            resident.append(program.do("flush"))
        program.end()
    return resident


def usual_growth(resident):
    """A leak adds to every round. Bounded tables fill during the first half."""
    return statistics.median(after - before for before, after in itertools.pairwise(resident[20:]))


def test_ended_threads_leave_no_memory_behind(laggard):
    # The heap keeps room for the most threads that the collector has met at once: here always 20.
    resident = resident_over_time(laggard, *[("threads", 20), ("flush",)] * 25)
    assert usual_growth(resident) == 0 and max(resident) <= 6 * 1024, resident
    assert laggard.counts() == {"visit": 20_000 * 10}


def test_memory_is_bounded_while_threads_come_and_go(laggard):
    resident = resident_over_time(laggard, ("threads", 500), ("flush",))
    assert max(resident) <= 26 * 1024, resident
    assert laggard.counts() == {"visit": 20_000 * 10}


@pytest.mark.full
def test_memory_stays_flat_over_a_billion_events(laggard):
    resident = resident_over_time(laggard, ("flood", 12_500_000), ("flush",))
    assert resident[-1] - resident[20] <= 512 and max(resident) <= 26 * 1024, resident
    assert laggard.counts() == {"flood": 500_000_000}


def test_256_threads_share_two_cores(laggard, program):
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    laggard.record("taskset", "-c", cores, program, "crowd", 256)
    assert laggard.counts() == {"met": 256 * 1010} and len(laggard.table("threads")) == 256


def test_a_team_of_256_has_its_late_thread(laggard):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "crowd")
    report = laggard.report()
    assert report["dropped"] == 0
    with timing():
        assert report["origins"][0]["thread"] == 200


def test_threads_past_the_limit_are_counted_as_dropped(laggard, program):
    stderr = laggard.record(program, "crowd", 4100, LAGGARD_CAUSES="off").stderr
    assert stderr.count("more than 4096 threads") == 1
    assert (laggard.counts(), laggard.report()["dropped"]) == ({"met": 4096 * 1010}, 4 * 1010)


def test_a_million_names_are_all_counted(laggard):
    program = laggard.build("regions.c", linked=True)
    result = laggard.record(
        program, "distinct", 1_000_000, LAGGARD="summary", PRINT_PEAK=1, LAGGARD_ON_FULL="wait"
    )
    assert result.stderr.count("distinct names") == 1 and int(result.stdout) <= 32 * 1024
    counts = laggard.counts()
    assert sum(counts.values()) == 2_000_000 and counts["region number 32767"] == 2


@pytest.mark.parametrize("output", ["run", "/dev/null/run"])
def test_many_processes_say_each_thing_once(laggard, program, output):
    variables = {"LAGGARD_OUTPUT": output, "TMPDIR": laggard.directory}
    stderr = laggard.record(program, "workers", 60, **variables).stderr
    assert stderr.count("\n") == 2, stderr
    assert output != "run" or laggard.counts() == {"child": 60}


def test_awkward_names_stay_distinct(laggard, program):
    laggard.record(program, "awkward_names")
    counts = laggard.counts()
    assert list(counts.values()) == [1] * 8 and max(map(len, counts)) < 1100
    assert {"pad", "pad   ", "<b>&amp;</b>", "=1+1"} < counts.keys()


def test_crossed_ends_and_ends_on_other_threads_are_named_once(laggard, program):
    stderr = laggard.record(program, "crossed").stderr
    assert [stderr.count(f'"{name}"') for name in ["mine", "b"]] == [1, 1]
    assert laggard.counts() == {"mine": 1, "a": 1, "b": 1, "after": 3}
