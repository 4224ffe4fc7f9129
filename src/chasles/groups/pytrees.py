"""Group values in the tree utilities of JAX and PyTorch."""

from __future__ import annotations

from ..engine.pytrees import may_change_in_place, register_collate, register_pytree
from .batch import Batch, new_leaf


def register(group: type[Batch]) -> None:
    """Make a group a pytree of JAX and of PyTorch, and let a DataLoader stack it."""
    # The compiler of PyTorch 2.6 does not look for slots in a base class.
    group.__slots__ = Batch.__slots__
    register_pytree(
        group, lambda g: (g._stored,), group._from_leaf, on_torch_flatten=_on_torch_flatten
    )
    register_collate(group, lambda items: group.stack(items)._data, group._wrap)


def _on_torch_flatten(value: Batch) -> None:
    """Mark a value whose tensor is handed out, since an optimiser may change it in place."""
    if value._leaf is None and may_change_in_place(value._stored):
        value._leaf = new_leaf()
