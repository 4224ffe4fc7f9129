"""A motion with a noisy estimate of it, and ways to read a figure."""

import numpy as np

import chasles as ch
from chasles import SE3, SO3
from chasles.io import Gyro

EPOCH = 1_305_031_098
LATE = 3.5
ZYX = {"sequence": "zyx", "axes": "intrinsic"}


def motion(t):
    return SE3.exp(np.sin(np.outer(t, [0.7, 1.1, 1.5, 0.5, 0.9, 1.3])) * [0.5, 0.4, 0.6, 1, 1, 1])


def truth():
    t = np.arange(1500) / 50
    return ch.Trajectory(motion(t), seconds=EPOCH + t, length_unit="m")


def estimate():
    """It starts late, and its positions are in a slightly other world than its rotations."""
    t = LATE + np.arange(500) / 20
    noise = np.random.default_rng(0).normal(0, 0.005, (500, 6))
    poses = motion(t) @ SE3.exp(noise)
    poses = SE3.from_parts(poses.rotation, SO3.about_x(0.5, degrees=True).apply(poses.translation))
    return ch.Trajectory(SE3.random(rng=1) @ poses, seconds=EPOCH + t, length_unit="m")


def gyro():
    t = np.arange(-100, 3000) / 100
    rates = motion(t + 1e-5).rotation.minus(motion(t - 1e-5).rotation, frame="body") / 2e-5
    return Gyro(EPOCH * 10**9 + np.arange(-100, 3000) * 10**7, rates)


def scaled(path, factor):
    poses = SE3.from_parts(path.rotations, factor * path.positions)
    return ch.Trajectory(poses, times_ns=path.times_ns, length_unit="m")


def by_title(figures):
    return {figure.layout.title.text: figure for figure in figures}


def columns(figure, name):
    """Return the horizontal places (N,) and the values (N, panels) of one series over time."""
    traces = [trace for trace in figure.data if trace.name.split(" (")[0] == name]
    return traces[0].x, np.column_stack([trace.y for trace in traces])
