"""The topology, bindings and metrics of hosts, and the monitor."""

import os
import shutil
import signal
import socket

import pyarrow.dataset
import pytest

from conftest import require
from harness import MS, rewrite
from obedient import eventually
from stalls import timing

CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture
def program(laggard):
    require(len(CPUS) >= 2, "a second CPU")
    return laggard.build("machine.c", "-fopenmp")


def about_binding(laggard):
    return [text for text in laggard.report()["warnings"] if "; bind " in text]


def test_hwloc_describes_the_host_and_sysfs_its_nodes(laggard, program):
    require((laggard.prefix / "libexec" / "laggard-hwloc").exists(), "hwloc")
    laggard.run(
        program, 0, HWLOC_SYNTHETIC="pack:2 l3:1(size=4194304) core:1 pu:2(indexes=0,4,1,9)"
    )
    parts = laggard.table("topology")
    found = [(p["kind"], p["cpus"], p["size_bytes"]) for p in parts if p["source"] == "hwloc"]
    sizes = {"package": None, "l3": 4 << 20, "core": None}
    assert found == [(kind, cpus, sizes[kind]) for kind in sizes for cpus in ["0,4", "1,9"]]
    nodes = [part for part in parts if part["kind"] == "node"]
    assert nodes and all(node["distances"][at] == 10 for at, node in enumerate(nodes))


def test_without_hwloc_sysfs_gives_the_same_cores(laggard, program):
    def cores(source):
        parts = laggard.table("topology")
        return {p["cpus"] for p in parts if (p["kind"], p["source"]) == ("core", source)}

    for file in ["bin/laggard", "lib/liblaggard.so", "lib/liblaggard_mpi.so"]:
        assert "hwloc" not in laggard.execute("readelf", "-d", laggard.prefix / file).stdout
    bare = laggard.directory / "bare"
    shutil.copytree(laggard.prefix, bare, ignore=shutil.ignore_patterns("libexec", "*.a"))
    laggard.execute(bare / "bin" / "laggard", "run", "-o", laggard.output, "--", program, 0)
    from_sysfs = cores("sysfs")
    require((laggard.prefix / "libexec" / "laggard-hwloc").exists(), "hwloc")
    laggard.cli("resolve", laggard.output)
    assert from_sysfs and from_sysfs == cores("hwloc")


def test_threads_on_one_cpu_are_warned_of(laggard, program):
    laggard.run(program, "shared")
    assert about_binding(laggard) == [
        f"2 threads took turns on CPU {CPUS[1]}; bind each to its own"
    ]


def test_threads_on_their_own_cpus_are_not(laggard, program):
    laggard.run(program, "apart")
    rows = laggard.table("bindings")
    assert [row["cpus"] for row in rows] == [str(cpu) for cpu in CPUS[:2]]
    with timing():
        assert all(row["running_ns"] >= 140 * MS for row in rows)
    rewrite(laggard.output / "cpus", lambda row: {"node": row["cpu"]})
    assert about_binding(laggard) == []


def test_a_migrating_thread_is_warned_of(laggard, program):
    laggard.run(program, "migrating")
    with timing():
        assert laggard.table("bindings")[1]["migrations"] >= 199
    assert about_binding(laggard)[0].startswith("1 thread kept migrating")


@pytest.mark.parametrize("nodes", [1, 2, None])
def test_unbound_threads_matter_only_across_nodes(laggard, program, nodes):
    laggard.run(program, "unbound")
    rewrite(laggard.output / "bindings", lambda _: {"migrations": None})
    rewrite(laggard.output / "cpus", lambda row: {"node": nodes and row["cpu"] % nodes})
    expected = ["2 threads ran unbound across NUMA nodes; bind threads to cores"]
    assert about_binding(laggard) == (expected if nodes == 2 else [])


def test_metrics_cover_the_run_without_gaps(laggard, program):
    laggard.run(program, "apart", LAGGARD_METRICS_PERIOD="20ms")
    rows = laggard.table("metrics")
    with timing():
        assert len(rows) >= 2
    for row, after in zip(rows, rows[1:], strict=False):
        assert abs(row["start_unix_ns"] + row["duration_ns"] - after["start_unix_ns"]) < MS
    with timing():
        assert sum(row["user_ns"] + row["system_ns"] for row in rows) >= 150 * MS
    (host,) = laggard.report()["hosts"]
    with timing():
        assert (host["host"], host["source"]) == (socket.gethostname(), "run") and host["busy"] > 0
    assert (host["infiniband_bytes"] is None) or os.path.exists("/sys/class/infiniband")


