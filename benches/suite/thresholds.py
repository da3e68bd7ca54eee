"""Whether known answers stand when each threshold of blame is halved, and doubled."""

import json
import os
import re
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path

from measure import needs
from measure.bench import ROOT, Bench
from measure.command import Command, Failed, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator

NEEDS = [*needs.OTF2, *needs.programs("cargo"), needs.given("REFERENCE_DATA")]
THRESHOLDS = ROOT / "analysis/blame/src/thresholds.rs"
# The level and rank of the first origin, and for a thread its number; or nothing, for a control.
Answer = tuple[str | int, ...]
REFERENCES = {"example-delay": 1, "run-ring-4": 1, "run-halo-4": 1, "eztrace-ring-4": 1}
REFERENCES |= {"synth-ring-8": 3, "synth-halo-16": 5, "synth-tree-16": 1, "synth-tree-fn-16": 1}
STORED: dict[str, Answer] = {
    "threads": ("thread", 0, 1),
    "tasks": ("task", 0),
    "ranks": ("rank", 1),
}
JOB = {"ranks": 16, "iterations": 100, "work": 100_000, "jitter": 1000}
PLANTED = {"once": {"when": 50, "delay": 5_000_000}, "lasting": {"when": -1, "delay": 50_000}}


def known_runs(bench: Bench, directory: Path) -> dict[Path, Answer]:
    runs: dict[Path, Answer] = {}
    for name, rank in REFERENCES.items():
        trace = Path(os.environ["REFERENCE_DATA"]) / "traces" / name / "traces.otf2"
        bench.cli("import", trace, "-o", directory / name)
        runs[directory / name] = ("rank", rank)
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extraction_filter = lambda member, path: member
        archive.extractall(directory)
    runs |= {directory / name: answer for name, answer in STORED.items()}
    simulator = Simulator(bench)
    for pattern in ["ring", "halo", "tree", "master", "pipeline"]:
        for name, delay in [*PLANTED.items(), ("control", {})]:
            (place := directory / f"{pattern}-{name}").mkdir()
            run = simulator.run(place, pattern, **JOB, **delay, late=5 if delay else -1)
            runs[run] = ("rank", 5) if delay else ()
    return runs


def answer(bench: Bench, laggard: Path, run: Path, change: str) -> Answer:
    (run / ".analysis").unlink(missing_ok=True)
    # The rules for threads and tasks are applied again only in a replay.
    replay = ["--replay"] if run.name in STORED else []
    command = Command([laggard, "report", run, "--json", *replay]).setting(LAGGARD_VARY=change)
    for origin in json.loads(bench.run(command).printed)["origins"]:
        thread = [origin["thread"]] if origin["level"] == "thread" else []
        return (origin["level"], origin["rank"], *thread)
    return ()


def tables(bench: Bench) -> Iterator[Table]:
    names = re.findall(r"^    ([A-Z_]+): \w+ = ", THRESHOLDS.read_text(), re.MULTILINE)
    packages = ["--no-default-features", "-p", "laggard-cli", "-p", "laggard-blame"]
    with scratch() as directory:
        built = bench.cargo(*packages, "--features", "laggard-blame/vary")
        laggard = Path(shutil.copy(built / "laggard", directory))
        runs = known_runs(bench, directory)

        def wrong(change: str) -> list[str]:
            found = [it for it in runs if answer(bench, laggard, it, change) != runs[it]]
            return [str(it.relative_to(directory).parts[0]) for it in found]

        if unchanged := wrong(""):
            raise Failed(f"with no change, these have the wrong answer: {', '.join(unchanged)}")
        changes = {name + by: wrong(name + by) for name in names for by in ["/2", "*2"]}
    lost = "; ".join(f"`{it}`: {', '.join(runs)}" for it, runs in changes.items() if runs)
    row: list[Cell] = [str(len(names)), str(len(runs)), lost or "None"]
    title = "Each threshold halved and doubled in turn"
    yield Table(title, ["Thresholds", "Runs with a known answer", "Answers lost"], [row], 1)
