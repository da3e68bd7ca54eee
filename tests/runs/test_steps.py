"""`laggard steps` on simulated traces, whose answers are known."""

import re

import pytest

PLANT = {"ranks": 16, "late": 5, "when": 3, "delay": 50_000}
SECOND = 1_000_000_000
STRUCTURE = ["rank", "function", "kind", "messages", "phase", "step"]
LATENESS = ["lateness", "compute_lateness", "global_lateness"]


def columns(rows, names):
    return [tuple(row[name] for name in names) for row in rows]


def blamed(rows):
    """The rank and size of each delay that differential lateness finds in a computation."""
    found = columns(rows, ["rank", "compute_diff_lateness"])
    return [(rank, ns) for rank, ns in found if ns > 10_000]


def test_the_sends_of_one_stride_share_a_step(laggard):
    rows, notes = laggard.steps(laggard.simulate("strides"), "--caller-merge")
    steps = [[row["step"] for row in rows if row["rank"] == rank] for rank in range(4)]
    assert steps == [[0, 4, 8], [2, 4, 8], [6, 8], [6, 8]]
    assert {(row["kind"] == "collective", row["phase"]) for row in rows} == {(False, 0), (True, 1)}
    assert notes == ""


def test_lateness_spreads_and_differential_lateness_does_not(laggard):
    rows, _ = laggard.steps(laggard.simulate("delay"))
    assert columns(rows, ["phase", "step"]) == [(0, 0), (0, 2), (1, 4), (1, 6)] * 3
    assert [row["lateness"] for row in rows] == [0, 0, 0, 0, 50, 50, 50, 20, 0, 40, 40, 10]
    assert [row["compute_diff_lateness"] for row in rows] == [0] * 4 + [50] + [0] * 7
    assert not any(row["diff_lateness"] for row in rows)


@pytest.mark.parametrize("pattern", ["ring", "halo"])
def test_a_planted_delay_is_found_once(laggard, pattern):
    assert blamed(laggard.steps(laggard.simulate(pattern, **PLANT))[0]) == [(5, 50_000)]
    rows, notes = laggard.steps(laggard.simulate(pattern, ranks=16))
    assert not any(row[name] for row in rows for name in LATENESS)
    assert notes == ""


def test_merges_keep_a_tree_from_blaming_a_subtree(laggard):
    trace = laggard.simulate("tree", **PLANT | {"late": 1, "functions": 1})
    assert {rank for rank, _ in blamed(laggard.steps(trace)[0])} >= set(range(1, 16, 2))
    for merge in ["--caller-merge", "--leap-merge"]:
        assert [rank for rank, _ in blamed(laggard.steps(trace, merge)[0])] == [1]


@pytest.mark.parametrize("pattern", ["source", "pipeline"])
def test_forced_cuts_are_announced_and_can_be_refused(laggard, pattern):
    trace = laggard.simulate(pattern, ranks=2, iterations=70_000)
    forced, exact = laggard.cli("steps", trace), laggard.cli("steps", trace, "--exact")
    assert re.match(r"laggard: approximate: \d+ events from \d+ ns on", forced.stderr)
    assert exact.stderr == ""
    assert forced.stdout.count("\n") == exact.stdout.count("\n") > 140_000


def test_a_dead_rank_leaves_earlier_rows_alone(laggard):
    whole, _ = laggard.steps(laggard.simulate("halo", **PLANT))
    rows, notes = laggard.steps(laggard.simulate("halo", **PLANT, dead=2, lifetime=6))
    assert [row for row in rows if row["phase"] < 12] == [row for row in whole if row["phase"] < 12]
    assert "approximate: 32 messages had only one end" in notes
    assert "approximate: 4 collectives lacked a member" in notes


def test_thousands_of_ranks_need_few_descriptors(laggard):
    trace = laggard.simulate("halo", **PLANT | {"ranks": 1100, "iterations": 4})
    limited = ["sh", "-c", 'ulimit -n 32 && exec "$@"', "sh", laggard.command]
    result = laggard.execute(*limited, "steps", trace)
    assert (result.stdout.count("\n"), result.stderr) == (1 + 1100 * 4 * 3, "")


@pytest.mark.parametrize("pattern", ["ring", "halo", "tree"])
@pytest.mark.parametrize("skew", [{"skew_node": 2}, {"skew_rank": 6}])
@pytest.mark.parametrize("offset", [60 * SECOND, -60 * SECOND])
def test_a_wrong_clock_changes_no_step_and_can_be_corrected(laggard, pattern, skew, offset):
    job = PLANT | {"per_node": 4, "iterations": 100, "work": 1_000_000, "jitter": 2000}
    truth, _ = laggard.steps(laggard.simulate(pattern, **job))
    trace = laggard.simulate(pattern, **job, **skew, offset=offset, ppm=200)
    recorded, notes = laggard.steps(trace)
    assert columns(recorded, STRUCTURE) == columns(truth, STRUCTURE)
    assert max(row["lateness"] for row in recorded) > 59 * SECOND and notes == ""

    corrected, notes = laggard.steps(trace, "--correct-clocks")
    assert columns(corrected, STRUCTURE) == columns(truth, STRUCTURE)
    bound = int(re.search(r"corrected 1 of \d, by up to 60.0 s;.* at most (\d+) ns", notes)[1])
    pairs = zip(corrected, truth, strict=True)
    assert max(abs(row[k] - true[k]) for row, true in pairs for k in LATENESS) <= bound < 20_000


def test_clocks_that_agree_are_left_alone(laggard):
    trace = laggard.simulate("halo", **PLANT, per_node=4, jitter=2000)
    rows, notes = laggard.steps(trace, "--correct-clocks")
    assert rows == laggard.steps(trace)[0]
    assert "corrected 0 of 4" in notes


def test_a_clock_that_cannot_be_bounded_is_said_to_be_unknown(laggard):
    _, notes = laggard.steps(laggard.simulate("source", per_node=2), "--correct-clocks")
    assert "does not bound 1 of 2, first rank 2's" in notes
