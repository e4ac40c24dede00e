"""NEVER EDIT. Python as written for adcc 0.1. Each function takes the compiled model, and must pass in every release.

Every expected number is a closed form, and exact in floating point.
"""

import inspect
import pickle
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_equal, assert_raises, assert_raises_regex

W, Y = np.array([1.0, 2.0]), np.array([3.0, 4.0])


def reverse_mode(m):
    assert m.loss(W, Y) == 35 and m.loss([1, 2], y=Y, scale=2) == 70
    assert_equal(m.loss.grad(W, Y), [9, 48])
    assert_equal(m.loss.value_and_grad(W, Y, wrt=("w",)), (35, ([9, 48],)))
    shadow = np.ones(2)
    assert_equal(m.loss.vjp(W, Y, seed=2, shadows={"w": shadow}, wrt="w"), (35, [19, 97]))
    assert_equal(shadow, [19, 97])
    assert_equal(m.squares.vjp(W, seed=Y), ([1, 4], [6, 16]))
    assert m.marks.value_and_grad(2.0, 3) == (35, 33)


def split_mode(m):
    w = W.copy()
    value, tape = m.loss.augmented(w, Y)
    w[:] = 0
    assert value == 35 and tape.nbytes >= m.loss.tape_layout.size >= m.loss.tape_layout.alignment
    assert_equal([m.loss.reverse(tape), m.loss.reverse(tape, -1)], [[9, 48], [-9, -48]])
    assert_equal(m.loss.reverse(tape, seed=1, shadows={"w": np.ones(2)}, wrt="w"), [10, 49])
    for field in m.loss.tape_layout.fields:
        assert field.name.isidentifier() and field.type and field.offset >= 0 and (field.line or 1) > 0
    assert_raises(ValueError, m.marks.reverse, tape)


def written_arguments(m):
    state, finals, cell = np.array([2.0, 3.0]), {}, SimpleNamespace(h=np.array([3.0]))
    value, gradients = m.step.vjp(state, 5.0, shadows={"state": np.array([1.0, 0.0])})
    assert value is None and gradients._fields == ("state", "k")
    assert_equal([state, *gradients], [[30, 3], [15, 10], 6])
    assert m.step.jvp(state, 1.0, tangents={"k": 1.0}, finals=finals) == (None, None)
    assert_equal(finals, {"state": [90, 0]})
    assert m.advance.vjp(cell, shadows={"cell": {"h": np.ones(1)}})[1].h[0] == 2 and cell.h[0] == 6


def structs_and_lists(m):
    arguments = [SimpleNamespace(W=Y, gain=2.0, repeats=5)], [1.0], (0.5, 7)
    pair, gradients = m.stack.vjp(*arguments, seed=(2.0, None))
    assert (pair.first, pair.new) == (31.5, 8) and gradients.offsets == [2]
    assert_equal(vars(gradients.layers[0]), {"W": [20, 0], "gain": 30, "repeats": None})
    assert m.stack.vjp(*arguments, seed={"first": 1.0}, wrt="layers.gain")[1] == [15]


def modes_on_request(m):
    assert m.loss.jvp(W, Y, tangents={"w": W}, wrt="w") == (35, 105)
    assert_equal(m.loss.hvp(W, Y, tangents={"w": W}, seed=2, wrt="w"), [36, 192])
    assert_equal(m.loss.hessian(W, Y, seed=2, wrt="w"), [[36, 0], [0, 96]])
    assert_equal(m.squares.jacobian(W, wrt="x"), [[2, 0], [0, 4]])
    assert_equal(m.loss.sparse_hessian(W, Y, seed=2, wrt="w").toarray(), [[36, 0], [0, 96]])
    assert_equal(m.squares.sparse_jacobian(W, wrt="x").indices, [0, 1])
    assert_raises(TypeError, m.squares.hessian, W)


def frameworks(m):
    fun, x0, unflatten = m.loss.objective(W, Y, wrt="w")
    assert_equal([fun(x0), unflatten(x0), fun.hessp(x0, x0)], [(35, [9, 48]), W, [18, 96]])
    assert_equal([fun.dense_hess(x0), fun.hess(x0).toarray()], [[[18, 0], [0, 48]]] * 2)
    fun, x0, _ = m.squares.least_squares(W, wrt="x")
    assert_equal([fun(x0), fun.dense_jac(x0), fun.jac(x0).data], [[1, 4], [[2, 0], [0, 4]], [2, 4]])
    assert callable(m.loss.ode)
    inspect.signature(m.loss.torch).bind()
    inspect.signature(m.loss.jax).bind(shape=None, finals=True)


def other_types_and_failures(m):
    table = np.array([[1, 2], [3, 4]], np.float32)
    value, gradient = m.pick.value_and_grad(table, [1], 0, negate=True)
    assert value == -3 and type(value) is np.float32 and gradient.dtype == np.float32 and gradient[1, 0] == -1
    assert_raises_regex(IndexError, "^model.py:35: ", m.pick, table, [1], 2)
    assert_raises_regex(KeyError, "no such column", m.pick, table, [1], -1)
    assert_raises_regex(TypeError, "column", m.pick, table, [1], 0.5)
    assert_raises(ValueError, m.loss, W, Y[:1])
    assert_raises(ValueError, m.loss.grad, W, Y, wrt="y")
    assert_raises(TypeError, m.squares.grad, W)


def description(m):
    assert m.__all__ == ["loss", "squares", "step", "pick", "stack", "advance", "marks"]
    assert m.loss.__name__ == "loss" and m.loss.__doc__ == "A weighted sum of cubes."
    assert [*inspect.signature(m.loss).parameters] == ["w", "y", "scale"] and m.loss.uses_extension in (False, True)


def pickles(m):
    assert_equal(pickle.loads(pickle.dumps(m.loss.grad))(W, Y), [9, 48])


USES = [
    reverse_mode,
    split_mode,
    written_arguments,
    structs_and_lists,
    modes_on_request,
    frameworks,
    other_types_and_failures,
    description,
    pickles,
]
