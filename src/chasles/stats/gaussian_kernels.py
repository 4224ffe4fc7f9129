"""The kernels behind the methods of `Gaussian`, one for each group."""

from __future__ import annotations

from typing import Any

from ..engine.kernel import Kernel
from ..formulas import averaging, gaussians
from ..formulas.gaussians import Normal
from ..formulas.operands import matrix, vector
from ..groups.generic import (
    Maker,
    PerGroup,
    fields,
    group_kernel,
    number,
    point,
    tangent,
    tangent_matrix,
    value,
)

_covariance = tangent_matrix("the covariance")
_NORMAL = value("the mean"), value("the anchor"), _covariance


def normal_kernel(name: str, formula: Any, *more: Maker, normals: int = 1) -> PerGroup[Kernel]:
    """Make kernels for a formula whose first arguments are `Normal`, each three operands.

    Their `_factor_order`s are the last options.
    """

    def unpacked(*x: Any) -> Any:
        orders = enumerate(x[-normals:])
        given = [
            Normal.stored_as(x[3 * i], x[3 * i + 1], x[3 * i + 2], order) for i, order in orders
        ]
        return formula(*given, *x[3 * normals : -normals])

    return group_kernel(name, unpacked, *_NORMAL * normals, *more)


def _angles(kind: Any) -> Any:
    return vector("the angles", 3)


anchored = group_kernel("Gaussian", gaussians.anchored, value("the mean"), _covariance)
anchored_factor = group_kernel(
    "Gaussian", gaussians.anchored_factor, value("the mean"), tangent_matrix("scale_tril")
)
as_valid_covariance = group_kernel("Gaussian", gaussians.as_valid_covariance, value(), _covariance)
from_euler = group_kernel("Gaussian", gaussians.from_euler, value(), _covariance, _angles)
in_frame = normal_kernel("Gaussian.covariance", Normal.in_frame)
as_euler = normal_kernel("Gaussian.euler_covariance", Normal.as_euler, _angles)
sample = normal_kernel("Gaussian.sample", Normal.sample, tangent("the numbers"))
mahalanobis = normal_kernel("Gaussian.mahalanobis", Normal.mahalanobis, value())
log_density = normal_kernel("Gaussian.log_prob", Normal.log_density, value())
composed = normal_kernel("Gaussian.compose", Normal.composed, normals=2)
composed_factor = normal_kernel("Gaussian.compose", Normal.composed_factor, normals=2)
correlated = normal_kernel(
    "Gaussian.compose", Normal.correlated, tangent_matrix("the cross-covariance"), normals=2
)
applied = normal_kernel("Gaussian.apply", Normal.applied, point("the points"))
applied_to_uncertain = normal_kernel(
    "Gaussian.apply",
    Normal.applied_to_uncertain,
    point("the points"),
    lambda kind: matrix("the points' covariance", kind.dimension),
)
clock = normal_kernel(
    "Gaussian.with_clock_error", Normal.with_clock_error, tangent("the velocity"), number("sigma")
)
scatter = group_kernel("Gaussian.fit", averaging.scatter_terms, value(), number("weights"), value())
fitted = group_kernel(
    "Gaussian.fit", averaging.unbiased_covariance, fields("the samples", averaging.ScatterSums.zero)
)
