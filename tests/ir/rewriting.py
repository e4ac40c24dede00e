"""Runs one pass on a small module, and compares what the interpreter gives before and after."""

import numpy as np
from running import translated

from adcc.ir.interpreter import Failed, Interpreter, Memory
from adcc.ir.parser import parse_module
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.printer import print_module
from adcc.ir.verifier import verify

X, Y = [0.5, -1.25, 2.0, 3.5], [4.0, 0.25, -3.0, 1.5]
OUT_OF_BOUNDS = "[(2, 'IndexError', ('index ', ' is out of bounds'))]"
RAISED = "[(6, 'ValueError', ('refused',))]"


def outcome(module, *arguments):
    """The entry's results and its arguments afterwards, or the message of its failure. A list stands for a buffer."""
    values = [Memory(np.array(given)) if isinstance(given, list) else np.array(given)[()] for given in arguments]
    try:
        results = Interpreter(module).call(module.entries[0], values)
    except Failed as failed:
        return str(failed)
    return [value.cells.tolist() if isinstance(value, Memory) else value for value in results + values]


def applied(step, text, *cases):
    """The new module, which must do what the old one did for each list of arguments."""
    return _compared(step, parse_module(text), cases)


def applied_to_model(step, f, *cases):
    """For the passes that work on what the frontend makes of NumPy."""
    module, _ = translated(f, *cases[0])
    return _compared(step, remove_dead_code(module), [[part for a in args for part in _spread(a)] for args in cases])


def _spread(argument):
    is_array = isinstance(argument, np.ndarray)
    return [argument.ravel().tolist(), argument.size, *argument.shape] if is_array else [argument]


def _compared(step, module, cases):
    verify(module)
    text, expected = print_module(module), [outcome(module, *case) for case in cases]
    assert not all(isinstance(each, str) for each in expected), "no case runs to the end"
    new = step(module)
    verify(new, after=step.__name__)
    assert print_module(module) == text, "the pass changed its input"
    np.testing.assert_equal([outcome(new, *case) for case in cases], expected, err_msg=print_module(new))
    return new


def named(module, name):
    return [op for op in module.walk() if op.name == name]


def count(module, name):
    return len(named(module, name))


def depths(module, name):
    """For each such operation, the number of regions around it."""
    return [op.parent.depth for op in named(module, name)]
