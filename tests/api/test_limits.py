"""Models at and past each limit, built by a process whose memory and CPU time are capped.

The dear limits are lowered, unless ADCC_FULL_LIMITS is set.
"""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from running import assert_matches_cpython, assert_refused

import adcc
from adcc.ir import limits

FULL = bool(os.environ.get("ADCC_FULL_LIMITS"))
LOWERED = {} if FULL else {"STEPS": 20_000, "COPIES": 500, "BRANCH_DEPTH": 100, "SYNTAX_DEPTH": 1000}
MOST_BYTES, MOST_SECONDS = 3 << 30, 120 if FULL else 10
CEILINGS = {name: each for name, each in vars(limits).items() if isinstance(each, limits.Ceiling)}
BUILDER = """
import json, os, resource, sys
import adcc, adcc.building
from adcc.frontend.registry import load_prelude
from adcc.ir import limits

lowered, memory, seconds = json.loads(sys.argv[1])
for name, most in lowered.items():
    setattr(limits, name, getattr(limits, name)._replace(most=most))
load_prelude()
for model in sys.argv[2:]:
    if not os.fork():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        try:
            adcc.build(model, model + ".so")
        except adcc.CompileError as error:
            print(json.dumps([model, error.message, error.span.source_line[:200]]), flush=True)
        os._exit(0)
    print(model, f"{sum(os.wait3(0)[2][:2]):.1f} s", file=sys.stderr)
"""


def model(*body, top=(), parameters="x: float"):
    head = ["import dataclasses, math", "import numpy as np", "from adcc import export, f64, grad", *top, "@export"]
    return "\n".join([*head, f"def f({parameters}):", *(f"    {line}" for line in body), ""])


def helpers(count, result):
    """Each calls the one before it, as `inner`."""
    levels = [f"def g{n}(x, k): return {result}".replace("inner", f"g{n - 1}") for n in range(1, count + 1)]
    return ["def g0(x, k): return x * x", *levels]


def array_type(rank):
    return f"f64[{', '.join(':' * rank)}]"


NESTED_CLASSES = [f"@dataclasses.dataclass\nclass C{n + 1}:\n    a: C{n}\n    b: C{n}" for n in range(40)]
UNDER_TRY = ["try:", "    return g40(x, 1.0)", "except IndexError:", "    return 0.0"]
RETURNS = [f"if x < {n}: return x * {n}" for n in range(2000)]
DOUBLING_TABLES = ["T = np.ones(2), 1.0", "for _ in range(60): T = T, T"]
SMOOTH = ["def g(x): return math.exp(math.sin(x) * x) / (1 + x * x)"]

