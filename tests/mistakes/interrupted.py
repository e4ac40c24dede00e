"""Interrupts the functions of endless_model.py. It has a process of its own, which a missed signal would hang."""

import os
import signal
import sys
import threading

import numpy as np

sys.path.insert(0, sys.argv[1])
import model_bindings as m

ENDLESS, ONES = 1 << 47, np.ones(2048)
signal.signal(signal.SIGINT, signal.default_int_handler)  # as a notebook does before each cell
assert m.counted.uses_extension == (sys.argv[2] == "extension")


def raises(expected, call, *args):
    try:
        call(*args)
    except expected:
        return True
    return False


def press_ctrl_c_during(call, *args):
    ctrl_c = threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT))
    assert raises(KeyboardInterrupt, lambda: (ctrl_c.start(), call(*args)))
    assert m.counted.value_and_grad(ONES, 3_000_003)[0] == 4_500_003
    assert raises(IndexError, m.counted, ONES[:0], 1)  # not the interrupt again


for call in (m.counted, m.counted.grad, m.counted.vjp, m.counted.augmented, m.multiplied, m.shared):
    press_ctrl_c_during(call, ONES, ENDLESS)
press_ctrl_c_during(m.stepped, list(ONES), ENDLESS)  # which the converters take

# A handler that does not raise lets the call go on, even if it calls the library itself.
seen = []


def on_alarm(number, frame):
    seen.append(m.stepped(2 * ONES, 3))
    if len(seen) == 3:
        raise TimeoutError
    signal.setitimer(signal.ITIMER_REAL, 0.02)


signal.signal(signal.SIGALRM, on_alarm)
signal.setitimer(signal.ITIMER_REAL, 0.02)
assert raises(TimeoutError, m.stepped, ONES, ENDLESS)
assert seen == [4096] * 3

# Nor does it disturb that call's memory. A handler that runs inside a call is called by the hook.
callers, steps = set(), 100_000
signal.signal(signal.SIGALRM, lambda _, frame: (callers.add(frame.f_code.co_name), m.stepped(2 * ONES, 3)))
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
while "_go_on" not in callers:
    assert m.stepped(ONES, steps := 2 * steps) == 2048
signal.setitimer(signal.ITIMER_REAL, 0)
