"""Calling a user's function, and differentiating it, on the array library that it is for."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

from ...engine.arrays import Array, to_numpy, unify
from ...groups.batch import array_of
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ..forms import Form

LIBRARIES = ("numpy", "torch", "jax")
WRAPPING = "Wrap a conversion of separate numbers, as in lambda x: f(*x)"
_GROUPS: dict[str, Any] = {"SO3": SO3, "SE3": SE3}


@dataclass(frozen=True)
class Subject:
    """A function with the way to call it. `returns` is None for a loss."""

    f: Callable[..., Any]
    takes: Form
    returns: Form | None
    library: str
    dtype: str
    batched: bool
    # Nine numbers may be wanted as a matrix.
    item_shape: tuple[int, ...]
    # Why its library cannot differentiate it, if so.
    gradient_failure: str = ""

    @classmethod
    def accepting(
        cls,
        f: Callable[..., Any],
        arity: int,
        takes: Form,
        returns: Form | None,
        library: str | None,
        dtype: str | None,
    ) -> Subject:
        """Find the first way of calling that gives a result of the right shape."""
        a, b = takes.encode((SE3 if takes.is_pose else SO3).random(2, rng=0))
        arguments = (a, b, np.array(0.5))[:arity]
        libraries = [library] if library else [name for name in LIBRARIES if name in sys.modules]
        dtypes = [dtype] if dtype else ["float64", "float32"]
        failures: dict[str, Exception] = {}
        ways = [(False, takes.shape), (True, takes.shape)]
        # Before a batch of one, which code for matrices would take for a matrix of one row.
        ways[1:1] = [(False, (3, 3)), (True, (3, 3))] * (takes.name == "9d")
        for name, float_type, way in itertools.product(libraries, dtypes, ways):
            subject = cls(f, takes, returns, name, float_type, *way)
            try:
                result = subject._call(*map(subject._array, arguments))
            except Exception as error:
                failures.setdefault(name, error)
                continue
            # Code for JAX accepts NumPy's arrays too, and may compute in less than it is given.
            if not library and type(result).__module__.startswith("jax"):
                subject = replace(subject, library="jax")
            if result.itemsize <= 4:
                subject = replace(subject, dtype="float32")
            try:
                subject._jacobian(*arguments)
            except Exception as error:
                cause = str(error).partition("\n")[0]
                return replace(subject, gradient_failure=f"{type(error).__name__}: {cause}")
            return subject
        distinct: dict[str, str] = {}
        for name, failure in failures.items():
            distinct.setdefault(repr(failure), name)
        causes = "; ".join(f"on {name}, {text}" for text, name in distinct.items())
        call = ("a conversion f(x)", "a loss f(a, b)", "an interpolator f(a, b, t)")[arity - 1]
        message = (
            f"the function, called as {call}, fails on an ordinary {takes} "
            f"of shape {takes.shape}: {causes}"
        )
        if takes.shape == (arity,):
            message += f". {WRAPPING}"
        raise ValueError(message) from next(iter(failures.values()))

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.returns is None else self.returns.shape

    @property
    def tolerance(self) -> float:
        """The error that sound code stays within, with room for a long chain of roundings."""
        return 2e-5 if self.dtype == "float32" else 1e-12

    @property
    def has_autodiff(self) -> bool:
        return self.library != "numpy" and not self.gradient_failure

    def rounded(self, x: Array) -> Array:
        """Return the numbers that the function would get."""
        return x.astype(self.dtype).astype(float)

    def values(self, *columns: Array) -> Array:
        """Call on each row of arguments. A call that raises gives NaN."""
        return np.stack([self._value(*row) for row in zip(*columns, strict=True)])

    def failure(self, *arguments: Array) -> str:
        try:
            self._call(*map(self._array, arguments))
        except Exception as error:
            return f"raises {error!r}"
        return "returns NaN or infinity"

    def jacobians(self, *columns: Array) -> Array:
        """Return derivatives (rows, outputs, inputs) in the first argument."""
        shape = (math.prod(self.shape), math.prod(self.takes.shape))
        rows = zip(*columns, strict=True)
        return np.stack([self._jacobian(*row).reshape(shape).astype(float) for row in rows])

    def _array(self, x: Array) -> Array:
        x = np.array(x, self.dtype)
        if self.library == "numpy":
            return x[()]
        return self._module.asarray(x)

    @property
    def _module(self) -> Any:
        return import_module({"jax": "jax.numpy"}.get(self.library, self.library))

    def _call(self, *arguments: Array) -> Array:
        given = [*(x.reshape(self.item_shape) for x in arguments[:2]), *arguments[2:]]
        given = [x[None] if self.batched else x for x in given]
        if group := _GROUPS.get(self.takes.name):
            given[:2] = map(group._wrap, given[:2])
        result = self.f(*given)
        if isinstance(result, SO3 | SE3) and self.returns:
            if self.returns.name != (name := type(result).__name__):
                raise TypeError(f"the result is an {name}, so pass returns={name!r}")
            result = array_of(result)
        result = _numbers(result)
        if math.prod(result.shape) != math.prod(self.shape):
            expected = f"{self.returns or 'a loss'} has shape {self.shape}"
            raise ValueError(f"the result has shape {tuple(result.shape)}, but {expected}")
        return result.reshape(self.shape)

    def _value(self, *arguments: Array) -> Array:
        try:
            return np.array(to_numpy(self._call(*map(self._array, arguments))), float)
        except Exception:
            return np.full(self.shape, np.nan)

    def _jacobian(self, x: Array, *others: Array) -> Array:
        if not self.has_autodiff:
            return differences(
                lambda xs: np.stack([self._value(y, *others) for y in xs]), x, self.returns
            )
        x, rest = self._array(x), [self._array(other) for other in others]
        if self.library == "jax":
            return np.asarray(self._jax_jacobian(x, *rest))
        jacobian = import_module("torch").autograd.functional.jacobian
        # The function may work in place, which a leaf does not allow.
        return to_numpy(jacobian(lambda y: self._call(y.clone(), *rest), x))

    @cached_property
    def _jax_jacobian(self) -> Callable[..., Array]:
        import jax

        # Reverse mode, as in training: only it carries NaN out of a branch that is not taken.
        eager = jax.jacrev(self._call)
        versions: list[Callable[..., Array]] = [jax.jit(eager)]

        def jacobian(*arguments: Array) -> Array:
            try:
                return versions[-1](*arguments)
            except jax.errors.ConcretizationTypeError:
                versions.append(eager)
                return eager(*arguments)

        return jacobian


def _numbers(result: Any) -> Array:
    if isinstance(result, tuple | list):
        # As in `return yaw, pitch, roll`, or `return axis, angle`.
        parts = [_numbers(part).reshape(-1) for part in result]
        backend, parts = unify(parts)
        return backend.xp.concatenate(parts)
    if isinstance(result, int | float):
        return np.asarray(result, float)
    if not hasattr(result, "dtype"):
        raise TypeError(f"the result is a {type(result).__name__}, and not numbers")
    return result


def differences(
    f: Callable[[Array], Array], x: Array, returns: Form | None = None, step: float = 1e-8
) -> Array:
    """Differentiate a batched function at one item, from whichever side has no jump."""
    steps = step * np.eye(x.size).reshape(x.size, *x.shape)
    values = f(np.concatenate([x[None], x + steps, x - steps])).reshape(2 * x.size + 1, -1)
    ahead, behind = values[1 : x.size + 1] - values[0], values[0] - values[x.size + 1 :]
    if returns and returns.is_euler:
        # Two angles can wrap on opposite sides.
        ahead, behind = (d - returns.turn * np.round(d / returns.turn) for d in (ahead, behind))
    sizes = np.nan_to_num(np.linalg.norm([ahead, behind], axis=-1, keepdims=True), nan=np.inf)
    return np.where(sizes[0] <= sizes[1], ahead, behind).T / step
