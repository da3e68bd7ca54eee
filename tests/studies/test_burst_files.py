"""Bursts and samples from CSV files: BSC's published ones, and files as people save them."""

import csv
import json
import os
from collections import Counter
from pathlib import Path

import pytest

DATA = Path(os.environ.get("REFERENCE_DATA", "/nonexistent")) / "bursts"
reference = pytest.mark.skipif(not DATA.exists(), reason="REFERENCE_DATA is not set")


def table(text):
    return list(csv.DictReader(text.splitlines()))


def labels(laggard, path, *flags):
    return [it["cluster"] for it in table(laggard.cli("bursts", path, "--csv", *flags).stdout)]


@reference
def test_partitions_equal_the_reference(laggard):
    path = DATA / "gapgeofem.csv"
    rows, runs = table(path.read_text()), json.loads(path.with_suffix(".expected.json").read_text())
    assert len(runs["runs"]) == 5
    for run in runs["runs"]:
        flags = ["--eps", run["eps"], "--min-points", run["min_points"]]
        ours = labels(laggard, path, *flags)
        assert ours == labels(laggard, path, *flags, "--columns=instructions,instructions/cycles")
        theirs = [row[f"label_e{run['eps']}_m{run['min_points']}"] for row in rows]
        pairs = enumerate(zip(ours, theirs, strict=True))
        pairs = {pair for at, pair in pairs if at not in run["ambiguous_border_rows"]}
        assert len(pairs) == len(set(ours)) == len(set(theirs))
        assert all((a == "-1") == (b == "-1") for a, b in pairs)


@reference
def test_refinement_without_threads_finds_the_published_clusters(laggard):
    path = DATA / "gapgeofem.csv"
    published = [row["bsc_cluster"] for row in table(path.read_text())]
    pairs = Counter(zip(labels(laggard, path, "--min-share=0"), published, strict=True))
    main = dict(pairs.most_common(4))
    assert len({a for a, _ in main}) == len({b for _, b in main}) == 4
    assert sum(main.values()) > 0.99 * len(published)


@reference
def test_folded_curves_match_the_published_ones(laggard):
    ours = table(laggard.cli("fold", DATA / "namd_folded_samples.csv", "--csv").stdout)
    theirs = table((DATA / "namd_bsc_fit.csv").read_text())
    for name in {row["counter"] for row in theirs}:
        a, b = ([float(it["y"]) for it in rows if it["counter"] == name] for rows in (ours, theirs))
        assert len(a) == 1000 and a == pytest.approx(b, abs=1e-5)


CLEAN = "rank,duration_ms,site\n0,1.5,a\n1,1.52,a\n0,1200.25,b\n1,1210,b\n0,40,c\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons and decimal commas": SEMICOLONS,
    "grouped thousands": SEMICOLONS.replace("1200", "1.200").replace("1210", "1.210"),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR, and no last line end": CLEAN.replace("\n", "\r")[:-1],
    "UTF-16": CLEAN.encode("utf-16"),
    "a title and blank rows": "Duration\n\nsep=,\n" + CLEAN.replace("b\n", "b\n\n,,\n"),
    "other headers": CLEAN.replace("rank,duration_ms,site", '"RANK", Duration (ms) ,Site,'),
    "two files in one": CLEAN.replace("0,40", CLEAN.splitlines()[0] + "\n# more\n0,40"),
}


def write(laggard, content):
    path = laggard.directory / "saved.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("form", SAVED)
