"""Every use of PyTorch's private names, each beside a public way for a release that lacks it.

The public ways are slower. Where PyTorch has none, they give the answer that is always safe.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from operator import attrgetter
from typing import Any

import torch
from torch.autograd import forward_ad


def _private(name: str, public: Any) -> Any:
    module, _, attribute = name.partition(":")
    try:
        return attrgetter(attribute)(import_module(module))
    except (ImportError, AttributeError):
        return public


any_requires_grad: Callable[..., bool] = _private(
    "torch:_C._any_requires_grad", lambda *tensors: any(x.requires_grad for x in tensors)
)
# The compiler's own allocator skips the dispatcher, and so takes a third of the time.
empty_on_cpu: Callable[..., Any] = _private(
    "torch:_C._dynamo.guards._empty_strided_cpu",
    lambda shape, strides, dtype: torch.empty_strided(shape, strides, dtype=dtype, device="cpu"),
)
raw_stream: Callable[[int], int] = _private(
    "torch:_C._cuda_getCurrentRawStream", lambda index: torch.cuda.current_stream(index).cuda_stream
)
is_jit_tracing: Callable[[], Any] = _private("torch:_C._is_tracing", torch.jit.is_tracing)  # type: ignore[attr-defined]
has_dispatch_modes: Callable[[], Any] = _private("torch:_C._len_torch_dispatch_stack", lambda: True)
has_function_modes: Callable[[], Any] = _private(
    "torch:_C._is_torch_function_mode_enabled",
    lambda: torch.overrides.has_torch_function((torch.empty(0),)),
)
_function_modes = _private("torch.overrides:_get_current_function_mode_stack", lambda: [None])
_default_device = _private("torch.utils._device:DeviceContext", ())
_interpreters = _private("torch:_C._functorch.get_interpreter_stack", None)
are_transforms_active: Callable[[], Any] = _private(
    "torch:_C._are_functorch_transforms_active", lambda: True
)
is_wrapped = _private("torch:_C._functorch.is_functorch_wrapped_tensor", lambda x: False)
_is_level_known = isinstance(_private("torch.autograd.forward_ad:_current_level", None), int)
# Before release 2.7, only an export counts as compiling once the bytecode has been traced.
is_exporting = getattr(torch.compiler, "is_exporting", torch.compiler.is_compiling)
ANY_STRIDES = (torch.Tag.flexible_layout,) if hasattr(torch.Tag, "flexible_layout") else ()


def only_the_device_is_set() -> bool:
    """Tell whether the function modes do no more than `torch.set_default_device`."""
    return all([isinstance(mode, _default_device) for mode in _function_modes()])


def transforms_allow_functions() -> bool:
    """Tell whether the active transforms of `torch.func` treat an `autograd.Function` rightly.

    `functionalize` refuses one, and forward mode within forward mode would silently give zero.
    """
    if _interpreters is None:
        return not are_transforms_active()
    names = [interpreter.key().name for interpreter in _interpreters() or ()]
    return names.count("Jvp") < 2 and set(names) <= {"Grad", "Jvp", "Vmap"}


def may_have_tangents() -> bool:
    return not _is_level_known or forward_ad._current_level >= 0


def apply_without_transforms(function: Any) -> Callable[..., Any]:
    """Return `function.apply`, less its support for `torch.func`, which takes time."""
    return getattr(super(torch.autograd.Function, function), "apply", function.apply)


def register_pytree(cls: type, flatten: Callable[..., Any], unflatten: Callable[..., Any]) -> None:
    """Without this, values do not pass through `torch.func` or export, but their arrays do."""
    pytree = _private("torch.utils:_pytree", None) or import_module("torch.utils.pytree")

    def with_keys(value: Any) -> tuple[Any, Any]:
        parts, options = flatten(value)
        return [(pytree.SequenceKey(i), x) for i, x in enumerate(parts)], options

    name = f"chasles.{cls.__name__}"
    pytree.register_pytree_node(
        cls, flatten, unflatten, flatten_with_keys_fn=with_keys, serialized_type_name=name
    )
    # An export in release 2.6 looks its inputs up in a table of its own.
    register = _private("torch.fx._pytree:register_pytree_flatten_spec", lambda *_: None)
    register(cls, lambda value, spec: flatten(value)[0])


def register_collate(cls: type, stack: Callable[[Any], Any]) -> None:
    """Without this, a `DataLoader` takes `collate_fn=SO3.stack`."""
    known = _private("torch.utils.data._utils.collate:default_collate_fn_map", {})
    known[cls] = lambda items, **_: stack(items)
