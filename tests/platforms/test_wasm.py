"""`--target wasm32`, run under Node: through the JavaScript module, and from a C host."""

import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from handmade import STRICT, run
from toolchains import SYMBOLS, ZIG, needs_node, needs_zig, without_digests, write_everything

import adcc

pytestmark = [needs_zig, needs_node]
MODEL = Path(__file__).with_name("wasm_model.py")
PRELUDE = """
import { load } from "./grad_bindings.mjs";
let printed = "";
const m = await load(undefined, { print: (text) => (printed += text) });
const failure = (call) => { try { call(); } catch (error) { return `${error.name}: ${error.message}`; } };
const plain = (_, value) => (ArrayBuffer.isView(value) ? [...value] : typeof value === "bigint" ? `${value}` : value);
const show = (...values) => console.log(JSON.stringify(values, plain));
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return adcc.build(MODEL, tmp_path_factory.mktemp("wasm") / "grad.wasm", target="wasm32").library.parent


@pytest.fixture
def node(folder):
    def shown(script):
        (folder / "script.mjs").write_text(PRELUDE + script)
        return json.loads(run(folder, "node", "script.mjs"))

    return shown


@pytest.fixture
def model():
    limit = sys.getrecursionlimit()
    yield runpy.run_path(MODEL)
    sys.setrecursionlimit(limit)


def test_lists_structs_and_products_in_combined_and_split_mode(node, model):
    rng = np.random.default_rng(0)
    W, V, X, y = (rng.normal(size=shape) / 3 for shape in [(19, 11), (11, 7), (23, 19), 7])
    layers = [{"W": A.tolist(), "on": on, "gain": 0.7} for A, on in ((W, True), (W, False), (V, True))]
    value, again, combined, split = node(f"""
        const args = [{json.dumps(layers)}, {{ data: {X.ravel().tolist()}, shape: [23, 19] }}, [1.5, {y.tolist()}]];
        const [value, gradient] = m.loss.valueAndGrad(...args), [again, tape] = m.loss.augmented(...args);
        m.ramp(1, 100000);
        show(value, again, gradient, m.loss.reverse(tape));
    """)

    def loss(W, V, gain, weight, y):
        layer = model["Layer"]
        return model["loss"]([layer(W, True, gain), layer(W, False, 0.7), layer(V, True, 0.7)], X, (weight, y))

    inputs = [W, V, 0.7, 1.5, y]
    assert [value, again] == pytest.approx([loss(*inputs)] * 2, rel=1e-13)
    for k, given in enumerate(inputs):
        direction = rng.normal(size=np.shape(given))
        slope = loss(*inputs[:k], given + 1e-30j * direction, *inputs[k + 1 :]).imag / 1e-30
        for gradient in (combined, split):
            first, unused, last = gradient["layers"]
            found = [first["W"]["data"], last["W"]["data"], first["gain"], *gradient["pair"]][k]
            assert np.ravel(found) @ direction.ravel() == pytest.approx(slope, rel=1e-11)
            assert unused == {"W": {"data": [0] * W.size, "shape": [19, 11]}, "on": None, "gain": 0}


def test_results_seeds_and_a_tape_that_points_into_its_arguments(node):
    assert node("""
        const args = [new Float32Array([1, 2, 3]), [2, 0, 2]], [value, tape] = m.squares.augmented(...args);
        m.squares([7, 7, 7], [1, 1, 1]);
        const combined = m.squares.vjp(args, { seed: [[1, 0, 0], 0] });
        show(value, m.squares.reverse(tape, { seed: [[1, 10, 100], null] }), combined);
    """) == [[[9, 1, 9], 3], [20, 0, 606], [[[9, 1, 9], 3], [0, 0, 6]]]


def test_changes_reach_the_caller(node):
    assert node("""
        const a = new Float64Array([1, 2]), shadow = new Float64Array([1, 10]), cell = { h: [1, 2], steps: 5 };
        const [, gradient] = m.scale.vjp([a, [3, 4]], { shadows: { a: shadow } });
        m.advance(cell);
        const long = new Float64Array(1e6).fill(3);
        m.scale(long, long.slice());
        show(a, shadow, gradient, cell, long.every((x) => x === 9));
    """) == [[3, 8], [3, 40], {"a": [3, 40], "b": [1, 20]}, {"h": [2, 4], "steps": 6}, True]


def test_memory_grows_and_is_given_back(node, model):
    before, (value, slope), grown, later = node("""
        const size = () => m.$exports.memory.buffer.byteLength, before = size();
        const round = () => { m.ramp.augmented(0.5, 3e6)[1].free(); m.products(new Float64Array(1e6)); };
        const both = m.ramp.valueAndGrad(0.5, 3e6);
        round(), round();
        const grown = size();
        for (let k = 0; k < 5; k++) round();
        show(before, both, grown, size());
    """)
    expected = model["ramp"](0.5, 3_000_000)
    assert [value, slope] == pytest.approx([expected, 4 * expected], rel=1e-9)
    assert before + 24e6 < grown == later


def test_sizes_beyond_the_address_space_are_refused(node, model):
    sizes = [2**28 - 9, 2**28, 2**29, 2**29 + 4, 2**32 + 4, 2**52]  # most wrap to a small number of bytes
    *failures, afterwards = node(f"show(...{sizes}.map((n) => failure(() => m.ramp(1, n))), m.ramp(1, 5));")
    assert all(re.fullmatch(r"MemoryError: wasm_model.py:\d+: out of memory", each) for each in failures)
    assert afterwards == model["ramp"](1.0, 5)


def test_printing_and_integers(node):
    assert node("show(m.noisy(1e-7, [1234567, 3]), m.noisy(0.1, [2n ** 60n, 1]), printed);") == [
        1234570,
        str(2**60 + 1),
        f"x = 1e-07    0.000 1,234,567 é\nx = 0.1    0.100 {2**60:,} é\n",
    ]


FAILURES = {
    "m.squares([1, 2], [5])": r"IndexError: wasm_model.py:42: index 5 is out of bounds for axis 0 with size 2",
    "m.noisy(-2.5e-300, [0, 0])": r"Diverged: wasm_model.py:72: -2.5e-300 is negative",
    "m.noisy(1, [0, 900000])": r"RecursionError: wasm_model.py:\d+: ",
    "m.ramp(1)": r"TypeError: .*'n' is missing",
    "m.ramp(1, 2, 3)": r"TypeError: .*takes 2 arguments, not 3",
    "m.ramp(1, 2.5)": r"TypeError: .*'n' would lose information",
    "m.ramp('1', 2)": r"TypeError: .*'x' must be a number, not string",
    "m.squares(new Float64Array([0.1]), [0])": r"TypeError: .*'x' would lose information",
    "m.squares([1], [2 ** 32])": r"TypeError: .*'at' would lose information",
    "m.products([[1, 2], [3, 4]])": r"TypeError: .*must have rank 1, but has shape \[2,2\]",
    "m.loss([], [1, 2], [1, [1]])": r"TypeError: .*'X' must have rank 2, but has shape \[2\]",
    "m.loss([], [[1, 2], [3]], [1, [1]])": r"TypeError: .*'X' is not rectangular",
    "m.loss([], { data: [1], shape: [2, 2] }, [1, [1]])": r"TypeError: .*1 elements, which do not make the shape",
    "m.loss([{ W: [[1]], on: true }], [[1]], [1, [1]])": r"TypeError: .*'layers'\[0\].gain must be a number",
    "m.scale([1], [2])": r"TypeError: .*'a' is written, so its elements must be in one Float64Array",
    "{ const a = new Float64Array(3); m.scale(a.subarray(1), a.subarray(0, 2)); }": r"ValueError: .*overlap",
    "m.products.grad([1, 2])": r"TypeError: .*has no grad; use vjp",
    "m.products.vjp([[1, 2]])": r"TypeError: .*pass a seed",
    "m.products.vjp([[1, 2]], { seed: [1, 2] })": r"ValueError: .*seed has extent 2 where the result has extent 1",
    "m.ramp.vjp([1, 2], { wrt: 'x' })": r"TypeError: .*the options are seed and shadows, not wrt",
    "m.products.sparse_jacobian([1, 2])": r"TypeError: .*no binding for sparse_jacobian",
    "{ const [, t] = m.ramp.augmented(1, 3); t.free(), t.free(), m.ramp.reverse(t); }": r"ValueError: .*tape is freed",
    "m.loss.reverse(m.ramp.augmented(1, 3)[1])": r"ValueError: .*another function",
}


def test_failures_have_messages_and_leave_the_library_usable(node):
    calls = ", ".join(f"failure(() => {call})" for call in FAILURES)
    *messages, afterwards = node(f"show({calls}, m.squares([3], [0]));")
    for message, expected in zip(messages, FAILURES.values(), strict=True):
        assert re.match(expected, str(message))
    assert afterwards == [[9], 1]


def test_exports_imports_and_c_functions(tmp_path):
    model = write_everything(tmp_path)
    for folder in ("first", "second"):
        adcc.build(model, tmp_path / folder / "m.wasm", target="wasm32", link=tmp_path / "twice.c")
    assert (tmp_path / "first/m.wasm").read_bytes() == (tmp_path / "second/m.wasm").read_bytes()
    script = 'import { load } from "./first/m_bindings.mjs"; const m = await load();'
    script += "console.log(m.f([0, 0, 5], 1), ...Object.keys(m.$exports));"
    printed, value, *exports = run(tmp_path, "node", "--input-type=module", "-e", script).split()
    assert (printed, value) == ("0.00", "2")
    others = {"memory", "__stack_pointer", "_initialize", "malloc", "free", "fflush"}
    assert without_digests(exports) == SYMBOLS | others
    with pytest.raises(ImportError, match="was built for wasm32"):
        adcc.load(tmp_path / "first/m.wasm")
    (tmp_path / "twice.c").write_text("int twice(int n) { return 2 * n; }\n")
    with pytest.raises(adcc.UsageError, match="signature mismatch"):
        adcc.build(model, tmp_path / "m.wasm", target="wasm32", link=tmp_path / "twice.c")


HOST = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "grad.h"

#define CHECK(call) if (call) return puts(ctx.message), 1

int main(void) {
    double x[3] = {1, 2, 3}, y[2], ones[2] = {1, 1}, d[3] = {0}, entries[4];
    adcc_f64_1 X, Y = {y, {2}}, seed = {ones, {2}}, D = {d, {3}};
    adcc_context ctx = {0};
    adcc_pattern pattern;
    m_products_tape tape;
    memset(&X, 0xff, sizeof X); /* the padding after a pointer means nothing */
    X.data = x, X.shape[0] = 3;
    CHECK(m_products_augmented(&ctx, &X, &Y, &tape));
    size_t bytes = ctx.peak_bytes + m_products_tape_bytes(&tape);
    m_products_tape_free(&tape);
    CHECK(m_products_sparse_jacobian_pattern(&ctx, &X, NULL, &pattern));
    CHECK(m_products_sparse_jacobian(&ctx, &X, NULL, &pattern, entries));
    for (int k = 0; k < pattern.row_starts[2]; k++) printf("%d %.17g\n", pattern.column_indices[k], entries[k]);
    m_products_pattern_free(&pattern);
    m_context_use(&ctx, aligned_alloc(64, bytes), bytes);
    CHECK(m_products_augmented(&ctx, &X, &Y, &tape));
    CHECK(m_products_reverse(&ctx, &tape, &seed, &D));
    for (int k = 0; k < 3; k++) printf("%d %.17g\n", k, d[k]);
    if (m_products_augmented(&ctx, &X, &Y, &tape) != ADCC_NO_MEMORY) return 2;
    return strcmp(ctx.exception, "MemoryError");
}
"""
WASI = """
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";
const wasi = new WASI({ version: "preview1", returnOnExit: true });
const { instance } = await WebAssembly.instantiate(readFileSync("host.wasm"), wasi.getImportObject());
process.exitCode = wasi.start(instance);
"""


