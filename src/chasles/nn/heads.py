"""Output layers whose result is always a rotation, a pose or a distribution of rotations."""

from __future__ import annotations

import operator
from typing import Any

from torch import Tensor, nn

from ..engine.errors import one_of
from ..engine.kernel import Kernel
from ..formulas.learning import HEADS, decode
from ..formulas.operands import vector
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..stats.distributions import MatrixFisher

DEFAULT_REPRESENTATION = "9d"

_DECODERS = {
    name: Kernel("RotationHead", decode, vector("the output", width))
    for name, (width, _) in HEADS.items()
}


class _Head(nn.Module):
    # A module that was saved whole may lack its own.
    joints: int | None = None

    def __init__(self, joints: int | None) -> None:
        super().__init__()
        if joints is not None and operator.index(joints) < 1:
            raise ValueError(f"joints must be 1 or more, not {joints}")
        self.joints = joints

    def _layer(self, in_features: int, width: int, device: Any, dtype: Any) -> nn.Linear:
        return nn.Linear(in_features, width * (self.joints or 1), device=device, dtype=dtype)

    def _per_joint(self, raw: Tensor) -> Tensor:
        return raw if self.joints is None else raw.unflatten(-1, (self.joints, -1))

    def extra_repr(self) -> str:
        return "" if self.joints is None else f"joints={self.joints}"


class RotationHead(_Head):
    """A linear layer from features (..., in_features) to an `SO3` of shape (...).

    `representation` is what the layer predicts: `9d` (any matrix, projected), `6d-columns`,
    `6d-rows`, `wxyz`, `xyzw` or `rotvec`. The prediction is an offset from the identity's numbers,
    so an all-zero layer gives the identity and can learn from there. Features that are not finite
    give NaN rather than an error, which lets mixed-precision training skip the step.

    With `joints`, one layer predicts that many rotations: the result has shape (..., joints).

    >>> ch.nn.RotationHead(16)(torch.randn(5, 16)).as_matrix().shape
    torch.Size([5, 3, 3])
    >>> ch.nn.RotationHead(16, joints=24)(torch.randn(5, 16)).shape
    (5, 24)
    """

    def __init__(
        self,
        in_features: int,
        representation: str = DEFAULT_REPRESENTATION,
        *,
        joints: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(joints)
        one_of("representation", representation, HEADS)
        self.representation = representation
        self.linear = self._layer(in_features, HEADS[representation][0], device, dtype)

    def forward(self, features: Tensor) -> SO3:
        """Map features (..., in_features) to rotations (...), or (..., joints).

        >>> ch.nn.RotationHead(16)(torch.zeros(2, 5, 16)).shape
        (2, 5)
        """
        decoder, raw = _DECODERS[self.representation], self._per_joint(self.linear(features))
        return SO3._wrap(decoder(raw, options=(self.representation,), invalid="nan"))

    def extra_repr(self) -> str:
        return f"representation={self.representation!r}, {super().extra_repr()}".rstrip(", ")


class PoseHead(_Head):
    """A layer from features (..., in_features) to an `SE3` of shape (...), or (..., joints).

    It is a `RotationHead` with these arguments, and a linear layer for the translation.

    >>> ch.nn.PoseHead(16)(torch.randn(5, 16)).as_matrix().shape
    torch.Size([5, 4, 4])
    """

    def __init__(
        self,
        in_features: int,
        representation: str = DEFAULT_REPRESENTATION,
        *,
        joints: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(joints)
        self.rotation = RotationHead(
            in_features, representation, joints=joints, device=device, dtype=dtype
        )
        self.translation = self._layer(in_features, 3, device, dtype)

    def forward(self, features: Tensor) -> SE3:
        """Map features (..., in_features) to poses (...), or (..., joints).

        >>> ch.nn.PoseHead(16, joints=3)(torch.zeros(5, 16)).shape
        (5, 3)
        """
        translation = self._per_joint(self.translation(features))
        return SE3.from_parts(self.rotation(features), translation, invalid="nan")


class FisherHead(_Head):
    """A linear layer from features (..., in_features) to a `MatrixFisher` (...), or (..., joints).

    An all-zero layer gives the uniform distribution. Train it on `-log_prob`, which is convex in
    the layer's output and has a bounded gradient. Features that are not finite give NaN.

    >>> belief = ch.nn.FisherHead(16)(torch.randn(5, 16))
    >>> belief.log_prob(SO3.random(5, rng=0)).shape
    torch.Size([5])
    """

    def __init__(
        self, in_features: int, *, joints: int | None = None, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(joints)
        self.linear = self._layer(in_features, 9, device, dtype)

    def forward(self, features: Tensor) -> MatrixFisher:
        """Map features (..., in_features) to distributions (...), or (..., joints).

        >>> ch.nn.FisherHead(16)(torch.zeros(5, 16)).f.shape
        torch.Size([5, 3, 3])
        """
        f = self._per_joint(self.linear(features)).unflatten(-1, (3, 3))
        return MatrixFisher(f, invalid="nan")
