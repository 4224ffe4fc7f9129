"""Start-up time, the command, and peak memory, each in fresh processes."""

import io
import subprocess
import sys
import tempfile

import numpy as np

from chasles import SO3

from .timing import WITH_CACHE, duration, print_table, race

SCIPY = "from scipy.spatial.transform import Rotation"
SCIPY_FILTER = f"""
import sys, numpy as np; {SCIPY}
np.savetxt(sys.stdout, Rotation.from_quat(np.loadtxt(sys.stdin)).as_euler("ZYX"))
"""
COMMAND = ["-m", "chasles", "convert", "--from", "xyzw"]
SAMPLE = "examples/sample.tum"
EULER = ["--to", "euler-zyx-intrinsic"]

# The peak is the operating system's, so it counts memory that Python's own tools cannot see.
MEMORY = """
import resource, sys
import numpy as np
from chasles import SO3, convert

def peak():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

def run(n):
    x, r = np.full((n, 8), 0.5), SO3.random(1000)
    points = x.reshape(-1)[: 3 * n].reshape(n, 3)
    before = peak()
    result = {}
    return (peak() - before) / result.nbytes

run(10_000)
print(run(10_000_000))
"""
MEMORY_CASES = {
    "one rotation on 10⁷ points": "r[0].apply(points)",
    "1,000 rotations, each on 10⁴ points": "r[:, None].apply(points.reshape(1000, -1, 3))",
    "10⁷ rotation vectors to matrices": "convert(points, 'rotvec', 'matrix')",
    "four columns of a table to Euler angles": "convert(x[:, 4:], 'xyzw', 'euler-zyx-intrinsic')",
}


def python(*arguments, stdin=b"", env=WITH_CACHE):
    return lambda: subprocess.run(
        [sys.executable, *arguments], input=stdin, capture_output=True, check=True, env=env
    )


def main():
    rows = io.BytesIO()
    np.savetxt(rows, SO3.random(200_000, rng=0).as_xyzw(), "%.9f")
    first = "import chasles; chasles.convert([1, 2, 3], 'euler-zyx-intrinsic', 'wxyz')"
    one = ["1", "2", "3", "4"]
    cases = {
        "`import chasles` and a first conversion": python("-c", first),
        "the same, without compiled code on disk": python("-c", first, env=None),
        "importing SciPy's rotations": python("-c", SCIPY),
        "`chasles convert`, one rotation": python(*COMMAND, *EULER, *one),
        "`chasles convert`, every representation": python(*COMMAND, *one),
        "`chasles convert`, 200,000 rows": python(*COMMAND, *EULER, stdin=rows.getvalue()),
        "the same with SciPy and NumPy": python("-c", SCIPY_FILTER, stdin=rows.getvalue()),
    }
    with tempfile.TemporaryDirectory() as folder:
        for command, *more in [
            ["info"],
            ["resample", f"{folder}/even.tum", "--rate", "100", "--force"],
            ["audit"],
            ["plot", "-o", f"{folder}/plot.html", "--force"],
        ]:
            cases[f"`chasles {command}`, 61 poses"] = python(
                "-m", "chasles", command, SAMPLE, *more
            )
        cases["`chasles lab`"] = python("-m", "chasles", "lab")
        times = race(cases)
    print_table(["Whole process", "Time"], [[k, duration(t)] for k, t in times.items()])
    peaks = {k: float(python("-c", MEMORY.format(v))().stdout) for k, v in MEMORY_CASES.items()}
    print_table(
        ["Peak memory", "Over the output's size"], [[k, f"{v:.3f}×"] for k, v in peaks.items()]
    )


if __name__ == "__main__":
    main()
