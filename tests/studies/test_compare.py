"""`laggard compare`, on versions of a program with planted changes."""

import json
import shutil
import signal

import pyarrow.ipc
import pytest

from harness import MS, line_of, near, rewrite
from stalls import timing
from stored import restore

SWEEP = f"sweep {line_of('versions.c', 'sweep')}"


@pytest.fixture
def record(laggard):
    def record(name, *arguments, runs=3, flags=(), status=0):
        program = laggard.build("versions.c", "-fopenmp", *flags, linked=True)
        for run in range(runs):
            laggard.cli("run", "-o", f"{name}/{run}", program, *arguments, status=status)

    return record


def compare(laggard, *arguments, status=None):
    """Without `status`, the machine's noise may decide it."""
    with laggard.start(laggard.command, "compare", *arguments, "--json") as process:
        found = json.loads(process.communicate()[0])
    assert process.returncode == 3 * found["regressed"] and status in [None, process.returncode]
    return found


def planted(comparison, verdict):
    """A team's waiting is left out: it also shows how long the machine took to wake a thread."""
    return [name for _, name in changes(comparison, verdict) if not name.startswith("sweep")]


def changes(comparison, verdict):
    figures = comparison["figures"]
    return {(it["kind"], it["name"]): it for it in figures if it["verdict"] == verdict}


def test_a_slower_region_fails_the_gate_and_a_faster_one_passes(laggard, record):
    record("old", 0, 0), record("new", 60, 0)
    found = compare(laggard, "old", "new", status=3)
    worse = changes(found, "worse")
    assert planted(found, "worse") == ["run time", "assemble", "step"]
    assert not planted(found, "better") and not found["warnings"]
    assemble = worse["region", "assemble"]
    with timing():
        assert near(assemble["before"]["mean"], 160) and near(assemble["after"]["mean"], 400)
        assert abs(worse["region", "step"]["own_difference_ns"]) < 40 * MS
    text = laggard.cli("compare", "old", "new", status=3).stdout
    assert "mostly through what is inside it" in text and f"{len(worse)} got worse" in text
    assert max(map(len, text.splitlines())) <= 80

    assert planted(compare(laggard, "new", "old"), "better") == planted(found, "worse")
    compare(laggard, "new", "old", "--gate", "time", status=0)
    assert compare(laggard, "old/0", "old/1", "old/2", "--after", "new", status=3) == found
    assert len(compare(laggard, "old/0", "old/1", "new/0", status=3)["before"]) == 2
    assert "4% is assumed" in " ".join(
        laggard.cli("compare", "old/0", "new/0", status=3).stdout.split()
    )
    compare(laggard, "old", "new", "--gate", "locality", status=0)
    assert planted(compare(laggard, "old", "new", "--threshold", "110%"), "worse") == ["assemble"]
    shutil.copytree(laggard.directory / "old", laggard.directory / "copy")
    assert "none changed by more than runs vary" in laggard.cli("compare", "old", "copy").stdout


def test_another_build_is_no_change_but_its_new_imbalance_is(laggard, record):
    record("old", 0, 0), record("moved", 0, 0, flags=["-DSHIFT"])
    same = compare(laggard, "old", "moved", "--threshold=25")
    assert planted(same, "worse") == planted(same, "better") == [] and not changes(same, "gone")
    assert list(changes(same, "new")) == [("region", "\033[2Jextra")]
    assert changes(same, "same")["region", "sweep versions.c:103"]["name_before"] == SWEEP
    text = laggard.cli("compare", "old", "moved", "--all", "--gate=locality").stdout
    assert "extra" in text and "\033" not in text

    record("late", 0, 60, flags=["-DSHIFT"])
    worse = changes(compare(laggard, "old", "late", "--gate=origins", status=3), "worse")
    origin = worse["origin", "sweep versions.c:103"]
    with timing():
        assert origin["late"] == {"rank": 0, "thread": 2} and near(
            origin["after"]["mean"], 2 * 4 * 60
        )
    assert ("region", "assemble") not in worse


