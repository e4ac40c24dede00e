"""jvp, jacobian, hvp and hessian through a library, against CPython's finite differences and closed forms."""

import copy
import subprocess
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest
from running import assert_same, flattened

import adcc
from adcc import Const, f32, f64

ALL = ("jvp", "jacobian", "hvp", "hessian")
X, V = np.cos(np.arange(5.0)), np.sin(np.arange(1.0, 6.0))


@dataclass
class Cell:
    w: f64[:]
    steps: int
    gain: float


@adcc.export(modes=ALL)
def cubes(x: f64[:], a: float, rows: int, scratch: Const[f64[:]]) -> f64[:]:
    scratch[:] = x * x
    x *= scratch
    y = np.empty(rows)
    for i in range(rows):
        y[i] = a * a * x[i % len(x)]
    return y


@adcc.export(modes=ALL)
def nested(cells: list[Cell], state: Cell) -> tuple[list[f64[:]], int, float]:
    state.w = np.sin(state.w) * state.gain
    state.gain *= state.gain
    made = []
    for cell in cells[::-1]:
        cell.w[0] *= cell.gain
        made.append(cell.w * cell.w * state.gain)
    return made, state.steps, state.w @ state.w


@adcc.export(modes=ALL)
def loud(x: f32[:]) -> f32:
    print("called")
    return np.sum(x * x * x)


@adcc.custom
def clipped(x):
    return x * x


@clipped.reverse
def _(config, kept, seed, x):
    return (seed * np.minimum(2 * x, 1.0),)


@adcc.export(modes=("jacobian",))
def ruled(x: f64[:]) -> f64[:]:
    return clipped(x)


@adcc.export(modes=ALL)
def square(x: f64[:]) -> None:
    x *= x


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return adcc.build(__file__, tmp_path_factory.mktemp("modes") / "libmodes.so", prefix="m")


@pytest.fixture(scope="module")
def m(outputs):
    return adcc.load(outputs.library)


def close(got, want, tolerance=1e-12):
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("rows", [0, 2, 11])  # by rows, and by columns
def test_a_function_that_writes_its_arguments(m, rows):
    pick, seed, a = np.eye(5)[np.arange(rows) % 5], np.arange(1.0, rows + 1), 1.5
    weights = seed @ pick

    def call(mode, **options):
        x, scratch = X.copy(), np.zeros(5)
        answer = getattr(m.cubes, mode)(x, a, rows, scratch, **options)
        close((x, scratch), (X**3, X**2))
        return answer

    d_x, d_a = pick * 3 * a * a * X**2, pick @ (2 * a * X**3)
    xx, xa, aa = np.diag(weights * 6 * a * a * X), weights * 6 * a * X**2, 2 * weights @ X**3
    tangents, finals = {"x": V.copy(), "a": 2.0}, {}
    close(call("jvp", tangents=tangents, finals=finals), (pick @ (a * a * X**3), d_x @ V + 2 * d_a))
    close(finals["x"], 3 * X**2 * V)
    close(call("jvp", tangents=tangents, wrt="a")[1], 2 * d_a)
    for got, want in zip(call("jacobian"), (d_x, d_a), strict=True):
        close(got, want)
    close(call("jacobian", wrt="a"), d_a)
    product = call("hvp", tangents=tangents, seed=seed)
    close(product.x, xx @ V + 2 * xa)
    close(product.a, xa @ V + 2 * aa)
    close(tangents["x"], V)
    hessian = call("hessian", seed=seed)
    for got, want in zip((*hessian.x, *hessian.a), (xx, xa, xa, aa), strict=True):
        close(got, want)
    close(call("hessian", seed=seed, wrt="a"), aa)
    close(call("hessian", seed=seed, wrt=("a", "x"))[0][1], xa)


def structures(p):
    """The arguments of `nested` from 10 numbers."""
    p = p.copy()
    return [Cell(p[0:2], 1, float(p[2])), Cell(p[3:6], 2, float(p[6]))], Cell(p[7:9], 3, float(p[9]))


def floats(value):
    return np.concatenate([np.ravel(x) for x in flattened(value) if not isinstance(x, int)])


def slopes(f, p):
    return np.stack([(f(p + step) - f(p - step)) / 2e-6 for step in 1e-6 * np.eye(len(p))], axis=-1)


def test_structs_and_lists(m):
    p, v = np.cos(np.arange(10.0)), np.sin(np.arange(1.0, 11.0))
    seed = ([np.array([1.0, 2.0, 3.0]), np.array([-1.0, 0.5])], None, 2.0)
    tangents, finals = dict(zip(("cells", "state"), structures(v), strict=True)), {}

    def final(p):
        nested(*(args := structures(p)))
        return args

    def call(mode, **options):
        answer = getattr(m.nested, mode)(*(args := structures(p)), **options)
        assert_same(args, final(p))
        return answer

    def leaves_of(by_parameter):
        cells, state = by_parameter
        return [part for cell in (*cells, state) for part in (cell.w, cell.gain)]

    def joined(blocks, axis):
        return np.concatenate([np.expand_dims(x, axis) if np.ndim(x) < 2 else x for x in blocks], axis)

    jacobian = slopes(lambda p: floats(nested(*structures(p))), p)
    close(floats(call("jvp", tangents=tangents, finals=finals)[1]), jacobian @ v, 1e-7)
    close(floats(tuple(finals.values())), slopes(lambda p: floats(final(p)), p) @ v, 1e-7)
    close(floats(call("jvp", tangents=tangents, wrt="cells.gain")[1]), jacobian[:, [2, 6]] @ v[[2, 6]], 1e-7)
    blocks = [floats(block).reshape(6, -1) for block in leaves_of(call("jacobian"))]
    close(joined(blocks, 1), jacobian, 1e-7)
    close(call("jacobian", wrt="state.gain")[0][1], jacobian[3:5, 9], 1e-7)

    hessian = slopes(lambda p: floats(tuple(m.nested.vjp(*structures(p), seed=seed)[1])), p)
    close(floats(tuple(call("hvp", tangents=tangents, seed=seed))), hessian @ v, 1e-7)
    blocks = call("hessian", seed=seed)
    close(blocks.cells[0].w.cells[0].w, hessian[0:2, 0:2], 1e-7)
    close(blocks.cells[1].w.state.gain, hessian[3:6, 9], 1e-7)
    close(blocks.state.gain.cells[1].gain, hessian[9, 6], 1e-7)


