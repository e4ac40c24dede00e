"""The elementary functions, compiled for this machine, against references of higher precision."""

import ctypes
import functools
import itertools

import llvmlite.binding as llvm
import mpmath
import numpy as np
import pytest

from adcc.runtime.elementary import FUNCTIONS, definitions, symbol

DTYPES = {"double": np.float64, "float": np.float32}
MAX_ULPS = {"exp": 2, "expm1": 2.5, "log": 2.5, "log1p": 2.5, "tanh": 3, "sin": 2.5, "cos": 2.5, "pow": 2}

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


def arity(name):
    return 2 if name == "pow" else 1


def vector_type(element, lanes):
    return element if lanes == 1 else f"<{lanes} x {element}>"


def loop(name, element, lanes):
    """@run(n, out, x, y) applies the function to n elements, a multiple of the lane count."""
    vector = vector_type(element, lanes)
    arguments = ", ".join(f"{vector} %{operand}" for operand in "xy"[: arity(name)])
    return f"""
define void @run(i64 %n, ptr %outs, ptr %xs, ptr %ys) {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %x.at = getelementptr {element}, ptr %xs, i64 %i
  %y.at = getelementptr {element}, ptr %ys, i64 %i
  %out.at = getelementptr {element}, ptr %outs, i64 %i
  %x = load {vector}, ptr %x.at, align 4
  %y = load {vector}, ptr %y.at, align 4
  %out = call {vector} {symbol(name, element, lanes)}({arguments})
  store {vector} %out, ptr %out.at, align 4
  %next = add i64 %i, {lanes}
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}}"""


def host_machine():
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten()
    )


def optimised(texts, machine):
    module = llvm.parse_assembly("\n".join(texts))
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    return module


@functools.cache
def engine(name, element, lanes, fma):
    machine = host_machine()
    avx512 = fma and llvm.get_host_cpu_features().get("avx512f", False)
    module = optimised([*definitions(name, element, lanes, fma, avx512).values(), loop(name, element, lanes)], machine)
    return llvm.create_mcjit_compiler(module, machine)


def evaluate(name, element, fma, *arguments, lanes=8):
    size = len(arguments[0])
    padded = [np.resize(np.asarray(argument, DTYPES[element]), size + -size % lanes) for argument in arguments]
    out = np.empty_like(padded[0])
    address = engine(name, element, lanes, fma).get_function_address("run")
    run = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 3)(address)
    run(len(out), out.ctypes.data, padded[0].ctypes.data, padded[-1].ctypes.data)
    return out[:size]


def special_values(dtype):
    info = np.finfo(dtype)
    edges = [info.smallest_subnormal, info.smallest_normal, info.eps, 1 - info.epsneg, 1 + info.eps, info.max]
    values = np.array([0, 0.5, 1, 2, 3, 1 / info.eps + 1, np.inf, np.nan, *edges], dtype)
    return np.concatenate([values, -values])


def inputs(name, dtype, count=20_000):
    """Special values, random encodings, every moderate magnitude, and the places where a reduction is delicate."""
    rng = np.random.default_rng(0)
    info, special = np.finfo(dtype), special_values(dtype)
    anything = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    moderate = rng.choice([-1, 1], count) * 2 ** rng.uniform(-60, 34, count)
    log_range = np.log(float(info.smallest_subnormal)) - 2, np.log(float(info.max)) + 2
    exponents = rng.uniform(*log_range, count)
    small = rng.uniform(-2, 2, count)
    if name == "pow":
        bases = np.concatenate([abs(anything), abs(small), 1 + moderate]).astype(dtype)
        pairs = [
            (np.repeat(special, len(special)), np.tile(special, len(special))),
            (bases, np.tile(exponents, 3) / np.log(bases)),
            (small * 5, rng.integers(-20, 20, count)),
            (anything, moderate),
        ]
        return [np.concatenate(column).astype(dtype) for column in zip(*pairs, strict=True)]
    quarter_turns = np.round(2 ** rng.uniform(0, 32, count)) * np.arccos(np.longdouble(0))
    subnormal = rng.uniform(0, 1, 100) * info.smallest_normal
    groups = [special, anything, moderate, exponents, small, 1 + moderate, moderate - 1, quarter_turns, subnormal]
    return [np.concatenate(groups).astype(dtype)]


def ulp_errors(actual, exact):
    """Infinite where a NaN, an infinity or a sign is wrong."""
    rounded = exact.astype(actual.dtype)
    ulp = np.spacing(np.nextafter(abs(rounded), 0))
    errors = np.where(np.isfinite(rounded), abs(actual - exact) / ulp, np.where(actual == rounded, 0, np.inf))
    errors[np.isnan(actual) | (np.signbit(actual) != np.signbit(rounded))] = np.inf
    return np.where(np.isnan(rounded) & np.isnan(actual), 0, errors)


