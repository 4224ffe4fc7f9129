"""What fields hold: made fit to be stored, and harmless once it is read."""

from __future__ import annotations

import binascii
import inspect
import re
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# `torch.save` writes protocol 2, and `torch.load` refuses NumPy's and JAX's own pickles.
_FIRST_NATIVE_PROTOCOL = 4
_NUMBER_TYPE = re.compile(r"[<>|][biufmM]\d+(\[\w+\])?")
_SCALARS = frozenset({type(None), bool, int, float, str})


def is_tensor(x: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


def is_jax_array(x: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(x, jax.Array)


def _mapped(function: Callable[[Any], Any], x: Any, seen: dict[int, Any]) -> Any:
    """Copy the containers as plain ones, each once however often it occurs."""
    kind = type(x)
    if kind in _SCALARS:
        return x
    if id(x) not in seen:
        if kind in (dict, OrderedDict, Counter):
            items = dict.items(x)
            new = {_mapped(function, k, seen): _mapped(function, v, seen) for k, v in items}
        elif kind in (list, tuple, set):
            new = kind([_mapped(function, item, seen) for item in x])
        else:
            new = function(x)
        seen[id(x)] = new
    return seen[id(x)]


class _Call:
    """Is unpickled as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> Any:
        return self.call


def packed(fields: dict[str, Any], protocol: int, restore: Callable[..., Any]) -> Any:
    def pack(x: Any) -> Any:
        if is_tensor(x):
            # A view would take all of its base along. What is being optimised must stay itself.
            return x if x.requires_grad and x.is_leaf else x.clone()
        if protocol >= _FIRST_NATIVE_PROTOCOL:
            return x
        if isinstance(x, np.str_):
            return str(x)
        if isinstance(x, Path):
            return _Call(restore, "path", 1, {"text": str(x)})
        kind = "jax" if is_jax_array(x) else "scalar" if isinstance(x, np.generic) else "numpy"
        is_array = kind != "numpy" or type(x) in (np.ndarray, np.memmap)
        if not is_array or not _NUMBER_TYPE.fullmatch(getattr(x.dtype, "str", "")):
            return x
        text = binascii.b2a_base64(np.asarray(x).tobytes(), newline=False).decode()
        array = {"kind": kind, "dtype": x.dtype.str, "shape": x.shape, "base64": text}
        return _Call(restore, "array", 1, array)

    return _mapped(pack, fields, {})


def _array(kind: str, dtype: str, shape: tuple[int, ...], base64: str) -> Any:
    if not _NUMBER_TYPE.fullmatch(dtype) or kind not in ("numpy", "scalar", "jax"):
        raise ValueError("it does not hold numbers")
    raw = binascii.a2b_base64(base64, strict_mode=True)
    array = np.frombuffer(raw, dtype).reshape(shape).astype(np.dtype(dtype).newbyteorder("="))
    if kind == "jax":
        import jax

        return jax.numpy.asarray(array)
    return array[()] if kind == "scalar" else array


UNPACKERS: dict[str, Callable[..., Any]] = {"array": _array, "path": lambda text: Path(text)}


def harmless(fields: Any) -> Any:
    """Copy the containers, which the rest of a file could still change, and refuse disguises.

    Even under `weights_only`, a file can give PyTorch's objects and those of `collections` any
    attributes. With `__array_interface__`, NumPy would read whatever memory that names. Objects of
    other libraries come only from an unpickler that trusts the file, or that was told to.
    """
    return _mapped(_undisguised, fields, {})


def _undisguised(x: Any) -> Any:
    kind, attributes = type(x), getattr(x, "__dict__", None)
    if is_tensor(x):
        if any(name.startswith("__") or hasattr(kind, name) for name in vars(x)):
            raise ValueError("a tensor in it has attributes that hide its own")
        if x.layout != sys.modules["torch"].strided or x.is_nested or x.is_quantized:
            raise ValueError("a tensor in it is not dense")
    elif isinstance(x, type) or inspect.isroutine(x):
        raise ValueError("it holds a function or a class")
    elif attributes is not None and (
        kind.__module__.partition(".")[0] == "torch"
        or any(name.startswith("__array") for name in attributes)
    ):
        raise ValueError(f"it holds an object of the type {kind.__name__}")
    return x
