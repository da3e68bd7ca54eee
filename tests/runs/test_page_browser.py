"""The page in headless browsers. Every test also fails on a console message or a request."""

import itertools
import re

import pytest
from playwright.sync_api import expect

import pages
from conftest import require
from darshan_logs import Log, Use, file_per_rank
from harness import line_of, rewrite
from pages import show_worst, shown
from stalls import timing
from test_memory import TIMER, memory_check
from test_top import all_stuck, follow, hanging

pytestmark = pytest.mark.full
open_mpi = pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
expect.set_options(timeout=10_000)


def length(page, axis):
    first, last = shown(page, axis)
    return last - first


@open_mpi
def test_an_mpi_finding_leads_to_its_event_and_a_wait_back_to_it(mpi, browser):
    mpi.run(*mpi.mpirun(4), mpi.build("mpi_late.c"), "ring")
    site = f"MPI_Send in ring {line_of('mpi_late.c', 'ring')}"
    with pages.opened(browser, pages.write(mpi)) as page:
        expect(page.locator(".finding h3").first).to_have_text(f"Rank 2 was late before {site}.")
        inspector = show_worst(page)
        expect(inspector).to_be_in_viewport()
        expect(inspector).to_contain_text(re.compile(r"Rank 2 took (1[89]|2[0-3])\d ms longer"))
        expect(inspector).to_contain_text(re.compile(r"begins here.*% blocked.*3 ranks"))
        step = int(re.match(r"Rank 2, step (\d+)", inspector.inner_text())[1])

        # Rank 0 waits in the next round's receive, for rank 3, which had waited for rank 2.
        (first, last), box = shown(page, "logical"), page.locator("#logical").bounding_box()
        x = (step + 6.5 - first) / (last - first) * box["width"]
        page.locator("#logical").click(position={"x": x, "y": box["height"] / 10})
        expect(inspector.locator("li")).to_have_text(
            [re.compile("Rank 0 waited .* for rank 3"), re.compile("Rank 3 waited .* for rank 2")]
        )
        expect(inspector).to_contain_text(f"Origin: rank 2, step {step}")
        page.keyboard.press("Enter")
        expect(inspector).to_contain_text("The delay begins here")
        pages.tour(page)
        expect(page.locator("#memory")).to_contain_text("laggard run --memory")
        expect(page.locator("#ranks")).to_contain_text("Load balance")


@pytest.mark.parametrize(("how", "cause"), [("write", "I/O"), ("sleep", "blocked")])
def test_a_threads_delay_has_the_cause_that_its_finding_gives(laggard, browser, how, cause):
    program = laggard.build("slow_writer.c", "-fopenmp", linked=True)
    laggard.cli("run", "--io", "-o", laggard.output, program, how)
    # The worst of them may have been made so by the machine.
    rewrite(laggard.output / "arrivals", lambda _: {"preempted_ns": 0})
    with pages.opened(browser, pages.write(laggard)) as page:
        expect(show_worst(page)).to_contain_text(re.compile(rf"Cause(\d+% unknown; )?\d+% {cause}"))


@pytest.mark.parametrize("mode", ["summary", "triggered"])
def test_without_a_trace_a_delay_has_the_cause_of_its_finding(laggard, browser, mode):
    program = laggard.build("slow_writer.c", "-fopenmp", linked=True)
    laggard.cli("run", "--mode", mode, "-o", laggard.output, program, "sleep")
    with pages.opened(browser, pages.write(laggard)) as page:
        expect(show_worst(page)).to_contain_text(re.compile(r"Over the run\d+% blocked"))


@open_mpi
def test_a_ranks_delay_in_its_writes_is_io(mpi, browser):
    program = mpi.build("mpi_files.c", linked=True)
    mpi.cli("run", "--io", "-o", mpi.output, "--", *mpi.mpirun(3), program, "posix")
    (mpi.directory / "large.1").unlink()
    with pages.opened(browser, pages.write(mpi)) as page:
        expect(show_worst(page)).to_contain_text(re.compile(r"Cause.*\d+% I/O.*Held up"))


