"""Random programs in the shapes that loop optimisations look for, around one long loop over samples."""

from __future__ import annotations

import random

import numpy as np
from expressions import Expression, Scope, Shape, Style
from programs import Program
from statements import Lines, Statements

_IMPORTS = "import math\nimport numpy as np\nfrom adcc import Const, f32, f64\nfrom library import bump\n"
_SHARED: dict[str, Shape] = {"x": ("n",), "v": ("m",), "A": ("n", "m"), "s": ()}
_SAMPLES: dict[str, Shape] = {"X": ("count", "n"), "z": ("count",)}


def generate_nest(seed: int) -> Program:
    source, numbers = random.Random(seed), np.random.default_rng(seed)
    extents = {"n": source.choice([2, 3]), "m": source.choice([1, 2, 3]), "count": source.choice([64, 65, 71])}
    spelling = source.choice([lambda extent: ":", repr, repr])
    kind, dtype = ("f32", np.float32) if source.random() < 0.15 else ("f64", np.float64)
    parameters, arguments = [], []
    for name, shape in (_SHARED | _SAMPLES).items():
        annotation = f"{kind}[{', '.join(map(spelling, shape))}]" if shape else "float"
        constant = name in _SAMPLES and source.random() < 0.7
        parameters.append(f"{name}: Const[{annotation}]" if constant else f"{name}: {annotation}")
        value = numbers.uniform(-1.2, 1.2, [extents[extent] for extent in shape])
        arguments.append(value.astype(dtype) if shape else float(value))
    lines = [f"def f({', '.join(parameters)}, k: int):", *_indented(_Nest(source).body(seed))]
    return Program(seed, "\n".join([_IMPORTS, *lines, ""]), (*arguments, source.randrange(4)))


def generate_parallel_nest(seed: int) -> Program:
    """The long loop is over `prange`, whether or not its iterations are independent."""
    program = generate_nest(seed)
    source = program.source.replace("import Const,", "import prange, Const,")
    return program._replace(source=source.replace("for i in range(len(z))", "for i in prange(len(z))"))


def _indented(lines: Lines) -> Lines:
    return [f"    {line}" for line in lines]


