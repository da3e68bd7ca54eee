"""Valgrind finds no error in recording programs."""

import shutil

import pytest

from conftest import require
from harness import PROGRAMS

pytestmark = pytest.mark.full

SOURCES = sorted((PROGRAMS.parent.parent / "examples").rglob("*.c"))
# survivor.c needs MPI, and records nothing.
EXAMPLES = [it for it in SOURCES if "int main(" in it.read_text() and it.name != "survivor.c"]
SHORT = {"heat.c": ["static", 20], "rebalance.c": [40]}


def check(laggard, *command, table="profile", **variables):
    require(shutil.which("valgrind"), "Valgrind")
    options = [
        "--leak-check=full",
        "--show-leak-kinds=definite",
        "--errors-for-leak-kinds=definite",
    ]
    stderr = laggard.record(
        "valgrind", "--error-exitcode=99", *options, *command, **variables
    ).stderr
    assert "ERROR SUMMARY: 0 errors" in stderr and "Warning" not in stderr
    assert laggard.report()["complete"] and laggard.table(table)


@pytest.mark.parametrize("source", EXAMPLES, ids=lambda path: path.name)
def test_the_c_examples(laggard, source):
    laggard.compiler = "clang"
    program = laggard.build(source, "-fopenmp", "-gdwarf-4", "-DSTEPS=2", "-lm", linked=True)
    own = {"table": "policy_trials", "LAGGARD_EXPLORE": 1} if source.name == "policies.c" else {}
    check(laggard, program, *SHORT.get(source.name, []), OMP_NUM_THREADS=2, **own)


@pytest.mark.parametrize(
    "scenario", ["context", "misuse", "names", "forks", "threads", "main_leaves"]
)
def test_the_c_interface(laggard, scenario):
    check(laggard, laggard.build("regions.c", linked=True), scenario, LAGGARD_STAGING="stage")
