"""Models with a few random edits, most of which make them wrong.

A mutant is imported, so only what its functions hold is edited: bodies, annotations and decorators.
"""

from __future__ import annotations

import ast
import copy
import functools
import importlib
import random
import re
import runpy
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adcc.frontend import calls, catalogue  # noqa: F401  (the cycle of imports must be entered at calls)
from adcc.frontend.registry import ATTRIBUTES, FUNCTIONS, METHODS
from adcc.frontend.scopes import bound_names

_MODULES = ["builtins", "math", "cmath", "operator", "itertools", "functools", "copy", "bisect", "heapq", "adcc"]
_MODULES += [
    "numpy.linalg",
    "numpy.fft",
    "numpy.polynomial.polynomial",
    "scipy.linalg",
    "scipy.special",
    *["numpy"] * 12,
]
IMPORTS = """\
import bisect, cmath, collections, copy, dataclasses, enum, fractions, functools, heapq, itertools, math, operator
import scipy.linalg, scipy.special, types, typing
import numpy as np
import adcc
from adcc import Const, f32, f64, i32, i64
"""

# In these forms, E_ is the expression and S_ the statement that is replaced. X_ is any expression of the function, V_
# a variable, L_ a literal, F_ a function that adcc supports, and M_ a method or an attribute. `|` starts a new line.
_HOLE = re.compile(r"\b([VLFM]_)\b")
_LITERALS = """0; 1; -1; 2; 3; -2; 0.0; -0.0; 2.5; 1e308; 2**63; -2**63; 10**30; 10**400; 1j; True; False; None; ...
''; 'ab'; '*/ %s {0} \\\\'; b'ab'; (); []; {}; (0,); (1, 0); (2, 3); (-1, 1); [0, 1]; [1.0, 2]; [[1.0], [2.0, 3.0]]
{1, 2}; {'a': 1.0}; np.nan; np.inf; int; float; complex; bool; str; object; f32; i32; np.uint8; np.float16; np
range(3); range(0); slice(None); np.zeros(0); np.ones(3); np.eye(2); np.arange(4); np.ones((2, 0))
np.ones((2, 1, 3)); np.array(1.5); np.array([True, False]); np.float32(2); np.int32(1); np.ones(2, complex)
ValueError; np.add; np.sum; (lambda: 0)"""
# Values that only Python can make. One may stand for any L_, as may a literal, under a name at the top of the module.
_FROZEN = """np.array(['a']); np.array([None, 1]); np.ma.ones(2); np.matrix([[1.0]]); np.zeros(2, 'f8,i4')
np.ones(2, '>f8'); np.ones((2, 3)).T; np.arange(6.0)[::-2]; np.uint64(2**63); np.longdouble(1); np.datetime64('2020')
np.str_('a'); np.True_; np.complex64(1j); np.dtype('U1'); np.poly1d([1, 2]); np.random.default_rng(0); np.s_[1:, ...]
np.ones((1,) * 9); fractions.Fraction(1, 3); enum.Enum('E', 'a b').a; enum.IntEnum('E', 'a b')
enum.IntFlag('E', 'a b').b; bytearray(2); collections.deque([1.0]); collections.defaultdict(float)
collections.namedtuple('P', 'a b')(1.0, [2]); frozenset([1]); types.SimpleNamespace(a=1.0)
dataclasses.make_dataclass('D', ['a']); object(); iter([1]); {1: 2}.items(); [].append; {(1, 2): 1.0, None: 2}
(lambda a: a.append(a) or a)([]); functools.partial(np.sum, axis=9); np.vectorize(abs); '\\ud800'
operator.itemgetter(5); ValueError('a', 1); NotImplemented; [1.0, None]; [[], [1.0]]; list[int]; range(2**64)
str.upper; type('C', (), {'__getattr__': lambda s, n: 1 / 0})(); type('C', (float,), {})(2)
type('C', (list,), {})([1.0])"""
_EXPRESSIONS = """X_; X_; V_; V_; V_; L_; L_; L_; L_; F_; F_(E_); F_(E_); F_(E_); F_(E_, X_); F_(E_, L_); F_(L_, E_)
F_(*E_); E_.M_; E_.M_(); E_.M_(L_); E_.M_(X_); E_[L_]; E_[X_]; E_[L_:L_]; E_[::L_]; E_[X_:]; E_[..., None]; E_[:, L_]
E_[L_, L_]; E_[E_ > 0]; L_[E_]; E_(); E_(X_); -E_; ~E_; not E_; E_ + L_; L_ * E_; E_ ** L_; L_ ** E_; E_ @ X_
E_ // L_; L_ % E_; E_ << L_; E_ & X_; E_ < X_ < L_; E_ == L_; E_ is L_; E_ in X_; X_ in L_; E_ and X_; L_ or E_
E_ if X_ else L_; E_ if V_ > 0 else X_; L_ if V_ > 0 else L_; (E_, X_); [E_, X_]; [*E_]; (*E_, L_); {E_}; {E_: X_}
{'k': E_}['k']; {**E_}; [E_ for V_ in X_]; [E_ for _ in range(3) if X_]; sum(E_ for V_ in X_); (E_ for _ in L_)
{V_: E_ for V_ in X_}; {E_ for _ in X_}; (V_ := E_); (lambda: E_); (lambda V_=E_: V_)(); (lambda *a, **k: a[0])(E_)
f'{E_}'; f'{E_!r:>{X_}}'; '%d' % E_; '{:.2f}'.format(E_); (yield E_); (yield from E_); E_ * 1j; np.float32(E_)
int(E_); np.array(E_); np.array([E_, X_]); list(E_); E_.__class__; adcc.grad(lambda z: z * E_)(1.0)
adcc.grad(F_)(E_); adcc.vjp(lambda z: z, E_)[1](X_); adcc.jvp(F_, (E_,), (X_,)); adcc.prange(E_)
adcc.checkpoint(E_, L_); adcc.stop_gradient(E_); isinstance(E_, L_); getattr(E_, L_); super()"""
_STATEMENTS = """pass; S_|S_; return; return X_; return L_; if X_: return L_|S_; if V_ > 0: S_
if L_: S_|else: V_ = L_; S_|if V_ > 0: V_ = L_; S_|if V_ > 0: break; if X_: continue|S_; for _ in range(3): S_
for V_ in X_: S_|else: V_ = X_; for _ in adcc.prange(9): S_; for _ in adcc.checkpoint(range(4)): S_
for V_, V_ in L_: S_; while X_: S_; while True: S_; try: S_|except Exception: V_ = L_
try: S_|except (IndexError, ValueError) as V_: raise; try: S_|finally: V_ = X_; try: S_|except L_: pass
try: S_|except* ValueError: pass; with np.errstate(all='ignore'): S_; with X_ as V_: S_; S_|del V_; S_|del V_[L_]
S_|del V_.M_; global V_|S_; nonlocal V_|S_; S_|V_ = X_; S_|V_ = L_; S_|V_ += X_; S_|V_ @= X_; S_|V_[L_] = X_
S_|V_[X_] *= L_; S_|V_[:] = X_; S_|V_.M_ = X_; S_|V_, V_ = X_; S_|V_, *V_ = X_; S_|V_: L_; S_|V_.append(X_)
S_|assert X_, X_; if V_ > 0: raise L_|S_; if V_ > 0: raise ValueError(X_, L_) from X_|S_; raise
S_|print(X_, L_, sep=L_); def inner(V_=X_): S_|inner(); def V_(): return X_|S_; class V_: pass|S_
async def V_(): pass|S_; import V_|S_; from math import sin as V_|S_; from . import V_|S_; S_|yield X_; S_|F_(V_)
S_|F_(X_, out=V_); match X_:| case 0: S_| case [V_, *_]: pass| case {'k': V_}: pass| case float(): pass| case _: pass"""
_ANNOTATIONS = """float; int; bool; f32; i32; f64[:]; f32[:]; i64[:]; f64[:, :]; f32[:, :]; f64[3]; f64[0]; f64[1, 1]
f64[:, :, :]; f64['n', 'n']; f64[L_]; Const[E_]; Const[L_]; list[E_]; tuple[E_, E_]; tuple[E_, ...]; tuple[L_]
list[L_]; E_[L_]; L_; L_; typing.Optional[E_]; typing.Annotated[E_, L_]; np.ndarray; np.ndarray[L_]
np.ndarray[L_, L_, L_]; 'f64[:'; dict[str, E_]; np.ndarray[tuple[int], np.dtype[np.bool_]]
np.ndarray[tuple[typing.Literal[L_]], np.dtype[L_]]"""
_DECORATORS = """adcc.export; adcc.export(wrt='V_'); adcc.export(wrt=L_); adcc.export(modified_between=())
adcc.inactive; adcc.export(modes='jvp'); adcc.export(modes=('hvp', 'jacobian')); adcc.export(modes='sparse_jacobian')
adcc.custom; adcc.jit; adcc.export(modes='sparse_hessian'); adcc.grad; functools.cache; functools.partial
staticmethod; classmethod; property; np.vectorize; np.errstate(all='ignore'); functools.wraps(F_)
functools.singledispatch; adcc.extern('sin'); adcc.extern"""


