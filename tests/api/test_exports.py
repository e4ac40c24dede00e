"""Which functions a model exports, and with what signatures."""

import pytest

from adcc import CompileError, UsageError
from adcc.exports import exports_of
from adcc.frontend.loading import imported
from adcc.ir.signature import is_active
from adcc.specs import named_leaves

HEAD = "import functools, adcc; from adcc import Const, f64; from os.path import join\n"
SEVERAL = """
def f(x: float, y: f64[:], n: int): ...
def g(y: float): ...
def _private(x: float): ...
def partly(x: float, y): ...
def example(): ...
alias = f
"""


@pytest.fixture(params=["", "from __future__ import annotations; "], ids=["evaluated", "postponed"])
def exports(request, tmp_path):
    def exports(source, *options):
        (tmp_path / "model.py").write_text(request.param + HEAD + source)
        with imported(tmp_path / "model.py") as module:
            return {signature.name: signature for _, signature in exports_of(module, *options)}

    return exports


def active(signature):
    return [parameter.name for parameter in signature.parameters if is_active(parameter.spec)]


def test_a_global_whose_attributes_raise_is_passed_over(exports):
    settings = "settings = type('Settings', (dict,), {'__getattr__': dict.__getitem__})()\n"
    assert list(exports(settings + SEVERAL)) == ["f", "g"]


def test_a_wrappers_default_beats_the_functions(exports):
    source = "def f(x: float, k: float = 2.0): ...\n@functools.wraps(f)\ndef g(x, k=5.0): ...\n"
    assert exports(source, ["g"])["g"].parameters[1].default == 5.0


def test_names_beat_marks_and_marks_beat_annotations(exports):
    marked = SEVERAL + "@adcc.export\ndef h(x: float): ...\n"
    assert list(exports(SEVERAL)) == ["f", "g"] and list(exports(marked)) == ["h"]
    assert list(exports(marked, ["_private", "alias"])) == ["_private", "alias"]


def test_a_function_that_wraps_one_without_a_signature(exports):
    source = "import functools\n@functools.wraps(max, assigned=['__doc__'])\ndef f(x: float): ...\n"
    assert active(exports(source)["f"]) == ["x"]


def test_a_function_of_bare_arrays_is_a_helper(exports):
    helper = "import numpy\ndef scaled(x: numpy.ndarray, k: float): ...\n"
    assert list(exports(SEVERAL + helper)) == ["f", "g"]
    with pytest.raises(CompileError, match="dtype and rank"):
        exports(helper)


def test_a_signature(exports):
    source = """@adcc.export(wrt="x", modified_between=["y"])
def f(x: f64[:], y: f64[:], *, a: float = 2) -> float:
    '''The doc.'''
"""
    f = exports(source)["f"]
    assert (f.span.place, f.doc, f.has_grad, active(f)) == ("model.py:3", "The doc.", True, ["x"])
    assert [p.modified_between for p in f.parameters] == [False, True, False]
    assert (f.parameters[2].default, f.parameters[2].keyword_only) == (2.0, True)
    assert active(exports(source, [], ["a"])["f"]) == ["a"]


def test_wrt_applies_to_the_functions_that_have_the_name(exports):
    assert [active(signature) for signature in exports(SEVERAL, [], ["x"]).values()] == [["x"], []]


STRUCTS = """
import dataclasses, typing
class Quote(typing.NamedTuple):
    vol: float
    volume: float
    day: Const[float]
@dataclasses.dataclass
class Market:
    rate: f64[:]
    quotes: list[Quote]
def f(market: Market, x: float): ...
"""


@pytest.mark.parametrize(
    "wrt, expected",
    [
        (None, "market.rate market.quotes.vol market.quotes.volume x"),
        (["market.quotes"], "market.quotes.vol market.quotes.volume"),
        (["market.quotes.vol", "x"], "market.quotes.vol x"),
    ],
)
def test_wrt_reaches_fields_through_lists(exports, wrt, expected):
    leaves = [pair for p in exports(STRUCTS, [], wrt)["f"].parameters for pair in named_leaves(p.name, p.spec)]
    assert [name for name, leaf in leaves if leaf.active] == expected.split()


@pytest.mark.parametrize(
    "name, message",
    [("market.rat", "has a field 'market.rat'"), ("market.quotes.day", "no derivative"), ("x.y", "parameter 'x.y'")],
)
def test_wrong_fields(exports, name, message):
    with pytest.raises(UsageError, match=message):
        exports(STRUCTS, [], [name])


def test_a_wrapped_function_has_the_signature_of_the_inner_one(exports):
    source = "def wrap(f): return functools.wraps(f)(lambda *a: f(*a))\n@wrap\ndef f(x: f64[:]) -> str: ...\n"
    f = exports(source)["f"]
    assert (f.span.line, active(f), f.result) == (4, ["x"], None)


@pytest.mark.parametrize(
    "options, message",
    [
        ([["h"]], "no function 'h'"),
        ([["adcc"]], "not a plain function"),
        ([[], ["z"]], "no exported function has a parameter 'z'"),
        ([[], ["n"]], "'n' can have no derivative"),
    ],
)
def test_wrong_options(exports, options, message):
    with pytest.raises(UsageError, match=message):
        exports(SEVERAL, *options)


@pytest.mark.parametrize(
    "source, message, at",
    [
        ("@adcc.export\ndef f(x: float, y): ...", "needs a type", "y"),
        ("def f(x: float, y: str): ...", "cannot take str", "str"),
        ("def f(*rest: float): ...", "fixed list", "rest: float"),
        ("def f(x: float, n: int = 0.5): ...", "does not fit", "0.5"),
        ("@adcc.export(wrt='z')\ndef f(x: float): ...", "no parameter 'z'", "wrt='z'"),
        ("@adcc.export(wrt='x')\ndef f(x: Const[float]): ...", "no derivative", "wrt='x'"),
        ("@adcc.export(modes='up')\ndef f(x: float): ...", "no mode 'up'", "modes='up'"),
        ("@adcc.export\n@functools.cache\ndef f(x: float): ...", "not a plain function", "@adcc.export"),
        ("f = adcc.export(lambda x: x)", "no `def`", "f = adcc.export(lambda x: x)"),
    ],
)
def test_errors_point_at_their_cause(exports, source, message, at):
    with pytest.raises(CompileError, match=message) as failure:
        exports(source)
    assert failure.value.span.text == at


def test_nothing_to_export(exports):
    with pytest.raises(CompileError, match=r"model\.py:1:1: error: there is nothing to export"):
        exports("def f(x): ...")
