"""The models in examples/from_enzyme against closed forms, their drivers, and the page that shows them."""

import copy
import functools
import re
import runpy
import shutil
import sys
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from handmade import STRICT, run

import adcc

ROOT = Path(__file__).parents[1]
MODELS = ["closure_rule", "flat_parameters", "regression", "square_kernel", "stateful_rnn"]
SINGLE, PRINTED = 2e-4, 1e-5


class Examples:
    """A copy of the folder, in which each model is built when it is first needed."""

    def __init__(self, folder):
        self.folder = shutil.copytree(ROOT / "examples/from_enzyme", folder)
        self.library = functools.cache(lambda name: adcc.load(self._build(name)))

    def _build(self, name):
        return adcc.build(self.folder / f"{name}.py", self.folder / f"lib{name}.so").library

    def arguments(self, name, *size):
        return runpy.run_path(self.folder / f"{name}.py")["example"](*size)

    def python_driver(self, name, *options):
        self.library(name)
        return run(self.folder, sys.executable, f"run_{name}.py", *options)

    def c_driver(self, name, *options):
        self.library(name)
        linking = ["-L.", f"-l{name}", "-lm", "-Wl,-rpath,$ORIGIN", "-o", f"run_{name}"]
        run(self.folder, "cc", "-std=c99", *STRICT, f"run_{name}.c", *linking)
        return run(self.folder, f"./run_{name}", *options)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return Examples(tmp_path_factory.mktemp("examples") / "from_enzyme")


def close(got, want, tolerance=1e-12):
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.max(np.abs(want)))


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d+\.\d+", text)]


def through_time(net, xs, ys, turns):
    """The loss, the last state and the gradients of the RNN, in float64."""
    W, b, init, w = (a.astype(float) for a in (net.rnn.Whh, net.rnn.bh, net.rnn.init, net.dec.weight))
    loss, (d_W, d_b, d_init, d_w) = 0.0, map(np.zeros_like, (W, b, init, w))
    for i in range(xs.shape[2]):
        states = [init]
        for _ in range(turns + 1):
            states.append(np.tanh(W @ states[-1] + b + xs[:, :, i]))
        error = w @ states[-1] - ys[:, i]
        loss += error @ error / ys.size
        d_w += states[-1] @ error * 2 / ys.size
        d_h = np.outer(w, error * 2 / ys.size)
        for t in range(turns, -1, -1):
            d_z = d_h * (1 - states[t + 1] ** 2)
            d_W, d_b, d_h = d_W + d_z @ states[t].T, d_b + d_z, W.T @ d_z
        d_init += d_h
    return loss, states[-1], {"rnn.Whh": d_W, "rnn.bh": d_b, "rnn.h": 0 * init, "rnn.init": d_init, "dec.weight": d_w}


@pytest.mark.parametrize("name", ["loss", "loss_inactive_reset"])
@pytest.mark.parametrize("size", [(6, 4, 1, 0), (6, 4, 3, 2), (67, 131, 9, 1)], ids=str)
def test_rnn_gradients_in_combined_and_split_mode(examples, name, size):
    f = getattr(examples.library("stateful_rnn"), name)
    net, *rest = examples.arguments("stateful_rnn", *size)
    loss, _, want = through_time(net, *rest)
    if name == "loss_inactive_reset":
        want["rnn.init"] *= 0
    combined = f.value_and_grad(copy.deepcopy(net), *rest)
    value, tape = f.augmented(net, *rest)
    for array in (net.rnn.Whh, net.rnn.h, net.rnn.init, net.dec.weight, *rest[:2]):
        array[:] = np.nan
    for got, gradient in (combined, (value, f.reverse(tape))):
        close(got, loss, SINGLE)
        for field in want:
            close(attrgetter(field)(gradient), want[field], SINGLE)


