"""A stand-in for NVIDIA's driver. It assembles each kernel's PTX, and runs its IR on the CPU.

A block's threads take turns, each running as far as its next barrier, so a missing barrier always
gives a wrong result.
"""

import ctypes
import re
import subprocess
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from chasles.engine.cpu.compiler import compile_module
from chasles.engine.cuda import driver

_BLOCK, _STACK = 128, 1 << 18
# From cuda.h.
_SIGNATURES = {
    "cuInit": "unsigned",
    "cuGetErrorString": "int, const char **",
    "cuDeviceGet": "int *, int",
    "cuDevicePrimaryCtxRetain": "void **, int",
    "cuCtxGetCurrent": "void **",
    "cuCtxPushCurrent_v2": "void *",
    "cuCtxPopCurrent_v2": "void **",
    "cuModuleLoadData": "void **, const void *",
    "cuModuleGetFunction": "void **, void *, const char *",
    "cuLaunchKernel": f"void *, {'unsigned, ' * 7}uintptr_t, void **, void **",
}
INVALID_VALUE, INVALID_CONTEXT = 1, 201
ffi = driver.ffi


def assemble(ptx, architecture="sm_90"):
    ptxas = Path(find_spec("nvidia.cuda_nvcc").submodule_search_locations[0], "bin", "ptxas")
    command = [ptxas, f"-arch={architecture}", "-O0", "-o", "/dev/null", "/dev/stdin"]
    done = subprocess.run(command, input=ptx, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@cache
def _contexts():
    """Room for the scheduler's ucontext_t, and for each thread's with its stack."""
    threads = [ctypes.create_string_buffer(8192 + _STACK) for _ in range(_BLOCK)]
    return ctypes.create_string_buffer(8192), threads


class Emulated:
    def __init__(self, ir):
        scheduler = f"inttoptr (i64 {ctypes.addressof(_contexts()[0])} to ptr)"
        parameters = re.search(r"@kernel\((.*?)\) \"", ir)[1]
        kinds = [parameter.split()[0] for parameter in parameters.split(", ")]
        self.parameter_bytes = 8 * len(kinds)
        ir = re.sub(r'addrspace\(\d\)|ptx_kernel|"nvvm.reqntid"="128"|declare void @llvm.*', "", ir)
        ir = re.sub(r"call i32 @llvm.nvvm.read.ptx.sreg.(\w+).x\(\)", r"trunc i64 %\1 to i32", ir)
        wait = f"call i32 @swapcontext(ptr %context, ptr {scheduler})"
        ir = ir.replace("call void @llvm.nvvm.barrier0()", wait)
        ir = ir.replace("@kernel(", "@kernel(ptr %context, i64 %tid, i64 %ctaid, ")
        loads = "".join(
            f"%at{i} = getelementptr i64, ptr %words, i64 {i}\n%x{i} = load {kind}, ptr %at{i}\n"
            for i, kind in enumerate(kinds)
        )
        arguments = ", ".join(f"{kind} %x{i}" for i, kind in enumerate(kinds))
        ir += f"""
            declare i32 @swapcontext(ptr, ptr)
            define void @thread(ptr %context, i64 %tid, i64 %ctaid, ptr %words, ptr %done) {{
                {loads}
                call void @kernel(ptr %context, i64 %tid, i64 %ctaid, {arguments})
                store i8 1, ptr %done
                ret void
            }}"""
        self._library = compile_module(ir, ["thread"], False)

    def __call__(self, blocks, words):
        libc, word, (scheduler, threads) = ctypes.CDLL(None), ctypes.c_void_p, _contexts()
        for block in range(blocks):
            done = (ctypes.c_bool * _BLOCK)()
            for i, context in enumerate(threads):
                libc.getcontext(context)
                # uc_link, and then the stack's address, flags and size.
                fields = ctypes.addressof(scheduler), ctypes.addressof(context) + 8192, 0, _STACK
                (ctypes.c_uint64 * 4).from_buffer(context, 8)[:] = fields
                arguments = context, word(i), word(block), words, ctypes.byref(done, i)
                libc.makecontext(context, word(self._library["thread"]), 5, *arguments)
            while not any(done):
                for context in threads:
                    libc.swapcontext(scheduler, context)
            assert all(done), "not every thread reached a barrier"


class StandIn:
    """Keeps a stack of contexts for each thread, as the driver does, and records the launches."""

    def __init__(self):
        self.sources, self.modules, self.launches, self.failures = {}, [], [], []
        self._local = threading.local()
        for name, parameters in _SIGNATURES.items():
            setattr(self, name, ffi.callback(f"int({parameters})", self._guarded(name)))

    @property
    def contexts(self):
        return self._local.__dict__.setdefault("stack", [])

    def _guarded(self, name):
        def function(*arguments):
            try:
                return getattr(self, "_" + name[2:].removesuffix("_v2").lower())(*arguments) or 0
            except Exception as error:
                self.failures.append(error)
                return INVALID_VALUE

        return function

    def _init(self, flags):
        assert flags == 0

    def _geterrorstring(self, status, text):
        self._text = text[0] = ffi.new("char[]", repr(self.failures[-1:]).encode())

    def _deviceget(self, device, index):
        device[0] = index + 10

    def _deviceprimaryctxretain(self, context, device):
        context[0] = ffi.cast("void *", 1000 + device)

    def _ctxgetcurrent(self, context):
        context[0] = self.contexts[-1] if self.contexts else ffi.NULL

    def _ctxpushcurrent(self, context):
        self.contexts.append(context)

    def _ctxpopcurrent(self, context):
        context[0] = self.contexts.pop()

    def _moduleloaddata(self, module, image):
        ptx = ffi.string(ffi.cast("char *", image)).decode()
        assemble(ptx)
        self.modules.append((self.contexts[-1], Emulated(self.sources[ptx])))
        module[0] = ffi.cast("void *", len(self.modules))

    def _modulegetfunction(self, function, module, name):
        assert ffi.string(name) == b"kernel"
        function[0] = module

    def _launchkernel(self, function, blocks, *rest):
        *shape, stream, parameters, extra = rest
        context, kernel = self.modules[int(ffi.cast("uintptr_t", function)) - 1]
        if self.contexts[-1:] != [context]:
            return INVALID_CONTEXT
        assert blocks > 0
        assert (shape, parameters) == ([1, 1, _BLOCK, 1, 1, 0], ffi.NULL)
        assert [int(ffi.cast("uintptr_t", extra[i])) for i in (0, 2, 4)] == [1, 2, 0]
        assert ffi.cast("size_t *", extra[3])[0] == kernel.parameter_bytes <= 4096
        kernel(blocks, ffi.buffer(extra[1], kernel.parameter_bytes)[:])
        self.launches.append(stream)
        return None
