"""Write the sample files of the manual's how-to pages into the folder `sample`.

    python examples/simulate.py slam

Every file is simulated, so the right answers are known. They are the constants below.
"""

import argparse
from pathlib import Path

import numpy as np

import chasles as ch
from chasles import SE3, SO3

# The clock of the faulty file is this late, in seconds.
FAULTY_DELAY = 0.25
# The camera's pose in the hand, the board's in the arm's base, and the camera's delay in seconds.
CAMERA_MOUNT = SE3.from_parts(SO3.about_z(90, degrees=True), [0.06, -0.02, 0.04])
BOARD = SE3.from_parts(SO3.about_z(30, degrees=True), [0.6, 0.1, 0])
CAMERA_DELAY = 0.08
# The walker faces north. The segments' axes are x forward, y up and z to the right.
STANDING = SO3.from_axes(y=[0, 0, 1], xy=[0, 1, 0])
STRIDE_SECONDS = 1.2


def flight(t):
    position = np.stack([4 * np.sin(0.3 * t), 3 * np.sin(0.5 * t), 2 + np.sin(0.8 * t)], -1)
    angles = np.stack([1.2 * np.sin(0.4 * t), 0.3 * np.sin(1.1 * t), 0.4 * np.sin(0.7 * t)], -1)
    return SE3.from_parts(SO3.from_euler(angles, "zyx", axes="intrinsic"), position)


def noise(count, radians, metres):
    """Return twists (count, 6) of white noise, the same on each call."""
    return np.random.default_rng(0).normal(0, [radians] * 3 + [metres] * 3, (count, 6))


def write(path, poses, seconds):
    ch.Trajectory(poses, seconds=seconds, length_unit="m").write(path, force=True)


def slam(folder):
    """A flight's ground truth at 100 Hz, and an estimate at 20 Hz that drifts."""
    t = np.arange(3000) / 100
    truth = flight(t - 15)
    write(folder / "groundtruth.tum", truth, t)
    estimate = SE3.exp(noise(600, 0.0008, 0.006).cumsum(0)) @ truth[::5]
    # Like any SLAM system, it takes its first pose as the origin of its world.
    write(folder / "slam.tum", estimate[0].inv() @ estimate, t[::5])


def mistake(folder):
    """A flight, and an estimate with a late clock and wxyz quaternions where TUM means xyzw."""
    t = np.arange(3000) / 100
    write(folder / "truth.tum", flight(t), t)
    t = t[::5]
    estimate = flight(t).plus(noise(len(t), 0.003, 0.01), frame="body")
    misread = SE3.from_parts(SO3.from_xyzw(estimate.rotation.as_wxyz()), estimate.translation)
    write(folder / "faulty.tum", misread, t + FAULTY_DELAY)


def camera(folder):
    """An arm's hand in its base at 100 Hz, and a camera on it in a board's frame at 25 Hz."""
    t = np.arange(3000) / 100
    swing = np.sin(np.outer(t, [0.5, 0.7, 0.4, 0.9, 1.1, 1.3])) * [0.4, 0.2, 0.2, 0.3, 0.7, 0.4]
    hand = ch.Chain.example_arm().forward(swing + np.array([0, 0.4, 0, 1.3, 0, 1.1]))
    write(folder / "hand.tum", hand, t)
    seen = (BOARD.inv() @ hand @ CAMERA_MOUNT)[::4]
    seen = seen.plus(noise(len(seen), 0.003, 0.002), frame="body")
    write(folder / "camera.tum", seen, t[::4] + CAMERA_DELAY)


def walking(t):
    """Return how far the walk has set in: 0 for three seconds, and 1 from the fifth on."""
    x = np.clip((t - 3) / 2, 0, 1)
    return x**3 * (10 - 15 * x + 6 * x * x)


