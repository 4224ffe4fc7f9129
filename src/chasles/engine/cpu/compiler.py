"""Compiling LLVM modules in memory."""

from __future__ import annotations

import ctypes
import itertools
import sys
import weakref
from functools import cache, lru_cache
from typing import Any, NamedTuple

import llvmlite

# cffi's C-level interface. `cffi.FFI` would import a C parser, which is slower than a compile.
from _cffi_backend import FFI
from llvmlite import binding as llvm

from ..codegen.llvm import lock, parsed
from .code_cache import cached

ffi = FFI()

_library_numbers = itertools.count()
_dropped: list[tuple[Any, Any]] = []
_kept: list[Library] = []
# A linker keeps a few kilobytes for each library that it ever held, until it is itself dropped.
_LIBRARIES_PER_LINKER = 256


class Target(NamedTuple):
    """A processor to compile for."""

    triple: str
    cpu: str
    features: str = ""

    @property
    def register_bytes(self) -> int:
        return 64 if "+avx512f" in self.features else 32 if "+avx" in self.features else 16


@cache
def host() -> Target:
    with lock:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = llvm.get_host_cpu_features().flatten()
        return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _settings(optimise: bool) -> dict[str, Any]:
    return {"opt": 2 * optimise, "reloc": "pic", "codemodel": "small"}


@cache
def target_machine(target: Target, optimise: bool = True) -> Any:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, **_settings(optimise)
    )


@lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


class Library:
    """Maps the names of compiled functions to their addresses, which are valid while it lives."""

    def __init__(self, code: Any, linker: Any) -> None:
        self._code = code
        # Freeing waits for the next compile: it needs the lock, and must precede the linker's.
        finalizer = weakref.finalize(self, _dropped.append, (code, linker))
        # Exit handlers and daemon threads may still run this code.
        finalizer.atexit = False

    def __getitem__(self, name: str) -> int:
        return self._code[name]


def _object_code(ir: str, optimise: bool) -> bytes:
    machine = target_machine(host(), optimise)
    with parsed(ir, machine) as module:
        return machine.emit_object(module)


def compile_module(ir: str, names: list[str], optimise: bool = True, /, **imports: int) -> Library:
    with lock:
        while _dropped:
            _dropped[0][0].close()
            del _dropped[0]
        settings = llvmlite.__version__, llvm.llvm_version_info, host(), _settings(optimise)
        code = cached(f"{settings}\n{ir}", lambda: _object_code(ir, optimise))
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for name in names:
            builder.export_symbol(name)
        if sys.platform == "win32":
            # Functions with large frames call this to touch each page of the stack.
            imports["__chkstk"] = ctypes.cast(
                ctypes.windll.ntdll["__chkstk"], ctypes.c_void_p
            ).value
        for name, address in imports.items():
            builder.import_symbol(name, address)
        number = next(_library_numbers)
        linker = _linker(number // _LIBRARIES_PER_LINKER)
        return Library(builder.link(linker, f"kernel{number}"), linker)


def compile_permanently(ir: str, names: list[str], **imports: int) -> Library:
    """Compile code that is never freed, so that other code may hold its addresses."""
    library = compile_module(ir, names, **imports)
    _kept.append(library)
    return library