@pytest.mark.parametrize("mode", ["__call__", "grad", "augmented"])
def test_rnn_state_comes_back_in_an_array_of_its_own(examples, mode):
    f = getattr(examples.library("stateful_rnn").loss, mode)
    net, xs, ys, turns = examples.arguments("stateful_rnn")
    init, before, other = net.rnn.init, net.rnn.init.copy(), copy.deepcopy(net)
    f(net, xs, ys, turns)
    f(other, -xs, ys, turns)
    close(net.rnn.h, through_time(net, xs, ys, turns)[1], SINGLE)
    assert net.rnn.h.dtype == np.float32 and net.rnn.init is init and np.array_equal(init, before)


def test_rnn_tape_is_a_few_states_for_each_step(examples):
    net, xs, ys, turns = examples.arguments("stateful_rnn", 40, 64, 32)
    _, tape = examples.library("stateful_rnn").loss.augmented(net, xs, ys, turns)
    assert tape.nbytes < 3 * (turns + 1) * xs.nbytes  # under 4 GB at the full size


def test_rnn_driver(examples):
    loss, state, want = through_time(*examples.arguments("stateful_rnn"))
    norms = map(np.linalg.norm, (want["rnn.Whh"], want["rnn.init"], state))
    close(numbers(examples.python_driver("stateful_rnn"))[:4], [loss, *norms], PRINTED)


@pytest.mark.parametrize("name", ["loss", "loss_map_reduce"])
@pytest.mark.parametrize("size", [(1, 5), (1000, 5), (1025, 16)], ids=str)
def test_regression_gradients(examples, name, size):
    X, Y, weights, bias = examples.arguments("regression", *size)
    A = np.column_stack([X, np.ones(len(X))])
    errors = A @ np.append(weights, bias) - Y
    value, g = getattr(examples.library("regression"), name).value_and_grad(X, Y, weights, bias)
    close(value, errors @ errors, SINGLE)
    close(np.append(g.weights, g.bias), 2 * errors @ A, SINGLE)
    assert g.weights.dtype == g.bias.dtype == np.float32


def test_regression_host_finds_the_least_squares_fit_in_a_fixed_workspace(examples):
    output = examples.c_driver("regression", "2000")
    i, k = np.arange(1000), np.arange(1, 6)
    X = np.cos(np.outer(i, k))
    Y = X @ k + 0.5 + 0.1 * np.sin(i * i)
    fit, (least,), *_ = np.linalg.lstsq(np.column_stack([X, np.ones(1000)]), Y)
    assert numbers(output) == pytest.approx([Y @ Y, least, *fit], rel=SINGLE)
    first, last = re.findall(r"workspace (\d+)", output)
    assert first == last


def network_gradients(x, flat):
    W, w = flat[:25].reshape(5, 5), flat[30:35]
    t = np.tanh(W @ x + flat[25:30])
    d_z = w * (1 - t**2)
    return W.T @ d_z, np.concatenate([np.outer(d_z, x).ravel(), d_z, t, [1.0]])


def chosen_gradient(x, fallback, flat, use_x, seed):
    """For x, of `chosen_at_run_time` plus `seed` times the final x."""
    source, scale = x if use_x else fallback, np.array([x[1], 1, 1, 1, 1])
    d_source = network_gradients(source * scale, flat)[0] + (seed if use_x else 0)
    return (d_source * scale if use_x else seed) + np.array([0, d_source[0] * source[0], 1, 0, 0])


def test_flat_parameters_keep_their_dtypes(examples):
    model, (x, flat) = examples.library("flat_parameters"), examples.arguments("flat_parameters")
    (d_x, d_flat), g = network_gradients(x, flat), model.loss_both.grad(x, flat)
    assert (g.x.dtype, g.flat.dtype) == (np.float64, np.float32)
    close(g.x, d_x)
    close(model.loss.grad(x, flat), d_x)
    close(g.flat, d_flat, 1e-6)


def test_each_tape_knows_which_array_was_chosen(examples):
    f = examples.library("flat_parameters").chosen_at_run_time
    (x, flat), fallback, tapes = examples.arguments("flat_parameters"), np.linspace(2, 3, 5), {}
    for use_x in (True, False):
        arguments = x.copy(), fallback.copy(), flat.copy()
        _, tapes[use_x] = f.augmented(*arguments, use_x)
        close(arguments[0 if use_x else 1][0], (x if use_x else fallback)[0] * x[1])
        for array in arguments:
            array[:] = np.nan
    for use_x, tape in tapes.items():
        seed = np.arange(1.0, 6.0)
        close(f.reverse(tape, shadows={"x": seed.copy()}), chosen_gradient(x, fallback, flat, use_x, seed))


