"""Each compile error: its message, its place and its hint."""

import numpy as np
import pytest
from running import assert_matches_cpython, assert_refused, translated

import adcc
from adcc import CompileError, f32, f64

ARGUMENTS = np.ones(3), 2  # x and n
TABLE, MASKED, BYTES = np.ones(3), np.ma.ones(3), np.ones(3, np.uint8)
SETTINGS = {"scale": 2.0}
COUNT, ENDLESS = 0, range(2**64)
WITHOUT_SOURCE = eval("lambda x: x")


def helper(a, b=1):
    return a + b


def wrapping(n, value):
    return 0 if n == 0 else wrapping(n - 1, [value])


def undecided(x, n):
    if n == 0:
        return x
    return np.sum(undecided(x, n - 1))


def walking(n, items):
    return 0 if n == 0 else walking(n - 1, items)


# The function, a part of the message, the source text that is blamed, and a part of the hint.
EXPRESSIONS = [
    (lambda x, n: absent, "'absent' is not defined", "absent", "import"),
    (lambda x, n: np.absent, "no attribute 'absent'", "np.absent", "name"),
    (lambda x, n: x.flags, "attribute 'flags' of f64[:]", "x.flags", "docs/functions.md"),
    (lambda x, n: np.packbits(x), "packbits() is not supported", "np.packbits(x)", "loops"),
    (lambda x, n: np.isnat(x), "isnat() is not supported", "np.isnat(x)", "docs/functions.md"),
    (lambda x, n: x(n), "expected a function, not f64[:]", "x(n)", "type"),
    (lambda x, n: WITHOUT_SOURCE(x), "source of '<lambda>'", "WITHOUT_SOURCE(x)", "def"),
    (lambda x, n: helper(), "'a' is missing", "helper()", "parameters"),
    (lambda x, n: helper(1, 2, 3), "at most 2 positional", "helper(1, 2, 3)", "parameters"),
    (lambda x, n: helper(1, a=2), "'a' is given twice", "helper(1, a=2)", "parameters"),
    (lambda x, n: x.sum(where=n), "must be booleans", "x.sum(where=n)", "a mask"),
    (lambda x, n: len(x, n), "too many positional", "len(x, n)", "parameters"),
    (lambda x, n: np.add(x), "takes 2 arguments", "np.add(x)", "call"),
    (lambda x, n: np.sin(x, where=n), "without `out`", "np.sin(x, where=n)", "np.where"),
    (lambda x, n: np.sin(x, n), "an array as `out`", "np.sin(x, n)", "type"),
    (lambda x, n: x & n, "does not work on f64[:] and int", "x & n", "astype"),
    (lambda x, n: np.sin(x, x > 0), "cannot be written into bool[:]", "np.sin(x, x > 0)", "float dtype"),
    (lambda x, n: np.sin(x[None], x), "more axes than f64[:]", "np.sin(x[None], x)", "variable"),
    (lambda x, n: np.dot(x, 2, x > 0), "cannot be written", "np.dot(x, 2, x > 0)", "float dtype"),
    (lambda x, n: x + "1", "expected a number or an array", 'x + "1"', "type"),
    (lambda x, n: (n, 1) - n, "does not work on tuple[int, int] and int", "(n, 1) - n", "np.array"),
    (lambda x, n: abs((n,)), "sequence", "abs((n,))", "np.abs"),
    (lambda x, n: "%x" % n, "cannot format", '"%x" % n', "f-string"),  # noqa: UP031
    (lambda x, n: x is x, "`is` does not work", "x is x", "=="),
    (lambda x, n: not f"{n}", "expected a condition", 'f"{n}"', "compare"),
    (lambda x, n: float(x), "expected a number, not f64[:]", "float(x)", "type"),
    (lambda x, n: n + 2**64, "does not fit in 64 bits", "2**64", "float"),
    (lambda x, n: ENDLESS[n], "does not fit in 64 bits", "ENDLESS", "float"),
    (lambda x, n: [x, n]["a":], "expected a number", '[x, n]["a":]', "type"),  # noqa: RUF016
    (lambda x, n: [x, n][::0], "step cannot be zero", "[x, n][::0]", "correct it"),
    (lambda x, n: MASKED, "MaskedArray", "MASKED", "plain array"),
    (lambda x, n: BYTES, "dtype uint8", "BYTES", "int32"),
    (lambda x, n: np.zeros(n, "real"), "not a dtype", 'np.zeros(n, "real")', "float64"),
    (lambda x, n: {n: 1}, "key of a dict must be known", "{n: 1}", "all its keys"),
    (lambda x, n: {n}, "item of a set must be known", "{n}", "literal"),
    (lambda x, n: SETTINGS["shift"], "KeyError: 'shift'", 'SETTINGS["shift"]', "guard"),
    (lambda x, n: n[0], "an array or a sequence", "n[0]", "type"),
    (lambda x, n: x[n, n], "too many indices for f64[:]", "x[n, n]", "each axis"),
    (lambda x, n: x[n / 2], "integers as an index", "x[n / 2]", "//"),
    (lambda x, n: range(n / 2), "expected an integer, not float", "range(n / 2)", "//"),
    (lambda x, n: (x, n)[n], "chosen at run time has different types", "(x, n)[n]", "same rank"),
    (lambda x, n: sum(n), "something to iterate over", "sum(n)", "range"),
    (lambda x, n: len(reversed(x)), "expected a sequence", "len(reversed(x))", "a list"),
    (lambda x, n: sum(k := reversed(x)) + sum(k), "only once", "sum(k)", "where it is used"),
    (lambda x, n: 2 * (x if n else n), "f64[:] and int", "x if n else n", "same rank"),
    (lambda x, n: x.sum(n), "the axis must be known", "x.sum(n)", "literal"),
    (lambda x, n: x.sum(1), "axis 1 is out of bounds", "x.sum(1)", "arguments"),
    (lambda x, n: x.sum(keepdims=n), "keepdims must be known", "x.sum(keepdims=n)", "literal"),
    (lambda x, n: x.argmax((0,)), "one axis", "x.argmax((0,))", "reshape"),
    (lambda x, n: x[None].transpose(0), "do not match", "x[None].transpose(0)", "each axis"),
    (lambda x, n: x.ravel("K"), "order 'K'", 'x.ravel("K")', '"C"'),
    (lambda x, n: np.where(x, 1), "or neither", "np.where(x, 1)", "both choices"),
    (lambda x, n: x @ n, "at least one axis", "x @ n", "*"),
    (lambda x, n: np.linalg.det(x), "rank 1", "np.linalg.det(x)", "two axes"),
    (lambda x, n: np.linalg.norm(x, "fro"), "not a norm of vectors", 'np.linalg.norm(x, "fro")', "number"),
    (lambda x, n: np.linalg.norm(x[None], 3), "order 3", "np.linalg.norm(x[None], 3)", "fro"),
    (lambda x, n: np.linalg.norm(n, 1), "one or two axes", "np.linalg.norm(n, 1)", "axis"),
    (lambda x, n: np.ones(2)[2], "always fails, with IndexError: index 2", "np.ones(2)[2]", "guard"),
    (lambda x, n: np.ones(2) + np.ones(3), "shapes (2,) (3,)", "np.ones(2) + np.ones(3)", "guard"),
    (lambda x, n: wrapping(n, 0), "versions of a recursive", "wrapping(n - 1, [value])", "fixed"),
    (lambda x, n: undecided(x, n), "different types", "undecided(x, n - 1)", "same rank"),
    (lambda x, n: walking(n, reversed(x)), "iterator cannot be passed", "walking(n - 1, items)", "iterates"),
]


