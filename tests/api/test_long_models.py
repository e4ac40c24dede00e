"""A generated function that is cut into pieces, and whose halves pass their tape as a frame."""

import re
import runpy

import numpy as np
import pytest

import adcc
from adcc.codegen import emitter, layout
from adcc.ir.passes import outlining

STEPS = 20
W, GAIN = np.array([0.3, -0.8, 0.5, 0.1, 0.9]), 0.7


def source():
    yield from ("import math", "import numpy as np", "from adcc import f64")
    yield from ("TABLE = np.linspace(0, 1, 2000)", "def _limited(x):", "    return x if x < 0.5 else 0.5 * x + 0.25")
    yield from ("def f(w: f64[:], gain: float, at: int) -> float:", "    s0, v = gain, w * gain")
    for n in range(1, STEPS):
        yield f"    s{n} = _limited(math.sin(s{n - 1} + s{n // 2}) * gain) + 0.1 * math.exp(-s{n // 3})"
        if n % 12 == 0:
            yield f"    v = np.tanh(v * s{n} - np.mean(v))"
    yield "    unused = math.sqrt(0.0 * gain) if gain > 0 else 1.0"
    yield f"    return s{STEPS - 1} * (v @ w) + TABLE[at] + 0.0 * unused"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    model = tmp_path_factory.mktemp("long") / "model.py"
    model.write_text("\n".join(source()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outlining, "_LARGE", 1000)  # so that it counts as long, at a price that a test can pay
        patch.setattr(outlining, "_PIECE", 200)
        patch.setattr(emitter, "_HUGE", 1000)
        patch.setattr(layout, "_MOST_PASSED", 20)
        outputs = adcc.build(model, model.with_name("libmodel.so"), modes=["jacobian"], emit=["llvm"])
    text = outputs.listings["llvm"].read_text()
    assert "reverse.piece" in text and "adcc-plainly" in text and not re.search('optnone.*"adcc-plainly"', text)
    return adcc.load(outputs.library).f, runpy.run_path(str(model))["f"]


def test_every_mode_matches_cpython(built):
    f, plain = built
    steps = 1e-6 * np.eye(len(W) + 1)
    slopes = [(plain(W + h[1:], GAIN + h[0], 7) - plain(W - h[1:], GAIN - h[0], 7)) / 2e-6 for h in steps]
    value, tape = f.augmented(W, GAIN, 7)
    assert len(f.tape_layout.fields) > 30
    assert [value, f(W, GAIN, 7)] == pytest.approx([plain(W, GAIN, 7)] * 2, rel=1e-12)
    for gradient in (f.grad(W, GAIN, 7), f.reverse(tape), f.reverse(tape), f.jacobian(W, GAIN, 7)):
        np.testing.assert_allclose([gradient.gain, *gradient.w], slopes, rtol=1e-6, atol=1e-9)


def test_a_failure_in_a_piece_names_its_line(built):
    for mode in (built[0], built[0].grad, built[0].augmented):
        with pytest.raises(IndexError, match=f"model.py:{len(list(source()))}: index 2000"):
            mode(W, GAIN, 2000)
