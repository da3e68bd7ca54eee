"""What Laggard leaves undone to be cheap under MPI changes no answer, or says that it does."""

import pytest

from harness import MS, near
from stalls import timing

POLL, RECEIVE = 1, 4


def received(mpi):
    rows = mpi.table("communications")
    return [row["tag"] for row in rows if (row["rank"], row["operation"]) == (0, RECEIVE)]


def drain(mpi, *arguments):
    """The tags that rank 0 completed, in order."""
    output = mpi.run(*mpi.mpirun(2), mpi.build("mpi_arrays.c"), *arguments).stdout
    return [int(tag) for tag in output.split()]


@pytest.mark.parametrize(
    "scenario",
    [
        "in_order",
        "scattered",
        "swapped_near",
        "swapped_far",
        "compacted",
        "exchanged",
        "taken_out multiple",
    ],
)
def test_the_request_that_completes_in_a_long_array_is_known(mpi, scenario):
    tags = drain(mpi, *scenario.split())
    assert len(tags) == 600 and received(mpi) == tags


def test_requests_that_cannot_be_told_apart_are_unmatched_and_not_guessed(mpi):
    tags = drain(mpi, "taken_out")
    assert received(mpi) == [tag for tag in tags if tag not in [100, 599]]
    assert "requests were taken out of a long array" in mpi.text()


@pytest.fixture(params=["auto", "trace"])
def poll(mpi, request):
    def run(scenario):
        slow = mpi.build("mpi_slow_probe.c", "-shared", "-fPIC")
        program = mpi.build("mpi_polls.c", slow, linked=True)
        options = ["-o", mpi.output, "--mode", request.param]
        mpi.cli("run", *options, "--", *mpi.mpirun(1), program, scenario)
        return [row for row in mpi.table("communications") if row["operation"] == POLL]

    return run


def test_every_poll_is_counted_at_its_site_and_every_message_found(mpi, poll):
    runs = poll("counted")
    counts = {"MPI_Iprobe": 400_000, "MPI_Test": 66_666, "MPI_Testany": 200_000}
    assert counts.items() <= mpi.counts().items()
    assert sum(row["polls"] for row in runs) == sum(counts.values()) - 200
    assert all(row["inside_ns"] <= row["duration_ns"] + 1000 for row in runs)
    assert received(mpi) == list(range(1, 201))


def test_polls_are_counted_in_their_region(mpi, poll):
    poll("regions")
    names = {row["context"]: row["name"] for row in mpi.table("names")}
    rows = [row for row in mpi.table("profile") if names[row["context"]] == "MPI_Iprobe"]
    assert [row["count"] for row in rows] == [100_000, 30_000]


def test_computation_among_polls_is_not_time_in_mpi(mpi, poll):
    runs = poll("computation")
    with timing():
        assert sum(row["inside_ns"] for row in runs) < 80 * MS
        assert near(mpi.report()["mpi"][0]["by_rank"][0]["compute_ns"], 400)


def test_a_long_poll_among_short_ones_is_time_in_mpi(mpi, poll):
    runs = poll("long_poll")
    with timing():
        assert near(sum(row["inside_ns"] for row in runs), 400)
        assert mpi.report()["mpi"][0]["by_rank"][0]["compute_ns"] < 80 * MS


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_run_leaves_a_long_comparison_to_report_and_gives_no_verdict(mpi):
    command = ["-o", mpi.output, "--compare-for", 0, "--", *mpi.mpirun(2), mpi.build("mpi_many.c")]
    text = " ".join(mpi.cli("run", *command, LAGGARD_ON_FULL="wait").stderr.split())
    assert "compares ranks only for the first" in text
    assert "`laggard report` covers the whole run" in text
    assert not any(claim in text for claim in ["Nothing worth", "No single", "unmatched", "Effic"])
    report = mpi.report()
    assert not report["mpi"][0]["is_cut"] and report["mpi"][0]["messages"] == 200_000
    first = report["origins"][0]
    with timing():
        assert (first["rank"], first["call"]) == (1, "MPI_Barrier")
