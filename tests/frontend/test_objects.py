"""Classes, their objects and enums: against CPython, and with gradients in every mode."""

import abc
import copy
import dataclasses
import enum
import functools
from dataclasses import InitVar, dataclass, field
from types import SimpleNamespace
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
import pytest
from checking import check
from running import assert_all_match_cpython, assert_matches_cpython, assert_refused, each

import adcc

X = np.array([0.5, -1.25, 2.0, 0.75, 1.5])
CASES = [(X, 3), (X, 0), (-X, 1), (X[:4], 4)]


@dataclass(frozen=True)
class Vec:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y) if isinstance(other, Vec) else NotImplemented

    def __radd__(self, other):
        return Vec(self.x + other, self.y + other)

    def __mul__(self, k):
        return Vec(self.x * k, self.y * k)

    __rmul__ = __mul__

    def __matmul__(self, other):
        return self.x * other.x + self.y * other.y

    def __neg__(self):
        return self * -1.0

    def __abs__(self):
        return (self @ self + 1.0) ** 0.5

    def __iter__(self):
        yield self.x
        yield self.y

    @property
    def swapped(self):
        return Vec(self.y, self.x)

    @classmethod
    def diagonal(cls, v):
        return cls(v, v)

    @staticmethod
    def unit():
        return Vec(1.0)


ORIGIN = Vec(0.25, 0.5)


class Pair(NamedTuple):
    low: float
    high: float = 2.0

    def width(self):
        return self.high - self.low


class Counter:
    step = 1

    def __init__(self, total):
        self.__total, self.calls = total, 0

    def __call__(self, v):
        self.__total += v * self.__total
        self.calls += self.step
        return self

    def __iadd__(self, v):
        return self(v)

    def __len__(self):
        return self.calls

    @property
    def total(self):
        return self.__total

    @total.setter
    def total(self, v):
        self.__total = 2 * v


@dataclass
class Body:
    position: np.ndarray
    mass: float = 1.0
    history: list = field(default_factory=list)
    scale: InitVar[float] = 1.0
    weight: float = field(init=False)
    gravity: ClassVar[float] = 9.8

    def __post_init__(self, scale):
        self.weight = self.mass * self.gravity * scale

    def move(self, by):
        self.history.append(self.position[0])
        self.position = np.sin(self.position) + by


class Shape(abc.ABC):
    def __init__(self, size):
        self.size = size

    @abc.abstractmethod
    def area(self): ...

    def cost(self):
        return 2 * self.area()


class Square(Shape):
    def area(self):
        return self.size**2


class Slab(Square):
    def __init__(self, size, depth):
        super().__init__(size)
        self.depth = depth

    def area(self):
        return super().area() * self.depth


class Mode(enum.Enum):
    SOFT = 1
    HARD = 2

    def gain(self):
        return 10.0 * self.value


class Axis(enum.IntEnum):
    X = 0
    Y = 1


@dataclass(order=True)
class Ranked:
    rank: float
    payload: float = field(compare=False)


class Grid:
    __slots__ = ("cells",)

    def __init__(self, n):
        self.cells = np.zeros(n)

    def __getitem__(self, i):
        return self.cells[i]

    def __setitem__(self, i, v):
        self.cells[i] = v * v

    def __len__(self):
        return len(self.cells)


def operators_in_a_loop(x, n):
    v = ORIGIN
    for i in range(n):
        v = -v.swapped * 0.5 + float(x[i]) * Vec.diagonal(x[i + 1 - n]) + Vec.unit()
    a, b = sum([v, v])
    return abs(v) + a * b + (v == ORIGIN) + (v != ORIGIN.swapped)


def named_tuples(x, n):
    p = Pair(x[0])
    for i in range(n):
        p = p._replace(high=p.high * x[i]) if x[i] > 0 else Pair(high=p[0], low=p.width())
    low, high = Pair._make([p.low, p._asdict()["high"]])
    return low * high + len(p) + isinstance(p, tuple)


