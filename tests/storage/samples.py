"""One value of each type that version 0.2.0 had, from generated data, and what it shows."""

import contextlib
import tempfile
from pathlib import Path

import jax
import numpy as np
import torch

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from chasles.kinematics import Joint, Mimic

TIMES_NS = 1_700_000_000_123_456_789 + 10**7 * np.arange(6)
TWISTS = np.sin(np.outer(np.arange(1, 7), [0.03, 0.05, 0.07, 0.02, 0.04, 0.09]) + np.arange(6))
COVARIANCE = 0.01 * (np.eye(6) + 0.3 * np.eye(6, k=1) + 0.3 * np.eye(6, k=-1))
BVH = """HIERARCHY
ROOT hip { OFFSET 0 0 0 CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
JOINT knee { OFFSET 0 -4 1 CHANNELS 3 Zrotation Xrotation Yrotation End Site { OFFSET 0 -3 0 } } }
MOTION
Frames: 2
Frame Time: 0.02
1 2 3 10 20 30 40 50 60
2 3 4 11 21 31 41 51 61
"""
CSV_FORMS = {
    "xyzw": {},
    "wxyz": {},
    "matrix": {},
    "rotvec": {},
    "euler-zyx-intrinsic": {"degrees": True},
}


def array_values(array):
    """The types that hold arrays of any library."""
    twists, covariance = array(TWISTS), array(COVARIANCE)
    poses, turns = SE3.exp(twists), SO3.exp(twists[:, :3])
    uncertain = ch.Gaussian(poses[:2], covariance, frame="space", order="translation-first")
    times = array(np.arange(6.0))
    return {
        "SO2": SO2.exp(twists[:, :1]),
        "SE2": SE2.exp(twists[:, :3]).reshape(2, 3),
        "SO3": turns[0],
        "SE3": poses,
        "no items": poses[:0],
        "Gaussian": uncertain,
        "Gaussian of SO3": ch.Gaussian(turns[0], covariance[:3, :3], frame="body"),
        "Spline": ch.Spline(times, poses, outside="hold"),
        "Spline with ends": ch.Spline(times, turns, end_velocities=(twists[0, :3], twists[1, :3])),
        "straight Spline": ch.Spline(times, poses, "decoupled", outside="extrapolate"),
    }


def poses_in_time():
    uncertain = ch.Gaussian(SE3.exp(TWISTS), COVARIANCE, frame="body", order="rotation-first")
    return ch.Trajectory(uncertain, times_ns=TIMES_NS)


def raised(function, *arguments):
    try:
        function(*arguments)
    except ValueError as error:
        return error
    raise AssertionError("there was no error")


def from_files():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rows = [f"{t},{x},{y},{z}" for t, (x, y, z) in zip(TIMES_NS, TWISTS[:, :3], strict=True)]
        header = "time (ns),gyro x (rad/s),gyro y (rad/s),gyro z (rad/s)"
        Path("gyro.csv").write_text("\n".join([header, *rows]))
        Path("clip.bvh").write_text(BVH)
        Path("poses.tum").write_text("1 0 0 1 0 0 0 1\n2 0 0 2 0 0.6 0 0.8\n")
        Path("bad.tum").write_text("1 0 0 1 0 0 0 1\n2 0 0 2 0 0 0 0\n")
        return {
            "Gyro": ch.read_gyro("gyro.csv"),
            "Clip": ch.read_bvh("clip.bvh"),
            "Recording": ch.io.read_recording("poses.tum"),
            "FileError": raised(ch.read, Path("bad.tum")),
        }


