"""Vectorised loops against the interpreter, at trip counts on both sides of every vector width."""

import ctypes
import functools
import itertools
import mmap

import numpy as np
import pytest
from machine_code import CPUS, Machine

from adcc.codegen import vector_plan

PARAMETERS = "%n: i64, %k: i64, %a: ptr<{t}>, %b: ptr<{t}>, %out: ptr<{t}>, %at: ptr<i64>, %flags: ptr<bool>"
COUNTS = [0, 1, 2, 3, 5, 8, 9, 16, 17, 31, 32, 45, 64, 77]
X = "%x: {t} = load %a, %i; "
ROW = "%j: i64 = mul %i, 3; %j1: i64 = add %j, 1; %j2: i64 = add %j, 2; "
POSITIVE = X + "%c: bool = lt 0.0:{t}, %x; "

# The body of each loop, with semicolons for new lines. It carries %s, and yields that unchanged if it does not say.
LOOPS = {
    "scale": X + "%y: {t} = mul %x, %x; store %a, %i, %y",
    "dot": X + "%y: {t} = load %b, %i; %p: {t} = mul0 %x, %y; %t: {t} = sub %s, %p; yield %t",
    "largest": X + "%t: {t} = max %s, %x; yield %t",
    "iota": "%x: {t} = convert %i; store %out, %i, %x",
    "reversed": "%m: i64 = sub %n, %i; %j: i64 = sub %m, 1; %x: {t} = load %a, %j; store %b, %i, %x; "
    "accumulate %out, %j, %x",
    "window": "%j: i64 = mul %i, 3; %x: {t} = load %a, %j; %m: i64 = sub %n, %i; %l: i64 = mul %m, 2; "
    "store %out, %l, %x",
    "strided": "%j: i64 = mul %i, %k; %x: {t} = load %a, %j; store %out, %j, %x; accumulate %b, %j, %x",
    "indirect": "%j: i64 = load %at, %i; %x: {t} = load %a, %j; accumulate %out, %j, %x; store %b, %j, %x",
    "stencil": X + "%j: i64 = add %i, 1; accumulate %out, %j, %x; accumulate %out, %i, %x; accumulate %out, 2, %x",
    "five_points": X + "%j: i64 = add %i, 1; %l: i64 = add %i, 2; %up: i64 = add %j, %k; %down: i64 = add %up, %n; "
    "%y: {t} = load %b, %i; %p: {t} = mul0 %x, %y; accumulate %out, %down, %p; accumulate %out, %l, %p; "
    "accumulate %out, %j, %x; accumulate %out, %i, %p; accumulate %out, %up, %y; %t: {t} = add %s, %p; yield %t",
    "spread": "%x: {t} = load %b, %i; %l: i64 = add %n, %i; %m: i64 = add %l, 1; "
    "%o: i64 = sub %l, 1; accumulate %a, %i, %x; accumulate %a, %m, %x; accumulate %a, %o, 1.0:{t}",
    "shift_down": "%j: i64 = add %i, 1; %x: {t} = load %a, %j; store %a, %i, %x",
    "broadcast": "%j: i64 = stretch %i, %k, %n; %x: {t} = load %a, %j; %y: {t} = load %b, %i; "
    "%p: {t} = mul0 %x, %y; accumulate %out, %j, %p",
    "drained": X + "store %a, %i, 0.0:{t}; %j: i64 = stretch %i, %k, %n; accumulate %out, %j, %x",
    "taken_if": "%f: bool = load %flags, %i; %w: {t} = load %b, %i; %y: {t} = if %f; then():;  %x: {t} = load %a, %i;"
    "  store %a, %i, 0.0:{t};  yield %x; else():;  yield %w; store %out, %i, %y",
    "last_wins": X + "store %out, %k, %x",
    "booleans": POSITIVE + "%f: bool = load %flags, %i; %g: bool = xor %c, %f; store %flags, %i, %g",
    "sum_if": POSITIVE + "%t: {t} = if %c; then():;  %u: {t} = add %s, %x;  yield %u; else():;  yield %s; yield %t",
    "effects_if": POSITIVE + "if %c; then():;  %w: {t} = load %b, %k;  store %out, %i, %w;  %f: bool = load %flags, %i;"
    "  if %f;  then():;   accumulate %a, %i, %w;  else():; else():;  accumulate %out, %n, %x",
    "never": X + "%c: bool = lt 99.0:{t}, %x; %far: i64 = shl %k, 44; if %c; then():;  %w: {t} = load %b, %far;"
    "  accumulate %out, %far, %w; else():",
    "invariant_if": X + "%c: bool = eq %k, 1; %y: {t} = if %c; then():;  %w: {t} = load %b, %i;  yield %w; else():;"
    "  yield %x; store %out, %i, %y",
    "checked": "%j: i64 = load %at, %i; %m: i64 = mul %k, 3; %c: bool = within %j, %m; "
    "check %c, %j, %i, %m [(2, 'IndexError', ('', ' at ', ' in ', ''))]",
    "points": ROW + "%x: {t} = load %a, %j1; %y: {t} = load %a, %j; store %a, %j, %x; %z: {t} = load %a, %j2; "
    "store %a, %j2, %y; store %a, %j1, %z; accumulate %out, %j2, %x; accumulate %out, %j, %y; accumulate %out, %j2, %z",
    "row_reread": ROW + "%w: {t} = load %b, %i; store %a, %j, %w; %x: {t} = load %a, %j1; store %a, %j2, %x; "
    "%y: {t} = load %a, %j; store %out, %j1, %y; store %out, %j1, %x; store %out, %j, %y",
    "row_if": ROW + POSITIVE + "if %c; then():;  %w: {t} = load %b, %j2;  %v: {t} = load %b, %j;"
    "  accumulate %out, %j, %w;  accumulate %out, %j1, %v;  accumulate %out, %j2, %x; else():",
    "sums": X + "%y: {t} = load %b, %i; %p: {t} = mul0 %x, %y; %q: {t} = mul0 %p, %x; accumulate %out, 1, %p; "
    "accumulate %out, 2, %q; %t: {t} = add %s, %q; yield %t",
    "shared_product": X + "%y: {t} = load %b, %i; %p: {t} = mul0 %x, %y; %q: {t} = add %p, %y; store %out, %i, %q; "
    "%c: bool = lt %p, 1.0:{t}; store %flags, %i, %c; %t: {t} = add %s, %p; yield %t",
    "cells": X + "%d: {t} = load %b, 0; %q: {t} = div %x, %d; %r: {t} = floor %q; store %out, %i, %r",
    "nearest": X + "%d: {t} = load %b, 0; %q: {t} = div %x, %d; %r: {t} = rint %q; store %out, %i, %r",
    "shifted": X + "%d: {t} = load %b, 0; %q: {t} = div %x, %d; %h: {t} = add %q, 0.5:{t}; %r: {t} = ceil %h; "
    "store %out, %i, %r",
    "waves": X + "%u: {t} = sin %x; %v: {t} = exp %u; %w: {t} = pow %v, %x; store %out, %i, %w",
}
OTHERS = """
entry @repeated(%n: i64, %a: ptr<f64>, %out: ptr<f64>):
  for 3
  do(%round: i64):
    for %n
    do(%i: i64):
      %x: f64 = load %a, %i
      accumulate %out, %i, %x
entry @integers(%n: i64, %at: ptr<i64>):
  %first: i64, %total: i32, %all: bool = for %n, %n, 3:i32, True
  do(%i: i64, %f: i64, %s: i32, %e: bool):
    %j: i64 = load %at, %i
    %c: bool = eq %j, 4
    %candidate: i64 = select %c, %i, %n
    %g: i64 = min %f, %candidate
    %narrow: i32 = convert %j
    %t: i32 = add %s, %narrow
    %d: bool = not %c
    %h: bool = and %e, %d
    yield %g, %t, %h
  yield %first, %total, %all
record step(f32, f64, bool)
record pair(f64, f64)
entry @records(%n: i64, %a: ptr<f64>):
  %steps: ptr<step> = alloc %n
  %pairs: ptr<pair> = alloc %n
  for %n
  do(%i: i64):
    %x: f64 = load %a, %i
    %c: bool = lt %x, 0.0
    %y: f64 = neg %x
    store %steps, %i, %x [1]
    store %steps, %i, %c [2]
    store %pairs, %i, %x [0]
    store %pairs, %i, %y [1]
  for %n
  do(%j: i64):
    %u: f64 = load %steps, %j [1]
    %d: bool = load %steps, %j [2]
    %v: f64 = load %pairs, %j [1]
    %w: f64 = select %d, %v, %u
    store %a, %j, %w
"""


