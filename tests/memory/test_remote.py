"""What this machine cannot give, planted in real runs: a second node, and hardware samples."""

import os
import shutil

import pyarrow.ipc
import pytest

from conftest import require
from harness import line_of, rewrite
from stalls import timing
from test_memory import TIMER, memory_check


def record(laggard, *command):
    require(memory_check(laggard)["ok"], "permission for perf events")
    laggard.cli("run", "--memory", "-o", laggard.output, "--", *command, **TIMER)
    shutil.copytree(laggard.output, laggard.directory / "real")


def plant(laggard, is_remote, distance=22, cache_bytes=1 << 20):
    """The late one's share of remote memory in its time on a CPU, on a machine of two nodes."""
    shutil.copytree(laggard.directory / "real", laggard.output, dirs_exist_ok=True)
    nodes = [
        {"kind": "node", "index": 0, "distances": [10, distance]},
        {"kind": "node", "index": 1, "distances": [distance, 10]},
    ]
    cache = {"kind": "l3", "cpus": "0", "size_bytes": cache_bytes}
    rewrite(laggard.output / "topology", lambda _: nodes.pop() if nodes else cache)
    rewrite(laggard.output / "locality", lambda it: {"cpu_node": +is_remote(it), "page_node": 0})
    parts = laggard.report()["origins"][0]["causes"]
    return parts["remote_memory_ns"] / (parts["remote_memory_ns"] + parts["work_ns"])


def second_thread(row):
    return row["thread"] == 1


def test_a_thread_that_is_slow_on_as_much_data_has_remote_memory_for_its_cause(laggard):
    record(laggard, laggard.build("uneven.c", "-fopenmp"))
    with timing():
        assert plant(laggard, second_thread) > 0.7
    assert "remote memory: its data is on another NUMA node" in laggard.text("--all")
    assert laggard.report("--replay") == laggard.report()
    with timing():
        # Distance explains no more than it can add.
        assert 0.1 < plant(laggard, second_thread, distance=12) < 0.3
    assert plant(laggard, second_thread, cache_bytes=1 << 30) == 0
    with timing():
        assert plant(laggard, lambda _: True) < 0.05
    assert plant(laggard, lambda row: row["thread"] == 0) == 0
    assert plant(laggard, lambda _: False) == 0


def test_more_work_on_remote_pages_stays_work(laggard):
    record(laggard, laggard.build("uneven.c", "-fopenmp"), "wider")
    with timing():
        assert plant(laggard, second_thread) < 0.2

    report = laggard.report()
    site, slices = f"main {line_of('uneven.c', 'step')}", report["memory"]["slices"]
    slices = [it for it in slices if it["site"] == site]
    assert sorted(it["thread"] for it in slices) == [0] * 4 + [1] * 4
    for it in slices:
        with timing():
            assert 0.6 < it["samples"] / (150 * (1 + it["thread"])) < 1.3


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_a_rank_can_have_that_cause_too(mpi):
    record(mpi, *mpi.mpirun(2), mpi.build("uneven.c", "-DWITH_MPI"))
    with timing():
        assert plant(mpi, lambda row: row["rank"] == 1) > 0.6
    assert plant(mpi, lambda _: False) == 0


def test_index_is_shown_against_cpu(laggard):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    require(len(cpus) == 2, "a second CPU")
    laggard.environment |= {"OMP_PLACES": f"{{{cpus[0]}}},{{{cpus[1]}}}", "OMP_PROC_BIND": "true"}
    record(laggard, laggard.build("memory.c", "-fopenmp", linked=True), "parallel")
    parts = laggard.report()["locality"][0]["parts"]
    assert (parts["elements"], [it["cpu"] for it in parts["cpus"]]) == (2 << 20, cpus)
    low, high = (it["samples"] for it in parts["cpus"])
    with timing():
        assert sum(low[:32]) > 50 * sum(low[32:]) and sum(high[32:]) > 50 * sum(high[:32])
    text = laggard.cli("report", laggard.output, "--all").stdout
    _, picture = text.split("Who used grid, from element 0 to 2097151\n")
    label, strip, _ = picture.splitlines()[1].split("|")
    assert label.split() == ["CPU", str(cpus[1])]
    with timing():
        assert strip[:32].count(" ") > 28 and strip[32:].count(" ") < 4


def test_hardware_samples_come_first_with_their_latency_and_level(laggard):
    record(laggard, laggard.build("memory.c", "-fopenmp", linked=True), "serial")
    report = laggard.report()
    assert (report["memory"]["latency_cycles"], report["memory"]["levels"]) == (None, [])
    assert report["memory"]["no_hardware"] == "LAGGARD_MEMORY is set to timer"

    def with_loads(threads):
        """Beside the timer's samples, 30 from each of those threads."""
        (path,) = (laggard.directory / "real" / "locality").iterdir()
        table = pyarrow.ipc.open_file(path.read_bytes()).read_all()
        rows = table.to_pylist()
        busiest = max(rows, key=lambda row: row["samples"])
        for thread, level, cycles in [(0, "l3", 50), (1, "remote-memory", 350)][:threads]:
            timed = {"level": level, "samples": 30, "timed": 20, "latency_cycles": 20 * cycles}
            rows.append(busiest | timed | {"source": "pebs", "thread": thread})
        with pyarrow.ipc.new_file(laggard.output / "locality" / path.name, table.schema) as writer:
            writer.write_table(pyarrow.Table.from_pylist(rows, table.schema))
        return laggard.report()["locality"][0]

    assert with_loads(1)["source"] == "timer"
    grid = with_loads(2)
    assert (grid["source"], grid["samples"], grid["latency_cycles"]) == ("pebs", 60, 200)
    assert grid["places"][0]["latency_cycles"] == 200
    assert grid["levels"][1] == {"level": "remote-memory", "samples": 30, "latency_cycles": 350}
    assert "60 pebs samples" in laggard.text() and "50% l3 (50 cycles)" in laggard.text()
