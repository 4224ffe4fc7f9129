"""Simulated IMUs, whose true motion is known."""

from typing import NamedTuple

import numpy as np

from chasles import SO3

FIELD, UP = np.array([0.0, 18, -42]), np.array([0, 0, 9.81])
BIAS = np.array([0.01, -0.02, 0.015])


class Simulated(NamedTuple):
    seconds: np.ndarray
    gyro: np.ndarray
    accel: np.ndarray
    mag: np.ndarray
    truth: SO3

    @property
    def samples(self):
        return self[:4]

    def rows(self, index):
        return Simulated(*(x[index] for x in self))

    def errors(self, estimate):
        """Return each sample's total error and that of inclination, in degrees."""
        error = estimate @ self.truth.inv()
        tilt = np.arccos(error.as_matrix()[:, 2, 2].clip(-1, 1))
        return np.degrees(error.angle()), np.degrees(tilt)


def sensed(t, attitude, position=lambda t: np.zeros((len(t), 3)), field=FIELD, seed=0):
    """Sample functions of time. Each reading is a mean over the step before it, with noise."""
    rng, dt = np.random.default_rng(seed), np.diff(t, prepend=2 * t[0] - t[1])
    middle, h = t - dt / 2, 1e-3
    # The rate, rather than the step's turn, which would hold the correction for coning already.
    gyro = sum(
        (attitude(x + h).minus(attitude(x - h), frame="body")) / (4 * h)
        for x in (middle - dt * 0.2887, middle + dt * 0.2887)
    )
    force = (position(middle + h) - 2 * position(middle) + position(middle - h)) / h**2 + UP
    back = attitude(middle).inv()
    noise = rng.normal(size=(3, len(t), 3)) / np.sqrt(dt)[:, None]
    readings = gyro + BIAS, back.apply(force), back.apply(field)
    sizes = 1e-4, 3e-3, 0.04
    return Simulated(
        t, *(x + n * s for x, n, s in zip(readings, noise, sizes, strict=True)), attitude(t)
    )


def onset(t, start=3.0):
    x = np.clip((t - start) / 2, 0, 1)
    return (x**3 * (10 - 15 * x + 6 * x * x))[:, None]


def waving(t):
    swing = np.sin(np.outer(t, [0.7, 1.9, 2.6])) * [2.0, 0.9, 0.8] * onset(t)
    return SO3.from_euler(swing + np.array([1, 0.3, -0.5]), "zyx", axes="intrinsic")


def reaching(t):
    return np.sin(np.outer(t, [3.1, 2.3, 4.0])) * 0.2 * onset(t)


def by_hand(rate=100, duration=40, **more):
    """At rest for three seconds, and then waved about."""
    return sensed(np.arange(rate * duration) / rate, waving, reaching, **more)


def write_log(path, log):
    units = {"gyro": "rad/s", "accel": "m/s^2", "mag": "uT"}
    names = [f"{sensor} {axis} ({unit})" for sensor, unit in units.items() for axis in "xyz"]
    header = ",".join(["time (s)", *names])
    np.savetxt(path, np.column_stack(log.samples), "%.9f", ",", header=header, comments="")
