"""The size of `laggard report --html` for ten million events, and how soon it can be used."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, sync_playwright

from measure import needs
from measure.bench import Bench
from measure.command import Failed, scratch
from measure.results import Cell, Table
from measure.simulated import Simulator

NEEDS = [*needs.OTF2, *needs.programs("chromium")]
# An event is a send or a receive of one rank. Each trace has noise and one delay.
RINGS = [
    {"ranks": 64, "iterations": 78_125, "when": 50_000},
    {"ranks": 1024, "iterations": 4883, "when": 3000},
]
PLANTED = {"work": 100_000, "jitter": 20_000, "late": 37, "delay": 500_000_000}
USABLE = """new Promise((done) =>
    new PerformanceObserver((marks) => done(marks.getEntries()[0].startTime))
        .observe({ type: "mark", buffered: true }))"""
CLICK = """async () => {
    const start = performance.now();
    document.querySelector(".finding button").click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


class Seconds(NamedTuple):
    until_usable: float
    to_an_event: float


def open_once(browser: Browser, path: Path) -> Seconds:
    with browser.new_context(viewport={"width": 1440, "height": 900}, offline=True) as context:
        page = context.new_page()
        page.goto(path.as_uri())
        seconds = Seconds(page.evaluate(USABLE) / 1000, page.evaluate(CLICK) / 1000)
        if f"Rank {PLANTED['late']} took" not in page.inner_text("#inspector"):
            raise Failed("the page does not lead to the planted delay")
        return seconds


def tables(bench: Bench) -> Iterator[Table]:
    simulator = Simulator(bench)
    rows: list[list[Cell]] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for ring in RINGS:
            with scratch() as directory:
                run, path = (
                    simulator.run(directory, "ring", **ring, **PLANTED),
                    directory / "page.html",
                )
                writing = bench.cli("report", run, "--html", path)
                turns = bench.interleave({"page": partial(open_once, browser, path)}, 5)
                rows.append(
                    [
                        f"{ring['ranks']:,}",
                        f"{path.stat().st_size / 1e6:.1f} MB",
                        f"{writing.cpu_s:.0f}",
                        turns.of("page", lambda it: it.until_usable).cell(".2f"),
                        turns.of("page", lambda it: it.to_an_event).cell(".2f"),
                    ]
                )
        title = f"In headless Chromium {browser.version.partition('.')[0]}, without a GPU"
    columns = ["Ranks", "Page", "CPU seconds to write", "Seconds until usable"]
    yield Table(title, [*columns, "Seconds from a finding to its event"], rows, len(turns))
