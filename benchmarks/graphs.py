"""Pose graphs beside GTSAM, and Sim3 beside PyPose. Takes g2o files, or uses the shared ones."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import chasles as ch
from chasles import SE2, SE3, Sim3
from tests.support.graphs import generated, read_with_gtsam, share_of_size, with_false_closures

from .timing import compare, duration, geometric_mean, print_table, race

GRAPHS = Path(__file__).parents[2] / "shared" / "data" / "graphs"


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def beside_gtsam(path):
    """Both solve one problem, with default settings. Ours includes making the start."""
    import gtsam

    graph = ch.read_g2o(path, convention="gtsam")
    theirs, start = read_with_gtsam(path, isinstance(graph.measured, SE3))
    results = {}

    def ours():
        results["chasles"] = graph.optimize()

    def with_gtsam():
        results["GTSAM"] = gtsam.LevenbergMarquardtOptimizer(theirs, start).optimize()

    times = race({"chasles": ours, "GTSAM": with_gtsam})
    costs = results["chasles"].cost, theirs.error(results["GTSAM"])
    ratio = times["GTSAM"] / times["chasles"]
    cells = [*(f"{cost:,.3f}" for cost in costs), *map(duration, times.values()), f"{ratio:.1f}×"]
    return [path.stem, f"{graph.node_count:,}", *cells], ratio


def with_false_edges(path, plausible):
    graph = ch.read_g2o(path)
    m, rng = len(graph.edges), np.random.default_rng(0)
    spoiled = with_false_closures(graph, m // 5, rng, plausible)
    found, seconds = timed(lambda: spoiled.optimize(loss="graduated"))
    return [
        f"{path.stem}, {'plausible' if plausible else 'random'}",
        f"{found.outliers[m:].sum()} of {m // 5}",
        str(found.outliers[:m].sum()),
        f"{share_of_size(found.poses, graph.optimize().poses):.2%}",
        duration(seconds),
    ]


def large(name, width):
    """Run in a process of its own, so that the peak memory is this graph's."""
    graph, _ = generated(getattr(ch, name), 100_000, np.random.default_rng(0), width=int(width))
    found, seconds = timed(graph.optimize)
    assert found.converged
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}, rows of {width}|{len(graph.edges):,}|{duration(seconds)}|{peak:.2f} GB")


def similarities(count):
    import pypose
    import torch

    a, b = Sim3.random((2, count), rng=0, like=torch.zeros(0, dtype=torch.float64))
    xi, points = a.log(), b.translation
    p, q = (
        pypose.Sim3(torch.cat([g.translation, g.rotation.as_xyzw(), g.scale[:, None]], 1))
        for g in (a, b)
    )
    theirs = p.Log()
    assert torch.allclose(theirs.tensor(), xi[:, [3, 4, 5, 0, 1, 2, 6]], atol=1e-6)

    def gradient(function, x):
        return lambda: function(x.detach().requires_grad_()).sum().backward()

    pairs = {
        "exp": (lambda: Sim3.exp(xi), theirs.Exp),
        "log": (a.log, p.Log),
        "compose": (lambda: a @ b, lambda: p @ q),
        "inverse": (a.inv, p.Inv),
        "apply": (lambda: a.apply(points), lambda: p.Act(points)),
        "to matrix": (a.as_matrix, p.matrix),
        "exp and apply, with the gradient": (
            gradient(lambda x: Sim3.exp(x).apply(points), xi),
            gradient(lambda x: pypose.sim3(x).Exp().Act(points), theirs.tensor()),
        ),
    }
    cases = {
        name: dict(zip(["chasles", "PyPose"], pair, strict=True)) for name, pair in pairs.items()
    }
    compare(f"Sim3 on PyTorch, {count:,} items", cases, ["PyPose"])


def main(paths):
    # A child's peak memory starts at its parent's, so these come first.
    command = [sys.executable, "-m", __spec__.name, "--large"]
    runs = [(SE2, "316"), (SE3, "20")]
    lines = [subprocess.check_output([*command, G.__name__, w], text=True) for G, w in runs]
    rows = [line.strip().split("|") for line in lines]
    print_table(["100,000 poses", "Edges", "Time", "Peak memory"], rows)
    if paths:
        rows, ratios = zip(*map(beside_gtsam, paths), strict=True)
        mean = ["geometric mean", *[""] * 5, f"**{geometric_mean(ratios):.1f}×**"]
        header = ["Graph", "Poses", "Cost", "GTSAM's cost", "Time", "GTSAM's time", "Speed-up"]
        print_table(header, [*rows, mean])
    spoiled = [path for path in paths if path.stem in ("intel", "sphere2500")]
    rows = [with_false_edges(path, plausible) for path in spoiled for plausible in (False, True)]
    print_table(["False closures", "Found", "True ones lost", "Largest shift", "Time"], rows)
    for count in (100, 100_000):
        similarities(count)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--large"]:
        large(*sys.argv[2:])
    else:
        main([*map(Path, sys.argv[1:])] or sorted(GRAPHS.glob("*.g2o")))
