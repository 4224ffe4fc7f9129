"""Masks, complex numbers, and moving arrays to the device or the library that a caller names."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .arrays import Array, backend_of, to_numpy, unify
from .libraries import on_numpy


def is_array(x: Any) -> bool:
    return hasattr(x, "reshape") and not isinstance(x, type)


def boolean_mask(mask: Array) -> Array:
    mask = np.asanyarray(mask) if backend_of(mask) is on_numpy else mask
    if "bool" not in str(mask.dtype):
        raise ValueError(f"the mask must be boolean, not {mask.dtype}")
    if hasattr(mask, "mask") and np.any(mask.mask):
        raise ValueError("the mask has masked entries: say which side they take, with .filled")
    return mask


def real_and_imaginary(z: Array) -> Array:
    """Split complex or real numbers (...) into pairs (..., 2). Masked ones stay masked."""
    z = np.asanyarray(z) if backend_of(z) is on_numpy else z
    z = z if "complex" in str(z.dtype) else unify([z])[1][0] + 0j
    stack = np.ma.stack if hasattr(z, "mask") else backend_of(z).xp.stack
    return stack([z.real, z.imag], -1)


def sent_to(x: Array, device: Any = None, dtype: Any = None, **options: Any) -> Array:
    """Take the arguments of `Tensor.to`, for an array of any library."""
    if isinstance(device, type) or type(device).__name__ == "dtype" or isinstance(device, np.dtype):
        device, dtype = None, device
    jax = sys.modules.get("jax")
    names_torch = "torch" in (type(device).__module__, type(dtype).__module__)
    if backend_of(x) is on_numpy and not names_torch and device in (None, "cpu"):
        return x.astype(_float_type(dtype, x), copy=False)
    names_jax = jax and isinstance(device, (jax.Device, jax.sharding.Sharding))
    if jax and (names_jax or (isinstance(x, jax.Array) and not names_torch)):
        device = jax.devices(device)[0] if isinstance(device, str) else device
        wanted = jax.dtypes.canonicalize_dtype(_float_type(dtype, x))
        x = jax.numpy.asarray(x if isinstance(x, jax.Array) else to_numpy(x), wanted)
        return x if device is None else jax.device_put(x, device)

    import torch

    x = x if isinstance(x, torch.Tensor) else torch.from_numpy(to_numpy(x).copy())
    return x.to(device, getattr(torch, _float_type(dtype, x)), **options)


def _float_type(dtype: Any, x: Array) -> str:
    """Name the type to compute in: that asked for, or else the array's own."""
    dtype = x.dtype if dtype is None else dtype
    name = str(dtype) if type(dtype).__module__ == "torch" else np.dtype(dtype).name
    if "float" not in name:
        raise ValueError(f"a group value needs a float type, not {name}")
    return "float64" if name.endswith(("64", "128")) else "float32"
