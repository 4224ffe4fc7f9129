"""Combining independent estimates of one rotation or pose, by Gauss–Newton."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from ..engine.arrays import Array
from ..engine.loops import iterate
from ..formulas import averaging, gaussians
from ..groups.generic import G, fields, group_kernel, number, value
from .gaussian import Gaussian
from .gaussian_kernels import normal_kernel

_MOST_STEPS = 60

_tangent_gaussian = fields("the estimate", gaussians.TangentGaussian.zero)
_linearized = normal_kernel("fuse", gaussians.Normal.linearized, value(), value())
_fused = group_kernel("fuse", gaussians.fused, value(), _tangent_gaussian, _tangent_gaussian)
_step = group_kernel("fuse", gaussians.fusion_step, value(), value(), _tangent_gaussian)
_covariance = group_kernel("fuse", lambda product: product.covariance, _tangent_gaussian)
_require_support = normal_kernel("fuse", gaussians.Normal.require_support, value())
_converged = group_kernel("fuse", averaging.require_converged, value(), number("the last step"))


def fuse(estimates: Iterable[Gaussian[G]]) -> Gaussian[G]:
    """Return the most likely value given independent estimates of it, with its covariance.

    Their batch shapes broadcast. An estimate may be certain in some directions, but it is an
    error if two are certain and differ, or if the search does not converge.

    >>> a = ch.Gaussian(SO2.from_angle(0.0), [[0.03]], frame="body")
    >>> b = ch.Gaussian(SO2.from_angle(0.4), [[0.01]], frame="body")
    >>> ch.fuse([a, b]).mean
    SO2.from_angle(0.3)
    """
    given = list(estimates)
    if not given:
        raise ValueError("there is nothing to fuse")
    if not all([isinstance(x, Gaussian) for x in given]):
        raise TypeError("expected Gaussians to fuse")
    g, anchor = given[0].mean, given[0]._anchor
    for x in given:
        g._data_of(x.mean)

    def product_at(estimate: Array) -> Array:
        densities = [x._run(_linearized, estimate, anchor._data) for x in given]
        return reduce(lambda a, b: _fused[g](estimate, a, b), densities)

    estimate = iterate(lambda x: _step[g](x, anchor._data, product_at(x)), g._data, _MOST_STEPS)
    final = product_at(estimate)
    estimate = _converged[g](*_step[g](estimate, anchor._data, final))
    for x in given:
        estimate = x._run(_require_support, estimate)
    return Gaussian._made_of(g._wrap(estimate), anchor, _covariance[g](final))
