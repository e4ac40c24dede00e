"""Nests whose loops each need a second trace. To give each level one would pass the limit of steps."""

import runpy
import textwrap

import numpy as np
import pytest
from running import assert_all_match_cpython

LEVELS = 18
X = np.linspace(0.3, 0.9, 3)

# The start, the innermost line, each level with its number for {k}, and the result
NESTS = {
    "array": ("h = x", "h = h * x", "for i{k} in range(n):\n{inner}", "h"),
    "list": ("items = []", "items.append(x[i0])", "for i{k} in range(n):\n{inner}", "sum(items)"),
    "early return": ("", "if x[i0] > 0: return x[i1]", "for i{k} in range(n):\n{inner}", "x[2]"),
    "partial sums": ("", "s0 = x[i0]", "s{j} = 0\nfor i{k} in range(n):\n{inner}\n    s{j} += s{k}", f"s{LEVELS}"),
}


def function_of(folder, body):
    model = folder / "model.py"
    model.write_text("import numpy as np\ndef f(x, n):\n" + textwrap.indent(body, "    "))
    return runpy.run_path(str(model))["f"]


def nested(inner, level, count):
    for k in range(count):
        inner = level.format(k=k, j=k + 1, inner=textwrap.indent(inner, "    "))
    return inner


@pytest.mark.parametrize("name", NESTS)
def test_a_deep_nest_is_translated(name, tmp_path):
    start, inner, level, result = NESTS[name]
    f = function_of(tmp_path, f"{start}\n{nested(inner, level, LEVELS)}\nreturn {result} * x[0]")
    assert_all_match_cpython(f, [(X, 1), (X, 0)])


# After one trace of the loop, `late` is still a Python float, which would leave a float32 as it is.
@pytest.mark.parametrize("use", ["y = x.astype(np.float32) * late", "y[0] = (x.astype(np.float32) * late + y)[1]"])
def test_a_type_that_settles_late_is_right_in_a_deep_nest(use, tmp_path):
    inner = f"early = late = 0.5\nfor j in range(3): late, early = early, x[j]\n{use}"
    f = function_of(tmp_path, f"y = x.copy()\n{nested(inner, NESTS['array'][2], 5)}\nreturn y")
    assert_all_match_cpython(f, [(X, 2)])


def test_a_type_moves_along_a_long_delay_line(tmp_path):
    taps = [f"tap{k}" for k in range(40)]
    step = f"{', '.join(taps)} = x[i % 3], {', '.join(taps[:-1])}"
    f = function_of(tmp_path, f"{' = '.join(taps)} = 0\nfor i in range(n): {step}\nreturn x[0] * {taps[-1]}")
    assert_all_match_cpython(f, [(X, 41), (X, 3)])
