"""All that a function can reach, found without tracing it: a digest for the cache, and a quick test for changes.

The walk errs on the side of too much. It reads what `frontend/constants.py` could freeze, and of a module, a class or
an object it follows each attribute whose name occurs anywhere in the code that it has met.
"""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import hashlib
import importlib.util
import operator
import os
import sys
import types
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from adcc.annotations import NumberType
from adcc.bytecode import read_code
from adcc.external import external_of
from adcc.jitted import Jitted
from adcc.origins import KNOWN_PACKAGES, is_users
from adcc.rules import Rules, rules_of

ABSENT: Any = object()
_MOST_OBJECTS = 20_000
_PLAIN = {types.NoneType, bool, int, float, complex, bytes, range, types.EllipsisType, types.NotImplementedType}
DICTS = (dict, OrderedDict, types.MappingProxyType)
_NOT_OBJECTS = (int, float, complex, str, bytes, dict, set, frozenset, deque, BaseException, np.ndarray, np.generic)
_READ_BY_PRELUDE = {n for cls in (np.ndarray, list, dict) for n in dir(cls) if n[0] != "_"} | {"_fields"}
_READ_BY_NAME = {"getattr", "hasattr", "attrgetter", "methodcaller", "__dict__"}  # the name may be computed
_NOT_FOLLOWED = {"__annotations__", "__closure__", "__code__", "__doc__", "__globals__", "__module__"}
_NEVER_READ = {"__annotations__", "__annotate_func__", "__annotations_cache__", "__builtins__", "__slotnames__"}
_FIELD = ("name", "default", "default_factory", "init", "compare", "kw_only", "_field_type")
_GIVEN_BY_ATTRIBUTES: dict[type, tuple[str, ...]] = {
    slice: ("start", "stop", "step"),
    types.MethodType: ("__func__", "__self__"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
    functools.cached_property: ("func",),
    functools.partial: ("func", "args", "keywords"),
    type(functools.cache(abs)): ("__wrapped__",),
    np.vectorize: ("pyfunc", "otypes", "excluded", "signature"),
    dataclasses.Field: _FIELD,
    NumberType: ("name",),
    Rules: ("plain", "inactive", "given"),
}
_GIVEN_BY_REPR = (
    np.dtype,
    types.GenericAlias,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
)


def is_object(cls: type) -> bool:
    """Whether the compiler takes its instances field by field, unless they are sequences or members of an enum."""
    return cls is types.SimpleNamespace or (is_users(cls) and not issubclass(cls, _NOT_OBJECTS))


@functools.lru_cache(maxsize=1024)
def overridden_builtin(cls: type) -> str | None:
    """A method of the model's that compiled code would miss, if it took an instance for a plain number or sequence."""
    if (
        not issubclass(cls, int | float | complex | tuple | list)
        or issubclass(cls, enum.Enum)
        or hasattr(cls, "_fields")
    ):
        return None
    members = (pair for base in cls.__mro__ if is_users(base) for pair in vars(base).items())
    methods = (name for name, member in members if isinstance(member, types.FunctionType) and name != "__init__")
    return next((name for name in methods if name.startswith("__") or hasattr(list, name)), None)


@functools.lru_cache(maxsize=1024)
def hides_fields(cls: type) -> bool:
    """Whether code of the model stands between its fields and their readers. CPython is then asked at each read."""
    members = [pair for base in cls.__mro__ if is_users(base) for pair in vars(base).items()]
    if any(name == "__getattribute__" and isinstance(member, types.FunctionType) for name, member in members):
        return True
    return any(hasattr(member.__class__, "__set__") and is_users(member.__class__) for _, member in members)


def fields_of(value: object) -> dict[str, Any]:
    slots = (n for c in type(value).__mro__ for n, v in vars(c).items() if isinstance(v, types.MemberDescriptorType))
    held = {name: getattr(value, name) for name in slots if not name.startswith("__") and hasattr(value, name)}
    return held | getattr(value, "__dict__", {})


def contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


class CodeOf(NamedTuple):
    """Stands for a function whose defaults and variables come from elsewhere."""

    function: types.FunctionType


class Watch:
    """Tells whether a variable, an attribute or an item that the walk read now holds something else."""

    def __init__(self, objects: list[Any]) -> None:
        self.objects = objects  # kept alive, so that their ids stay theirs
        self.arrays: list[tuple[Any, object]] = []
        self.readers: list[Callable[[], Any]] = []
        self.values: list[Any] = []
        self.containers: list[Collection[Any]] = []
        self.lengths: list[int] = []
        self.mappings: list[Collection[Any]] = []
        self.keys: list[list[Any]] = []

    def read(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.readers.append(functools.partial(function, *arguments))
        self.values.append(self.readers[-1]())
        return self.values[-1]

    def measure(self, container: Collection[Any]) -> None:
        self.containers.append(container)
        self.lengths.append(len(container))

    def list_keys(self, mapping: Collection[Any]) -> list[Any]:
        """Their order counts too."""
        self.mappings.append(mapping)
        self.keys.append([*mapping])
        return self.keys[-1]

    def compare(self, array: Any) -> None:
        self.arrays.append((array, _state(array)))

    def holds(self) -> bool:
        if self.containers and [*map(len, self.containers)] != self.lengths:
            return False
        if self.mappings and [*map(list, self.mappings)] != self.keys:
            return False
        if self.arrays and any(_state(array) != state for array, state in self.arrays):
            return False
        return all(map(operator.is_, map(operator.call, self.readers), self.values))


def _state(array: Any) -> object:
    """An array that nobody can write is taken at its word."""
    owner = array
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    return array.shape, array.dtype, owner is None or array.tobytes()


class _Space(NamedTuple):
    """The attributes of one object."""

    owner: int
    names: Collection[str]
    get: Callable[[str, Any], Any]
    always: Callable[[str], bool]
    followed: set[str]


class Reach:
    """`digest` is None if something was met whose effect on the compiled code only tracing can tell."""

    def __init__(self, root: object) -> None:
        self.objects: list[Any] = []
        self.watch = Watch(self.objects)
        self.places: dict[int, int] = {}  # among the objects, by id
        self._notes: list[Any] = []
        self._spaces: list[_Space] = []
        self._words, self._evaluated = set(_READ_BY_PRELUDE), set[str]()
        self._known = not sys.flags.optimize  # else the code lacks the asserts that its source has
        self._notes.append(self._note(root))
        done = 0
        while done < len(self.objects) <= _MOST_OBJECTS:
            self._notes.append(self._describe(self.objects[done]))
            done += 1
            if done == len(self.objects):
                self._follow_attributes()
        self._notes.append(self._registered_subclasses())
        self._known &= done == len(self.objects) and not any(map(self.is_named, self._evaluated))
        self.digest = hashlib.sha256(ascii(self._notes).encode()).hexdigest() if self._known else None

    def _note(self, value: Any) -> Any:
        """The value itself if it is simple, else its place among the objects, so that identities count too."""
        if type(value) is str:
            self._words.update(value.split("."))
        if type(value) is str or type(value) in _PLAIN:
            return value
        if type(value) is tuple:
            return tuple(map(self._note, value))
        if value is ABSENT:
            return []
        if id(value) not in self.places:
            self.places[id(value)] = len(self.objects)
            self.objects.append(value)
        return [self.places[id(value)]]

    def _describe(self, value: Any) -> Any:
        cls, read = type(value), self.watch.read
        if cls is types.FunctionType:
            return self._function(value)
        if cls is CodeOf:
            return self._code(value.function)
        if isinstance(value, Jitted):
            return "jit", self._note(value.__wrapped__)
        if cls in _GIVEN_BY_ATTRIBUTES:
            return cls.__name__, [self._note(read(getattr, value, name)) for name in _GIVEN_BY_ATTRIBUTES[cls]]
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return self._class(value)
        if (cls in (np.ndarray, np.memmap) or isinstance(value, np.generic)) and not value.dtype.hasobject:
            if isinstance(value, np.ndarray):
                self.watch.compare(value)
            data = np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
            return cls.__name__, repr(value.dtype), value.shape, hashlib.sha256(data).hexdigest()
        if isinstance(value, enum.Enum):
            self._object(value)
            return self._note((cls, value._name_, value._value_))
        if isinstance(value, tuple | list) or cls in DICTS:
            return self._note((cls, *self._items(value)))
        if cls in (set, frozenset):
            self.watch.measure(value)
            return self._note((cls, *(x for x in sorted(value, key=repr) if read(value.__contains__, x))))
        if is_object(cls):
            return self._object(value)
        return self._library_object(value)

    def _items(self, value: Any) -> Iterable[Any]:
        """Of a dict, the pairs. A subclass's own `get` is not trusted to show them."""
        read = self.watch.read
        if isinstance(value, dict | types.MappingProxyType):
            get = functools.partial(dict.get, value) if isinstance(value, dict) else value.get
            return [(key, read(get, key, ABSENT)) for key in self.watch.list_keys(value)]
        if isinstance(value, tuple):
            return value
        self.watch.measure(value)
        return [read(value.__getitem__, k) for k in range(len(value))]

    def _function(self, function: types.FunctionType) -> Any:
        if not is_users(function):
            return self._version(function.__globals__.get("__name__")), function.__module__, function.__qualname__
        read, namespace = self.watch.read, function.__globals__
        self._known &= not external_of(function)  # its annotations count
        self._attributes(function, vars(function), lambda name: name == "__wrapped__")
        found = ((name, read(namespace.get, name, ABSENT)) for name in read_code(function.__code__).globals)
        return self._code(function), self._note(
            (
                tuple(getattr(builtins, name, ABSENT) if value is ABSENT else value for name, value in found),
                tuple(read(contents, cell) for cell in function.__closure__ or ()),
                read(getattr, function, "__defaults__"),
                read(getattr, function, "__kwdefaults__"),
                rules_of(function),
            )
        )

    def _code(self, function: types.FunctionType) -> Any:
        code = read_code(self.watch.read(getattr, function, "__code__"))
        self._words |= code.words
        self._known &= not code.is_instrumented and code.words.isdisjoint(_NOT_FOLLOWED)
        modules = [self._imported(name, function.__globals__.get("__package__")) for name in code.imports]
        file = os.path.basename(function.__code__.co_filename)  # as messages give it
        return code.digest, file, function.__name__, function.__qualname__, modules

    def _imported(self, name: str, package: str | None) -> Any:
        try:
            name = importlib.util.resolve_name(name, package)
            return self._note((sys.modules[name], sys.modules[name.partition(".")[0]]))
        except (ImportError, KeyError):  # importing it here might do what no call would
            self._known = False

    def _module(self, module: types.ModuleType) -> Any:
        if module.__name__.partition(".")[0] not in KNOWN_PACKAGES:  # what those hold follows from their versions
            self._known &= type(module) is types.ModuleType and "__getattr__" not in vars(module)
            self._attributes(module, vars(module))
        return "module", self._version(module.__name__)

    def _class(self, cls: type) -> Any:
        if not is_users(cls):
            return "class", self._version(cls.__module__), cls.__qualname__
        self._attributes(cls, vars(cls), lambda name: name.startswith("__"))
        self._evaluates(type(cls))
        members = tuple(cls.__members__.items()) if issubclass(cls, enum.Enum) else ()
        return "class", cls.__qualname__, cls.__name__, self._note((type(cls), cls.__bases__, members))

    def _object(self, value: object) -> Any:
        cls: type = type(value)
        self._known &= not hasattr(cls, "__get__") and not hides_fields(cls)
        self._evaluates(cls)
        whole = cls is types.SimpleNamespace or dataclasses.is_dataclass(cls)  # compared or returned with every field
        names = self.watch.read(getattr, value, "__dict__") if cls.__dictoffset__ else {}  # it can be assigned
        self._attributes(value, names, lambda name: whole)
        if slots := sorted(fields_of(value).keys() - getattr(value, "__dict__", {})):
            place = self.places[id(value)]
            self._spaces.append(_Space(place, slots, functools.partial(getattr, value), lambda name: whole, set()))
        return self._note(self.watch.read(type, value))

    def _evaluates(self, cls: type) -> None:
        """The compiler has CPython evaluate the properties of a frozen object, and they may do anything."""
        members = (pair for base in cls.__mro__ if is_users(base) for pair in vars(base).items())
        self._evaluated.update(n for n, member in members if isinstance(member, property | functools.cached_property))

    def _library_object(self, value: Any) -> Any:
        cls, name = type(value), getattr(value, "__name__", None) if callable(value) else None
        if cls is types.BuiltinFunctionType:
            bound = None if isinstance(value.__self__, types.ModuleType) else value.__self__
            return self._version(value.__module__), value.__qualname__, self._note(bound)
        if cls is np.ufunc:
            return name, self._version("numpy" if vars(np).get(value.__name__) is value else "scipy")
        if isinstance(value, _GIVEN_BY_REPR) or cls.__module__ == "typing" or cls.__name__ == "_DataclassParams":
            return cls.__name__, repr(value)
        if cls.__module__ == "dataclasses":  # one of its markers
            return cls.__name__, getattr(value, "name", None)
        if cls.__name__ == "_tuplegetter":
            return cls.__name__, value.__reduce__()[1][0]
        home = sys.modules.get(str(getattr(value, "__module__", None)))
        if not (callable(value) and home and vars(home).get(str(name)) is value):
            self._watch_unknown(value)
        return home and self._version(home.__name__), name

    def _watch_unknown(self, value: Any) -> None:
        """The compiler has CPython read from it, as from a `defaultdict`. A container may keep its items anywhere."""
        self._known = False
        self._attributes(value, getattr(value, "__dict__", {}), lambda name: isinstance(value, Mapping | Sequence))
        self._note((type(value), *(self._items(value) if isinstance(value, dict | deque) else ())))

    def _version(self, module: object) -> tuple[object, object]:
        package = sys.modules.get(str(module).partition(".")[0])
        return module, package and vars(package).get("__version__")

    def _attributes(
        self, owner: object, names: Mapping[str, Any], always: Callable[[str], bool] = lambda name: False
    ) -> None:
        if names or not isinstance(owner, types.FunctionType):
            self.watch.measure(names)
        self._spaces.append(_Space(self.places[id(owner)], names, names.get, always, {*_NEVER_READ}))

    def is_named(self, name: str) -> bool:
        """Whether the code that has been met may read an attribute of this name."""
        return name in self._words or not (name.startswith("__") or self._words.isdisjoint(_READ_BY_NAME))

    def _follow_attributes(self) -> None:
        while True:
            words = len(self._words)
            for space in self._spaces:
                for name in [*space.names]:
                    if name not in space.followed and (space.always(name) or self.is_named(name)):
                        space.followed.add(name)
                        self._notes.append((space.owner, name, self._note(self.watch.read(space.get, name, ABSENT))))
            if len(self._words) == words:  # else a string may name one more
                return

    def _registered_subclasses(self) -> list[bool]:
        classes = [each for each in self.objects if isinstance(each, type)]
        abstract = [cls for cls in classes if hasattr(cls, "_abc_impl") and not getattr(cls, "_is_protocol", False)]
        return [issubclass(cls, base) for base in abstract for cls in classes]
