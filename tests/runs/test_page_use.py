"""Finding the way in the page: its address, its ledger, and its layout at any width."""

import re
import shutil

import pytest
from playwright.sync_api import expect

import pages
import powercap
from conftest import require
from darshan_logs import Log, Use
from harness import MS, rewrite
from pages import show_worst, shown
from test_memory import TIMER, memory_check
from test_top import all_stuck, follow, hanging
from test_triggered import CALM

pytestmark = pytest.mark.full
open_mpi = pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
expect.set_options(timeout=10_000)
LABELS = ".lanes:has(#time) .labels > *"


@pytest.fixture
def ring(laggard):
    pages.imported(laggard, "ring", ranks=64, iterations=30, work=MS, late=37, when=9, delay=5 * MS)
    return pages.write(laggard)


@pytest.fixture
def numa(laggard):
    require(memory_check(laggard)["ok"], "permission for perf events")
    program = laggard.build("memory.c", "-fopenmp", linked=True)
    laggard.cli("run", "--memory", "-o", laggard.output, "--", program, "serial", **TIMER)
    pages.plant_two_nodes(laggard.output)
    return pages.write(laggard)


def state(page):
    ranges = [round(it) for axis in ["logical", "time"] for it in shown(page, axis)]
    return page.locator("#inspector").inner_text(), page.locator(LABELS).all_inner_texts(), ranges


def is_whole_in_window(page, locator):
    box, window = locator.bounding_box(), page.viewport_size
    across = box["x"] >= 0 and box["x"] + box["width"] <= window["width"] + 1
    return across and box["y"] >= 0 and box["y"] + box["height"] <= window["height"] + 1


def test_the_address_holds_the_event_and_the_zoom(ring, browser):
    with pages.opened(browser, ring) as page:
        at_first = state(page)
        inspector = show_worst(page)
        page.get_by_role("button", name="Zoom in").click()
        page.locator(LABELS).and_(page.locator("button")).first.click()
        page.wait_for_function("() => location.hash.includes('open=')")
        chosen, address = state(page), page.url
        assert "Rank 37 took" in chosen[0]

        page.reload()
        expect(inspector).to_be_in_viewport()
        assert state(page) == chosen
        page.evaluate("history.back()")
        expect(inspector).to_contain_text("Follow a delay")
        expect(page.locator("#ledger")).to_be_in_viewport()
        assert state(page) == at_first
        page.evaluate("history.forward()")
        expect(inspector).to_contain_text("Rank 37 took")
        page.get_by_role("link", name="Profile").click()
        assert page.url == address.replace("#timelines", "#profile")

        colleague = page.context.new_page()
        colleague.goto(address)
        colleague.wait_for_selector("main")
        assert state(colleague) == chosen


def test_the_address_holds_the_timeline_and_may_be_nonsense(laggard, browser):
    laggard.run(laggard.build("tasks.c", "-fopenmp"), "diamond", OMP_NUM_THREADS=2)
    with pages.opened(browser, pages.write(laggard)) as page:
        menu = page.get_by_label("Whose timelines")
        menu.select_option("Threads")
        page.wait_for_function("() => location.hash.includes('scene=1')")
        page.reload()
        expect(menu).to_have_value("Threads")
        page.evaluate("location.hash = 'none?scene=9&event=1e9&time=x,&logical=5,1&object=no'")
        expect(menu).to_have_value("Tasks")
        expect(page.locator("#inspector")).to_contain_text("Follow a delay")


