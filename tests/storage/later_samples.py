"""Values of the types and with the fields that came after version 0.2.0."""

import numpy as np
import torch

import chasles as ch
from chasles import SE3, SO3
from tests.storage.samples import COVARIANCE, TIMES_NS, TWISTS, poses_in_time


def later_values():
    poses = SE3.exp(TWISTS)
    in_metres = ch.Trajectory(poses, times_ns=TIMES_NS, length_unit="m")
    comparison = ch.compare(ch.Trajectory(SE3.exp(1.1 * TWISTS), times_ns=TIMES_NS), in_metres)
    frames = ch.FrameGraph(method="decoupled")
    frames.add("map", "base", poses[0])
    frames.add(["map"] * 3 + ["base"] * 3, "camera", poses_in_time())
    factor = np.linalg.cholesky(COVARIANCE)
    log = ch.imu.ImuLog(np.arange(6) * 5 * 10**7, TWISTS[:, :3], TWISTS[:, 3:] + [0, 0, 9])
    tracker, joint = (
        ch.imu.Tracker(),
        ch.joint_angles(in_metres, in_metres, "zxy", axes="intrinsic"),
    )
    markers = ch.Markers([*"abc"], poses[:, None].apply(np.eye(3)), times_ns=TIMES_NS)
    moving = ch.Trajectory(SE3.random(8, rng=0))
    calibration = ch.calibrate(moving @ poses[1], moving)
    turns = ch.SO2.from_angle([100, 100, 190], degrees=True)
    graph = ch.PoseGraph([[0, 1], [1, 2], [2, 0]], turns, [[1.0]])
    return {
        "Sim3": ch.Sim3.exp(np.c_[TWISTS, TWISTS[:, 0]]),
        "PathResult": ch.kinematics.PathResult(*TWISTS),
        "PoseGraph": graph,
        "GraphSolution": graph.optimize(),
        "MatrixFisher": ch.MatrixFisher(COVARIANCE[:3, :3]),
        "IsotropicGaussian": ch.IsotropicGaussian(poses.rotation, 0.1),
        "Calibration": calibration,
        "Sigma": calibration.sigma,
        "ImuLog": log,
        "Orientation": tracker.update(log),
        "Tracker": tracker,
        "Increments": ch.imu.preintegrate(log, gyro_noise=1, accel_noise=1),
        "Markers": markers,
        "JointAngles": joint,
        "Cycles": ch.cycles(range(6), TWISTS, [0, 2, 5]),
        "ScrewAxes": in_metres.screw_axes(),
        "UncertainVelocity": markers.track([*"abc"], noise=1).uncertain_velocity(frame="body"),
        "in metres": in_metres,
        "a change of parent": frames,
        "scale_tril": ch.Gaussian(poses, scale_tril=factor, frame="body", order="rotation-first"),
        "Alignment": SO3.align_with_errors(TWISTS[:, :3], TWISTS[:, 3:]),
        "Positions": ch.Positions(TIMES_NS, TWISTS[:, :3], "m", (48.0, 11.0, 500.0)),
        "Indices": comparison.indices,
        "RelativeErrors": comparison.relative_errors(2),
        "Drift": comparison.kitti_drift([0.01, 0.02], 1),
    }


def later_modules():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return {"FisherHead": ch.nn.FisherHead(2), "with joints": ch.nn.PoseHead(2, joints=3)}
