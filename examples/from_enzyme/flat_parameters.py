"""A small network whose float32 parameters are named views into one flat vector, applied to float64 input."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import adcc
from adcc import Const, f32, f64


class Dense(NamedTuple):
    weight: f32[:, :]
    bias: f32[:]


def dense_at(flat, start, inputs, outputs):
    middle = start + outputs * inputs
    end = middle + outputs
    return Dense(flat[start:middle].reshape(outputs, inputs), flat[middle:end]), end


def apply(layer, x):
    return (layer.weight @ x.reshape(-1, 1) + layer.bias[:, None]).ravel()


def network(x, flat):
    first, end = dense_at(flat, 0, 5, 5)
    second, _ = dense_at(flat, end, 5, 1)
    return np.sum(apply(second, np.tanh(apply(first, x))))


@adcc.export
def loss(x: f64[:], flat: Const[f32[:]]) -> float:
    return network(x, flat)


@adcc.export
def loss_both(x: f64[:], flat: f32[:]) -> float:
    return network(x, flat)


@adcc.export
def chosen_at_run_time(x: f64[:], fallback: Const[f64[:]], flat: Const[f32[:]], use_x: bool) -> float:
    """Whether `source` has a derivative is known only when the function runs."""
    source = x if use_x else fallback
    source[0] *= x[1]
    return network(source, flat) + x[2]


def example():
    return np.array([0.1, 0.2, 0.3, 0.4, 0.5]), np.random.default_rng(2).standard_normal(36, dtype=np.float32)
