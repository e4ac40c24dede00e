"""Takes one gradient of stateful_rnn.py, and reports its time and memory.

adcc build stateful_rnn.py
python run_stateful_rnn.py

For the full size, add --units 400 --columns 4096 --examples 64.
"""

import argparse
import resource
import time

import numpy as np
from stateful_rnn import example
from stateful_rnn_bindings import loss, loss_inactive_reset

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--units", type=int, default=6, help="rows of the state")
parser.add_argument("--columns", type=int, default=4, help="columns of the state")
parser.add_argument("--examples", type=int, default=3)
parser.add_argument("--inactive-reset", action="store_true", help="let no derivative reach the initial state")
options = parser.parse_args()

net, xs, ys, turns = example(options.units, options.columns, options.examples)
function = loss_inactive_reset if options.inactive_reset else loss

start = time.perf_counter()
value, gradient = function.value_and_grad(net, xs, ys, turns)
seconds = time.perf_counter() - start

print(f"loss {value:.6f}")
print(f"norm of d / Whh     {np.linalg.norm(gradient.rnn.Whh):.6f}")
print(f"norm of d / init    {np.linalg.norm(gradient.rnn.init):.6f}")
print(f"norm of last state  {np.linalg.norm(net.rnn.h):.6f}")  # the model's assignment to the field reached `net`
print(f"{seconds:.2f} s, peak resident memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")
