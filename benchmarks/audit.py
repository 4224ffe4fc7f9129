"""Auditing a long pair of files beside evo's loading of them, and the cost of a pipeline audit."""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import chasles as ch

from .audit_rates import motion, noisy, plant
from .timing import WITH_CACHE, duration, print_table, race

# What evo_ape does before it computes anything.
EVO_LOADS = (
    "import sys; from evo.tools.file_interface import read_tum_trajectory_file as read; "
    "read(sys.argv[1]); read(sys.argv[2])"
)


def seconds_of(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def python(*arguments, status=0):
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=WITH_CACHE
    )
    assert done.returncode == status, done.stderr


def long_pair(size):
    rng = np.random.default_rng(0)
    truth = motion("drone", rng)(np.arange(size) / 100)
    clean = noisy(truth, rng, 0.005, 0.01)
    faulty = plant("time-offset", plant("quaternion-order", clean, rng), rng)
    reference, rows = truth.trajectory(), []
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "estimate.tum"), Path(folder, "reference.tum")
        reference.write(theirs)
        for name, samples in [("clean", clean), ("with two faults", faulty)]:
            estimate, status = samples.trajectory(), int(samples is faulty)
            estimate.write(ours, force=True)
            command = ("-m", "chasles", "audit", ours, "--reference", theirs)
            whole = min(seconds_of(partial(python, *command, status=status)) for _ in range(2))
            in_memory = race({"audit": lambda: ch.audit(estimate, reference)})["audit"]  # noqa: B023
            rows.append((name, in_memory, whole))
        evo = seconds_of(lambda: python("-c", EVO_LOADS, ours, theirs))
    print(f"### Auditing a pair of {size:,} poses\n")
    print_table(
        ["", "`ch.audit`", "`chasles audit`", "evo, loading only", "speed-up"],
        [[name, *map(duration, (*own, evo)), f"{evo / own[1]:.1f}×"] for name, *own in rows],
    )


def pipeline():
    x = np.array([0.1, 0.2, 0.3])
    call = {"call": lambda: ch.convert(x, "rotvec", "matrix")}
    before = race(call)["call"]
    with ch.audit_pipeline():
        inside = race(call)["call"]
    print("### One conversion, around a pipeline audit\n")
    print_table(
        ["before", "inside", "after"], [map(duration, (before, inside, race(call)["call"]))]
    )


def function():
    def to_matrix(v):
        return Rotation.from_rotvec(v).as_matrix()

    seconds = race({"": lambda: ch.audit_function(to_matrix, takes="rotvec", returns="matrix")})[""]
    print(f"`ch.audit_function` takes {duration(seconds)} on SciPy's rotation vector to matrix.\n")


def main(size=10**6):
    long_pair(size)
    function()
    pipeline()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10**6)
    main(parser.parse_args().size)
