"""`run`, `report` and `doctor`: what they pass through, and what they say when things go wrong."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import termios

import pytest

from conftest import require
from harness import PROGRAMS, line_of, near, rewrite
from stalls import timing


@pytest.fixture
def teams(laggard):
    return laggard.build("teams.c", "-fopenmp")


def test_the_report_fits_one_screen_and_goes_to_standard_error(laggard, teams):
    result = laggard.run(teams, "three")
    assert result.stdout == "" and result.stderr.lstrip().startswith("Thread ")
    lines = laggard.cli("report", laggard.output).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80


def test_nothing_worth_fixing_is_said_plainly(laggard, teams):
    laggard.run(teams, "even")
    with timing():
        assert laggard.report()["origins"] == [] and laggard.text().startswith(
            "Nothing worth fixing"
        )


def test_the_example_has_the_imbalance_that_it_describes(laggard):
    program = laggard.build(PROGRAMS.parent.parent / "examples/heat.c", "-fopenmp", linked=True)
    plain = laggard.execute(program, OMP_NUM_THREADS=2).stdout
    assert laggard.run(program, OMP_NUM_THREADS=2).stdout == plain
    first = laggard.report()["origins"][0]
    with timing():
        assert (first["thread"], first["region"]) == (1, "solve")


def test_fortran_sites_have_module_and_line(laggard):
    require(shutil.which("gfortran"), "gfortran")
    laggard.run(laggard.build("wave.f90", "-fopenmp"))
    first = laggard.report()["origins"][0]
    with timing():
        assert first["site"] == f"wave::advance {line_of('wave.f90', 'advance')}"


@pytest.mark.parametrize(("script", "status"), [("exit 7", 7), ("kill -KILL $$", -signal.SIGKILL)])
def test_run_exits_as_the_program_did(laggard, script, status):
    assert laggard.run("sh", "-c", f"echo out; {script}", status=status).stdout == "out\n"


def test_run_does_not_obey_the_variables_of_the_programs_allocator(laggard):
    status = laggard.run("cat", "/proc/self/status", MIMALLOC_VERBOSE=1, MIMALLOC_ALLOW_THP=0)
    alone = laggard.execute("grep", "THP_enabled", "/proc/self/status")
    assert "mimalloc" not in status.stderr and alone.stdout in status.stdout


def test_run_passes_a_termination_on_and_still_reports(laggard, teams):
    with laggard.start(laggard.command, "run", teams, "endless") as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM and "incomplete" in process.stderr.read()


def test_a_scripts_programs_share_one_run(laggard, teams):
    laggard.run("sh", "-c", f"cd / && {teams} lasting && {teams} lasting")
    report = laggard.report()
    with timing():
        assert report["run"]["processes"] == 2 and near(report["origins"][0]["delay_ns"], 2 * 400)


def test_a_rerun_overwrites_nothing(laggard, teams):
    laggard.run(teams, "alone")
    before = laggard.report()
    assert f"is in {laggard.output}-2" in laggard.run(teams, "lasting").stderr
    linked = laggard.build("regions.c", linked=True)
    assert f"is in {laggard.output}-3" in laggard.record(linked, "flood").stderr
    assert laggard.report() == before


def test_the_default_directory_is_named_for_the_program(laggard, teams):
    laggard.cli("run", "--mode", "summary", teams, "alone")
    (laggard.output,) = laggard.directory.glob("laggard-teams-*")
    assert laggard.report()["regions"] and not (laggard.output / "spans").exists()


@pytest.mark.parametrize("how", ["run", "record"])
@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"LAGGARD": "sumary"}, "did you mean summary?"),
        ({"LAGGARD_ON_FULL": "wiat"}, "did you mean wait?"),
        ({"LAGGARD_OUTPT": "x"}, "did you mean LAGGARD_OUTPUT?"),
    ],
)
def test_a_bad_setting_gets_one_warning_and_the_program_runs(laggard, how, variables, advice):
    result = getattr(laggard, how)(laggard.build("regions.c", linked=True), "forks", **variables)
    assert " ".join(result.stderr.split()).count(advice) == 1


def test_an_unwritable_directory_does_not_stop_a_linked_program(laggard):
    program = laggard.build("regions.c", linked=True)
    options = {"LAGGARD_OUTPUT": "/dev/null/run", "LAGGARD_ON_FULL": "wait"}
    stderr = laggard.record(program, "flood", 2_000_000, **options).stderr
    assert stderr.startswith("laggard: cannot write to /dev/null/run") and stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--", "./absent"], "cannot run ./absent: there is no such file"),
        (["run", "--", "notes"], "did you mean ./notes?"),
        (["run", "--", "./notes"], "it is not executable"),
        (["doctor", "./absent"], "there is no such file"),
        (["report", "absent"], "absent is not a Laggard run: it does not exist"),
        (["report", "notes"], "it is not a directory"),
        (["report", "."], ". is not a Laggard run"),
    ],
)
def test_a_failure_is_one_line_that_names_the_cause(laggard, arguments, message):
    (laggard.directory / "notes").write_text("text")
    result = laggard.cli(*arguments, status=1)
    assert message in result.stderr and result.stderr.count("\n") == 1 and result.stdout == ""
    assert [path.name for path in laggard.directory.iterdir()] == ["notes"]


@pytest.mark.parametrize("arguments", [[], ["run"], ["run", "--mode", "all", "true"], ["reprot"]])
def test_a_wrong_call_has_status_2(laggard, arguments):
    assert laggard.cli(*arguments, status=2).stderr


def test_a_path_near_a_run_points_to_it(laggard, teams):
    laggard.run(teams, "alone")
    assert "did you mean run?" in laggard.cli("report", "run/spans", status=1).stderr


def test_silence_is_explained(laggard, teams):
    def reason(*command, **variables):
        shutil.rmtree(laggard.output, ignore_errors=True)
        stderr = laggard.run(*command, **variables).stderr
        assert stderr == f"laggard: {laggard.report()['warnings'][0]}\n"
        return stderr

    assert "ran no OpenMP construct" in reason("true")
    assert "OMP_TOOL is disabled" in reason(teams, "alone", OMP_TOOL="disabled")
    assert "linked statically" in reason(laggard.build("teams.c", "-fopenmp", "-static"), "alone")


def test_doctor_finds_planted_gaps_and_no_others(laggard, teams):
    def gaps(*program, **variables):
        checks = json.loads(laggard.cli("doctor", "--json", *program, **variables).stdout)["checks"]
        return {c["name"]: c["detail"] for c in checks if not c["ok"] and c["name"] != "clock"}

    assert gaps(teams) == {}
    assert "-g" in gaps(laggard.build("teams.c", "-fopenmp", "-g0"))["lines"]
    assert "statically" in gaps(laggard.build("teams.c", "-fopenmp", "-static"))["program"]
    planted = gaps(OMP_NUM_THREADS=9999, LAGGARD_OUTPUT="/proc/run", LAGGARD_ONFULL="wait")
    assert planted.keys() == {"cpus", "output", "settings"}


def test_doctor_promises_lines_only_if_it_can_find_them(laggard, teams):
    def lines(program):
        checks = json.loads(laggard.cli("doctor", "--json", program).stdout)["checks"]
        return next(it["ok"] for it in checks if it["name"] == "lines")

    laggard.execute("objcopy", "--only-keep-debug", teams, "teams.debug")
    laggard.execute("objcopy", "--strip-all", "--add-gnu-debuglink=teams.debug", teams, "teams")
    assert lines("./teams")
    (laggard.directory / "teams.debug").unlink()
    assert not lines("./teams")
    (laggard.directory / "helper.c").write_text("int helper(void) { return 1; }")
    laggard.execute("gcc", "-g", "-c", "helper.c")
    assert not lines(laggard.build("teams.c", "-fopenmp", "-g0", laggard.directory / "helper.o"))


@pytest.mark.parametrize("mpi", ["openmpi"], indirect=True)
def test_a_launch_that_fails_is_told_so_and_leaves_its_directory_to_the_next(mpi):
    stderr = mpi.run(*mpi.mpirun(2), "--no-such-option", status=1).stderr
    assert "the command exited with status 1 before" in stderr and "-fopenmp" not in stderr
    assert "nothing was recorded" in mpi.text()
    assert "another job" not in mpi.run(*mpi.mpirun(2), mpi.build("mpi_late.c"), "ring").stderr
    assert mpi.report()["run"]["processes"] == 2 and "nothing was recorded" not in mpi.text()


def test_of_the_runs_that_a_pattern_matches_the_newest_is_read(laggard, teams):
    for scenario in ["alone", "lasting"]:
        laggard.cli("run", teams, scenario)
    (laggard.directory / "laggard-teams-notes.txt").touch()
    for command in ["report --json", "top --once --json", "analyse", "bursts"]:
        script = f"{laggard.command} {command} laggard-teams-*"
        result = laggard.execute("sh", "-c", script)
        assert "the newest run of the 3" in result.stderr
        assert "--json" not in command or f"{teams} lasting" in result.stdout
    run = next(laggard.directory.glob("laggard-teams-*/"))
    assert "absent does not exist" in laggard.cli("report", run, "absent", status=1).stderr


def test_help_leads_with_three_commands_and_lists_each_once(laggard):
    shown = laggard.cli("--help").stdout
    groups, _, examples = shown.partition("Examples:")
    listed = re.findall(r"^  (\w+)  ", groups, re.MULTILINE)
    known = re.findall(r"^\.SS \"?laggard (\w+)", laggard.cli("man").stdout, re.MULTILINE)
    assert listed[:3] == ["run", "report", "compare"] and sorted(listed) == sorted(set(known))
    assert "laggard run" in examples and max(map(len, shown.splitlines())) <= 80


@pytest.mark.parametrize("columns", [60, 80, 160])
def test_text_has_the_terminals_width_and_a_functions_name_is_whole(laggard, columns):
    name = "physics::hydro::Solver<double, 3>::calculate_hourglass_control_for_elements"
    laggard.record(laggard.build("regions.c", linked=True), "flood", 10)
    rewrite(laggard.output / "names", lambda it: {"name": it["name"] and name})
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    command = [laggard.command, "report", laggard.output]
    subprocess.run(command, stdout=theirs, env=laggard.environment, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert "calculate_hourglass_control_for_elements" in shown
    assert name in shown or columns < 160
    assert max(map(len, shown.splitlines())) <= columns