def test_the_time_of_dropped_calls_is_not_taken_for_work(laggard, browser):
    pages.imported(laggard, "ring", ranks=4, iterations=12, late=2, when=7, delay=50_000_000)
    calls = [it for it in laggard.table("communications") if it["rank"] == 2]
    before, _ = max(itertools.pairwise(calls), key=lambda it: it[1]["start_ns"] - it[0]["start_ns"])

    def lose(row):
        return {"lost": 1} if (row["rank"], row["start_ns"]) == (2, before["start_ns"]) else {}

    rewrite(laggard.output / "communications", lose)
    with pages.opened(browser, pages.write(laggard)) as page:
        page.get_by_role("button", name="Next worst delay").click()
        expect(page.locator("#inspector")).to_contain_text(
            re.compile("Rank 2.*unknown, since calls were dropped.*No single origin")
        )


def test_a_balanced_job_has_no_finding_and_no_origin(laggard, browser):
    pages.imported(laggard, "halo", ranks=4, work=1_000_000)
    with pages.opened(browser, pages.write(laggard)) as page:
        expect(page.locator(".verdict")).to_contain_text("Nothing worth fixing")
        page.locator("#logical").focus()
        for key in ["ArrowRight", "ArrowRight", "ArrowDown"]:
            page.keyboard.press(key)
            expect(page.locator("#inspector")).to_contain_text("It was on time")


def test_many_ranks_are_grouped_and_both_timelines_move_together(laggard, browser):
    pages.imported(laggard, "halo", ranks=256, iterations=40, late=77, delay=40_000)
    with pages.opened(browser, pages.write(laggard)) as page:
        labels = page.locator(".lanes:has(#logical) .labels > *")
        folded = labels.count()
        assert folded < 12
        labels.and_(page.locator("button")).last.click()
        pages.settle(page)
        assert labels.count() > folded

        steps, time = length(page, "logical"), length(page, "time")
        page.get_by_role("button", name="Zoom in").click()
        assert length(page, "logical") == pytest.approx(steps / 2)
        assert length(page, "time") == pytest.approx(time / 2, rel=0.1)
        before = shown(page, "logical")
        canvas = page.locator("#time")
        ends = {"source_position": {"x": 300, "y": 9}, "target_position": {"x": 200, "y": 9}}
        canvas.drag_to(canvas, **ends)
        assert shown(page, "logical")[0] > before[0]
        page.keyboard.press("0")
        assert length(page, "logical") == steps
        expect(show_worst(page)).to_contain_text("Rank 77 took 40.0 µs longer")


def test_a_wait_among_a_thousand_ranks_is_followed_to_its_origin(laggard, browser):
    planted = {"work": 1_000_000, "jitter": 20_000, "late": 777, "when": -1, "delay": 400_000}
    pages.imported(laggard, "halo", ranks=1024, iterations=60, **planted)
    with pages.opened(browser, pages.write(laggard)) as page:
        inspector = show_worst(page)
        expect(inspector).to_contain_text(re.compile("Rank 777 took .*Held up1,023 ranks"))
        scene = pages.data(pages.write(laggard))["timelines"]["scenes"][0]["events"]
        origin = scene["origin"]
        lanes = enumerate(itertools.accumulate(scene["lane_by"]))
        row = max(
            (at for at, lane in lanes if lane == 779 and origin[at]), key=scene["wait"].__getitem__
        )
        page.evaluate(f"location.hash = 'timelines?wait={row}'")
        expect(inspector).to_contain_text(re.compile("Rank 779 waited .*Origin: rank 777"))


@open_mpi
def test_a_late_thread_of_a_rank_has_one_time_and_one_cause(mpi, browser):
    mpi.run(*mpi.mpirun(4), mpi.build("mpi_late.c", "-fopenmp"), "hybrid")
    first, path = mpi.report()["origins"][0], pages.write(mpi)
    with timing():
        assert (first["level"], first["rank"]) == ("thread", 2)
    anchor = pages.data(path)["timelines"]["anchors"][0]
    assert anchor["time"] == first["worst"]["at_ns"]
    with pages.opened(browser, path) as page:
        page.get_by_role("button", name="Next worst delay").click()
        inspector = page.locator("#inspector")
        expect(inspector).to_contain_text(
            re.compile(r"Rank 2 took.*its thread \d.*run\d+% blocked")
        )
        expect(inspector).not_to_contain_text("Cause")


