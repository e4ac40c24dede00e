"""What the builder folds, shares and hoists, and that this never changes a value."""

import itertools
import random

import numpy as np
import pytest

from adcc.ir.builder import Builder
from adcc.ir.interpreter import Interpreter
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Function, Module, Region, const
from adcc.ir.ops import Status, evaluate, failure
from adcc.ir.types import BOOL, F32, F64, I32, I64
from adcc.ir.verifier import verify

TYPES = {"x": F64, "y": F64, "h": F32, "m": I64, "n": I64, "k": I32, "c": BOOL, "d": BOOL}


class Expressions:
    """Builds and evaluates trees such as `("add", "x", 1.0)`, whose names are those of `TYPES`."""

    def __init__(self):
        self.b = Builder(Region())
        self.params = {name: self.b.region.add_param(type) for name, type in TYPES.items()}

    def built(self, tree):
        if not isinstance(tree, tuple):
            return self.params.get(tree) or const({bool: BOOL, int: I64, float: F64}[type(tree)], tree)
        name, *operands = tree
        if not isinstance(name, str):
            return self.b.convert(self.built(*operands), name)
        return self.b.op(name, *map(self.built, operands))


def value_of(tree, point):
    if not isinstance(tree, tuple):
        return point[tree] if isinstance(tree, str) else np.array(tree)[()]
    name, operands = tree[0], [value_of(operand, point) for operand in tree[1:]]
    return evaluate(name, operands, None) if isinstance(name, str) else evaluate("convert", operands, name)


SIZE, OTHER = ("extent", "n"), ("extent", "m")


@pytest.mark.parametrize(
    ("tree", "simpler"),
    [
        (("mul", ("add", 1.0, 2.0), 4.0), 12.0),
        (("add", 2**63 - 1, 1), -(2**63)),
        (("add", -0.0, "x"), "x"),
        (("sub", "x", 0.0), "x"),
        (("add", ("neg", "y"), "x"), ("sub", "x", "y")),
        (("mul", -1.0, "x"), ("neg", "x")),
        (("div", ("mul", "x", 1.0), 1.0), "x"),
        (("mul0", "x", 0.0), 0.0),
        (("mul0", 2.0, "x"), ("mul", "x", 2.0)),
        (("neg", ("neg", "x")), "x"),
        (("mul", "x", "y"), ("mul", "y", "x")),
        ((F32, (F64, "h")), "h"),
        (("sub", ("mul", ("add", "m", 1), "n"), "n"), ("mul", "m", "n")),
        (("and", "c", False), False),
        (("or", ("not", ("not", "c")), False), "c"),
        (("select", ("not", "c"), "x", "y"), ("select", "c", "y", "x")),
        (("select", "c", "d", False), ("and", "c", "d")),
        (("select", ("lt", "m", "n"), "n", "m"), ("max", "n", "m")),
        (("eq", ("select", "c", 1, 2), 1), "c"),
        (("lt", -1, SIZE), True),
        (("eq", SIZE, -1), False),
        (("max", SIZE, 0), SIZE),
        (("within", ("mod", "m", 3), 3), True),
        (("wrap", -1, SIZE), ("sub", SIZE, 1)),
        (("broadcast", 1, SIZE), SIZE),
        (("broadcast", ("broadcast", SIZE, OTHER), SIZE), ("broadcast", OTHER, SIZE)),
        (("stretch", "m", SIZE, SIZE), "m"),
        (("stretch", "m", 1, SIZE), 0),
    ],
    ids=str,
)
def test_identities(tree, simpler):
    e = Expressions()
    assert e.built(tree) is e.built(simpler)


@pytest.mark.parametrize(
    "tree",
    [
        ("add", "x", 0.0),
        ("sub", "x", -0.0),
        ("sub", "x", "x"),
        ("mul", "x", 0.0),
        ("div", "x", "x"),
        ("mul0", "x", np.inf),
        ("eq", "x", "x"),
        ("le", "x", "x"),
        ("sub", ("add", "x", "y"), "y"),
        ("select", ("lt", "x", "y"), "x", "y"),
        ("lt", 0, SIZE),
        ("within", 0, SIZE),
    ],
    ids=str,
)
def test_what_is_not_an_identity(tree):
    assert Expressions().built(tree).made_by(tree[0])


FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, np.inf, np.nan]
CONSTANTS = {F64: FLOATS, I64: [-2, -1, 0, 1, 3], BOOL: [False, True], F32: [], I32: []}
OPERATIONS = {
    F64: ["add", "sub", "mul", "div", "min", "max", "neg", "abs"],
    I64: ["add", "sub", "mul", "floordiv", "mod", "min", "max", "neg", "abs", "and", "or", "not"],
    BOOL: ["and", "or", "xor", "not"],
}
OPERATIONS |= {F32: OPERATIONS[F64], I32: OPERATIONS[I64]}


def random_tree(rng, type, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice([name for name in TYPES if TYPES[name] is type] * 3 + CONSTANTS[type])
    name, any_type = rng.choice([*OPERATIONS[type], "select", "convert"]), rng.choice([F64, I64, I64, F32, I32, BOOL])
    types = [BOOL, type, type] if name == "select" else [type] * (1 if name in ("neg", "abs", "not") else 2)
    if name == "convert" and (type, any_type) != (I64, F64) and (type, any_type) != (I64, F32):  # inf would overflow
        name, types = type, [any_type]
    elif name == "convert":
        name = "add"
    elif type is BOOL and rng.random() < 0.6:
        name, types = rng.choice(["lt", "le", "eq", "ne"]), [any_type] * 2
    return name, *(random_tree(rng, each, depth - 1) for each in types)


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_keep_their_values(seed):
    rng, e = random.Random(seed), Expressions()
    trees = [random_tree(rng, rng.choice([F64, I64, BOOL, BOOL]), 3) for _ in range(250)]
    e.b.region.yields = list(map(e.built, trees))
    verify(module := Module({"f": Function("f", e.b.region)}, ("f",)))
    drawn = {"f": FLOATS, "i": range(-4, 5), "b": [False, True]}
    for _ in range(20):
        point = {name: type.dtype.type(rng.choice(drawn[type.dtype.kind])) for name, type in TYPES.items()}
        for tree, result in zip(trees, Interpreter(module).call("f", list(point.values())), strict=True):
            with np.errstate(all="ignore"):
                assert repr(result) == repr(value_of(tree, point)), (tree, point)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("fma", (1 + 2.0**-52, 1 - 2.0**-52, -1.0), -(2.0**-104)),
        ("fma", (1e308, 2.0, -1e308), 1e308),
        ("fma", (1e308, -4.0, 1e308), -np.inf),
        ("fma", (1e308, 4.0, -np.inf), -np.inf),
        ("digamma", (-1e-12,), 1e12 - np.euler_gamma),
        ("tgamma", (-1e-320,), -np.inf),
    ],
)
def test_constants_are_folded_as_accurately_as_code_computes(name, operands, expected):
    folded = Builder(Region()).op(name, *(const(F64, operand) for operand in operands))
    assert folded.value == pytest.approx(expected, rel=1e-15, abs=0)


def test_an_invariant_leaves_loops_but_not_a_branch_around_them():
    e = Expressions()
    b, made = e.b, []

    def inner(i, j):
        made.extend([e.built(("sin", "x")), b.op("mul", i, i), b.op("add", i, j)])

    count = e.built(SIZE)
    b.branch(e.built("c"), lambda: b.loop(count, lambda i: b.loop(count, lambda j: inner(i, j))))
    assert [value.region.depth for value in made] == [1, 2, 3]
    assert e.built(("sin", "x")) is not made[0]


def test_a_condition_is_known_inside_its_branch_only():
    e = Expressions()
    b, seen = e.b, []

    def look():
        seen.append((b.truth(e.built("c")), b.truth(e.built("d"))))

    b.branch(e.built(("and", "c", ("not", "d"))), look, look)
    look()
    assert seen == [(True, False), (None, None), (None, None)]


def test_a_check_is_made_once():
    e = Expressions()
    for condition, _ in itertools.product([TRUE, e.built("c")], range(2)):
        e.b.check(condition, failure(Status.RAISED, "ValueError", "refused"))
    assert [op.name for op in e.b.region.ops] == ["check"]


def test_the_range_of_a_loop_index_is_known():
    e = Expressions()
    b, count, seen = e.b, e.built(SIZE), []
    b.loop(count, lambda i: seen.extend(b.op("within", b.op("add", i, k), count) for k in (ZERO, ONE)))
    assert seen[0] is TRUE and seen[1] not in (TRUE, FALSE)
