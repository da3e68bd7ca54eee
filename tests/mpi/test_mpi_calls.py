"""liblaggard_mpi.so under both MPIs: its tables are read with pyarrow, and matched here."""

import re
import sys
from collections import Counter
from pathlib import Path

import pytest

from conftest import require
from mpi_headers import wrong_constants
from stalls import timing

ADAPTER = Path(__file__).parents[2] / "adapters/mpi"
POLL, SEND, POST, RECEIVE, PROBE, DONE, CANCEL = range(1, 8)
SYNCHRONISE, FROM_ROOT, TO_ROOT, COLLECTIVE, JOIN = range(8, 13)


def record(mpi, program, *arguments):
    library = mpi.prefix / "lib/liblaggard_mpi.so"
    return mpi.record(*mpi.mpirun(4), program, *arguments, LD_PRELOAD=library)


def whole_rows(mpi):
    """The rows, after checking that every message, request and collective has all its ends."""
    rows = mpi.table("communications")
    having = {code: [row for row in rows if row["operation"] == code] for code in range(17)}
    sent = Counter((r["rank"], r["peer"], r["communicator"], r["tag"]) for r in having[SEND])
    got = Counter((r["peer"], r["rank"], r["communicator"], r["tag"]) for r in having[RECEIVE])
    assert sent == got
    assert all(row["bytes"] == row["tag"] for row in having[SEND])
    collectives = [row for row in rows if SYNCHRONISE <= row["operation"] <= COLLECTIVE]
    begun = having[SEND] + collectives + having[POST]
    ended = having[DONE] + having[RECEIVE] + having[CANCEL]
    requests = [
        Counter((r["rank"], r["request"]) for r in side if r["request"]) for side in [begun, ended]
    ]
    assert requests[0] == requests[1]
    for communicator, size in {(r["communicator"], r["size"]) for r in collectives}:
        counts = Counter(r["rank"] for r in collectives if r["communicator"] == communicator)
        assert len(counts) == size and len(set(counts.values())) == 1
    return having


def play(mpi, scenario):
    record(mpi, mpi.build("mpi_calls.c"), scenario)
    return whole_rows(mpi)


def counts(mpi):
    return {name: region["count"] for name, region in mpi.regions().items()}


@pytest.mark.parametrize(
    ("scenario", "messages", "cancelled"),
    [
        ("blocking", 6, 0),
        ("completions", 36, 0),
        ("persistent", 4, 0),
        ("probes", 4, 0),
        ("mishaps", 2, 1),
        ("freed", 2, 1),
        ("withdrawn", 3, 0),
        ("threads", 60, 0),
    ],
)
def test_every_message_has_both_ends(mpi, scenario, messages, cancelled):
    rows = play(mpi, scenario)
    assert (len(rows[SEND]), len(rows[CANCEL])) == (4 * messages, 4 * cancelled)
    assert {(row["peer"] - row["rank"]) % 4 for row in rows[SEND]} <= {1, 3}


def tags(mpi, operation):
    rows = mpi.table("communications")
    return [row["tag"] for row in rows if (row["rank"], row["operation"]) == (0, operation)]


def test_messages_after_a_freed_wildcard_are_unmatched_and_not_shifted(mpi):
    record(mpi, mpi.build("mpi_calls.c"), "abandoned")
    assert (tags(mpi, SEND), tags(mpi, RECEIVE)) == ([5, 5, 6], [6])
    assert "a receive was freed before its outcome was known" in mpi.text()


def test_messages_after_a_cancelled_send_are_unmatched_and_not_shifted(mpi):
    canceller = mpi.build("mpi_cancels.c", "-shared", "-fPIC")
    record(mpi, mpi.build("mpi_calls.c", canceller), "withdrawn")
    assert tags(mpi, SEND) == [5, 6] and "a send was cancelled" in mpi.text()


def test_empty_polls_are_all_counted_in_few_rows(mpi):
    rows = play(mpi, "probes")
    with timing():
        assert len(rows[PROBE]) == 4 * 4 and 4 <= len(rows[POLL]) < 100
    assert counts(mpi)["MPI_Iprobe"] >= 4 * 1001


def test_collectives_have_their_roots_and_fences_count(mpi):
    rows = play(mpi, "collectives")
    roots = [[r["peer"] for r in rows[code] if r["rank"] == 0] for code in [FROM_ROOT, TO_ROOT]]
    assert roots == [[2, 1, 1], [3, 1]]
    assert (len(rows[SYNCHRONISE]), len(rows[COLLECTIVE])) == (4 * 3, 4 * 6)
    assert {"MPI_Put": 4, "MPI_Win_fence": 8, "MPI_Ibcast": 4}.items() <= counts(mpi).items()


def test_communicators_have_agreed_and_distinct_ids(mpi):
    rows = play(mpi, "communicators")
    assert len(rows[SEND]) == 4 * 16 + 3
    # Five ways make two communicators at once, and each rank has its own MPI_COMM_SELF.
    assert len({row["communicator"] for row in rows[SEND]}) == 15 + 5 + 4 + 1
    first = {(row["rank"], row["peer"]) for row in rows[SEND] if row["tag"] == 1}
    assert first == {(0, 2), (2, 0), (1, 3), (3, 1)}


@pytest.mark.parametrize(("scenario", "messages"), [("version_4", 2), ("session", 1)])
@pytest.mark.parametrize("mpi", ["mpich"], indirect=True)
def test_the_calls_of_mpi_4_are_recorded(mpi, scenario, messages):
    rows = play(mpi, scenario)
    assert len(rows[SEND]) == 4 * messages and len(rows[SYNCHRONISE]) >= 4


