"""Builds a model of this folder, and runs the C host beside it."""

from pathlib import Path

from handmade import run

import adcc

HERE = Path(__file__).parent


def build(name, folder, **options):
    return adcc.build(HERE / f"{name}_model.py", folder / "libmodel.so", prefix="m", **options)


def compile_host(name, folder, *flags):
    warnings = ["-Wall", "-Wextra", "-Werror"]
    source = HERE / f"{name}_host.c"
    run(folder, "cc", *warnings, *flags, "-I.", source, "libmodel.so", "-pthread", "-Wl,-rpath,$ORIGIN", "-o", "host")
