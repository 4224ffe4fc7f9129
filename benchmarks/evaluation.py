"""Measuring an estimate's errors, beside evo."""

import argparse
import contextlib
import copy
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from evo.core import metrics, sync
from evo.tools.file_interface import read_tum_trajectory_file

import chasles as ch

from .files import make_file, run
from .timing import compare, duration, print_table

KINDS = metrics.PoseRelation.translation_part, metrics.PoseRelation.rotation_angle_rad


def evo_errors(make_metric, pair):
    """Return what chasles does: the errors in position and in angle."""
    both = [make_metric(kind) for kind in KINDS]
    for metric in both:
        metric.process_data(pair)
    return [metric.error for metric in both]


def evo_absolute(truth, estimate, method):
    pair = sync.associate_trajectories(truth, estimate, sync_method=method)
    pair[1].align(pair[0])
    return evo_errors(metrics.APE, pair)


def in_memory(truth_path, estimate_path):
    truth, estimate = ch.read(truth_path), ch.read(estimate_path)
    theirs = tuple(map(read_tum_trajectory_file, (truth_path, estimate_path)))
    sparse = copy.deepcopy(theirs[1])
    sparse.reduce_to_ids(np.arange(0, len(estimate), 5))
    found = ch.compare(estimate, truth)

    def relative(delta, unit, pairs):
        metric = partial(
            metrics.RPE,
            delta=delta,
            delta_unit=metrics.Unit.frames if unit == "step" else metrics.Unit.meters,
            all_pairs=pairs == "all",
            pairs_from_reference=True,
        )
        ours = partial(found.relative_errors, **{unit: delta}, pairs=pairs)
        return ours, partial(evo_errors, metric, theirs)

    cases = {
        "pairing, aligning and absolute errors": (
            lambda: ch.compare(estimate, truth).errors,
            partial(evo_absolute, *theirs, sync.SyncMethod.nearest_time),
        ),
        "the same, interpolating at every fifth": (
            lambda: ch.compare(estimate[::5], truth[:], interpolate=True).errors,
            partial(evo_absolute, theirs[0], sparse, sync.SyncMethod.interpolation),
        ),
        "relative errors over one pair": relative(1, "step", "all"),
        "over 10 m, all pairs": relative(10, "distance", "all"),
        "over 10 m, consecutive pairs": relative(10, "distance", "consecutive"),
    }
    for ours, evo in cases.values():
        np.testing.assert_allclose(ours(), evo(), rtol=0, atol=1e-9)
    cases = {name: {"chasles": ours, "evo": evo} for name, (ours, evo) in cases.items()}
    compare(f"Errors of {len(truth):,} poses in memory", cases, ["evo"])


def commands(folder, truth, estimate, rows):
    matrix, out = folder / "extrinsic.txt", folder / "out.tum"
    np.savetxt(matrix, ch.SE3.random(rng=0).as_matrix())
    per_metre = "--delta", "10", "--delta_unit", "m", "--all_pairs", "--pairs_from_reference"
    cases = {
        "relative errors over one pair": (
            ["compare", estimate, truth],
            ["evo_rpe", "tum", truth, estimate],
        ),
        "over 10 m, all pairs": (
            ["compare", estimate, truth, "--distance", "10"],
            ["evo_rpe", "tum", truth, estimate, *per_metre],
        ),
        "applying an extrinsic": (
            ["transform", estimate, out, "--body", matrix, "--force"],
            ["evo_traj", "tum", estimate, "--transform_right", matrix, "--save_as_tum"],
        ),
    }
    table = []
    for name, (arguments, evo) in cases.items():
        ours = min(run(folder, "chasles", *arguments)[0] for _ in range(3))
        # evo_traj writes into the current folder.
        with contextlib.chdir(folder):
            theirs = run(folder, *evo, "--no_warnings")[0]
        table.append([name, duration(ours), duration(theirs), f"{theirs / ours:.1f}×"])
    print(f"### TUM files of {rows:,} rows, as whole commands\n")
    print_table(["", "chasles", "evo", "speed-up"], table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="in memory, a tenth as many")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def files(count):
            truth = make_file(folder / "truth.txt", count)
            return truth, make_file(folder / "estimate.txt", count, noise=0.01)

        in_memory(*files(rows // 10))
        commands(folder, *files(rows), rows)


if __name__ == "__main__":
    main()
