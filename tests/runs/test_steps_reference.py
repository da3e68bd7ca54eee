"""`laggard steps` against Ravel's answers, for the traces under REFERENCE_DATA."""

import csv
import os
from pathlib import Path

import pytest

TRACES = Path(os.environ.get("REFERENCE_DATA", "/nonexistent")) / "traces"
NAMES = sorted(path.parent.name for path in TRACES.glob("*/traces.otf2"))
NO_DATA = pytest.param("", marks=pytest.mark.skip(reason="REFERENCE_DATA is not set"))
EXACT = ["rank", "function", "kind", "messages", "phase", "step"]


def assert_same(output, answers):
    ours = list(csv.DictReader(output.splitlines()))
    theirs = list(csv.DictReader(answers.read_text().splitlines()))
    for line, (row, answer) in enumerate(zip(ours, theirs, strict=True), 2):
        assert list(row) == list(answer)
        # Ravel converts times through floating point.
        slack = {key: 1 if key in ["enter", "exit"] else 2 for key in row if key not in EXACT}
        wrong = [key for key in EXACT if row[key] != answer[key]]
        wrong += [key for key in slack if abs(int(row[key]) - int(answer[key])) > slack[key]]
        assert not wrong, (line, [(key, row[key], answer[key]) for key in wrong])


@pytest.mark.parametrize("caller_merge", [False, True])
@pytest.mark.parametrize("name", NAMES or [NO_DATA])
def test_every_row_is_ravels(laggard, name, caller_merge):
    folder = TRACES / name
    flags = ["--caller-merge"] if caller_merge else []
    files = ["model-aligned", "expected"] if caller_merge else ["expected-no-caller-merge"]
    answers = next(path for file in files if (path := folder / f"{file}.csv").exists())
    result = laggard.cli("steps", folder / "traces.otf2", "--csv", *flags)
    assert_same(result.stdout, answers)
    assert result.stderr == ""


@pytest.mark.parametrize("name", [name for name in NAMES if "random" not in name] or [NO_DATA])
def test_the_leap_merge_is_ravels(laggard, name):
    """It has its own file only where it changes something. On random traffic Ravel's is faulty."""
    folder = TRACES / name
    files = ["expected-leap-merge.csv", "expected-no-caller-merge.csv"]
    answers = next(path for file in files if (path := folder / file).exists())
    assert_same(laggard.cli("steps", folder / "traces.otf2", "--leap-merge").stdout, answers)


@pytest.mark.parametrize("name", ["eztrace-ring-4"] if NAMES else [NO_DATA])
def test_eztraces_own_archive_reads_like_its_relabelled_copy(laggard, name):
    result = laggard.cli("steps", TRACES / name / "raw/eztrace_log.otf2", "--csv")
    assert_same(result.stdout, TRACES / name / "expected-no-caller-merge.csv")


@pytest.mark.parametrize("name", [*NAMES, "eztrace-ring-4/raw"] if NAMES else [NO_DATA])
def test_an_imported_run_has_the_steps_of_its_trace(laggard, name):
    (trace,) = (TRACES / name).glob("*.otf2")
    laggard.cli("import", trace, "-o", laggard.output)
    for flag in ["--exact", "--caller-merge", "--leap-merge", "--correct-clocks"]:
        assert laggard.steps(laggard.output, flag) == laggard.steps(trace, flag)


PLANTED = {
    "example-delay": (1, 50),
    "synth-ring-8": (3, 5000),
    "synth-ring-main-8": (3, 5000),
    "synth-halo-16": (5, 5000),
    "synth-tree-16": (1, 5000),
    "synth-tree-fn-16": (1, 5000),
    "run-ring-4": (1, 200_000_000),
    "run-halo-4": (1, 200_000_000),
}


@pytest.mark.parametrize("name", PLANTED if NAMES else [NO_DATA])
def test_the_planted_rank_is_the_first_origin(laggard, name):
    laggard.cli("import", TRACES / name / "traces.otf2", "-o", laggard.output)
    first, (rank, delay_ns) = laggard.report()["origins"][0], PLANTED[name]
    assert (first["rank"], first["delay_ns"]) == (rank, pytest.approx(delay_ns, rel=0.02))
