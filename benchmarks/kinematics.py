"""Forward and inverse kinematics of real robots, beside Pinocchio, pytorch_kinematics and mink.

Set ROBOTS to a folder that holds panda.urdf, ur5.urdf, kuka_iiwa.urdf, kinova.urdf and romeo.urdf.
"""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import mink
import mujoco
import numpy as np
import pinocchio as pin
import pytorch_kinematics as pk
import torch

import chasles as ch

from .timing import compare, duration, print_table, race

TIPS = {
    "panda": "panda_hand_tcp",
    "ur5": "tool0",
    "kuka_iiwa": "lbr_iiwa_link_7",
    "kinova": "j2s6s200_end_effector",
}
# Pinocchio's loop is Python, and pytorch_kinematics takes seconds, so they get part of a batch.
MOST_LOOPED, MOST_FOR_PEER_IK, SINGLE_TARGETS = 1000, 1000, 100


class Robot:
    """One arm in all three libraries, with random joint values and the poses that they reach."""

    def __init__(self, path, count):
        self.name, self.tip = path.stem, TIPS[path.stem]
        self.chain = ch.Chain.from_urdf(path)
        self.lower, self.upper = np.nan_to_num(self.chain.limits, neginf=-np.pi, posinf=np.pi).T
        self.q = np.random.default_rng(0).uniform(self.lower, self.upper, (count, len(self.lower)))
        self.targets = self.chain.forward(self.q, self.tip)
        self.model = pin.buildModelFromUrdf(str(path))
        self.state, self.frame = self.model.createData(), self.model.getFrameId(self.tip)
        with contextlib.redirect_stderr(io.StringIO()):
            self.serial = pk.build_serial_chain_from_urdf(path.read_bytes(), self.tip)

    def pinocchio_pose(self, q):
        pin.forwardKinematics(self.model, self.state, q)
        return pin.updateFramePlacement(self.model, self.state, self.frame)

    def pinocchio_inverse(self, target, rng):
        """Damped least squares with restarts, frozen joints and wrapped angles, to 1e-6."""
        model, target = self.model, pin.SE3(target)
        lower, upper = model.lowerPositionLimit, model.upperPositionLimit
        q = (lower + upper) / 2
        for _ in range(20):
            for _ in range(40):
                error = pin.log6(self.pinocchio_pose(q).actInv(target)).vector
                square = error @ error
                if square < 1e-12:
                    return q
                j = pin.computeFrameJacobian(model, self.state, q, self.frame)
                push = error @ j
                j = j * ~(((q <= lower) & (push < 0)) | ((q >= upper) & (push > 0)))
                q = q + np.linalg.solve(j @ j.T + (0.1 * square + 1e-9) * np.eye(6), error) @ j
                q = np.where(q - 2 * np.pi >= lower, q - 2 * np.pi, q)
                q = np.clip(np.where(q + 2 * np.pi <= upper, q + 2 * np.pi, q), lower, upper)
            q = rng.uniform(lower, upper)
        return None


def per_item(contenders):
    """Race functions that each handle some number of items."""
    times = race({name: function for name, (function, _) in contenders.items()})
    return {name: times[name] / count for name, (_, count) in contenders.items()}


def print_against(title, peers, results, unit):
    rows = [
        [name, unit(times["chasles"])]
        + [f"{unit(times[peer])} ({times[peer] / times['chasles']:.1f}×)" for peer in peers]
        for name, times in results.items()
    ]
    print(f"### {title}\n")
    print_table(["", "chasles", *peers], rows)


def nanoseconds(seconds):
    return f"{seconds * 1e9:,.0f} ns"


def forward(robot):
    rng = np.random.default_rng(0)
    neutral, size = pin.neutral(robot.model), min(len(robot.q), MOST_LOOPED)
    looped = [
        pin.integrate(robot.model, neutral, v) for v in rng.normal(size=(size, robot.model.nv))
    ]
    serial = robot.serial.to(dtype=torch.float64)
    tensor = torch.tensor(robot.q[:, : serial.n_joints])
    return per_item(
        {
            "chasles": (lambda: robot.chain.forward(robot.q, robot.tip), len(robot.q)),
            "Pinocchio": (lambda: [robot.pinocchio_pose(q) for q in looped], size),
            "pytorch_kinematics": (lambda: serial.forward_kinematics(tensor), len(tensor)),
        }
    )


