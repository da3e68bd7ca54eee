"""The manual against the product, and the installed man page and completions."""

import re
import shutil
from pathlib import Path

from conftest import require
from harness import MPIRUN

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


def commands(laggard, *within):
    listed = laggard.cli(*within, "-h").stdout.partition("Commands:")[2].partition("Examples:")[0]
    return set(re.findall(r"^  (\w+)  ", listed, re.MULTILINE)) - {"help"}


def options(laggard, *within):
    """For each command, such as `io ingest`, the spellings of each of its options."""
    found = {}
    for name in commands(laggard, *within):
        shown = laggard.cli(*within, name, "-h").stdout
        own = re.findall(r"^  (?:(-\w), |    )(--[a-z-]+)", shown, re.MULTILINE)
        leaf = {" ".join([*within, name]): [set(it) - {""} for it in own]}
        found |= options(laggard, *within, name) if "Commands:" in shown else leaf
    return found


def calls(text):
    """What follows `laggard` in each command line of a page, up to any program that it runs."""
    blocks = FENCED.findall(text)
    lines = [line for sort, block in blocks if sort == "sh" for line in block.splitlines()]
    lines += re.findall(r"^\$ (.*)", text, re.MULTILINE)
    lines += re.findall(r"`([^`]+)`", FENCED.sub("", text).replace("\n", " "))
    for line in lines:
        for call in re.findall(r"(?:^|[;&] |\d )laggard ([a-z][^#;&>]*)", line):
            yield re.split(r" -- | \./", call)[0]


def anchors(text):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}


def test_the_page_of_commands_is_current_and_has_every_option(laggard):
    page = PAGES[ROOT / "docs/reference/commands.md"]
    assert page == laggard.cli("man", "--markdown").stdout, "run `make docs`"
    for command, own in options(laggard).items():
        section = page.partition(f"## `laggard {command}`")[2].partition("\n## ")[0]
        assert set().union(*own) - {"-h", "--help"} <= set(FLAG.findall(section)) and section


def test_the_index_has_every_page_and_the_readme_few_links():
    index = PAGES[ROOT / "docs/README.md"]
    pages = {str(it.relative_to(ROOT / "docs")) for it in PAGES if it.name != "README.md"}
    assert not pages - set(re.findall(r"\]\(([^)]+)\)", index))
    assert PAGES[ROOT / "README.md"].count("](") <= 12


def test_the_readmes_commands_work_as_typed_twice(laggard):
    blocks = FENCED.findall(PAGES[ROOT / "README.md"])
    lines = [it for _, block in blocks for it in block.splitlines() if it.startswith("laggard ")]
    shutil.copy(
        laggard.build(ROOT / "examples/heat.c", "-fopenmp", linked=True), laggard.directory / "app"
    )
    path = f"{laggard.prefix}/bin:{laggard.environment['PATH']}"
    lines = [it for it in lines if "mpirun" not in it]
    for line in 2 * lines:
        laggard.execute("sh", "-c", line, PATH=path, OMP_NUM_THREADS=2)
    assert len(lines) > 6 and len(list(laggard.directory.glob("laggard-app-*"))) > 2


def test_so_does_its_command_for_mpi(mpi):
    (line,) = re.findall(r"^laggard .*mpirun.*", PAGES[ROOT / "README.md"], re.MULTILINE)
    shutil.copy(mpi.build("mpi_exchange.c"), mpi.directory / "app")
    launcher = mpi.directory / "mpirun"
    launcher.write_text(f'#!/bin/sh\nexec {MPIRUN[mpi.mpi]} "$@"\n')
    launcher.chmod(0o755)
    path = f"{mpi.directory}:{mpi.prefix}/bin:{mpi.environment['PATH']}"
    mpi.execute("sh", "-c", line, PATH=path)
    (mpi.output,) = mpi.directory.glob("laggard-app-*")
    assert mpi.report()["mpi"][0]["ranks"] == 2


def test_documented_calls_use_commands_and_options_that_exist(laggard):
    known = {name: set().union(*own) for name, own in options(laggard).items()}
    known |= {"io": set(), "model": set()}  # A group of commands, and a model's first line.
    wrong, count = [], 0
    for path, text in PAGES.items():
        for call in calls(text):
            name = max((it for it in known if f"{call} ".startswith(f"{it} ")), default=None)
            if name is None or not set(FLAG.findall(call)) <= known[name]:
                wrong.append((path.name, call))
            count += 1
    assert not wrong and count > 100


def test_every_variable_is_listed_once_and_no_other_is_named():
    settings = (ROOT / "runtime/config/src/settings/mod.rs").read_text()
    known = re.findall(r'^    "(LAGGARD\w*)",$', settings, re.MULTILINE)
    table = PAGES[ROOT / "docs/reference/variables.md"]
    assert sorted(re.findall(r"^\| `(LAGGARD\w*)` ", table, re.MULTILINE)) == sorted(known) != []
    headers = "".join(it.read_text() for it in ROOT.glob("bindings/c/include/**/*.h*"))
    named = set(re.findall(r"LAGGARD_[A-Z_]+", "".join(PAGES.values())))
    assert not named - {*known, *re.findall(r"LAGGARD_\w+", headers)}


def test_links_and_anchors_resolve_and_no_placeholder_is_left():
    broken = []
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCED.sub("", text)):
            target = (path.parent / file).resolve() if file else path
            if not target.exists() or anchor and anchor not in anchors(target.read_text()):
                broken.append(f"{path.name}: {file}#{anchor}")
        broken += [f"{path.name}: {it}" for it in re.findall(r"@[A-Z]+@", text)]
    assert not broken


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
    assert offered("run", "--mode", "") == {"auto", "trace", "summary", "triggered"}
    assert "#compdef laggard" in (laggard.prefix / "share/zsh/site-functions/_laggard").read_text()