def test_saved_files_read_like_clean_ones(laggard, form):
    flags = ["--csv", "--eps=0.1", "--min-points=2"]
    assert laggard.cli("bursts", write(laggard, SAVED[form]), *flags).stdout == (
        "burst,duration_ns,site,cluster\n0,1500000,a,1\n1,1520000,a,1\n"
        "2,1200250000,b,0\n3,1210000000,b,0\n4,40000000,c,-1\n"
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title\r\n\r\nduration;x\r\n7;0\r\n1,250;0\r\n", 'line 5: duration is "1,250", in which'),
        ("duration,x\n\n1,2\n\nslow,3\n", 'line 5: duration is "slow", which is not a number'),
        ("duration,x\n1,5,2\n", "line 2: it has 3 cells, but the header has 2"),
        ("x,duration\n1,2\n3;4\n", "line 3: it has 1 cell"),
        ("x,duration\n1,2\nTotal,2\n", "line 3: it looks like a row of totals"),
        ("duration,Duration\n1,2\n", "line 1 has two columns named"),
        ("duration_s,duration_ms\n1,2\n", "mean the same"),
        ("duration\n1\n-2\n", "line 3: duration is negative"),
        ("note\nx,y\n1,2\n", "name others with --columns. The nearest to a header is line 2: x, y"),
        ("duration\n", "no rows after the header"),
        ("", "it is empty"),
        (b"PK\3\4\0\0", "it is not text"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(laggard, content, message):
    assert message in laggard.cli("bursts", write(laggard, content), status=1).stderr


def test_the_decimal_mark_can_be_given_and_missing_values_are_told(laggard):
    path = write(laggard, "x;site\n1,250;=cmd|'a'\n1,251;\x1b[2J\nNA;c\n")
    for mark, value in [("comma", "1.25"), ("point", "1250")]:
        done = laggard.cli("bursts", path, "--csv", "--columns=X", "--decimal", mark)
        first, second, third = table(done.stdout)
        assert (first["x"], third["x"], third["cluster"]) == (value, "", "-1")
        assert (first["site"], second["site"]) == ("'=cmd|'a'", "\\u{1b}[2J")
        assert "missing or has no logarithm: 1 of 3 bursts" in done.stderr
    for flags in [["--eps=0"], ["--eps=nan"], ["--min-points=0"], ["--keep=x"], ["--columns=x*0"]]:
        laggard.cli("bursts", path, *flags, status=2)
    assert (
        "line 2: x and y must be"
        in laggard.cli("fold", write(laggard, "x,y\n0.5,7"), status=1).stderr
    )


def test_a_sample_gives_nearly_the_exact_clusters(laggard):
    points = [(at % 3 * 10 + at * 7919 % 1000 / 500, at * 104729 % 997 / 997) for at in range(9000)]
    path = write(laggard, "x,y\n" + "".join(f"{x},{y}\n" for x, y in points))
    flags = ["--columns=x,y*0.1", "--eps=0.02", "--min-points=20"]
    for found in [labels(laggard, path, *flags), labels(laggard, path, *flags, "--sample=900")]:
        pairs = Counter((at % 3, label) for at, label in enumerate(found) if label != "-1")
        assert len(pairs) == len({label for _, label in pairs}) == 3 and pairs.total() > 8900


def test_gaps_and_other_spellings_are_taken_and_told(laggard):
    path = laggard.directory / "saved.csv"
    rows = [f"{['cycles', 'Cycles'][at % 2]},{at / 30},{at / 30}" for at in range(30)]
    path.write_text("\n".join(["counter,x,y", *rows, "cycles,NA,0.5"]))
    (fold,) = json.loads(laggard.cli("fold", path, "--json").stdout)["folds"]
    assert [(it["counter"], it["samples"]) for it in fold["counters"]] == [("cycles", 30)]
    assert fold["notes"] == ["Left out for a missing x or y: 1 row, from line 32."]

    path.write_text("start,duration_ms,site\n" + "1,5,\n" * 9 + ",5,\n")
    found = json.loads(laggard.cli("bursts", path, "--json").stdout)
    assert "no start, as on line 11" in found["notes"][-1]
    assert found["clusters"][0]["sites"] == [{"name": "unknown site", "share": 1}]


def test_tracking_says_when_a_mean_is_over_many_more_bursts(laggard):
    for name, count in [("few", 20), ("alike", 25), ("many", 100)]:
        (laggard.directory / name).write_text("duration_ms\n" + "5\n" * count)
    assert "did not move, a thread's bursts x5.00" in laggard.cli("track", "few", "many").stdout
    assert "did not move\n" in laggard.cli("track", "few", "alike").stdout


def test_tracking_tells_of_a_change_that_is_undone_and_of_a_missing_track(laggard):
    for name, ms in [("a", 5), ("b", 15), ("c", 5), ("d", 45)]:
        (laggard.directory / name).write_text("duration_ms,site\n" + f"{ms},s\n" * 20)
    assert "at s: duration x3.00 in b\n" in laggard.cli("track", *"abc").stdout
    steady = laggard.cli("track", *"abd").stdout
    assert "at s: duration x9.00\n" in steady and "may still have run" not in steady

    for name, ms in [("small", 50), ("large", 5000)]:
        (laggard.directory / name).write_text("duration_ms,site\n" + f"{ms},s\n5,t\n" * 20)
    text = laggard.cli("track", "small", "large").stdout
    assert "at t: only in small" in text and "may still have run" in text


def test_a_value_that_begins_with_a_hash_is_no_comment(laggard):
    for content in ["duration,x\n1,2\n#N/A,2\n# 7,2\n", "site,duration\na,1\n#pragma,2\n# end\n"]:
        assert len(labels(laggard, write(laggard, content))) == 2
    failed = laggard.cli("bursts", write(laggard, "duration,x\n1,2\n#DIV/0!,2\n"), status=1)
    assert 'line 3: duration is "#DIV/0!"' in failed.stderr


def test_events_before_the_first_sample_are_a_phase(laggard):
    rows = "".join(f"{at / 2000:.5f},{0.5 + at / 4000:.5f}\n" for at in range(1, 2000))
    (fold,) = json.loads(laggard.cli("fold", write(laggard, "x,y\n" + rows), "--json").stdout)[
        "folds"
    ]
    start, rest = fold["counters"][0]["phases"]
    assert start["to"] * start["relative"] == pytest.approx(0.5, abs=0.02) and start["to"] < 0.02
    assert rest["relative"] == pytest.approx(0.5, abs=0.02)