class Model(NamedTuple):
    """A function of a file, with only the statements that it needs."""

    file: Path
    name: str
    source: str


def models_in(file: Path) -> list[Model]:
    """Its annotated functions and those with `@given` arguments. In a file of tests, also those inside a test and the
    lambdas, with types by guess."""
    top = ast.parse(file.read_bytes()).body
    functions = [node for node in top if _takes_arguments(node) and not node.name.startswith("test_")]
    if given := [node for node in functions if any(ast.unparse(d).startswith("given(") for d in node.decorator_list)]:
        arguments = {function.__name__: args for function, args in runpy.run_path(file)["MODELS"].items()}
        for node in given:
            node.decorator_list = []
            _annotated(node, [*map(_type_of, arguments[node.name])])
    found = [(node, top) for node in functions if all(each.annotation for each in node.args.args)]
    for test in (node for node in top if getattr(node, "name", "").startswith("test_")):
        inner = [node for node in test.body if _takes_arguments(node)]
        lambdas = [_as_def(node) for node in ast.walk(test) if isinstance(node, ast.Lambda) and node.args.args]
        for node in inner + lambdas:
            around = [*top, *test.body, *[node] * (node in lambdas)]
            found.append((_annotated(node, [_guessed(each.arg) for each in node.args.args]), around))
    return [Model(file, node.name, _needed(node, around)) for node, around in found]


