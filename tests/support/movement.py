"""A generated walk and golf swing, as the files that the manual's examples name."""

from functools import cache

import numpy as np

from chasles import SE3, SO3
from examples.simulate import walk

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
    walk(folder)
    (folder / "club.trc").write_text(_swing())
