"""Preintegration beside GTSAM and PyPose, and how the sensors' tools scale to an hour at 1 kHz."""

import time
import tracemalloc

import gtsam
import numpy as np
import pypose
import torch

import chasles as ch

from .timing import compare, print_table

GYRO_NOISE, ACCEL_NOISE, RATE = 1e-3, 1e-2, 200


def preintegration(windows, steps):
    rng, count = np.random.default_rng(0), windows * steps
    t, (gyro, accel) = np.arange(count + 1) / RATE, rng.normal(size=(2, count + 1, 3))
    accel += [0, 0, 9.81]
    settings = gtsam.PreintegrationParams.MakeSharedU(9.81)
    settings.setGyroscopeCovariance(np.eye(3) * GYRO_NOISE**2)
    settings.setAccelerometerCovariance(np.eye(3) * ACCEL_NOISE**2)
    split = [x[:-1].reshape(windows, steps, 3) for x in (gyro, accel)]
    tensors = [torch.full((windows, steps, 1), 1 / RATE).double(), *map(torch.tensor, split)]
    module = pypose.module.IMUPreintegrator(gravity=0.0, reset=True).double()

    def by_gtsam():
        for rates, forces in zip(*split, strict=True):
            increments = gtsam.PreintegratedImuMeasurements(settings)
            for w, a in zip(rates, forces, strict=True):
                increments.integrateMeasurement(a, w, 1 / RATE)

    options = {"gyro_noise": GYRO_NOISE, "accel_noise": ACCEL_NOISE, "method": "hold"}
    keyframes = t[::steps] if windows > 1 else None
    return {
        "chasles": lambda: ch.imu.preintegrate(t, gyro, accel, keyframes=keyframes, **options),
        "GTSAM": by_gtsam,
        "PyPose": lambda: module(*tensors),
    }


def tracker(count=20_000):
    t, (gyro, accel) = np.arange(count) / RATE, np.random.default_rng(0).normal(size=(2, count, 3))
    gyro, accel, rows = gyro / 100, accel / 10 + [0, 0, 9.81], []
    for size in (1, 20):
        parts = range(count) if size == 1 else [slice(i, i + size) for i in range(0, count, size)]
        for _ in range(2):  # The first run compiles.
            live, start = ch.imu.Tracker(), time.perf_counter()
            for i in parts:
                live.update(t[i], gyro[i], accel[i])
        rows.append([str(size), f"{(time.perf_counter() - start) / len(parts) * 1e6:.0f} µs"])
    print(f"### A Tracker at {RATE} Hz\n")
    print_table(["Samples in a call", "Mean time of a call"], rows)


def long_recordings(count):
    rng, t = np.random.default_rng(0), np.arange(count) / 1000
    turns = ch.SO3.about_x(np.sin(t))
    gyro, accel = np.outer(np.cos(t), [1, 0, 0]), turns.inv().apply([0, 0, 9.81])
    mag, path = turns.inv().apply([0, 18, -42]), ch.Trajectory(turns, seconds=t)
    markers = ch.Markers([*"abcd"], turns[:, None].apply(rng.normal(size=(4, 3))), seconds=t)
    return {
        "orientation": lambda: ch.imu.orientation(t, gyro, accel, mag),
        "preintegrate": lambda: ch.imu.preintegrate(t, gyro, accel, keyframes=t[::100]),
        "track, 4 markers": lambda: markers.track([*"abcd"]),
        "lowpass": lambda: path.lowpass(6),
    }


def scaling(minutes=(6, 60)):
    rows = {}
    for count in [60_000 * x for x in minutes]:
        for name, function in long_recordings(count).items():
            tracemalloc.start()
            function()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            start = time.perf_counter()
            function()
            each = (time.perf_counter() - start) / count
            rows.setdefault(name, [name]).append(f"{each * 1e9:.0f} ns, {peak / count:.0f} B")
    print("### Time and peak memory for each sample, at 1 kHz\n")
    print_table(["", *(f"{x} minutes" for x in minutes)], rows.values())


def main():
    sizes = [(1, 200), (1000, 20), (100, 200), (5000, 20)]
    cases = {f"{n:,} × {steps} samples": preintegration(n, steps) for n, steps in sizes}
    compare("Preintegration, with covariances", cases, ["GTSAM", "PyPose"])
    tracker()
    scaling()


if __name__ == "__main__":
    main()
