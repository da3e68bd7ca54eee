"""The installed man page and completions."""

import re
import shutil

from conftest import require


def commands(laggard):
    return set(re.findall(r"^  (\w+)  ", laggard.cli("--help").stdout, re.MULTILINE)) - {"help"}


def test_the_man_page_has_every_command_option_and_variable(laggard):
    require(shutil.which("groff"), "groff")
    page = laggard.prefix / "share/man/man1/laggard.1"
    shown = laggard.execute("groff", "-man", "-Tascii", "-P-cbou", "-ww", "-rLL=400n", page)
    assert not shown.stderr and len(commands(laggard)) > 10
    for command in commands(laggard):
        assert f"laggard {command}" in shown.stdout
        for option in re.findall(r"--[a-z-]+", laggard.cli(command, "--help").stdout):
            assert option in shown.stdout or option == "--help"
    assert "LAGGARD_ON_FULL (default: drop)" in shown.stdout
    assert not re.search(r"decode-otf2|await-ranks|\.md", shown.stdout)


def test_bash_completes_commands_options_and_values(laggard):
    def offered(*words):
        script = (
            'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
            ' _laggard laggard "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        )
        file = laggard.prefix / "share/bash-completion/completions/laggard"
        return set(laggard.execute("bash", "-c", script, file, "laggard", *words).stdout.split())

    assert commands(laggard) == {it for it in offered("") if it[0] != "-"} - {"help"}
    assert offered("compare", "--th") == {"--threshold"}
    assert offered("run", "--mode", "") == {"trace", "summary", "triggered"}
    assert "#compdef laggard" in (laggard.prefix / "share/zsh/site-functions/_laggard").read_text()