def numpy_values():
    values = array_values(np.asarray)
    poses, uncertain, moving = values["SE3"], values["Gaussian"], poses_in_time()
    knee = Joint("knee", "revolute", "thigh", "shin", origin=poses[0], axis=np.eye(3)[1])
    slide = Joint(
        "slide", "prismatic", "shin", "toe", axis=[1, 0, 0], mimic=Mimic("knee", 0.5, 0.1)
    )
    screw = Joint(
        "screw", "revolute", "toe", "tip", axis=[0, 0, 1], limits=(-1, 2), pitch=0.1, after=poses[1]
    )
    chain = ch.Chain([Joint("hip", "ball", "pelvis", "thigh"), knee, slide, screw])
    frames = ch.FrameGraph()
    frames.add("map", "base", moving)
    frames.add("base", "camera", poses[2])
    frames.add("base", "imu", values["SO3"])
    seconds = np.linspace(0, 9, 40)
    path = SE3.exp(np.sin(np.outer(seconds, [0.3, 0.5, 0.7, 0.2, 0.4, 0.9])))
    in_mm = SE3.from_parts(path.rotation, 1000 * path.translation)
    report = ch.audit(ch.Trajectory(in_mm, seconds=seconds), ch.Trajectory(path, seconds=seconds))
    noisy = ch.Trajectory(SE3.exp(TWISTS + 0.01 * np.eye(6)), times_ns=TIMES_NS)
    return values | from_files() | {
        "float32": SO3.exp(TWISTS[:, :3].astype(np.float32)),
        "Spline in nanoseconds": ch.Spline(TIMES_NS - TIMES_NS[0], poses, outside="hold"),
        "Trajectory": moving,
        "rotations without times": ch.Trajectory(poses.rotation),
        "FrameGraph": frames,
        "Comparison": ch.compare(noisy, moving, scale=True),
        "Errors": ch.compare(noisy, moving).errors,
        "Joint": knee,
        "Mimic": slide.mimic,
        "Chain": chain,
        "InverseResult": ch.Chain.example_arm().inverse([0.5, 0, 0.5]),
        "Report": report,
        "Finding": report.findings[0],
        "Screw": poses[0].as_screw(),
        "SigmaPoints": uncertain[0].sigma_points(),
        "UncertainVector": uncertain.apply([1.0, 2, 3]),
        "Cylindrical": ch.symmetry.cylindrical([0, 0, 1]),
        "InvalidItemError": raised(SO3.from_wxyz, [[1, 0, 0, 0], [0, 0, 0, 0]]),
        "wxyz": ch.wxyz,
        "xyzw": ch.xyzw,
    }  # fmt: skip


def torch_values():
    return array_values(lambda x: torch.tensor(x, dtype=torch.float32))


def jax_values():
    values = array_values(lambda x: jax.numpy.asarray(x, np.float32))
    return {name: values[name] for name in ("SE3", "Gaussian", "Spline")}


def modules():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        parameter = ch.nn.GroupParameter(SE3.exp(torch.tensor(TWISTS[:2], dtype=torch.float32)))
        torch.nn.init.normal_(parameter.offset)
        return {
            "GroupParameter": parameter,
            "RotationHead": ch.nn.RotationHead(2, "6d-rows").eval(),
            "PoseHead": ch.nn.PoseHead(2),
        }


# What only a call shows.
CALLS = {
    "Gaussian": lambda x: [x.covariance(frame="body", order=order_for(x.mean))],
    "Spline": lambda x: [x([-1.0, 0.4, 4.5][x._outside == "error" :]), x.velocity(0, frame="body")],
    "Trajectory": lambda x: [x.at_ns(x.times_ns[0] + 10**6)] if x.has_times else [],
    "FrameGraph": lambda x: [x.pose("map", "camera", times_ns=TIMES_NS[1] + 4 * 10**6)],
    "Comparison": lambda x: [*x.relative_errors(2)],
    "Chain": lambda x: [x.forward_all(np.linspace(0.1, 0.5, len(x.joint_names)))],
    "Clip": lambda x: [x.world_poses()],
    "Recording": lambda x: [x.poses()],
    "Report": lambda x: [x.repaired(), x.as_json()],
    "QuaternionAlgebra": lambda x: [x.conjugate([1.0, 2, 3, 4])],
    "GroupParameter": lambda x: [x()],
    "RotationHead": lambda x: [x(torch.ones(2))],
    "PoseHead": lambda x: [x(torch.ones(2))],
    "FisherHead": lambda x: [x(torch.ones(2))],
}


def order_for(value):
    return "rotation-first" if hasattr(value, "translation") else None


def seen(x):
    """Describe a value by its public attributes, in JSON's types."""
    name = type(x).__name__
    if isinstance(x, np.ndarray | np.generic | torch.Tensor | jax.Array):
        library = type(x).__module__.partition(".")[0].removesuffix("lib")
        return {"array": f"{library} {x.dtype} {tuple(x.shape)}", "values": x.tolist()}
    if hasattr(x, "as_matrix"):
        return {"type": name, "matrix": seen(x.as_matrix())}
    if type(x).__module__.startswith("chasles"):
        attributes = {"type": name, "calls": CALLS.get(name, lambda _: [])(x)}
        if isinstance(x, Exception):
            attributes["message"] = str(x)
        for key in dir(x):
            if not key.startswith("_") and key != "T_destination":
                with contextlib.suppress(ValueError, TypeError):
                    if not callable(attribute := getattr(x, key)):
                        attributes[key] = attribute
        return {key: seen(attribute) for key, attribute in attributes.items()}
    if isinstance(x, dict):
        return {str(key): seen(item) for key, item in x.items()}
    if isinstance(x, list | tuple):
        return [seen(item) for item in x]
    return x if isinstance(x, bool | int | float | str | None) else str(x)
