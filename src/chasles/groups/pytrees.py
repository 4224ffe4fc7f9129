"""Group values in the tree utilities of JAX and PyTorch."""

from __future__ import annotations

from typing import Any

from ..engine.arrays import is_readable
from ..engine.imports import when_imported
from .batch import Batch, new_leaf
from .containers import register_pytree


def register(group: type[Batch]) -> None:
    """Make a group a pytree of JAX and of PyTorch, and let a DataLoader stack it."""
    register_pytree(group, lambda g: (g._stored,), group._from_leaf, torch_children=_lent_to_torch)

    def with_torch(torch: Any) -> None:
        from torch.utils.data._utils.collate import default_collate_fn_map

        default_collate_fn_map[group] = lambda items, **_: group._wrap(
            torch.as_tensor(group.stack(items)._data)
        )

    when_imported("torch", with_torch)


def _lent_to_torch(value: Batch) -> tuple[Any]:
    """Flatten a value. PyTorch's optimisers change leaves in place, so it then holds a leaf too."""
    stored = value._stored
    if value._leaf is None and hasattr(stored, "requires_grad") and is_readable(stored):
        value._leaf = new_leaf()
    return (stored,)