def test_a_thread_is_reached_by_keyboard_alone_in_either_theme(laggard, browser):
    laggard.run(laggard.build("teams.c", "-fopenmp"), "sporadic")
    with pages.opened(browser, pages.write(laggard), scheme="dark") as page:
        button = page.get_by_role("button", name="Show its worst delay").first
        for _ in range(20):
            page.keyboard.press("Tab")
            if button.evaluate("it => it === document.activeElement"):
                break
        page.keyboard.press("Enter")
        inspector = page.locator("#inspector")
        expect(inspector).to_contain_text(re.compile(r"Thread 2 took .* in relax teams.c"))
        page.keyboard.press("ArrowUp")
        expect(inspector).to_contain_text(re.compile("Thread 1 waited .*Origin: thread 2"))

        theme = page.locator("html").get_attribute("data-theme")
        before = page.locator("#logical").evaluate("it => it.toDataURL()")
        page.get_by_role("button", name="Light or dark").press("Enter")
        pages.settle(page)
        expect(page.locator("html")).not_to_have_attribute("data-theme", theme)
        assert page.locator("#logical").evaluate("it => it.toDataURL()") != before

        page.locator("#profile").get_by_role("button", name="Longest").press("Enter")
        page.locator("#profile").get_by_role("button", name="Count").press("Enter")
        counts = page.locator("#profile td:nth-child(3)").all_inner_texts()
        expected = sorted((it["count"] for it in laggard.report()["regions"]), reverse=True)
        assert [int(it) for it in counts] == expected


def test_the_memory_views_of_a_numa_run_are_brushed_together(laggard, browser):
    require(memory_check(laggard)["ok"], "permission for perf events")
    program = laggard.build("memory.c", "-fopenmp", linked=True)
    laggard.cli("run", "--memory", "-o", laggard.output, "--", program, "serial", **TIMER)
    pages.plant_two_nodes(laggard.output)
    grid = laggard.report()["locality"][0]
    with pages.opened(browser, pages.write(laggard)) as page:
        page.get_by_role("button", name="Show its accesses").first.click()
        chosen, objects = page.locator("#chosen"), page.locator("#objects")
        expect(objects.locator("[aria-pressed=true]")).to_contain_text("grid")
        expect(chosen).to_contain_text(re.compile(f"^{grid['samples']:,} of"))

        # The second half of the array is thread 1's, on the other node.
        page.get_by_label("Index, % of the object, from").fill("51")
        expect(page.locator("#lines button").first).to_contain_text(re.compile("memory.c.*100%"))
        expect(page.get_by_label("by CPUs of node 1")).to_have_count(1)
        page.get_by_label("Index, % of the object, from").fill("")
        page.get_by_label("Index, % of the object, to").fill("49")
        expect(chosen).to_contain_text(" 0% remote")
        expect(page.get_by_label("by CPUs of node 1")).to_have_count(0)
        page.get_by_role("button", name="Clear the choices").click()
        page.get_by_label("node 0's memory by CPUs of node 0").press("Enter")
        expect(objects.locator("button").first).to_contain_text(re.compile("grid.* 0% remote"))
        pages.tour(page)


@open_mpi
def test_a_killed_run_keeps_its_finding(mpi, browser):
    mpi.run(*mpi.mpirun(4), mpi.build("mpi_late.c"), "death", status=137)
    with pages.opened(browser, pages.write(mpi)) as page:
        expect(page.locator(".run").first).to_contain_text("incomplete")
        expect(page.locator(".finding", has_text="Rank 2 was late")).to_have_count(1)
        expect(show_worst(page)).to_contain_text("Rank 2 took")
        expect(page.locator("#recording")).to_contain_text("killed, or still running")
        pages.tour(page)


@open_mpi
def test_a_hanging_job_shows_who_waits(mpi, browser):
    with hanging(mpi, "deadlock"):
        follow(mpi, all_stuck)
        path = pages.write(mpi)
    with pages.opened(browser, path) as page:
        expect(page.locator(".finding").first).to_contain_text("ranks 0-3 wait for one another")
        page.get_by_role("button", name="Show the last moments").click()
        expect(page.locator("#time")).to_be_in_viewport()
        assert shown(page, "time")[1] > 1e9


