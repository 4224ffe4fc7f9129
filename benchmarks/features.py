"""Sensors, estimation, distributions, skeletons, formats and commands, through every interface.

Most have no peer, so each is timed small and large. A gap shows as an interface that is far behind
the others, or as a time for each item that does not fall with the size.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import chasles as ch
from chasles import SE3, SO3, Sim3

from .files import run
from .learning import SMPL
from .series import BODY, EULER, as_tensors, each_back_end
from .survey import with_gradient
from .timing import duration, print_table, race

RATE = 200


def motion(count, rng, noise=0.0):
    """A hand-held path at 200 Hz, with the readings of an IMU on it."""
    t = np.arange(count) / RATE
    waves = np.sin(t[:, None] * rng.uniform(0.5, 3, 6) + rng.uniform(0, 6, 6))
    poses = SE3.from_parts(SO3.exp(waves[:, :3]), 0.3 * waves[:, 3:])
    path = ch.Trajectory(poses, seconds=t, length_unit="m")
    back, moving = poses.rotation.inv(), np.gradient(poses.translation, t, axis=0)
    accel = back.apply(np.gradient(moving, t, axis=0) + np.array([0, 0, 9.81]))
    readings = path.velocity(frame="body")[:, :3], accel, back.apply([0, 18, -42])
    return path, [x + 0.01 * rng.normal(size=x.shape) for x in readings]


def disturbed(path, rng):
    poses = path.poses.plus(0.002 * rng.normal(size=(len(path), 6)), frame="body")
    return ch.Trajectory(poses, times_ns=path.times_ns, length_unit="m")


def on_any_back_end(count, rng):
    """Return functions of arrays and group values, each with its arguments."""
    r, f, sigma = (
        SO3.random(count, rng),
        3 * rng.normal(size=(count, 3, 3)),
        rng.uniform(0.1, 1, count),
    )
    s, points = Sim3.random(count, rng), rng.normal(size=(count, 3))
    near, arm = SO3.exp(0.3 * points), ch.Chain.example_arm()
    q = rng.uniform(-1, 1, (count, 6))
    t = np.arange(count) / RATE
    sweep = np.array([0, 0.3, 0, 1.2, 0, 0.8]) + 0.2 * np.sin(np.outer(t, [1, 2, 3, 2, 1, 2]))
    _, (gyro, accel, _) = motion(count, rng)
    turns, bones = SO3.random((count // 24, 24), rng), rng.normal(size=(24, 3))
    fisher, heat = ch.MatrixFisher, ch.IsotropicGaussian
    return {
        "Sim3.exp": (Sim3.exp, s.log()),
        "Sim3.log": (Sim3.log, s),
        "Sim3.compose": (Sim3.compose, s, s.inv()),
        "Sim3.align": (Sim3.align, points, s[0].apply(points)),
        "MatrixFisher.log_prob": (lambda f, r: fisher(f).log_prob(r), f, r),
        "MatrixFisher.log_prob, one f": (lambda f, r: fisher(f).log_prob(r), f[0], r),
        "MatrixFisher.score": (lambda f, r: fisher(f).score(r, frame="body"), f, r),
        "MatrixFisher.entropy": (lambda f: fisher(f).entropy(), f),
        "MatrixFisher.mode": (lambda f: fisher(f).mode, f),
        "MatrixFisher.fit": (lambda r: fisher.fit(r).f, near),
        "MatrixFisher.sample": (lambda f: fisher(f).sample((), 0), f),
        "IsotropicGaussian.log_prob": (lambda m, s, r: heat(m, s).log_prob(r), r, sigma, r @ near),
        "IsotropicGaussian.score": (
            lambda m, s, r: heat(m, s).score(r, frame="body"),
            *(r, sigma, r @ near),
        ),
        "IsotropicGaussian.entropy": (lambda m, s: heat(m, s).entropy(), r, sigma),
        "IsotropicGaussian.fit": (lambda r: heat.fit(r).sigma, near),
        "IsotropicGaussian.sample": (lambda m, s: heat(m, s).sample((), 0), r, sigma),
        "world_poses, an item a joint": (
            lambda r, b: ch.kinematics.world_poses(r, SMPL, bones=b),
            *(turns, bones),
        ),
        "Chain.forward, origins": (lambda q, o: arm.forward(q, origins=o), q, arm.origins),
        "Chain.inverse": (lambda g: arm.inverse(g).q, arm.forward(q)),
        "Chain.inverse, posture": (
            lambda p, q: arm.inverse(p, posture=q).q,
            *(arm.forward(q).translation, 0.9 * q),
        ),
        "Chain.follow": (lambda g: arm.follow(g, start=sweep[0]).q, arm.forward(sweep)),
        "imu.preintegrate": (
            lambda w, a: (
                ch.imu.preintegrate(
                    t, w, a, keyframes=t[::20], gyro_noise=1e-4, accel_noise=2e-3
                ).covariance
            ),
            *(gyro, accel),
        ),
    }


def ring(count, rng):
    """Return the pose graph of a helix, with a closure from every tenth pose to the last lap."""
    truth, nodes = SE3.exp(np.outer(np.arange(count), [0, 0, 0.2, 1, 0, 0.01])), np.arange(count)
    edges = np.r_[np.c_[nodes[:-1], nodes[1:]], np.c_[nodes[:-31], nodes[31:]][::10]]
    exact = truth[edges[:, 0]].inv() @ truth[edges[:, 1]]
    measured = exact.plus(0.01 * rng.normal(size=(len(edges), 6)), frame="body")
    return ch.PoseGraph(edges, measured, 1e4 * np.eye(6), order="rotation-first")


def on_recordings(count, rng):
    """Return the functions that work on NumPy alone."""
    (path, readings), (other, _) = motion(count, rng), motion(count, rng)
    t, mount = path.seconds, SE3.random(rng=rng)
    run_ = disturbed(path, rng)
    uncertain = ch.Trajectory(ch.Gaussian(run_.poses, 4e-6 * np.eye(6), **BODY), seconds=t)
    names = [*"abcd"]
    seen = path.poses[:, None].apply(0.1 * rng.normal(size=(4, 3)))
    markers = ch.Markers(names, seen + 1e-4 * rng.normal(size=seen.shape), seconds=t)
    joint, pairs = ch.joint_angles(path, other, **EULER), ch.compare(run_, path)
    graph, frame = ring(count // 10, rng), path.to_pandas()
    solved = graph.optimize()

    def track_live():
        tracker = ch.imu.Tracker()
        for i in range(0, count, 100):
            tracker.update(*(x[i : i + 100] for x in (t, *readings)))

    return {
        "imu.orientation": partial(ch.imu.orientation, t, *readings),
        "imu.orientation, causal": partial(ch.imu.orientation, t, *readings, causal=True),
        "imu.orientation, uncertainty": lambda: ch.imu.orientation(t, *readings).uncertainty,
        "imu.Tracker, blocks of 100": track_live,
        "Markers.track": partial(markers.track, names),
        "Markers.residuals": partial(markers.residuals, names),
        "joint_angles": partial(ch.joint_angles, path, other, **EULER),
        "cycles": partial(joint.cycles, t[::200]),
        "Trajectory.lowpass": partial(run_.lowpass, 6),
        "Trajectory.acceleration": partial(path.acceleration, frame="body"),
        "Trajectory.uncertain_velocity": partial(uncertain.uncertain_velocity, frame="body"),
        "Trajectory.screw_axes": path.screw_axes,
        "Trajectory @ pose": lambda: path @ mount,
        "Trajectory @ pose, with covariances": lambda: uncertain @ mount,
        "Trajectory @ Trajectory": lambda: path.inv() @ other,
        "Trajectory.to_pandas": path.to_pandas,
        "Trajectory.to_polars": path.to_polars,
        "read, a data frame": partial(ch.read, frame),
        "compare, yaw and interpolation": partial(
            ch.compare, run_.shifted(0.001), path, align="yaw", interpolate=True
        ),
        "relative_errors, by distance": partial(pairs.relative_errors, distance=0.5),
        "kitti_drift": partial(pairs.kitti_drift, [0.2, 0.4]),
        "nees": lambda: ch.compare(uncertain, path).nees,
        "calibrate": partial(ch.calibrate, (run_ @ mount).shifted(0.02), path),
        "audit, against a reference": partial(ch.audit, run_ @ mount, path),
        "PoseGraph.optimize, a tenth as many": graph.optimize,
        "PoseGraph.optimize, graduated, a fortieth": partial(
            ring(count // 40, rng).optimize, loss="graduated"
        ),
        "GraphSolution.uncertainty": lambda: graph.optimize(solved.poses).uncertainty(),
        "SO3.grid": partial(SO3.grid, count),
    }


def on_files(count, rng, folder):
    """Write a file of each kind. Return their readers and writers, and the commands."""
    path, readings = motion(count, rng)
    t, run_, graph = path.seconds, disturbed(path, rng), ring(count // 10, rng)
    path.write(folder / "truth.tum")
    run_.write(folder / "run.tum")
    path.to_pandas().to_parquet(folder / "poses.parquet")
    units = {"gyro": "rad/s", "accel": "m/s^2", "mag": "uT"}
    names = ",".join(["time (s)", *(f"{k}_{a} ({u})" for k, u in units.items() for a in "xyz")])
    np.savetxt(folder / "imu.csv", np.c_[t, *readings], "%.6f", ",", header=names, comments="")
    gps = np.c_[t, [48, 11, 500] + path.positions * [1e-5, 1e-5, 1]]
    names = "time (s),latitude,longitude,altitude"
    np.savetxt(folder / "gps.csv", gps, "%.9f", ",", header=names, comments="")
    header = (
        "PathFileType\t4\t(X/Y/Z)\ta.trc\nDataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\n"
        f"{RATE}\t{RATE}\t{count}\t3\tmm\nFrame#\tTime\tA\t\t\tB\t\t\tC\t\t\n"
        "\t\tX1\tY1\tZ1\tX2\tY2\tZ2\tX3\tY3\tZ3\n"
    )
    rows = np.c_[np.arange(count) + 1, t, 1e3 * path.poses[:, None].apply(np.eye(3)).reshape(-1, 9)]
    np.savetxt(folder / "a.trc", rows, ["%d", *["%.5f"] * 10], "\t", header=header, comments="")
    cameras, calls = ch.Trajectory(path.poses), {}
    for label, name, write in [
        ("COLMAP text", "images.txt", partial(cameras.write, format="colmap")),
        ("COLMAP binary", "images.bin", partial(cameras.write, format="colmap")),
        ("nerfstudio", "transforms.json", partial(cameras.write, format="nerfstudio")),
        ("a gzipped TUM file", "a.tum.gz", path.write),
        ("g2o, a tenth as many", "a.g2o", partial(graph.write, poses=graph.optimize().poses)),
    ]:
        calls[f"writing {label}"] = partial(write, folder / name, force=True)
        calls[f"reading {label}"] = partial(
            ch.read_g2o if "g2o" in name else ch.read, folder / name
        )
        write(folder / name, force=True)
    calls |= {
        "reading Parquet": partial(ch.read, folder / "poses.parquet"),
        "read_imu": partial(ch.read_imu, folder / "imu.csv"),
        "read_positions, GPS": partial(ch.read_positions, folder / "gps.csv", origin="first"),
        "read_markers, TRC": partial(ch.read_markers, folder / "a.trc"),
    }
    commands = [
        "info truth.tum",
        "orient imu.csv out.csv --force",
        "calibrate run.tum truth.tum",
        "audit run.tum --reference truth.tum",
        "optimize a.g2o out.g2o --force",
        "transform run.tum out.tum --offset 1 --force",
        "compare run.tum a.tum.gz truth.tum --table csv",
        "compare run.tum truth.tum --page out.html --force",
        "plot run.tum truth.tum --output out.html --force",
    ]
    return calls, {x: [folder / w if "." in w else w for w in x.split()] for x in commands}


def first_call(function):
    start = time.perf_counter()
    function()
    return duration(time.perf_counter() - start)


def arrays(sizes, wanted):
    columns = ["NumPy", "PyTorch", "jax.jit", "PyTorch gradient"]
    for count in sizes:
        rows, cases = [], on_any_back_end(count, np.random.default_rng(1))
        for name, (function, *arguments) in cases.items():
            if wanted in name:
                calls = each_back_end(function, arguments)
                first = first_call(calls["NumPy"])
                times = race(calls | with_gradient(function, as_tensors(arguments)), seconds=0.005)
                rows.append([name, first, *(duration(times.get(column)) for column in columns)])
        print(f"### Arrays of {count:,} items\n")
        print_table(["", "first call", *columns], rows)


def by_size(title, sizes, cases, wanted):
    rows = []
    for name in filter(lambda name: wanted in name, cases[0]):
        first = first_call(cases[0][name])
        times = [race({name: case[name]}, seconds=0.005)[name] for case in cases]
        rows.append([name, first, *map(duration, times), f"{times[-1] / sizes[-1] * 1e9:,.0f} ns"])
    print(f"### {title}\n")
    print_table(["", "first call", *(f"{n:,}" for n in sizes), "each"], rows)


def recordings(sizes, wanted):
    cases = [on_recordings(count, np.random.default_rng(2)) for count in sizes]
    by_size("Recordings, by their samples", sizes, cases, wanted)


def files(sizes, wanted):
    with tempfile.TemporaryDirectory() as name:
        folders = [Path(name, str(count)) for count in sizes]
        made = [
            folder.mkdir() or on_files(count, np.random.default_rng(3), folder)
            for count, folder in zip(sizes, folders, strict=True)
        ]
        by_size("Formats, by their rows", sizes, [calls for calls, _ in made], wanted)
        rows = []
        for line in filter(lambda line: wanted in line, made[0][1]):
            small, large = (commands[line] for _, commands in made)
            times = [run(name, "chasles", *x)[0] for x in (small, small, large, large)]
            rows.append([f"`{line}`", *map(duration, (times[0], times[1], times[3]))])
    print("### Whole commands, by their files' rows\n")
    print_table(["", "first run", *(f"{n:,}" for n in sizes)], rows)


def main():
    parts = {
        "arrays": (arrays, [96, 48_000]),
        "recordings": (recordings, [2000, 200_000]),
        "files": (files, [2000, 200_000]),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=parts)
    parser.add_argument("--only", default="", help="the rows whose names hold this text")
    options = parser.parse_args()
    for name, (part, sizes) in parts.items():
        if options.part in (None, name):
            part(sizes, options.only)


if __name__ == "__main__":
    main()
