"""Between NumPy and Arrow, by their buffers.

Arrow's own conversions import pandas where it is installed, which takes longer than a small read.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..engine.arrays import Array

Strings = Any
"""An Arrow array of text."""


def from_numpy(values: Array) -> Any:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values.ravel()
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(data)])


def to_numpy(array: Any, dtype: Any = np.float64, missing: Any = np.nan) -> Array:
    values = np.frombuffer(array.buffers()[1] or b"", dtype, len(array) + array.offset)
    values = values[array.offset :]
    return np.where(is_true(array.is_valid()), values, missing) if array.null_count else values


def is_true(mask: Any) -> Array:
    bits = np.unpackbits(np.frombuffer(mask.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[mask.offset :][: len(mask)].view(bool)


def strings(texts: Sequence[str]) -> Strings:
    encoded = [text.encode() for text in texts]
    return from_bytes(np.cumsum([0, *map(len, encoded)], dtype=np.int32), b"".join(encoded))


def from_bytes(offsets: Array, data: Any) -> Strings:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def to_bytes(cells: Strings) -> tuple[Array, Array]:
    """Return where each cell starts and the last one ends, and the bytes of them all."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return bounds - bounds[0], np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]


def text(value: str) -> Any:
    return strings([value])[0]
