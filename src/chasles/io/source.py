"""From a file's bytes to its text, read once and a block at a time."""

from __future__ import annotations

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from itertools import chain, tee
from math import inf
from typing import Any

from . import progress
from .options import FileError, Path

BLOCK_BYTES = 2 << 20
# Tables stop far sooner, but COLMAP keeps all of an image's points on one line.
_LONGEST_LINE = 16 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Source:
    """A file whose first lines can be looked at before it is read. A pipe works too."""

    def __init__(self, path: Path, blocks: Iterator[bytes] | None = None) -> None:
        self.path = path
        self.remarks: list[str] = []
        """What a format has left out so far."""
        self._rest = text_blocks(path) if blocks is None else blocks

    @cached_property
    def start(self) -> bytes:
        start = next(self._rest, b"")
        if b"\0" in start[:1024]:
            raise FileError(self.path, "this is not text, nor a binary format that can be read")
        return start

    def blocks(self) -> Iterator[bytes]:
        return chain([self.start], self._rest)

    def again(self) -> Source:
        """Return a twin, before any reading. What one reads is held for the other."""
        self._rest, rest = tee(self._rest)
        return Source(self.path, rest)


def suffix_of(path: Path) -> str:
    """Return the suffix in lower case, without any ".gz" after it."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a whole file, which may be gzipped, with line feeds for line ends."""
    return _with_line_feeds(b"".join(_as_utf8(path, encoding))).decode()


def text_blocks(path: Path) -> Iterator[bytes]:
    """Yield whole lines as UTF-8, each ended by a line feed."""
    rest = b""
    for chunk in _as_utf8(path, None):
        text = rest + chunk
        # A carriage return at the very end may yet be followed by its line feed.
        end = (text.rfind(b"\n") + 1) or (text.rfind(b"\r", 0, -1) + 1)
        rest = text[end:]
        if len(rest) > _LONGEST_LINE:
            raise FileError(path, "a line is past the limit, which in a table is 1 MiB")
        if end:
            yield _with_line_feeds(text[:end])
    if rest:
        yield _with_line_feeds(rest).removesuffix(b"\n") + b"\n"


def chunks(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes, unpacked if they are gzipped. Most chunks end with a line."""
    with open(path, "rb") as stored:
        size = os.fstat(stored.fileno()).st_size
        with _unpacked(path, stored) as file:
            while chunk := file.read(BLOCK_BYTES):
                yield chunk + file.readline(BLOCK_BYTES)
                if size:
                    progress.report(f"Reading {path}", stored.tell(), size)


@contextmanager
def _unpacked(path: Path, stored: Any) -> Iterator[Any]:
    if stored.peek(2)[:2] != b"\x1f\x8b":
        yield stored
        return
    # ISA-L inflates three times as fast as zlib.
    igzip: Any = import_module("isal.igzip")

    try:
        yield igzip.IGzipFile(fileobj=stored)
    except (EOFError, igzip.BadGzipFile, igzip.isal_zlib.error) as error:
        raise FileError(path, f"the gzip data is damaged: {error}") from None


def _as_utf8(path: Path, encoding: str | None) -> Iterator[bytes]:
    decoder = None
    try:
        for chunk in chunks(path):
            # ASCII reads alike in UTF-8 and Windows-1252, so only other bytes can tell them apart.
            if decoder is None and (encoding or not chunk.isascii()):
                decoder = codecs.getincrementaldecoder(encoding or encoding_of(path, chunk))()
            yield decoder.decode(chunk).removeprefix("\ufeff").encode() if decoder else chunk
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        cause = f"this is not all {error.encoding} text: save it as UTF-8"
        raise FileError(path, cause) from None


def encoding_of(path: Path, chunk: bytes) -> str:
    from charset_normalizer import from_bytes

    # A chunk of UTF-16 ends in the first half of a line feed.
    whole = chunk.removesuffix(b"\n") if len(chunk) % 2 else chunk
    found = from_bytes(whole, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    if not found:
        raise FileError(path, "this is not text in UTF-8, UTF-16 or Windows-1252")
    # The library ranks by how much the text is like prose, which a table is not.
    return min((match.encoding for match in found), key=_ENCODINGS.index)


def _with_line_feeds(text: bytes) -> bytes:
    # The second round is for CR CR LF, from programs that write CR LF in Windows's text mode.
    for ending in (b"\r\n", b"\r\n", b"\r"):
        text = text.replace(ending, b"\n") if b"\r" in text else text
    return text
