"""How our values pass through the transforms and loaders of JAX and PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .arrays import Array, is_readable
from .imports import when_imported


def register_pytree(
    cls: type,
    children: Callable[[Any], tuple[Any, ...]],
    rebuild: Callable[..., Any],
    options: Callable[[Any], Any] = lambda value: None,
    *,
    on_torch_flatten: Callable[[Any], None] = lambda value: None,
) -> None:
    """`rebuild` takes the children, after the options if there are any.

    `on_torch_flatten` is called on a value that PyTorch flattens, as its optimisers work in place.
    """

    def rebuilt(own: Any, parts: Any) -> Any:
        return rebuild(*parts) if own is None else rebuild(own, *parts)

    def with_jax(jax: Any) -> None:
        jax.tree_util.register_pytree_node(
            cls, lambda value: (children(value), options(value)), rebuilt
        )

    def flatten(value: Any) -> tuple[list[Any], Any]:
        on_torch_flatten(value)
        return list(children(value)), options(value)

    def with_torch(_: Any) -> None:
        from .libraries import torch_private

        torch_private.register_pytree(cls, flatten, lambda parts, own: rebuilt(own, parts))

    when_imported("jax", with_jax)
    when_imported("torch", with_torch)


def may_change_in_place(x: Any) -> bool:
    return hasattr(x, "requires_grad") and is_readable(x)


def register_collate(
    cls: type, stack: Callable[[Any], Array], wrap: Callable[[Array], Any]
) -> None:
    """Let a `DataLoader` stack values into one that holds a tensor."""

    def with_torch(torch: Any) -> None:
        from .libraries import torch_private

        torch_private.register_collate(cls, lambda items: wrap(torch.as_tensor(stack(items))))

    when_imported("torch", with_torch)
