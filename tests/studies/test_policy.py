"""Loops that choose a policy, and `laggard policy`, on loops whose fastest policy is planted."""

import json
import os
import re
import shutil

import pytest

import pages
import stored
from harness import EXAMPLES, PROGRAMS, line_of, rewrite
from stalls import timing


@pytest.fixture
def program(laggard):
    return laggard.build("policies.c", "-fopenmp", linked=True)


def explore(laggard, *command, run="run", **options):
    return laggard.cli("run", "--explore", "-o", run, "--", *command, **options)


def learn(laggard, *arguments):
    return json.loads(laggard.cli("policy", *arguments, "--json").stdout)


def scores(outcome):
    return {(it["features"], it["learner"]): it for it in outcome["models"]}


def sealed(text):
    digest = 0xCBF29CE484222325
    for byte in text.encode():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return f"{text}end {digest:016x}\n"


FOUR = (
    "laggard model 1\nloop four\n" + "".join(f"policy {it}\n" for it in "abcd") + "feature size\n"
)


def test_four_values_get_their_own_policies_in_64_of_64_executions(laggard, program):
    tried = explore(laggard, program, "four", 80)
    assert tried.stdout[::4] == "0123" + "0000111122223333"
    assert "laggard policy run -o MODEL" in tried.stderr and "Nothing was" not in tried.stderr
    trials = laggard.table("policy_trials")
    assert len(trials) == 16 and all(it["count"] == len(it["latest_ns"]) == 5 for it in trials)

    laggard.cli("policy", "run", "--depth", 3, "-o", "model")
    before = set(laggard.directory.iterdir())
    alone = laggard.execute(program, "four", LAGGARD_MODEL="model")
    assert (alone.stdout, alone.stderr) == ("0123" * 16, "")
    assert set(laggard.directory.iterdir()) == before
    assert laggard.cli("run", "--model", "model", program, "four").stdout == "0123" * 16
    assert laggard.execute(program, "four").stdout == "0" * 64

    archive = laggard.build("policies.c", "-fopenmp", laggard.prefix / "lib/liblaggard.a")
    assert laggard.execute(archive, "four", LAGGARD_MODEL="model").stdout == "0123" * 16
    assert laggard.cli("run", "--model", "model", archive, "four").stdout == "0123" * 16


def test_the_callsite_tells_loops_apart_at_sizes_that_were_never_tried(laggard, program):
    explore(laggard, program, "sizes", 10), explore(laggard, program, "sizes", 13, run="new")
    held, tested = learn(laggard, "run"), learn(laggard, "run", "--test", "new", "run")
    for outcome in [held, tested]:
        found = scores(outcome)
        assert len(found) == 6 and all(it["cases"] == 40 for it in found.values())
        with timing():
            # The loops disagree at 7 of 20 sizes. By each crossing, a held-out size may be missed.
            assert found["size", "tree"]["accuracy"] <= 0.85
            assert min(found[it, "tree"]["accuracy"] for it in ["callsite", "mix"]) >= 0.9
            assert [it["accuracy"] for it in outcome["fixed"]] == pytest.approx(
                [0.5, 0.5], abs=0.03
            )
    assert "40 cases of --test left out" in tested["warnings"][0] and not held["warnings"]
    early, late = held["loops"]
    with timing():
        assert (
            640 < early["ranges"][0]["up_to"] < 1280 and 81920 < late["ranges"][0]["up_to"] < 163840
        )

    for learner in ["tree", "forest"]:
        text = laggard.cli("policy", "run", "-o", "model", "--learner", learner).stdout
        assert f"* {learner}, with the callsite" in text and max(map(len, text.splitlines())) <= 80
        assert re.search(r"early +small up to \d+; then large", text)
        out = laggard.execute(program, "sizes", 7, LAGGARD_MODEL="model").stdout
        rows = {size: rest for size, *rest in map(str.split, out.splitlines())}
        assert [rows[it] for it in ["112", "14336", "917504"]] == [[*"00"], [*"10"], [*"11"]]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_instruction_mix_is_decoded_and_outlives_the_program(laggard, compiler):
    laggard.compiler = compiler
    copy = shutil.copy(laggard.build("policies.c", "-fopenmp", linked=True), laggard.directory)
    laggard.record(copy, "sizes", 1e6, LAGGARD_EXPLORE=1, PATH=laggard.prefix / "bin")
    os.remove(copy)
    outcome = learn(laggard, "run")
    divides, counts = (it["mix"] for it in outcome["loops"])
    assert divides["divide"] > 0 and divides["float"] > 0 and divides["atomic"] == 0
    # That loop is in a function which the compiler outlined.
    assert counts["atomic"] > 0 and counts["float"] == 0

    before = stored.tables(laggard.output)
    laggard.cli("export", "run", "--format", "parquet", "-o", "parquet")
    laggard.cli("repair", "run"), laggard.cli("pack", "run")
    assert learn(laggard, "run") == outcome
    assert stored.tables(laggard.output)["policy_trials"] == before["policy_trials"]