def test_every_view_of_an_empty_run_says_how_to_fill_it(laggard, browser):
    laggard.output.mkdir()
    (laggard.output / "laggard.job").touch()
    with pages.opened(browser, pages.write(laggard)) as page:
        expect(page.locator(".verdict")).to_have_text("Nothing to compare: nothing was recorded.")
        for section in ["timelines", "load", "memory", "profile", "counters"]:
            expect(page.locator(f"#{section} .empty code")).to_contain_text("laggard ")
        pages.tour(page)


def test_names_stay_text(laggard, browser):
    name = '</script><b id="own">x</b> & <a href="#">@DATA@ $y$</a>'
    program = laggard.build("regions.c", linked=True)
    laggard.run(program, "nesting", LAGGARD_METRICS_PERIOD="50ms")
    rewrite(laggard.output / "names", lambda it: {"name": it["name"] and name})
    rewrite(laggard.output / "processes", lambda _: {"command": name, "host": name})
    rewrite(laggard.output / "metrics", lambda _: {"host": name})
    with pages.opened(browser, pages.write(laggard)) as page:
        pages.tour(page)
        expect(page.locator("h1")).to_have_text(name)
        expect(page.locator("#profile td").first).to_have_text(name)
        page.locator("#load .chart").first.hover()
        expect(page.locator("#own, main a")).to_have_count(0)


def test_tasks_have_their_edges_and_a_finding_leads_to_the_late_one(laggard, browser):
    laggard.run(laggard.build("tasks.c", "-fopenmp"), "diamond", OMP_NUM_THREADS=2)
    path = pages.write(laggard)
    timelines = pages.data(path)["timelines"]
    events = timelines["scenes"][0]["events"]
    sites = [timelines["names"][it].split()[-1] for it in events["site"]]
    ends = zip(itertools.accumulate(events["send_by"]), events["receive"], strict=True)
    top, left, right, bottom = (line_of("tasks.c", it) for it in ["top", "left", "right", "bottom"])
    edges = {(sites[at], sites[at + by]) for at, by in ends}
    assert {it for it in edges if set(it) <= {top, left, right, bottom}} == {
        (top, left),
        (top, right),
        (left, bottom),
        (right, bottom),
    }
    with pages.opened(browser, path) as page:
        expect(page.get_by_label("Whose timelines")).to_have_value("Tasks")
        expect(show_worst(page)).to_contain_text(re.compile(f"A task on .* longer .*{left}"))
        expect(page.locator("#tasks .card").first).to_contain_text(
            re.compile(r"Parallelism1\.[345]")
        )


def test_the_io_timeline_and_the_jobs_that_a_brush_chooses(laggard, browser):
    for job in range(1, 9):
        uses = [Use("/scratch/a", -1, size=100 if job > 5 else 1 << 20, time=job)]
        Log(uses, job=job, command="<b>app").write(laggard.directory / f"logs/{job}.darshan")
    laggard.io("ingest", "logs", "-o", "store")
    uses = [*file_per_rank(32, slow_target=5), Use("/a/<img src=x>", start=14, time=3)]
    log = Log(uses, nprocs=32, job=99).write(laggard.directory / "own.darshan")
    laggard.cli("io", "diagnose", log, "--store", "store", "--html", "io.html")
    with pages.opened(browser, laggard.directory / "io.html") as page:
        pages.tour(page)
        expect(page.locator("#io")).to_contain_text("Storage target 5 was slow")
        expect(page.locator("#io .legendtext")).to_contain_text(["All I/O", "out.5", "<img src=x>"])
        expect(page.locator("#jobs [role=status]")).to_have_text("9 of 9 chosen")
        page.get_by_label("Small, %, from").fill("50")
        names = page.locator("#jobs tbody td:first-child")
        expect(names).to_have_text([f"<b>app, job {job}" for job in (6, 7, 8)])


def test_the_sweeps_of_checkpoint_advice_have_whole_labels(laggard, browser):
    laggard.cli("checkpoint", "--mtbf", "36h", "--cost", "5m", "--html", "advice.html")
    with pages.opened(browser, laggard.directory / "advice.html") as page:
        pages.tour(page)
        ticks = page.get_by_role("img", name="More failures").locator(".xtick")
        expect(ticks).to_have_text(["0.1", "0.2", "0.5", "1", "2", "5", "10", "20", "50"])
