"""Compiled programs as handlers for XLA's foreign function interface.

A call's one attribute is the size of a piece and then the table. Large batches are shared with
XLA's own threads. Use these handlers only if XLA's header `is_as_expected`.
"""

from __future__ import annotations

import re

from ..codegen.layout import JOBS
from ..codegen.writer import Writer
from . import driver, huge_pages
from .loop_ir import Header

# The version of xla/ffi/api/c_api.h that this was written for. XLA refuses one that it has dropped.
_MAJOR, _MINOR = 0, 3
# Patterns for how the structures that are used here begin. Up to version 0.6, only names changed.
_SIZED = "struct_size extension_start"
_STRUCTURES = {
    "(?:Extension_Base|InternalExtension)": "struct_size type next",
    "Api_Version": f"{_SIZED} major_version minor_version",
    "Metadata": "struct_size api_version traits",
    "Metadata_Extension": "extension_base metadata",
    "CallFrame": f"{_SIZED} api ctx stage args rets attrs",
    "Args": f"{_SIZED} size types args }}",
    "Rets": f"{_SIZED} size types rets }}",
    "Attrs": f"{_SIZED} size types names attrs",
    "Buffer": f"{_SIZED} dtype data",
    "Array": "dtype size data",
    "Error_Destroy_Args": f"{_SIZED} error",
    "ThreadPool_Schedule_Args": f"{_SIZED} ctx task data",
    "ThreadPool_NumThreads_Args": f"{_SIZED} ctx num_threads",
    "Api": rf"{_SIZED} api_version (\w+ ){{3}}Error_Destroy (\w+ ){{8}}ThreadPool_Schedule "
    "ThreadPool_NumThreads",
}
# The words that follow from that, in a call frame and in the API.
_EXTENSION, _API, _CONTEXT, _ARGUMENTS, _RESULTS, _ATTRIBUTES = 1, 2, 3, 9, 14, 20
_DESTROY_ERROR, _SCHEDULE, _COUNT_THREADS = 8, 17, 18
_ASKS_FOR_VERSION = 1

# The words of a job. A thread may wake after the call has returned, so the last user frees it.
_USERS, _CLAIMED, _DONE, _COUNT, _PIECE, _KERNEL, _TABLE, _BUFFERS, _JOB_SIZE = range(9)
# Long pieces keep two threads from faulting the same fresh page in.
_PIECES_PER_THREAD = 8


def is_as_expected(header: str) -> bool:
    """Compare the text of the installed c_api.h with what this module assumes."""
    header = re.sub(r"//.*", "", header)
    for name, expected in _STRUCTURES.items():
        body = re.search(rf"struct XLA_FFI_{name} {{([^}}]*)}}", header)
        members = re.findall(r"(?:XLA_FFI_)?(\w+)\)?;", body[1]) if body else []
        if not re.match(f"{expected} ", f"{' '.join(members)} }} "):
            return False
    facts = [rf"API_MAJOR {_MAJOR}\b", rf"Extension_Metadata = {_ASKS_FOR_VERSION}\b"]
    return all(re.search(fact, header) for fact in facts)


# The handler for a module's kernel. It calls the function of `shared_ir`.
HANDLER_IR = """
declare void @handle(ptr, ptr) nonlazybind
define ptr @from_xla(ptr %frame) nounwind {
    call void @handle(ptr %frame, ptr @kernel)
    ret ptr null
}"""


def shared_ir() -> str:
    """Write `handle`, which serves every kernel, and calls `driver`'s function."""
    memory = "declare ptr @malloc(i64)\ndeclare void @free(ptr)\n"
    return driver.DECLARATION + memory + huge_pages.ir() + _handle() + _helpers()


def _handle() -> str:
    w = Writer()
    extension = w.word("%frame", _EXTENSION, "ptr")
    with (
        w.unless(f"eq ptr {extension}, null"),
        w.unless(f"ne i32 {w.word(extension, 1, 'i32')}, {_ASKS_FOR_VERSION}"),
    ):
        version = f"{{i64 24, ptr null, i32 {_MAJOR}, i32 {_MINOR}, i32 0}}"
        w.set_word(w.word(extension, 3, "ptr"), 1, f"{{i64, ptr, i32, i32, i32}} {version}")
        w.jump("exit")
    attribute = w.word(w.word(w.word("%frame", _ATTRIBUTES, "ptr"), 0, "ptr"), 2, "ptr")
    w.do(f"%piece = load i64, ptr {attribute}")
    table = w.at(attribute, 1)
    count = w.word(table, JOBS)
    buffers = _buffers(w, count)
    with w.unless(f"sle i64 {count}, {w.let('mul i64 %piece, 2')}"):
        job = w.let(f"call ptr @malloc(i64 {8 * _JOB_SIZE})")
        with w.unless(f"eq ptr {job}, null"):
            for word, pointer in [(_KERNEL, "%kernel"), (_TABLE, table), (_BUFFERS, buffers)]:
                w.set_word(job, word, f"ptr {pointer}")
            _share(w, job, count)
            w.jump("exit")
    w.let(f"call i32 @run(ptr %kernel, ptr {table}, ptr {buffers}, i64 0, i64 {count})")
    w.do("br label %exit")
    w.start_block("exit")
    w.do("ret void")
    return w.function("void @handle(ptr %frame, ptr %kernel)")


