"""Whatever a function reaches is in its digest, and a change to it is noticed. Nothing is built here."""

import sys
import textwrap
from types import ModuleType

import pytest

from adcc.reach import Reach

HEAD = "import dataclasses, enum, functools, types\nimport numpy as np\nimport adcc\n"
CHANGES = {  # the module, which defines f, and a change to it
    "a global": ("K = 2.0\nf = lambda x: K * x", "K = 3.0"),
    "its type": ("K = 2.0\nf = lambda x: K * x", "K = 2"),
    "the sign of zero": ("K = 0.0\nf = lambda x: K * x", "K = -0.0"),
    "a helper": ("g = lambda x: x\nf = lambda x: g(x)", "g = lambda x: -x"),
    "a helper's code": ("g = lambda x: x\nf = lambda x: g(x)", "g.__code__ = (lambda x: -x).__code__"),
    "a helper's global": ("K = 1\ng = lambda x: K\nf = lambda x: [g(y) for y in x]", "K = 2"),
    "a jitted helper's": ("K = 1\ng = adcc.jit(lambda x: K)\nf = lambda x: g(x)", "K = 2"),
    "a cached helper's": ("K = 1\ng = functools.cache(lambda: K)\nf = lambda x: g()", "K = 2"),
    "a built-in": ("f = lambda x: abs(x)", "abs = np.sin"),
    "a ufunc": ("g = np.cos\nf = lambda x: g(x)", "g = np.sin"),
    "a default": ("f = lambda x, k=1.0: k * x", "f.__defaults__ = (2.0,)"),
    "a keyword's default": ("f = lambda x, *, k=1.0: k * x", "f.__kwdefaults__['k'] = 2.0"),
    "a cell": ("f = (lambda k: lambda x: k * x)(1.0)", "f.__closure__[0].cell_contents = 2.0"),
    "an element": ("A = np.zeros(5000)\nf = lambda x: A @ x", "A[2500] = 1e-300"),
    "a view's base": ("B = np.zeros(4)\nA = B[::2]\nA.flags.writeable = False\nf = lambda x: A @ x", "B[2] = 1"),
    "an unlocked array": ("A = np.ones(2)\nA.setflags(False)\nf = lambda x: A @ x", "A.setflags(True); A[0] = 2"),
    "a shape": ("A = np.zeros(4)\nf = lambda x: A @ x", "A.resize(2, 2)"),
    "an item": ("L = [[1.0]]\nf = lambda x: L[0][0]", "L[0][0] = 2.0"),
    "a length": ("L = [1.0]\nf = lambda x: sum(L)", "L.append(1.0)"),
    "an entry": ("D = {'k': 1.0}\nf = lambda x: D['k']", "D['k'] = 2.0"),
    "a key": ("D = {'k': 1.0}\nf = lambda x: 'k' in D", "D['j'] = D.pop('k')"),
    "the order of keys": ("D = {'j': 1, 'k': 2}\nf = lambda x: [*D.values()]", "D['j'] = D.pop('j')"),
    "all keywords' defaults": ("f = lambda x, *, k=1.0: k * x", "f.__kwdefaults__ = {'k': 2.0}"),
    "all fields": ("class C: pass\nc = C()\nc.k = 1\nf = lambda x: c.k", "c.__dict__ = {'k': 2}"),
    "a set": ("S = {'a'}\nf = lambda x: 'a' in S", "S.clear(); S.add('b')"),
    "a field": ("C = types.SimpleNamespace(k=1.0)\nf = lambda x: C.k", "C.k = 2.0"),
    "a class": ("class B: k = 1\nclass C: k = 2\nc = B()\nf = lambda x: c.k", "c.__class__ = C"),
    "a slot": ("class C: __slots__ = 'k',\nc = C()\nc.k = 1\nf = lambda x: c.k", "c.k = 2"),
    "a computed name": ("class C: ab = 1\nf = lambda x: getattr(C, x + 'b')", "C.ab = 2"),
    "a method": ("class C:\n def g(s): return 1\nf = lambda x: C().g()", "C.g = lambda s: 2"),
    "an override": ("class B: k = 1\nclass C(B): pass\nf = lambda x: C.k", "C.k = 2"),
    "an operator": ("K = 1\nclass C:\n def __neg__(s): return K\nf = lambda x: -C()", "K = 2"),
    "a bound object": ("class C:\n def g(s, x): return s.k\nc = C()\nc.k = 1\nf = c.g", "c.k = 2"),
    "a factory": (
        "K = 1\n@dataclasses.dataclass\nclass C: k: int = dataclasses.field(default_factory=lambda: K)\n"
        "f = lambda x: C()",
        "K = 2",
    ),
    "an enum": ("E = enum.Enum('E', 'a b')\nM = E.a\nf = lambda x: M.value", "M = E.b"),
    "a partial": ("f = functools.partial(lambda x, k: k * x, k=1.0)", "f.keywords['k'] = 2.0"),
    "another module": ("m = types.ModuleType('m')\nm.K = 1\nf = lambda x: m.K", "m.K = 2"),
    "a local import": ("K = 1\ndef f(x):\n from reached import K as k\n return k", "K = 2"),
    "a rule": ("f = adcc.custom(lambda x: x)\nf.reverse(lambda *a: (1,))", "f.reverse(lambda *a: (2,))"),
    "a rule's global": ("K = 1\nf = adcc.custom(lambda x: x)\nf.jvp(lambda *a: K)", "K = 2"),
    "a mark": ("g = lambda x: x\nf = lambda x: g(x)", "g = adcc.inactive(g)"),
}


