"""Convert and average Parquet files that together exceed the memory of a local Dask cluster.

pip install "dask[array,distributed]" polars
python examples/parquet_with_dask.py
"""

import argparse
import tempfile
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import polars as pl
from dask.distributed import Client, LocalCluster

import chasles as ch
from chasles import SO3

COLUMNS = ["qx", "qy", "qz", "qw"]
WORKERS, ROWS_PER_FILE = 2, 250_000


def write_sample(path, seed):
    noise = 0.2 * np.random.default_rng(seed).normal(size=(ROWS_PER_FILE, 3))
    q = SO3.about_z(1.0).plus(noise, frame="body").as_xyzw()
    pl.DataFrame(q, COLUMNS).write_parquet(path, compression="uncompressed")


def read(path):
    return pl.read_parquet(path, columns=COLUMNS).to_numpy()


def on_cluster(paths, megabytes):
    blocks = [da.from_delayed(dask.delayed(read)(p), (ROWS_PER_FILE, 4), float) for p in paths]
    matrices = ch.convert(da.concatenate(blocks), "xyzw", "matrix")
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        memory_limit=f"{megabytes}MB",
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, Client(cluster):
        # The chordal mean is the rotation nearest to the mean matrix.
        return SO3.nearest(matrices.mean(0).compute())


def in_one_process(paths):
    return SO3.nearest(sum(ch.convert(read(path), "xyzw", "matrix").mean(0) for path in paths))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=150)
    parser.add_argument("--megabytes", type=int, default=500, help="memory limit of each worker")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"part-{i}.parquet") for i in range(options.files)]
        for seed, path in enumerate(paths):
            write_sample(path, seed)
        size = sum(path.stat().st_size for path in paths) / 1e6
        print(f"{size:,.0f} MB of files, {WORKERS * options.megabytes:,} MB for the cluster")
        spread_out, alone = on_cluster(paths, options.megabytes), in_one_process(paths)
    print("Mean rotation vector:", spread_out.log().round(4) + 0)
    print(f"It differs from one process's by {spread_out.angle_to(alone):.0e} rad.")


if __name__ == "__main__":
    main()
