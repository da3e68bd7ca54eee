"""The pages of `laggard report --html`: their data, and browsers to open them."""

import base64
import contextlib
import gzip
import json
import re
import shutil

from playwright.sync_api import sync_playwright

from harness import rewrite

BROWSERS = ["chromium", "firefox-esr"]
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


def write(laggard, *flags):
    path = laggard.directory / "report.html"
    laggard.cli("report", laggard.output, "--html", path, *flags)
    return path


def data(path):
    packed = re.search(r'id="data">([^<]*)', path.read_text())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def imported(laggard, pattern, **settings):
    """Makes a simulated job the test's run."""
    shutil.rmtree(laggard.output, ignore_errors=True)
    laggard.cli("import", laggard.simulate(pattern, **settings), "-o", laggard.output)


def plant_two_nodes(run):
    """Thread N ran on CPU N of node N, and every page is on node 0. Remote loads are slower."""
    parts = [
        {"kind": "node", "index": 0, "cpus": "0", "distances": [10, 20]},
        {"kind": "node", "index": 1, "cpus": "1", "distances": [20, 10]},
    ]
    rewrite(run / "topology", lambda _: parts.pop() if parts else {"kind": "l1"})
    rewrite(run / "locality", lambda it: {"cpu_node": it["thread"], "page_node": 0})

    def place(sample):
        thread = sample["thread"]
        latency = 100 + 200 * thread + sample["time_ns"] % 50
        return {"cpu": thread, "cpu_node": thread, "page_node": 0, "latency_cycles": latency}

    rewrite(run / "address_samples", place)


@contextlib.contextmanager
def launched(name):
    """One of `BROWSERS`."""
    with sync_playwright() as playwright:
        path = shutil.which(name)
        if name == "chromium":
            yield playwright.chromium.launch(executable_path=path, args=QUIET)
        else:
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")


@contextlib.contextmanager
def opened(browser, path, scheme="light", width=1440):
    """Fails if the page has logged anything, thrown, or asked for any address but its own."""
    context = browser.new_context(
        viewport={"width": width, "height": 900}, color_scheme=scheme, offline=True
    )
    page, faults = context.new_page(), []

    def asked(request):
        if request.url.partition("#")[0] != path.as_uri() and not request.url.startswith(
            ("data:", "blob:")
        ):
            faults.append(request.url)

    page.on("request", asked)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    try:
        page.goto(path.as_uri())
        page.wait_for_selector("main")
        yield page
    finally:
        context.close()
        assert not faults


def settle(page):
    """Waits for what is drawn in the next frame."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def tour(page):
    """Brings every view and chart into sight, since they are drawn only then."""
    for section in page.locator("section").all():
        section.scroll_into_view_if_needed()
        settle(page)
    for chart in page.locator(".chart").all():
        chart.scroll_into_view_if_needed()
        chart.locator("svg").first.wait_for()


def shown(page, axis):
    """The range of a timeline."""
    settle(page)
    return [float(it) for it in page.locator(f"#{axis}").get_attribute("data-range").split()]


def show_worst(page):
    page.get_by_role("button", name="Show its worst delay").first.click()
    return page.locator("#inspector")