def test_the_ledger_leads_to_a_delay_and_its_functions_beside_the_peers(laggard, browser):
    laggard.run(laggard.build("losses.c", "-fopenmp"), "extra_function", OMP_NUM_THREADS=2)
    # The browser's other tests may have taken its CPU.
    rewrite(laggard.output / "origins", lambda it: {"worked_ns": it["delay_ns"], "preempted_ns": 0})
    report = laggard.report()
    with pages.opened(browser, pages.write(laggard)) as page:
        expect(page.locator("#ledger")).to_be_in_viewport()
        whole = page.locator("#ledger .segments").bounding_box()["width"]
        part = page.locator("#ledger [title*=imbalance]").bounding_box()["width"]
        ledger = report["ledger"]
        assert part / whole == pytest.approx(ledger["imbalance_ns"] / ledger["whole_ns"], abs=0.01)

        imbalance = page.locator("#ledger li", has_text="imbalance")
        imbalance.get_by_role(
            "button", name=re.compile(r"Finding \d: Thread 1 was late")
        ).first.click()
        walls = page.locator("#inspector .functions li", has_text="walls")
        expect(walls).to_be_in_viewport()
        expect(walls).to_have_text(re.compile(r"walls\d+ msnone"))
        expect(page.locator("#inspector .functions li").nth(1)).to_be_visible()


@pytest.mark.parametrize("width", [390, 900, 1400])
def test_the_explanation_is_in_view_beside_a_click(ring, browser, width):
    with pages.opened(browser, ring, width=width) as page:
        closed = page.locator(LABELS).and_(page.locator("[aria-expanded=false]"))
        while closed.count():
            closed.first.click()
            pages.settle(page)
        label = page.locator(LABELS, has_text="rank 60")
        label.evaluate("it => it.scrollIntoView({block: 'end'})")
        row, canvas = label.bounding_box(), page.locator("#time").bounding_box()
        place = canvas["x"] + canvas["width"] * 0.8, row["y"] + row["height"] / 2
        page.mouse.move(*place)
        assert is_whole_in_window(page, page.locator(".tip"))
        page.mouse.click(*place)

        inspector = page.locator("#inspector")
        expect(inspector).to_contain_text("Rank 60, step")
        assert is_whole_in_window(page, inspector.locator("h3").first)
        row, words = label.bounding_box(), inspector.bounding_box()
        assert words["x"] > place[0] or words["y"] > row["y"] + row["height"] / 2 > 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_up_and_down_go_by_the_rows_on_the_screen(laggard, browser):
    pages.imported(laggard, "halo", ranks=256, iterations=10, work=MS)
    with pages.opened(browser, pages.write(laggard), width=390) as page:
        pages.settle(page)
        groups = page.locator(LABELS).all_inner_texts()
        ranges = [[*map(int, re.findall(r"\d+", it))] for it in groups]
        assert len(ranges) > 3 and all(len(it) == 2 for it in ranges)
        page.locator("#time").focus()
        for key, group in [("Down", 0), ("Down", 1), ("Down", 2), ("Up", 1), ("Up", 0), ("Up", 0)]:
            page.keyboard.press(f"Arrow{key}")
            rank = int(re.match(r"Rank (\d+)", page.locator("#inspector").inner_text())[1])
            assert ranges[group][0] <= rank <= ranges[group][1]
        expect(page.locator(f"{LABELS} span").first).to_have_css("text-overflow", "ellipsis")


def test_long_names_are_readable_and_their_table_scrolls(laggard, browser):
    directory = "/scratch/projects/a-long-name-of-a-group/and-of-a-campaign/run-0042/output"
    uses = [Use(f"{directory}/{at}.h5", start=10 * at, time=at, size=100) for at in [1, 3, 2]]
    log = Log(uses).write(laggard.directory / "own.darshan")
    laggard.cli("io", "diagnose", log, "--html", "io.html")
    with pages.opened(browser, laggard.directory / "io.html", width=900) as page:
        table = page.locator(".card", has_text="Bottleneck files")
        names = table.locator("td:first-child")
        expect(names).to_have_text([re.compile(f"/{at}.h5") for at in [3, 2, 1]])
        assert names.first.bounding_box()["height"] < 70
        assert table.locator(".scroll").evaluate("it => it.scrollWidth > it.clientWidth")
        assert "`" not in page.locator("main").inner_text()