def aliases_see_changes(x, n):
    a = Counter(x[0])
    b, c = a, copy.copy(a)
    for i in range(n):
        b(x[i])(0.5)
    b += 1.0
    b.step = 3
    a.total = a(x[1]).total
    return a.total + len(a) + c.total + (a is b) + 2 * (a is c) + (4 if c else 8)


def changed_through_a_choice(x, n):
    a, b = Counter(x[0]), Counter(x[1])
    for i in range(n):
        (a if x[i] > 0 else b)(x[i])
        a, b = b, a
    return a.total * 3 + b.total + a.calls


def fields_rebound_and_grown(x, n):
    body = Body(x, x[1], scale=x[2])
    for i in range(n):
        body.move(x[i])
    twin = dataclasses.replace(Vec(body.weight), y=sum(body.history))
    return body.position @ x + twin.x * twin.y


def objects_in_a_list(x, n):
    bodies = [Body(x * i, x[i]) for i in range(n)]
    for first in bodies:
        for second in bodies:
            if first is not second:
                first.move(second.mass)
    return sum(body.position.sum() * len(body.history) + sum(body.history) for body in bodies) + x[0]


def made_anew_in_each_iteration(x, n):
    last = Counter(x[0])
    for i in range(n):
        new = Counter(last.total)
        last(x[i])
        new(last.total)
        last = new
    return last.total


def classes_chosen_at_run_time(x, n):
    shapes = [Square(v) if v > 0.6 else Slab(v, x[0]) for v in x]
    for shape in shapes[:n]:
        shape.size *= 2
    return sum(shape.cost() + isinstance(shape, Slab) for shape in shapes)


def classes_met_in_either_order(x, n):
    one = [Square(v) if v > 0 else Slab(v, v) for v in x]
    other = [Slab(v, v) if v > 0 else Square(v) for v in x]
    (one if n > 1 else other).append(Square(x[0]))
    return sum(shape.cost() for shape in one) * sum(shape.cost() for shape in other)


def bodies_down_to(x, k):
    if k == 0:
        return [Ranked(x[0], 0.0)]
    items = bodies_down_to(x, k - 1)
    items[-1].payload = x[k - 1]
    items.append(Ranked(items[-1].payload * x[0], 0.0))
    return items


def built_by_a_recursion(x, n):
    return sum(item.rank * (item.payload + 1) for item in bodies_down_to(x, n))


class Interior(Grid):
    def __iter__(self):
        return iter(self.cells[1:-1])


def reversed_by_index(x, n):
    grid = Interior(len(x))
    grid[:] = x
    return sum(i * v for i, v in enumerate(reversed(grid))) + sum(grid)


def enums(x, n):
    mode = Mode(1 + n % 2)
    axis = Axis.Y if n > 1 else Axis.X
    total = x[axis] * mode.gain() + x[Axis.Y] * (axis + Axis.Y) + len(mode.name)
    for each_mode in Mode:
        total += x[2] if each_mode is mode else each_mode.value
    return total + (mode == Mode["HARD"]) + (mode in (Mode.SOFT,))


def matching(x, n):
    subject = Vec(x[0], x[1]) if n > 3 else Square(x[2]) if n > 1 else None
    match subject:
        case Vec(a, y=b) if a > 0:
            total = a * b
        case Square(size=s):
            total = s**3
        case None | Vec():
            total = x[3]
    match (n, "abs" if x[0] > 0 else "square"):
        case (0 | 1, "abs"):
            return total
        case (k, *rest):
            return total * k + len(rest)


def containers_by_special_methods(x, n):
    grid = Grid(n)
    for i in range(n):
        grid[i] = x[i]
        grid[i] += 1.0
    return sum(grid) + (1.0 in grid) + x[0]


def ordered(x, n):
    items = [Ranked(-v, v * i) for i, v in enumerate(x)]
    return min(items).payload + sorted(items)[n - 1].payload


def optional_fields(x, n):
    state = SimpleNamespace(previous=None, total=0)
    for i in range(n):
        if state.previous is not None:
            state.total += state.previous @ x
        state.previous = x * x[i]
    return state.total + getattr(state, "absent", x[0]) + hasattr(state, "total")


