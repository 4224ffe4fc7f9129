"""Reading, writing, comparing and converting files, beside evo."""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from evo.tools import file_interface as evo_files
from rosbags import rosbag1

import chasles as ch

from .timing import WITH_CACHE, compare, duration, print_table

BIN = Path(sys.executable).parent
ROWS_PER_BLOCK = 100_000
# A child starts with its parent's peak memory, so a small launcher stands between them.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def make_file(path, rows, noise=0.0):
    """Write a smooth path at 100 Hz, with the six decimals that most programs print."""
    import polars as pl

    rng = np.random.default_rng(0)
    with open(path, "wb") as file:
        for start in range(0, rows, ROWS_PER_BLOCK):
            t = np.arange(start, min(start + ROWS_PER_BLOCK, rows)) / 100
            twists = np.sin(t[:, None] * [0.11, 0.23, 0.37, 0.05, 0.07, 0.13]) * [1, 1, 1, 9, 9, 9]
            poses = ch.SE3.exp(twists + noise * rng.normal(size=twists.shape))
            table = np.c_[1.7e9 + t, poses.translation, poses.rotation.as_xyzw()]
            frame = pl.DataFrame(table, orient="row")
            frame.write_csv(file, include_header=False, separator=" ", float_precision=6)
    return path


def run(folder, program, *arguments):
    """Return a command's seconds and peak bytes."""
    command = [sys.executable, "-S", "-c", LAUNCHER, BIN / program, *arguments]
    # evo keeps its settings in the home folder.
    environment = WITH_CACHE | {"HOME": str(folder)}
    start = time.perf_counter()
    peak = int(subprocess.check_output(command, env=environment))
    return time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024)


def make_clip(path, frames, joints=30):
    """Write a BVH file of one long limb, and return the number of lines above its frames."""
    names = ["ROOT hips", *(f"JOINT bone{i}" for i in range(1, joints))]
    bones = [
        f"{name}\n{{\nOFFSET 0 1 0\nCHANNELS 3 Zrotation Xrotation Yrotation\n" for name in names
    ]
    header = "HIERARCHY\n" + "".join(bones) + "End Site\n{\nOFFSET 0 1 0\n}\n" + "}\n" * joints
    header += f"MOTION\nFrames: {frames}\nFrame Time: 0.01"
    angles = np.random.default_rng(0).uniform(-90, 90, (frames, 3 * joints))
    np.savetxt(path, angles, "%.4f", header=header, comments="")
    return header.count("\n") + 1


def read_bag_with_evo(path):
    with rosbag1.Reader(path) as reader:
        return evo_files.read_bag_trajectory(reader, "/pose")


def loading(paths):
    cases = {
        f"{rows:,} rows": {
            "chasles": partial(ch.read, path),
            "evo": partial(evo_files.read_tum_trajectory_file, path),
        }
        for rows, path in paths.items()
    }
    compare("Loading a TUM file", cases, ["evo"])


def other_tables(folder, trajectory):
    """Tables as people save them, beside pandas, which only parses the cells."""
    frame = trajectory.to_pandas().assign(trial="Walk 1, left")
    forms = {
        "a CSV with quoted text": ("text.csv", {}),
        "a gzipped CSV": ("text.csv.gz", {}),
        "UTF-16 with tabs and decimal commas": (
            "excel.txt",
            {"sep": "\t", "decimal": ",", "encoding": "utf-16"},
        ),
    }
    cases = {}
    for label, (name, settings) in forms.items():
        frame.to_csv(folder / name, index=False, **settings)
        cases[f"reading {label}"] = {
            "chasles": partial(ch.read, folder / name),
            "pandas": partial(pd.read_csv, folder / name, **settings),
        }
    return cases


def other_formats(folder, rows):
    tum, kitti, euroc, bag, gyro, clip, out = (
        folder / name
        for name in ("a.tum", "a.kitti", "a.csv", "a.bag", "gyro.csv", "a.bvh", "out.tum")
    )
    ours, theirs = ch.read(make_file(tum, rows)), evo_files.read_tum_trajectory_file(tum)
    evo_files.write_kitti_poses_file(kitti, theirs)
    ours.write(euroc, "euroc")
    with rosbag1.Writer(bag) as writer:
        evo_files.write_bag_trajectory(writer, theirs, "/pose")
    names = "time (s),wx (rad/s),wy (rad/s),wz (rad/s)"
    np.savetxt(gyro, np.c_[ours.seconds, ours.positions], "%.6f", ",", header=names, comments="")
    above = make_clip(clip, rows // 10)
    cases = {
        "reading KITTI": (partial(ch.read, kitti), partial(evo_files.read_kitti_poses_file, kitti)),
        "reading EuRoC": (
            partial(ch.read, euroc),
            partial(evo_files.read_euroc_csv_trajectory, euroc),
        ),
        "reading a ROS bag": (partial(ch.read, bag), partial(read_bag_with_evo, bag)),
        "writing TUM": (
            partial(ours.write, out, force=True),
            partial(evo_files.write_tum_trajectory_file, out, theirs),
        ),
    }
    cases = {name: {"chasles": a, "evo": b} for name, (a, b) in cases.items()}
    cases["reading a gyro's table"] = {
        "chasles": partial(ch.read_gyro, gyro),
        "np.loadtxt": partial(np.loadtxt, gyro, delimiter=",", skiprows=1),
    }
    cases |= other_tables(folder, ours)
    cases["reading BVH, 30 joints and a tenth of the rows"] = {
        "chasles": partial(ch.read_bvh, clip),
        "np.loadtxt": partial(np.loadtxt, clip, skiprows=above),
    }
    compare(f"Other formats, {rows:,} rows", cases, ["evo", "np.loadtxt", "pandas"])


def comparing(folder, paths):
    table = []
    for rows, truth in paths.items():
        estimate = make_file(folder / "estimate.tum", rows, noise=0.01)
        ours = min(run(folder, "chasles", "compare", estimate, truth)[0] for _ in range(3))
        command = "evo_ape", "tum", truth, estimate, "--align"
        theirs = min(run(folder, *command)[0] for _ in range(3 if rows < 10**5 else 1))
        table.append([f"{rows:,} rows", duration(ours), duration(theirs), f"{theirs / ours:.1f}×"])
    print("### Comparing two TUM files, as whole commands\n")
    print_table(["", "chasles compare", "evo_ape --align", "speed-up"], table)


def converting(folder, sizes):
    table = []
    for rows in sizes:
        source = make_file(folder / "long.tum", rows)
        arguments = source, folder / "long.csv", "--to", "euroc", "--force"
        seconds, peak = run(folder, "chasles", "convert", *arguments)
        table.append(
            [f"{rows:,}", duration(seconds), duration(seconds / rows), f"{peak / 1e9:.2f} GB"]
        )
    print("### Converting TUM to EuRoC, as a whole command\n")
    print_table(["rows", "time", "per row", "peak memory"], table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, default=10**6, help="converting takes ten times as many"
    )
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = {n: make_file(folder / f"{n}.tum", n) for n in sorted({min(3000, rows), rows})}
        loading(paths)
        other_formats(folder, rows // 10)
        comparing(folder, paths)
        converting(folder, [rows, 3 * rows, 10 * rows])


if __name__ == "__main__":
    main()