@pytest.mark.parametrize("binding", [77, 90, 8])
def test_fortran_gives_the_counts_of_c(mpi, binding):
    assert record(mpi, mpi.build("mpi_ring.F90", f"-DBINDING={binding}")).stdout == "6\n"
    assert len(whole_rows(mpi)[SEND]) == 20
    once = dict.fromkeys(["MPI_Init", "MPI_Comm_dup", "MPI_Barrier", "MPI_Finalize"], 4)
    each_step = dict.fromkeys(["MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce"], 20)
    assert counts(mpi) == once | each_step


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_an_exception_passes_through_a_call(mpi):
    assert record(mpi, mpi.build("mpi_throw.cpp")).stdout == "4 caught\n"
    assert counts(mpi)["MPI_Send"] == counts(mpi)["MPI_Allreduce"] == 4


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_an_mpi_that_python_loads_locally_is_found(mpi):
    library = mpi.build("mpi_throw.cpp", "-shared", "-fPIC")
    script = f"import ctypes; ctypes.CDLL('{library}').ring()"
    assert record(mpi, sys.executable, "-c", script).stdout == "4 caught\n"
    assert len(whole_rows(mpi)[SYNCHRONISE]) == 4


def test_an_unknown_mpi_runs_untouched_with_one_warning(laggard):
    library = laggard.build("mpi_unusual.c", "-DLIBRARY", "-shared", "-fPIC")
    preload = laggard.prefix / "lib/liblaggard_mpi.so"
    result = laggard.record(laggard.build("mpi_unusual.c", library), LD_PRELOAD=preload)
    assert result.stdout == "1266\n" and result.stderr.count("ran untouched") == 1
    assert "neither Open MPI's ABI nor MPICH's" in laggard.report()["warnings"][0]


def test_a_function_that_the_mpi_lacks_still_looks_absent(mpi):
    preload = mpi.prefix / "lib/liblaggard_mpi.so"
    program = mpi.build("mpi_unusual.c", "-DWEAK", "-Wl,--no-as-needed")
    assert mpi.execute(program).stdout == f"1 {int(mpi.mpi == 'mpich')}\n"
    assert mpi.record(program, LD_PRELOAD=preload).stdout == mpi.execute(program).stdout


def test_the_constants_are_those_of_mpi_h(mpi):
    abi = {"openmpi": "OPEN_MPI", "mpich": "MPICH"}[mpi.mpi]
    assert wrong_constants(mpi, abi, mpi.build) == ""


TYPES = {
    "n": r"(int|MPI_Count) \w*count",
    "d": r"MPI_Datatype \w+",
    "p": "int dest",
    "P": "int source",
    "t": "int (send)?tag",
    "T": "int (recv)?tag",
    "g": "int tag",
    "G": r"const char \*\w+",
    "R": "int root",
    "c": r"MPI_Comm \w+",
    "o": r"MPI_Comm \*\w+",
    "x": r"MPI_Comm \*comm",
    "r": r"MPI_Request (\*\w+|\w+\[\])",
    "q": "MPI_Request request",
    "N": "int (in)?count",
    "k": r"int \*outcount",
    "s": r"MPI_Status (\*\w+|\w+\[\])",
    "f": r"int \*flag",
    "i": r"int (\*inde?x|array_of_indices\[\])",
    "m": r"MPI_Message \*message",
    "u": "MPI_Group group",
    "a": "int rank",
    "L": "int lock_type",
    "w": "MPI_Win win",
    "W": r"MPI_Win \*win",
    "X": r"MPI_Win \*win",
    "h": r"MPI_File \w+",
    "H": r"MPI_File \*fh",
    "Y": r"MPI_File \*fh",
    "F": r"const char \*filename",
    "M": "int (amode|whence)",
    "l": "(const )?int level",
    "I": "MPI_Info info",
    "O": "MPI_Offset (offset|disp)",
    "e": r"MPI_Session \*session",
    "E": r"MPI_Session \*session",
    ".": r"(?!double |float ).*",
}


def test_each_argument_is_where_mpi_h_has_it(mpi):
    generated = sorted(
        ADAPTER.parent.parent.glob("target/release/build/laggard-mpi-*/out/functions.rs"),
        key=lambda path: path.stat().st_mtime,
    )
    require(generated, "the build directory")
    ours = dict(re.findall(r'function!\("(\w+)", \w+, "(\S*)"', generated[-1].read_text()))
    (mpi.directory / "empty.c").write_text("#include <mpi.h>\n")
    header = " ".join(mpi.execute(f"mpicc.{mpi.mpi}", "-E", "-P", "empty.c").stdout.split())
    theirs = dict(re.findall(r"int (MPI_\w+) ?\((.*?)\)", header))
    assert len(ours.keys() & theirs.keys()) > 150
    assert mpi.mpi != "mpich" or ours.keys() <= theirs.keys()
    for name in ours.keys() & theirs.keys():
        parameters = [p.strip().replace("* ", "*") for p in theirs[name].split(",") if p != "void"]
        assert len(parameters) == len(ours[name]), name
        for letter, parameter in zip(ours[name], parameters, strict=True):
            assert re.fullmatch(TYPES[letter], parameter), (name, letter, parameter)
    makers = {name for name, parameters in theirs.items() if "MPI_Comm *" in parameters}
    assert makers - ours.keys() == {"MPI_Comm_get_parent"}