def _takes_arguments(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef) and bool(node.args.args)


def _as_def(node: ast.Lambda) -> ast.FunctionDef:
    return ast.parse(f"def model({ast.unparse(node.args)}): return {ast.unparse(node.body)}").body[0]


def _type_of(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype.kind}64[{', '.join(':' * value.ndim)}]"
    if type(value) in (list, tuple):
        items = value[:1] if isinstance(value, list) else value
        return f"{type(value).__name__}[{', '.join(map(_type_of, items))}]"
    return type(value).__name__


def _guessed(parameter: str) -> str:
    return "int" if parameter in "ijkmn" else "f64[:, :]" if parameter.isupper() else "f64[:]"


def _annotated(function: ast.FunctionDef, types: list[str]) -> ast.FunctionDef:
    for each, text in zip(function.args.args, types, strict=False):
        each.annotation = each.annotation or ast.parse(text, mode="eval").body
    return function


def _needed(function: ast.FunctionDef, statements: list[ast.stmt]) -> str:
    kept, waiting = {function}, [function]
    while waiting:
        names = {node.id for node in ast.walk(waiting.pop()) if isinstance(node, ast.Name)} - _locals(function)
        waiting += (more := [each for each in statements if each not in kept and names & _defined(each)])
        kept.update(more)
    return ast.unparse([each for each in statements if each in kept and getattr(each, "module", "") != "__future__"])


@functools.cache
def _locals(function: ast.FunctionDef) -> set[str]:
    return {argument.arg for argument in function.args.args}


@functools.cache
def _defined(statement: ast.stmt) -> set[str]:
    """A rule, such as `@f.reverse`, is part of its function."""
    if not isinstance(statement, ast.FunctionDef | ast.ClassDef | ast.Assign | ast.Import | ast.ImportFrom):
        return set()
    marks = getattr(statement, "decorator_list", ())
    rules = (mark for mark in marks if getattr(mark, "attr", "") in ("augmented", "reverse", "jvp"))
    return {*bound_names(statement), *(ast.unparse(mark.value) for mark in rules)}


def mutant(model: Model, seed: int) -> str:
    rng, tree = random.Random(f"{model.source} {seed}"), ast.parse(model.source)
    frozen: list[str] = []
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        function = rng.choice([node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)])
        _Editor(rng, function, frozen).edit()
    try:
        return IMPORTS + "".join(frozen) + ast.unparse(ast.fix_missing_locations(tree)) + "\n"
    except ValueError:  # Python 3.11 cannot write a backslash inside the braces of an f-string
        return mutant(model, -abs(seed) - 1)


