"""A diagnosis has the time of the layer that was called, and the evidence of the slowest calls."""

import struct

import pytest

from darshan_logs import MIB, Log, Use
from harness import MS, rewrite
from stalls import timing
from test_io_logs import SHARED, causes, each, write


def diagnose(laggard, uses, **settings):
    return laggard.io("diagnose", write(laggard, uses, **{"nprocs": 64, "seconds": 100} | settings))


def collective(**settings):
    return Use(SHARED, -1, "MPI-IO", collective=True, **settings)


@pytest.mark.parametrize("version", ["3.21", "3.41"])
@pytest.mark.parametrize(
    ("above", "seconds", "interface"),
    [([], 8, "MPI-IO"), ([Use(SHARED, -1, "H5D", time=9)], 9, "HDF5")],
)
def test_the_time_is_that_of_the_highest_layer(laggard, version, above, seconds, interface):
    found = diagnose(laggard, [Use(SHARED, -1), collective(time=8), *above], version=version)
    assert (found["io_time_s"], found["storage_time_s"]) == pytest.approx((seconds, 1))
    assert found["factors"]["bytes_written"] == 64 * MIB and not found["partial"]
    (finding,) = found["findings"]
    assert (finding["cause"], finding["interface"]) == ("between-layers", interface)
    assert finding["time_s"] == pytest.approx(seconds - 1) and "cb_nodes" in finding["remedy"]


def test_a_library_that_adds_little_or_is_gone_around_is_no_cause(laggard):
    for seconds in [8.5, 0.1]:
        found = diagnose(laggard, [Use(SHARED, -1, time=8), collective(time=seconds)])
        assert (found["io_time_s"], causes(found)) == (max(seconds, 8), [])


def test_reads_that_return_nothing_take_time(laggard):
    found = diagnose(laggard, [Use("/a/log", reads=True, requests=9000, size=0, time=5)], nprocs=1)
    assert (found["io_time_s"], causes(found)) == (5, ["small-requests"])
    assert "at the end of the file" in found["findings"][0]["remedy"]


def test_reads_on_behalf_of_writes_are_sieving(laggard):
    reads = Use(SHARED, -1, reads=True, requests=9000, size=0, time=7)
    found = diagnose(laggard, [reads, Use(SHARED, -1), collective(time=9)])
    assert causes(found) == ["sieving"]


def test_the_evidence_is_of_the_calls_that_hold_the_time(laggard):
    quick = Use("/a/in", reads=True, requests=200, size=1, time=0.001)
    slow = Use("/a/in", module="STDIO", requests=90_000, size=3, time=5)
    (finding,) = diagnose(laggard, [quick, slow], nprocs=1)["findings"]
    assert (finding["interface"], finding["direction"]) == ("stdio", "write")
    assert "90000" in finding["text"] and "fwrite" in finding["remedy"]
    assert causes(diagnose(laggard, [quick, Use("/a/in", time=5)], nprocs=1)) == []


def test_a_file_that_has_collective_io_is_not_advised_it(laggard):
    small = {"requests": 900, "size": 100, "time": 5, "consecutive": False}
    headers = Use(SHARED, -1, "MPI-IO", reads=True, requests=5000, size=8, time=0.001)
    found = diagnose(laggard, [Use(SHARED, -1, **small), collective(time=5.1), headers])
    assert causes(found) == ["small-requests", "nonconsecutive"]
    assert not any("collective" in it["remedy"] for it in found["findings"])


def test_one_rank_that_writes_everything_is_found_among_many_readers(laggard):
    uses = [*each(64, reads=True, time=0.5), Use("/scratch/result", 3, start=2, time=9)]
    (finding,) = diagnose(laggard, uses)["findings"]
    assert (finding["cause"], finding["rank"], finding["direction"]) == ("imbalance", 3, "write")


def test_a_file_in_daos_is_diagnosed_like_any_other(laggard):
    found = diagnose(laggard, [Use("/out", -1, "DFS", requests=9000, size=100, time=5)])
    assert (found["io_time_s"], found["factors"]["bytes_written"]) == (5, 900_000)
    assert (causes(found)[0], found["findings"][0]["interface"]) == ("small-requests", "DFS")


@pytest.mark.parametrize(("written", "is_partial"), [(64 * MIB, False), (96 * MIB, True)])
def test_a_heatmap_shows_bytes_that_no_record_has(laggard, written, is_partial):
    uses = [Use("/out"), Use("heatmap:POSIX", requests=0)]
    bins = [struct.pack("<2qdq16x4q", 2, rank, 0.5, 2, 0, written // 2, 7, 0) for rank in (0, 1)]
    log = Log(uses, raw={"HEATMAP": b"".join(bins)}).write(laggard.directory / "job.darshan")
    found = laggard.io("summary", log)
    heatmap = {"bin_s": 0.5, "bytes_read": [14, 0], "bytes_written": [0, written]}
    assert (found["heatmaps"], found["partial"]) == ({"POSIX": heatmap}, is_partial)


def test_a_skipped_module_makes_the_result_partial(laggard):
    assert diagnose(laggard, each(), raw={"MDHIM": b"?"})["partial"]


@pytest.mark.parametrize(("name", "expected"), [("pipe_17", []), ("pipeline.in", ["metadata"])])
def test_a_log_s_pipe_is_known_by_its_name_and_use(laggard, name, expected):
    use = Use(f"/tmp/{name}", reads=True, requests=2, size=5, time=0.001, metadata=90)
    assert causes(diagnose(laggard, [use], nprocs=1)) == expected


def test_waiting_to_open_a_named_pipe_is_not_metadata(laggard):
    script = "mkfifo orders; (sleep 0.5; echo go >orders) & cat orders; wait; rm orders"
    laggard.cli("run", "--io", "-o", "run", "--", "sh", "-c", script)
    found = laggard.io("diagnose", "run")
    assert not any("orders" in it["text"] for it in found["findings"])
    assert not any(it["path"].endswith("orders") for it in found["bottlenecks"])
    with timing():
        assert "orders; pipes, terminals and the like" in found["notes"][0]


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_run_s_io_time_is_that_in_its_collective_calls(mpi):
    program = mpi.build("mpi_strided.c")
    printed = mpi.cli("run", "--io", "-o", "run", "--", *mpi.mpirun(2), program).stdout
    found = mpi.io("diagnose", "run")
    with timing():
        assert found["io_time_s"] == pytest.approx(float(printed), rel=0.1)
        assert causes(found)[0] == "between-layers"


@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_a_host_s_wrong_time_of_day_does_not_lengthen_the_run(mpi):
    mpi.cli("run", "--io", "-o", "run", "--", *mpi.mpirun(2), mpi.build("mpi_strided.c"))
    before = mpi.io("diagnose", "run")["run_time_s"]
    ahead = 70_000 * MS

    def elsewhere(row):
        moved = {"host": "other", "start_unix_ns": row["start_unix_ns"] + ahead}
        return moved if row["rank"] == 1 else {}

    rewrite(mpi.output / "processes", elsewhere)
    assert mpi.io("diagnose", "run")["run_time_s"] < before + 5