@pytest.fixture(autouse=True)
def ignore_floating_point_warnings():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(params=DTYPES)
def element(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["fma", "no-fma"])
def fma(request):
    return request.param


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="the reference needs an extended long double")
@pytest.mark.parametrize("name", MAX_ULPS)
def test_accuracy(name, element, fma):
    arguments = inputs(name, DTYPES[element])
    exact = getattr(np, name)(*(argument.astype(np.longdouble) for argument in arguments))
    errors = ulp_errors(evaluate(name, element, fma, *arguments), exact)
    worst = errors.argmax()
    assert errors[worst] <= MAX_ULPS[name], [argument[worst] for argument in arguments]


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_a_lane_is_independent_of_the_others(name, element, fma):
    arguments = inputs(name, DTYPES[element], count=2_000)
    order = np.random.default_rng(1).permutation(len(arguments[0]))
    mixed = [argument[order] for argument in arguments]
    scalars, vectors = (evaluate(name, element, fma, *mixed, lanes=lanes) for lanes in (1, 16))
    np.testing.assert_array_equal(scalars, vectors)
    assert (np.signbit(scalars) == np.signbit(vectors))[~np.isnan(scalars)].all()


@pytest.mark.parametrize("lanes", [2, 64])
def test_libm_reaches_every_lane(lanes):
    x = np.where(np.eye(lanes), 1e30, 1.0).ravel()
    np.testing.assert_array_equal(evaluate("sin", "float", True, x, lanes=lanes), evaluate("sin", "float", True, x))


@pytest.mark.parametrize(("name", "x", "y"), [("exp", 0, 1), ("log", 1, 0), ("cos", 0, 1), ("tanh", 30, 1)])
def test_exact_values(name, x, y, element, fma):
    assert evaluate(name, element, fma, [x]) == y


def test_representable_powers_are_exact(element, fma):
    limit = 2 / np.finfo(DTYPES[element]).eps
    cases = [(base, n, base**n) for base in range(1, 3000) for n in range(54) if base**n <= int(limit)]
    cases += [(base * base, 0.5, base) for base in range(3000)]
    cases += [(2, n, 2.0**n) for n in range(-149, 128)]
    cases += [(x, 1, x) for x in np.random.default_rng(0).lognormal(0, 3, 20_000).astype(DTYPES[element])]
    x, y, expected = np.array(cases).T
    np.testing.assert_array_equal(evaluate("pow", element, fma, x, y), expected)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh"])
def test_bounded_by_one(name, element, fma):
    (x,) = inputs(name, DTYPES[element])
    assert np.nanmax(abs(evaluate(name, element, fma, x))) == 1


def test_digamma(element, fma):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-30, 30, 200), 10 ** rng.uniform(-30, 30, 100), -(10 ** rng.uniform(-30, 2, 100))])
    x = x.astype(DTYPES[element])
    with mpmath.workdps(40):
        expected = [float(mpmath.digamma(float(value))) for value in x]
    tolerance = {"double": 4e-15, "float": 1e-7}[element]
    np.testing.assert_allclose(evaluate("digamma", element, fma, x), expected, rtol=tolerance, atol=4e-15)


def test_digamma_at_its_poles(element, fma):
    actual = evaluate("digamma", element, fma, [0.0, -0.0, np.inf, -np.inf, np.nan, -1, -1e30])
    np.testing.assert_array_equal(actual, [-np.inf, np.inf, np.inf, np.nan, np.nan, np.nan, np.nan])


def test_all_definitions_merge_into_one_module(fma):
    merged = {}
    for name, element, lanes in itertools.product(FUNCTIONS, DTYPES, [1, 2, 16, 64]):
        for key, text in definitions(name, element, lanes, fma).items():
            assert merged.setdefault(key, text) == text
    llvm.parse_assembly("\n".join(merged.values())).verify()


@pytest.mark.parametrize("lanes", [1, 8])
def test_sine_and_cosine_share_their_work(lanes):
    vector = vector_type("double", lanes)
    both = f"""
define {vector} @both({vector} %x) {{
  %sin = call {vector} {symbol("sin", "double", lanes)}({vector} %x)
  %cos = call {vector} {symbol("cos", "double", lanes)}({vector} %x)
  %ratio = fdiv {vector} %sin, %cos
  ret {vector} %ratio
}}"""
    texts = definitions("sin", "double", lanes, True) | definitions("cos", "double", lanes, True)
    module = optimised([*texts.values(), both], host_machine())
    alone = texts[symbol("sin", "double", lanes)]
    assert str(module.get_function("both")).count("@llvm.fma") == alone.count("@llvm.fma")