class _Nest(Statements):
    """Each step of the long loop feeds `h`, so that none is dead."""

    def __init__(self, source: random.Random) -> None:
        super().__init__(source, Scope(dict(_SHARED), {"k": None}), [], [], Style())
        self.before = ["n, m = A.shape", "total = 0.0"]
        self.returned = ["total / len(z)"]

    def small(self, shape: Shape) -> str:
        """Mostly a plain variable, since an index that is checked in the loop keeps it off vectors."""
        if self.chance(0.7):
            return self.pick(self.scope.named(shape))
        return self.limited(self.value(shape, self.pick([0, 1])), shape)

    def body(self, seed: int) -> Lines:
        outer, self.scope = self.scope, self.scope.inner()
        self.scope.floats |= {"row": ("n",), "h": ()}
        steps = [self.pick([self._chain, self._layer, self._scratch])]
        steps += self.random.sample([self._chain, self._layer, self._guarded, self._chosen], self.pick([0, 1, 1]))
        loop = ["row, h = X[i], z[i]", *(line for step in steps for line in step()), *self._outlet()]
        self.scope = outer
        endings = [self._further_sum, self._settling, self._stencil, self._rollout]
        endings += [self._elimination, self._sparse, self._cutoff]
        after = endings[seed % len(endings)]()  # in turn, so that a few seeds reach them all
        return [*self.before, "for i in range(len(z)):", *_indented(loop), *after, f"return {', '.join(self.returned)}"]

    def _over(self, extent: str, statement: str) -> Lines:
        """`statement` may use the index {j}, a random {term}, and an {element} that depends on the sample."""
        j = self.fresh("j")
        self.scope.integers[j] = extent
        element = self.pick([f"row[{j}] * x[{j}]", f"row[{j}] * h"] if extent == "n" else [f"v[{j}] * h"])
        line = statement.format(j=j, term=self.small(()), element=element)
        del self.scope.integers[j]
        return [f"for {j} in range({extent}):", f"    {line}"]

    def _chain(self) -> Lines:
        forms = ["h = math.sin(0.4 * {element} + 0.3 * h + {term})", "h = 0.3 * h * math.cos({element}) + 0.5 * {term}"]
        return self._over(self.pick("nm"), self.pick(forms))

    def _layer(self) -> Lines:
        name = self.fresh("a")
        shape, product = self.pick([(("m",), "row @ A"), (("m",), "A.T @ row"), (("n",), "row * x")])
        line = f"{name} = np.tanh({product} + {self.small(shape)})"
        other, self.scope.floats[name] = self.small(shape), shape
        return [line, f"h = 0.3 * h + 0.2 * {self.pick([f'({name} @ {other})', f'np.sum({name} ** 2)'])}"]

    def _scratch(self) -> Lines:
        name, extent = self.fresh("w"), self.pick("nm")
        self.before.append(f"{name} = np.{self.pick(['empty', 'zeros'])}({extent}, x.dtype)")
        filling = self._over(extent, f"{name}[{{j}}] = 0.4 * ({{element}} + {{term}})")
        self.scope.floats[name] = (extent,)
        return [*filling, f"h = math.sin({name} @ {name}[::-1])"]

    def _guarded(self) -> Lines:
        condition = self.pick(["h > 0.1", "i % 3 != 1", self.condition(0)])
        return [f"if {condition}:", *_indented(self._chain())]

    def _chosen(self) -> Lines:
        a, b = (f"np.array([h, {self.small(())}, {self.small(())}], x.dtype)" for _ in range(2))
        return [f"p = {a} if row[0] > 0 else {b}", "h = math.cos(p @ p[::-1])"]

    def _outlet(self) -> Lines:
        """The last two tie an iteration to the one before."""
        start, line, result = self.pick(
            [
                *[("", "", "")] * 5,
                ("out = np.zeros_like(z)", "out[i] = h", "out"),
                ("out = np.zeros_like(z)", "out[len(z) - 1 - i] = h", "out"),
                ("out = np.zeros_like(x)", "out += 0.05 * h * row", "out"),
                ("best = -2.0", "best = max(best, h + z[i])", "best"),
                ("out = np.zeros_like(z)", "out[i] = h + 0.5 * out[i - 1]", "out"),
                ("", "total *= 0.9", ""),
            ]
        )
        if start:
            self.before.append(start)
            self.returned.append(result)
        return [line, f"total += {self.pick(['h', 'h * h', '(h - z[i]) ** 2'])}"]

    def _further_sum(self) -> Lines:
        loop = ["for e in x:", "    total += math.sin(e * g)"]
        return [f"g = math.cos({self.small(())})", "if k > 0:", *_indented(loop)]

    def _settling(self) -> Lines:
        """The extent of `u` is 1 at first, and then that of `x`."""
        return ["u = z[len(z) - 1 :]", "for _ in range(k):", "    u = np.sin(u * x + x[::-1])", "total += u @ u"]

    def _stencil(self) -> Lines:
        middle = self.limited(Expression(f"(u[:-2] + u[2:] + {self.small(())} * u[1:-1])", 5), ("n",), 1)
        step = self.pick([f"u[1:-1] = {middle}", f"u[1:-1] += 0.2 * {middle}"])
        return ["u = s * z[:9]", "for _ in range(k):", f"    {step}", "total += u @ u"]

    def _rollout(self) -> Lines:
        step = f"q = 0.6 * q[::-1] + 0.3 * np.sin(q * {self.small(())})"
        return ["q = np.array([s, x[0], v[0]], x.dtype)", "for _ in range(k):", f"    {step}", "total += q @ q"]

    def _elimination(self) -> Lines:
        return [
            "M = np.cos(np.outer(z[::6], z[::6]) + s)",
            "size = len(M)",
            "for c in range(min(size, 2)):",
            "    for r in range(c + 1, size):",
            f"        factor = M[r, c] * {self.small(())}",
            "        for j in range(c + 1, size):",
            f"            M[r, j] {self.pick('+-')}= factor * M[c, j]",
            "total += np.mean(M * M)",
        ]

    def _sparse(self) -> Lines:
        return [
            "starts, columns = np.arange(n + 2) ** 2, np.arange(len(z)) * (k + 1) % n",
            "starts[1], columns[k] = k, -1",  # written, so that both are looked up in memory
            "for r in range(n + 1):",
            "    dot = 0.0",
            "    for j in range(starts[r], starts[r + 1]):",
            "        dot += z[j] * x[columns[j]]",
            f"    total += math.sin(dot * {self.small(())})",
        ]

    def _cutoff(self) -> Lines:
        return [
            "for e in z:",
            f"    gap = (e * x[0] - {self.small(())}) ** 2",
            "    if gap < 0.4:",
            "        total += math.exp(-gap) * math.sin(gap)",
        ]
