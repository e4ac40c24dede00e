"""Settings for the whole suite."""

import os

os.environ["ADCC_VERIFY"] = "1"  # before any test module compiles; builds in child processes inherit it


def pytest_addoption(parser):
    group = parser.getgroup("fuzz", "random programs")
    group.addoption("--fuzz", type=int, default=60, metavar="N", help="how many to run on the IR interpreter")
    group.addoption("--fuzz-llvm", type=int, default=8, metavar="N", help="how many to build and run in libraries")
    group.addoption("--fuzz-seed", type=int, default=0, metavar="S", help="the first one's seed; the others follow it")
