"""Reads NumPy's arrays where they lie in memory, which is quicker than asking. Every bindings file holds a copy."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any

import cffi
import numpy as np
from numpy.typing import NDArray

_C_ORDER_ALIGNED, _WRITEABLE = 0x101, 0x400  # bits of ndarray.flags.num


class _Headers:
    """Reads the fields of many arrays at once, where NumPy's C interface puts them in each object.

    Asking an array for its buffer takes longer than most models spend on a small one.
    """

    _TYPE, _DATA, _RANK, _SHAPE, _DTYPE, _FLAGS = -1, 0, 1, 2, 5, 6  # words after the header of any object

    def __init__(self) -> None:
        ffi: Any = cffi.FFI()
        self.words = np.frombuffer(ffi.buffer(ffi.cast("char *", 8), 1 << 62), np.int64)  # word n is at 8 * n + 8
        self.words.flags.writeable = False
        self.addresses = self.words[(object.__basicsize__ >> 3) - 1 + self._DATA :].data  # of data, by id(array) >> 3

    @staticmethod
    @functools.cache
    def readable() -> _Headers | None:
        """None unless a sample shows that this Python and this NumPy keep their objects that way."""
        if sys.implementation.name != "cpython" or sys.maxsize < 1 << 62 or sys.byteorder != "little":
            return None
        headers, sample = _Headers(), np.zeros((3, 5), np.float32)
        with contextlib.suppress(IndexError):
            table = headers.table((sample,), sample.dtype, 2, _C_ORDER_ALIGNED | _WRITEABLE)
            if table is not None and table.tolist() == [[sample.ctypes.data, 3, 5]]:
                return headers
        return None

    def table(self, arrays: tuple[Any, ...], dtype: np.dtype[Any], rank: int, flags: int) -> NDArray[Any] | None:
        """The descriptors, if all are plain arrays of this kind. Each test makes the reads after it safe."""
        first = (id(arrays) + tuple.__basicsize__ >> 3) - 1
        bodies = (self.words[first : first + len(arrays)] >> 3) + ((object.__basicsize__ >> 3) - 1)
        read = self.words.take
        if (
            (read(bodies + self._TYPE) != id(np.ndarray)).any()
            or (read(bodies + self._RANK).astype(np.int32) != rank).any()
            or (read(bodies + self._FLAGS) & flags != flags).any()
            or ((read(bodies + self._DTYPE) != id(dtype)).any() and any(array.dtype != dtype for array in arrays))
        ):
            return None
        table, shapes = np.empty((len(arrays), 1 + rank), np.int64), read(bodies + self._SHAPE) >> 3
        table[:, 0] = read(bodies + self._DATA)
        for axis in range(rank):
            table[:, 1 + axis] = read(shapes + (axis - 1))
        return table
