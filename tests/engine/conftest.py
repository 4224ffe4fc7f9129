import platform
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from chasles.engine.cuda import driver, grid
from chasles.engine.libraries import on_torch, torch_autograd, torch_devices, torch_private

STREAM = 0xABCDEF012345


@pytest.fixture(scope="session")
def _stand_in():
    if platform.libc_ver()[0] != "glibc" or not find_spec("nvidia"):
        pytest.skip("the stand-in for a GPU needs Linux and ptxas")
    from tests.support.cuda import StandIn

    return StandIn()


@pytest.fixture
def gpu(_stand_in, monkeypatch):
    """The stand-in for the driver. Inside `with gpu.tensors():`, CPU tensors go to it."""
    as_ptx, device_for = grid.as_ptx, torch_devices.device_for

    def recorded(ir):
        _stand_in.sources[ptx := as_ptx(ir)] = ir
        return ptx

    @contextmanager
    def tensors():
        with monkeypatch.context() as patch:
            for module in (torch_devices, torch_autograd):
                patch.setattr(
                    module, "device_for", lambda x: device_for(x) and torch_devices.on_cuda
                )
            patch.setattr(on_torch, "is_in_main_memory", lambda x: False)
            yield

    monkeypatch.setattr(grid, "as_ptx", recorded)
    monkeypatch.setattr(driver, "library", lambda: _stand_in)
    monkeypatch.setattr(torch_private, "raw_stream", lambda index: STREAM + index)
    _stand_in.tensors, _stand_in.stream = tensors, STREAM - 1
    _stand_in.launches.clear()
    return _stand_in
