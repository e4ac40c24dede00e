"""One library serves the tests of PyTorch and of JAX."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import adcc


@pytest.fixture(scope="session")
def framework_build(tmp_path_factory):
    return adcc.build(Path(__file__).with_name("framework_model.py"), tmp_path_factory.mktemp("lib") / "libshared.so")


@pytest.fixture(scope="session")
def loaded(framework_build):
    return adcc.load(framework_build.library)


@pytest.fixture(scope="session")
def bindings(framework_build):
    return SimpleNamespace(**runpy.run_path(str(framework_build.bindings)))
