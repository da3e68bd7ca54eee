"""Energy from a powercap tree that the programs advance, and the summary of what a run used."""

import json
import os

import pytest
from pytest import approx

import pages
import powercap
from harness import rewrite
from stalls import timing


@pytest.fixture
def program(laggard):
    return laggard.build("long_run.c", "-fopenmp", linked=True)


def by_name(parts):
    return {it["name"]: it for it in parts}


def joules(laggard, names):
    regions = by_name(laggard.report()["energy"]["regions"])
    return {name: regions[name]["joules"] for name in names}


def test_long_and_short_regions_get_their_power_across_a_wrap(laggard, program):
    root = powercap.plant(laggard)
    laggard.record(program, "powers", LAGGARD="summary", LAGGARD_METRICS_PERIOD="500ms")
    drawn = int((root / "intel-rapl:0/energy_uj").read_text()) / 1e6 + 10
    report = laggard.report()
    energy, regions = report["energy"], by_name(report["energy"]["regions"])
    assert energy["zones"] == "package-0, package-0/dram"
    with timing():
        assert drawn > 350 and report["usage"]["joules"] == energy["joules"] == approx(
            drawn, rel=0.03
        )
        assert energy["hosts"][0]["watts"] == approx(
            drawn / report["run"]["duration_ns"] * 1e9, 0.1
        )
        assert energy["cpu_seconds_per_joule"] == approx(
            report["usage"]["cpu_ns"] / 1e9 / drawn, 0.05
        )
        assert regions["all"]["joules"] == approx(drawn, rel=0.03)
        assert regions["hot"]["watts"] == approx(300, rel=0.15)
        assert regions["cool"]["watts"] == approx(50, rel=0.4)
        assert sum(it["joules"] or 0 for it in laggard.table("metrics")) == approx(drawn, rel=0.05)
    assert "Energy, shared equally" in laggard.text() and " J, I/O" in laggard.text()
    assert "usage" in [it["id"] for it in pages.data(pages.write(laggard))["sections"]]


def test_a_team_shares_its_process_energy(laggard, program):
    powercap.plant(laggard)
    laggard.run(program, "team", OMP_MAX_ACTIVE_LEVELS=2)
    expected = {"outer": 200, "short": 3 * 100 / 4, "long": 200 / 4, "pair": 100, "nested": 100}
    with timing():
        assert joules(laggard, expected) == approx(expected, rel=0.2)


def test_a_construct_gets_all_its_energy_whatever_its_teams_sizes(laggard, program):
    powercap.plant(laggard)
    laggard.run(program, "sizes")
    regions = laggard.report()["energy"]["regions"]
    with timing():
        assert [it["joules"] for it in regions[:2]] == approx([300, 300], rel=0.2)
    assert "either" in by_name(regions[:2])


def test_processes_whose_lives_overlap_in_part_share_only_that_part(laggard, program):
    root = powercap.plant(laggard)
    laggard.record(program, "staggered")
    drawn = (int((root / "intel-rapl:0/energy_uj").read_text()) / 1e6 + 10) % 500
    with timing():
        assert laggard.report()["energy"]["joules"] == approx(drawn, rel=0.15)
    expected = {"alone": 100, "together": 150, "beside": 150}
    with timing():
        assert joules(laggard, expected) == approx(expected, rel=0.2)


def test_work_before_the_first_reading_does_not_raise_the_efficiency(laggard, program):
    powercap.plant(laggard)
    laggard.record(program, "unannounced")
    report = laggard.report()
    counted_s = report["energy"]["cpu_seconds_per_joule"] * report["energy"]["joules"]
    with timing():
        assert report["usage"]["cpu_ns"] / 1e9 - counted_s == approx(0.5, rel=0.2)


def test_threads_share_it_while_they_run_side_by_side(laggard, program):
    powercap.plant(laggard)
    laggard.run(program, "threads")
    expected = {"short": 3 * 100 / 4, "long": 100 / 4 + 100}
    with timing():
        assert joules(laggard, expected) == approx(expected, rel=0.2)


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_ranks_share_their_host_and_the_rest_is_summed(mpi):
    root = powercap.plant(mpi)
    mpi.run(*mpi.mpirun(3), mpi.build("mpi_long.c", linked=True))
    drawn = (int((root / "intel-rapl:0/energy_uj").read_text()) / 1e6 + 10) % 500
    report, processes = mpi.report(), mpi.table("processes")
    usage = report["usage"]
    with timing():
        assert usage["joules"] == approx(drawn, rel=0.15)
        assert 0.3 * drawn < by_name(report["energy"]["regions"])["solve"]["joules"] < 1.05 * drawn
    assert usage["message_bytes"] == 2 * 2000 * 1000
    assert usage["cpu_ns"] == sum(it["cpu_ns"] for it in processes)
    assert usage["process_ns"] == sum(it["duration_ns"] for it in processes)
    (level,) = report["checkpoints"]
    with timing():
        assert (level["count"], level["bytes"], level["overhead_s"]) == (1, 3000, approx(0.3, 0.3))


@pytest.mark.parametrize("flags", [[], ["--io"], ["--staging", "stage"]])
def test_the_summary_has_the_programs_cpu_and_bytes_and_not_the_traces(laggard, program, flags):
    result = laggard.cli("run", "-o", laggard.output, *flags, "--", program, "usage")
    report = laggard.report()
    usage, (host,) = report["usage"], report["hosts"]
    with timing():
        assert 0.3e9 <= usage["cpu_ns"] < 0.8e9
    assert [usage["read_bytes"], usage["written_bytes"]] == approx([5e6, 5e6], abs=1e5)
    assert usage["network_bytes"] == host["network_bytes"]
    assert "I/O 9.5 MiB" in result.stderr or "I/O 9.6 MiB" in result.stderr


def test_a_long_jobs_cpu_time_is_in_hours(laggard, program):
    laggard.record(program, "once")
    rewrite(laggard.output / "processes", lambda _: {"cpu_ns": 168 * 3600 * 10**9})
    assert "Used CPU 168 h, energy" in laggard.text()


@pytest.mark.parametrize("fault", ["no RAPL package", "did not advance", "may not be read"])
def test_without_a_working_sensor_there_is_a_reason_and_no_estimate(laggard, program, fault):
    root, before = powercap.plant(laggard), []
    if fault == "no RAPL package":
        (root / "intel-rapl:0/name").write_text("psys\n")
    elif fault == "may not be read":
        (root / "intel-rapl:0:1/energy_uj").chmod(0)
        if os.geteuid() == 0:
            before = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    laggard.record(*before, program, "usage", LAGGARD="summary")
    report = laggard.report()
    assert (report["energy"], report["usage"]["joules"]) == (None, None)
    assert not [warning for warning in report["warnings"] if "OpenMP" not in warning]
    assert fault in report["no_energy"] and fault in laggard.text("--all")
    assert "energy unknown" in laggard.text()
    checks = json.loads(laggard.execute(*before, laggard.command, "doctor", "--json").stdout)
    assert by_name(checks["checks"])["energy"]["ok"] == (fault == "did not advance")