def descend(counter, x, n):
    if n > 0:
        descend(counter(x[n - 1]), x, n - 1)


def changed_in_a_recursion(x, n):
    counter = Counter(x[0])
    descend(counter, x, n)
    return counter.total


class Momentum:
    decay = 0.5

    def step(self, slope):
        if not hasattr(self, "velocity"):
            self.velocity = 0 * slope
        self.velocity = self.decay * self.velocity + slope

    @functools.cached_property
    def first_speed(self):
        return self.velocity @ self.velocity


def attributes_added_later(x, n):
    one, many = Momentum(), [Momentum() for _ in range(n)]
    for i in range(n):
        one.step(x * i + x)
        one.decay = 0.1 * one.first_speed
        many[i // 2].step(x * x[i])
        many[i // 2].decay = x[i]
    return one.decay + sum(each.decay * getattr(each, "velocity", x)[0] for each in many)


def attributes_on_one_path(x, n):
    state = Momentum()
    if n > 1:
        state.decay = x[0]
    if n > 0:
        state.step(x)
    return state.decay * state.velocity[1]


def deep_copies(x, n):
    body, snapshots = Body(x * 2), []
    for i in range(n):
        body.move(x[i])
        snapshots.append(copy.deepcopy(body))
        body.position[0] = 0.0
    owner = SimpleNamespace(a=body, b=body, view=body.position)
    owner.itself = owner
    twin = copy.deepcopy(owner)
    twin.a.mass, twin.view[1] = x[1], x[2]
    total = twin.itself.b.mass * twin.b.position[1] + body.mass * body.position[1]
    return total + sum(each.position[0] * sum(each.history) for each in snapshots)


def as_dicts_and_tuples(x, n):
    body = Body(x * n, history=[Vec(x[0], x[1]), Pair(x[2])])
    fields = dataclasses.asdict(body)
    fields["position"][0] = 1.0
    return fields["history"][0]["y"] * fields["history"][1].low + dataclasses.astuple(body)[0] @ x


def found_by_identity(x, n):
    bodies = [Body(x * i) for i in range(n + 1)]
    bodies.remove(bodies[0])
    return sum(body.position[0] for body in bodies) + x[0]


class Tree:
    def __init__(self, value, left=None, right=None):
        self.value, self.left, self.right = value, left, right

    def total(self):
        return self.value * (1 + sum(child.total() for child in (self.left, self.right) if child))


def full_tree(x, depth):
    return Tree(x[0]) if depth == 0 else Tree(x[depth], full_tree(x, depth - 1), full_tree(x * x, depth - 1))


def tree_of_fixed_depth(x, n):
    root = full_tree(x, 2)
    root.left.right.value *= n
    return root.total()


class Law(Protocol):
    def output(self, i, error): ...


class Controller(Law):
    def output(self, i, error):
        change = error - self.previous if i > 0 else 0.0
        self.previous = error
        try:
            self.total += error
        except AttributeError:
            self.total = error
        return change * self.total


def attributes_from_an_earlier_iteration(x, n):
    controller = Controller()
    return x[0] + sum(controller.output(i, x[i]) for i in range(n))


def pull(plant, position):
    return plant.stiffness * position


class Plant:
    def __init__(self):
        self.stiffness, self.sensor = 1.0, SimpleNamespace(plant=self)
        self.force, self.pull = self.spring, functools.partial(pull, self)

    def spring(self, position):
        return -self.stiffness * position


PLANT = Plant()


def copies_that_refer_to_themselves(x, n):
    total = PLANT.force(x[0]) * (PLANT.sensor.plant is PLANT)
    for template in (PLANT, Plant()):
        plant = copy.deepcopy(template)
        plant.stiffness = x[1] * n
        total += plant.force(x[2]) + plant.pull(x[3]) + plant.sensor.plant.stiffness
    return total


def views_are_copied_apart(x, n):
    first, same, *views = copy.deepcopy([x, x, x.T, np.moveaxis(x, 0, 0)])
    first *= n
    return same + views[0] * views[1]


def an_optional_part_shares_its_copy(x, n):
    body = SimpleNamespace(mass=x[0])
    world = copy.deepcopy(SimpleNamespace(active=body if n else None, bodies=[body]))
    world.bodies[0].mass *= x[1]
    return world.active.mass if world.active else x[2]


def attribute_named_at_run_time(x, n):
    state = SimpleNamespace(a=x[0], b=x[1])
    setattr(state, "a" if n else "b", x[2])
    return state.a - state.b


MODELS = (
    *(attributes_from_an_earlier_iteration, copies_that_refer_to_themselves, views_are_copied_apart),
    *(attribute_named_at_run_time, an_optional_part_shares_its_copy),
    *(attributes_added_later, attributes_on_one_path, deep_copies, as_dicts_and_tuples, found_by_identity),
    tree_of_fixed_depth,
    operators_in_a_loop,
    named_tuples,
    aliases_see_changes,
    changed_through_a_choice,
    fields_rebound_and_grown,
    objects_in_a_list,
    made_anew_in_each_iteration,
    classes_chosen_at_run_time,
    classes_met_in_either_order,
    built_by_a_recursion,
    reversed_by_index,
    enums,
    matching,
    containers_by_special_methods,
    ordered,
    optional_fields,
    changed_in_a_recursion,
)


@each(*MODELS)
def test_values(f):
    assert_all_match_cpython(f, CASES)


@each(*MODELS)
def test_gradients(f):
    check(f, X, 3)


SHARED = Counter(1.0)


class Link:
    def __init__(self, value, rest):
        self.value, self.rest = value, rest


def test_an_attribute_added_to_an_argument_is_refused():
    def f(item):
        item.extra = 1.0

    assert_refused(f, "adds the attribute 'extra'", at="item.extra", hint="field", args=[Ranked(1.0, 2.0)])


@dataclass
class Spring:
    mass: float
    rate = 1.0

    def __post_init__(self):
        self.rate, self.update = 2 / self.mass, self.__post_init__


def test_an_argument_brings_only_its_fields():
    assert_refused(lambda s: s.rate, "only its fields", at="s.rate", hint="init=False", args=[Spring(4.0)])
    assert_refused(lambda s: hasattr(s, "update"), "only its fields", at='hasattr(s, "update")', args=[Spring(4.0)])


@dataclass
class Tuned:
    mass: float
    rate = 1.0

    def __post_init__(self):
        self.tune()

    def tune(self):
        self.rate, self.log = 2 / self.mass, Link(0.0, None)
        self.log.weight = self.weight()

    def weight(self):
        return 9.8 * self.mass


def test_what_a_helper_sets_is_missing_from_an_argument_and_its_copies():
    args = [Tuned(4.0)]
    assert_refused(lambda s: s.rate, "only its fields", at="s.rate", args=args)
    assert_refused(lambda s: copy.copy(s).rate, "only its fields", at="copy.copy(s).rate", args=args)
    assert_refused(lambda s: adcc.grad(lambda y: y * s.rate)(1.0), "only its fields", at="s.rate", args=args)
    assert_matches_cpython(lambda s: s.weight() + Tuned(s.mass).rate, *args)


def test_a_result_takes_only_its_fields():
    assert_matches_cpython(lambda x: Spring(x), 4.0)


@dataclass
class Limited:
    level: float

    def __setattr__(self, name, value):
        object.__setattr__(self, name, min(value, 1.0))


class Forgetful:
    def __getstate__(self):
        return {}


class Checked(NamedTuple("Pair", [("low", float), ("high", float)])):
    def __init__(self, low, high):
        assert low < high


def test_methods_that_cpython_would_call_are_not_passed_over():
    def f(tank):
        tank.level = 4.0

    assert_refused(f, "__setattr__", at="tank.level", args=[Limited(0.5)])
    assert_refused(lambda x: copy.copy(Forgetful()), "__getstate__", at="copy.copy(Forgetful())", args=[1.0])
    assert_refused(lambda x: copy.deepcopy(Forgetful()), "__getstate__", at="copy.deepcopy(Forgetful())", args=[1.0])
    assert_refused(lambda x: Checked(x, x), "__init__", at="Checked(x, x)", args=[1.0])


class Registered:
    def __init__(self, registry, value):
        self.value = value
        registry.append(self)


def test_an_object_that_was_stored_early_is_not_taken_for_another():
    def f(n):
        registry = []
        one, other = Registered(registry, 1.0), Registered([], 2.0)
        (one if n else other).value = 3.0
        return registry[0] is one

    assert_refused(f, "before it was whole", at="registry[0] is one", args=[1])


def test_a_subclass_overrides_a_default_that_is_left_to_the_class():
    @dataclass
    class Scheme:
        order: int = field(default=1, init=False)

    class Midpoint(Scheme):
        order = 2

    assert_matches_cpython(lambda x: x * Midpoint().order + Scheme().order, 3.0)


def test_super_needs_an_object():
    class Child(Link):
        def total(self):
            return (lambda: super().value)()

    assert_refused(lambda x: Child(x, None).total(), "outside a method", at="super()", args=[1.0])


def test_changing_an_object_of_the_module_is_refused():
    def f(x):
        SHARED.calls = 2

    assert_refused(f, "frozen at build time", at="SHARED.calls", args=[1.0])


def test_assigning_a_frozen_field_is_refused():
    def f(x):
        v = Vec(x)
        v.x = 2.0

    assert_refused(f, "cannot be assigned", at="v.x", args=[1.0])


def test_a_linked_list_of_run_time_length_is_refused():
    def f(n):
        chain = None
        for i in range(n):
            chain = Link(i, chain)
        return chain.value

    assert_refused(f, "nested more deeply", at="for i in range(n):", hint="list", args=[1])


def doubled_in_a_loop(x, n):
    tree = None
    for i in range(n):
        tree = Tree(x[i], tree, tree)
    return tree.value


def doubled_on_the_way_down(tree, n):
    return tree.value if n == 0 else doubled_on_the_way_down(Tree(1.0, tree, tree), n - 1)


def test_trees_of_run_time_depth_are_refused_before_they_fill_the_memory():
    assert_refused(doubled_in_a_loop, "nested more deeply", at="for i in range(n):", hint="indices", args=[X, 1])
    assert_refused(lambda x, n: full_tree(x, n).value, "more deeply", at="full_tree(x, depth - 1)", args=[X, 1])
    at = "doubled_on_the_way_down(Tree(1.0, tree, tree), n - 1)"
    assert_refused(lambda n: doubled_on_the_way_down(Tree(1.0), n), "every level", at=at, args=[1])


FAST, SLOW = Momentum(), Momentum()


def test_the_identity_of_a_chosen_object_of_the_module_is_refused():
    def f(n):
        mode = FAST if n else SLOW
        return mode is FAST

    assert_refused(f, "no identity", at="mode is FAST", hint="enum", args=[1])


def test_a_deep_copy_that_could_lose_sharing_is_refused():
    def f(n):
        return len(copy.deepcopy([Momentum()] * n))

    assert_refused(f, "cannot tell", at="copy.deepcopy([Momentum()] * n)", hint="each item", args=[1])


@dataclass
class Drum:
    level: float

    def sound(self):
        return self.level


@dataclass
class Gong(Drum):
    def sound(self):
        return self.level**2


@pytest.mark.parametrize("remake", [copy.copy, copy.deepcopy, lambda old: type(old)(old.level)])
@pytest.mark.parametrize("n", [2, 3])
def test_one_place_makes_changing_objects_of_several_classes(remake, n):
    def f(x, n):
        first = Gong(x) if n < 3 else Drum(2 * x)
        band = [remake(first) for _ in range(n)]
        band[n - 1].level *= 3
        return first.sound() + sum(each.sound() for each in band)

    assert_matches_cpython(f, 1.5, n)
