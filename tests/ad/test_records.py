"""Derivatives of IR with records: columns of buffers, chains, and the tapes of an earlier differentiation."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from backends import Interpreted, built
from checking import check, check_on
from running import each, run_interpreted, translated

from adcc.ad.modes import differentiate
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.builder import Builder
from adcc.ir.nodes import ONE, ZERO, Function, Module, Region, const
from adcc.ir.parser import parse_module
from adcc.ir.passes.schedule import BEFORE_DIFFERENTIATION
from adcc.ir.printer import print_module
from adcc.ir.rewriter import Rewriter
from adcc.ir.signature import ArraySpec, Parameter, ScalarSpec, Signature
from adcc.ir.source import Span
from adcc.ir.types import F64, Buffer, references
from adcc.pipeline import compile_module

X = np.array([0.5, -1.25, 0.8, 0.75, 1.1])
VECTOR = ArraySpec(F64, (None,), active=True)
SIGNATURE = Signature("f", Span("model.py", 1), "", (Parameter("x", VECTOR),), ScalarSpec(F64, active=True))

HEAD = """
rewritable ref(ptr<f64>)
rewritable refs(ptr<ref>)
record pair(f64, i64, f64)
record link(f64, ptr<f64>, ptr<link>)
func @wave(%from: ptr<f64>, %factor: f64):
  %made: ptr<f64> = alloc 1
  %old: f64 = load %from, 0
  %sine: f64 = sin %old
  %new: f64 = fma %sine, %factor, %old
  store %made, 0, %new
  yield %made
func @total(%column: ptr<ref>, %count: i64):
  %total: f64 = for %count, 0.0
  do(%k: i64, %sum: f64):
    %item: ptr<f64> = load %column, %k [0]
    %value: f64 = load %item, 0
    %more: f64 = fma %value, %value, %sum
    yield %more
  yield %total