@pytest.mark.parametrize(("f", "message", "at", "hint"), EXPRESSIONS, ids=[case[2] for case in EXPRESSIONS])
def test_expression(f, message, at, hint):
    assert_refused(f, message, at=at, hint=hint, args=ARGUMENTS)


STATEMENTS = []


def refused(message, at, hint):
    return lambda f: STATEMENTS.append(pytest.param(f, message, at, hint, id=f.__name__))


@refused("out of `finally`", "try:", "after the `try`")
def returning_from_finally(x, n):
    try:
        x[n] = 0
    finally:
        return x  # noqa: B012


@refused("a class inside", "class Local:", "top of the module")
def defining_a_class(x, n):
    class Local:
        pass


@refused("value of `yield`", "yield x", "statement")
def receiving(x, n):
    return sum((lambda: (yield x))())


@refused("attributes of f64[:] cannot be assigned", "x.shape", "object")
def assigning_an_attribute(x, n):
    x.shape = n


@refused("frozen at build time", "COUNT", "return")
def assigning_a_global(x, n):
    global COUNT
    COUNT = n


@refused("module-level array", "TABLE[n]", "copy")
def writing_a_global(x, n):
    TABLE[n] = 0


@refused("only variables", "del x[0]", "None")
def deleting_an_item(x, n):
    del x[0]


@refused("not enough values", "_, _, *_", "guard")
def unpacking_too_few(x, n):
    _, _, *_ = (n,)


@refused("int cannot be raised", "raise n", "ValueError")
def raising_a_number(x, n):
    raise n


@refused("import fails", "import absent_module", "top of the module")
def importing(x, n):
    import absent_module

    return absent_module


@refused("'y' has different types", "y", "same rank")
def joining_ranks(x, n):
    y = x
    if n:
        y = x[0]
    return y


@refused("'x' has different types", "x", "same rank")
def growing_rank(x, n):
    for _ in range(n):
        x = x[None]
    return x


@refused("may share its memory", "flat[0]", ".copy()")
def writing_what_may_be_a_view(x, n):
    flat = x[::n].ravel()
    flat[0] = 0


@refused("may share its memory", "x[0]", ".copy()")
def writing_behind_stop_gradient(x, n):
    frozen = adcc.stop_gradient(x)
    x[0] = 0
    return frozen[0]


@refused("the result has different types", "def result_of_two_ranks(x: f64[:], n: int):", "same rank")
def result_of_two_ranks(x: f64[:], n: int):
    if n:
        return x
    return n


@refused("f64[:], which does not fit", "def result_is_wider(x: f64[:], n: int) -> f32[:]:", "annotation")
def result_is_wider(x: f64[:], n: int) -> f32[:]:
    return x


@pytest.mark.parametrize(("f", "message", "at", "hint"), STATEMENTS)
def test_statement(f, message, at, hint):
    assert_refused(f, message, at=at, hint=hint, args=ARGUMENTS)


def test_a_copy_that_cannot_be_told_from_a_view_may_be_written():
    def f(x, n):
        y = 2 * x
        flat = y[::n].ravel()
        flat[0] = 0
        return flat

    assert_matches_cpython(f, *ARGUMENTS)


def test_an_error_in_a_helper_names_its_callers():
    def f(x, n):
        return helper(x, "one")

    with pytest.raises(CompileError) as refusal:
        translated(f, *ARGUMENTS)
    span = refusal.value.span
    assert (span.text, span.caller.text, span.caller.caller) == ("a + b", 'helper(x, "one")', None)