@pytest.fixture
def module_of(monkeypatch):
    def made(source):
        module = ModuleType("reached")
        monkeypatch.setitem(sys.modules, "reached", module)
        exec(HEAD + textwrap.dedent(source), vars(module))
        return module

    return made


@pytest.mark.parametrize(("source", "change"), CHANGES.values(), ids=CHANGES)
def test_a_change_is_noticed(module_of, source, change):
    twin = Reach(module_of(source).f)
    module = module_of(source)
    before = Reach(module.f)
    assert before.digest and before.digest == twin.digest and before.watch.holds()
    exec(change, vars(module))
    assert not before.watch.holds() and Reach(module.f).digest not in (before.digest, None)


def test_what_is_not_reached_does_not_count(module_of):
    module = module_of("class C: k, calls = 1, 0\nother = 1\nf = lambda x: C.k")
    before = Reach(module.f)
    module.other = module.C.calls = 2
    assert before.watch.holds() and Reach(module.f).digest == before.digest


@pytest.mark.parametrize(
    "source",
    [
        "class C:\n k = property(lambda s: 1)\nc = C()\nf = lambda x: c.k",
        "import os\nf = lambda x: os.environ",
        "def f(x):\n import not_yet_imported",
        "g = lambda: 0\nf = lambda x: g.__globals__",
        "L = [[k] for k in range(21_000)]\nf = lambda x: L",
    ],
)
def test_what_only_tracing_can_tell_has_no_digest(module_of, source):
    assert Reach(module_of(source).f).digest is None


@pytest.mark.parametrize(
    ("container", "change"),
    [
        ("collections.defaultdict(float, k=1.0)", "D['k'] = 2.0"),
        ("collections.defaultdict(float, k=np.ones(2))", "D['k'][1] = 2.0"),
        ("collections.ChainMap({'k': 1.0})", "D['k'] = 2.0"),
        ("collections.deque([1.0])", "D[0] = 2.0"),
        ("type('Settings', (dict,), {'__getattr__': dict.__getitem__})(k=1.0)", "D['k'] = 2.0"),
    ],
)
def test_a_container_that_only_cpython_reads_is_watched(module_of, container, change):
    module = module_of(f"import collections\nD = {container}\nf = lambda x: D")
    watch = Reach(module.f).watch
    assert watch.holds()
    exec(change, vars(module))
    assert not watch.holds()
