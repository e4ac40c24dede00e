"""One contestant's process: lanes.py NAME WORKLOAD BUILT. It answers the requests of `Lane.ask` in race.py.

Each lane gives two ready calls, primal and gradient; JAX adds its compile time.
"""

import ctypes
import importlib.util
import os
import pickle
import re
import sys
import time
from pathlib import Path

import numpy as np

TURN_SECONDS = 0.06


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def adcc_lane(folder, built, names, args, active):
    loss = (sys.modules.get("grad_bindings") or load(built / "grad_bindings.py")).loss
    return lambda: loss(*args), lambda: loss.value_and_grad(*args)


def enzyme_lane(folder, built, names, args, active):
    library, flat = ctypes.CDLL(str(built / "libenzyme.so")), []
    library.primal.restype = library.gradient.restype = ctypes.c_double
    for arg in map(np.asarray, args):
        if arg.ndim:
            flat += [arg.ctypes.data_as(ctypes.c_void_p), *map(ctypes.c_int64, arg.shape)]
        else:
            flat.append(np.ctypeslib.as_ctypes_type(arg.dtype)(arg.item()))
    shadows = [np.empty_like(args[index]) for index in active]
    pointers = [shadow.ctypes.data_as(ctypes.c_void_p) for shadow in shadows]

    def gradient():
        for shadow in shadows:
            shadow.fill(0)
        return library.gradient(*flat, *pointers), tuple(shadows)

    return lambda: library.primal(*flat), gradient


def jax_lane(folder, built, names, args, active):
    import jax

    peer = load(folder / "peer_jax.py")
    static = [names.index(name) for name in getattr(peer, "STATIC", ())]
    args = [arg if index in static else jax.device_put(arg) for index, arg in enumerate(args)]
    traced = [arg for index, arg in enumerate(args) if index not in static]
    primal, start = jax.jit(peer.loss, static_argnums=static).lower(*args).compile(), time.perf_counter()
    gradient = jax.jit(jax.value_and_grad(peer.loss, tuple(active)), static_argnums=static).lower(*args).compile()
    seconds = time.perf_counter() - start
    return lambda: primal(*traced).block_until_ready(), lambda: jax.block_until_ready(gradient(*traced)), seconds


def torch_lane(folder, built, names, args, active):
    import torch

    loss = load(folder / "peer_torch.py").loss
    args = [
        torch.tensor(np.asarray(arg), requires_grad=index in active) if index in active or np.ndim(arg) else arg
        for index, arg in enumerate(args)
    ]

    def gradient():
        value = loss(*args)
        return value.detach(), torch.autograd.grad(value, [args[index] for index in active])

    return torch.no_grad()(lambda: loss(*args)), gradient


LANES = {"adcc": adcc_lane, "enzyme": enzyme_lane, "jax": jax_lane, "torch": torch_lane}


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text()).group(1))


def first_call(primal, gradient):
    """The two values and the gradients, and the memory that the gradient took."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = resident("VmRSS")
    value, gradients = gradient()
    memory = max(0, resident("VmHWM") - before)
    gradients = gradients if isinstance(gradients, tuple) else (gradients,)
    return [np.asarray(x) for x in (primal(), value, *gradients)], memory


def turn(call):
    """The seconds that each call took."""
    times, stop = [], time.perf_counter() + TURN_SECONDS
    while not times or time.perf_counter() < stop:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def serve(lane, folder, built):
    replies, calls = os.fdopen(os.dup(1), "wb"), {}
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        if request in ("primal", "gradient"):
            reply = turn(calls[request])
        else:
            calls["primal"], calls["gradient"], *compiling = LANES[lane](Path(folder), Path(built), *request)
            reply = *first_call(**calls), sum(compiling)
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
