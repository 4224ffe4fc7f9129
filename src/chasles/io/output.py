"""Writing a file so that it is either complete or not there."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def check_output(path: str | os.PathLike[str], force: bool) -> Path:
    """Refuse a path that cannot be written, before any long work. Returns it, links resolved."""
    target = Path(os.path.realpath(path))
    if target.is_symlink():
        raise ValueError(f"{path} is a loop of symbolic links")
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} is not a regular file")
    if target.exists() and not force:
        raise FileExistsError(f"{path} exists: pass force=True (--force) to replace it")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {Path(path).parent} does not exist")
    return target


@contextmanager
def atomic_output(path: str | os.PathLike[str], force: bool = False) -> Iterator[BinaryIO]:
    """Give a temporary binary file, and rename it to `path` if the block succeeds."""
    target = check_output(path, force)
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(check_output(path, force))
    finally:
        temporary.unlink(missing_ok=True)
