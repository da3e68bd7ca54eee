"""`laggard run --io`: every byte counted once, for the right file, with the program unharmed."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from conftest import require
from harness import near
from stalls import timing

BUILDS = [[], ["-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"], ["-D_FORTIFY_SOURCE=2"]]


def record(laggard, *command, flags=(), **options):
    return laggard.cli("run", "--io", *flags, "-o", "run", "--", *command, **options)


def scenario(laggard, name, build=(), **options):
    result = record(laggard, laggard.build("files.c", *build, linked=True), name, **options)
    assert laggard.report()["complete"]
    return result


def totals(laggard, name, interface="posix"):
    """The counts of the file with this name, summed over processes."""
    sums = Counter()
    for row in laggard.table("io_files"):
        if (Path(row["path"]).name, row["interface"]) == (name, interface):
            sums.update({key: value for key, value in row.items() if isinstance(value, int)})
    return sums


def operations(laggard, name, interface="posix", rank=0):
    """The reads and writes of a file, each with the names of its context, outermost first."""
    ids = {
        (row["process"], row["file"])
        for row in laggard.table("io_files")
        if (Path(row["path"]).name, row["interface"], row["rank"]) == (name, interface, rank)
    }
    names = {(row["process"], row["context"]): row for row in laggard.table("names")}
    rows = [row for row in laggard.table("io_operations") if (row["process"], row["file"]) in ids]
    for row in rows:
        row["path"], context = [], row["context"]
        while context:
            named = names[row["process"], context]
            row["path"][:0] = [named["name"]] if (named["name"] or "/")[0] != "/" else []
            context = named["parent"]
    return [row for row in rows if row["operation"] in ("read", "write")]


def transfers(rows):
    return [(row["operation"][0], row["offset"], row["bytes"]) for row in rows]


def pick(sums, keys):
    return [sums[key] for key in keys.split()]


@pytest.mark.parametrize("build", BUILDS)
def test_each_posix_call_has_its_file_offset_size_and_region(laggard, build):
    scenario(laggard, "posix", build)
    rows = operations(laggard, "a")
    writes = [(0, 100), (100, 7), (5000, 2000), (7000, 7), (107, 7), (8000, 3 << 20)]
    reads = [(0, 10), (50, 10), (10, 7), (8000 + (3 << 20) - 4, 4), (20, 30)]
    assert transfers(rows) == [("w", *it) for it in writes] + [("r", *it) for it in reads]
    assert [row["path"] for row in rows] == [["save"]] * 6 + [[]] * 5
    sums = totals(laggard, "a")
    assert pick(sums, "opens reads writes seeks stats syncs") == [2, 5, 6, 1, 2, 1]
    assert pick(sums, "bytes_read bytes_written") == [61, 2121 + (3 << 20)]
    assert pick(sums, "consecutive_writes writes_up_to_1kib writes_up_to_1mib") == [2, 4, 5]
    assert sums["first_write_ns"] == rows[0]["start_ns"] < sums["last_write_ns"]
    assert transfers(operations(laggard, "copy")) == [("w", 0, 30)]


@pytest.mark.parametrize("build", BUILDS[:2])
def test_streams_are_counted_once_and_formats_keep_their_arguments(laggard, build):
    assert scenario(laggard, "stdio", build).stdout == "2 2.5\n"
    sums = totals(laggard, "text", "stdio")
    assert sums["bytes_written"] == (laggard.directory / "text").stat().st_size == 73
    assert pick(sums, "opens writes reads seeks bytes_read") == [2, 4, 4, 1, 61]
    assert pick(sums, "consecutive_writes consecutive_reads") == [3, 2]
    assert totals(laggard, "<stdout>", "stdio")["bytes_written"] == 6
    assert not totals(laggard, "text")


def test_duplicates_share_a_position_and_a_reused_number_is_not_the_old_file(laggard):
    scenario(laggard, "descriptors")
    assert transfers(operations(laggard, "first")) == [
        ("w", offset, size) for offset, size in [(0, 1), (1, 2), (3, 4), (7, 32)]
    ]
    second = [("w", 0, 8), ("w", None, 16), ("w", 8, 64)]
    assert transfers(operations(laggard, "second")) == second
    assert {Path(row["path"]).name for row in laggard.table("io_files")} == {"first", "second"}


def system_calls(laggard, name):
    """Those of the program's own thread, by name."""
    require(shutil.which("strace"), "strace")
    program = laggard.build("files.c", linked=True)
    record(laggard, "sh", "-c", 'strace -o calls "$@" </dev/null', "sh", program, name)
    return Counter(re.findall(r"^\w+", (laggard.directory / "calls").read_text(), re.M))


def test_scanned_bytes_and_those_put_back_count_once(laggard):
    record(laggard, "sh", "-c", 'seq 1000 3999 | "$0" scans', laggard.build("files.c", linked=True))
    size = (laggard.directory / "numbers").stat().st_size
    for name in ["numbers", "peeked"]:
        sums = totals(laggard, name, "stdio")
        assert pick(sums, "bytes_read seeks consecutive_reads") == [size, 0, sums["reads"] - 1]
    assert totals(laggard, "<stdin>", "stdio")["bytes_read"] == 15000