def knee_angles(t):
    """Return extension, adduction and internal rotation in degrees. A heel strikes at t = 6."""
    phase = 2 * np.pi * t / STRIDE_SECONDS
    stance, swing = np.exp(4 * (np.cos(phase - 0.9) - 1)), np.exp(2.5 * (np.cos(phase - 4.5) - 1))
    angles = np.stack([-17 * stance - 60 * swing, 4 * swing, 6 * np.sin(phase)], -1)
    # No two strides are quite alike.
    return angles * (walking(t) * (1 + 0.08 * np.sin(1.3 * t)))[:, None]


def leg(t):
    """Return the poses of the middles of the thigh and of the shank."""
    hip = np.outer(0.4 * np.logaddexp(0, 3 * (t - 5)), [0, 1, 0])
    swing = SO3.about_z(0.4 * walking(t) * np.cos(2 * np.pi * t / STRIDE_SECONDS))
    knee = SO3.from_euler(knee_angles(t), "zxy", axes="intrinsic", degrees=True)
    down = SE3.from_translation([0, -0.2, 0])
    thigh = SE3.from_parts(STANDING @ swing, hip) @ down
    return thigh, thigh @ down @ SE3.from_rotation(knee) @ down


def walk(folder):
    """The raw readings at 100 Hz of two IMUs, strapped askew to a thigh and a shank."""
    t, h = np.arange(1600) / 100, 0.005
    units = {"gyro": "rad/s", "accel": "m/s^2", "mag": "uT"}
    columns = [f"{sensor} {axis} ({unit})" for sensor, unit in units.items() for axis in "xyz"]
    straps = SE3.from_rotation(SO3.exp([[0.3, 1, -0.2], [2, -0.5, 0.4]]))
    rng = np.random.default_rng(0)
    for i, name in enumerate(["thigh", "shank"]):
        # A reading describes the 10 ms before its time.
        start, middle, end = (leg(t - k * h)[i] @ straps[i] for k in (2, 1, 0))
        gyro = end.rotation.minus(start.rotation, frame="body") / (2 * h)
        acceleration = (start.translation - 2 * middle.translation + end.translation) / h**2
        to_sensor = middle.rotation.inv()
        accel = to_sensor.apply(acceleration + np.array([0, 0, 9.81]))
        readings = np.hstack([gyro + rng.normal(0, 0.01, 3), accel, to_sensor.apply([0, 18, -42])])
        readings += rng.normal(0, np.repeat([0.001, 0.03, 0.4], 3), readings.shape)
        header = ",".join(["time (s)", *columns])
        np.savetxt(
            folder / f"{name}.csv", np.c_[t, readings], "%.5f", ",", header=header, comments=""
        )


def arm(folder):
    """A URDF file of an arm with six joints and limits, which reaches 0.9 m from its shoulder."""
    joints = [
        ("waist", "0 0 1", 0, 3.0),
        ("shoulder", "0 1 0", 0.3, 2.0),
        ("elbow", "0 1 0", 0.4, 2.6),
        ("forearm", "0 0 1", 0.2, 3.0),
        ("wrist", "0 1 0", 0.2, 2.0),
        ("flange", "0 0 1", 0.1, 3.0),
    ]
    links = ["base", "turret", "upper_arm", "lower_arm", "wrist_mount", "hand", "tool"]
    lines = [f'  <link name="{link}"/>' for link in links]
    for i, (name, axis, height, limit) in enumerate(joints):
        lines += [
            f'  <joint name="{name}" type="revolute">',
            f'    <parent link="{links[i]}"/> <child link="{links[i + 1]}"/>',
            f'    <origin xyz="0 0 {height}"/> <axis xyz="{axis}"/>',
            f'    <limit lower="{-limit}" upper="{limit}" effort="100" velocity="2"/>',
            "  </joint>",
        ]
    (folder / "arm.urdf").write_text("\n".join(['<robot name="arm">', *lines, "</robot>\n"]))


SAMPLES = {sample.__name__: sample for sample in (slam, camera, mistake, walk, arm)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sample", choices=SAMPLES)
    parser.add_argument("--folder", type=Path, default=Path("sample"), help="another folder")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    SAMPLES[options.sample](options.folder)