def with_gradients(robot, count):
    serial = robot.serial.to(dtype=torch.float32)
    q = torch.tensor(robot.q[:count], dtype=torch.float32, requires_grad=True)
    own = q.detach()[:, : serial.n_joints].clone().requires_grad_()
    return {
        "chasles": lambda: torch.autograd.grad(
            robot.chain.forward(q, robot.tip).as_matrix().sum(), q
        ),
        "pytorch_kinematics": lambda: torch.autograd.grad(
            serial.forward_kinematics(own).get_matrix().sum(), own
        ),
    }


def with_gradients_of_geometry(robot, count):
    q = torch.tensor(robot.q[:count], dtype=torch.float32)
    errors = torch.zeros(len(robot.chain.origin_names), 6, requires_grad=True)
    origins = robot.chain.origins.like(q)

    def step():
        pose = robot.chain.forward(q, robot.tip, origins=origins @ ch.SE3.exp(errors))
        return torch.autograd.grad(pose.as_matrix().sum(), errors)

    return {"chasles": step}


def batched_inverse(robot):
    """Give pytorch_kinematics ten starts, and its own tolerances of 1 mm and 0.01 rad."""
    serial = robot.serial.to(dtype=torch.float32)
    limits = torch.tensor(np.stack([robot.lower, robot.upper], 1)[: serial.n_joints]).float()
    solver = pk.PseudoInverseIK(
        serial,
        num_retries=10,
        joint_limits=limits,
        early_stopping_any_converged=True,
        regularlization=1e-6,  # With its default, it raises on a singular matrix in float32.
    )
    matrices = robot.targets[:MOST_FOR_PEER_IK].as_matrix()
    goals = pk.Transform3d(matrix=torch.tensor(matrices).float())
    times = per_item(
        {
            "chasles": (lambda: robot.chain.inverse(robot.targets, robot.tip), len(robot.q)),
            "pytorch_kinematics": (lambda: solver.solve(goals), len(matrices)),
        }
    )
    ours = robot.chain.inverse(robot.targets, robot.tip).converged.mean()
    theirs = solver.solve(goals).converged_any.float().mean()
    return f"{robot.name}: {ours:.2%} solved, against {theirs:.2%}", times


def single_inverse(robot):
    targets = list(robot.targets[:SINGLE_TARGETS])
    matrices = [target.as_matrix() for target in targets]

    def with_pinocchio():
        rng = np.random.default_rng(0)
        return [robot.pinocchio_inverse(matrix, rng) for matrix in matrices]

    def with_chasles():
        return [robot.chain.inverse(target, robot.tip) for target in targets]

    solved = np.mean([q is not None for q in with_pinocchio()])
    contenders = {"chasles": with_chasles, "Pinocchio": with_pinocchio}
    times = per_item({name: (function, len(targets)) for name, function in contenders.items()})
    return f"{robot.name} (the loop solves {solved:.0%})", times


def partly_unreachable(robot):
    shifts = np.outer(np.arange(len(robot.q)) % 10 == 0, [3, 0, 0])
    targets = ch.SE3.from_translation(shifts) @ robot.targets
    return per_item({"chasles": (lambda: robot.chain.inverse(targets, robot.tip), len(targets))})


def following(path):
    """Take the Panda ten times round a loop of 200 points. mink makes one step for each point."""
    chain, tip = ch.Chain.from_urdf(path), TIPS["panda"]
    start, a = np.array([0, -0.4, 0, -2.2, 0, 1.9, 0.8, 0]), np.linspace(0, 20 * np.pi, 2001)
    shifts = 0.15 * np.stack([np.cos(a) - 1, np.sin(a), np.sin(2 * a) / 2], 1)
    targets = ch.SE3.from_translation(shifts) @ chain.forward(start, tip)

    xml = ElementTree.parse(path).getroot()
    for link in xml.findall("link"):
        link[:] = link.findall("inertial")
    xml.append(ElementTree.fromstring('<mujoco><compiler fusestatic="false"/></mujoco>'))
    model = mujoco.MjModel.from_xml_string(ElementTree.tostring(xml, "unicode"))
    state, home = mink.Configuration(model), np.append(start, 0)
    reach, rest = mink.FrameTask(tip, "body", 1.0, 1.0), mink.PostureTask(model, 1e-3)
    rest.set_target(home)
    goals = [mink.SE3.from_matrix(matrix) for matrix in targets[:201].as_matrix()]
    limits = [mink.ConfigurationLimit(model)]

    def with_mink():
        state.update(home)
        for goal in goals:
            reach.set_target(goal)
            state.integrate_inplace(
                mink.solve_ik(state, [reach, rest], 1, "daqp", limits=limits), 1
            )

    result = chain.follow(targets, tip, start)
    drift = np.degrees(abs(result.q[-1] - start).max())
    contenders = {
        "chasles": (lambda: chain.follow(targets, tip, start), len(targets)),
        "mink": (with_mink, len(goals)),
    }
    return {
        f"panda: {result.converged.mean():.0%} reached, {drift:.0e}° of drift": per_item(contenders)
    }


