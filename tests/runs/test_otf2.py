"""Damaged and unsupported OTF2 traces get one line that names the cause."""

import os
import random
import subprocess

import pytest

FILES = {
    "traces.def": "its definitions",
    "traces/1.def": "the definitions of rank 1",
    "traces/2.evt": "the events of rank 2",
}


def refusal(laggard, path, **variables):
    result = laggard.cli("steps", path, status=1, **variables)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert str(path) in result.stderr
    return result.stderr


@pytest.mark.parametrize("name", FILES)
def test_a_short_empty_or_foreign_file_is_named(laggard, name):
    trace = laggard.simulate("halo")
    file = trace.parent / name
    whole = file.read_bytes()
    for content, cause in [(whole[:-7], "cut short"), (b"", "empty"), (b"text\n", "not an OTF2")]:
        file.write_bytes(content)
        assert f"{FILES[name]}: {file} is {cause}" in refusal(laggard, trace)
    file.unlink()
    if name != "traces/1.def":
        assert f"{file} is missing" in refusal(laggard, trace)
    os.mkfifo(file)
    assert "is not a regular file" in refusal(laggard, trace)


def test_what_is_not_an_anchor_is_told_apart(laggard):
    trace = laggard.simulate("ring")
    assert "it is missing" in refusal(laggard, trace.with_name("other.otf2"))
    assert "not the anchor file" in refusal(laggard, trace.with_suffix(".def"))
    for directory in [trace.parent, trace.with_suffix("")]:
        assert f"give its anchor file, {trace}" in refusal(laggard, directory)
    trace.write_bytes(trace.read_bytes()[:20])
    assert "its anchor file" in refusal(laggard, trace)
    trace.write_bytes(b"")
    assert "it is empty" in refusal(laggard, trace)


def test_a_trace_without_mpi_has_no_steps(laggard):
    assert "no MPI ranks" in refusal(laggard, laggard.simulate("serial", functions=1))


def test_what_the_machine_lacks_is_named(laggard):
    trace = laggard.simulate("ring")
    assert "install libopen-trace-format2" in refusal(laggard, trace, OTF2_LIBRARY="/nonexistent")
    assert "TMPDIR" in refusal(laggard, trace, TMPDIR="/nonexistent")


def test_a_trace_without_events_has_only_the_header(laggard):
    rows, notes = laggard.steps(laggard.simulate("ring", iterations=0))
    assert rows == [] and "no messages or collectives" in notes


def test_random_damage_never_crashes_or_hangs(laggard):
    trace = laggard.simulate("halo", iterations=3, per_node=2, functions=1)
    chance, refused = random.Random(1), 0
    for _ in range(int(os.environ.get("DAMAGE_ROUNDS", 100))):
        file = trace.parent / chance.choice([*FILES, "traces/2.evt", "traces.otf2"])
        whole = file.read_bytes()
        damaged = bytearray(whole)
        for _ in range(chance.choice([1, 1, 4])):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 255, chance.randrange(256)])
        file.write_bytes(damaged)
        flag = chance.choice(["--csv", "--correct-clocks", "--leap-merge", "--caller-merge"])
        command = [laggard.command, "steps", trace, flag]
        result = subprocess.run(command, capture_output=True, timeout=100, check=False)
        assert result.returncode in [0, 1], result.stderr
        if result.returncode:
            assert result.stderr.startswith(b"laggard: cannot read")
            assert result.stderr.count(b"\n") == 1
            refused += 1
        file.write_bytes(whole)
    assert refused > 10
