"""A program behaves under `laggard run` as it does alone, however its OpenMP runtime lives."""

import shutil

import pytest

from conftest import require
from harness import line_of


def habits(laggard, *flags):
    return laggard.build("habits.c", "-fopenmp", *flags)


def hidden(program):
    """The command that starts a program where `laggard run` cannot see it."""
    return ["sh", "-c", f'exec {program} "$@"', "sh"]


def test_workers_get_the_stack_that_the_limit_allows(laggard):
    assert laggard.run("sh", "-c", f"ulimit -s 200000 && {habits(laggard)} deep").stdout == "2\n"
    assert laggard.report()["run"]["threads"] == 2


@pytest.mark.parametrize("variables", [{}, {"OMP_SCHEDULE": "guided,3"}])
def test_each_compilers_program_keeps_its_default_schedule(laggard, variables):
    require(shutil.which("clang"), "clang")
    script = f"{habits(laggard)} schedule"
    laggard.compiler = "clang"
    script += f"; {habits(laggard)} schedule"
    alone = laggard.execute("sh", "-c", script, **variables).stdout
    assert laggard.run("sh", "-c", script, **variables).stdout == alone
    assert laggard.report()["run"]["processes"] == 2


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_thread_sanitizer_build_is_left_alone(laggard, compiler):
    require(shutil.which(compiler), compiler)
    laggard.compiler = compiler
    program = habits(laggard, "-fsanitize=thread")
    options = {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1" if compiler == "clang" else ""}
    laggard.execute(program, "team", **options)
    assert laggard.run(program, "team", **options).stderr.count("ThreadSanitizer") == 1
    assert "ThreadSanitizer" not in laggard.run(*hidden(program), "team", **options).stderr
    preload = {"LD_PRELOAD": laggard.prefix / "lib/liblaggard.so"}
    assert "runs unrecorded" in laggard.record(program, "team", **options, **preload).stderr


def test_the_process_ends_with_its_last_thread(laggard):
    assert laggard.run(habits(laggard), "main_leaves").stdout == "last\nfarewell\n"
    report = laggard.report()
    assert report["complete"] and report["waiting"]["slices"] == 2


def test_it_ends_so_even_when_nothing_can_be_written(laggard):
    script = f"LAGGARD_OUTPUT=/dev/null/run {habits(laggard)} main_leaves"
    assert laggard.run("sh", "-c", script).stdout == "last\nfarewell\n"


def test_the_program_is_known_after_its_main_thread_has_left(laggard):
    laggard.run(habits(laggard), "main_leaves_first")
    assert f"team {line_of('habits.c', 'team')}" in laggard.regions()
    assert laggard.report()["run"]["command"].endswith("habits main_leaves_first")


def test_a_script_that_turns_recording_off_is_left_alone(laggard):
    program = habits(laggard)
    script = f"LAGGARD=0 {program} schedule; OMP_TOOL=disabled {program} schedule"
    assert laggard.run("sh", "-c", script).stdout == "2 1 unset\n" * 2


@pytest.mark.parametrize("scenario", ["pause_hard", "pause_soft"])
def test_a_hard_pause_of_libomp_gets_a_warning(openmp, scenario):
    openmp.run(habits(openmp), scenario)
    is_cut = scenario == "pause_hard" and openmp.compiler == "clang"
    assert ("hard pause" in openmp.text()) == is_cut
    assert openmp.counts()[f"team {line_of('habits.c', 'team')}"] == (2 if is_cut else 4)


def test_silence_is_not_blamed_on_the_program(laggard):
    program = habits(laggard)
    assert "`env -i` clears" in laggard.run("env", "-i", program, "team").stderr
    limited = laggard.run("sh", "-c", 'ulimit -f 2 && exec "$0" team', program).stderr
    assert "nothing was recorded: the program could not write" in limited
