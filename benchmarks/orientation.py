"""Orientation from an IMU beside VQF: errors on BROAD and on other sensors, and time per sample.

The argument is a folder with broad/ and imu/. Further folders of BROAD's trials may follow, as the
.mat files of github.com/dlaidig/broad (Laidig, Caruso, Cereatti and Seel, Data 6(7), 2021).
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import scipy.io
import scipy.ndimage
import scipy.optimize
import vqf

import chasles as ch
from chasles import SO3

from .timing import print_table, race

# The noise figures were fitted to ten. The model of hard iron was also chosen on 26 and 27.
TUNED = {"01", "04", "07", "10", "14", "18", "25", "26", "27", "28", "31", "34"}
MODES = {"Whole recording": False, "Causal": True}


def load(path):
    """Return (seconds, gyro, accel, mag), the truth, and where the errors count."""
    if path.suffix == ".npz":
        stored, keys = np.load(path), "gyro accel mag truth_wxyz rate moving"
    else:
        stored = scipy.io.loadmat(path, squeeze_me=True)
        keys = "imu_gyr imu_acc imu_mag opt_quat sampling_rate movement"
    *readings, truth, rate, moving = (np.array(stored[k], float, order="C") for k in keys.split())
    counts = (moving > 0) & np.isfinite(truth).all(axis=1)
    return (np.arange(len(truth)) / rate, *readings), SO3.from_wxyz(truth[counts]), counts


def by_vqf(seconds, gyro, accel, mag, causal):
    step = (seconds[-1] - seconds[0]) / (len(seconds) - 1)
    if causal:
        result = vqf.VQF(step).updateBatch(gyro, accel, mag)
    else:
        result = vqf.offlineVQF(gyro, accel, mag, step)
    return result["quat6D" if mag is None else "quat9D"]


def errors(estimate, truth):
    """Return the RMS of the total error and of the inclination's, in degrees."""
    error = estimate @ truth.inv()
    tilt = np.arccos(error.as_matrix()[:, 2, 2].clip(-1, 1))
    return np.degrees([np.sqrt(np.mean(x**2)) for x in (error.angle(), tilt)])


def parts_of_error(estimate, truth, gyro, rate):
    """Split the error of inclination into what the reference sets, and what a filter could mend.

    The first is a constant lag, a constant mounting and lean of the cameras' axes, and all that is
    faster than about 1 Hz, where every filter follows the gyro. Return the lag in milliseconds, and
    the RMS in degrees of the lag's part, of all these, and of the rest.
    """
    up = [x.inv().apply([0, 0, 1]) for x in (estimate, truth)]
    error, lean = truth.apply(np.cross(*up))[:, :2], np.broadcast_to(np.eye(2), (len(gyro), 2, 2))
    causes = np.dstack([truth.apply(-gyro)[:, :2], truth.as_matrix()[:, :2], lean])
    sizes = np.linalg.lstsq(causes.reshape(-1, 6), error.ravel())[0]
    rest = scipy.ndimage.gaussian_filter1d(error - causes @ sizes, 0.15 * rate, axis=0)
    parts = causes[..., 0] * sizes[0], error - rest, rest
    return [sizes[0] * 1000, *(np.degrees(np.sqrt(2 * np.mean(x**2))) for x in parts)]


def trial(path):
    """Return, for each mode, our two errors, VQF's, and the share within our 95% region.

    Then come our `parts_of_error`, and the last of VQF's.
    """
    samples, truth, counts = load(path)
    rows = []
    for causal in MODES.values():
        ours, theirs = ch.imu.orientation(*samples, causal=causal), by_vqf(*samples, causal)
        spread = ours.uncertainty[counts]
        covered = np.mean(spread.mahalanobis(truth) ** 2 < 7.815)
        estimates = [spread.mean, SO3.from_wxyz(theirs[counts])]
        own, other = (
            parts_of_error(x, truth, samples[1][counts], 1 / samples[0][1]) for x in estimates
        )
        rows.append([*(e for x in estimates for e in errors(x, truth)), covered, *own, other[-1]])
    return rows


def pair(values):
    return "{:.2f}°, {:.2f}°".format(*values)


def broad(paths):
    results = {path.stem: trial(path) for path in paths}
    rows = [[name, *(pair(x[i : i + 2]) for x in r for i in (0, 2))] for name, r in results.items()]
    print("### BROAD, by trial: total, inclination\n")
    print_table(["", "chasles", "VQF", "chasles, causal", "VQF, causal"], rows)
    rows = []
    for label, wanted in {"tuned on": [True], "others": [False], "in all": [True, False]}.items():
        if chosen := [r for name, r in results.items() if (name[:2] in TUNED) in wanted]:
            for mode, x in zip(MODES, np.mean(chosen, axis=0), strict=True):
                shares = "{:.2f}, {:.2f}".format(*x[:2] / x[2:4])
                name = f"{mode}, {len(chosen)} {label}"
                rows.append([name, pair(x[:2]), pair(x[2:4]), shares, f"{x[4]:.0%}"])
    print("### BROAD, means: total, inclination\n")
    print_table(["", "chasles", "VQF", "Share of VQF's", "Within the 95% region"], rows)
    whole = {name: x[0] for name, x in results.items()}
    whole["Mean"] = np.mean([*whole.values()], axis=0)
    rows = [
        [name, f"{x[5]:.1f} ms", *(f"{e:.3f}°" for e in (x[1], *x[6:]))]
        for name, x in whole.items()
    ]
    print("### BROAD, parts of the whole recording's inclination\n")
    print_table(["", "Lag", "In all", "By the lag", "Floor", "The rest", "VQF's rest"], rows)


