"""Converting arrays between any two representations, in one pass."""

from __future__ import annotations

from functools import partial
from typing import Any

from ..engine.arrays import Array
from ..engine.blocks import map_lazily
from ..engine.kernel import Kernel
from ..formulas.ratios import units_per_radian
from ..formulas.representations import REPRESENTATIONS, Representation, known_name
from ..formulas.singularities import distance_to_singularity
from ..formulas.so3 import Rotation3
from .options import Invalid
from .so3 import SO3


def _converter(name: str, source: Representation) -> Kernel:
    def formula(x: object, target: str, degrees: bool) -> object:
        return REPRESENTATIONS[known_name(target)].encode(source.decode(x, degrees), degrees)

    kernel = Kernel("convert", formula, source.operand)
    kernel.label(lambda target, degrees: (name, target, bool(degrees)))
    return kernel


_CONVERTERS = {name: _converter(name, source) for name, source in REPRESENTATIONS.items()}


def convert(
    x: Array, source: str, target: str, *, degrees: bool = False, invalid: Invalid = "raise"
) -> Array:
    """Convert rotations in space from one representation to another.

    | Name | Shape of an item |
    |---|---|
    | `matrix` | (3, 3) |
    | `wxyz`, `xyzw` | (4,) |
    | `rotvec`, `mrp` | (3,) |
    | `axis-angle` | (4,): the axis, then the angle |
    | `6d-columns`, `6d-rows` | (6,) |
    | `euler-<sequence>-<intrinsic or extrinsic>` | (3,) |

    `degrees` holds for every angle, going in and coming out. A Dask array converts lazily. An
    xarray `DataArray` keeps its batch dimensions and their coordinates; the item's dimension is
    named after `target`, or `row` and `column`.

    >>> ch.convert([0, 0, 1, 1], "xyzw", "euler-zyx-intrinsic", degrees=True).round(9) + 0
    array([90.,  0.,  0.])
    """
    kernel = _CONVERTERS.get(source) or _CONVERTERS[known_name(source)]
    if hasattr(x, "map_blocks"):
        call = partial(convert, source=source, target=target, degrees=degrees, invalid=invalid)
        item_rank = len(kernel.operands[0].shape)
        if hasattr(x, "rechunk"):
            return map_lazily(call, x, item_rank)
        if hasattr(type(x), "dims") and hasattr(type(x), "data"):
            return _labelled_like(x, call(x.data), item_rank, known_name(target))
    return kernel(x, options=(target, degrees), invalid=invalid)


def _labelled_like(x: Any, result: Array, item_rank: int, target: str) -> Any:
    """Give a result the batch dimensions of an xarray, and their coordinates."""
    batch = x.dims[:-item_rank]
    own = ("row", "column") if target == "matrix" else (target,)
    if clash := set(own) & set(batch):
        raise ValueError(f"convert: rename the dimension {clash.pop()!r}, which the result needs")
    coords = {name: c for name, c in x.coords.items() if set(c.dims) <= set(batch)}
    return type(x)(result, coords=coords, dims=(*batch, *own))


def _values_and_distances(rotation: Rotation3, degrees: bool) -> tuple[object, ...]:
    values = [each.encode(rotation, degrees) for each in REPRESENTATIONS.values()]
    unit = units_per_radian(degrees)
    return *values, [distance_to_singularity(rotation, name) * unit for name in REPRESENTATIONS]


_every = Kernel("convert", _values_and_distances, SO3._kernels.item)


def every_representation(rotation: SO3, degrees: bool) -> dict[str, tuple[Array, Array]]:
    """Return each representation's values, and their distances from its singularity."""
    *values, distances = _every(rotation._data, options=(degrees,))
    return {name: (values[i], distances[..., i]) for i, name in enumerate(REPRESENTATIONS)}
