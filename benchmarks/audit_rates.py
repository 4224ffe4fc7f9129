"""How often the audit names a planted fault, and how often it cries wolf, on simulated motions.

SciPy makes the motions and plants the faults. Which faults a motion can decide is fixed below by
its geometry, and not by what the audit says.
"""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

import chasles as ch
from chasles.io import Gyro

from .timing import print_table

TURNING = ["quaternion-order", "rotation-inverted", "euler-sequence", "angle-unit"]
FAULTS = [*TURNING, "pose-inverted", "mirrored", "length-scale", "time-offset"]
GYRO_FAULTS = ["rotation-inverted", "gyro-unit", "gyro-bias", "time-offset", "mirrored"]
# About one axis, an inverse is the same turn seen from the other side, and so is a mirror image.
ONE_AXIS = ["angle-unit", "length-scale", "time-offset"]
# The largest yaw and tilt in radians, the path's extent along each axis, and the decidable faults.
MOTIONS = {
    "handheld": (1.0, 0.6, [1, 1, 1], FAULTS),
    "drone": (4.0, 0.25, [5, 5, 1], FAULTS),
    "vehicle": (4.0, 0.1, [50, 50, 2], FAULTS),
    "flat path": (2.0, 0.5, [5, 5, 0], FAULTS),
    "straight line": (1.0, 0.6, [5, 0, 0], FAULTS),
    "single axis": (3.0, 0, [2, 2, 2], [*ONE_AXIS, "pose-inverted"]),
    "flat path, single axis": (3.0, 0, [5, 5, 0], [*ONE_AXIS, "pose-inverted"]),
    "standing still": (0, 0, [0, 0, 0], []),
    # Without positions, a swapped order is an inverse in other frames.
    "no positions": (2.0, 0.6, None, ["euler-sequence", "angle-unit", "time-offset"]),
    "gyro": (2.0, 0.6, None, GYRO_FAULTS),
    "gyro, single axis": (3.0, 0, None, ["gyro-unit", "gyro-bias", "time-offset"]),
}
SWAPS = Rotation.create_group("O")


class Samples(NamedTuple):
    seconds: np.ndarray
    rotations: Rotation
    positions: np.ndarray | None

    @classmethod
    def of(cls, trajectory):
        positions = trajectory.positions if trajectory.has_positions else None
        return cls(trajectory.seconds, trajectory.rotations.to_scipy(), positions)

    def trajectory(self):
        poses = ch.SO3.from_scipy(self.rotations)
        if self.positions is not None:
            poses = ch.SE3.from_parts(poses, self.positions)
        return ch.Trajectory(poses, seconds=self.seconds)


def plant(fault, samples, rng):
    seconds, r, p = samples
    match fault:
        case "quaternion-order":
            r = Rotation.from_quat(np.roll(r.as_quat(), rng.choice([-1, 1]), -1))
        case "rotation-inverted":
            r = r.inv()
        case "pose-inverted":
            r, p = r.inv(), -r.inv().apply(p)
        case "mirrored":
            mirror = np.diag(np.roll([-1.0, 1, 1], rng.integers(3)))
            r, p = Rotation.from_matrix(mirror @ r.as_matrix() @ mirror), p @ mirror
        case "euler-sequence":
            r = Rotation.from_euler(str(rng.choice(["XYZ", "zyx"])), r.as_euler("ZYX"))
        case "angle-unit":
            r = Rotation.from_euler("ZYX", r.as_euler("ZYX"), degrees=True)
        case "length-scale":
            p = p * rng.choice([1000, 100, 0.001, 1 / 0.0254, 0.4, 2.5])
        case "time-offset":
            seconds = seconds + rng.choice([-1, 1]) * rng.choice([0.15, 0.4, 2, 5000])
    return Samples(seconds, r, p)


def waves(rng, pace):
    """Return a smooth function of time with three parts, each within about ±1."""
    frequencies, phases = pace * rng.uniform(0.1, 1, (5, 3)), rng.uniform(0, 7, (5, 3))
    return lambda t: np.sin(t[:, None, None] * frequencies + phases).sum(1) / 3


