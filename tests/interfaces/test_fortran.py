"""The Fortran module, as installed."""

import pytest

from harness import EXAMPLES
from stalls import timing


def test_padding_is_no_part_of_a_name_and_values_keep_their_types(laggard):
    address = int(laggard.record(laggard.build("names.f90", linked=True)).stdout)
    counts = {name: region["count"] for name, region in laggard.regions().items()}
    assert (counts, laggard.report()["warnings"]) == ({" two words": 1, "solve": 2, "": 1}, [])
    expected = {"default": -3, "long": 2**40, "single": 0.5, "double": 0.1, "text": " two words"}
    assert laggard.attributes() == expected
    objects = [(it["name"], it["address"], it["element_size"]) for it in laggard.table("objects")]
    assert objects == [("grid", address, 8), (None, address, None)]


def test_the_installed_source_alone_makes_a_module_for_any_compiler(laggard):
    laggard.execute("gfortran", "-std=f2018", "-c", laggard.prefix / "include/laggard.f90")
    assert laggard.execute("nm", "laggard.o").stdout == ""
    archive = laggard.prefix / "lib/liblaggard.a"
    laggard.execute("gfortran", "-fopenmp", EXAMPLES / "string.f90", archive)
    assert laggard.execute("./a.out", OMP_NUM_THREADS=1).stderr == ""
    assert not laggard.output.exists()
    laggard.record("./a.out", OMP_NUM_THREADS=1)
    assert laggard.regions()["sensor"]["count"] == 8


@pytest.mark.parametrize("link", ["shared", "static"])
def test_the_example_finds_the_late_thread(laggard, link):
    archive = [laggard.prefix / "lib/liblaggard.a"] * (link == "static")
    program = laggard.build(EXAMPLES / "string.f90", "-fopenmp", *archive, linked=not archive)
    laggard.run(program, OMP_NUM_THREADS=3)
    report = laggard.report()
    first = report["origins"][0]
    with timing():
        assert (first["thread"], first["region"], first["count"]) == (2, "sensor", 8)
        assert first["worst"]["attributes"].startswith("step=")
    # The archive must leave the recording to the library that is preloaded.
    assert report["run"]["processes"] == 1
