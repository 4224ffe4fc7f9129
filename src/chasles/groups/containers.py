"""How our values pass through pickle, and through the transforms of JAX and PyTorch."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ..engine.imports import when_imported


def restore(name: str, *state: Any) -> Any:
    """Unpickle a value. Pickles name this as `chasles._restore`, so that classes can move."""
    cls = getattr(sys.modules["chasles"], name)
    return getattr(cls, "_unpickled", cls._wrap)(*state)


restore.__module__, restore.__name__, restore.__qualname__ = "chasles", "_restore", "_restore"


def pickled_as(name: str, *state: Any) -> tuple[Any, ...]:
    """Return the `__reduce__` of the public class `name`, whose `_wrap` takes this state."""
    # A tensor that is a view would take all of its base along.
    return restore, (name, *(x.clone() if hasattr(x, "clone") else x for x in state))


def register_pytree(
    cls: type,
    children: Callable[[Any], tuple[Any, ...]],
    rebuild: Callable[..., Any],
    options: Callable[[Any], Any] = lambda value: None,
    *,
    torch_children: Callable[[Any], tuple[Any, ...]] | None = None,
) -> None:
    """`rebuild` takes the children, after the options if there are any."""
    tensors = torch_children or children

    def rebuilt(own: Any, parts: Any) -> Any:
        return rebuild(*parts) if own is None else rebuild(own, *parts)

    def with_jax(jax: Any) -> None:
        jax.tree_util.register_pytree_node(
            cls, lambda value: (children(value), options(value)), rebuilt
        )

    def with_torch(torch: Any) -> None:
        torch.utils._pytree.register_pytree_node(
            cls,
            lambda value: (list(tensors(value)), options(value)),
            lambda parts, own: rebuilt(own, parts),
            flatten_with_keys_fn=lambda value: (
                [(torch.utils._pytree.SequenceKey(i), x) for i, x in enumerate(tensors(value))],
                options(value),
            ),
            serialized_type_name=f"chasles.{cls.__name__}",
        )

    when_imported("jax", with_jax)
    when_imported("torch", with_torch)
