"""A group value as an immutable container with a batch shape."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from ..engine.arrays import Array, backend_of, unify
from ..engine.imports import when_imported
from .containers import pickled_as, register_pytree
from .kernels import GroupKernels
from .options import ShapeLike, as_shape, batch_axis


class Batch:
    """Holds one array, whose last axis has the numbers stored for each item."""

    __slots__ = ("_data",)
    _data: Array
    _kernels: ClassVar[GroupKernels]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        name = type(self).__name__
        raise TypeError(f"name the convention: use {name}.from_matrix, {name}.exp or the like")

    @classmethod
    def _wrap(cls, data: Array) -> Self:
        value = object.__new__(cls)
        value._data = data
        return value

    @classmethod
    def _data_of(cls, value: Any) -> Array:
        if not isinstance(value, Batch) or value._kernels is not cls._kernels:
            raise TypeError(f"expected an {cls._kernels.group}, not {type(value).__name__}")
        return value._data

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch shape, which is () for a single item."""
        return tuple(self._data.shape[:-1])

    @property
    def ndim(self) -> int:
        return int(self._data.ndim) - 1

    @property
    def size(self) -> int:
        """The number of items."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        return self._data.dtype

    @property
    def device(self) -> Any:
        return self._data.device

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError(f"a single {type(self).__name__} has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Self:
        index = index if isinstance(index, tuple) else (index,)
        try:
            return self._wrap(self._data[(*index, slice(None))])
        except IndexError as error:
            if "too many indices" not in str(error).lower():
                raise
            raise IndexError(f"too many indices for the batch shape {self.shape}") from None

    def reshape(self, *shape: Any) -> Self:
        """Change the batch shape.

        >>> SO3.identity(6).reshape(2, -1).shape
        (2, 3)
        """
        batch = as_shape(shape[0]) if len(shape) == 1 else shape
        return self._wrap(self._data.reshape((*batch, self._kernels.kind.size)))

    def broadcast_to(self, shape: ShapeLike) -> Self:
        """Repeat to a larger batch shape, without copying."""
        data, full = self._data, (*as_shape(shape), self._kernels.kind.size)
        return (
            self if data.shape == full else self._wrap(backend_of(data).xp.broadcast_to(data, full))
        )

    @classmethod
    def stack(cls, items: Iterable[Self], axis: int = 0) -> Self:
        """Join values of one shape along a new batch axis.

        >>> SO3.stack([SO3.about_x(0.1), SO3.about_y(0.2)]).shape
        (2,)
        """
        return cls._join("stack", items, axis)

    @classmethod
    def concatenate(cls, items: Iterable[Self], axis: int = 0) -> Self:
        """Join values along an existing batch axis."""
        return cls._join("concatenate", items, axis)

    @classmethod
    def _join(cls, how: str, items: Iterable[Self], axis: int) -> Self:
        given = [cls._data_of(item) for item in items]
        if not given:
            raise ValueError(f"there is nothing to {how}")
        backend, arrays = unify(given)
        axis = batch_axis(axis, arrays[0].ndim - (how == "concatenate"))
        shapes = [tuple(x.shape[:-1]) for x in arrays]
        fixed = [s if how == "stack" else (len(s), *s[:axis], *s[axis + 1 :]) for s in shapes]
        for i, shape in enumerate(fixed):
            if shape != fixed[0]:
                raise ValueError(f"cannot {how} the shapes {shapes[0]} and {shapes[i]} (item {i})")
        arrays = [cls._after_conversion(old, new) for old, new in zip(given, arrays, strict=True)]
        return cls._wrap(getattr(backend.xp, how)(arrays, axis))

    @classmethod
    def _after_conversion(cls, old: Array, new: Array) -> Array:
        """Restore the unit norm, which a wider float type shows to be inexact."""
        is_wider = new is not old and new.itemsize > old.itemsize
        return cls._kernels.renormalized(new) if is_wider else new

    def like(self, other: Array) -> Self:
        """Move to the library, device and float type of an array or of another group value.

        >>> SO3.about_x(0.1).like(np.zeros(1, np.float32)).dtype
        dtype('float32')
        """
        _, (data,) = unify([self._data], like=array_of(other))
        return self._wrap(self._after_conversion(self._data, data))

    def detach(self) -> Self:
        """Return the same value, through which no gradient flows."""
        return self._wrap(backend_of(self._data).detached(self._data))

    # Without these, NumPy would make an array of objects, one item at a time.
    __array_ufunc__ = None

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(f"an {type(self).__name__} is not an array: use .as_matrix() or the like")

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as(self._kernels.group, self._data)

    def __repr__(self) -> str:
        # Tree utilities put other things than arrays in a pytree's leaves.
        if not hasattr(self._data, "reshape"):
            return f"{type(self).__name__}(<{self._data!r}>)"
        return self._as_code()

    def _as_code(self) -> str:
        raise NotImplementedError


def array_of(like: Any) -> Array:
    return like._data if isinstance(like, Batch) else like


def call_text(function: str, array: Array) -> str:
    if isinstance(array, np.ndarray | np.generic):
        text = np.array2string(np.add(array, 0.0), separator=", ", prefix=f"{function}(")
    else:
        text = repr(array).replace("\n", "\n" + " " * (len(function) + 1))
    return f"{function}({text})"


def register(group: type[Batch]) -> None:
    """Make a group a pytree of JAX and of PyTorch, and let a DataLoader stack it."""
    register_pytree(group, lambda g: (g._data,), group._wrap)

    def with_torch(torch: Any) -> None:
        from torch.utils.data._utils.collate import default_collate_fn_map

        default_collate_fn_map[group] = lambda items, **_: group._wrap(
            torch.as_tensor(group.stack(items)._data)
        )

    when_imported("torch", with_torch)