def test_a_c_host_links_the_static_library(tmp_path):
    adcc.build(MODEL, tmp_path / "libgrad.a", target="wasm32", export="products", prefix="m")
    (tmp_path / "host.c").write_text(HOST)
    run(tmp_path, ZIG, "cc", "-target", "wasm32-wasi", "-O2", *STRICT, "host.c", "libgrad.a", "-o", "host.wasm")
    found = np.loadtxt(run(tmp_path, "node", "--input-type=module", "-e", WASI).splitlines())
    a, b = np.cos(2), np.cos(6)
    expected = [[0, 2 * a], [1, a], [1, 3 * b], [2, 2 * b], [0, 2 * a], [1, a + 3 * b], [2, 2 * b]]
    np.testing.assert_allclose(found, expected, rtol=1e-14)


def test_the_header_holds_for_every_tape(folder):
    assert (folder / "grad.h").read_text().count("ADCC_PADDED;") > 10
    (folder / "only.c").write_text('#include "grad.h"\n')
    run(folder, ZIG, "cc", "-target", "wasm32-wasi", "-std=c99", *STRICT, "-c", "only.c")


def test_the_example_fits_the_model(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "examples") / "wasm"
    run(folder, sys.executable, "-m", "adcc", "build", "../model.py", "--target", "wasm32")
    *_, fit, error = run(folder, "node", "fit.mjs").splitlines()
    assert list(map(float, re.findall(r"\d\.\d+", fit))) == pytest.approx([2.0, 0.5, 3.0], abs=0.01)
    assert error.startswith("ValueError: model.py:17: axis 0 of y has size 199")