class _Editor(ast.NodeTransformer):
    """Visiting a form fills its holes."""

    def __init__(self, rng: random.Random, function: ast.FunctionDef, frozen: list[str]) -> None:
        self.rng, self.function, self.frozen, self.replaced = rng, function, frozen, None
        self.nodes = [node for statement in function.body for node in ast.walk(statement)]
        in_strings = {part for node in self.nodes if isinstance(node, ast.JoinedStr) for part in ast.walk(node)}
        self.expressions = [node for node in self.nodes if _is_value(node) and node not in in_strings]
        self.variables = sorted({*_locals(function), *(name for s in function.body for name in bound_names(s))}) or [
            "v"
        ]

    def edit(self) -> None:
        edits = {self.expression: 10, self.statement: 5, self.call: 5, self.body: 2}
        edits |= {self.annotation: 2, self.decorator: 1, self.default: 0.5}
        self.rng.choices([*edits], [*edits.values()])[0]()

    def expression(self) -> None:
        if self.expressions:
            old = self.rng.choice(self.expressions)
            self.swap(old, [self.filled(_EXPRESSIONS, old)[0].value])

    def statement(self) -> None:
        old = self.rng.choice([node for node in self.nodes if isinstance(node, ast.stmt)])
        self.swap(old, self.filled(_STATEMENTS, old))

    def body(self) -> None:
        """Mostly, puts the whole of it inside a loop, a `try` or the like."""
        self.function.body = self.filled(_STATEMENTS, ast.If(ast.Constant(True), self.function.body, []))

    def default(self) -> None:
        arguments = self.function.args
        if len(arguments.defaults) < len(arguments.args):
            arguments.defaults.insert(0, self.filled("L_", None)[0].value)

    def call(self) -> None:
        """A supported function, with as many arguments as it takes and perhaps one of its keywords."""
        if self.expressions:
            name, function = self.supported()
            known = catalogue.parameters(FUNCTIONS[function]) if function in FUNCTIONS else None
            required = [p for p in known or () if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
            count = getattr(function, "nin", 1) if known is None else len(required)
            keywords = ["out", "dtype", "where"] if known is None else catalogue.keywords(FUNCTIONS[function])
            arguments = ["E_", *self.rng.choices(["E_", "X_", "V_", "L_", "L_"], k=max(count - 1, 0))]
            self.rng.shuffle(arguments)
            if keywords and self.rng.random() < 0.6:
                arguments.append(f"{self.rng.choice(keywords)}={self.rng.choice(['L_', 'L_', 'L_', 'V_'])}")
            old = self.rng.choice(self.expressions)
            self.swap(old, [self.filled(f"{name}({', '.join(arguments)})", old)[0].value])

    def annotation(self) -> None:
        owner, field = self.rng.choice(
            [(self.function, "returns"), *((a, "annotation") for a in self.function.args.args)]
        )
        setattr(owner, field, self.filled(_ANNOTATIONS, getattr(owner, field) or ast.Name("float"))[0].value)

    def decorator(self) -> None:
        marks = self.function.decorator_list
        start = self.rng.randint(0, len(marks))
        marks[start : start + self.rng.randint(0, 1)] = [self.filled(_DECORATORS, None)[0].value]

    def swap(self, old: ast.AST, new: list[ast.AST]) -> None:
        for parent in [self.function, *self.nodes]:
            for field, value in ast.iter_fields(parent):
                if value is old:
                    setattr(parent, field, new[0])
                elif isinstance(value, list) and old in value:
                    value[value.index(old) : value.index(old) + 1] = new

    def filled(self, forms: str, replaced: ast.AST | None) -> list[ast.stmt]:
        text, self.replaced = self.choice(forms).replace("|", "\n"), replaced
        words = {
            "V_": lambda: self.rng.choice(self.variables),
            "L_": self.literal,
            "F_": lambda: self.supported()[0],
            "M_": lambda: self.rng.choice(sorted(name for name in (*METHODS, *ATTRIBUTES) if isinstance(name, str))),
        }
        parts = _HOLE.split(text)
        return self.visit(ast.parse("".join(words[part]() if part in words else part for part in parts))).body

    def choice(self, forms: str) -> str:
        return self.rng.choice(forms.replace("\n", "; ").split("; "))

    def literal(self) -> str:
        if self.rng.random() < 0.7:
            return f"({self.choice(_LITERALS)})"
        name = f"FROZEN{len(self.frozen)}"
        self.frozen.append(f"{name} = {self.choice(self.rng.choice([_LITERALS, _FROZEN]))}\n")
        return name

    def supported(self) -> tuple[str, object]:
        module = self.rng.choice(_MODULES)
        name, function = self.rng.choice(_supported(module))
        return catalogue.prefix(module) + name, function

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id == "X_":
            return copy.deepcopy(self.rng.choice(self.expressions or [ast.Constant(1.0)]))
        return copy.deepcopy(self.replaced) if node.id == "E_" else node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return copy.deepcopy(self.replaced) if getattr(node.value, "id", "") == "S_" else self.generic_visit(node)


def _is_value(node: ast.AST) -> bool:
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return isinstance(node, ast.expr) and is_read and not isinstance(node, ast.Slice | ast.Starred)


@functools.cache
def _supported(module: str) -> list[tuple[str, object]]:
    importlib.import_module(module)
    return [*catalogue.compiled_in(module).items()]