def clipping(paths):
    """Cut the readings off as a smaller range would, in the trials that go beyond it."""
    trials, rows = [load(path) for path in paths], []
    ranges = [(f"{x} g", 2, x * 9.80665) for x in (4, 2)]
    for name, i, limit in ranges + [(f"{x}°/s", 1, np.radians(x)) for x in (1000, 500, 250)]:
        found = []
        for samples, truth, counts in trials:
            if np.abs(samples[i]).max() > limit:
                cut = *samples[:i], samples[i].clip(-limit, limit), *samples[i + 1 :]
                for causal in MODES.values():
                    ours = ch.imu.orientation(*cut, causal=causal).uncertainty[counts]
                    theirs = SO3.from_wxyz(by_vqf(*cut, causal)[counts])
                    covered = np.mean(ours.mahalanobis(truth) ** 2 < 7.815)
                    found.append([errors(ours.mean, truth)[1], errors(theirs, truth)[1], covered])
        if found:
            means = np.reshape(found, (-1, 2, 3)).mean(axis=0)
            cells = [y for x in means for y in (f"{x[0]:.2f}°, {x[2]:.0%}", f"{x[1]:.2f}°")]
            rows.append([name, str(len(found) // 2), *cells])
    print("### BROAD, clipped: inclination, and the share within the 95% region\n")
    print_table(["Range", "Trials", "chasles", "VQF", "chasles, causal", "VQF, causal"], rows)


def other_sensors(folder):
    """Yield (name, log, reference). Only EuRoC's is a truth; the others are the sensor's own."""
    xsens, mtw = folder / "xsens_50hz_quaternion.txt", folder / "xsens_mtw_100hz_matrix.txt"
    truth = ch.read(folder / "euroc_v1_02_groundtruth_40hz.csv")
    yield "EuRoC, a drone", ch.read_imu(folder / "euroc_v1_02_imu0.csv"), truth
    yield "Xsens, 50 Hz", ch.read_imu(xsens), ch.read(xsens)
    yield "Xsens MTw, 100 Hz", ch.read_imu(mtw), ch.read(mtw)
    own = ch.read(folder / "ximu_quaternion.csv", rotation="wxyz", inverted=True, rate=128)
    yield "x-IMU", ch.read_imu(folder / "ximu_inertial.csv", rate=256), own
    own = ch.read(folder / "ximu3_quaternion.csv")
    yield "x-IMU3", ch.read_imu(folder / "ximu3_inertial.csv"), own
    own = ch.read(folder / "ngimu_quaternion.csv", inverted=True)
    yield "NGIMU", ch.read_imu(folder / "ngimu_sensors.csv"), own


def departure_from_gyro(seconds, gyro, reference):
    """Return the RMS tilt in degrees between a reference and the best fit of a gyro with a bias."""

    def path(x):
        turns = ch.integrate(
            seconds, np.roll(gyro, -1, axis=0) - x[3:], frame="body", method="hold"
        )
        return SO3.exp(x[:3]) @ reference[0] @ turns

    def gaps(x):
        return (path(x).inv().apply([0, 0, 1]) - reference.inv().apply([0, 0, 1])).ravel()

    return errors(path(scipy.optimize.least_squares(gaps, np.zeros(6)).x), reference)[1]


def others(folder):
    rows = []
    for name, log, reference in other_sensors(folder):
        truth = reference.at_ns(log.times_ns, outside="nan")
        truth = getattr(truth, "rotation", truth)
        counts = np.isfinite(truth.angle()) & (log.seconds > log.seconds[0] + 1)
        row = [name]
        for causal in MODES.values():
            theirs = SO3.from_wxyz(by_vqf(log.seconds, *log[1:], causal))
            for estimate in (ch.imu.orientation(log, causal=causal).rotations, theirs):
                row.append(f"{errors(estimate[counts], truth[counts])[1]:.2f}°")
        departure = departure_from_gyro(log.seconds[counts], log.gyro[counts], truth[counts])
        rows.append([*row, f"{departure:.2f}°"])
    print("### Other sensors: inclination, after the first second\n")
    print_table(["", "chasles", "VQF", "chasles, causal", "VQF, causal", "Gyro alone"], rows)


def speed(paths):
    trials, rows = [load(path)[0] for path in paths], []
    count = sum(len(x[0]) for x in trials)
    for mode, causal in MODES.items():
        times = race(
            {
                "chasles": lambda c=causal: [
                    ch.imu.orientation(*x, causal=c).rotations for x in trials
                ],
                "VQF": lambda c=causal: [by_vqf(*x, c) for x in trials],
            }
        )
        each = [f"{seconds / count * 1e9:.0f} ns" for seconds in times.values()]
        rows.append([mode, *each, f"{times['chasles'] / times['VQF']:.2f}"])
    print("### Time per sample\n")
    print_table(["", "chasles", "VQF", "Share of VQF's"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("more", type=Path, nargs="*")
    given = parser.parse_args()
    found = [x for folder in (given.data / "broad", *given.more) for x in folder.glob("[0-9]*")]
    paths = sorted(
        {x.stem: x for x in found if x.suffix in (".npz", ".mat")}.values(), key=lambda x: x.stem
    )
    warnings.simplefilter("ignore")
    broad(paths)
    clipping(paths)
    others(given.data / "imu")
    speed(paths[:10])


if __name__ == "__main__":
    main()
