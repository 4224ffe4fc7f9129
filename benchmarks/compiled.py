"""A training loss under torch.compile, a default device and torch.func, beside RoMa."""

import os
import subprocess
import sys
import tempfile
import time

import roma
import torch

import chasles as ch
from chasles import SO3

from .timing import compare, duration, print_table


def ours(outputs, labels):
    return ch.losses.geodesic(SO3.nearest(outputs), SO3.from_matrix(labels)).mean()


def with_roma(outputs, labels):
    return roma.rotmat_geodesic_distance(roma.special_procrustes(outputs), labels).mean()


LOSSES = {"chasles": ours, "RoMa": with_roma}


def step(loss, count):
    torch.manual_seed(0)
    outputs = torch.randn(count, 3, 3, requires_grad=True)
    labels = torch.tensor(SO3.random(count, rng=0).as_matrix(), dtype=torch.float32)
    return lambda: torch.autograd.grad(loss(outputs, labels), outputs)


def with_default_device(function):
    def inside():
        with torch.device("cpu"):
            return function()

    return inside


def by_torch_func(loss):
    def gradient(outputs, labels):
        return torch.func.grad(loss)(outputs.detach(), labels)

    outputs, labels = torch.randn(3_000, 3, 3), SO3.random(3_000, like=torch.zeros(1)).as_matrix()
    return lambda: gradient(outputs, labels)


def first_result(name):
    """Compile in a new process, with the compiler's caches on disk empty."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "benchmarks.compiled", name]
        environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": folder, "TMPDIR": folder}
        return float(subprocess.check_output(command, env=environment))


def main():
    print("### torch.compile, until the first gradient\n")
    print_table(list(LOSSES), [[duration(first_result(name)) for name in LOSSES]])
    cases = {}
    for count in (64, 3_000, 262_144):
        cases[f"torch.compile, {count:,} items"] = {
            name: step(torch.compile(loss, dynamic=False), count) for name, loss in LOSSES.items()
        }
    cases["a default device, 3,000 items"] = {
        name: with_default_device(step(loss, 3_000)) for name, loss in LOSSES.items()
    }
    cases["torch.func.grad, 3,000 items"] = {k: by_torch_func(f) for k, f in LOSSES.items()}
    compare("Projection, matrix labels and the geodesic loss", cases, ["RoMa"])


if __name__ == "__main__":
    if sys.argv[1:]:
        run, start = step(torch.compile(LOSSES[sys.argv[1]]), 3_000), time.perf_counter()
        run()
        print(time.perf_counter() - start)
    else:
        main()
