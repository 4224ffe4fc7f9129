"""A generated walk and golf swing, as the files that the manual's examples name."""

from functools import cache

import numpy as np

from chasles import SE3, SO3
from tests.support.imu import onset, sensed, write_log

STANDING = SO3.from_axes(y=[0, 0, 1], xy=[0, 1, 0])
FACE_ANGLE, SPEED = 3.0, 1800.0
CLUB = {
    "Grip": [0, -0.5, 0.8],
    "Shaft": [0, -0.25, 0.4],
    "Wand": [0.1, -0.25, 0.4],
    "Crown": [-0.05, 0.05, 0.05],
    "Heel": [0, 0, 0],
    "Toe": [0, 0.1, 0],
    "Top": [0, 0.05, 0.05],
}


def knee_angles(t):
    phase = 2 * np.pi * t[:, None]
    return onset(t) * np.radians([-30, 0, 0] + np.cos(phase + np.array([0, 1, 2])) * [30, 4, 6])


def _thigh(t):
    return STANDING @ SO3.about_z(0.4 * onset(t)[:, 0] * np.sin(2 * np.pi * t))


def _shank(t):
    return _thigh(t) @ SO3.from_euler(knee_angles(t), "zxy", axes="intrinsic")


def _hip(t):
    return np.outer(1.3 * np.logaddexp(0, 3 * (t - 5)) / 3, [0, 1, 0])


@cache
def _logs():
    t, (upper, lower) = np.arange(1200) / 100, SO3.exp([[0.3, 1, -0.2], [2, -0.5, 0.4]])

    def on_shank(t):
        return _hip(t) + _thigh(t).apply([0, -0.4, 0]) + _shank(t).apply([0, -0.2, 0])

    return {
        "thigh.csv": sensed(
            t, lambda t: _thigh(t) @ upper, lambda t: _hip(t) + _thigh(t).apply([0, -0.2, 0])
        ),
        "shank.csv": sensed(t, lambda t: _shank(t) @ lower, on_shank, seed=1),
    }


@cache
def _swing():
    """Still for 50 frames at 500 Hz, then once round, back to the ball in frame 350."""
    t = np.arange(380) / 500
    share = np.maximum(t - 0.1, 0) / 0.6
    arc = SE3.from_screw(
        [0, -0.8, -0.6], [0, -0.7, 1.1], 2 * np.pi * share ** (SPEED * 0.6 / 360), 0
    )
    poses = arc @ SE3.from_rotation(SO3.about_z(FACE_ANGLE, degrees=True))
    points = poses[:, None].apply([*CLUB.values()]) * 1000
    points += np.random.default_rng(0).normal(size=points.shape) * 0.2
    points[50:, 4:] = np.nan
    lines = [
        "PathFileType\t4\t(X/Y/Z)\tclub.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        "500\t500\t380\t7\tmm",
        "Frame#\tTime\t" + "\t\t\t".join(CLUB),
        "\t\t" + "\t".join(f"{axis}{i + 1}" for i in range(7) for axis in "XYZ"),
    ]
    rows = np.column_stack([np.arange(380) + 1, t, points.reshape(380, -1)])
    return "\n".join(lines + ["\t".join(f"{x:.7g}" for x in row) for row in rows])


def write_movements(folder):
    for name, log in _logs().items():
        write_log(folder / name, log)
    (folder / "club.trc").write_text(_swing())
