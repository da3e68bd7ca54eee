"""The size of `laggard report --html` for ten million events, and how soon it can be used.

usage: page.py LAGGARD SIMULATE
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

TURNS = 5
# An event is a send, a receive or a collective of one rank. Each trace has noise and one delay.
TRACES = {
    "Ring, 64 ranks": "ring ranks=64 iterations=78125 when=50000",
    "Ring, 1,024 ranks": "ring ranks=1024 iterations=4883 when=3000",
}
COMMON = "work=100000 jitter=20000 late=37 delay=500000000"
USABLE = """new Promise((done) =>
    new PerformanceObserver((marks) => done(marks.getEntries()[0].startTime))
        .observe({ type: "mark", buffered: true }))"""
CLICK = """async () => {
    const start = performance.now();
    document.querySelector(".finding button").click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
}"""


def open_once(browser: Browser, path: Path) -> tuple[float, float, float]:
    """In seconds: until the timelines are drawn, the tab's CPU time by then, and a click."""
    with browser.new_context(viewport={"width": 1440, "height": 900}, offline=True) as context:
        page = context.new_page()
        tools = context.new_cdp_session(page)
        tools.send("Performance.enable")
        page.goto(path.as_uri())
        usable = page.evaluate(USABLE) / 1000
        metrics = {
            it["name"]: it["value"] for it in tools.send("Performance.getMetrics")["metrics"]
        }
        click = page.evaluate(CLICK) / 1000
        if "Rank 37 took" not in page.inner_text("#inspector"):
            sys.exit("the page does not lead to the planted delay")
        return usable, metrics["ProcessTime"], click


def measure(browser: Browser, name: str, scratch: Path) -> None:
    laggard, simulate = sys.argv[1:]
    trace, run, path = scratch / "trace", scratch / "run", scratch / "page.html"
    subprocess.check_call([simulate, trace, *TRACES[name].split(), *COMMON.split()])
    subprocess.check_call([laggard, "import", trace / "traces.otf2", "-o", run])
    before = sum(os.times()[2:4])
    subprocess.check_call([laggard, "report", run, "--html", path])
    writing = sum(os.times()[2:4]) - before
    turns = [open_once(browser, path) for _ in range(TURNS)]
    usable, cpu, click = (statistics.median(times) for times in zip(*turns, strict=True))
    print(f"{name}: {path.stat().st_size / 1e6:.1f} MB, written in {writing:.0f} CPU s,", end=" ")
    print(f"usable after {usable:.2f} s ({cpu:.2f} CPU s); {click:.2f} s to an event", flush=True)


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for each in TRACES:
        with tempfile.TemporaryDirectory() as directory:
            measure(chromium, each, Path(directory))