def test_forall_chooses_among_policies_and_thread_counts(laggard):
    host = [f"-I{PROGRAMS}/raja", PROGRAMS / "raja/host.cpp", "-ldl"]
    program = laggard.build("raja_choices.cpp", "-fopenmp", "-std=c++11", *host, linked=True)
    laggard.environment["OMP_NUM_THREADS"] = "2"
    explore(laggard, program)
    named, unnamed = learn(laggard, "run", "-o", "model")["loops"]
    assert named["name"] == "fill" and named["loop_type"] == "RangeSegment" and named["mix"]
    assert unnamed["name"] == f"main {line_of('raja_choices.cpp', 'unnamed')}"
    three = "threads<3, omp_parallel_for_exec>"
    assert named["policies"] == ["seq_exec", "omp_parallel_for_exec", three]
    assert laggard.counts()["fill"] == 30
    assert laggard.execute(program, LAGGARD_MODEL="model").stdout == "1 1 2\n3 3 2\n"
    assert laggard.execute(program).stdout == "1 1 2\n1 1 2\n"


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "cannot be read: No such file"),
        (os.mkfifo, "not a regular file"),
        (os.mkdir, "not a regular file"),
        ("", "is not a model"),
        ("laggard model 2\n", "format version 2"),
        (sealed(FOUR + "tree\nleaf 1\n")[:-5], "cut short"),
        (sealed(FOUR + "tree\nleaf 1\n").replace("leaf 1", "leaf 2"), "checksum"),
        (sealed(FOUR + "tree\nleaf 4\n"), "damaged at line 9"),
        (sealed(FOUR + "tree\n" + "split 0 1\n" * 9999), "damaged at line 41"),
        (lambda path: (path.write_text(FOUR), os.truncate(path, 1 << 34)), "larger than 4 MiB"),
        (sealed(FOUR.replace("four", "five") + "tree\nleaf 1\n"), 'does not know loop "four"'),
        (sealed(FOUR.replace("policy d\n", "") + "tree\nleaf 1\n"), "has other policies"),
    ],
    ids=range(12),
)
def test_a_bad_model_gives_the_default_and_one_warning(laggard, program, content, cause):
    path = laggard.directory / "model"
    content(path) if callable(content) else content is None or path.write_text(content)
    result = laggard.execute(program, "four", 8, LAGGARD_MODEL=path)
    (warning,) = result.stderr.splitlines()
    assert result.stdout == "0" * 8 and cause in warning and "first policy" in warning
    assert not laggard.execute(program, "four", 1, LAGGARD_MODEL=path, LAGGARD_QUIET=1).stderr


def test_a_model_that_an_editor_saved_reads_the_same(laggard, program):
    model = sealed(FOUR + "tree\nleaf 3\n")
    for saved in [model.replace("\n", "\r\n"), "\ufeff" + model, model[:-1], model + "\n"]:
        (laggard.directory / "model").write_bytes(saved.encode())
        result = laggard.execute(program, "four", 4, LAGGARD_MODEL="model")
        assert (result.stdout, result.stderr) == ("3333", "")


def test_a_model_warns_once_for_all_loops_and_the_run_keeps_that(laggard, program):
    (laggard.directory / "model").write_text(sealed(FOUR + "tree\nleaf 3\n"))
    assert laggard.execute(program, "four", 4, LAGGARD_MODEL="model").stdout == "3333"
    result = laggard.record(program, "sizes", 5e6, LAGGARD_MODEL="model")
    assert result.stderr.count("does not know loop") == 1
    assert sum('know loop "early"' in it for it in laggard.report()["warnings"]) == 1


