"""Set-up shared by the tests and by the examples in docstrings and docs."""

import gc
import os
import tempfile
from importlib import import_module

import jax
import numpy as np
import pytest
import torch
from hypothesis import settings

import chasles
from chasles.storage.catalog import HOMES

# To collect its examples, pytest loads a module by its path, past the hook that makes it storable.
for home in HOMES:
    import_module(f"chasles.{home}")

jax.config.update("jax_enable_x64", True)
# XLA still simplifies and fuses. It only spends less on machine code, which here runs once.
jax.config.update("jax_disable_most_optimizations", True)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Give the run a cache of compiled code of its own, which its workers and commands share."""
    if not hasattr(config, "workerinput"):
        folder = tempfile.TemporaryDirectory()
        os.environ["CHASLES_CACHE_DIR"] = folder.name
        config.add_cleanup(folder.cleanup)


def pytest_collection_finish():
    # Tracing makes many objects, and each full collection would walk all of PyTorch and JAX.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True, scope="session")
def _names_for_examples(doctest_namespace):
    groups = {name: getattr(chasles, name) for name in ("SO2", "SE2", "SO3", "SE3", "Sim3")}
    doctest_namespace.update(groups, ch=chasles, np=np, torch=torch)
