"""A GPU in float32: eager, compiled and JAX beside the peers, and the share of the bandwidth.

Set ROBOTS to a folder that holds ur5.urdf to add kinematics. `--device cpu` needs no GPU.
"""

import argparse
import os
import warnings
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytorch_kinematics as pk
import torch

import chasles as ch
from chasles import SE3, SO3

from . import gradients
from .timing import compare, duration, print_table, race

# The queue is emptied after this many calls, so that a time is that of the GPU or of Python,
# whichever is slower.
CALLS = 10


def queued(function, device):
    def calls():
        for _ in range(CALLS):
            function()
        getattr(torch, device).synchronize()

    return calls


def step(function, array, device):
    x = torch.tensor(array, device=device, requires_grad=True)
    cotangent = torch.randn_like(function(x))
    return queued(lambda: torch.autograd.grad(function(x), x, cotangent), device)


def on_torch(count, device):
    arrays, target = gradients.inputs(count)
    target = target.like(torch.zeros(1, device=device))
    ours, roma = gradients.ours(target), gradients.with_roma(target)
    eager = {"chasles": ours, "RoMa": roma, "PyPose": gradients.with_pypose(target)}
    torch.compiler.reset()
    compiled = {
        name: {case: torch.compile(f, dynamic=False) for case, f in own.items()}
        for name, own in [("chasles", ours), ("RoMa", roma)]
    }

    def timed(function, array):
        return step(function, array, device)

    what = f"{count:,} items, {CALLS} times forward and backward"
    gradients.race_all(f"Eager PyTorch, {what}", eager, timed, arrays, ["RoMa"], ["PyPose"])
    gradients.race_all(f"torch.compile, {what}", compiled, timed, arrays, ["RoMa"])


def bandwidth(count, device):
    """Count the bytes that a call must read and write, against those of a plain copy."""
    like = torch.zeros(1, device=device)
    r, g, arm = SO3.random(count, like=like), SE3.random(count, like=like), ch.Chain.example_arm()
    v, m, xi, other = r.log(), r.as_matrix(), g.log(), r.inv()
    cases = {
        "copy": (m.clone, 9 + 9),
        "exp": (lambda: SO3.exp(v), 3 + 4),
        "log": (r.log, 4 + 3),
        "compose": (lambda: r @ other, 8 + 4),
        "to matrix": (r.as_matrix, 4 + 9),
        "matrix to rotvec": (lambda: ch.convert(m, "matrix", "rotvec"), 9 + 3),
        "nearest": (lambda: SO3.nearest(m), 9 + 4),
        "SE3 adjoint": (g.adjoint, 7 + 36),
        "all links of an arm": (lambda: arm.forward_all(xi), 6 + 7 * len(arm.link_names)),
    }
    times = race({name: queued(function, device) for name, (function, _) in cases.items()})
    rates = {name: 4 * count * CALLS * floats / times[name] for name, (_, floats) in cases.items()}
    print(f"### Bandwidth, forward, {count:,} items\n")
    print_table(
        ["", "Time", "GB/s", "Share of a copy"],
        [
            [
                name,
                duration(times[name] / CALLS),
                f"{rate / 1e9:,.0f}",
                f"{rate / rates['copy']:.0%}",
            ]
            for name, rate in rates.items()
        ],
    )


def kinematics(path, count, device):
    arm = ch.Chain.from_urdf(path)
    peer = pk.build_serial_chain_from_urdf(path.read_bytes(), "tool0").to(device=device)
    q = np.random.default_rng(0).uniform(-np.pi, np.pi, (count, 6)).astype(np.float32)
    contenders = {
        "chasles": step(lambda q: arm.forward(q, "tool0").as_matrix(), q, device),
        "pytorch_kinematics": step(lambda q: peer.forward_kinematics(q).get_matrix(), q, device),
    }
    title = f"The UR5's pose, {count:,} items, {CALLS} times forward and backward"
    compare(title, {"UR5": contenders}, ["pytorch_kinematics"])
    targets = arm.forward(torch.tensor(q, device=device), "tool0")
    seconds = race({"": queued(lambda: arm.inverse(targets, "tool0"), device)})[""] / CALLS
    solved = arm.inverse(targets, "tool0").converged.float().mean()
    print(f"Inverse kinematics solves {solved:.2%}, at {count / seconds:.3g} poses a second.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--counts", type=int, nargs="+", default=[1_024, 2**22])
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU")
    warnings.simplefilter("ignore")
    # A time of the slower route must not pass for one of the kernels.
    warnings.filterwarnings("error", "chasles cannot use")
    # JAX would take most of the GPU's memory for itself.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print(
        f"PyTorch is on {options.device}, and JAX on {jnp.zeros(1).device} ({jax.__version__}).\n"
    )
    largest = max(options.counts)
    for count in options.counts:
        on_torch(count, options.device)
        gradients.on_jax(count)
    bandwidth(4 * largest, options.device)
    if "ROBOTS" in os.environ:
        kinematics(Path(os.environ["ROBOTS"], "ur5.urdf"), largest // 4, options.device)


if __name__ == "__main__":
    main()