def test_a_change_within_the_runs_own_spread_is_none(laggard, record):
    for side, delays in {"old": [0, 40, 80], "new": [20, 60, 100]}.items():
        for ms in delays:
            record(f"{side}{ms}", ms, 0, runs=1)
    found = compare(laggard, "old0", "old40", "old80", "--after", "new20", "new60", "new100")
    with timing():
        assert changes(found, "same")["region", "assemble"]["change"] > 0.15


def test_a_killed_run_is_compared_by_execution(laggard, record):
    record("old", 0, 0, runs=1)
    record("cut", 0, 0, 2, runs=1, status=-signal.SIGKILL)
    record("slow", 120, 0, 1, runs=1, status=-signal.SIGKILL)
    same = compare(laggard, "old", "cut", "--threshold=30")
    assert (
        planted(same, "same")
        and not planted(same, "better")
        and "ended early" in same["warnings"][0]
    )
    assert ("region", "assemble") in changes(compare(laggard, "old", "slow", status=3), "worse")


def twins(laggard, stored="threads"):
    """Two copies of a stored run, for a test to plant a difference in."""
    return [shutil.move(restore(laggard, stored), laggard.directory / it) for it in ["old", "new"]]


def duration_ns(run):
    (path,) = run.glob("processes/*.arrow")
    return pyarrow.ipc.open_file(path).read_all()["duration_ns"][0].as_py()


def stretch(run, table, factor, *columns):
    rewrite(run / table, lambda row: {it: int(row[it] * factor) for it in columns})


def test_waiting_in_another_region_or_a_renamed_function_is_no_change(laggard):
    _, new = twins(laggard)
    rewrite(new / "origins", lambda _: {"region": None})
    rewrite(new / "sites", lambda it: {"function": it["function"] and it["function"] + "2"})
    found = compare(laggard, "old", "new", status=0)
    assert {(it["verdict"], it["change"]) for it in found["figures"]} == {("same", 0)}
    (origin,) = [it for it in found["figures"] if it["kind"] == "origin"]
    with timing():
        assert origin["name"] == origin["name_before"].replace("relax", "relax2")


def test_waiting_that_went_to_another_line_of_one_build_is_a_change(laggard):
    program = laggard.build("two_barriers.c", "-fopenmp")
    for side, barrier in {"old": 0, "new": 1}.items():
        laggard.cli("run", "-o", side, program, barrier)
        # On a quiet machine nobody need be late at the other.
        slight = {
            "delay_ns": 0,
            "wait_ns": 0,
            "cost_ns": 0,
            "delay_counts": [],
            "delay_sums_ns": [],
        }
        rewrite(
            laggard.directory / side / "origins",
            lambda it, slight=slight: slight if it["delay_ns"] < 300 * MS else {},
        )
    found = compare(laggard, "old", "new", "--gate=origins", status=3)
    for verdict, marker in {"better": "first", "worse": "second"}.items():
        (name,) = [name for kind, name in changes(found, verdict) if kind == "origin"]
        assert name.endswith(line_of("two_barriers.c", marker))


def test_a_lost_record_hides_neither_run_time_nor_more_executions(laggard):
    old, new = twins(laggard)
    stretch(new, "processes", 2, "duration_ns")
    stretch(new, "profile", 2, "count", "total_ns", "exclusive_ns")
    for run in [old, new]:
        rewrite(run / "bindings", lambda _: {"queued_ns": 0})
    lossy = shutil.copytree(new, laggard.directory / "lossy")
    rewrite(lossy / "processes", lambda _: {"dropped": 1})
    assert list(changes(compare(laggard, "old", "lossy", status=3), "worse")) == [
        ("time", "run time")
    ]
    sides = ["old", "--after", "new", "lossy"]
    solve = changes(compare(laggard, *sides, status=3), "worse")["region", "solve"]
    count = solve["before"]["executions"]
    assert (solve["change"], solve["after"]["executions"]) == (1, 2 * count)
    said = laggard.cli("compare", *sides, status=3).stdout
    assert f"from {count:.0f} to {2 * count:.0f} executions" in said