def test_flat_parameters_driver(examples):
    x, flat = examples.arguments("flat_parameters")
    d_x, d_flat = network_gradients(x, flat)
    chosen = [chosen_gradient(x, np.linspace(1, 2, 5), flat, use_x, 0.0) for use_x in (True, False)]
    close(numbers(examples.python_driver("flat_parameters")), np.ravel([d_x, d_flat[30:35], *chosen]), PRINTED)


Y, Z = np.array([0.5, -1.0, 2.0, 3.0]), np.linspace(0, 1, 5)
RAGGED_SLOPE = sum(j / i for j in range(1, 11) for i in range(1, j + 1))
WEIGHTS = np.array([30.0, 29.0, 25.0, 16.0])  # item k is the sum of j^2 over j > k


@pytest.mark.parametrize(
    "name, argument, seed, value, true_gradient",
    [
        ("mapped", Y, 10.0 ** np.arange(5), Y.sum() * Z, np.full(4, 10.0 ** np.arange(5) @ Z)),
        ("ragged", 1.5, 1.0, 1.5 * RAGGED_SLOPE, RAGGED_SLOPE),
        ("reused_buffer", Y, 1.0, 1.5 * WEIGHTS @ Y**2, 3 * WEIGHTS * Y),
    ],
    ids=["loop variable", "changing size", "reused buffer"],
)
def test_a_rule_sees_what_its_closure_held_at_the_call(examples, name, argument, seed, value, true_gradient):
    f = getattr(examples.library("closure_rule"), name)
    again, tape = f.augmented(argument)
    for got, gradient in (f.vjp(argument, seed=seed), (again, f.reverse(tape, seed))):
        close(got, value)
        close(gradient, 2 * true_gradient)


def test_a_rule_with_the_wrong_shape_is_refused_at_its_call(examples, tmp_path):
    with pytest.raises(adcc.CompileError, match=r"(?s)reverse rule of head_sum.*shape.*return head_sum\(v\)"):
        adcc.build(examples.folder / "closure_rule.py", tmp_path / "libwrong.so", export=["rule_with_wrong_shape"])


def test_closure_rule_driver(examples):
    slopes = [4 * Z.sum(), RAGGED_SLOPE, 3 * WEIGHTS @ Y]
    close(numbers(examples.python_driver("closure_rule")), np.outer(slopes, [2, 1]).ravel(), 1e-8)


def test_square_kernel_host_keeps_a_plain_tape_for_each_item(examples):
    assert numbers(examples.c_driver("square_kernel")) == [1, 2, 4, 4, 9, 6, 16, 8]
    fields = examples.library("square_kernel").square.tape_layout.fields
    assert sorted({field.type for field in fields}) == ["double", "int64_t"]


def test_square_kernel_in_a_compiled_loop(examples):
    A, seed = Y.copy(), np.arange(1.0, 5.0)
    _, gradient = examples.library("square_kernel").square_all.vjp(A, shadows={"A": seed.copy()})
    close(A, Y**2)
    close(gradient, 2 * Y * seed)


def test_the_page_quotes_the_examples_and_its_other_snippets_run(examples):
    blocks = re.findall(r"```(python|c)\n(.*?)```", (ROOT / "docs/from-enzyme.md").read_text(), re.DOTALL)
    sources = [" ".join(path.read_text().split()) for path in (ROOT / "examples/from_enzyme").glob("*.*")]
    snippets = [(kind, code) for kind, code in blocks if not any(" ".join(code.split()) in text for text in sources)]
    assert {kind for kind, _ in snippets} == {"python"}
    for name in MODELS:
        examples.library(name)
    run(examples.folder, sys.executable, "-c", "\n".join(code for _, code in snippets))
