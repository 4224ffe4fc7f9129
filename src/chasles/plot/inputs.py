"""Bringing what users pass to NumPy's float64, in space, under a name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..engine.arrays import Array, unify
from ..groups.se2 import SE2
from ..groups.se3 import SE3
from ..groups.sim3 import Sim3
from ..groups.so2 import SO2
from ..groups.so3 import SO3
from ..io import Gyro
from ..trajectories import Trajectory, clock
from ..trajectories.positions import Positions


def named(data: Any) -> dict[str, Any]:
    """Return a mapping as it is, and anything else under the empty name."""
    if not isinstance(data, Mapping):
        return {"": data}
    if not data:
        raise ValueError("there is nothing to draw: the mapping is empty")
    return {str(name): value for name, value in data.items()}


def floats(x: Array) -> Array:
    return unify([x], like=np.zeros(0))[1][0]


def as_poses(g: Any) -> SE3:
    """Return any group value or trajectory as a flat batch of poses in space."""
    g = g.poses if isinstance(g, Trajectory) else g
    g = g.pose if isinstance(g, Sim3) else g
    if not isinstance(g, SO2 | SE2 | SO3 | SE3):
        raise TypeError(f"expected rotations, poses or a Trajectory, not {type(g).__name__}")
    if not g.size:
        raise ValueError("there is nothing to draw: the batch is empty")
    g = g.detach().like(np.zeros(0)).reshape(-1)
    if isinstance(g, SO2):
        g = SE2.from_rotation(g)
    if isinstance(g, SE2):
        turn = SO3.from_axis_angle([0, 0, 1], g.rotation.as_angle(), invalid="nan")
        return SE3.from_parts(turn, np.pad(g.translation, [(0, 0), (0, 1)]), invalid="nan")
    return SE3.from_rotation(g) if isinstance(g, SO3) else g


def as_trajectory(data: Any) -> Trajectory:
    """Return a trajectory, or a series of group values, as a trajectory on NumPy."""
    poses = as_poses(data)
    source = data.poses if isinstance(data, Trajectory) else data
    if source.ndim > 1:
        raise ValueError(f"a series has one batch axis, not the shape {source.shape}")
    times = data.times_ns if getattr(data, "has_times", False) else None
    kept = poses if isinstance(source, SE2 | SE3 | Sim3) else poses.rotation
    unit, names = (getattr(data, key, None) for key in ("length_unit", "names"))
    return Trajectory(kept, times_ns=times, length_unit=unit, names=names)


def as_gyro(data: Any) -> Gyro:
    if not len(data.rates):
        raise ValueError("there is nothing to draw: the gyro has no samples")
    return Gyro(clock.as_nanoseconds(data.times_ns), floats(data.rates))


def is_gyro(data: Any) -> bool:
    return hasattr(data, "rates")


def trajectories(data: Any) -> dict[str, Trajectory]:
    return {name: as_trajectory(value) for name, value in named(data).items()}


def paths_or_points(data: Any) -> dict[str, Trajectory]:
    """Like `trajectories`, but also take `Positions`, whose rotations then mean nothing."""
    given = named(data)
    points = {name: x for name, x in given.items() if isinstance(x, Positions)}
    if len({x.origin for x in points.values()} - {None}) > 1:
        raise ValueError(
            f"{' and '.join(points)} count east, north and up from different places: "
            "read them with the same origin="
        )
    return trajectories(given | {name: x.as_trajectory() for name, x in points.items()})


def on_one_axis(paths: Mapping[str, Trajectory]) -> dict[str, Trajectory]:
    """If any has no times, drop those of all, so that they go by their sample numbers."""
    if all(path.has_times for path in paths.values()):
        return dict(paths)
    return {
        name: Trajectory(x.poses, length_unit=x.length_unit, names=x.names)
        for name, x in paths.items()
    }


def with_positions(paths: dict[str, Trajectory]) -> dict[str, Trajectory]:
    for name, path in paths.items():
        if not path.has_positions:
            cause = "has no positions: draw it with ch.plot.sphere or ch.plot.angles"
            raise ValueError(f"{name or 'the trajectory'} {cause}")
    return paths


def times_of(trajectory: Trajectory) -> Array:
    return trajectory.times_ns if trajectory.has_times else None


def breaks_of(trajectory: Trajectory) -> Array:
    """Return the indices of the samples that a gap follows."""
    if not trajectory.has_times:
        return np.zeros(0, int)
    return np.searchsorted(trajectory.times_ns, trajectory.gaps()[:, 0], side="right") - 1


def broken(values: Array, breaks: Array) -> Array:
    """Put a row of NaN into each gap, so that no line is drawn across it."""
    return np.insert(values, breaks + 1, np.nan, axis=0) if len(breaks) else values
