"""Time loops that combine features: how the state is held, the step, the loops around it, and how it is read.

Each table is one factor of the product. Some faults show only where two or three features meet in one flow of data.
"""

import random
import re
import textwrap
from typing import NamedTuple

import numpy as np
from programs import Program


class Holder(NamedTuple):
    """All memory is made from `start`, so that it can hold the dual numbers of the reference."""

    setup: str
    now: str  # the state in step t
    keep: str  # takes the next one
    last: str = ""  # if it is not `now`
    older: str = ""  # an array that the state has been
    shared: bool = False  # the iterations of an outer loop each have a part of it


_ROWS = "H = np.outer(np.ones({}), start)"
_LIST = "slots = [start * (1 - 0.2 * j) for j in range(n)]"
HOLDERS = [
    Holder("u = start", "u", "u = {}"),
    Holder("u = first = start", "u", "u = {}", older="first"),
    Holder("u = x", "u", "u = {}"),
    Holder("u = start", "u", "u[:] = {}"),
    Holder("u = start[::-1]", "u", "u[1:] = ({})[1:]"),
    Holder("", "x", "x[:] = {}"),
    Holder("u, spare = start, 0 * start", "u", "spare[:] = {}\nu, spare = spare, u", older="spare"),
    Holder("u = old = start", "u", "u, old = {} - 0.2 * old, u", older="old"),
    Holder("u = old = start", "u", "u, old = ({}, u) if t % 3 else (old, u)", older="old"),
    Holder(_ROWS.format("steps + 1"), "H[t]", "H[t + 1] = {}", "H[-1]", "H[1]"),
    Holder(_ROWS.format(2), "H[t % 2]", "H[1 - t % 2] = {}", "H[steps % 2]", "H[0]"),
    Holder("H = np.outer(y, start)", "H[r]", "H[r] = {}", shared=True),
    Holder("H = np.outer(y, start)", "H[r]", "H[r] = {}", older="H[0]", shared=True),
    Holder("H = np.outer(start, y)", "H[:, r]", "H[:, r] = {}", shared=True),
    Holder("states = [start]", "states[-1]", "states.append({})"),
    Holder("states = [start]", "states[-1]", "states.append({})", older="states[1]"),
    Holder("queue = [start, 0.5 * start]", "queue[0]", "queue.append({})\nqueue.pop(0)", older="queue[1]"),
    Holder(_LIST, "slots[t % 2]", "slots[1 - t % 2] = {}", "slots[steps % 2]", "slots[0]"),
    Holder(_LIST, "slots[r]", "slots[r][:] = {}", older="slots[0]", shared=True),
    Holder("items = [z for z in start]", "np.array(items)", "items = [z for z in ({})]"),
    Holder("cell = Cell(k, start)", "cell.u", "cell.u = {}"),
    Holder("cells = [Cell(k, start * (j + 1) / n) for j in range(n)]", "cells[r].u", "cells[r].u = {}", shared=True),
    Holder("pairs = [Pair(k, start)]", "pairs[-1].u", "pairs.append(Pair(k, {}))", older="pairs[1].u"),
    Holder("state = dict(u=start)", "state['u']", "state['u'] = {}"),
]

# What a step reads beside the state: its setup, its value in step t, and a change that may follow the loop.
FORCES = [
    ("", "y", ""),
    ("", "y", ""),
    ("", "y if t % 2 else x", ""),
    ("v = y * k", "v", "v *= 0.9"),
    ("v = np.linspace(0.2, 0.8, n)", "v", "v *= 0.9"),
    ("v = bump(y * k)", "v", "v[0] *= 0.9"),
    ("V = np.outer(x, y)", "V[t % n]", "V[r] *= 0.9"),
    ("forces = [y if j % 2 else x for j in range(n)]", "forces[t % n]", ""),
    ("forces = [y * (k + 0.1 * j) for j in range(n)]", "forces[t % n]", "forces[r][1] *= 0.9"),
]

# Statements that change the state in place, then the next state. None of them lets it grow much.
STEPS = [
    ("", "0.5 * {u} * w[::-1] + 0.3"),
    ("", "np.tanh({u} * w + k)"),
    ("", "0.4 * {u} * {u} + 0.2 if t % 2 else {u}"),
    ("", "np.tanh(np.outer(w, y) @ {u})"),
    ("", "np.outer({u}, w) @ {u} / n + 0.2"),
    ("", "np.linalg.solve(np.outer(w, y) / n + 2 * np.eye(n), {u})"),
    ("", "bump({u})"),
    ("", "bump({u} + w)"),
    ("", "relaxed({u}, w, t % 3)"),
    ("", "{u} - 0.3 * adcc.grad(energy)({u}, w)"),
    ("", "adcc.jvp(lambda z: bump(z * w), ({u},), (y,))[1] + 0.3"),
    ("_, pull = adcc.vjp(lambda z: z * z * w, {u})", "0.3 * pull({u})[0] + 0.2"),
    ("for i in range(n):\n    {u}[i] = 0.5 * {u}[i] ** 2 * w[i] + 0.3", "{u}"),
    ("for i in range(1, n):\n    {u}[i] = 0.5 * {u}[i] * {u}[i - 1] + 0.3 * w[i]", "{u}"),
    ("{u}[1:] += 0.3 * w[1:] * ({u}[:-1] - {u}[1:])", "{u}"),
    ("scale({u}, 0.7 + 0.2 * w[0])", "{u}"),
    ("sweep({u}, w, t % n)", "{u}"),
]