def function_text(name, body, type, count="%n"):
    lines = [f"    {line.removeprefix(' ')}" for line in body.split(";")]
    if "%s" in body:
        lines = [f"  %r: {{t}} = for {count}, 1.0:{{t}}", "  do(%i: i64, %s: {t}):", *lines, "  yield %r"]
    else:
        lines = [f"  for {count}{' [True]' * (name == 'effects_if')}", "  do(%i: i64):", *lines]
    return "\n".join([f"entry @{name}({PARAMETERS}):", *lines, ""]).format(t=type)


@functools.cache
def machine(cpu, type):
    """With every loop that can be vectorised, whatever the cost."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vector_plan._Model, "pays", lambda *_: True)
        return Machine("".join(function_text(*loop, type) for loop in LOOPS.items()) + OTHERS, cpu)


def is_vectorised(machine, name):
    return "shufflevector" in machine.text(name)


def arguments(n, k, type):
    """Small whole numbers, whose sums are exact in any order."""
    rng = np.random.default_rng(n)
    floats = rng.integers(-4, 5, (3, 3 * n + 8)).astype(type.replace("f", "float"))
    return n, k, *floats, rng.integers(0, 7, n), rng.random(n) < 0.5


@pytest.mark.parametrize("type", ["f64", "f32"])
@pytest.mark.parametrize("cpu", CPUS)
def test_loops(cpu, type):
    compiled = machine(cpu, type)
    for name, body in LOOPS.items():
        assert is_vectorised(compiled, name), name
        for n in COUNTS:
            for k in (1, 2, 3) if "%k" in body else (1,):
                compiled.check(name, *arguments(n, k, type), rtol=1e-5 * (name == "waves"))


@pytest.mark.parametrize("cpu", CPUS)
def test_integers_records_and_nan(cpu):
    compiled = machine(cpu, "f64")
    assert is_vectorised(compiled, "integers") and is_vectorised(compiled, "records")
    for n in COUNTS[1:]:
        given = _, _, a, b, _, at, _ = arguments(n, 2, "f64")
        compiled.check("integers", n, at)
        compiled.check("records", n, a)
        compiled.check("repeated", n, a, b)
        a[n // 2], b[n // 2] = np.nan, 0
        assert np.isnan(compiled.check("largest", *given)) and np.isfinite(compiled.check("dot", *given))
        for name in ("broadcast", "sums", "shared_product"):
            compiled.check(name, *given)


@pytest.mark.parametrize("type", ["f64", "f32"])
def test_rounded_quotients_are_exact(type):
    _, _, a, b, out, at, flags = arguments(77, 1, type)
    limits, halves = np.finfo(a.dtype), np.arange(-20, 21, dtype=a.dtype) / 2
    edges = [0.0, -0.0, limits.smallest_subnormal, -limits.tiny, limits.max, np.inf, np.nan, 3e15]
    for b[0] in [0.1, -1.1, 49.0, *edges]:
        with np.errstate(all="ignore"):
            ties = halves * b[0]
            x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), edges], dtype=a.dtype)
        for name, value in itertools.product(("cells", "nearest", "shifted"), x):  # alone, so that no neighbour helps
            machine("native", type).check(name, 1, 1, value[None].copy(), b, out, at, flags)


@pytest.mark.parametrize("cpu", CPUS)
def test_nothing_beyond_an_array_is_touched(cpu):
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page))
    for fence in (0, 2 * page):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + fence), page, 0) == 0
    inside = memory[page // 8 : 2 * page // 8]
    for n in COUNTS[1:]:
        for name, size in (
            ("scale", n),
            ("reversed", n),
            ("window", 3 * n - 2),
            ("points", 3 * n),
            ("spread", 2 * n + 1),
        ):
            for a in (inside[:size], inside[-size:]):
                a[:] = np.arange(size) % 7
                machine(cpu, "f64").check(name, n, 1, a, *arguments(n, 1, "f64")[3:])


def test_what_is_left_scalar():
    illegal = {
        "shift_up": X + "%j: i64 = add %i, 1; store %a, %j, %x",
        "prefix_sums": X + "%t: {t} = add %s, %x; store %out, %i, %t; yield %t",
    }
    text = "".join(function_text(*loop, "f64") for loop in (LOOPS | illegal).items())
    text += "".join(function_text(f"dot{n}", LOOPS["dot"], "f64", n) for n in (3, 37))
    compiled = Machine(text + function_text("waves3", LOOPS["waves"], "f64", 3), "x86-64-v3")
    for name in ("scale", "dot", "largest", "stencil", "waves", "dot37", "waves3"):
        assert is_vectorised(compiled, name), name
        compiled.check(name, *arguments(40, 1, "f64"), rtol=1e-14)
    for name in ("indirect", "strided", "last_wins", "dot3", *illegal):
        assert not is_vectorised(compiled, name), name
        compiled.check(name, *arguments(40, 1, "f64"))


@pytest.mark.parametrize("cpu", CPUS)
def test_a_load_stays_before_a_store_in_a_loop_that_we_decline(cpu, monkeypatch):
    monkeypatch.setattr(vector_plan._Model, "pays", lambda *_: False)
    Machine(function_text("taken_if", LOOPS["taken_if"], "f64"), cpu).check("taken_if", *arguments(77, 1, "f64"))