def motion(name, rng):
    yaw, tilt, extent, _ = MOTIONS[name]
    pace = rng.uniform(0.7, 2)
    angles, path, origin = waves(rng, pace), waves(rng, pace), rng.normal(0, 3, 3)

    def at(t):
        rotations = Rotation.from_euler("ZYX", angles(t) * [yaw, tilt, tilt])
        return Samples(t, rotations, None if extent is None else origin + path(t) * extent)

    return at


def with_rest(at, start, length):
    """Let the motion come to a halt for a while."""

    def resting(t):
        halted = (np.logaddexp(0, 4 * (t - start)) - np.logaddexp(0, 4 * (t - start - length))) / 4
        return at(t - halted)._replace(seconds=t)

    return resting


def noisy(samples, rng, angle, distance, heavy_tails=False):
    """Add white noise, and as much drift. Heavy tails are those of Student's t with ν = 2."""

    def noise(size):
        white, steps = rng.normal(0, size, (2, len(samples.seconds), 3))
        if heavy_tails:
            white /= np.sqrt(rng.exponential(size=(len(white), 1)))
        return rng.uniform(0.1, 1) * white + steps.cumsum(0) / len(steps) ** 0.5

    positions = None if samples.positions is None else samples.positions + noise(distance)
    return Samples(
        samples.seconds, Rotation.from_rotvec(noise(angle)) * samples.rotations, positions
    )


def in_other_frames(samples, rng):
    seconds, r, p = samples
    if rng.random() < 0.5 and p is not None:
        p = p + r.apply(rng.normal(0, 0.1, 3))
    if (mount := rng.random()) < 0.2:
        r = r * Rotation.random(rng=rng)
    elif mount < 0.45:
        r = r * SWAPS[rng.integers(len(SWAPS))] * Rotation.from_rotvec(rng.normal(0, 0.05, 3))
    if rng.random() < 0.6:
        world = Rotation.random(rng=rng)
        r, p = world * r, p if p is None else world.apply(p) + rng.normal(0, 3, 3)
    return Samples(seconds, r, p)


def draw_faults(rng, choices):
    """Return none, one or two, in the order in which they would happen."""
    faults = rng.choice(choices, rng.choice(3, p=[0.25, 0.5, 0.25]), replace=False).tolist()
    # A rotation is stored in one form, and is inverted in one way.
    for rivals in (
        {"quaternion-order", "euler-sequence", "angle-unit"},
        {"rotation-inverted", "pose-inverted"},
    ):
        if len(faults) == 2 and set(faults) <= rivals:
            faults.pop()
    order = ["length-scale", "mirrored", "pose-inverted", "rotation-inverted"]
    return sorted(faults, key=lambda fault: order.index(fault) if fault in order else len(order))


def case(seed):
    """Return the motion's name, the planted faults, and the arguments for the audit."""
    rng = np.random.default_rng(seed)
    name = list(MOTIONS)[seed % len(MOTIONS)]
    at, extent = motion(name, rng), MOTIONS[name][2]
    duration, level = rng.uniform(15, 60), 10 ** rng.uniform(-1.5, 0)
    rest, heavy_tails = rng.uniform(1, 4) * duration * (rng.random() < 0.25), rng.random() < 0.25
    at, duration = with_rest(at, rng.uniform(0, duration), rest), duration + rest
    times = np.arange(0, duration, 1 / rng.choice([10, 20, 30, 100]))
    if name.startswith("gyro"):
        faults = draw_faults(rng, GYRO_FAULTS)
        estimate = noisy(at(times), rng, np.radians(0.2) * level, 0, heavy_tails)
        for fault in {"rotation-inverted", "time-offset"} & set(faults):
            estimate = plant(fault, estimate, np.random.default_rng(seed))
        return name, faults, (estimate.trajectory(), None, gyro(at, duration, faults, rng))
    faults = draw_faults(rng, FAULTS if extent else [*TURNING, "time-offset"])
    distance = 0.02 * max(*(extent or [0]), 0.1) * level
    estimate = noisy(at(times), rng, np.radians(1) * level, distance, heavy_tails)
    estimate = in_other_frames(estimate, rng)
    for fault in faults:
        estimate = plant(fault, estimate, rng)
    truth = at(np.arange(rng.uniform(-1, 1), duration, 1 / rng.choice([20, 100])))
    reference = noisy(truth, rng, np.radians(0.1) * level, distance / 10)
    return name, faults, (estimate.trajectory(), reference.trajectory())


