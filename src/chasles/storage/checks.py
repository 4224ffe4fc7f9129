"""Checks on stored fields, for the types whose `__setstate__` takes them as they come."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from ..engine.errors import one_of
from ..groups.batch import Batch
from ..groups.se3 import SE3
from .contents import is_jax_array, is_tensor
from .fields import Fields


def check(name: str, cls: Any, fields: Fields) -> None:
    if issubclass(cls, Batch):
        _group(cls, fields)
    elif name in _CHECKS:
        _CHECKS[name](cls, fields)


def _require(condition: Any, rule: str) -> None:
    if not condition:
        raise ValueError(rule)


def _is_floats(x: Any) -> bool:
    is_array = isinstance(x, np.ndarray) or is_tensor(x) or is_jax_array(x)
    return is_array and str(x.dtype).removeprefix("torch.") in ("float32", "float64")


def _group(cls: Any, fields: Fields) -> None:
    # A pytree's leaf may be anything. It is checked and normalised when it is used.
    if not fields["is_leaf"]:
        numbers, size = fields["numbers"], cls._kernels.kind.size
        is_valid = _is_floats(numbers) and tuple(numbers.shape[-1:]) == (size,)
        _require(is_valid, f"its numbers must be floats of shape (..., {size})")


def _require_matrices(x: Any, values: Batch, name: str) -> None:
    size = values._kernels.kind.tangent_size
    shape = (*values.shape, size, size)
    _require(_is_floats(x) and tuple(x.shape) == shape, f"{name} must be floats of shape {shape}")


def _gaussian(_: Any, fields: Fields) -> None:
    mean, anchor = fields["mean"], fields["anchor"]
    _require(isinstance(mean, Batch), "its mean must be a group value")
    mean._checked(anchor)
    orders = None, "rotation-first", "translation-first"
    _require(fields["factor_order"] in orders, "the order of its factor is unknown")
    if mean._leaf is None:
        _require(anchor.shape == mean.shape, "its anchor must have the shape of its mean")
        _require_matrices(fields["spread"], mean, "its spread")


def _spline(_: Any, fields: Fields) -> None:
    from ..motion.spline import Outside

    keys, rates = fields["keys"], fields["velocities"]
    _require(isinstance(keys, Batch), "its keys must be a group value")
    if rates is not None and not isinstance(rates, tuple):
        shape = (*keys.shape, keys._kernels.kind.tangent_size)
        is_valid = fields["method"] == "cubic" and _is_floats(rates) and rates.shape == shape
        _require(is_valid, f"its velocities must be a cubic's, of shape {shape}")
        one_of("outside", fields["outside"], get_args(Outside))


def _trajectory(cls: Any, fields: Fields) -> None:
    poses, times = fields["poses"], fields["times_ns"]
    _require(isinstance(poses, Batch), "its poses must be a group value")
    is_exact = isinstance(times, np.ndarray) and times.dtype == np.int64
    _require(times is None or is_exact, "its times must be an array of int64")
    cls(poses, times_ns=times, length_unit=fields["length_unit"], names=fields["names"])
    if fields["covariances"] is not None:
        _require_matrices(fields["covariances"], poses, "its covariances")


def _are_numbers(x: Any, count: int, allowed: Callable[[Any], bool] = math.isfinite) -> bool:
    is_sized = isinstance(x, tuple | list) and len(x) == count
    return is_sized and all(isinstance(v, int | float) and allowed(v) for v in x)


def _chain(_: Any, fields: Fields) -> None:
    """These numbers become constants in compiled code."""
    from ..kinematics.joints import SUFFIXES

    for joint in fields["joints"]:
        mimic, limits = joint["mimic"], joint["limits"]
        is_valid = (
            joint["kind"] in SUFFIXES
            and _are_numbers(joint["origin"], 7)
            and _are_numbers(joint["after"], 7)
            and (joint["axis"] == () or _are_numbers(joint["axis"], 3))
            and _are_numbers((joint["pitch"], joint["rate"]), 2)
            and (mimic is None or _are_numbers(mimic[1:], 2))
            and len(limits) == len(SUFFIXES[joint["kind"]])
            and all(_are_numbers(pair, 2, lambda v: not math.isnan(v)) for pair in limits)
        )
        _require(is_valid, f"joint {joint['name']!r} has an unknown kind or wrong numbers")


def _clip(_: Any, fields: Fields) -> None:
    count, parents, poses = len(fields["joint_names"]), fields["parents"], fields["local_poses"]
    is_ordered = len(parents) == count and all(parent < i for i, parent in enumerate(parents))
    _require(is_ordered, "each joint needs a parent that comes before it")
    is_whole = isinstance(poses, SE3) and poses.shape[1:] == (count,)
    _require(is_whole, f"its poses must be an SE3 of shape (frames, {count})")


_CHECKS: dict[str, Callable[[Any, Fields], None]] = {
    "Chain": _chain,
    "Clip": _clip,
    "Gaussian": _gaussian,
    "Spline": _spline,
    "Trajectory": _trajectory,
}
