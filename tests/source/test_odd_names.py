"""Names that are not ASCII, or that C, C++, JavaScript or the generated code has another use for."""

import keyword
import re
import runpy
from types import SimpleNamespace

import pytest
from handmade import FLOAT, STRICT, function, interface, run
from hosting import bindings_of, needs_wasm, printed_by_host, value_in_node

import adcc
from adcc.codegen.header import header_text
from adcc.ir.signature import Parameter, StructSpec
from adcc.ir.types import F64, Field

words = str.split
MICRO, DOTTED = "\N{MICRO SIGN}", "θ\N{COMBINING DOT ABOVE}"
NAMES = f"θ Δt 質量 u03b8 {DOTTED} double int new this template NULL I EDOM errno linux int64_t M_PI _ _X __k".split()
NAMES += words("w d_w t_w result seed tape ctx wrt shadows tangents self np m_loss adcc_f64_1 In constructor count")
CLASSES = words("Θ struct loss loss_tape Context FILE")
FUNCTIONS = words("loss loss_grad loss_tape_free context_free λ u03bb double EIO alloca sum operator then _Pragma")
WEIGHTS, VALUES = range(1, len(NAMES) + 1), [0.25 * k - 3 for k in range(len(NAMES))]
VALUE = sum(k * value**2 for k, value in zip(WEIGHTS, VALUES, strict=True))
GRADIENT = [2 * k * value for k, value in zip(WEIGHTS, VALUES, strict=True)]


def weighted(owner):
    return " + ".join(f"{k} * {owner}{name} ** 2" for k, name in zip(WEIGHTS, NAMES, strict=True))


MODEL = f"""
from dataclasses import make_dataclass
from adcc import export, f64
from builtins import float as real

Fields = make_dataclass("Fields", [(name, real) for name in {NAMES}])
classes = tuple[tuple(make_dataclass(name, [("x", real)]) for name in {CLASSES})]

@export(modes="jvp")
def parameters({", ".join(f"{name}: real" for name in NAMES)}):
    return {weighted("")}

@export
def fields(s: Fields, others: classes):
    return {weighted("s.")} + others[0].x * others[-1].x

@export(wrt="{MICRO}", modified_between="{MICRO}")
def {MICRO}({MICRO}: real, x: real):
    return {MICRO} * x
""" + "".join(f"\n@export\ndef {name}(x: real):\n    return {k} * x * x\n" for k, name in enumerate(FUNCTIONS, 1))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "m.py"
    path.write_text(MODEL, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def outputs(model):
    return adcc.build(model, model.with_name("libgrad.so"))


@pytest.mark.parametrize("loaded", [False, True])
def test_from_python(model, outputs, loaded):
    m = adcc.load(outputs.library) if loaded else bindings_of(outputs)
    by_name = dict(zip(NAMES, VALUES, strict=True))
    assert m.parameters(**by_name) == runpy.run_path(model)["parameters"](**by_name) == VALUE
    assert list(m.parameters.grad(*VALUES)) == GRADIENT and list(m.parameters.grad(*VALUES, wrt=NAMES)) == GRADIENT
    assert m.parameters.jvp(*VALUES, tangents={"Δt": 1.0}) == (VALUE, GRADIENT[1])
    others = [SimpleNamespace(x=float(k + 2)) for k in range(len(CLASSES))]
    value, (d_s, d_others) = m.fields.value_and_grad(SimpleNamespace(**by_name), others)
    assert value == VALUE + 14 and [getattr(d_s, name) for name in NAMES] == GRADIENT and d_others[0].x == 7
    assert m.μ.grad(2.0, 3.0) == 3.0
    for k, name in enumerate(FUNCTIONS, 1):
        f = getattr(m, name + "_" * (name == "operator" and not loaded))  # the bindings file imports that module
        assert f.value_and_grad(3.0) == (9 * k, 6 * k), name


@pytest.mark.parametrize("language", ["c", "c++"])
def test_from_c(outputs, language):
    stems = words("loss loss_grad_fn loss_tape_free_fn context_free_fn u03bb u03bb_fn double EIO alloca")
    calls = (f'm_{stem}_grad(&ctx, 3, &y, &d); printf("%g %g ", y, d);' for stem in stems)
    last = f'm_parameters(&ctx, {str(VALUES)[1:-1]}, &y); printf("%.17g", y);'
    *pairs, value = map(float, printed_by_host(outputs, language, "\n".join(["double y, d;", *calls, last])).split())
    in_order = [1, 2, 3, 4, 6, 5, 7, 8, 9]
    assert pairs == [k * factor for k in in_order for factor in (9, 6)] and value == VALUE


@needs_wasm
def test_from_javascript(model):
    outputs = adcc.build(model, model.with_name("grad.wasm"), target="wasm32", export=["parameters", "λ", "then"])
    found = value_in_node(outputs, f"[m.parameters.valueAndGrad(...{VALUES}), m.λ(3), m.then_(3)]")
    assert found == [[VALUE, dict(zip(NAMES, GRADIENT, strict=True))], 9 * 5, 9 * 12]


@pytest.mark.parametrize("compiler", [["cc", "-x", "c", "-D_GNU_SOURCE"], ["c++", "-x", "c++", "-std=c++17"]])
def test_every_macro_of_the_standard_headers(tmp_path, compiler):
    headers = "assert complex ctype errno fenv float inttypes iso646 limits locale math setjmp signal stdarg stdio"
    includes = "".join(f"#include <{name}.h>\n" for name in f"{headers} stdlib string time wchar".split())
    (tmp_path / "host.c").write_text(includes + '#include "m.h"\nint still_defined = EDOM;\n')
    (tmp_path / "m.h").write_text(header_text(interface(function("f", [Parameter("x", FLOAT)]))))
    defined = re.findall(r"#define ([A-Za-z]\w*)(\(?)", run(tmp_path, *compiler, "-dM", "-E", "host.c"))
    names = [name for name, _ in defined if not keyword.iskeyword(name)]
    assert {"EDOM", "errno", "alloca", "INT8_C"} <= {*names}

    struct = StructSpec((FLOAT,) * len(names), tuple(names), type("S", (), {}))
    parameters = [Parameter("s", struct), *(Parameter(name, FLOAT) for name in names)]
    everywhere = function("f", parameters, taped=[Field(F64, name=name) for name in names])
    called = [function(name, parameters[1:2]) for name, bracket in defined if bracket and name in names]
    (tmp_path / "m.h").write_text(header_text(interface(everywhere, *called)))
    run(tmp_path, *compiler, *STRICT, "-fsyntax-only", "host.c")