def gyro(at, duration, faults, rng):
    times = np.arange(0, duration, 0.005)
    rates = (at(times - 5e-5).rotations.inv() * at(times + 5e-5).rotations).as_rotvec() / 1e-4
    rates += rng.normal(0, 0.01, rates.shape)
    if "gyro-bias" in faults:
        rates += Rotation.random(rng=rng).apply([rng.uniform(0.02, 0.1), 0, 0])
    if "mirrored" in faults:
        rates = rates[:, [1, 0, 2]]
    return Gyro(
        np.rint(times * 1e9).astype(np.int64), np.degrees(rates) if "gyro-unit" in faults else rates
    )


def score(seed):
    name, faults, arguments = case(seed)
    try:
        report = ch.audit(*arguments)
    except ValueError:
        # Clocks that do not overlap, and no motion to match them by.
        report = None
    findings = report.findings if report else []
    decidable = [fault for fault in faults if fault in MOTIONS[name][3]]
    named = [fault for fault in decidable if fault in {finding.code for finding in findings}]
    misnamed = [x for x in findings if x.severity == "error" and not is_right(x, faults)]
    repaired = [x for x in findings if x.sure and x.code in decidable]
    counts = {"decidable": len(decidable), "named": len(named), "repaired": len(repaired)}
    harmed = bool(report) and is_harmed(*arguments[:2], report.repaired())
    return name, Counter(cases=1, **counts, wrong=int(bool(misnamed)), harmed=int(harmed))


def is_harmed(estimate, reference, repaired):
    """Tell whether the repair has raised the error of the rotations or the positions by 5%."""

    def errors(trajectory):
        (t, r, p), (times, rotations, path) = Samples.of(trajectory), Samples.of(reference)
        seen = np.flatnonzero((t >= times[0]) & (t <= times[-1]))[:: 1 + len(t) // 2000]
        if len(seen) < 8:
            return np.inf
        turns = Slerp(times, rotations)(t[seen]) * r[seen].inv()
        angle = np.sqrt(np.mean((turns * turns.mean().inv()).magnitude() ** 2))
        if p is None:
            return angle
        a, b = np.transpose([np.interp(t[seen], times, x) for x in path.T]), p[seen]
        distance = Rotation.align_vectors(a - a.mean(0), b - b.mean(0))[1]
        return np.array([angle, distance / len(seen) ** 0.5])

    return reference is not None and bool(np.any(errors(repaired) > 1.05 * errors(estimate)))


def is_right(finding, faults):
    if finding.code != "ambiguous":
        return finding.code in faults
    codes = finding.evidence.get("codes")
    return lists(codes, faults) if codes else bool(faults)


def lists(explanations, faults):
    return any(set(codes.split(" and ")) <= set(faults) for codes in explanations)


def rates(seeds):
    totals = {name: Counter() for name in MOTIONS}
    for name, counts in map(score, seeds):
        totals[name] += counts
    return {**totals, "all": sum(totals.values(), Counter())}


def main(cases=1000, first=0):
    totals = rates(range(first, first + cases))
    columns = ["cases", "decidable", "named", "repaired", "wrong", "harmed"]
    print_table(
        [
            "Motion",
            "Cases",
            "Decidable faults",
            "Named",
            "Repaired",
            "Wrong errors",
            "Harmful repairs",
        ],
        [[name, *(str(counts[x]) for x in columns)] for name, counts in totals.items()],
    )
    total = totals["all"]
    print(f"Named: {total['named'] / total['decidable']:.1%}. Wrong: {total['wrong'] / cases:.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    main(**vars(parser.parse_args()))
