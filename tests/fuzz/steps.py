"""Random programs that step arrays in time, with stencils in slices and in loops."""

import random

import numpy as np
from programs import Program


def generate_steps(seed):
    stepping = Stepping(seed)
    return Program(seed, stepping.source, stepping.arguments([2, 4, 5, 6]))


class Stepping:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.pick, self.rank = self.random.choice, self.random.choice([1, 1, 2, 2, 3])
        self.halo = self.pick([1, 1, 2]) if self.rank == 1 else 1
        body = [line for _ in range(self.random.randint(1, 3)) for line in self.statement()]
        loop = ["for t in range(steps):", *indented(body)]
        if self.random.random() < 0.25:
            loop = [self.pick(["for shot in range(steps % 3):", "if steps > 1:"]), *indented([*loop, "w *= 0.9"])]
        lines = ["u, v, w = x.copy(), 0.5 * x, 0.3 * y", "seen, total = np.zeros(steps), 0.0", *loop]
        lines.append(self.pick(["pass", "pass", "w[:] = u", "u *= v", "y[:] = v"]))
        lines.append("return total + np.sum(u * u + v * w) + seen @ seen" + self.pick(["", "", "", ", u"]))
        self.source = "\n".join(["import numpy as np", "def f(x, y, k, steps):", *indented(lines), ""])

    def offsets(self):
        return [self.random.randint(-self.halo, self.halo) for _ in range(self.rank)]

    def box(self, offsets):
        return ", ".join(f"{self.halo + offset}:{offset - self.halo or ''}" for offset in offsets)

    def point(self, offsets):
        return ", ".join(f"i{axis} + {offset}" for axis, offset in enumerate(offsets))

    def stencil(self, arrays, index):
        a, b, c, d = (f"{self.pick(arrays)}[{index(self.offsets())}]" for _ in range(4))
        return self.pick([f"0.3 * ({a} + {b} - k * {c})", f"k * {a} * np.cos({b}) + 0.2 * {c} * np.sin({d})"])

    def statement(self):
        a, b = self.random.sample("uv", 2)
        inner, value = self.box([0] * self.rank), self.stencil([a, a, a, b, "w"], self.box)
        loops = [f"{a}[{self.point([0] * self.rank)}] = {self.stencil([b, b, b, 'w', self.pick([a, b])], self.point)}"]
        for axis in reversed(range(self.rank)):
            loops = [f"for i{axis} in range({self.halo}, x.shape[{axis}] - {self.halo}):", *indented(loops)]
        return self.pick(
            [
                [f"{a}[{inner}] = {value}"],
                [f"{a}[{inner}] += {value}"],
                [f"{a}[0] = 0.5 * {a}[-1]", f"{a}[{inner}] = {value}"],
                [f"{a}[{inner}] = {value}", f"{a}[-1] = k * {a}[0]"],
                [f"later = {self.stencil([a, b], self.box)}", f"{a}[{inner}] = {value}", f"{b}[{inner}] = later"],
                ["if t % 3:", f"    {a}[{inner}] = {value}"],
                ["n = 0", "while n * n < t:", f"    {a}[{inner}] = {value}", "    n += 1"],
                [f"new = np.zeros_like({a})", f"new[{inner}] = {value}", f"{b}, {a} = {a}, new"],
                loops,
                [*loops, self.pick(["u, v = v, u", "u, v, w = v, w, u", "v = u"])],
                [f"{a}[{inner}] = {value}", self.pick([f"total += np.mean({a} * w)", f"seen[t] += np.mean({a})"])],
            ]
        )

    def arguments(self, widths):
        shape = [self.pick([2, 3, 4, 4]) for _ in range(self.rank - 1)] + [self.pick(widths)]
        x, y = np.random.default_rng(self.seed).uniform(-1, 1, (2, *shape))
        return x, y, 0.4, self.pick([0, 1, 4, 5, 7, 8])


def indented(lines):
    return [f"    {line}" for line in lines]
