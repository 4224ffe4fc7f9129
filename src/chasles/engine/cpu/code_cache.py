"""Keeping machine code on disk, so that the next process need not compile it again.

The cache is direct-mapped: a hash picks one of 4,096 files, so it is bounded without any
bookkeeping. A file begins with the hash of its source and its code together. One that belongs to
another source, or that two processes wrote at once, therefore counts as missing.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

_HASH_BYTES = 32


def _folder() -> str | None:
    """Return the folder, unless it is turned off, or someone else could put code into it."""
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = os.environ.get("CHASLES_CACHE_DIR", os.path.join(caches, "chasles"))
    if not os.path.isabs(folder):
        return None
    with suppress(OSError):
        os.makedirs(folder, 0o700, exist_ok=True)
        status = os.stat(folder)
        is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        if os.name != "posix" or (status.st_uid == os.geteuid() and not is_shared):
            return folder
    return None


def cached(source: str, compile_it: Callable[[], bytes]) -> bytes:
    """Return the code for a source, which must spell out all that the code depends on."""
    if not (folder := _folder()):
        return compile_it()
    key = sha256(source.encode()).digest()
    path = os.path.join(folder, f"{key.hex()[:3]}.code")
    with suppress(OSError), open(path, "rb") as file:
        check, code = file.read(_HASH_BYTES), file.read()
        if check == sha256(key + code).digest():
            return code
    code = compile_it()
    with suppress(OSError), open(path, "wb") as file:
        file.write(sha256(key + code).digest() + code)
    return code