@pytest.mark.parametrize(
    ("queued", "factor", "status"), [((0, 0.5), 2, 0), ((0, 0.5), 4, 3), ((0.5, 0.5), 2, 3)]
)
def test_a_busier_machine_is_no_change_between_single_runs(laggard, queued, factor, status):
    runs = twins(laggard)
    stretch(runs[1], "processes", factor, "duration_ns")
    stretch(runs[1], "profile", factor, "total_ns", "exclusive_ns")
    for run, share in zip(runs, queued, strict=True):
        cells = {"queued_ns": int(share * duration_ns(run)), "running_ns": 0}
        rewrite(run / "bindings", lambda _, cells=cells: cells)
    found = compare(laggard, "old", "new", status=status)
    assert ("waited for a CPU" in "".join(found["warnings"])) == (queued[0] != queued[1])


@pytest.mark.parametrize(("queued", "status", "assumed"), [(0.02, 3, 0.04), (0.4, 0, 0.204)])
def test_single_runs_that_competed_for_cpus_must_differ_more(laggard, queued, status, assumed):
    runs = twins(laggard)
    stretch(runs[1], "processes", 1.6, "duration_ns")
    for run in runs:
        ns = duration_ns(run)
        cells = {"queued_ns": int(queued * ns), "running_ns": ns // 2}
        rewrite(run / "bindings", lambda _, cells=cells: cells)
    found = compare(laggard, "old", "new", status=status)
    assert found["assumed_sd"] == pytest.approx(assumed, abs=0.001)


def test_a_long_script_of_short_processes_does_not_hide_a_change(laggard):
    old, new = twins(laggard, "ranks")
    for run in [old, new]:
        rewrite(run / "bindings", lambda _: {"queued_ns": 0})
        rewrite(
            run / "processes",
            lambda it: {"start_unix_ns": it["start_unix_ns"] + it["rank"] * 60_000 * MS},
        )
    stretch(new, "profile", 2, "total_ns", "exclusive_ns")
    assert ("region", "solve") in changes(compare(laggard, "old", "new", status=3), "worse")


def test_memory_that_became_remote_is_worse(laggard):
    for side, remote in {"old": 0, "new": 1}.items():
        run = shutil.move(restore(laggard, "threads"), laggard.directory / side)
        cells = {"samples": 500, "cpu_node": 0, "page_node": remote}
        rewrite(run / "locality", lambda row, cells=cells: cells)
    worse = changes(compare(laggard, "old", "new", status=3), "worse")
    assert worse and {kind for kind, _ in worse} == {"remote"}
    assert all((it["before"]["mean"], it["after"]["mean"]) == (0, 1) for it in worse.values())


def test_unlike_runs_are_warned_of_and_bad_ones_refused(laggard):
    for name in ["threads", "ranks-packed"]:
        shutil.move(restore(laggard, name), laggard.directory / name)
    found = compare(laggard, "threads", "ranks-packed", "--gate=locality", status=0)
    assert "from 1 to 3 processes" in found["warnings"][0]

    laggard.run("true")
    for arguments, status, cause in [
        (["threads"], 2, "two runs are needed"),
        (["threads", "ranks-packed", "--threshold=x"], 2, "a percentage"),
        (["threads", "ranks-packed", "--threshold=0.5"], 2, "with its percent sign"),
        (["threads", "nowhere"], 1, "nowhere is not a Laggard run"),
        (["threads", "./threads", "ranks-packed"], 1, "named twice"),
        (["threads", "run"], 1, "run recorded nothing"),
    ]:
        assert cause in laggard.cli("compare", *arguments, status=status).stderr
