"""The accuracy tests' sweeps, run more densely."""

import itertools

import jax
import numpy as np
import torch

from tests.support import sweeps
from tests.support.backends import BACKENDS
from tests.support.exact import REPRESENTATIONS

from .timing import print_table

jax.config.update("jax_enable_x64", True)
DTYPES = (np.float64, np.float32)
DENSITY = 120


def value_errors(dtype):
    errors = {}
    for name in sweeps.VALUES:
        row = f"{name.split()[0]} Jacobians and their inverses" if "jacobian" in name else name
        errors[row] = max(errors.get(row, 0), sweeps.value_error(name, dtype, DENSITY))
    errors["conversions, any pair without Euler angles"] = max(
        sweeps.conversion_error(source, target, dtype, DENSITY)
        for source, target in itertools.product(REPRESENTATIONS, repeat=2)
    )
    euler = np.max([sweeps.euler_errors(*c, dtype, DENSITY // 4) for c in sweeps.EULER], axis=0)
    errors["from Euler angles"], errors["to Euler angles"] = euler
    return errors | {"nearest": sweeps.nearest_error(dtype, DENSITY)}


def derivative_errors(name, dtype):
    errors = [sweeps.derivative_errors(name, dtype, 20, BACKENDS[b]) for b in ("torch", "jax")]
    with torch.overrides.BaseTorchFunctionMode():  # forces the replay
        errors.append(sweeps.derivative_errors(name, dtype, 20, BACKENDS["torch"]))
    return np.max(errors, axis=0)


def main():
    columns = [value_errors(dtype) for dtype in DTYPES]
    rows = [[name, *(f"{column[name]:.1f}" for column in columns)] for name in columns[0]]
    print_table(["Values", "float64", "float32"], rows)
    rows = [
        [name, *(f"{error:.1f}" for dtype in DTYPES for error in derivative_errors(name, dtype))]
        for name in sweeps.DERIVATIVES
    ]
    orders = [f"{dtype.__name__}, {order}" for dtype in DTYPES for order in ("first", "second")]
    print_table(["Derivatives", *orders], rows)


if __name__ == "__main__":
    main()
