"""Indexing, permuting and moving arrays, which NumPy, PyTorch and JAX spell differently."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .arrays import Array, backend_of, is_readable, to_numpy, unify


def _library(x: Array) -> str:
    return backend_of(x).xp.__name__.partition(".")[0]


def is_array(x: Any) -> bool:
    return hasattr(x, "reshape") and not isinstance(x, type)


def boolean_mask(mask: Array) -> Array:
    mask = mask if _library(mask) != "numpy" else np.asanyarray(mask)
    if "bool" not in str(mask.dtype):
        raise ValueError(f"the mask must be boolean, not {mask.dtype}")
    if hasattr(mask, "mask") and np.any(mask.mask):
        raise ValueError("the mask has masked entries: say which side they take, with .filled")
    return mask


def as_constant_beside(x: Array, data: Array) -> Array:
    """Give a NumPy array the library and float type of the data. Other arrays keep their own."""
    return unify([x], like=data)[1][0] if _library(x) == "numpy" else x


def real_and_imaginary(z: Array) -> Array:
    """Split complex or real numbers (...) into pairs (..., 2). Masked ones stay masked."""
    z = z if _library(z) != "numpy" else np.asanyarray(z)
    z = z if "complex" in str(z.dtype) else unify([z])[1][0] + 0j
    stack = np.ma.stack if hasattr(z, "mask") else backend_of(z).xp.stack
    return stack([z.real, z.imag], -1)


def permuted(x: Array, order: tuple[int, ...]) -> Array:
    return x.permute(order) if _library(x) == "torch" else x.transpose(order)


def with_items(x: Array, index: tuple[Any, ...], items: Array) -> Array:
    if _library(x) == "jax":
        if is_readable(x, *index):
            # JAX would drop an item whose index is out of range.
            np.broadcast_to(False, x.shape)[index]
        return x.at[index].set(items)
    # Under PyTorch's vmap, the copy must be mapped wherever the items are.
    copy = x - items.new_zeros(x.shape) if _library(x) == "torch" else x.copy()
    copy[index] = items
    return copy


def on_cpu(x: Array) -> Array:
    if _library(x) == "jax":
        return sent_to(x, sys.modules["jax"].devices("cpu")[0])
    return x.cpu() if _library(x) == "torch" else x


def sent_to(x: Array, device: Any = None, dtype: Any = None, **options: Any) -> Array:
    """Take the arguments of `Tensor.to`, for an array of any library."""
    if isinstance(device, type) or type(device).__name__ == "dtype" or isinstance(device, np.dtype):
        device, dtype = None, device
    library, jax = _library(x), sys.modules.get("jax")
    names_torch = "torch" in (type(device).__module__, type(dtype).__module__)
    if library == "numpy" and not names_torch and device in (None, "cpu"):
        return x.astype(_float_type(dtype, x), copy=False)
    names_jax = jax and isinstance(device, (jax.Device, jax.sharding.Sharding))
    if jax and (names_jax or (library == "jax" and not names_torch)):
        device = jax.devices(device)[0] if isinstance(device, str) else device
        wanted = jax.dtypes.canonicalize_dtype(_float_type(dtype, x))
        x = jax.numpy.asarray(x if library == "jax" else to_numpy(x), wanted)
        return x if device is None else jax.device_put(x, device)

    import torch

    x = x if library == "torch" else torch.from_numpy(to_numpy(x).copy())
    return x.to(device, getattr(torch, _float_type(dtype, x)), **options)


def _float_type(dtype: Any, x: Array) -> str:
    """Name the type to compute in: that asked for, or else the array's own."""
    dtype = x.dtype if dtype is None else dtype
    name = str(dtype) if type(dtype).__module__ == "torch" else np.dtype(dtype).name
    if "float" not in name:
        raise ValueError(f"a group value needs a float type, not {name}")
    return "float64" if name.endswith(("64", "128")) else "float32"