def test_the_profile_is_filtered_by_a_name_with_spaces_around_it(ring, browser):
    with pages.opened(browser, ring) as page:
        names, box = page.locator("#profile td:first-child"), page.get_by_label("Filter by name")
        box.fill(" MPI_Send ")
        expect(names).to_have_text(["MPI_Send"])
        box.fill("nothing")
        expect(names).to_have_text(["No match"])


@pytest.mark.parametrize("width", [390, 640])
def test_limits_take_what_is_typed_and_a_choice_stays_in_view(numa, browser, width):
    with pages.opened(browser, numa, width=width) as page:
        page.get_by_role("button", name="Show its accesses").first.click()
        limit = page.get_by_label("Index, % of the object, from")
        for number in ["0.5", "12.5"]:
            limit.fill("")
            limit.press_sequentially(number, delay=50)
            expect(limit).to_have_value(number)
        assert limit.evaluate("it => it.scrollWidth <= it.clientWidth")
        assert page.locator("#parallel").bounding_box()["width"] / 6 > 130

        limit.fill("")
        page.get_by_label(re.compile("^Time, .*, from")).fill("1e9")
        chosen = page.locator("#objects [aria-pressed=true]")
        expect(chosen).to_contain_text(re.compile("grid.*none of these samples"))
        page.reload()
        expect(chosen).to_contain_text("grid")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_theme_outlasts_a_reload(ring, browser):
    with pages.opened(browser, ring) as page:
        page.get_by_role("button", name="Light or dark").click()
        page.reload()
        page.wait_for_selector("main")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")


@pytest.mark.parametrize("size", [40_000, 1_000_000])
def test_a_page_that_was_cut_says_so(ring, browser, size):
    ring.write_bytes(ring.read_bytes()[:size])
    with browser.new_page() as page:
        page.goto(ring.as_uri())
        expect(page.locator("#status")).to_contain_text("Was the whole file copied?")


def test_a_serial_programs_writes_lead_to_the_io(laggard, browser):
    words = ["dd", "if=/dev/zero", "of=out", "bs=16", "count=100000"]
    laggard.cli("run", "--io", "-o", laggard.output, "--", *words)
    with pages.opened(browser, pages.write(laggard)) as page:
        first = page.locator(".finding", has_text="I/O took")
        first.get_by_role("button", name="Show the I/O").click()
        expect(page.locator("#io h2")).to_be_in_viewport()
        assert "`" not in page.locator("main").inner_text()


@open_mpi
def test_a_hang_comes_first(mpi, browser):
    with hanging(mpi, "deadlock"):
        follow(mpi, all_stuck)
    with pages.opened(browser, pages.write(mpi)) as page:
        expect(page.locator("#findings .card").first).to_contain_text("ranks were waiting in MPI")


@pytest.mark.parametrize("scenario", ["slow", "powers"])
def test_anomalies_and_energy_are_drawn(laggard, browser, scenario):
    powercap.plant(laggard)
    program = laggard.build("long_run.c", "-fopenmp", linked=True)
    laggard.record(program, scenario, LAGGARD="triggered", LAGGARD_TRIGGERS=CALM)
    with pages.opened(browser, pages.write(laggard)) as page:
        pages.tour(page)
        words = {"slow": re.compile("solve.*took 4"), "powers": re.compile("Energy.*hot")}
        expect(page.locator("main")).to_contain_text(words[scenario])


@open_mpi
def test_several_jobs_and_hosts_are_drawn(mpi, browser):
    job = " ".join(map(str, [*mpi.mpirun(4), mpi.build("mpi_late.c"), "ring"]))
    mpi.run(shutil.which("sh"), "-c", f"{job} && {job}", LAGGARD_METRICS_PERIOD="100ms")
    rewrite(mpi.output / "metrics", lambda it: {"host": f"node{it['process'] % 64}"})
    with pages.opened(browser, pages.write(mpi)) as page:
        pages.tour(page)
        page.get_by_label("Whose timelines").select_option("Ranks of job 2")
        page.get_by_role("button", name="Next worst delay").click()
        expect(page.locator("#inspector")).to_contain_text("Rank 2 took")
