"""A program behaves under `laggard run` as it does alone, on whichever runtime it ends up."""

import shutil

import pytest

from conftest import require
from harness import line_of


@pytest.fixture
def gcc(laggard, libomp):
    """With GCC, on each libomp."""
    laggard.environment["LD_LIBRARY_PATH"] = str(libomp)
    return laggard


def habits(laggard, *flags):
    return laggard.build("habits.c", "-fopenmp", *flags)


def hidden(program):
    """The command that starts a program where `laggard run` cannot see it."""
    return ["sh", "-c", f'exec {program} "$@"', "sh"]


def test_workers_get_the_stack_that_the_limit_allows(gcc):
    assert gcc.run("sh", "-c", f"ulimit -s 200000 && {habits(gcc)} deep").stdout == "2\n"
    assert gcc.report()["run"]["threads"] == 2


@pytest.mark.parametrize("variables", [{}, {"OMP_SCHEDULE": "guided,3"}])
def test_each_compilers_program_keeps_its_default_schedule(gcc, variables):
    require(shutil.which("clang"), "clang")
    script = f"{habits(gcc)} schedule"
    gcc.compiler = "clang"
    script += f"; {habits(gcc)} schedule"
    alone = gcc.execute("sh", "-c", script, **variables).stdout
    assert gcc.run("sh", "-c", script, **variables).stdout == alone
    assert gcc.report()["run"]["processes"] == 2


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


def test_the_process_ends_with_its_last_thread(gcc):
    assert gcc.run(habits(gcc), "main_leaves").stdout == "last\nfarewell\n"
    report = gcc.report()
    assert report["complete"] and report["waiting"]["slices"] == 2


def test_it_ends_so_even_when_nothing_can_be_written(gcc):
    script = f"LAGGARD_OUTPUT=/dev/null/run {habits(gcc)} main_leaves"
    assert gcc.run("sh", "-c", script).stdout == "last\nfarewell\n"


def test_the_program_is_known_after_its_main_thread_has_left(gcc):
    gcc.run(habits(gcc), "main_leaves_first")
    assert f"team {line_of('habits.c', 'team')}" in gcc.regions()
    assert gcc.report()["run"]["command"].endswith("habits main_leaves_first")


@pytest.mark.parametrize("wrap", [lambda program: [program], hidden])
def test_a_call_that_libomp_would_misread_stays_on_libgomp(gcc, wrap):
    require(shutil.which("gfortran"), "gfortran")
    result = gcc.run(*wrap(gcc.build("places.f90", "-fopenmp")), OMP_PLACES="threads")
    assert result.stdout == "1\n" and result.stderr.count("needs omp_get_place_num_procs_") == 1
    assert "Clang" not in result.stderr


def test_a_script_that_turns_recording_off_gets_libgomp(laggard):
    program = habits(laggard)
    script = f"LAGGARD=0 {program} schedule; OMP_TOOL=disabled {program} schedule"
    assert laggard.run("sh", "-c", script).stdout == "2 1 unset\n" * 2


@pytest.mark.parametrize("scenario", ["pause_hard", "pause_soft"])
def test_a_hard_pause_gets_a_warning(openmp, scenario):
    openmp.run(habits(openmp), scenario)
    assert ("hard pause" in openmp.text()) == (scenario == "pause_hard")


def test_a_host_without_libomp_gets_a_copy(laggard, libomp):
    own = shutil.copy(libomp / "libomp.so.5", laggard.directory)
    script = f"rm {own} && {habits(laggard)} team"
    laggard.cli("run", "-o", laggard.output, "--libomp", own, "sh", "-c", script)
    assert any(row["path"].endswith("spare/libomp.so.5") for row in laggard.table("modules"))
    assert not list(laggard.output.glob(".laggard-*"))


def test_silence_is_not_blamed_on_the_program(laggard):
    program = habits(laggard)
    assert "`env -i` clears" in laggard.run("env", "-i", program, "team").stderr
    limited = laggard.run("sh", "-c", 'ulimit -f 2 && exec "$0" team', program).stderr
    assert "nothing was recorded: the program could not write" in limited
    assert "--keep-libgomp leaves" in laggard.cli("run", "--keep-libgomp", program, "team").stderr
