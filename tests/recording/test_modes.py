"""Which mode a run gets, and the budget of `auto`."""

import pytest


def stored(laggard):
    settings = {row["name"]: row["value"] for row in laggard.table("settings")}
    return settings["LAGGARD"], settings.get("LAGGARD_BUDGET")


@pytest.mark.parametrize(
    ("flags", "variables", "expected"),
    [
        ([], {}, ("auto", "2%")),
        ([], {"LAGGARD": "off", "LAGGARD_BUDGET": "0.5%"}, ("auto", "0.5%")),
        (["--budget", "7%"], {"LAGGARD_BUDGET": "lots"}, ("auto", "7%")),
        (["--mode", "auto"], {"LAGGARD": "summary"}, ("auto", "2%")),
        ([], {"LAGGARD": "1"}, ("trace", None)),
    ],
)
def test_run_is_auto_unless_told_otherwise(laggard, flags, variables, expected):
    program = laggard.build("teams.c", "-fopenmp")
    result = laggard.cli("run", "-o", laggard.output, *flags, "--", program, "alone", **variables)
    assert stored(laggard) == expected and "LAGGARD_BUDGET" not in result.stderr
    assert (laggard.output / "spans").exists()


@pytest.mark.parametrize(
    ("flags", "variables", "advice"),
    [
        (["--budget", "0.5"], {}, "percent sign"),
        (["--budget", "0%"], {}, "such as 2%"),
        (["--budget", "2%", "--mode", "summary"], {}, "--mode asks for summary"),
        (["--budget", "2%"], {"LAGGARD": "1"}, "LAGGARD asks for trace"),
    ],
)
def test_a_budget_that_cannot_apply_is_a_wrong_call(laggard, flags, variables, advice):
    assert advice in laggard.cli("run", *flags, "--", "true", status=2, **variables).stderr


def test_the_variable_gets_a_warning_in_another_mode(laggard):
    program = laggard.build("teams.c", "-fopenmp")
    laggard.run(program, "alone", LAGGARD="trace", LAGGARD_BUDGET="5%")
    assert stored(laggard) == ("trace", None)
    assert any("only with LAGGARD=auto" in row["text"] for row in laggard.table("warnings"))
