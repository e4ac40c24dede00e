"""Linking through the package `ziglang`, on a machine with no C compiler."""

import os
import platform
import re
import shutil
import struct
import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
from handmade import STRICT, run
from toolchains import SYMBOLS, ZIG, needs_zig, without_digests, write_everything

import adcc

pytestmark = needs_zig
OTHER = "x86_64" if platform.machine() == "aarch64" else "aarch64"
HOST = r"""
#include <stdio.h>
#include "m.h"

int main(void) {
    double x[2] = {0.5, 1.0}, d[2], value;
    adcc_f64_1 X = {x, {2}}, D = {d, {2}};
    if (m_f_grad(NULL, &X, 1, &value, &D)) return 1;
    printf("%.15f %.15f %.15f\n", value, d[0], d[1]);
    return 0;
}
"""
PRINTED = pytest.approx([0.5, np.exp(0.5) + np.e, np.exp(0.5), np.e], rel=1e-13)


def build(folder, *options, **variables):
    folder.mkdir(exist_ok=True)
    write_everything(folder)
    (folder / "host.c").write_text(HOST)
    kept = {name: value for name, value in os.environ.items() if name != "CC"}
    command = [sys.executable, "-m", "adcc", "build", "m.py", *options]
    return subprocess.run(command, cwd=folder, env=kept | {"PATH": ""} | variables, capture_output=True, text=True)


def built(folder, *options):
    done = build(folder, *options)
    assert done.returncode == 0, done.stderr
    return folder


