"""`ch.calibrate` beside OpenCV on real rigs, and how often its intervals hold the truth."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import chasles as ch
from chasles import SE3, SO3

from .audit_rates import motion, noisy
from .timing import duration, print_table, race

RIGS = {
    "arm": ("camera", "hand"),
    "primesense": ("camera", "vicon"),
    "falcon": ("odometry", "vicon"),
}
METHODS = ("TSAI", "PARK", "HORAUD", "ANDREFF", "DANIILIDIS")
# OpenCV's work grows with the square of the number of poses.
OPENCV_POSES = 200
# One split, or one planted case, would rank the methods by chance.
TRIALS = 6


def read_rig(data, name):
    options = {"format": "tum", "repeated": "first", "sort": True}
    with warnings.catch_warnings(action="ignore"):
        return [
            ch.read(Path(data, "calibration", f"{name}_{x}.csv"), **options) for x in RIGS[name]
        ]


def paired(estimate, reference, offset):
    theirs = reference.at(estimate.seconds + offset, "decoupled", outside="nan")
    seen = np.isfinite(theirs.angle())
    return estimate.poses[seen], theirs[seen]


def opencv(ours, theirs, method):
    """Return the body frame. OpenCV has no clock, so it gets pairs at our offset."""
    import cv2

    rows = np.linspace(0, len(ours) - 1, OPENCV_POSES).astype(int)
    parts = [
        list(x)
        for g in (theirs[rows], ours[rows].inv())
        for x in (g.rotation.as_matrix(), g.translation)
    ]
    r, t = cv2.calibrateHandEye(*parts, method=getattr(cv2, f"CALIB_HAND_EYE_{method}"))
    return SE3.from_parts(SO3.nearest(r), t.ravel()).inv()


def position_error(ours, theirs, body):
    """Give every method the world frame that suits its body frame best."""
    a, b = (ours @ body).translation, theirs.translation
    a, b = a - a.mean(0), b - b.mean(0)
    return np.sqrt(np.mean(np.sum((SO3.nearest(b.T @ a).apply(a) - b) ** 2, -1)))


def least_position_error(ours, theirs):
    """Return the error that no lever can beat on these pairs."""

    def error(lever):
        return position_error(ours, theirs, SE3.from_translation(lever))

    return minimize(error, np.zeros(3)).fun


def halves(estimate):
    """Split into one unbroken half and the rest, at several places."""
    rows = np.arange(len(estimate))
    for first in rows[: len(rows) // 2 : len(rows) // (2 * TRIALS) + 1]:
        is_inside = (rows >= first) & (rows < first + len(rows) // 2)
        yield estimate[rows[is_inside]], estimate[rows[~is_inside]]


def replanted(estimate, reference, cal):
    """Move the rig's own errors to other moments of its motion, so that `cal` is the truth."""
    theirs = reference.at(estimate.seconds + cal.time_offset, "decoupled", outside="nan")
    seen = np.isfinite(theirs.angle())
    ours, exact = estimate.poses[seen], cal.world.inv() @ theirs[seen] @ cal.body.inv()
    turns, moves = ours.rotation @ exact.rotation.inv(), ours.translation - exact.translation
    # There and back, so that drift has no jump.
    loop = np.r_[np.arange(len(ours)), np.arange(len(ours))[::-1]]
    for trial in range(1, TRIALS + 1):
        rows = np.roll(loop, len(loop) * trial // (TRIALS + 1))[: len(ours)]
        poses = SE3.from_parts(turns[rows] @ exact.rotation, exact.translation + moves[rows])
        yield ch.Trajectory(poses, times_ns=estimate.times_ns[seen])


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def apart(bodies):
    """Return the root mean square distance, in mm, and angle, in degrees, within these pairs."""
    levers = [np.linalg.norm(a.translation - b.translation) for a, b in bodies]
    return 1000 * rms(levers), rms([a.angle_to(b, degrees=True) for a, b in bodies])


def rig_rows(name, estimate, reference):
    cal, splits = ch.calibrate(estimate, reference), list(halves(estimate))

    def pairs(part):
        return paired(part, reference, cal.time_offset)

    solvers = {"chasles": lambda part: ch.calibrate(part, reference).body}
    solvers |= {x.title(): lambda part, x=x: opencv(*pairs(part), x) for x in METHODS}
    for method, solve in solvers.items():
        whole, bodies = solve(estimate), [(solve(a), solve(b)) for a, b in splits]
        unseen = [
            position_error(*pairs(part), body)
            for parts, found in zip(splits, bodies, strict=True)
            for part, body in zip(parts, found[::-1], strict=True)
        ]
        figures = (
            1000 * position_error(*pairs(estimate), whole),
            1000 * rms(unseen),
            1000 * np.linalg.norm(whole.translation),
            *apart(bodies),
            *apart([(solve(x), cal.body) for x in replanted(estimate, reference, cal)]),
        )
        yield [name, method, *(f"{x:.2f}" for x in figures)]
    sigmas = np.array([ch.calibrate(x, reference).sigma.body for parts in splits for x in parts])
    lever, turn = 1000 * 6**0.5 * rms(sigmas[:, 3:]), np.degrees(6**0.5 * rms(sigmas[:, :3]))
    yield [name, "Foreseen by sigma", "", "", "", f"{lever:.2f}", f"{turn:.2f}", "", ""]
    yield [
        name,
        "Least possible",
        f"{1000 * least_position_error(*pairs(estimate)):.2f}",
        *[""] * 6,
    ]


def rigs(data):
    rows = [row for name in RIGS for row in rig_rows(name, *read_rig(data, name))]
    print("### Real rigs\n")
    header = ["Position rmse, mm", "On the other half, mm", "Lever, mm"]
    header += ["Between halves, mm", "Between halves, °", "From the truth, mm", "From the truth, °"]
    print_table(["Rig", "Method", *header], rows)


def simulated(seed, duration=None):
    """Return a drifting estimate, a reference, and the true world, body, offset and scale."""
    rng = np.random.default_rng(seed)
    at = motion(["handheld", "drone", "vehicle"][seed % 3], rng)
    duration, level = duration or rng.uniform(20, 60), 10 ** rng.uniform(-1, 0)
    world, body = SE3.random(rng=rng), SE3.from_parts(SO3.random(rng=rng), rng.normal(0, 0.1, 3))
    offset, scale = rng.uniform(-2, 2), rng.uniform(0.5, 2)
    truth = at(np.arange(0, duration, 1 / 30))
    poses = world.inv() @ truth.trajectory().poses @ body.inv()
    clean = truth._replace(
        seconds=truth.seconds - offset,
        rotations=poses.rotation.to_scipy(),
        positions=poses.translation / scale,
    )
    estimate = noisy(clean, rng, np.radians(1) * level, 0.03 * level)
    reference = noisy(
        at(np.arange(-0.5, duration, 0.01)), rng, np.radians(0.05) * level, 1e-3 * level
    )
    return estimate.trajectory(), reference.trajectory(), (world, body, offset, scale)


def coverage(seeds):
    """Return how often each kind of number is within 1.96 standard deviations of the truth."""
    held = {}
    for seed in seeds:
        estimate, reference, (world, body, offset, scale) = simulated(seed)
        cal = ch.calibrate(estimate, reference, scale=True)
        misses = {"time offset": (cal.time_offset - offset) / cal.sigma.time_offset}
        misses["scale"] = (cal.scale - scale) / cal.sigma.scale
        for name, true in [("world", world), ("body", body)]:
            found, sigma = getattr(cal, name), getattr(cal.sigma, name)
            misses[f"{name} turn"] = found.rotation.minus(true.rotation, frame="space") / sigma[:3]
            misses[f"{name} translation"] = (found.translation - true.translation) / sigma[3:]
        for name, miss in misses.items():
            held.setdefault(name, []).append(np.mean(abs(miss) < 1.96))
    return {name: np.mean(x) for name, x in held.items()}


def main(data="../shared/data", cases=300, first=0):
    if Path(data, "calibration").exists():
        rigs(data)
    shares = coverage(range(first, first + cases))
    print(f"### 95% intervals that hold the truth, in {cases} cases with drift\n")
    print_table(list(shares), [[f"{x:.1%}" for x in shares.values()]])
    estimate, reference, _ = simulated(0, duration=60)
    seconds = race({"": lambda: ch.calibrate(estimate, reference, scale=True)})[""]
    print(f"A minute of data, at 30 Hz against 100 Hz, takes {duration(seconds)}.\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", default="../shared/data", help="the folder that holds calibration/"
    )
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    main(**vars(parser.parse_args()))
