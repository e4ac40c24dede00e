"""Every scalar operation, on every type that it takes and at the edges of each, against the interpreter."""

import functools
import itertools

import numpy as np
import pytest
from machine_code import CPUS, Machine

from adcc.codegen.target import Target
from adcc.ir.ops import COMPARISONS, ELEMENTARY, SCALAR_OPS
from adcc.ir.types import BOOL, FLOATS, I64, INTEGERS, SCALARS

ALL = tuple(SCALARS.values())
GROUPS = [
    (ALL, "eq ne lt le add mul min max select abs"),
    (FLOATS + INTEGERS, "sub neg"),
    (FLOATS, "div sqrt floor ceil trunc rint copysign fma mul0 stop_gradient alike tag tag_of " + " ".join(ELEMENTARY)),
    (INTEGERS, "floordiv mod shl shr"),
    ((*INTEGERS, BOOL), "and or xor not"),
    ((I64,), "within extent checkpoint wrap broadcast stretch"),
]
BINARY = "add sub mul div min max mul0 copysign hypot nextafter atan2 pow fmod remainder scale floordiv mod shl shr"
ARITY = dict.fromkeys([*COMPARISONS, *BINARY.split(), "and", "or", "xor", "wrap", "broadcast", "alike"], 2)
ARITY |= {"checkpoint": 2, "tag": 2, "select": 3, "fma": 3, "stretch": 3}


def signatures():
    for types, names in GROUPS:
        for type, name in itertools.product(types, names.split()):
            operands = [BOOL, type, type] if name == "select" else [type] * ARITY.get(name, 1)
            yield name, operands, BOOL if name in COMPARISONS else type
    for source, target in itertools.permutations(ALL, 2):
        yield "convert", [source], target


CASES = {f"{name}_{operands[-1]}_{result}": (name, operands, result) for name, operands, result in signatures()}


def edges(type):
    if type is BOOL:
        return [False, True]
    if type in INTEGERS:
        limits = np.iinfo(type.dtype)
        return [0, 1, -1, 2, -3, 7, 31, 32, 63, 64, -64, limits.min, limits.max]
    limits = np.finfo(type.dtype)
    return [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.75, 3e9, -1e19, limits.max, limits.tiny, np.inf, -np.inf, np.nan]


def function_text(case, loop):
    """A `for` may be vectorised; a `while` is not."""
    name, operands, result = CASES[case]
    parameters = "".join(f", %a{k}: ptr<{type}>" for k, type in enumerate(operands))
    lines = [f"entry @{case}(%n: i64, %out: ptr<{result}>{parameters}):"]
    lines += ["  for %n" if loop == "for" else "  %trips: i64 = while True", "  do(%i: i64):"]
    lines += [f"    %x{k}: {type} = load %a{k}, %i" for k, type in enumerate(operands)]
    lines += [
        f"    %y: {result} = {name} {', '.join(f'%x{k}' for k in range(len(operands)))}",
        "    store %out, %i, %y",
    ]
    if loop == "while":
        lines += ["    %j: i64 = add %i, 1", "    %more: bool = ne %j, %n", "    yield %more"]
    return "\n".join(lines)


@functools.cache
def machine(cpu, loop):
    return Machine("\n".join(function_text(case, loop) for case in CASES), cpu)


def test_every_operation_is_covered():
    assert {name for name, _, _ in CASES.values()} == set(SCALAR_OPS)


@pytest.mark.parametrize(("cpu", "loop"), [("native", "while"), *((cpu, "for") for cpu in CPUS)])
def test_operations_at_their_edges(cpu, loop):
    for case, (name, operands, result) in CASES.items():
        values = [edges(type) for type in operands]
        if name in ("within", "wrap"):
            values[1] = [extent for extent in values[1] if extent >= 0]
        elif len(values) == 3:
            values = [column[::3] if len(column) > 2 else column for column in values]
        if name in ("tgamma", "digamma"):  # the interpreter's poles and limits are not C's
            values = [[1.0, 0.5, 2.5, -3.75, 20.0, np.nan]]
        columns = zip(*itertools.product(*values), strict=True)
        arrays = [np.array(column, type.dtype) for column, type in zip(columns, operands, strict=True)]
        rtol = 16 * np.finfo(result.dtype).eps if name in ELEMENTARY else 0
        machine(cpu, loop).check(case, len(arrays[0]), np.zeros(len(arrays[0]), result.dtype), *arrays, rtol=rtol)


PRODUCTS = """
entry @sum_of_products(%a: f64, %b: f64, %c: f64, %d: f64, %out: ptr<f64>):
  %ab: f64 = mul0 %a, %b
  %abc: f64 = mul0 %ab, %c
  %cd: f64 = mul0 %c, %d
  %negated: f64 = neg %cd
  %sum: f64 = sub %abc, %negated
  %twice: f64 = mul0 %sum, %sum
  accumulate %out, 0, %twice
  yield %sum
entry @compensated(%x: ptr<f64>, %n: i64):
  %total: f64, %lost: f64 = for %n, 0.0, 0.0
  do(%i: i64, %s: f64, %c: f64):
    %v: f64 = load %x, %i
    %y: f64 = sub %v, %c
    %t: f64 = add %s, %y
    %d: f64 = sub %t, %s
    %e: f64 = sub %d, %y
    yield %t, %e
  yield %total
"""


@pytest.mark.parametrize("type", ["f64", "f32"])
def test_one_angle_is_reduced_once_and_a_small_one_not_at_all(type):
    compiled = Machine(f"""
entry @both(%x: {type}):
  %s: {type} = sin %x
  %c: {type} = cos %x
  yield %s, %c
""")
    for x in [*np.linspace(-0.8, 0.8, 41), 0.7849, 0.7851, 1e-30, 2.0, -40.0, 1e22, np.inf, np.nan]:
        compiled.check("both", x, rtol=3 * np.finfo(type.replace("f", "float")).eps)
    assert np.signbit(compiled.check("both", -0.0)[0])


@pytest.mark.parametrize("type", ["f64", "f32"])
def test_a_hurried_division_is_exact(type):
    compiled = Machine(f"""
entry @divided(%n: i64, %x: {type}, %divisors: ptr<{type}>, %out: ptr<{type}>):
  %last: {type} = for %n, %x
  do(%i: i64, %s: {type}):
    %d: {type} = load %divisors, %i
    %q: {type} = div %s, %d
    store %out, %i, %q
    yield %q
""")
    dtype = np.dtype(type.replace("f", "float"))
    assert "fence" in compiled.text("divided") or not Target.named("native").fma
    compiled.check(
        "divided", 999, 1.0, np.random.default_rng(0).lognormal(0, 0.3, 999).astype(dtype), np.zeros(999, dtype)
    )
    limits = np.finfo(dtype)
    for x, d in itertools.product([0.0, -0.0, 3.0, limits.max, limits.smallest_subnormal, np.inf, np.nan], repeat=2):
        out = np.zeros(1, dtype)
        compiled.check("divided", 1, x, np.array([d], dtype), out)
        assert np.isnan(out) or np.signbit(out) == np.signbit(x) ^ np.signbit(d)


def test_strong_zeros_and_compensated_sums():
    compiled = Machine(PRODUCTS)
    for factors in itertools.product([0.0, -2.0, np.inf, np.nan], repeat=4):
        compiled.check("sum_of_products", *factors, np.ones(1))
    assert compiled.check("compensated", np.array([1.0] + [1e-17] * 999), 1000)[0] > 1
    assert "reassoc" not in compiled.text("compensated")
