"""Normal forms and proofs of sign, against evaluation."""

import itertools
import math
import random

import pytest

from adcc.ir.intervals import interval
from adcc.ir.nodes import Const
from adcc.ir.parser import parse_module
from adcc.ir.polynomial import Polynomial, at_most, is_natural, polynomial

NEST = """
entry @f(%a: i64, %b: i64):
  %m: i64 = extent %a
  %n: i64 = max %b, 0
  for %m
  do(%i: i64):
    for %n
    do(%j: i64):
"""
MEANINGS = {
    "add": int.__add__,
    "sub": int.__sub__,
    "mul": int.__mul__,
    "min": min,
    "max": max,
    "extent": int,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
}
POINTS = [(a, b, i, j) for a in range(5) for b in range(5) for i in range(a) for j in range(b)]
POINTS += [(a, b, a - 1, j) for a in (3, 2**32, 2**48) for b in (2**32, 2**62 + 1, 2**63 - 1) for j in (2, 2**32 - 1)]


def nest(lines, yields):
    """The function and the values that its innermost body yields. Nothing is folded."""
    text = NEST + "".join(f"      {line}\n" for line in [*lines, f"yield {yields}"])
    function = parse_module(text).functions["f"]
    return function, function.body.ops[-1].body.ops[0].body.yields


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


def values_at(function, point):
    loops = [op for op in function.body.walk() if op.is_loop]
    values = dict(zip([*function.params, *(loop.body.params[0] for loop in loops)], point, strict=True))
    for op in function.body.walk():
        if not op.is_loop:
            operands = (v.value if isinstance(v, Const) else values[v] for v in op.operands)
            values[op.result] = wrapped(MEANINGS[op.name](*operands))
    return values


def evaluated(p, values):
    return sum(factor * math.prod(values[atom] for atom in monomial) for monomial, factor in p.terms.items())


@pytest.mark.parametrize("seed", range(4))
def test_random_forms_and_proofs_hold_at_every_point(seed):
    rng, proofs = random.Random(seed), 0
    for _ in range(12):
        names, lines = ["%a", "%b", "%m", "%n", "%i", "%j"], []
        for k in range(8):
            name = rng.choice(["add", "sub", "mul", "mul", "min", "max", "floordiv", "mod"])
            lines.append(f"%{k}: i64 = {name} {rng.choice(names)}, {rng.choice([*names, -2, 1, 3])}")
            names.append(f"%{k}")
        function, made = nest(lines, ", ".join(names))
        claims = [(u, v, k) for u, v in itertools.permutations(made, 2) for k in (0, 1) if at_most(u, v, k)]
        proofs += len(claims)
        for values in (values_at(function, point) for point in POINTS):
            assert all(wrapped(evaluated(polynomial(value), values)) == values[value] for value in made), lines
            assert all(interval(value).low <= values[value] <= interval(value).high for value in made), lines
            assert all(values[u] + margin <= values[v] for u, v, margin in claims), lines
    assert proofs > 200


def test_algebra_agrees_with_evaluation():
    rng, (_, atoms) = random.Random(0), nest([], "%a, %b, %i")

    def drawn():
        factors = [polynomial(rng.choice(atoms)) + rng.randint(-2, 2) for _ in range(2)]
        return factors[0] * factors[1] * Polynomial.number(rng.randint(-3, 3))

    for _ in range(200):
        p, q, values = drawn(), drawn(), {atom: rng.randint(-9, 9) for atom in atoms}
        x, y = evaluated(p, values), evaluated(q, values)
        assert [evaluated(r, values) for r in (p + q, p - q, p * q)] == [x + y, x - y, x * y]
        assert (p * q).key == (q * p).key and (p - p).constant == 0
        assert evaluated(p.substitute({atoms[0]: q}), values) == evaluated(p, values | {atoms[0]: y})
        quotient, rest = p.divide((atoms[0],), 2)
        assert 2 * values[atoms[0]] * evaluated(quotient, values) + evaluated(rest, values) == x


FLAT = ["%row: i64 = mul %i, %n", "%flat: i64 = add %row, %j", "%size: i64 = mul %m, %n"]


@pytest.mark.parametrize(
    ("lines", "pair", "margin"),
    [
        ([], "%i, %m", 1),
        ([], "%j, %b", 1),
        ([], "0, %j", 0),
        (FLAT, "%flat, %size", 1),
        (FLAT, "0, %flat", 0),
        (["%r: i64 = mod %a, 7"], "%r, 7", 1),
        (["%half: i64 = floordiv %i, 2"], "%half, %m", 1),
        (["%least: i64 = min %a, %i"], "%least, %m", 1),
    ],
)
def test_the_largest_margin_is_proved(lines, pair, margin):
    _, (low, high) = nest(lines, pair)
    gap = polynomial(high) - polynomial(low)
    assert is_natural(gap - margin) and not is_natural(gap - margin - 1)
    assert at_most(low, high, margin) == (lines is not FLAT)  # those products may wrap


def test_nothing_is_proved_of_a_product_that_may_wrap():
    _, (zero, product) = nest([f"%hash: i64 = mul %i, {2**62}"], "0, %hash")
    assert not at_most(zero, product)