def test_printing_runs_once_and_float32_stays(m, capfd):
    x, v = X.astype(np.float32), {"x": V.astype(np.float32)}
    answers = [m.loud.jvp(x, tangents=v)[1], m.loud.jacobian(x), m.loud.hvp(x, tangents=v), m.loud.hessian(x)]
    assert capfd.readouterr().out == "called\n" * 4
    for got, want in zip(answers, (3 * X**2 @ V, 3 * X**2, 6 * X * V, np.diag(6 * X)), strict=True):
        assert got.dtype == np.float32
        close(got, want, 1e-5)


def test_a_jacobian_needs_only_reverse_rules(m):
    close(m.ruled.jacobian(X), np.diag(np.minimum(2 * X, 1)))


def test_a_function_without_a_result(m):
    finals = {}
    assert m.square.jvp(copy.copy(X), tangents={"x": V}, finals=finals) == (None, None)
    close(finals["x"], 2 * X * V)


def test_wrong_calls(m):
    args = X.copy(), 1.0, 2, np.zeros(5)
    for error, message, call in [
        (TypeError, "--mode hvp", lambda: m.ruled.hvp(X)),
        (TypeError, "has no hessian", lambda: m.square.hessian(X)),
        (TypeError, "pass a seed", lambda: m.cubes.hessian(*args)),
        (TypeError, "must be a dict", lambda: m.cubes.jvp(*args, tangents=V)),
        (ValueError, "not an active parameter", lambda: m.cubes.jvp(*args, tangents={"rows": 1})),
        (ValueError, r"t_x has shape \(2,\)", lambda: m.cubes.jvp(*args, tangents={"x": V[:2]})),
        (ValueError, "seed has", lambda: m.cubes.hessian(*args, seed=V)),
        (ValueError, "seed has", lambda: m.cubes.hvp(*args, seed=V)),
        (ValueError, "overlap", lambda: m.cubes.jvp(*args, tangents={"x": args[0]})),
    ]:
        with pytest.raises(error, match=message):
            call()


HOST = """
#include "modes.h"
int main(void) {
    double x[2] = {1, 2}, s[2], h[4], ones[2] = {1, 1}, t[2];
    adcc_f64_1 ax = {x, {2}}, as = {s, {2}}, seed = {ones, {2}}, at = {t, {2}};
    adcc_f64_2 wrong = {h, {1, 4}}, right = {h, {2, 2}};
    if (m_cubes_hessian(NULL, &ax, 1.0, 2, &as, NULL, &seed, &right, NULL)) return 1;
    if (h[0] != 6 || h[1] != 0 || h[2] != 0 || h[3] != 12 || x[1] != 8) return 2;
    if (m_cubes_jvp(NULL, &ax, 1.0, 2, &as, NULL, NULL, 1.0, &at, NULL) || t[1] != 1024) return 3;
    return m_cubes_jacobian(NULL, &ax, 1.0, 2, &as, NULL, &wrong, NULL) != ADCC_BAD_SHAPE;
}
"""


def test_from_c(outputs):
    folder = outputs.library.parent
    (folder / "host.c").write_text(HOST)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Wl,-rpath,{folder}"]
    subprocess.run(["cc", *flags, "host.c", "-L.", "-lmodes", "-o", "host"], cwd=folder, check=True)
    assert subprocess.run([folder / "host"], check=False).returncode == 0


REFUSED = """
    import adcc
    @adcc.custom
    def g(x): return x * x
    @g.reverse
    def _(config, kept, seed, x): return (2 * seed * x,)
    @adcc.extern("rand")
    def rand() -> adcc.i32: ...
    def ruled(x: float) -> float:
        return x * g(x)
    def noisy(x: float) -> float:
        return x * x * rand()
"""


@pytest.mark.parametrize(
    ("name", "mode", "message", "at"),
    [
        *(("ruled", mode, "has no jvp rule", "g(x)") for mode in ("jvp", "hvp", "hessian")),
        ("noisy", "hessian", "must run once", "rand()"),
    ],
)
def test_refusals(tmp_path, name, mode, message, at):
    (model := tmp_path / "refused.py").write_text(textwrap.dedent(REFUSED))
    with pytest.raises(adcc.CompileError, match=message) as refusal:
        adcc.build(model, tmp_path / "librefused.so", export=name, modes=mode)
    assert refusal.value.span.text == at


def test_an_unknown_mode(tmp_path):
    with pytest.raises(adcc.UsageError, match="no mode 'up'"):
        adcc.build(__file__, tmp_path / "libup.so", modes="up")
