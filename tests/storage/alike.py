"""Comparing what `samples.seen` gives."""

import numpy as np


def assert_alike(found, expected, tolerance=0.0, where=""):
    """Everything that was expected is there. A newer version may show more."""
    if isinstance(expected, dict) and "array" in expected:
        assert found["array"] == expected["array"], where
        if "float" in expected["array"]:
            rounding = tolerance * (1e8 if "float32" in expected["array"] else 1)
            values = found["values"], expected["values"]
            np.testing.assert_allclose(*values, rounding, rounding, err_msg=where)
        else:
            assert found["values"] == expected["values"], where
    elif isinstance(expected, dict):
        for key, item in expected.items():
            assert key in found, f"{where} lacks {key}"
            assert_alike(found[key], item, tolerance, f"{where}/{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for i, pair in enumerate(zip(found, expected, strict=True)):
            assert_alike(*pair, tolerance, f"{where}/{i}")
    elif isinstance(expected, float):
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=where)
    else:
        assert found == expected, where
