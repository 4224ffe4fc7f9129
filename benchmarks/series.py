"""Functions of whole series and sets, ranked by their speed-up over the fastest peer."""

import sys
from functools import partial
from itertools import cycle

import jax
import numpy as np
import quaternion
import roma
import torch
from evo.core import geometry
from pytransform3d import batch_rotations, transform_manager
from scipy.signal import savgol_filter
from scipy.spatial.transform import Rotation, RotationSpline, Slerp

import chasles as ch
from chasles import SE3, SO3
from chasles.groups.group import Group

from .timing import duration, print_table, race

jax.config.update("jax_enable_x64", True)
EULER = {"sequence": "zyx", "axes": "intrinsic"}
BODY = {"frame": "body", "order": "rotation-first"}
WINDOW = 21


def on_any_back_end(count):
    """Return functions of arrays and group values, each with its arguments and its peers."""
    rng = np.random.default_rng(count)
    t, steps = np.arange(count) / 200, SE3.exp(0.02 * rng.normal(size=(count, 6)))
    g = ch.cumulative_product(steps)
    r, source = ch.cumulative_product(steps.rotation), rng.normal(size=(count, 3))
    target, weights = g[-1].apply(source) + 0.01 * g.translation, rng.uniform(size=count)
    clouds, moved = (x.reshape(count // 10, 10, 3) for x in (source, target))
    few, large = SO3.random(10, rng), source.reshape(10, -1, 3)
    matrices, wxyz, turns, in_scipy = few.as_matrix(), r.as_wxyz(), r.log(), r.to_scipy()
    spread = np.broadcast_to(0.01 * np.eye(6), (count // 10, 6, 6)).copy()
    estimates = [ch.Gaussian(x[: count // 10], spread, **BODY) for x in (g, g @ steps)]
    cube, group = ch.symmetry.octahedral(), Rotation.create_group("O")
    curve, queries = ch.Spline(t[:100], r[:100]), rng.uniform(0, t[99], count)

    def in_roma(function, *arrays):
        return partial(function, *map(torch.from_numpy, arrays))

    return {
        "SO3.align": (
            SO3.align,
            (source, target, weights),
            {
                "SciPy": partial(Rotation.align_vectors, target, source, weights),
                "RoMa": in_roma(roma.rigid_vectors_registration, source, target, weights),
            },
        ),
        "SO3.align_with_errors": (
            SO3.align_with_errors,
            (source, target, weights),
            {"SciPy": partial(Rotation.align_vectors, target, source, weights, True)},
        ),
        "SE3.align": (
            SE3.align,
            (source, target),
            {"RoMa": in_roma(roma.rigid_points_registration, source, target)},
        ),
        "SE3.align, sets of 10": (
            SE3.align,
            (clouds, moved),
            {"RoMa": in_roma(roma.rigid_points_registration, clouds, moved)},
        ),
        "SE3.align_scaled": (
            SE3.align_scaled,
            (source, target),
            {
                "evo": partial(geometry.umeyama_alignment, source.T, target.T, True),
                "RoMa": in_roma(
                    partial(roma.rigid_points_registration, compute_scaling=True), source, target
                ),
            },
        ),
        "SO3.apply, ten clouds": (
            lambda r, x: r[:, None].apply(x),
            (few, large),
            {"NumPy": lambda: large @ matrices.mT},
        ),
        "cumulative_product": (
            ch.cumulative_product,
            (r,),
            {"numpy-quaternion": partial(np.multiply.accumulate, quaternion.as_quat_array(wxyz))},
        ),
        "align_signs": (
            ch.align_signs,
            (r,),
            {
                "numpy-quaternion": partial(quaternion.unflip_rotors, wxyz, 0),
                "pytransform3d": partial(batch_rotations.smooth_quaternion_trajectory, wxyz),
            },
        ),
        "unwrap_euler": (
            partial(ch.unwrap_euler, **EULER),
            (r,),
            {"SciPy": lambda: np.unwrap(in_scipy.as_euler("ZYX"), axis=0)},
        ),
        f"velocity, window of {WINDOW}": (
            lambda r: ch.velocity(t, r, frame="body", window=WINDOW),
            (r,),
            {"SciPy": lambda: savgol_filter(in_scipy.as_rotvec(), WINDOW, 2, deriv=1, axis=0)},
        ),
        "Spline, building it": (
            partial(ch.Spline, t),
            (r,),
            {"SciPy": partial(RotationSpline, t, in_scipy)},
        ),
        **{
            f"Spline.{name}, 100 keys": (
                partial(getattr(ch.Spline, name), frame="body"),
                (curve, queries),
                {"SciPy": partial(RotationSpline(t[:100], in_scipy[:100]), queries, order)},
            )
            for order, name in enumerate(["velocity", "acceleration"], 1)
        },
        f"Spline.fit, window of {WINDOW}": (lambda g: ch.Spline.fit(t, g, WINDOW), (g,), {}),
        "mean, sets of 10": (lambda g: ch.mean(g, axis=1), (g.reshape(-1, 10),), {}),
        "median": (ch.median, (SO3.exp(0.1 * turns),), {}),
        "fuse": (lambda *x: ch.fuse(x), estimates, {}),
        "Gaussian.sigma_points": (ch.Gaussian.sigma_points, estimates[:1], {}),
        "losses.geodesic, symmetry of a cube": (
            partial(ch.losses.geodesic, symmetry=cube),
            (r, steps.rotation),
            {"SciPy": lambda: in_scipy.reduce(right=group).magnitude()},
        ),
    }


def on_numpy(count):
    """Return functions without arguments, each with its peers."""
    rng = np.random.default_rng(count)
    t, g = (
        np.arange(count) / 200,
        ch.cumulative_product(SE3.exp(0.02 * rng.normal(size=(count, 6)))),
    )
    path, queries = ch.Trajectory(g, seconds=t), np.sort(rng.uniform(0, t[-1], count))
    r, positions = g.rotation.to_scipy(), g.translation
    frames, manager = ch.FrameGraph(), transform_manager.TransformManager(check=False)
    frames.add("map", "base", path)
    for parent, child in [("base", "arm"), ("arm", "camera"), ("base", "lidar")]:
        frames.add(parent, child, g[-1])
        manager.add_transform(child, parent, g[-1].as_matrix())
    x, items = ch.Gaussian(g[0], 0.01 * np.eye(6), **BODY), list(g[: count // 100 + 2].rotation)
    in_scipy = [item.to_scipy() for item in items]
    clouds, one = cycle([positions[:n] for n in range(count // 2, count)][:999]), r[0]

    def along_a_line(link=g[-1]):
        line = ch.FrameGraph()
        for i in range(count // 100 + 1):
            line.add(str(i), str(i + 1), link)
        return line.pose("0", str(count // 100 + 1))

    def by_scipy():
        return Slerp(t, r)(queries), [np.interp(queries, t, p) for p in positions.T]

    return {
        "SO3.apply, a new size each call": (
            lambda: items[0].apply(next(clouds)),
            {"SciPy": lambda: one.apply(next(clouds))},
        ),
        "SO3.random": (partial(SO3.random, count, rng), {"SciPy": partial(Rotation.random, count)}),
        "SO3.stack, a hundredth as many": (
            partial(SO3.stack, items),
            {"SciPy": partial(Rotation.concatenate, in_scipy)},
        ),
        "Gaussian.sample": (partial(x.sample, count, rng), {}),
        "Trajectory.at": (lambda: ch.Trajectory(g, seconds=t).at(queries), {"SciPy": by_scipy}),
        "Trajectory.gaps, 1% lost": (path[rng.random(count) > 0.01].gaps, {}),
        "Trajectory.resample": (partial(path.resample, 190), {"SciPy": by_scipy}),
        "Trajectory.change_axes": (partial(path.change_axes, world=("ned", "enu")), {}),
        "Trajectory.velocity": (partial(path.velocity, frame="body"), {}),
        "compare": (partial(ch.compare, path, path.shifted(0.001)), {}),
        "FrameGraph, a line of a hundredth as many": (along_a_line, {}),
        "FrameGraph.pose, moving": (partial(frames.pose, "map", "camera", queries), {}),
        "FrameGraph.pose, fixed": (
            partial(frames.pose, "lidar", "camera"),
            {"pytransform3d": partial(manager.get_transform, "camera", "lidar")},
        ),
    }


def as_tensors(arguments):
    """A group value is moved as a whole, as one rebuilt from its leaf is normalised at each use."""

    def moved(x):
        return x.to(torch.float64) if isinstance(x, Group) else torch.from_numpy(x.copy())

    return jax.tree.map(moved, arguments, is_leaf=lambda x: isinstance(x, Group))


def each_back_end(function, arguments):
    in_torch = as_tensors(arguments)
    jitted, in_jax = jax.jit(function), jax.device_put(arguments)
    return {
        "NumPy": partial(function, *arguments),
        "PyTorch": partial(function, *in_torch),
        "jax.jit": lambda: jax.block_until_ready(jitted(*in_jax)),
    }


def main(*counts):
    for count in counts or (100, 300_000):
        cases = {k: (each_back_end(f, x), p) for k, (f, x, p) in on_any_back_end(count).items()}
        cases |= {name: ({"NumPy": f}, peers) for name, (f, peers) in on_numpy(count).items()}
        rows, columns = [], ["NumPy", "PyTorch", "jax.jit"]
        for name, (ours, peers) in cases.items():
            times = race(ours | {f"by {peer}": f for peer, f in peers.items()}, seconds=0.01)
            best = min(peers, key=lambda peer: times[f"by {peer}"], default=None)
            ratio = best and times[f"by {best}"] / times["NumPy"]
            versus = [f"{duration(times[f'by {best}'])}, {best}", f"{ratio:.1f}×"] if best else "––"
            rows.append((ratio or np.inf, [name, *map(duration, map(times.get, columns)), *versus]))
        print(f"### {count:,} samples\n")
        print_table(["", *columns, "fastest peer", "speed-up"], [row for _, row in sorted(rows)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