def test_threads_share_cases_and_a_child_keeps_only_its_own_trials(laggard, program):
    explore(laggard, program, "together")
    trials = laggard.table("policy_trials")
    processes = {it["process"] for it in trials}
    counts = [sum(it["count"] for it in trials if it["process"] == own) for own in processes]
    assert sorted(counts) == [5000, 20000] and len(trials) == 2 * 100 * 2
    outcome = learn(laggard, "run")
    assert (outcome["cases"], outcome["trials"], len(outcome["loops"])) == (100, 25000, 1)


def test_trials_with_different_numbers_of_threads_are_warned_of(laggard, program):
    for run, threads in [("a", 1), ("b", 1), ("c", 2)]:
        explore(laggard, program, "four", 16, run=run, OMP_NUM_THREADS=threads)
    assert "OMP_NUM_THREADS" not in str(learn(laggard, "a", "b")["warnings"])
    assert "differs between the trials (1, 2)" in learn(laggard, "a", "c")["warnings"][0]


def test_misuse_and_limits_give_the_default_and_say_so(laggard, program):
    result = explore(laggard, program, "misuse")
    assert result.stdout == "0" * 16 and 'loop "none" gets its first policy' in laggard.text()
    assert "often enough" in laggard.cli("policy", "run", status=1).stderr
    explore(laggard, program, "endless", run="full")
    assert "over 8192 sets of features" in laggard.cli("report", "full").stdout


def test_exploring_leaves_openmp_alone(laggard):
    for laggard.compiler in ["gcc", "clang"]:
        shutil.rmtree(laggard.output, ignore_errors=True)
        explore(laggard, laggard.build("policies.c", "-fopenmp", linked=True), "team")
        report = laggard.report()
        assert not report["regions"] and not any("OpenMP" in it for it in report["warnings"])
        text = " ".join(laggard.cli("policy", "run").stdout.split())
        assert "cannot be told" in text and "team always large" in text


def test_bad_input_is_named(laggard, program):
    def failure(*arguments, status=1):
        return laggard.cli(*arguments, status=status).stderr

    assert "nothing to explore" in explore(laggard, "true", run="idle").stderr
    assert "exited with status 2" in explore(laggard, program, status=2, run="failed").stderr
    assert "idle has no trials" in failure("policy", "idle")
    assert "cannot be used with" in failure("run", "--explore", "--model", "m", "true", status=2)
    explore(laggard, program, "four", 16)
    assert "named twice" in failure("policy", "run", "./run")
    assert "at a new size" in failure("policy", "run", "--test", "run")
    assert "none could be decoded" in failure("policy", "run", "--features", "mix")
    assert "1..=32" in failure("policy", "run", "--depth", 33, status=2)
    (laggard.directory / "notes").write_text("mine")
    assert "not an earlier model" in failure("policy", "run", "-o", "notes")
    assert "under 5 trials" in learn(laggard, "run")["warnings"][0]
    rewrite(laggard.output / "policy_features", lambda _: {"value": float("nan")})
    assert "policy_trials" in failure("policy", "run")


def test_pages_plot_each_loop_and_names_stay_text(laggard, program):
    name = "<b>\x1b[2J\nleaf 0"
    explore(laggard, program, "sizes", 1e4, name)
    assert "\x1b" not in laggard.cli("policy", "run", "-o", "model").stdout
    assert not laggard.execute(program, "sizes", 9e6, name, LAGGARD_MODEL="model").stderr
    laggard.cli("policy", "run", "--html", "policy.html")
    for path, title in [
        (laggard.directory / "policy.html", "loops"),
        (pages.write(laggard), "policies"),
    ]:
        (section,) = [it for it in pages.data(path)["sections"] if it["id"] == title]
        (plot,) = [it for it in section["blocks"] if it.get("title") == "early"]
        small, large = plot["series"][:2]
        with timing():
            assert set(large["y"]) == {1} and min(small["y"]) > 10 and len(small["x"]) == 10


def test_the_example_learns_to_keep_short_loops_on_one_thread(laggard):
    program = laggard.build(EXAMPLES / "policies.c", "-fopenmp", "-DSTEPS=1", "-lm", linked=True)
    explore(laggard, program, OMP_NUM_THREADS=2)
    assert learn(laggard, "run")["loops"][0]["cases"][0]["choice"] == 0
