"""`ch.calibrate` beside OpenCV on real rigs, and how often its intervals hold the truth."""

import argparse
import warnings
from pathlib import Path

import numpy as np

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


def rigs(data):
    rows = []
    for name in RIGS:
        estimate, reference = read_rig(data, name)
        cal, middle = ch.calibrate(estimate, reference), len(estimate) // 2
        parts = [estimate, estimate[:middle], estimate[middle:]]
        pairs = [paired(x, reference, cal.time_offset) for x in parts]
        bodies = {"chasles": [ch.calibrate(x, reference).body for x in parts]}
        bodies |= {method.title(): [opencv(*x, method) for x in pairs] for method in METHODS}
        for method, (whole, first, second) in bodies.items():
            figures = (
                1000 * position_error(*pairs[0], whole),
                1000 * np.linalg.norm(whole.translation),
                1000 * np.linalg.norm(first.translation - second.translation),
                first.angle_to(second, degrees=True),
            )
            rows.append([name, method, *(f"{x:.2f}" for x in figures)])
    print("### Real rigs\n")
    header = ["Position rmse, mm", "Lever, mm", "Between halves, mm", "Between halves, °"]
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
