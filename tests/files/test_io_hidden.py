"""`--io` totals and offsets where the wrapped calls do not tell the whole story."""

import pytest

from test_io_recording import operations, pick, record, totals, transfers

BYTES = "bytes_read bytes_written"


@pytest.mark.parametrize("optimisation", ["-O2", "-O0"])
def test_unlocked_characters_are_counted_whether_inlined_or_not(laggard, optimisation):
    record(laggard, laggard.build("hidden_io.c", optimisation), "inlined")
    names = ["long", "mixed", "unclosed", "child"]
    found = [pick(totals(laggard, name, "stdio"), BYTES) for name in names]
    assert found == [[100050, 100000], [14, 35], [0, 5000], [0, 9]]


def test_threads_that_share_a_stream_count_each_byte_once(laggard):
    record(laggard, laggard.build("hidden_io.c"), "threads")
    size = (laggard.directory / "lines").stat().st_size
    assert totals(laggard, "lines", "stdio")["bytes_written"] == size == 2 * (1400000 + 37500)


def test_the_constructors_of_a_programs_libraries_are_seen(laggard):
    (laggard.directory / "input").write_bytes(bytes(3000))
    library = laggard.build("hidden_io.c", "-DEARLY", "-shared", "-fPIC")
    record(laggard, laggard.build("hidden_io.c", "-Wl,--no-as-needed", library))
    assert [totals(laggard, "input", it)["bytes_read"] for it in ["stdio", "posix"]] == [3000, 700]


def test_offsets_follow_what_a_child_does_to_a_shared_descriptor(laggard):
    record(laggard, laggard.build("hidden_io.c"), "turns")
    expected = [("w", 0, 100), ("w", 100, 200), ("w", 300, 300), ("w", 605, 400)]
    assert sorted(transfers(operations(laggard, "turns"))) == expected


def test_offsets_of_racing_processes_are_right_or_null(laggard):
    record(laggard, laggard.build("hidden_io.c"), "race")
    content, rows = (laggard.directory / "race").read_bytes(), operations(laggard, "race")
    known = [(row["offset"], row["bytes"]) for row in rows if row["offset"] is not None]
    wrong = [at for at, size in known if content[at : at + size] != bytes([size]) * size]
    # The few between a change and the next check may be wrong.
    assert len(rows) == 40000 and len(known) > 1000 and len(wrong) < 0.02 * len(rows)


def test_a_descriptor_that_nobody_shares_keeps_every_offset(laggard):
    record(laggard, laggard.build("hidden_io.c"), "alone")
    assert [row["offset"] for row in operations(laggard, "alone")] == list(range(2000))


def test_mpi_io_counts_the_bytes_that_were_there_to_read(mpi):
    (mpi.directory / "short.dat").write_bytes(bytes(1000))
    record(mpi, *mpi.mpirun(1), mpi.build("mpi_files.c", linked=True), "short")
    sizes = [row["bytes"] for row in operations(mpi, "short.dat", "mpiio")]
    assert sizes == [1000, 40, 100, 0, 300, 200]
