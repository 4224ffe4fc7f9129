"""Store the samples with a release, as files that must then open for ever.

PYTHONPATH=<its checkout>/src python -m tests.storage.pin_release tests/storage/files/<commit>
"""

import json
import pickle
import sys
from pathlib import Path

import torch

import chasles as ch
from chasles import SE3
from tests.storage import later_samples, samples

SETS = {
    "numpy.pkl": lambda: samples.numpy_values() | later_samples.later_values(),
    "jax.pkl": samples.jax_values,
    "tensors.pt": samples.torch_values,
    "modules.pt": lambda: samples.modules() | later_samples.later_modules(),
}


def write(folder):
    folder.mkdir(parents=True)
    expected = {}
    for name, make in SETS.items():
        values = make()
        with open(folder / name, "wb") as file:
            (torch.save if name.endswith(".pt") else pickle.dump)(values, file)
        expected[name] = samples.seen(values)
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
    moving = ch.Trajectory(SE3.exp(samples.TWISTS), times_ns=samples.TIMES_NS, length_unit="m")
    for rotation, options in samples.CSV_FORMS.items():
        moving.write(folder / f"{rotation}.csv", rotation=rotation, **options)
    ch.Trajectory(moving.rotations).write(folder / "rotations-only.csv")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
