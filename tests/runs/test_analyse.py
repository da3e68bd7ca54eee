"""`laggard analyse`: its tables, and when other commands take them or make them again."""

import os
import shutil

import pytest

import pages
import stored
from harness import MS, rewrite

# A wait begins one simulated call after the delay does.
WAIT = 5 * MS - 100
RING = {"ranks": 8, "iterations": 20, "work": MS, "late": 3, "when": 4, "delay": 5 * MS}


def derived(run):
    return stored.tables(run, derived=True)


def written(run):
    return {it: it.stat().st_mtime_ns for it in run.glob("*/analysis.arrow")}


@pytest.fixture
def ring(laggard):
    pages.imported(laggard, "ring", **RING)
    return laggard.output


def test_every_wait_has_its_partner_and_the_planted_origin(laggard, ring):
    assert laggard.cli("analyse", ring).stdout.startswith("Stored in")
    tables = derived(ring)
    assert set(tables) == {"labels", "clocks", "waits", "rank_origins"}
    (origin,) = tables["rank_origins"]
    assert (origin["rank"], origin["delay_ns"], origin["wait_ns"]) == (3, 5 * MS, 7 * WAIT)
    blamed = [it for it in tables["waits"] if it["origin"] is not None]
    waits = [(it["rank"], it["partner"], it["origin"], it["charged_ns"]) for it in blamed]
    assert waits == [(it, (it - 1) % 8, origin["origin"], WAIT) for it in range(8) if it != 3]
    assert {it["origin_start_ns"] for it in blamed} == {origin["worst_start_ns"]}
    assert laggard.report()["origins"][0]["worst"]["at_ns"] == origin["worst_start_ns"]


def test_a_long_delay_is_found_on_a_grid_of_two_among_much_jitter(laggard):
    planted = {"jitter": 2500, "late": 1, "when": 2, "delay": 25 * MS}
    pages.imported(laggard, "halo", ranks=2, iterations=150_000, work=60_000, **planted)
    (origin,) = laggard.report()["origins"]
    assert (origin["rank"], origin["count"], origin["pattern"]) == (1, 1, "sporadic")


def test_a_balanced_job_has_no_origin(laggard):
    pages.imported(laggard, "tree", ranks=8)
    laggard.cli("analyse", laggard.output)
    tables = derived(laggard.output)
    assert {it["origin"] for it in tables["waits"]} == {None} and tables["rank_origins"] == []


@pytest.mark.parametrize("name", ["ranks", "ranks-killed", "ranks-packed", "threads"])
def test_a_report_stores_what_the_next_one_takes(laggard, name):
    run = stored.restore(laggard, name)
    first, files = (laggard.report("--all"), laggard.text("--all")), written(run)
    assert files and (laggard.report("--all"), laggard.text("--all")) == first
    assert laggard.cli("analyse", run).stdout.startswith("Up to date") and written(run) == files


def test_the_tables_are_the_same_for_any_number_of_threads(laggard):
    pages.imported(laggard, "halo", ranks=64, iterations=100, jitter=3000, late=9, delay=9000)
    for threads in [1, 2, 7]:
        laggard.cli("analyse", laggard.output, "-o", threads, RAYON_NUM_THREADS=threads)
    one, *others = (derived(laggard.directory / it) for it in "127")
    assert len(one["waits"]) > 6400 and others == [one, one]
    assert not written(laggard.output)


def test_a_run_that_has_changed_is_analysed_again(laggard, ring):
    assert laggard.report()["origins"][0]["rank"] == 3
    rewrite(ring / "communications", lambda _: {"duration_ns": 1})
    assert laggard.report()["origins"] == derived(ring)["rank_origins"] == []


@pytest.mark.parametrize("harm", ["remove", "cut", "flip"])
@pytest.mark.parametrize(
    "name", ["waits/analysis.arrow", "rank_origins/analysis.arrow", ".analysis"]
)
def test_a_damaged_analysis_is_made_again(laggard, ring, name, harm):
    report, tables, path = laggard.report(), derived(ring), ring / name
    data = path.read_bytes()
    middle = len(data) // 2
    path.unlink()
    if harm != "remove":
        rest = bytes([data[middle] ^ 1]) + data[middle + 1 :] if harm == "flip" else b""
        path.write_bytes(data[:middle] + rest)
    assert laggard.report() == report and derived(ring) == tables


def test_a_read_only_run_gives_the_same_report_and_page(laggard, ring):
    def read_only(*words, status=0):
        script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
        unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, ring]
        return laggard.execute(*unshare, laggard.command, *words, status=status)

    text = read_only("report", ring).stdout
    read_only("report", ring, "--html", "first.html")
    assert "cannot store the analysis in" in read_only("analyse", ring, status=1).stderr
    assert not written(ring) and text == laggard.cli("report", ring).stdout
    assert pages.data(laggard.directory / "first.html") == pages.data(pages.write(laggard))
    assert read_only("analyse", ring).stdout.startswith("Up to date")


def test_a_link_in_a_run_steers_nothing_elsewhere(laggard, ring):
    (laggard.directory / "elsewhere").mkdir()
    (ring / "waits").symlink_to(laggard.directory / "elsewhere")
    assert laggard.report()["origins"][0]["rank"] == 3
    assert "symbolic link" in laggard.cli("analyse", ring, status=1).stderr
    assert not os.listdir(laggard.directory / "elsewhere")


@pytest.mark.parametrize("hosts", [{"per_node": 4, "skew_node": 1}, {"skew_rank": 6}])
def test_clocks_that_disagree_are_found_and_stored(laggard, hosts):
    pages.imported(laggard, "halo", **RING, **hosts, offset=20 * MS)
    steps, report = laggard.steps(laggard.output), laggard.report()
    assert [it["rank"] for it in report["origins"]] == [3]
    offsets = [round(it["offset_ns"] / MS) for it in derived(laggard.output)["clocks"]]
    assert offsets[6] - offsets[0] == 20 and offsets[1] == offsets[0]
    assert laggard.steps(laggard.output) == steps and laggard.report() == report


def test_python_asks_for_what_is_missing_and_joins_its_names(laggard, ring, package):
    query = "select distinct name, origin_rank from waits where origin is not null"
    assert package.open(ring).sql(query).fetchall() == [("MPI_Recv", 3)]
    assert laggard.cli("analyse", ring).stdout.startswith("Up to date")


def test_python_needs_no_command_for_a_run_that_was_analysed(laggard, ring, package, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(package.RunError, match="has not been analysed"):
        package.open(ring).arrow("profile")
    laggard.cli("analyse", ring)
    assert "MPI_Recv" in package.open(ring).arrow("profile")["name"].to_pylist()