def _buffers(w: Writer, count: str) -> str:
    inputs, total = w.word("%kernel", Header.INPUTS), w.word("%kernel", Header.BUFFERS)
    buffers = w.let(f"alloca ptr, i64 {total}")

    def data(side: int, index: str) -> str:
        return w.word(w.word(w.word("%frame", side, "ptr"), index, "ptr"), 3)

    with w.counting(0, inputs) as (i, _):
        w.set_word(buffers, i, f"i64 {data(_ARGUMENTS, i)}")
    with w.counting(inputs, total) as (i, _):
        output = data(_RESULTS, w.let(f"sub i64 {i}, {inputs}"))
        w.set_word(buffers, i, f"i64 {output}")
        size = w.let(f"mul i64 {count}, {w.word(w.at('%kernel', Header.ITEM_SIZES), i)}")
        w.do(f"call void @ask_for_huge_pages(i64 {output}, i64 {size})")
    return buffers


def _share(w: Writer, job: str, count: str) -> None:
    """Work on the job beside XLA's threads, and wait only for the pieces that they have begun."""
    context, answer = f"ptr {w.word('%frame', _CONTEXT, 'ptr')}", w.let("alloca i64")
    w.set_word(answer, 0, "i64 1")
    _try_api(w, _COUNT_THREADS, [context, f"ptr {answer}"])
    threads = w.let(f"call i64 @llvm.smax(i64 {w.word(answer, 0)}, i64 1)")
    threads = w.let(f"call i64 @llvm.smin(i64 {threads}, i64 {w.let(f'udiv i64 {count}, %piece')})")
    even = w.let(f"udiv i64 {count}, {w.let(f'mul i64 {threads}, {_PIECES_PER_THREAD}')}")
    piece = w.let(f"call i64 @llvm.smax(i64 %piece, i64 {w.let(f'and i64 {even}, -64')})")
    for word, n in [(_USERS, threads), (_CLAIMED, 0), (_DONE, 0), (_COUNT, count), (_PIECE, piece)]:
        w.set_word(job, word, f"i64 {n}")
    with w.counting(1, threads):
        error = _try_api(w, _SCHEDULE, [context, "ptr @help", f"ptr {job}"])
        with w.unless(f"eq ptr {error}, null"):
            w.do(f"call void @leave(ptr {job})")
    w.do(f"call void @work(ptr {job})")
    w.do("br label %wait")
    w.start_block("wait")
    done = w.let(f"load atomic i64, ptr {w.at(job, _DONE)} acquire, align 8")
    w.jump_if(f"slt i64 {done}, {count}", "wait")
    w.do(f"call void @leave(ptr {job})")


def _call_api(w: Writer, function: int, fields: list[str]) -> str:
    fields = [f"i64 {8 * (2 + len(fields))}", "ptr null", *fields]
    arguments = w.let(f"alloca i64, i64 {len(fields)}")
    for i, field in enumerate(fields):
        w.set_word(arguments, i, field)
    return w.let(
        f"call ptr {w.word(w.word('%frame', _API, 'ptr'), function, 'ptr')}(ptr {arguments})"
    )


def _try_api(w: Writer, function: int, fields: list[str]) -> str:
    """Call XLA, which may have no threads to offer. The result is null for success."""
    error = _call_api(w, function, fields)
    with w.unless(f"eq ptr {error}, null"):
        _call_api(w, _DESTROY_ERROR, [f"ptr {error}"])
    return error


def _helpers() -> str:
    work = w = Writer()
    w.do("br label %claim")
    w.start_block("claim")
    count, piece = w.word("%job", _COUNT), w.word("%job", _PIECE)
    start = w.let(f"atomicrmw add ptr {w.at('%job', _CLAIMED)}, i64 {piece} monotonic")
    with w.unless(f"sge i64 {start}, {count}"):
        stop = w.let(f"call i64 @llvm.smin(i64 {w.let(f'add i64 {start}, {piece}')}, i64 {count})")
        plan = ", ".join(f"ptr {w.word('%job', i, 'ptr')}" for i in (_KERNEL, _TABLE, _BUFFERS))
        w.let(f"call i32 @run({plan}, i64 {start}, i64 {stop})")
        items = w.let(f"sub i64 {stop}, {start}")
        w.let(f"atomicrmw add ptr {w.at('%job', _DONE)}, i64 {items} release")
        w.jump("claim")
    w.do("ret void")

    leave = w = Writer()
    users = w.let(f"atomicrmw sub ptr {w.at('%job', _USERS)}, i64 1 acq_rel")
    with w.unless(f"ne i64 {users}, 1"):
        w.do("call void @free(ptr %job)")
    w.do("ret void")

    both = Writer()
    both.lines += ["call void @work(ptr %job)", "call void @leave(ptr %job)", "ret void"]
    bodies = {"work": work, "leave": leave, "help": both}
    return "".join(w.function(f"internal void @{name}(ptr %job)") for name, w in bodies.items())
