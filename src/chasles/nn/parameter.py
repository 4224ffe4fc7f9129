"""Rotations and poses as things to optimise."""

from __future__ import annotations

from typing import Generic

import numpy as np
import torch
from torch import Tensor, nn

from ..formulas.linear import Vec
from ..groups.generic import G, checked_group, group_kernel, tangent, value

# Casting the module to another float type leaves the start slightly off the group.
_displaced = group_kernel(
    "GroupParameter",
    lambda start, offset: start.projected(Vec(*start)) @ start.decoupled_exp(offset),
    value("the start"),
    tangent("the offset"),
)


class GroupParameter(nn.Module, Generic[G]):
    """A group value of any shape that stays on its group under any optimiser.

    Calling it gives the start, moved by an offset in its own frame: a rotation vector, and for
    poses a translation. Only the offset is a parameter, so weight decay pulls towards the start.
    A value on NumPy keeps its float type.

    >>> target, r = SO3.about_x(2.0), ch.nn.GroupParameter(SO3.identity())
    >>> optimiser = torch.optim.SGD(r.parameters(), lr=0.4)
    >>> for _ in range(30):
    ...     optimiser.zero_grad()
    ...     ch.losses.geodesic_squared(r(), target).backward()
    ...     optimiser.step()
    >>> bool(r().isclose(target))
    True
    """

    start: Tensor

    def __init__(self, initial: G) -> None:
        super().__init__()
        self.group = type(checked_group(initial))
        data = initial._data
        start = data.detach().clone() if isinstance(data, Tensor) else torch.tensor(np.array(data))
        self.register_buffer("start", start.contiguous())
        self.offset = nn.Parameter(
            start.new_zeros(*initial.shape, initial._kernels.kind.tangent_size)
        )

    def forward(self) -> G:
        """Return the current value, with the group and shape of the initial one.

        >>> ch.nn.GroupParameter(SO3.identity(4))().shape
        (4,)
        """
        return self.group._wrap(_displaced[self.group](self.start, self.offset))

    @property
    def value(self) -> G:
        """The same as calling the module."""
        return self()

    @torch.no_grad()
    def recenter(self) -> None:
        """Make the current value the start, and zero the offset. The value does not change.

        Steps lose their effect as the offset nears a full turn, so call this now and then when
        following something that keeps turning.

        >>> r = ch.nn.GroupParameter(SO3.identity())
        >>> _ = torch.nn.init.constant_(r.offset, 0.5)
        >>> r.recenter()
        >>> r.offset.tolist(), r().numpy().log().round(9)
        ([0.0, 0.0, 0.0], array([0.5, 0.5, 0.5]))
        """
        self.start.copy_(self()._data)
        self.offset.zero_()

    def extra_repr(self) -> str:
        return f"{self.group.__name__}, shape={tuple(self.offset.shape[:-1])}"
