"""Random programs that roll a few scalars forward in time, and then sum over the close pairs of some points."""

import random

import numpy as np
from programs import Program
from steps import indented

_TERMS = [
    "{a} * {b}",
    "np.sin({a}) * np.cos({a}) - {b}",
    "{a} / (1.5 + {b} * {b})",
    "np.exp(-push * push) * {a}",
    "max({a}, 0.3 * {b} + 0.0131)",  # no tie with a round starting state
    "np.where(push > 0, {a} * k, {b})",
    "np.tanh({a} + push) / (1 + k)",
]


def generate_rollout(seed):
    source = random.Random(seed)
    pick, width = source.choice, source.choice([2, 3, 3, 4, 5])
    states = [f"s{number}" for number in range(pick([1, 2, 2, 3]))]

    def term():
        return pick(_TERMS).format(a=pick(states), b=pick(states))

    step = [f"{state} = 0.7 * {state} + 0.1 * ({term()} + {term()})" for state in states * pick([1, 2])]
    step.insert(source.randint(0, len(step)), pick([f"total += {term()}"] * 3 + [f"x[0, 0] = {pick(states)}"]))
    pair = [
        "d = x[i] - x[j]",
        pick(["d -= 0.9 * np.rint(d / 0.9)", "d -= 1.1 * np.floor(d / 1.1 + 0.5)", "pass"]),
        "r = d @ d",
        f"if r {pick('<>')} 0.3:",
        f"    total += {pick(states)} * np.exp(-k * r) / (1 + r)",
    ]
    lines = [
        *(f"{state} = {pick(['k', '0.25', 'x[0, 1]'])} * {number + 1}" for number, state in enumerate(states)),
        "total = 0.0",
        f"for push in {pick(['pushes', 'pushes[::-1]'])}:",
        *indented(step),
        "for i in range(0, len(x), 6):",
        f"    for j in {pick(['range(i)', 'range(i + 1, len(x))'])}:",
        *indented(indented(pair)),
        f"return total + {pick(states)}",
    ]
    head = f"import numpy as np\nfrom adcc import f64\ndef f(x: f64[:, {width}], pushes: f64[:], k: float):"
    uniform = np.random.default_rng(seed).uniform
    arguments = uniform(-1, 1, (pick([3, 13, 19]), width)), uniform(-1, 1, pick([5, 16, 35, 35])), 0.4
    return Program(seed, "\n".join([head, *indented(lines), ""]), arguments)
