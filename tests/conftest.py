"""Fixtures: an installed Laggard, real compilers, and each version of libomp."""

import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest

import pages
from harness import Laggard

TARGET = Path(__file__).parent.parent / "target"


def pytest_addoption(parser):
    parser.addoption("--prefix", default=TARGET / "stage", help="where Laggard is installed")
    parser.addoption("--libomps", default=TARGET / "libomp", help="holds VERSION/libomp.so.5")
    parser.addoption("--newest", default=TARGET / "newest", help="holds gcc/bin and clang/bin")
    parser.addoption("--arm", default=TARGET / "arm", help="holds the build for AArch64")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A module in which some assertion depends on timing has the machine to itself."""
    for item in items:
        if hasattr(item.module, "timing"):
            item.add_marker("timed")


def require(found, what):
    """A missing prerequisite is a skip, but CI must have them all."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return tmp_path_factory.mktemp("builds")


@pytest.fixture
def laggard(request, tmp_path, builds):
    """With GCC."""
    return Laggard(Path(request.config.getoption("--prefix")), tmp_path, builds)


def unpacked_libomp(request, version):
    directory = Path(request.config.getoption("--libomps")) / version
    require((directory / "libomp.so.5").exists(), f"libomp {version}")
    return directory


@pytest.fixture(params=["14", "19"])
def libomp(request):
    return unpacked_libomp(request, request.param)


@pytest.fixture(params=["gcc", "clang-libomp14", "clang-libomp19"])
def openmp(request, laggard):
    """With GCC on libgomp, and with Clang on each libomp."""
    laggard.compiler, _, version = request.param.partition("-libomp")
    require(shutil.which(laggard.compiler), laggard.compiler)
    if version:
        laggard.environment["LD_LIBRARY_PATH"] = str(unpacked_libomp(request, version))
    return laggard


@pytest.fixture(params=["openmpi", "mpich"])
def mpi(request, laggard):
    """With each MPI's compilers and launcher."""
    require(shutil.which(f"mpicc.{request.param}"), request.param)
    laggard.mpi = request.param
    return laggard


@pytest.fixture
def package(laggard, monkeypatch):
    """The installed Python package."""
    monkeypatch.syspath_prepend(laggard.prefix / "lib/python")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    laggard.environment["PYTHONPATH"] = str(laggard.prefix / "lib/python")
    return importlib.import_module("laggard")


@pytest.fixture(scope="module", params=pages.BROWSERS)
def browser(request):
    require(shutil.which(request.param), request.param)
    with pages.launched(request.param) as it:
        yield it
