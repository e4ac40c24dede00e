"""Settings for the whole suite."""

import os

import pytest

_ALWAYS = os.environ.get("ADCC_VERIFY", "")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """The IR is verified between all passes where passes are the subject. Elsewhere the last verification will do."""
    os.environ["ADCC_VERIFY"] = "1" if item.path.parent.name in ("fuzz", "ir") else _ALWAYS


def pytest_addoption(parser):
    group = parser.getgroup("fuzz", "random programs")
    group.addoption("--fuzz", type=int, default=60, metavar="N", help="how many to run on the IR interpreter")
    group.addoption("--fuzz-llvm", type=int, default=8, metavar="N", help="how many to build and run in libraries")
    group.addoption("--fuzz-seed", type=int, default=0, metavar="S", help="the first one's seed; the others follow it")
    group.addoption("--fuzz-faults", action="store_true", help="plant every fault, and not only three")
