"""The Rust crate, by itself and under the installed command."""

import json
import subprocess

import pytest

from harness import EXAMPLES, MS
from stalls import timing


@pytest.fixture(scope="module")
def examples():
    """By name. `cargo test` has built them already, with these features."""
    command = ["cargo", "build", "--workspace", "--examples", "--locked", "--message-format=json"]
    lines = subprocess.check_output(command, cwd=EXAMPLES.parent, text=True).splitlines()
    built = [message for message in map(json.loads, lines) if message.get("executable")]
    return {message["target"]["name"]: message["executable"] for message in built}


@pytest.mark.parametrize("start", ["run", "record"])
def test_scopes_spans_and_attributes_are_recorded_once(laggard, examples, start):
    result = getattr(laggard, start)(examples["annotated"], status=3)
    assert result.stdout == "true\nthe program's own hook\n"
    report, regions = laggard.report(), laggard.regions()
    assert (report["run"]["processes"], report["complete"]) == (1, True)
    others = [warning for warning in report["warnings"] if '"last"' not in warning]
    assert ["status 3" in warning for warning in others] == [True] * (start == "run")
    # An instrumented future also enters its span to be dropped.
    once = dict.fromkeys(["x" * 200, "a\\x00é", "unwound", "span", "last"], 1)
    assert {name: it["count"] for name, it in regions.items()} == once | {"work": 4, "polled": 3}
    with timing():
        assert regions["work"]["total_ns"] > 60 * MS and regions["polled"]["total_ns"] < 100 * MS
    expected = {"int": -3, "double": 0.5, "string": "é", "level": 3, "later": 1.5}
    assert laggard.attributes() == expected


@pytest.mark.parametrize("start", ["run", "record"])
def test_checkpoints_and_triggers_are_recorded(laggard, examples, start):
    getattr(laggard, start)(examples["annotated"], "long-run", LAGGARD="triggered")
    marks = [(it["kind"], it["level"], it["bytes"]) for it in laggard.table("checkpoints")]
    assert marks == [("restart", 2, 7), ("checkpoint", 1, 5), ("flush", 1, 5)]
    assert "residual grew" in laggard.text()


def test_it_is_inert_unless_asked(laggard, examples):
    result = laggard.execute(examples["annotated"], status=3)
    assert (result.stdout.split()[0], result.stderr) == ("false", "")
    assert list(laggard.directory.iterdir()) == []
