"""A group value as an immutable container with a batch shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from ..engine import arrays
from ..engine.arrays import Array, backend_of, detached, to_numpy, unify
from ..engine.imports import when_imported
from ..engine.leaves import Leaf, normalized
from ..engine.rearranging import boolean_mask, is_array, sent_to
from .kernels import GroupKernels
from .options import ShapeLike, as_shape, batch_axis, check_broadcast, permutation, with_article


class Batch:
    """Holds one array, whose last axis has the numbers stored for each item.

    Formulas read `_data`, which is always on the group. What only rearranges items reads
    `_stored`. The two differ only for the leaf of a pytree, which an optimiser may have moved off
    the group.
    """

    __slots__ = ("_leaf", "_stored")
    _data: Array
    _stored: Array
    _leaf: Leaf | None
    _kernels: ClassVar[GroupKernels]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        name = type(self).__name__
        raise TypeError(f"name the convention: use {name}.from_matrix, {name}.exp or the like")

    @classmethod
    def _wrap(cls, data: Array) -> Self:
        value = object.__new__(cls)
        value._stored = data
        value._leaf = None
        return value

    @classmethod
    def _from_leaf(cls, leaf: Any) -> Self:
        value = cls._wrap(leaf)
        value._leaf = new_leaf()
        return value

    @classmethod
    def _holding(cls, numbers: Array, *sources: Batch) -> Self:
        """Wrap a rearrangement of the sources' `_stored`."""
        for source in sources:
            if source._leaf is not None:
                return cls._from_leaf(numbers)
        return cls._wrap(numbers)

    @classmethod
    def _checked(cls, value: Any) -> Batch:
        if not isinstance(value, Batch) or value._kernels.group != cls._kernels.group:
            raise TypeError(
                f"expected {with_article(cls._kernels.group)}, not {type(value).__name__}"
            )
        return value

    @classmethod
    def _data_of(cls, value: Any) -> Array:
        return (value if type(value) is cls else cls._checked(value))._data

    @property
    def shape(self) -> tuple[int, ...]:
        """The batch shape, which is () for a single item."""
        return tuple(self._stored.shape[:-1])

    @property
    def ndim(self) -> int:
        """The number of batch axes, which is 0 for a single item."""
        return int(self._stored.ndim) - 1

    @property
    def size(self) -> int:
        """The number of items."""
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        """The float type of the stored numbers, as their array library names it."""
        return self._stored.dtype

    @property
    def device(self) -> Any:
        """The device that holds the stored numbers, as their array library names it."""
        return self._stored.device

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError(f"a single {type(self).__name__} has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Self:
        index = _with_last_axis(index)
        try:
            items = self._stored[index]
        except IndexError as error:
            if "too many indices" not in str(error).lower():
                raise
            raise IndexError(f"too many indices for the batch shape {self.shape}") from None
        return self._wrap(items) if self._leaf is None else self._from_leaf(items)

    def reshape(self, *shape: Any) -> Self:
        """Give the same items a new batch shape, in which one length may be -1.

        >>> SO3.identity(6).reshape(2, -1).shape
        (2, 3)
        """
        batch = as_shape(shape[0]) if len(shape) == 1 else shape
        return self._holding(self._stored.reshape((*batch, self._kernels.kind.size)), self)

    def transpose(self, *axes: Any) -> Self:
        """Reorder the batch axes. To invert a rotation, use `inv`.

        Two integers are swapped, as in PyTorch. A tuple, or more integers, give the new order of
        all axes, as in NumPy, and no argument reverses them.

        >>> g = SO3.identity((2, 3, 4))
        >>> g.transpose(0, 1).shape, g.transpose((2, 0, 1)).shape, g.transpose().shape
        ((3, 2, 4), (4, 2, 3), (4, 3, 2))
        """
        order = (*permutation(axes, self.ndim), self.ndim)
        return self._holding(backend_of(self._stored).permuted(self._stored, order), self)

    def broadcast_to(self, shape: ShapeLike) -> Self:
        """Repeat to a larger batch shape, without copying.

        >>> SO3.about_x([0.1, 0.2]).broadcast_to((4, 2)).shape
        (4, 2)
        """
        numbers, full = self._stored, (*as_shape(shape), self._kernels.kind.size)
        if numbers.shape == full:
            return self
        return self._holding(backend_of(numbers).xp.broadcast_to(numbers, full), self)

    @classmethod
    def stack(cls, items: Iterable[Self], axis: int = 0) -> Self:
        """Join values of one shape along a new batch axis.

        >>> SO3.stack([SO3.about_x(0.1), SO3.about_y(0.2)]).shape
        (2,)
        """
        return cls._join("stack", items, axis)

    @classmethod
    def concatenate(cls, items: Iterable[Self], axis: int = 0) -> Self:
        """Join values along an existing batch axis. Their other batch axes must agree.

        >>> SO3.concatenate([SO3.identity(2), SO3.about_x([0.1, 0.2, 0.3])]).shape
        (5,)
        """
        return cls._join("concatenate", items, axis)

    @classmethod
    def _join(cls, how: str, items: Iterable[Self], axis: int) -> Self:
        given = list(items)
        if not given:
            raise ValueError(f"there is nothing to {how}")
        parts = cls._unified(given)
        axis = batch_axis(axis, parts[0].ndim - (how == "concatenate"))
        shapes = [tuple(x.shape[:-1]) for x in parts]
        fixed = [s if how == "stack" else (len(s), *s[:axis], *s[axis + 1 :]) for s in shapes]
        for i, shape in enumerate(fixed):
            if shape != fixed[0]:
                raise ValueError(f"cannot {how} the shapes {shapes[0]} and {shapes[i]} (item {i})")
        return cls._holding(getattr(backend_of(parts[0]).xp, how)(parts, axis), *given)

    @classmethod
    def where(cls, mask: Array, a: Self, b: Self) -> Self:
        """Take `a` where the boolean mask (...) is true, and `b` elsewhere. All three broadcast.

        The side not taken gets no gradient, and may be NaN.

        >>> SO2.where([True, False], SO2.from_angle(0.5), SO2.identity()).as_angle()
        array([0.5, 0. ])
        """
        mask = boolean_mask(mask)
        first, second, chosen = cls._unified([a, b], mask)
        shapes = {"the mask": mask.shape, "a": a.shape, "b": b.shape}
        check_broadcast(f"{cls._kernels.group}.where", shapes)
        return cls._holding(backend_of(first).xp.where(chosen[..., None] > 0, first, second), a, b)

    def replace(self, index: Any, values: Self) -> Self:
        """Return a copy in which `self[index]` is `values`, which broadcast to that shape.

        >>> SO2.identity(3).replace(slice(1, None), SO2.from_angle(0.5)).as_angle()
        array([0. , 0.5, 0.5])
        """
        old, new = self._unified([self, values])
        shape = self._wrap(old)[index].shape
        name = f"{self._kernels.group}.replace"
        if check_broadcast(name, {"the values": values.shape, "the index": shape}) != shape:
            raise ValueError(f"{name}: values of shape {values.shape} do not fit into {shape}")
        numbers = backend_of(old).with_items(old, _with_last_axis(index), new)
        return self._holding(numbers, self, values)

    @classmethod
    def _unified(cls, values: Sequence[Self], *others: Array) -> list[Array]:
        """Bring the values' numbers, and then other parts, to one library and float type."""
        _, parts = unify([*[cls._checked(value)._stored for value in values], *others])
        own = [value._converted(x) for value, x in zip(values, parts[: len(values)], strict=True)]
        return own + parts[len(own) :]

    def _converted(self, numbers: Array) -> Array:
        return self._after_conversion(self._data, numbers) if self._leaf is None else numbers

    @classmethod
    def _after_conversion(cls, old: Array, new: Array) -> Array:
        """Restore the unit norm, which a wider float type shows to be inexact."""
        is_wider = new is not old and new.itemsize > old.itemsize
        return cls._kernels.renormalized(new) if is_wider else new

    def _moved(self, move: Callable[[Array], Array]) -> Self:
        return self._holding(self._converted(move(self._stored)), self)

    def like(self, other: Array) -> Self:
        """Move to the library, device and float type of an array or of another group value.

        >>> SO3.about_x(0.1).like(np.zeros(1, np.float32)).dtype
        dtype('float32')
        """
        _, (numbers,) = unify([self._stored], like=array_of(other))
        return self._holding(self._converted(numbers), self)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move to a `device`, a float type (`dtype`) or both, as `Tensor.to` does.

        They may be those of any of the three libraries: PyTorch's give tensors, and JAX's devices
        give its arrays. Half precision becomes float32. Given an array or a group value, this is
        `like`.

        >>> SO3.about_x(0.1).to("cpu", torch.float32).dtype
        torch.float32
        """
        if args and (isinstance(args[0], Batch) or is_array(args[0])):
            return self.like(args[0])
        return self._moved(lambda numbers: sent_to(numbers, *args, **kwargs))

    def cpu(self) -> Self:
        """Move to main memory, within the same array library.

        >>> SO3.identity(like=torch.zeros(1)).cpu().device
        device(type='cpu')
        """
        return self.to("cpu")

    def numpy(self) -> Self:
        """Return the same group value on NumPy, from any device and without its gradient.

        >>> SO3.identity(like=torch.zeros(1)).numpy().dtype
        dtype('float32')
        """
        return self._moved(to_numpy)

    def detach(self) -> Self:
        """Return the same value, through which no gradient flows.

        >>> r = SO3.about_z(torch.tensor(0.5, requires_grad=True))
        >>> r.detach().log().requires_grad
        False
        """
        return self._moved(detached)

    # Without these, NumPy would make an array of objects, one item at a time.
    __array_ufunc__ = None

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        name = with_article(type(self).__name__)
        raise TypeError(f"{name} is not an array: use .as_matrix() or the like")

    def __getstate__(self) -> dict[str, Any]:
        return {"numbers": self._stored, "is_leaf": self._leaf is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._stored, self._leaf = state["numbers"], new_leaf() if state["is_leaf"] else None

    def __repr__(self) -> str:
        # Tree utilities put other things than arrays in a pytree's leaves.
        if not hasattr(self._stored, "reshape"):
            return f"{type(self).__name__}(<{self._stored!r}>)"
        return self._as_code()

    def _as_code(self) -> str:
        raise NotImplementedError


@property  # type: ignore[misc]
def _on_the_group(value: Batch) -> Array:
    if value._leaf is None:
        return value._stored
    return normalized(value._leaf, value._stored, value._kernels.normalized)


def _expect_leaves(*_: Any) -> None:
    Batch._data = _on_the_group


def new_leaf() -> Leaf:
    if not arrays.is_compiling() and Batch._data is not _on_the_group:
        _expect_leaves()
    return Leaf()


# Until some value holds a leaf, `_data` is the slot itself, which spares small calls the time of a
# property. PyTorch's compiler could follow neither that second name nor the change.
Batch._data = vars(Batch)["_stored"]
when_imported("torch._dynamo", _expect_leaves)


def _with_last_axis(index: Any) -> tuple[Any, ...]:
    if isinstance(index, tuple):
        return (*[_unmasked(x) if isinstance(x, np.ndarray) else x for x in index], slice(None))
    return (_unmasked(index) if isinstance(index, np.ndarray) else index, slice(None))


def _unmasked(index: Array) -> Array:
    """Keep NumPy from indexing with the numbers under a mask."""
    if not hasattr(index, "mask") or not index.mask.any():
        return index
    if index.dtype != bool:
        raise ValueError("an index is masked")
    # As a comparison with NaN is false.
    return index.filled(False)


def array_of(like: Any) -> Array:
    return like._stored if isinstance(like, Batch) else like


def call_text(function: str, array: Array) -> str:
    if isinstance(array, np.ndarray | np.generic):
        text = np.array2string(np.add(array, 0.0), separator=", ", prefix=f"{function}(")
    else:
        text = repr(array).replace("\n", "\n" + " " * (len(function) + 1))
    return f"{function}({text})"
