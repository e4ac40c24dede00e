"""Backpropagation through time in a matrix-valued RNN whose cell keeps its state in a mutable field."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import adcc
from adcc import Const, f32


@dataclass
class Cell:
    Whh: f32[:, :]
    bh: f32[:, :]
    h: f32[:, :]
    init: f32[:, :]

    def __call__(self, state, drive, *, selfreset=False):
        h = self.init if selfreset else state
        self.h = np.tanh(self.Whh @ h + self.bh + drive)
        return self.h


@dataclass
class WeightedMean:
    weight: f32[:]

    def __call__(self, X):
        return X.T @ self.weight


@dataclass
class Network:
    rnn: Cell
    dec: WeightedMean

    def __call__(self, x, *, selfreset=False):
        return self.dec(self.rnn(self.rnn.h, x, selfreset=selfreset))


def reset(net):
    net.rnn.h = net.rnn.init


@adcc.inactive
def reset_inactive(net):
    net.rnn.h = net.rnn.init


def predict(net, xs, turns, restart):
    preds = np.empty(xs.shape[1:], dtype=np.float32)
    for i in range(xs.shape[2]):
        restart(net)
        example = xs[:, :, i]
        for _ in range(turns):
            net(example, selfreset=False)
        preds[:, i] = net(example, selfreset=False)
    return preds


@adcc.export
def loss(net: Network, xs: Const[f32[:, :, :]], ys: Const[f32[:, :]], turns: int) -> f32:
    return np.mean((ys.ravel() - predict(net, xs, turns, reset).ravel()) ** 2)


@adcc.export
def loss_inactive_reset(net: Network, xs: Const[f32[:, :, :]], ys: Const[f32[:, :]], turns: int) -> f32:
    """The same, but no derivative reaches `init`."""
    return np.mean((ys.ravel() - predict(net, xs, turns, reset_inactive).ravel()) ** 2)


def example(k=6, n=4, examples=3, turns=2):
    rng = np.random.default_rng(0)

    def normal(scale, *shape):
        return rng.standard_normal(shape, dtype=np.float32) * np.float32(scale)

    start = normal(0.3, k, n)
    net = Network(Cell(normal(k**-0.5, k, k), normal(k**-0.5, k, n), start, start), WeightedMean(normal(k**-0.5, k)))
    return net, normal(1, k, n, examples), normal(1, n, examples), turns