def test_this_machine(tmp_path):
    first, second = (built(tmp_path / name, "--link", "twice.c") for name in ("first", "second"))
    assert (first / "libm.so").read_bytes() == (second / "libm.so").read_bytes()
    assert without_digests(run(first, "nm", "-D", "--defined-only", "libm.so").split()[2::3]) == SYMBOLS
    needed = re.findall(r"NEEDED.*\[(\w+)", run(first, "readelf", "-d", "libm.so"))
    assert set(needed) <= {"libc", "libm", "libpthread"}
    x = np.linspace(0, 1, 200_000)  # enough for threads
    np.testing.assert_allclose(adcc.load(first / "libm.so").f.grad(x, len(x) // 2), np.exp(x), rtol=1e-14)


def test_a_static_library_with_c_in_it(tmp_path):
    built(tmp_path, "--link", "twice.c", "-o", "m.a")
    run(tmp_path, "cc", "host.c", "m.a", "-lm", "-pthread", "-o", "host")
    assert list(map(float, run(tmp_path, "./host").split())) == PRINTED


def test_the_other_architecture(tmp_path):
    built(tmp_path, "--link", "twice.c", "--target", f"{OTHER}-linux-gnu", "-o", "m.so")
    if not (shutil.which(f"qemu-{OTHER}") and os.path.isdir(f"/usr/{OTHER}-linux-gnu")):
        pytest.skip("linked, but running needs the packages in .ci/run")
    run(
        tmp_path,
        ZIG,
        "cc",
        "-target",
        f"{OTHER}-linux-gnu",
        "-O2",
        "host.c",
        "m.so",
        "-Wl,-rpath,$ORIGIN",
        "-o",
        "host",
    )
    printed = run(tmp_path, f"qemu-{OTHER}", "-L", f"/usr/{OTHER}-linux-gnu", "./host")
    assert list(map(float, printed.split())) == PRINTED


@pytest.mark.parametrize("target", [[], ["--target", "arm64-macos"], ["--target", "wasm32"]])
def test_a_missing_c_function_is_named_at_its_line(tmp_path, target):
    done = build(tmp_path, *target)
    assert done.returncode == 1 and re.search(r"m.py:14:.*'twice', which is not linked", done.stderr)


def test_cc_comes_first(tmp_path):
    (tmp_path / "cc").write_text("#!/bin/sh\necho this is cc >&2\nexit 1\n")
    (tmp_path / "cc").chmod(0o755)
    assert "this is cc" in build(tmp_path, "--link", "twice.c", PATH=str(tmp_path)).stderr


def mach_o(content):
    """The symbols that a file exports and imports, and the names of the libraries that it is and needs."""
    exports, imports, libraries, at = set(), set(), [], 32
    for _ in range(struct.unpack_from("<I", content, 16)[0]):
        command, size, table, count, strings = struct.unpack_from("<5I", content, at)
        if command in (0xC, 0xD):  # LC_LOAD_DYLIB, LC_ID_DYLIB
            libraries.append(content[at + table : at + size].rstrip(b"\0").decode())
        for name, kind in struct.iter_unpack("<IB11x", content[table : table + 16 * count] if command == 2 else b""):
            if kind & 1:  # N_EXT
                symbol = content[strings + name : content.index(0, strings + name)].decode()
                (exports if kind & 0xE else imports).add(symbol.removeprefix("_"))
        at += size
    return exports, imports, libraries


@pytest.mark.parametrize("architecture", ["aarch64", "x86_64"])
def test_macos(tmp_path, architecture):
    options = ["--link", "twice.c", "--target", f"{architecture}-macos"]
    first, second = (built(tmp_path / name, *options) for name in ("first", "second"))
    content = (first / "libm.dylib").read_bytes()
    exports, imports, libraries = mach_o(content)
    assert content == (second / "libm.dylib").read_bytes()
    assert without_digests(exports) - {"__dso_handle", "_mh_dylib_header"} == SYMBOLS  # zig's linker adds these two
    assert libraries == ["@rpath/libm.dylib", "/usr/lib/libSystem.B.dylib"]
    assert {"malloc", "pthread_create", "__stdoutp"} <= imports
    run(first, ZIG, "cc", "-target", f"{architecture}-macos", "-O2", *STRICT, "host.c", "libm.dylib", "-o", "host")
    assert "m_f_grad_for_header_" in without_digests(mach_o((first / "host").read_bytes())[1])
    with pytest.raises(ImportError, match=r"was built for \w+ Darwin"):
        adcc.load(first / "libm.dylib")


def test_a_static_library_for_macos(tmp_path):
    options = ["--target", "arm64-macos", "-o", "m.a"]
    assert "cannot include twice.c" in build(tmp_path, *options, "--link", "twice.c").stderr
    (tmp_path / "m.py").write_text("from adcc import f64\ndef f(x: f64[:], n: int) -> float:\n    return x @ x\n")
    adcc.build(tmp_path / "m.py", tmp_path / "m.a", target="arm64-macos")
    assert b"__.SYMDEF" in (tmp_path / "m.a").read_bytes()[:100]
    run(tmp_path, ZIG, "cc", "-target", "aarch64-macos", "-O2", "host.c", "m.a", "-o", "host")
    assert "m_f_grad" in mach_o((tmp_path / "host").read_bytes())[0]


@pytest.mark.parametrize("architecture", ["aarch64", "x86_64"])
def test_the_runtime_agrees_with_apples_headers(tmp_path, architecture):
    runtime = (files("adcc.runtime") / "macos.ll").read_text()
    numbers = re.findall(r"i\d\d (\d+)(?:, i64 0\]|\))?  ; ([A-Z_][\w |]*)$", runtime, re.MULTILINE)
    room = {"pthread_mutex_t": 64, "pthread_cond_t": 64, "pthread_once_t": 16, "pthread_t": 8}
    room |= {"pthread_attr_t": 128, "sigset_t": 128, "Dl_info": 32}
    facts = [f"({name}) == {number}" for number, name in numbers]
    facts += [f"sizeof({type}) <= {size}" for type, size in room.items()]
    facts += [f"sizeof(va_list) == {8 if architecture == 'aarch64' else 24}", "offsetof(Dl_info, dli_fname) == 0"]
    headers = ("dlfcn", "pthread", "signal", "stdarg", "stddef", "time", "unistd", "xlocale")
    lines = [*(f"#include <{name}.h>" for name in headers), *(f'_Static_assert({fact}, "");' for fact in facts)]
    (tmp_path / "facts.c").write_text("\n".join(lines))
    assert len(numbers) == 6
    run(tmp_path, ZIG, "cc", "-target", f"{architecture}-macos", "-c", "facts.c")
