"""Exported functions that take and return structs and lists."""

from dataclasses import dataclass, make_dataclass
from typing import NamedTuple

import numpy as np

from adcc import Const, export, f32, f64, i32


@dataclass
class Cell:
    gain: float
    steps: int
    h: f64[:]


class Readout(NamedTuple):
    weights: f64["n"]
    offset: Const[float]


@dataclass
class Network:
    cell: Cell
    readout: Readout


@export(modified_between=())
def run(net: Network, xs: list[f64["n"]]) -> float:
    total = 0.0
    for x in xs:
        net.cell.h = net.cell.gain * net.cell.h * x
        net.cell.steps += 1
        total += net.readout.weights @ net.cell.h + net.readout.offset
    return total


@export
def squares(xs: list[f64[:]]):
    return [x * x for x in xs]


@export
def scale(xs: list[f64[:]], factors: list[float], by: f64[:]):
    for i in range(len(xs)):
        xs[i][:] = xs[i] * factors[i] * by[0]
        factors[i] = factors[i] ** 2


@export
def grow(cell: Cell, other: Cell) -> float:
    cell.h = np.ones(len(cell.h) + cell.steps) * (cell.h @ other.h)
    cell.gain = cell.gain * other.gain
    return cell.h.sum() * cell.gain


@dataclass
class Layer:
    on: bool
    W: f32[:, 2]
    code: i32
    rate: f32
    pair: tuple[int, float]


@export
def mixed(groups: list[list[Layer]]) -> float:
    total = 0.0
    for group in groups:
        for k in range(len(group)):
            if group[k].on:
                group[k].rate = group[k].rate * group[k].rate
                total += np.sum(group[k].W ** 2) * group[k].rate * group[k].pair[1] * (group[k].code + k)
    return total


ORIGIN = Readout(np.ones(2), 0.5)


@export(wrt="readouts.weights")
def summary(readouts: list[Readout], origin: Readout = ORIGIN):
    scaled = [Readout(each.weights * origin.weights * each.offset, origin.offset) for each in readouts]
    return Cell(2.0, len(readouts), origin.weights), scaled


Wide = make_dataclass("Wide", [(f"a{k}", f64[:]) for k in range(20)])  # too many arrays to compare pair by pair


@export
def traces(matrices: list[f64["k", "k"]]) -> float:
    return sum([np.sum(A @ A) for A in matrices])


@export
def bump(wide: Wide) -> float:
    wide.a7[0] *= wide.a12[0]
    return wide.a7 @ wide.a3
