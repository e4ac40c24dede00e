"""Calls the sparse modes, and cuts their matrices into SciPy's. Every bindings file holds a copy of this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from adcc.runtime.forward import ForwardFunction, _Block, _blocks, _Counter, _mapped
from adcc.runtime.functions import Wrt
from adcc.runtime.loader import Library

_PATTERN = """int64_t rows, columns, nonzeros; int32_t *starts, *indices; int64_t colours; _Bool exact;
    int32_t *targets; void *rest[10];"""
_PATTERN_CHANGED = 9  # of adcc_status


class _Pattern:
    """The library's, with its values reordered so that those of each block of columns lie together."""

    def __init__(self, ffi: Any, c_pattern: Any, edges: list[int]) -> None:
        def view(pointer: Any, count: int) -> Any:
            return np.frombuffer(ffi.buffer(pointer, 4 * count), np.int32)

        self.c_pattern, self.edges, self.rows, self.size = c_pattern, edges, c_pattern.rows, c_pattern.nonzeros
        starts, indices = view(c_pattern.starts, self.rows + 1), view(c_pattern.indices, self.size)
        self.starts = {0: starts}  # of the rows, by the first column of a block
        if len(edges) > 2:
            numbers = np.arange(len(edges) - 1, dtype=np.min_scalar_type(len(edges)))
            block_of = np.repeat(numbers, np.diff(edges))[indices]
            order, places = np.argsort(block_of, kind="stable"), np.empty(self.size, np.int32)
            places[order] = np.arange(self.size, dtype=np.int32)
            targets, end = view(c_pattern.targets, self.size), 0
            targets[:], indices = places[targets], indices[order]
            for first, count in zip(edges, np.bincount(block_of, minlength=len(edges) - 1), strict=False):
                start, end = end, end + count
                indices[start:end] -= first
                self.starts[first] = (start + np.searchsorted(order[start:end], starts)).astype(np.int32)
        self.indices = indices

    def block(self, values: Any, rows: slice, columns: slice, dtype: np.dtype[Any]) -> Any:
        """It shares no memory with the pattern, since SciPy may change a matrix in place."""
        from scipy.sparse import csr_array  # type: ignore[import-untyped]

        if not all(shape := (rows.stop - rows.start, columns.stop - columns.start)):
            return csr_array(shape, dtype=dtype)
        starts = self.starts[columns.start][rows.start : rows.stop + 1]
        data, indices = values[starts[0] : starts[-1]], self.indices[starts[0] : starts[-1]]
        return csr_array((data.astype(dtype, copy=False), indices.copy(), starts - starts[0]), shape)


class _Edges(_Counter):
    """It also lists where the blocks that are not empty start and end."""

    def __init__(self) -> None:
        super().__init__()
        self.edges = [0]

    def __call__(self, converter: Any, value: Any) -> _Block:
        block = super().__call__(converter, value)
        self.edges += [self.end] * (self.end > self.edges[-1])
        return block


class _Changed(Exception):
    pass


class SparseFunction(ForwardFunction):
    """It keeps the last pattern of each mode and choice of parameters."""

    def __init__(self, library: Library, name: str) -> None:
        super().__init__(library, name)
        self._patterns: dict[tuple[Any, ...], _Pattern] = {}
        self._c_finders: dict[str, Any] = {}
        for mode in {"sparse_jacobian", "sparse_hessian"}.intersection(self._c_modes):
            given = [t.c_parameter for t in (*self._types, *[self._seed] * (mode == "sparse_hessian"))]
            symbol = f"{self._entry['symbol']}_{mode}_pattern"
            self._c_finders[mode] = library.function(symbol, "int", "context *", *given, "_Bool *", "void *")
        if self._c_finders:
            self._c_pattern_free = library.function(f"{self._entry['symbol']}_pattern_free", "void", "void *")
            self._c_pattern = library.ffi.typeof(f"{library.struct(_PATTERN)} *")

    def _c_groups(self) -> dict[str, list[str]]:
        return super()._c_groups() | {"entries": ["void *", "void *"]}

    def sparse_jacobian(self, *args: Any, **kwargs: Any) -> Any:
        """Built on request."""
        raise self._lacks("sparse_jacobian")

    def sparse_hessian(self, *args: Any, **kwargs: Any) -> Any:
        """Built on request."""
        raise self._lacks("sparse_hessian")

    def _sparse_jacobian(self, wrt: Wrt, *args: Any) -> Any:
        is_nested = hasattr(self._result, "item") or hasattr(self._result, "items")
        value, columns, pattern, values = self._sparse("sparse_jacobian", args, None, wrt, is_nested)
        whole = _Block(slice(0, pattern.rows), (), values.dtype)
        rows = _blocks(self._result, value, _Counter()) if is_nested else whole

        def by_result(name: str, column: _Block) -> Any:
            return _mapped(self._result, rows, lambda row: pattern.block(values, row.span, column.span, column.dtype))

        return self._by_parameter(columns, wrt, by_result)

    def _sparse_hessian(self, seed: Any, wrt: Wrt, *args: Any) -> Any:
        _, columns, pattern, values = self._sparse("sparse_hessian", args, seed, wrt, False)

        def by_column(name: str, row: _Block) -> Any:
            return self._by_parameter(columns, wrt, lambda _, at: pattern.block(values, row.span, at.span, at.dtype))

        return self._by_parameter(columns, wrt, by_column)

    def _sparse(
        self, mode: str, args: Sequence[Any], seed: Any, wrt: Wrt, needs_value: bool
    ) -> tuple[Any, dict[str, Any], _Pattern, Any]:
        """The value, the blocks of columns by wanted parameter, and the matrix."""
        ffi, (packed, copies) = self._library.ffi, self._pack_arguments(args)
        seeds = self._pack_seed(seed, None, copies) if mode == "sparse_hessian" else []
        places, counter = self._wanted(wrt), _Edges()
        columns = {name: _blocks(self._types[k], args[k], counter) for name, k in places.items()}
        result = self._new(self._result.pointer) if needs_value else self._null

        def call(*c_args: Any) -> int:
            if (status := self._c_modes[mode](*c_args)) == _PATTERN_CHANGED:
                raise _Changed
            return int(status)

        def fill(pattern: _Pattern, function: Any) -> tuple[Any, dict[str, Any], _Pattern, Any]:
            values = np.empty(pattern.size)
            given = [*packed, result, *seeds, pattern.c_pattern, ffi.from_buffer(values)]
            found = self._call(function, given, copies, args, None, [(self._result, result)] * needs_value)
            return found[0] if needs_value else None, columns, pattern, values

        if (kept := self._patterns.get(key := (mode, *places))) and kept.edges == counter.edges:
            try:
                return fill(kept, call)
            except _Changed:
                pass
        c_pattern = ffi.gc(self._new(self._c_pattern), self._c_pattern_free)
        flags = [name in places for name in self._active]
        if self._c_finders[mode](self._local.context, *packed, *seeds, flags, c_pattern):
            raise self._library.failure()
        filled = fill(found := _Pattern(ffi, c_pattern, counter.edges), self._c_modes[mode])
        c_pattern.exact = True  # so that no matrix depends on earlier calls
        self._patterns[key] = found
        return filled