LOOPS = [
    *["for t in range(steps):"] * 3,
    "for t in range(steps - r):",
    "t = -1\nwhile t < steps - 1:\n    t += 1",
    "for t in range(steps):\n    if t > r + 2:\n        break",
    "for t in adcc.checkpoint(range(steps), snapshots=2):",
    "for t in adcc.checkpoint(range(steps), snapshots=2):",
    "for t in adcc.checkpoint(range(steps - r)):",
]

OUTER_LOOPS = [
    "",
    "",
    "if steps > 1:",
    "for r in range(n):",
    "for r in range(n):",
    "r = -1\nwhile r < n - 2:\n    r += 1",
    "for r in adcc.checkpoint(range(n), snapshots=2):",
]

# What is added up in each step, and after the last.
READINGS = [
    ("", "total += {u}[0] * {u}[-1]"),
    ("", "for i in range(n):\n    total += {u}[i] ** 3"),
    ("", "{u}[:] *= {u}\ntotal += np.sum({u})"),
    ("", "total += np.sum({u} * y)\nk = np.sin(total)"),
    ("total += {u}[1] * w[0]", ""),
    ("total = np.sin(total + {u}[0])", "total += {u}[1]"),
]

# How the exported function comes to run all this, unless it does so itself.
CALLERS = [
    "run(k, x, y, steps, steps // 4)",
    "adcc.grad(run)(k, x, y, steps, 0)",
    "adcc.vjp(lambda z: run(z, x, y, steps, 0), k)[1](y[0])[0]",
    "adcc.jvp(lambda z: run(z, x, y, steps, 0), (k,), (x[0],))[1]",
]
_AGAIN = "if depth > {}:\n    total += 0.3 * run(k, x, y, steps - 2, depth - 1)"

# A loop with any of these takes no checkpoints by itself, so some programs have none.
_ELABORATE = re.compile(r"adcc|while|break|@|solve|bump|scale|relaxed|sweep| for |append")
_IMPORTS = "import numpy as np\nimport adcc\nfrom adcc import f64\nfrom library import *\n"


def generate_combination(seed):
    source = random.Random(f"combination {seed}")
    is_plain = source.random() < 0.25
    caller = source.choice(CALLERS[:1] * 2 + CALLERS) if not is_plain and source.random() < 0.3 else ""

    def pick(options):
        banned = _ELABORATE.search if is_plain else lambda text: "adcc." in caller and "solve" in text  # of duals
        return source.choice([option for option in options if not banned(str(option))])

    holder, (setup, force, change), (observed, reading) = pick(HOLDERS), pick(FORCES), pick(READINGS)
    step = [f"w = {force}"]
    for statements, following in (pick(STEPS) for _ in range(source.choice([1, 1, 1, 2]))):
        step += [statements.format(u=holder.now), _kept(holder, following.format(u=holder.now))]
    step.append(observed.format(u=holder.now))
    before, after, last = ["n, r, total = len(x), 1, 0.0", setup], [], holder.last or holder.now
    if caller == CALLERS[0]:
        lines, least = source.choice([(after, "0"), (after, "0"), (step, "abs(t - 1)")])
        lines.append(_AGAIN.format(least))
    elif caller:
        before.insert(0, "x, y = x * k, y * (k + 0.5)")
    run = [_nested(pick(LOOPS), step), change * (source.random() < 0.5), reading.format(u=last)]
    first_state, looking_back = ["start = x * k", holder.setup], holder.older and f"total += {holder.older}[0] ** 2"
    results = ["total"]
    if holder.shared or source.random() < 0.4:  # the state outlives an iteration of the outer loop
        before, after = before + first_state, [*after, looking_back]
        results += [] if caller else ["total", f"total, {last} * k", last]
    else:
        run = [*first_state, *run, looking_back]
    body = [*before, _nested(pick(OUTER_LOOPS), run), *after, f"return {source.choice(results)}"]
    return _program(seed, source, body, caller)


def _kept(holder, following):
    """Nothing, if a step has left the state where it belongs."""
    statement = holder.keep.format(following)
    return "" if statement.replace("[:] =", " =") == f"{following} = {following}" else statement


def _nested(head, parts):
    body = "\n".join(filter(None, parts))
    return f"{head}\n{textwrap.indent(body, '    ')}" if head else body


def _program(seed, source, body, caller):
    array = source.choice(["f64[:]", "f64['n']", "f64['n']", "f64[3]"])
    options = source.choice(["", "", "modified_between=()", "modified_between=('y',)"])
    head = f"@adcc.export({options})\ndef f(x: {array}, y: {array}, k: float, steps: int):"
    functions = [_nested(head, [f"return {caller}"] if caller else body)]
    functions += [_nested("def run(k, x, y, steps, depth):", body)] * bool(caller)
    x, y = np.random.default_rng(seed).uniform(0.3, 0.9, (2, 3)) * [[1, -1, 1], [-1, 1, 1]]
    return Program(seed, "\n".join([_IMPORTS, *functions, ""]), (x, y, 0.6, source.choice([4, 5])))
