"""Chains in which each step uses the one before twice. To follow every path through one would take for ever."""

import runpy

import numpy as np
import pytest
from running import run_interpreted, translated

from adcc.ir.passes.schedule import simplify

STEPS = 32
X = np.linspace(0.3, 0.9, 6)

# The start, the step that is repeated with its number for {k}, and the end
CHAINS = {
    "broadcasts": ("h = x", "h = (h + x[: n + {k}]) / (h + x[{k} - 99 - n :])", "return h.sum()"),
    "quotients": ("a, b = len(x), len(x) // 3", "a, b = a // (b + 1), a", "return x[a - 1]"),
    "square root": ("r = len(x)", "r = (r + len(x) // r) // 2", "return x[r]"),
    "integer maps": ("h = np.arange(len(x))", "h = h ^ (h >> 1)", "return np.sum(h * x)"),
    "flat maps": ("z = x.reshape(n // 3, 3) + 0.0", "z = np.cos(z * z)", "return z.ravel()[1:].sum()"),
    "in place": ("y = x.copy(); z = y + 1.0", "z = np.cos(z * z)", "y[:] = z; return y[n - 1] + y[0]"),
    "loops": (
        "s = x[0]\n    for t in range(n):",
        "    kept = s\n        for j in range(n): s = kept",
        "return s",
    ),
    "alternatives": (
        "c = n == 100",
        "c = (c | (n == {k})) | (c | (n == -{k}))",
        "assert c\n    y = x.copy()\n    for i in range(n): y[i] *= y[i]\n    return y.sum()",
    ),
}


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_simplified(name, tmp_path):
    start, step, end = CHAINS[name]
    lines = [start, *(step.format(k=k) for k in range(STEPS)), end]
    model = tmp_path / "model.py"
    model.write_text("import numpy as np\ndef f(x, n):\n" + "".join(f"    {line}\n" for line in lines))
    f = runpy.run_path(str(model))["f"]
    module, signature = translated(f, X, 6)
    assert run_interpreted(simplify(module), signature, X, 6) == pytest.approx(f(X, 6))
