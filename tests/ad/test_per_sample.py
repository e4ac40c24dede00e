"""A loop over samples runs with its own reverse, on scratch arrays of its own, and keeps nothing across samples."""

import numpy as np
from backends import compiled
from checking import check
from running import each, translated

from adcc.ad.deferral import defer
from adcc.ad.facts import Facts
from adcc.ad.needs import Needs
from adcc.ir.analysis.escape import holds_buffers
from adcc.ir.nodes import is_buffer
from adcc.ir.passes.schedule import simplify

RNG = np.random.default_rng(0)
W, X = RNG.standard_normal((3, 2)), RNG.standard_normal((5, 2))


def softmax(w, x):
    total, scores = 0.0, np.empty(len(w))
    for i in range(len(x)):
        for k in range(len(w)):
            z = w[k] * np.tanh(x[i] - w[k])
            scores[k] = (z @ z) * z[0]
        total += np.log(np.exp(scores - scores.max()).sum())
    return total / len(x)


def perceptron(w, x):
    total, hidden = 0.0, np.zeros(len(w))
    for i in range(len(x)):
        for j in range(len(w)):
            hidden[j] = 0.5
            for k in range(w.shape[1]):
                hidden[j] += w[j, k] * x[i, k]
            hidden[j] = np.tanh(hidden[j])
        total += (hidden.sum() - 1) ** 2
    return total


def spare_room(w, x):
    total, distances = 0.0, np.zeros(len(w) + len(x))
    for i in range(len(x)):
        for k in range(len(w)):
            distances[k] = np.sum((x[i] - w[k]) ** 2)
        best = np.inf
        for k in range(len(w)):
            best = min(best, distances[k])
        total += best
    return total


def product_into_scratch(w, x):
    total, square = 0.0, np.empty((len(w), len(w)))
    for i in range(len(x)):
        square[:] = (w * x[i]) @ w.T
        total += np.sin(square @ square).sum()
    return total


def chained(w, x):
    total = 0.0
    for i in range(len(x)):
        total += np.sin(x[i] @ w[0])
    total *= 2
    for k in range(len(w)):
        total -= np.exp(w[k] @ x[0])
    if w[0, 0] > 0:
        total += 1
        for k in range(len(w)):
            total += np.cos(w[k, 1])
    for i in range(len(x)):
        total += np.cos(x[i, 1])
    return total


def likelihood(w, x):
    total = 0.0
    for i in range(len(x)):
        total += np.sin(x[i] @ w[0]) ** 2
    sigma = np.exp(w[1, 0])
    return -0.5 * (total + w[2, 1]) / sigma**2 - len(x) * np.log(sigma)


def weighted_inner_sums(w, x):
    total = 0.0
    for i in range(len(x)):
        weight = np.tanh(x[i, 0])
        total += weight * np.exp(w * x[i]).sum() * weight
    return total * w[0, 0]


def undeferred_loops(f):
    module, signature = translated(f, W, X)
    facts = Facts(simplify(module), signature)
    deferred = defer(facts, Needs(facts).values).deferred
    return [op for op in facts.entry.body.ops if op.regions and op in facts.active.ops and op not in deferred]


@each(softmax, perceptron, spare_room, product_into_scratch, chained, likelihood, weighted_inner_sums)
def test_the_loop_over_samples_is_deferred(f):
    assert not undeferred_loops(f)
    check(f, W, X)
    check(f, -W, X)


def reads_the_last_sample(w, x):
    total, state = 0.0, np.ones(len(w))
    for i in range(len(x)):
        for k in range(len(w)):
            state[k] = np.sin(state[k] + w[k] @ x[i])
        total += state @ state
    return total


def reads_ahead(w, x):
    total, state = 0.0, np.ones(len(w))
    for i in range(len(x)):
        for k in range(len(w)):
            state[k] = w[k] @ x[i]
            total += state[k] * state[len(w) - 1 - k]
    return total


def writes_a_part(w, x):
    total, state = 0.0, np.ones(len(w))
    for i in range(len(x)):
        state[1:] = w[1:, 0] * x[i, 0]
        total += np.sin(state.sum())
    return total


def writes_sometimes(w, x):
    total, state = 0.0, np.ones(len(w))
    for i in range(len(x)):
        if x[i, 0] > 0:
            state[:] = w[:, 0] * x[i, 0]
        total += np.sin(state.sum())
    return total


def read_afterwards(w, x):
    total, state = 0.0, np.ones(len(w))
    for i in range(len(x)):
        state[:] = w[:, 0] * x[i, 0]
        total += np.sin(state.sum())
    return total + state[0]


def reads_the_sum_so_far(w, x):
    total = np.sin(x).sum()
    start = total
    for k in range(len(w)):
        total += w[k, 0] * start
    if w[0, 0] > 0:
        total += np.sin(total)
    return total


@each(reads_the_last_sample, reads_ahead, writes_a_part, writes_sometimes, read_afterwards, reads_the_sum_so_far)
def test_what_lasts_beyond_an_iteration_is_kept(f):
    assert undeferred_loops(f)
    check(f, W, X)


def test_of_two_sums_that_are_multiplied_the_larger_is_deferred():
    def f(w, x):
        return np.sin(w[0]).sum() * np.cos(x * w[1]).sum()

    (loop,) = undeferred_loops(f)
    assert any(op.name == "sin" for op in loop.walk())
    check(f, W, X)


@each(softmax, perceptron, product_into_scratch)
def test_the_arrays_of_a_nest_share_one_buffer(f):
    for mode in compiled(f, W, X).modes.values():
        assert not any(holds_buffers(value.type) for op in mode.walk() for value in op.results if is_buffer(value))