# The limit, a text in the line that is blamed, and the model.
PAST = {
    "long_file": ("SOURCE", "import", model("return x", top=["pass"] * 10**6)),
    "long_import": ("SOURCE", "def g", model("return long_helper.g(x)", top=["import long_helper"])),
    "doubling_derivatives": ("STEPS", "grad(", model(f"return {'grad(' * 12}g{')' * 12}(x)", top=SMOOTH)),
    "doubling_tables": ("STEPS", "len(T)", model("return x * len(T)", top=DOUBLING_TABLES)),
    "long_sums": ("SYNTAX_DEPTH", "x + x", model("return g3(x, 1)", top=helpers(3, "inner(x, k)" + " + x" * 2000))),
    "early_returns": ("BRANCH_DEPTH", "if x <", model(*RETURNS, "return x")),
    "deep_calls": ("CALL_DEPTH", "def g", model("return g300(x, 1)", top=helpers(300, "inner(x, k)"))),
    "deep_derivatives": ("DERIVATIVE_DEPTH", "grad(", model(f"return {'grad(' * 13}abs{')' * 13}(x)")),
    "doubling_calls": ("COPIES", "def g", model(*UNDER_TRY, top=helpers(40, "inner(inner(x, k), k)"))),
    "doubling_versions": (
        "COPIES",
        "def g",
        model("return g40(x, 1)", top=helpers(40, "inner(inner(x, 2 * k), 2 * k + 1)")),
    ),
    "growing_types": (
        "VERSIONS",
        "def g",
        model("return g(n, 0)", top=["def g(n, t): return g(n - 1, (t,)) if n else 0.0"], parameters="n: int"),
    ),
    "nested_unrolling": (
        "UNROLLING",
        "for c",
        model("for a in T:", " for b in T:", "  for c in T: x = c(x)", "return x", top=["T = (abs, math.cos) * 50"]),
    ),
    "spread_array": ("UNPACKING", "*T", model("return (x, *T)[1]", top=["T = np.ones(10**6)"])),
    "doubling_tuple": ("PARTS", "t = t, t", model("t = x", *["t = t, t"] * 60, "return t")),
    "doubling_argument": (
        "LEAVES",
        "def f",
        model("return 1.0", top=["C0 = float", *NESTED_CLASSES], parameters="c: C40"),
    ),
    "wide_result": ("LEAVES", "def f", model("t = x", *["t = t, t"] * 11, "return t")),
    "high_argument": ("RANK", "def f", model("return np.sum(x)", parameters=f"x: {array_type(33)}")),
    "high_array": ("RANK", "x = x[None]", model(*["x = x[None]"] * 1000, "return x", parameters="x: f64[:]")),
    "huge_table": ("TABLE", "T[0]", model("return x * T[0]", top=["T = np.broadcast_to(1.0, 10**11)"])),
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    (folder / "long_helper.py").write_text(f"def g(x): return x\n#{'-' * limits.SOURCE.most}\n")
    for name, (_, _, source) in PAST.items():
        (folder / f"{name}.py").write_text(source)
    settings = json.dumps([LOWERED, MOST_BYTES, MOST_SECONDS])
    command = [sys.executable, "-c", BUILDER, settings, *(f"{name}.py" for name in PAST)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {Path(file).stem: found for file, *found in map(json.loads, output.splitlines())}


def test_past_each_limit_comes_a_refusal_at_its_line(refusals):
    """One test, so that the builds run once however the tests are shared out."""
    assert refusals.keys() == PAST.keys()
    for name, (limit, blamed, _) in PAST.items():
        ceiling, (message, line) = CEILINGS[limit], refusals[name]
        assert message.endswith(f"the limit of {LOWERED.get(limit, ceiling.most):,} {ceiling.counted}"), name
        assert blamed in line, name


def test_each_limit_is_tried_and_stated():
    assert {limit for limit, _, _ in PAST.values()} == CEILINGS.keys()
    stated = re.findall(r"^\| ([\d,]+) \| (.*?) \|", (Path(__file__).parents[2] / "docs/limits.md").read_text(), re.M)
    assert sorted(stated) == sorted((f"{each.most:,}", each.counted) for each in CEILINGS.values())


def test_a_model_at_the_cheap_limits_builds(tmp_path):
    axes, calls = ", ".join(["None"] * (limits.RANK.most - 1)), limits.CALL_DEPTH.most - 1
    body = f"return g{calls}(x[{axes}].sum(), 1) * (x[0], *T)[-1]"
    top = [*helpers(calls, "inner(x, k)"), f"T = np.arange({limits.UNPACKING.most})"]
    source, file = model(body, top=top, parameters="x: f64[:]"), tmp_path / "model.py"
    file.write_text(source + "\n".rjust(limits.SOURCE.most - len(source), "#"))
    f, x = adcc.load(adcc.build(file, tmp_path / "libmodel.so").library).f, np.array([1.0, 2.0])
    assert f(x) == runpy.run_path(str(file))["f"](x) == 9 * 9999
    assert list(f.grad(x)) == [6 * 9999] * 2


def test_a_deep_nest_is_cut_into_functions(tmp_path):
    nest = [" " * level + f"for i{level} in range(n):" for level in range(13)]
    file = tmp_path / "model.py"
    file.write_text(
        model("s = 0.0", *nest, " " * 13 + "s += x * (i0 + i12)", "return s", parameters="x: float, n: int")
    )
    outputs = adcc.build(file, tmp_path / "libmodel.so", emit=["llvm"])
    assert re.search(r"^define .*primal\.nest", outputs.listings["llvm"].read_text(), re.M)
    f = adcc.load(outputs.library).f
    assert (f(0.5, 2), f.grad(0.5, 2)) == (2**12, 2**13)


LONG_LIST, LONG_TUPLE = [n / 2 for n in range(200_000)], tuple(range(200_000))
LONG_ARRAY = np.arange(200_000, dtype=np.float32)
LONG_SCALARS = list(LONG_ARRAY)


def test_a_long_sequence_of_like_numbers_takes_no_step_for_each(monkeypatch):
    def f(x, n):
        copy = LONG_LIST[:3]
        copy[0] = x
        picked = LONG_LIST[n] * LONG_TUPLE[-n], LONG_SCALARS[n] * 2.0, LONG_TUPLE[2], copy[0] + LONG_LIST[0]
        return picked, len(LONG_LIST), isinstance(LONG_TUPLE, tuple), sum(LONG_TUPLE[n : n + 4])

    def writes(x):
        LONG_LIST[0] = x
        return x

    monkeypatch.setattr(limits, "STEPS", limits.STEPS._replace(most=20_000))
    assert_matches_cpython(f, 1.5, 7)
    assert_refused(writes, "changes an object", at="LONG_LIST[0]", args=(1.5,))
