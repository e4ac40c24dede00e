"""Every real ufunc of NumPy, on every dtype, at ordinary and special values."""

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, each, run_interpreted, translated

from adcc import CompileError

FLOATS = [0.0, -0.0, 0.1, 0.5, 1.0, -1.0, -2.5, 3.0, 7.5, 1e30, np.inf, -np.inf, np.nan]
VALUES = {
    "float64": FLOATS,
    "float32": FLOATS,
    "int64": [0, 1, -1, 2, -7, 12, 65],
    "int32": [0, 1, -3, 6, 33],
    "bool": [False, True],
}
UFUNCS = sorted(
    {u for u in vars(np).values() if isinstance(u, np.ufunc) and u.signature is None} - {np.isnat},
    key=lambda u: u.__name__,
)
SIGNED_ZEROS_VARY = {np.maximum, np.minimum, np.fmax, np.fmin}  # NumPy's own result depends on the CPU


def operands(ufunc, dtype):
    values = np.array(VALUES[dtype], dtype)
    if ufunc.nin == 1:
        return (values,)
    if ufunc is np.ldexp:
        return values[:, None], np.array([0, 3, -1030, 2000])
    return values[:, None], abs(values) if ufunc is np.power and values.dtype.kind == "i" else values


def numpy_results(ufunc, args):
    """None unless NumPy has a loop for these arguments, in the dtypes that are compiled."""
    try:
        loop = ufunc.resolve_dtypes((*(arg.dtype for arg in args), *[None] * ufunc.nout))
    except TypeError:
        return None
    if any(dtype.name not in VALUES for dtype in loop):
        return None
    with np.errstate(all="ignore"):
        return ufunc(*args) if ufunc.nout > 1 else (ufunc(*args),)


@pytest.mark.parametrize("dtype", VALUES)
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda u: u.__name__)
def test_ufunc(ufunc, dtype):
    def f(args):
        return ufunc(*args)

    args = operands(ufunc, dtype)
    if ufunc is np.reciprocal and dtype.startswith("int"):
        args = (args[0][1:],)  # NumPy leaves that of 0 undefined
    expected = numpy_results(ufunc, args)
    if expected is None:
        with pytest.raises(CompileError):
            translated(f, args)
        return
    assert_matches_cpython(f, args)
    results = run_interpreted(*translated(f, args), args)
    for ours, theirs in zip(results if ufunc.nout > 1 else (results,), expected, strict=True):
        zeros = (theirs == 0) & (ufunc not in SIGNED_ZEROS_VARY)
        np.testing.assert_array_equal(np.signbit(ours[zeros]), np.signbit(theirs[zeros]))


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 5, 6, 7, -1, -2, -3, 0.5, 2.0, 1.5, -0.5, True])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_constant_exponent(exponent, dtype):
    assert_matches_cpython(lambda x: x**exponent, np.array(FLOATS, dtype))


@each(lambda x: x**2, lambda x: x**-2, lambda x: x**3.0, lambda x: x**0.5, lambda x: np.power(x, 6))
def test_small_constant_powers_need_no_pow(f):
    module, _ = translated(f, np.ones(2))
    assert not any(op.name in ("pow", "if") for op in module.walk())


def test_integer_powers():
    x = np.array([-3, 0, 2])
    assert_matches_cpython(lambda x: (x**0, x**3, x**11, 2 ** abs(x)), x)
    assert_all_match_cpython(lambda x, k: x**k, [(x, 5), (x, -1), (x[:0], -1)])