entry @primal(%x: ptr<f64>, %size: i64, %n: i64):
"""
BODIES = {
    "each item from the last": """
  %c: ptr<ref> = alloc 9
  store %c, 0, %x [0]
  for %n
  do(%i: i64):
    %last: ptr<f64> = load %c, %i [0]
    %made: ptr<f64> = alloc 1
    %a: f64 = load %last, 0
    %b: f64 = load %x, %i
    %sine: f64 = sin %a
    %p: f64 = add %sine, %b
    store %made, 0, %p
    %j: i64 = add %i, 1
    store %c, %j, %made [0]
  %y: f64 = call %c, %n ['total']
  yield %y""",
    "overwritten": """
  %c: ptr<ref> = alloc 2
  store %c, 0, %x [0]
  store %c, 1, %x [0]
  for %n
  do(%i: i64):
    %j: i64 = mod %i, 2
    %item: ptr<f64> = load %c, %j [0]
    %b: f64 = load %x, %i
    store %c, %j, None:ptr<f64> [0]
    %made: ptr<f64> = call %item, %b ['wave']
    store %c, %j, %made [0]
  %y: f64 = call %c, 2 ['total']
  yield %y""",
    "grown, with nulls and constants": """
  %first: ptr<ref> = alloc 2
  %fixed: ptr<f64> = table ['2.0']
  store %first, 0, %fixed [0]
  %c: ptr<ref> = for %n, %first
  do(%i: i64, %old: ptr<ref>):
    %used: i64 = add %i, 2
    %room: i64 = add %i, 3
    %new: ptr<ref> = alloc %room
    for %used [True]
    do(%k: i64):
      %moved: ptr<f64> = load %old, %k [0]
      store %new, %k, %moved [0]
    %last: ptr<f64> = load %new, %i [0]
    %b: f64 = load %x, %i
    %made: ptr<f64> = call %last, %b ['wave']
    %j: i64 = add %i, 1
    store %new, %j, %made [0]
    yield %new
  %y: f64 = call %c, %n ['total']
  yield %y""",
    "nested, and written through": """
  %rows: ptr<refs> = alloc %n
  %shared: ptr<f64> = call %x, 0.5 ['wave']
  for %n
  do(%i: i64):
    %row: ptr<ref> = alloc 2
    %b: f64 = load %x, %i
    %made: ptr<f64> = call %x, %b ['wave']
    store %row, 0, %made [0]
    store %row, 1, %shared [0]
    store %rows, %i, %row [0]
  %y: f64 = for %n, 0.0
  do(%j: i64, %sum: f64):
    %read: ptr<ref> = load %rows, %j [0]
    %item: ptr<f64> = load %read, 1 [0]
    %v: f64 = load %item, 0
    %w: f64 = cos %v
    store %item, 0, %w
    %term: f64 = call %read, 2 ['total']
    %more: f64 = add %sum, %term
    yield %more
  yield %y""",
    "float fields, resized": """
  %pairs: ptr<pair> = for %n, None:ptr<pair>
  do(%i: i64, %old: ptr<pair>):
    %room: i64 = add %i, 1
    %new: ptr<pair> = resize %old, %i, %room
    %b: f64 = load %x, %i
    %e: f64 = exp %b
    store %new, %i, %b [0]
    store %new, %i, %i [1]
    store %new, %i, %e [2]
    accumulate %new, 0, %b [2]
    yield %new
  %y: f64 = for %n, 1.0
  do(%j: i64, %product: f64):
    %k: i64 = load %pairs, %j [1]
    %u: f64 = load %pairs, %k [0]
    %v: f64 = load %pairs, %j [2]
    store %pairs, %j, 0.0 [2]
    %more: f64 = fma %product, %u, %v
    yield %more
  yield %y""",
    "chain": """
  %head: ptr<link> = for %n, None:ptr<link>
  do(%i: i64, %tail: ptr<link>):
    %cell: ptr<link> = alloc 1
    %b: f64 = load %x, %i
    %made: ptr<f64> = call %x, %b ['wave']
    store %cell, 0, %b [0]
    store %cell, 0, %made [1]
    store %cell, 0, %tail [2]
    yield %cell
  %end: ptr<link>, %y: f64 = for %n, %head, 1.0
  do(%j: i64, %at: ptr<link>, %product: f64):
    %u: f64 = load %at, 0 [0]
    %held: ptr<f64> = load %at, 0 [1]
    %next: ptr<link> = load %at, 0 [2]
    %v: f64 = load %held, 0
    %more: f64 = fma %product, %v, %u
    yield %next, %more
  yield %y""",
}


def backends(module, signature=SIGNATURE):
    usual = compile_module(module, replace(signature, modes=("jvp",)))
    return [Interpreted(usual), Interpreted(compile_module(module, signature, naive=True))]


def unoptimised(module, signature=SIGNATURE):
    return lambda x: run_interpreted(module, signature, x)


@pytest.mark.parametrize("name", BODIES)
def test_handwritten_records(name):
    module = parse_module(HEAD + BODIES[name])
    check_on(backends(module), unoptimised(module), X)


def test_a_taped_column_may_hold_an_argument_that_is_written():
    def f(x):
        views = [x[:i] if i % 2 else x * x[i] for i in range(len(x))]
        total = sum(np.sum(view * view) for view in views)
        x *= total
        return total

    check(f, X)


def test_columns_of_one_type_do_not_alias():
    b = Builder(Region())
    loaded = []
    for _ in range(2):
        column = b.alloc(references(Buffer(F64)), [ONE])
        b.store(column, ZERO, b.alloc(F64, [ONE]), 0)
        loaded.append(b.load(column, ZERO, 0))
    aliasing = Aliasing(Module({"f": Function("f", b.region)}, ("f",)))
    assert all(map(aliasing.roots, loaded)) and not aliasing.may_alias(*loaded)


def test_rewritable_records_are_printed_and_parsed():
    text = print_module(parse_module(HEAD + BODIES["overwritten"]))
    assert "rewritable ref(" in text and print_module(parse_module(text)) == text


def gradient_module(f, split):
    """The IR of x -> the gradient of f, and its signature."""
    module, signature = translated(f, X)
    for step in BEFORE_DIFFERENTIATION:
        module = step(module)
    modes, _ = differentiate(module, signature)
    used = [modes["augmented"], modes["reverse"]] if split else [modes["vjp"]]
    functions = {name: function for mode in used for name, function in mode.functions.items()}
    b = Builder(Region(), signature.span)
    x = [b.region.add_param(param.type) for param in module.functions["primal"].params]
    seeds = [const(F64, 1), b.clear(b.alloc(F64, [x[1]]), x[1])]

    def call(name, operands):
        return Rewriter(b).inline(functions.pop(name).body, operands)

    call("reverse", call("augmented", x)[1:] + seeds) if split else call("vjp", x + seeds)
    b.region.yields = [seeds[1], *x[1:]]
    entry = Function("primal", b.region, signature.span)
    return Module({**functions, "primal": entry}, ("primal",)), replace(signature, result=VECTOR)


def recurrence(x):
    s = 1.0
    for i in range(len(x)):
        for j in range(i):
            s = np.sin(s * x[j]) + x[i]
    return s


def carried_arrays(x):
    u, v = x, x * x
    for _ in range(len(x)):
        u, v = np.tanh(u * v), u + 0.5
    return u @ v


def long_while(x):
    v, steps = x * 1.0, 0
    while steps < 4 * len(x):
        v = np.sin(v) + 0.1 * x if steps % 3 else v * v[0]
        steps += 1
    return np.sum(v * v)


def descend(v, depth):
    return v[0] if depth == 0 else np.sin(descend(v * v[depth], depth - 1)) * v[1]


def recursive(x):
    return descend(x, len(x) - 2)


def in_place(x):
    v = x.copy()
    for i in range(1, len(x)):
        v[i] *= np.cos(v[i - 1])
        v[:i] += np.outer(v, x)[:i] @ v * 0.1
    return v @ v


@pytest.mark.parametrize("split", [False, True], ids=["combined", "split"])
@each(recurrence, carried_arrays, long_while, recursive, in_place)
def test_reverse_over_reverse(f, split):
    module, signature = gradient_module(f, split)
    check_on(backends(module, signature), unoptimised(module, signature), X)


def test_records_in_a_library(tmp_path):
    cases = [(parse_module(HEAD + body), SIGNATURE) for body in BODIES.values()]
    cases += itertools.starmap(gradient_module, [(long_while, False), (recursive, True)])
    for case, native in zip(cases, built([compile_module(*case) for case in cases], tmp_path), strict=True):
        check_on([native], unoptimised(*case), X)
