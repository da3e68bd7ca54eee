"""The tool interface: subscribers, summaries and plugins."""

import re
import sys

import pyarrow.feather
import pytest

from harness import EXAMPLES, MS, PROGRAMS, near
from stalls import timing

SHARED = ["-shared", "-fPIC"]


def scenario(laggard, name, **options):
    return laggard.record(laggard.build("subscribers.c", linked=True), name, **options)


def counter(laggard):
    return laggard.build("subscribers.c", *SHARED, linked=True)


def test_pyarrow_is_handed_what_the_files_hold(laggard):
    laggard.compiler = "clang"
    teams = laggard.build("teams.c", "-fopenmp", *SHARED)
    library = laggard.prefix / "lib/liblaggard.so"
    script = PROGRAMS / "subscriber.py"
    laggard.record(sys.executable, script, library, teams, laggard.directory, LAGGARD_MEMORY=1)

    def live(table):
        return pyarrow.feather.read_table(laggard.directory / f"{table}.feather").to_pylist()

    def reported(rows):
        return [row for row in rows if row["source"] == "reported"]

    for table in ["slices", "names", "barriers", "origins"]:
        assert live(table) == laggard.table(table) != []
    # A worker's last spans end only at exit.
    spans = laggard.table("spans")
    assert len(spans) - 8 <= len(live("spans")) and all(row in spans for row in live("spans"))
    values = [(row["key"], row["string_value"], row["double_value"]) for row in live("attributes")]
    assert values[:2] == [("input", "größe", None), ("tolerance", None, 0.5)]
    writes = [row["is_write"] for row in reported(live("address_samples"))]
    assert writes == [index % 3 == 0 for index in range(10)]

    first = max(live("origins"), key=lambda row: row["wait_ns"])
    with timing():
        assert first["thread"] == 2 and near(first["delay_ns"], 4 * 80)
    (array,) = [row["object"] for row in live("data_objects") if row["name"] == "größe"]
    assert sum(row["samples"] for row in reported(live("locality")) if row["object"] == array) == 10


def test_a_slow_subscriber_costs_only_itself_rows(laggard):
    result = scenario(laggard, "slow")
    quick, quick_lost, quick_ends, held, held_lost, held_ends = map(int, result.stdout.split())
    assert quick + quick_lost == held + held_lost == 500_000
    assert quick > held > 0 and held_lost > 300_000 and quick_ends == held_ends == 1
    assert laggard.counts() == {"tick": 500_000} and laggard.report()["dropped"] == 0
    assert result.stderr.count("a subscribed tool fell behind") == 1


def test_a_subscriber_that_never_returns_is_left_behind(laggard):
    scenario(laggard, "stuck", status=7)
    assert laggard.report()["complete"] and laggard.counts() == {"tick": 1000}


@pytest.mark.parametrize("mode", ["trace", "summary"])
def test_a_forgotten_subscriber_ends_before_its_data_does(laggard, mode):
    result = scenario(laggard, "forgetful", LAGGARD=mode)
    assert result.stdout == "rows 1000 lost 0\ndestroyed\n" and "fell behind" not in result.stderr


def test_a_subscriber_may_release_its_batch_and_unsubscribe_itself(laggard):
    assert re.fullmatch(r"rows 1 lost \d+\n", scenario(laggard, "leaves").stdout)
    assert laggard.counts() == {"tick": 10000}


def test_each_mistake_has_its_status(laggard):
    def statuses(**variables):
        lines = scenario(laggard, "mistakes", **variables).stdout.splitlines()
        return dict(line.split(": ") for line in lines)

    said = statuses()
    for names, words in [
        (["null", "idle", "stranger", "twice"], "pointer is null, or there is no such"),
        (["later"], "abi"),
        (["unknown", "no summary"], "not on offer"),
        (["unsampled"], "LAGGARD_MEMORY"),
        (["ninth"], "8 subscriptions"),
        (["eighth", "once", "again"], "success"),
    ]:
        assert all(words in said[name] for name in names), said
    off = statuses(LAGGARD=0)
    assert {off[name] for name in ["eighth", "unsampled"]} == {"this process is not recording"}


def test_the_example_plugin_sees_a_planted_delay_in_an_unmodified_program(laggard):
    plugin = laggard.build(EXAMPLES / "plugin.c", *SHARED)
    (laggard.directory / "plugin.so").symlink_to(plugin)
    teams = laggard.build("teams.c", "-fopenmp")
    stderr = laggard.run("env", teams, "sporadic", LAGGARD_TOOLS="plugin.so").stderr
    behind = re.findall(r"plugin: thread 2 fell (\d+) ms behind", stderr)
    with timing():
        assert sum(near(int(ms) * MS, 80) for ms in behind) == 4
    (waited,) = re.findall(r"plugin: others waited (\d+) ms for thread 2", stderr)
    with timing():
        assert near(int(waited) * MS, 3 * 4 * 80)


def test_a_plugin_serves_each_forked_process(laggard):
    result = scenario(laggard, "forks", LAGGARD_TOOLS=counter(laggard))
    assert result.stdout == "rows 7 lost 0\nrows 100 lost 0\n"


def test_a_plugin_gets_each_rank_s_calls(mpi):
    tool = {"LAGGARD_TOOLS": counter(mpi), "TABLES": "communications"}
    stdout = mpi.run(*mpi.mpirun(2), mpi.build("mpi_steps.c"), 0, **tool).stdout
    ranks = [row["rank"] for row in mpi.table("communications")]
    expected = [f"rows {ranks.count(rank)} lost 0" for rank in [0, 1]]
    assert sorted(re.findall("rows .*", stdout)) == sorted(expected) and ranks


def test_a_bad_plugin_gets_one_warning_and_spoils_nothing(laggard):
    plain = laggard.build("teams.c", "-fopenmp", *SHARED)
    tools = f"missing.so::{plain}:{counter(laggard)}"
    result = scenario(laggard, "forks", LAGGARD_TOOLS=tools, FROM_THE_FUTURE=1)
    for why in ["missing.so: cannot open", "no function named laggard_tool", "its abi is not one"]:
        assert result.stderr.count(why) == 1
    assert result.stdout == "" and laggard.counts() == {"tick": 107}


def test_a_plugin_may_decline(laggard):
    result = scenario(laggard, "forks", LAGGARD_TOOLS=counter(laggard), DECLINE=1)
    assert result.stdout == "" and laggard.report()["warnings"] == []


def test_the_solver_moves_its_bands_and_keeps_its_result(laggard):
    program = laggard.build(EXAMPLES / "rebalance.c", "-fopenmp", linked=True)

    def outcome(result):
        said = dict(line.split(": ") for line in result.stdout.splitlines())
        return said["degrees near the base"], int(said["edges"].split()[1])

    degrees, edge = outcome(laggard.execute(program, 3000, OMP_NUM_THREADS=2))
    balanced = outcome(laggard.run(program, 3000, OMP_NUM_THREADS=2))
    with timing():
        # Half of a wedge of 1,200 rows lies above row 849.
        assert edge == 600 and balanced[0] == degrees and 700 < balanced[1] < 1000