def test_scanning_makes_no_system_call_for_each_item(laggard):
    assert system_calls(laggard, "scans")["lseek"] < 100


def test_a_known_path_takes_no_system_call(laggard):
    calls = system_calls(laggard, "again")
    assert {name for name, n in calls.items() if n > 900} == {"newfstatat", "openat", "close"}
    assert pick(totals(laggard, "same"), "opens stats") == [1001, 1000]


def test_a_name_is_followed_to_the_file_that_it_means_at_the_time(laggard):
    scenario(laggard, "names")
    found = {
        str(Path(row["path"]).relative_to(laggard.directory)): pick(row, "bytes_written stats")
        for row in laggard.table("io_files")
        if row["opens"]
    }
    assert found == {"x/f": [21, 1], "y/f": [10, 0], f"{'d' * 200}/" * 3 + "deep": [3, 1]}


@pytest.mark.parametrize(
    "way", ["chdir", "fchdir", "syscall", "rename", "nftw", "fts", "child", "stealth"]
)
def test_a_relative_path_follows_the_working_directory(laggard, way):
    scenario(laggard, f"by_{way}", ["-Wl,--no-as-needed", "-ldl"])
    paths = {Path(row["path"]): row["stats"] for row in laggard.table("io_files")}
    found = {path.parent.name: stats for path, stats in paths.items() if path.name == "f"}
    assert found == {"a": 200, "b": 200}


def test_each_opening_of_a_file_is_in_order_by_itself(laggard):
    scenario(laggard, "halves")
    assert pick(totals(laggard, "halves"), "reads consecutive_reads") == [200, 198]


def test_recording_outlasts_the_exec_of_no_program_and_ends_with_quick_exit(laggard):
    scenario(laggard, "absent")
    assert totals(laggard, "after")["bytes_written"] == 3


def test_recording_outlasts_an_exec_with_a_list_that_the_kernel_refuses(laggard):
    scenario(laggard, "malformed")
    assert totals(laggard, "after")["bytes_written"] == 3


def test_errno_is_kept_and_a_failure_moves_no_bytes(laggard):
    scenario(laggard, "errors")
    assert pick(totals(laggard, "e"), "writes bytes_written") == [2, 10]
    assert totals(laggard, "<missing files>")["metadata_ns"] > 0


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_workers_that_leave_by_exit_or_exec_lose_nothing(laggard, mode):
    scenario(laggard, "workers", flags=["--mode", mode])
    assert pick(totals(laggard, "shared"), "opens writes bytes_written") == [1, 3001, 30001]
    # The child that only redirects its output leaves nothing.
    assert laggard.report()["run"]["processes"] == 4
    assert (laggard.output / "io_operations").exists() == (mode == "trace")


def test_calls_in_signal_handlers_are_counted(laggard):
    scenario(laggard, "handlers")
    for name in ["log", "opened"]:
        assert totals(laggard, name)["writes"] == (laggard.directory / name).stat().st_size >= 500


def test_a_call_may_be_cancelled_or_jumped_out_of(laggard):
    scenario(laggard, "interrupted")
    assert [(row["bytes"], row["path"]) for row in operations(laggard, "fifo")] == [(3, ["around"])]
    assert laggard.report()["warnings"] == []


def test_files_past_the_limit_are_summed_and_that_is_said(laggard):
    scenario(laggard, "many", flags=["--mode", "summary"])
    assert sum(row["bytes_written"] for row in laggard.table("io_files")) == 17000
    assert totals(laggard, "<other files>")["writes"] == 17000 - 16382
    assert "more than 16384 files" in laggard.text()


def test_dd_and_the_shell_around_it(laggard):
    script = "dd if=/dev/zero of=out bs=4k count=300 2>/dev/null; exec dd bs=1 <out >copy"
    (laggard.directory / "job.sh").write_text(script)
    result = record(laggard, "bash", "job.sh")
    assert pick(totals(laggard, "out"), "writes bytes_written") == [300, 1228800]
    assert pick(totals(laggard, "out"), "reads bytes_read") == [1228801, 1228800]
    assert pick(totals(laggard, "copy"), "writes consecutive_writes") == [1228800, 1228799]
    report = laggard.report()
    assert report["complete"] and "Files (more: laggard io diagnose)" in result.stderr
    assert {Path(file["path"]).name for file in report["files"][:2]} == {"out", "copy"}
    assert not [row for row in laggard.table("io_files") if str(laggard.output) in row["path"]]