def closing(path, count):
    """Take the Panda's hand ten times round a circle of radius 5 cm, from random starts."""
    chain, tip = ch.Chain.from_urdf(path), TIPS["panda"]
    starts = np.random.default_rng(0).uniform(*chain.limits.T, (count, len(chain.limits)))
    a = np.linspace(0, 20 * np.pi, 1001)[:, None]
    circle = 0.05 * np.stack([np.cos(a) - 1, np.sin(a), 0 * a], -1)
    targets = ch.SE3.from_translation(circle) @ chain.forward(starts, tip)
    result = chain.follow(targets, tip, starts)
    drifts = np.degrees(result.drift[result.converged.all(0)])
    return [f"{n:,}" for n in (count, len(drifts), (drifts > 1).sum())]


def first_result(path, call, imports="numpy"):
    """Time a new interpreter from reading the file to having the result."""
    program = (
        f"import time, {imports}, numpy as np, chasles as ch; start = time.perf_counter()\n"
        f"robot = ch.Chain.from_urdf({str(path)!r}); q = np.zeros((64, len(robot.joint_names)))\n"
        f"{call}; print(time.perf_counter() - start)"
    )
    return duration(float(subprocess.check_output([sys.executable, "-c", program])))


def main(folder, count=10_000):
    robots = {name: Robot(Path(folder, f"{name}.urdf"), count) for name in TIPS}
    print_against(
        f"Forward kinematics, per configuration, in a batch of {count:,}",
        ["Pinocchio", "pytorch_kinematics"],
        {name: forward(robot) for name, robot in robots.items()},
        nanoseconds,
    )
    sizes = sorted({1, min(64, count), count})
    cases = {
        f"iiwa, batch of {size:,}": with_gradients(robots["kuka_iiwa"], size) for size in sizes
    }
    compare("Forward and backward in PyTorch, float32", cases, ["pytorch_kinematics"])
    cases = {
        f"iiwa, batch of {size:,}": with_gradients_of_geometry(robots["kuka_iiwa"], size)
        for size in sizes
    }
    times = {name: race(contenders) for name, contenders in cases.items()}
    print_against("The same, to the origins of the joints", [], times, duration)
    results = dict(map(batched_inverse, robots.values()))
    print_against(
        "Batched inverse kinematics, per target", ["pytorch_kinematics"], results, duration
    )
    results = dict(single_inverse(robots[name]) for name in ("panda", "ur5", "kuka_iiwa"))
    print_against("Inverse kinematics, one target at a time", ["Pinocchio"], results, duration)
    results = {"panda": partly_unreachable(robots["panda"])}
    print_against("A batch with a tenth out of reach, per target", [], results, duration)
    results = following(Path(folder, "panda.urdf"))
    print_against("Following a path, per point", ["mink"], results, duration)
    print("### Ten laps of a closed path\n")
    counts = closing(Path(folder, "panda.urdf"), min(count, 3000))
    print_table(["Starts", "every point met", "of those, over 1° of drift"], [counts])

    paths = {name: Path(folder, f"{name}.urdf") for name in ("ur5", "romeo")}
    cases = {
        name: {
            "chasles": lambda path=path: ch.Chain.from_urdf(path),
            "Pinocchio": lambda path=path: pin.buildModelFromUrdf(str(path)),
        }
        for name, path in paths.items()
    }
    compare("Reading a URDF file", cases, ["Pinocchio"])

    romeo = paths["romeo"]
    gradient = "jax.jit(jax.grad(lambda q: robot.forward_all(q).translation.sum()))(q)"
    rows = [
        ["one link", first_result(romeo, "robot.forward(q, 'l_wrist')")],
        ["all links", first_result(romeo, "robot.forward_all(q)")],
        ["inverse", first_result(romeo, "robot.inverse([0.3, 0.2, 0.1], 'l_wrist')")],
        ["gradient of all links, jax.jit", first_result(romeo, f"np.array({gradient})", "jax")],
    ]
    print("### Romeo, 55 joints: the first result, with reading and compiling\n")
    print_table(["", "chasles"], rows)


if __name__ == "__main__":
    if "ROBOTS" in os.environ:
        main(os.environ["ROBOTS"], *map(int, sys.argv[1:]))
    else:
        print(__doc__)
