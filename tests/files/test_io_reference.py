"""`laggard io` on real logs, against the answers of PyDarshan and IOMiner under REFERENCE_DATA."""

import json
import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("REFERENCE_DATA", "/nonexistent")) / "darshan"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="REFERENCE_DATA is not set")


def assert_has(found, expected, where=""):
    if isinstance(expected, dict) and not where.endswith(("modules", "counts")):
        for key, value in expected.items():
            assert_has(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_has(ours, theirs, where)
    else:
        is_float = isinstance(expected, float)
        assert found == (pytest.approx(expected, rel=1e-9) if is_float else expected), where


@pytest.mark.parametrize("name", sorted(it.stem for it in DATA.glob("*.darshan")) or [""])
def test_the_summary_is_the_expected_one(laggard, name):
    log = DATA / f"{name}.darshan"
    expected = json.loads(log.with_suffix(".expected.json").read_text())
    # A remark on the answers themselves.
    expected.pop("note", None)
    assert_has(laggard.io("summary", log), expected)
    for command in ["summary", "diagnose"]:
        assert max(map(len, laggard.cli("io", command, log).stdout.splitlines())) <= 80


def test_the_bad_target_is_blamed_and_no_good_one(laggard):
    bad = laggard.io("diagnose", DATA / "sample-badost.darshan")
    (slow,) = bad["slow_targets"]
    assert (slow["target"], round(slow["mean_s"]), round(slow["median_s"])) == (14, 546, 11)
    assert (bad["findings"][0]["cause"], bad["findings"][0]["target"]) == ("slow-target", 14)
    good = laggard.io("diagnose", DATA / "sample-goodost.darshan")
    assert not good["slow_targets"] and not any(it["target"] for it in good["findings"])


def test_one_rank_and_its_single_stripe_are_blamed(laggard):
    found = laggard.io("diagnose", DATA / "imbalanced-io.darshan")
    first, second, *_ = found["findings"]
    assert (first["cause"], first["rank"], second["cause"]) == ("imbalance", 0, "striping")
    assert "a single stripe" in second["text"] and found["partial"]
    file = found["bottlenecks"][0]
    assert (file["busiest_rank"], file["busiest_bytes"], file["stripe_count"]) == (
        0,
        105_876_790_000,
        1,
    )
    assert first["files"] == second["files"] == [file["path"]]


@pytest.mark.parametrize("form", ["sqlite3", "ost.csv"])
def test_lmt_s_totals(laggard, form):
    for name, expected in json.loads((DATA / "lmt/expected.json").read_text()).items():
        found = laggard.io("summary", "--lmt", DATA / f"lmt/{name}.{form}", "--time-zone", "-08:00")
        assert_has(found["lmt"], expected)
        if name.startswith("snx") and form == "sqlite3":
            assert 0 < found["lmt"]["oss_cpu"] < 1 and 0 < found["lmt"]["mds_cpu"] < 1


def test_a_log_finds_its_step_only_in_the_right_zone(laggard):
    call = [
        "summary",
        DATA / "vpicio-job4478544.darshan",
        "--sacct",
        DATA / "slurm/job4478544.pytokio.json",
    ]
    slurm = laggard.io(*call, "--time-zone", "-07:00")["slurm"]
    assert (slurm["job"], slurm["step"], slurm["nodes"]) == ("4478544", "6", 128)
    wrong = laggard.io(*call, "--time-zone", "UTC")
    assert wrong["slurm"] is None and "--time-zone" in wrong["notes"][-1]