@pytest.mark.parametrize(
    "job", ["--ioengine=psync", "--ioengine=sync --thread", "--ioengine=pvsync2"]
)
def test_fio_does_what_it_says(laggard, job):
    require(shutil.which("fio"), "fio")
    for worker in range(2):
        (laggard.directory / f"j.{worker}.0").write_bytes(bytes(4 << 20))
    common = "--name=j --numjobs=2 --size=4m --rw=randrw --bsrange=1k-16k --output-format=json"
    jobs = json.loads(record(laggard, "fio", *common.split(), *job.split()).stdout)["jobs"]
    for worker, said in enumerate(jobs):
        done = [said[way][key] for way in ["read", "write"] for key in ["total_ios", "io_bytes"]]
        assert (
            pick(totals(laggard, f"j.{worker}.0"), "reads bytes_read writes bytes_written") == done
        )
        assert min(done) > 100
    assert laggard.report()["complete"]


def test_fortran_units_are_counted_even_if_written_out_at_exit(laggard):
    require(shutil.which("strace"), "strace")
    program = laggard.build("units.f90")
    seen = laggard.execute("strace", "-y", "-s0", "-e", "trace=read,write", program).stderr
    for name in ["values.bin", "unclosed.txt"]:
        (laggard.directory / name).unlink()
    record(laggard, program)
    for name, call, keys, least in [
        ("values.bin", "write", "writes bytes_written", 800000),
        ("values.bin", "read", "reads bytes_read", 800000),
        ("unclosed.txt", "write", "writes bytes_written", 15000),
    ]:
        sizes = [int(it) for it in re.findall(rf"^{call}\(.*/{name}>.* = (\d+)$", seen, re.M)]
        assert pick(totals(laggard, name), keys) == [len(sizes), sum(sizes)]
        assert sum(sizes) >= least


def test_the_library_alone_changes_nothing(laggard):
    program, library = (
        laggard.build("files.c", linked=True),
        laggard.prefix / "lib/liblaggard_io.so",
    )
    for name in ["posix", "stdio", "descriptors", "errors"]:
        assert laggard.execute(program, name, LD_PRELOAD=library).stderr == ""
    assert not list(laggard.directory.glob("laggard-*"))


@pytest.mark.parametrize("how", ["write", "task", "sleep"])
def test_a_thread_delayed_by_its_writes_has_the_cause_io(laggard, how):
    record(laggard, laggard.build("slow_writer.c", "-fopenmp", linked=True), how)
    origin = laggard.report()["origins"][0]
    if how == "sleep":
        with timing():
            assert (origin["thread"], origin["cause"]) == (1, "blocked")
            assert (origin["causes"]["io_ns"] or 0) < origin["delay_ns"] / 20
        return
    with timing():
        assert (origin["cause"], origin["file"]) == ("io", str(laggard.directory / "slow.out"))
        assert near(origin["causes"]["io_ns"] / origin["count"], 40)
        assert how == "task" or (origin["thread"], origin["region"], origin["count"]) == (
            1,
            "dump",
            6,
        )
        assert laggard.report()["findings"][0]["kind"] == "io"
    assert "% I/O on " in laggard.text()
    assert laggard.report("--replay")["origins"] == laggard.report()["origins"]


@pytest.mark.parametrize("how", ["posix", "independent", "sleep"])
def test_a_rank_delayed_by_its_own_writes_is_the_first_origin(mpi, how):
    record(
        mpi, *mpi.mpirun(3), mpi.build("mpi_files.c", linked=True), how, flags=["--mode", "summary"]
    )
    (mpi.directory / "large.1").unlink()
    origin = mpi.report()["origins"][0]
    with timing():
        assert (origin["rank"], origin["region"], origin["call"]) == (1, "dump", "MPI_Barrier")
        assert origin["cause"] == ("blocked" if how == "sleep" else "io")
    if how != "sleep":
        with timing():
            assert Path(origin["file"]).name.startswith("slow." if how == "posix" else "large.1")
    assert mpi.counts()["MPI_File_write_at"] == 18


def test_a_posix_call_leads_back_to_its_mpi_io_call_and_region(mpi):
    record(mpi, *mpi.mpirun(2), mpi.build("mpi_files.c", linked=True), "calls")
    calls = operations(mpi, "shared.dat", "mpiio", rank=1)
    assert transfers(calls) == [("w", 4000, 4000), ("w", 20080, 80), ("r", 120, 8), ("r", 128, 12)]
    assert [row["path"][-1][9:] for row in calls] == [
        "write_at",
        "write_at_all",
        "read",
        "read_all",
    ]
    beneath = operations(mpi, "shared.dat", rank=1)[0]
    assert transfers([beneath]) == [("w", 4000, 4000)]
    assert beneath["path"] == ["checkpoint", "MPI_File_write_at"]
    sums = totals(mpi, "shared.dat", "mpiio")
    assert pick(sums, "opens syncs writes collective_writes collective_reads") == [2, 2, 4, 2, 2]
    assert sums["bytes_written"] == totals(mpi, "shared.dat")["bytes_written"] == 8160
    hints = {row["hints"] for row in mpi.table("io_files") if row["interface"] == "mpiio"}
    assert hints == {"cb_nodes=1\nromio_cb_write=enable"}
    for form in ["perfetto", "otf2", "hatchet", "parquet"]:
        mpi.cli("export", "run", "--format", form, "-o", form)
    assert b"MPI_File_write_at" in (mpi.directory / "perfetto").read_bytes()
