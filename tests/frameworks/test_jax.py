"""`f.jax()`, against closed forms and the same functions written in JAX."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import framework_model as model
import numpy as np
import pytest

jax = pytest.importorskip("jax", reason="JAX is not installed")
jnp = jax.numpy
X, C = np.array([1.0, 2.0]), np.array([3.0, 4.0])


@pytest.fixture(autouse=True)
def x64():
    with jax.enable_x64(True):
        yield


def close(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-12), found, expected)


@pytest.mark.parametrize("source", ["loaded", "bindings"])
def test_a_scalar_with_constants_integers_and_keywords(source, request):
    loss = request.getfixturevalue(source).loss.jax()
    close((loss(X, [3, 4]), jax.jit(loss)(X, c=C, power=3, seed=2.0)), (19, 114))
    both = jax.value_and_grad(lambda x, seed: 3 * loss(x, C, seed=seed), (0, 1))
    close(both(X, 0.5), (57, (6 * C * X, 114)))
    close(jax.jit(both)(X, 0.5), (57, (6 * C * X, 114)))


def test_a_gradient_takes_one_call_and_no_callback(loaded):
    text = jax.jit(jax.value_and_grad(loaded.loss.jax())).lower(X, C).as_text()
    assert text.count("custom_call") == 1 and "callback" not in text


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda xs: jax.vmap(f, (0, None))(xs, 3.0),
        lambda f: lambda xs: jax.jacrev(f, (0, 1))(xs[0], 3.0),
        lambda f: lambda xs: jax.vmap(jax.grad(lambda x: jax.jit(f)(x, x[0]).total))(xs),
        lambda f: jax.grad(lambda xs: jax.vmap(jax.vmap(f, (None, 0)), (0, None))(xs, xs[1]).scaled.sum()),
        lambda f: jax.grad(lambda xs: jax.lax.scan(lambda a, x: (jnp.sin(f(x, a).total), None), 0.3, xs)[0]),
        lambda f: jax.grad(lambda xs: jax.checkpoint(f)(xs[0], xs[1, 1]).scaled[1]),
    ],
)
def test_compositions(loaded, transform):
    def floats(f):
        return lambda x, a: model.Summary(None, *f(x, a)[1:])

    xs = jnp.array([[1.0, 2.0], [0.5, -1.0], [0.1, 0.2]])
    close(jax.jit(transform(floats(loaded.summary.jax())))(xs), jax.jit(transform(floats(model.summary)))(xs))


def test_named_extents_and_integer_results(loaded):
    summary = jax.jit(loaded.summary.jax())
    close(tuple(summary(X, 3.0)), (2, 15, 3 * X * X))
    assert summary(np.empty(0), 3.0).scaled.shape == (0,)
    close(jax.grad(lambda x: (found := summary(x, 3.0)).count * found.total)(X), 12 * X)


def test_lists_structs_and_tuples(loaded):
    def total(network, W, gain, v):
        first, second = network([model.Layer(X[None], 2, gain), model.Layer(W, 3, 0.5)], (v, 1))
        return first * second

    network, inputs = loaded.network.jax(shape=lambda layers, _: [()] * len(layers)), (np.outer(X, C), 1.5, C)
    both = jax.value_and_grad(total, (1, 2, 3))
    close(both(network, *inputs), both(model.network, *inputs))
    assert network([], (X, 0)) == []


def test_float32_without_x64(loaded):
    with jax.enable_x64(False):
        gather, index = loaded.gather.jax(shape=lambda x, index, shift: index.shape), jnp.array([1, 0, 1])
        value, gradient = jax.jit(jax.value_and_grad(lambda x: gather(x, index, 1).sum()))(jnp.array([2.0, 4, 6]))
        assert gradient.dtype == np.float32
        close((value, gradient), (32, np.array([16, 2, 4])))
        with pytest.raises(TypeError, match=r"'shift' does not fit in int32"):
            gather([1.0], index, np.int64(2**32))
        with pytest.raises(TypeError, match=r"'x' is float64.*jax_enable_x64"):
            loaded.root.jax()(4.0)


def test_written_arguments_come_back_as_finals(loaded):
    step = loaded.step.jax(finals=True)

    def compiled(state, k):
        value, finals = step(state, k, jnp.zeros(1))
        return finals["state"], value

    def by_hand(state, k):
        state = state + 0.1 * jnp.array([state[1], -k * state[0] ** 2])
        return state, state[0] * state[1]

    def run(advance, state, k):
        last, values = jax.lax.scan(advance, state, jnp.full(3, k))
        return last[0] + values.sum()

    both, state = jax.value_and_grad(run, (1, 2)), jnp.array(X)
    close(both(compiled, state, 0.7), both(by_hand, state, 0.7))
    close(jax.grad(lambda k: compiled(state, k)[0][1])(0.7), -0.1)
    close((step(state, 0.7, [0])[1]["scratch"], state), (0.7, X))
    with pytest.raises(TypeError, match="'scratch' is being differentiated"):
        jax.grad(lambda k: step(state, k, [0])[1]["scratch"][0])(0.7)


def test_a_zero_seed_hides_an_infinite_gradient(loaded):
    root = loaded.root.jax()
    close(jax.vmap(jax.grad(lambda x: jnp.where(x > 0, root(x), 0.0)))(jnp.array([0.0, 4.0])), np.array([0, 0.25]))


def test_the_derivative_of_a_gradient_by_a_seed_of_zero(loaded):
    _, pullback = jax.vjp(loaded.root.jax(), 4.0)
    close(jax.grad(lambda seed: pullback(seed)[0])(0.0), 0.25)


def test_an_empty_result_is_mapped_and_differentiated(loaded):
    gather, index = loaded.gather.jax(shape=0), np.int32([])
    gradient = jax.vmap(jax.grad(lambda x: gather(x, index).sum() + x[0]))
    close(jax.jit(gradient)(np.float32([X])), np.array([[1, 0]]))


def test_subnormal_numbers_are_not_flushed(loaded):
    close(jax.jit(loaded.root.jax())(2.0**-1060), 2.0**-530)


def test_threads(loaded):
    gradient, x = jax.jit(jax.grad(loaded.loss.jax())), np.linspace(1, 2, 20_000)

    def run(k):
        with jax.enable_x64(True):
            return np.asarray(gradient(k * x, x))

    with ThreadPoolExecutor(4) as pool:
        close(list(pool.map(run, range(40))), [2 * k * x * x for k in range(40)])


def test_a_failure_in_the_model_has_its_line(loaded):
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"IndexError: framework_model\.py:\d+: index 1 is out of"):
        jax.jit(loaded.loss.jax())(X, C[:1]).block_until_ready()
    for shape in (0, 3):
        with pytest.raises(jax.errors.JaxRuntimeError, match=r"framework_model\.py:\d+: .*result"):
            jax.jit(loaded.gather.jax(shape=shape))(np.float32(X), np.int32([0])).block_until_ready()


def test_what_has_no_derivative_is_refused(loaded):
    loss = loaded.loss.jax()
    for wrap in (lambda f: f, jax.jit, lambda f: lambda x, c: jax.lax.map(lambda x: f(x, c), x[None])[0]):
        with pytest.raises(TypeError, match="'c' is being differentiated"):
            jax.grad(wrap(loss), 1)(X, C)
    close(jax.grad(lambda x: loss(x, jax.lax.stop_gradient(x)))(X), 2 * X * X)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jacfwd(loss)(X, C)
    with pytest.raises(ValueError, match="cannot be differentiated"):
        jax.grad(jax.grad(loaded.root.jax()))(4.0)


def test_it_pickles(loaded):
    close(jax.grad(pickle.loads(pickle.dumps(loaded.root.jax())))(4.0), 0.25)


def test_a_missing_compiler_is_named(loaded, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(RuntimeError, match="needs a C compiler, and 'no-such-compiler'"):
        loaded.network.jax(shape=[()] * 5)([model.Layer(X[None], 1, 1.0)] * 5, (X, 0))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.gather.jax()([1], [0]), TypeError, r"axis 0 .*jax\(shape="),
        (lambda m: m.gather.jax(shape=(1, 1))([1], [0]), ValueError, r"cannot have the shape \(1, 1\)"),
        (lambda m: m.gather.jax(shape=1.5)([1], [0]), TypeError, "shape of integers"),
        (lambda m: m.gather.jax(shape=1)(jnp.ones(1), [0]), TypeError, "from float64 to float32"),
        (lambda m: m.network.jax()([], (X, 0)), TypeError, "must know its length"),
        (lambda m: m.loss.jax()(jnp.ones((1, 1)), C), ValueError, "'x' must have rank 1"),
        (lambda m: jax.jit(m.loss.jax())(X, C, 2.5), TypeError, "'power'.*from float64 to int64"),
        (lambda m: m.step.jax(), TypeError, "writes 'state'.*finals=True"),
        (lambda m: m.rebind.jax(finals=True), TypeError, "assigns 'cell.h'"),
    ],
)
def test_errors(loaded, call, error, message):
    with pytest.raises(error, match=rf"framework_model\.py:\d+: .*{message}"):
        call(loaded)
