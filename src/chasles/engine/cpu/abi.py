"""What `python_entry` assumes about the memory of CPython's and NumPy's objects, and its test."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

# Words in an array. A float has its value at DATA.
DATA = object.__basicsize__ // 8
TYPE, NDIM, SHAPE, STRIDES, DTYPE = DATA - 1, DATA + 1, DATA + 2, DATA + 3, DATA + 5
_METH_FASTCALL = 0x80
# Places in NumPy's table of functions, which are fixed for this version of its ABI.
_NUMPY_ABI, _VERSION, _ARRAY_TYPE = 0x0200_0000, 0, 2
_IN_NUMPY_API = {
    "PyArray_Return": 76,
    "PyArray_EquivTypes": 182,
    "PyArray_Zeros": 183,
    "PyArray_Empty": 184,
}
_object, _pointer = ctypes.py_object, ctypes.c_void_p


@cache
def is_as_expected() -> bool:
    """Look at sample objects. No address is followed before it is known to be one."""
    if sys.implementation.name != "cpython" or ctypes.sizeof(_pointer) != 8:
        return False
    try:
        table = _numpy_api()
    except (ImportError, AttributeError, ValueError):
        return False
    if table[_ARRAY_TYPE] != id(np.ndarray) or np.ndarray.__basicsize__ <= 8 * DTYPE:
        return False

    def read(address: int, word: int, kind: Any = ctypes.c_int64) -> Any:
        return kind.from_address(address + 8 * word).value

    x = np.zeros((3, 5, 14))[:, :, 1::2]
    shape, floats = read(id(x), SHAPE), (0.25, np.float64(0.25))
    return (
        ctypes.CFUNCTYPE(ctypes.c_uint)(table[_VERSION])() == _NUMPY_ABI
        and all(read(id(y), TYPE) == id(type(y)) for y in (x, *floats))
        and all(read(id(y), DATA, ctypes.c_double) == y for y in floats)
        and (read(id(x), DATA), read(id(x), DTYPE)) == (x.ctypes.data, id(x.dtype))
        and read(id(x), NDIM, ctypes.c_int32) == x.ndim
        # NumPy keeps the shape and the strides in one block.
        and read(id(x), STRIDES) == shape + 8 * x.ndim
        and tuple(read(shape, i) for i in range(2 * x.ndim)) == x.shape + x.strides
    )


def function_address(name: str) -> Any:
    if name in _IN_NUMPY_API:
        return _numpy_api()[_IN_NUMPY_API[name]]
    return ctypes.cast(ctypes.pythonapi[name], _pointer).value


def new_function(address: int, own: object) -> Callable[..., Any]:
    """Make a built-in function of code that takes `own`, the arguments and their count."""
    create = _python_api("PyCFunction_NewEx", _object, _pointer, _object, _object)
    definition = _definition(address)
    return create(ctypes.addressof(definition), own, "chasles")


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", _pointer),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def _definition(address: int) -> _PyMethodDef:
    definition = _PyMethodDef(b"kernel", address, _METH_FASTCALL, None)
    # Functions point at it until the interpreter has gone.
    _python_api("Py_IncRef", None, _object)(definition)
    return definition


@cache
def _python_api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


@cache
def _numpy_api() -> Any:
    capsule = import_module("numpy._core._multiarray_umath")._ARRAY_API
    return _python_api("PyCapsule_GetPointer", ctypes.POINTER(_pointer), _object, _pointer)(
        capsule, None
    )
