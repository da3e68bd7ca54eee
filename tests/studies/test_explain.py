"""`laggard explain`: a planted driver among facts that are noise, and controls with only those."""

import json
import random
import shutil

import pytest

import pages
from harness import MS, rewrite
from stalls import timing
from stored import restore

RUNS = 40


def explain(laggard, *arguments):
    return json.loads(laggard.cli("explain", "runs", *arguments, "--json").stdout)


def words(laggard, *arguments):
    text = laggard.cli("explain", "runs", *arguments).stdout
    assert max(map(len, text.splitlines())) <= 80
    return " ".join(text.split())


def names(outcome):
    return [it["name"] for it in outcome["drivers"]]


def test_a_slow_argument_is_found_among_settings_that_do_nothing(laggard):
    program, rng = laggard.build("varied.c", linked=True), random.Random(1)
    for run in range(RUNS):
        words_ = [f"--cache={['warm', 'cold'][run % 2]}", "-n", rng.randrange(3), rng.randrange(10)]
        variables = {"OMP_SCHEDULE": rng.choice(["static", "guided"]), "LAGGARD_RESOLVE": 0}
        laggard.record(program, *words_, LAGGARD_OUTPUT=f"runs/{run}", **variables)
    outcome = explain(laggard)
    first = outcome["drivers"][0]
    assert (first["name"], first["group"]) == ("argument --cache", "settings")
    assert [it for it in outcome["drivers"] if it["group"] == "settings"] == [first]
    cold, warm = first["levels"]
    assert (cold["value"], cold["runs"]) == ("cold", 20)
    with timing():
        assert cold["median_ns"] - warm["median_ns"] > 25 * MS
    facts = {it["name"] for it in outcome["facts"]}
    assert {"OMP_SCHEDULE", "argument -n", "argument 1", "attribute seed"} <= facts
    assert "argument --cache (settings)" in words(laggard)
    assert all(
        it["group"] != "settings" for it in explain(laggard, "--without", "settings")["facts"]
    )

    laggard.cli("explain", "runs", "--html", "explain.html")
    (section,) = pages.data(laggard.directory / "explain.html")["sections"]
    (plot,) = [it for it in section["blocks"] if it.get("title") == "argument --cache"]
    assert sorted(plot["series"][0]["x"]) == ["cold"] * 20 + ["warm"] * 20


@pytest.fixture
def plant(laggard):
    """Copies of a run of three ranks. `change` gives each its seconds, and edits its tables."""

    def plant(change, runs=RUNS):
        source, rng = restore(laggard, "ranks"), random.Random(1)
        shutil.rmtree(laggard.directory / "runs", ignore_errors=True)
        for at in range(runs):
            run = shutil.copytree(source, laggard.directory / f"runs/{at}")
            seconds, tables = change(rng)
            noise = {
                "available_bytes": rng.randrange(1 << 30),
                "frequency_hz": rng.randrange(1 << 32),
            }
            own = {"duration_ns": int(seconds * rng.uniform(0.95, 1.05) * 1e9)}
            rewrite(run / "metrics", lambda _, both=noise | own: both)
            rewrite(run / "processes", lambda _, own=own: own)
            for table, its in tables.items():
                rewrite(run / table, its)

    return plant


def test_nothing_is_ranked_when_nothing_predicts_the_time(laggard, plant):
    """Nor is what only follows from the time: a steady flow, a fixed amount, or their sum."""

    def change(rng):
        seconds = 10 + rng.expovariate(0.2)
        steady = int(seconds * rng.uniform(0.9, 1.1) * 1e6)
        flows = {"network_sent_bytes": steady, "steal_ns": 10**8, "disk_read_bytes": 10**7 + steady}
        return seconds, {"metrics": lambda _: flows}

    plant(change)
    outcome = explain(laggard)
    assert not outcome["drivers"] and outcome["explained"] < outcome["needed"]
    assert "available memory" in [it["name"] for it in outcome["facts"]]
    assert "Nothing that was recorded predicts the time" in words(laggard)


