"""Minimum cuts, against a search of all cuts."""

import itertools
import math
import random

import pytest

from adcc.ad import mincut
from adcc.ad.mincut import sink_side


def capacity(edges, side):
    return sum(room for tail, head, room in edges if tail not in side and head in side)


def test_random_graphs():
    rng, inner = random.Random(0), "abcdef"
    sides = [{"t", *chosen} for size in range(7) for chosen in itertools.combinations(inner, size)]
    for _ in range(200):
        edges = [("s", node, rng.randint(0, 5)) for node in inner]
        edges += [(rng.choice(inner), rng.choice(inner + "stt"), rng.choice([1, 2, 4, math.inf])) for _ in range(14)]
        least = min(capacity(edges, side) for side in sides)
        nearest_the_source = max((side for side in sides if capacity(edges, side) == least), key=len)
        assert sink_side(edges, "s", "t") | {"t"} == nearest_the_source, edges


def test_a_path_longer_than_the_recursion_limit():
    edges = [(k, k + 1, 1 if k == 2500 else 2) for k in range(5000)]
    assert sink_side(edges, 0, 5000) == set(range(2501, 5001))


def test_no_edges():
    assert sink_side([], "s", "t") == set()


def test_a_graph_that_cannot_be_cut():
    with pytest.raises(AssertionError, match="no finite cut"):
        sink_side([("s", "a", math.inf), ("a", "t", math.inf)], "s", "t")


def test_paths_of_every_length_take_one_round(monkeypatch):
    rounds, saturate = [], mincut._saturate
    monkeypatch.setattr(mincut, "_saturate", lambda *args: rounds.append(saturate(*args)))
    edges = [*((k, k + 1, math.inf) for k in range(100)), *((k, "t", 1) for k in range(100))]
    assert sink_side(edges, 0, "t") == {"t"}
    assert len(rounds) == 1