def test_metrics_can_be_switched_off(laggard, program):
    laggard.run(program, 0, LAGGARD_METRICS_PERIOD="off")
    assert not (laggard.output / "metrics").exists() and laggard.report()["hosts"] == []


def test_one_process_of_a_host_collects_and_another_takes_over(laggard, program):
    claimed = f"until [ -e {laggard.output}/metrics ]; do sleep 0.05; done"
    script = f"{program} 1500 & {claimed}; {program} 3500 & {program} 3500; wait"
    laggard.run("sh", "-c", script, LAGGARD_METRICS_PERIOD="50ms")
    assert len(list((laggard.output / "topology").glob("*.arrow"))) == 1
    rows = sorted(laggard.table("metrics"), key=lambda row: row["start_unix_ns"])
    with timing():
        assert len({row["process"] for row in rows}) >= 2
    for row, after in zip(rows, rows[1:], strict=False):
        assert row["start_unix_ns"] + row["duration_ns"] < after["start_unix_ns"] + MS


def test_a_monitor_rotates_and_deletes_only_its_own_files(laggard):
    metrics = laggard.directory / "laggard-monitor" / "metrics"
    metrics.mkdir(parents=True)
    (metrics / "elsewhere@1.arrow").touch()
    for _ in range(2):
        laggard.cli("monitor", "--period=10ms", "--rotate=30ms", "--keep=2", "--duration=0.3")
    (metrics / "elsewhere@1.arrow").unlink()
    assert len(list(metrics.iterdir())) == 2
    with timing():
        assert pyarrow.dataset.dataset(metrics, format="arrow").count_rows() >= 2
    assert "such as 100ms" in laggard.cli("monitor", "--period=0", status=2).stderr


def test_a_monitor_is_joined_by_host_and_time(laggard, program):
    directory = laggard.directory / "watch"
    with laggard.start(laggard.command, "monitor", "-o", directory, "--period=20ms") as monitor:
        try:
            eventually(lambda: list(directory.glob("metrics/*.arrow")))
            laggard.run(program, 2500, LAGGARD_METRICS_PERIOD=0)
            assert laggard.report("--monitor", directory)["hosts"][0]["source"] == "monitor"
        finally:
            monitor.send_signal(signal.SIGTERM)
    assert monitor.returncode == 0
    assert "holds a run" in laggard.cli("monitor", "-o", laggard.output, status=1).stderr

    # Half of the CPU time is stolen during the run, and none outside it.
    (process,) = laggard.table("processes")
    start, length = process["start_unix_ns"], process["duration_ns"]

    def stolen(row):
        is_inside = start - row["duration_ns"] < row["start_unix_ns"] < start + length
        times = dict.fromkeys(["system_ns", "idle_ns", "iowait_ns"], 0)
        return times | {"user_ns": MS, "steal_ns": MS * is_inside}

    rewrite(directory / "metrics", stolen)
    report = laggard.report("--monitor", directory)
    assert (report["hosts"][0]["steal"], report["hosts"][0]["covered_ns"]) == (
        pytest.approx(0.5),
        pytest.approx(length, rel=0.01),
    )
    lines = laggard.cli("report", laggard.output, "--monitor", directory).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert any(line.startswith("Hosts") for line in lines)
    assert any("the hypervisor took 50%" in line for line in lines)

    rewrite(directory / "metrics", lambda _: {"host": "elsewhere"})
    report = laggard.report("--monitor", directory)
    assert report["hosts"] == [] and "the monitor has nothing on" in report["warnings"][-1]


def test_a_narrow_cpuset_keeps_the_systems_numbering(laggard, program):
    laggard.run("taskset", "-c", CPUS[-1], program, 0)
    assert {span["cpu"] for span in laggard.table("spans")} - {None} == {CPUS[-1]}
    assert {row["cpus"] for row in laggard.table("bindings")} == {str(CPUS[-1])}


def test_the_collectors_time_on_a_busy_core_is_blamed_on_nobody(laggard):
    require(len(CPUS) >= 2, "a second CPU")
    laggard.compiler = "clang"
    program = laggard.build("pinned.c", "-fopenmp", "-rdynamic", linked=True)
    laggard.record("taskset", "-c", CPUS[0], program, *CPUS[:2])
    report = laggard.report()
    tool_ns, wait_ns = (report["waiting"][key] for key in ["tool_ns", "barrier_ns"])
    with timing():
        assert 300 * MS <= tool_ns <= wait_ns
    # Other processes may really have preempted the thread.
    assert sum(origin["wait_ns"] for origin in report["origins"]) <= wait_ns - tool_ns
    costly = [it["causes"] for it in report["origins"] if it["wait_ns"] > 100 * MS]
    with timing():
        assert all(causes["preempted_ns"] > causes["work_ns"] for causes in costly)