def test_a_steady_load_is_no_driver_for_being_measured_worse_in_short_runs(laggard, plant):
    def change(rng):
        seconds = rng.uniform(0.2, 2)
        measured = seconds - 0.05
        ticks = int(measured * 100 + rng.random())
        load = {"duration_ns": int(measured * 1e9), "steal_ns": ticks * 10**7}
        own = {"duration_ns": int(seconds * 1e9)}
        return seconds, {"metrics": lambda _: load, "processes": lambda _: own}

    plant(change, runs=80)
    outcome = explain(laggard)
    assert not outcome["drivers"] and outcome["explained"] < outcome["needed"]
    (stolen,) = [it for it in outcome["facts"] if it["name"] == "stolen CPU time"]
    assert stolen["per_second"] and stolen["values"] == pytest.approx([1e9] * 80, rel=0.1)


def test_a_fact_that_short_runs_lack_is_no_driver(laggard, plant):
    def change(rng):
        seconds = rng.choice([1, 3])
        load = {"available_bytes": rng.randrange(1 << 30) if seconds > 1 else None}
        return seconds, {"metrics": lambda _: load}

    plant(change)
    with timing():
        assert explain(laggard)["explained"] < 0.25


def test_a_switch_comes_before_a_counter_and_unique_values_are_not_judged(laggard, plant):
    numbers = iter(range(30))

    def change(_):
        at = next(numbers)
        command = f"app --job {at} --solver {'ab'[at < 10]} --input mesh{at}"
        return 1 + (at < 10), {"processes": lambda _: {"command": command}}

    plant(change, runs=30)
    outcome = explain(laggard)
    (driver,) = outcome["drivers"]
    assert (driver["name"], driver["moves_with"]) == ("argument --solver", ["argument --job"])
    assert "argument --input" in outcome["unjudged"] and "Not judged" in words(laggard)


def test_a_busy_network_and_a_second_host_are_ranked_by_their_effects(laggard, plant):
    def change(rng):
        load, is_apart = rng.random(), rng.random() < 0.5
        seconds = 10 * (1 + 3 * load) * (1.6 if is_apart else 1)
        host = "far\x1b[2J" if is_apart else "near"
        return seconds, {
            "metrics": lambda _: {
                "infiniband_sent_bytes": int(load * seconds * 1e9),
                "infiniband_received_bytes": 0,
            },
            "processes": lambda row: {"host": host if row["rank"] == 2 else "near"},
        }

    plant(change, runs=60)
    outcome = explain(laggard)
    network, mapping = outcome["drivers"]
    assert (network["name"], mapping["group"]) == ("InfiniBand traffic", "mapping")
    assert {"hosts", "bytes sent between hosts"} <= {mapping["name"], *mapping["moves_with"]}
    times = [it["median_ns"] for it in network["levels"]]
    assert times == sorted(times) and network["levels"][0]["value"].endswith("MiB/s")
    assert "\x1b" not in words(laggard) and "cannot be told from" in words(laggard)
    assert "InfiniBand traffic" not in names(explain(laggard, "--without", "infiniband traffic"))


def test_larger_messages_are_found(laggard, plant):
    def change(rng):
        size = rng.choice([1000, 4000])
        return size / 100, {"communications": lambda row: {"bytes": row["bytes"] and size}}

    plant(change, runs=20)
    assert names(explain(laggard)) == ["bytes sent"]


def test_remote_memory_is_found(laggard):
    source, rng = restore(laggard, "threads"), random.Random(1)
    for at in range(20):
        run = shutil.copytree(source, laggard.directory / f"runs/{at}")
        place = {"cpu_node": 0, "page_node": at % 2, "samples": 50}
        own = {"duration_ns": int((1 + at % 2) * rng.uniform(1, 1.1) * 1e9)}
        rewrite(run / "locality", lambda _, place=place: place)
        rewrite(run / "processes", lambda _, own=own: own)
    assert names(explain(laggard)) == ["remote memory accesses"]


def test_too_few_runs_are_refused_and_killed_ones_do_not_count(laggard, plant):
    plant(lambda _: (1, {}), runs=20)
    assert "no fact or group" in laggard.cli("explain", "runs", "--without", "x", status=1).stderr
    shutil.copytree(restore(laggard, "ranks-killed"), laggard.directory / "runs/killed")
    assert "1 run left out" in explain(laggard)["warnings"][0]
    shutil.rmtree(laggard.directory / "runs/0")
    refusal = laggard.cli("explain", "runs", status=1).stderr
    assert (
        "too few runs" in refusal and "19, and at least 20" in refusal and "runs/killed" in refusal
    )
    assert "does not exist" in laggard.cli("explain", "absent", status=1).stderr
