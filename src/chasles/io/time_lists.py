"""Times for rows that have none: from a rate, or from a file of times."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..trajectories import clock
from .options import FileError, Options, Path, as_file_error, nanoseconds_in
from .parsing import NO_TIME
from .profile import TABLE
from .source import Source
from .table.cells import Cells
from .table.names import meaning
from .table.numbers import parsed_times
from .table.splitting import split
from .table.times import column_of_times


def times_of(
    path: Path, counts: Array, rate: Any, options: Options, are_frames: bool = False
) -> Array:
    """Return the times of numbered rows: at a rate, or from the file of `options.times`."""
    if options.times is None:
        with as_file_error(path):
            return clock.ticks(counts, rate)
    times = read_times(Source(options.times), options.time_unit)
    if len(times) == len(counts):
        return times
    if are_frames and 0 <= counts.min() <= counts.max() < len(times):
        return times[counts]
    raise FileError(
        path, f"there are {len(counts)} rows, but {options.times} has {len(times)} times"
    )


def read_times(source: Source, unit: str | None) -> Array:
    """Read a file of one time a line, which may be followed by a label such as an image's name."""
    cells = Cells(source, TABLE, least_numbers=1)
    layout, path = cells.layout, source.path
    if layout.width > 2 or layout.numbers(1):
        raise FileError(path, "a file of times has one number a line, and at most a label after it")
    title = split(layout.titles[-1].lstrip("#%/ "), layout.separator) if layout.titles else []
    stated = (meaning(title[0]).unit if title else None) or ""
    with as_file_error(path):
        time = column_of_times(layout, [0], unit or (stated if nanoseconds_in(stated) else None))
    parts = []
    for block in (cells.parse(piece, [], [0]) for piece in cells.pieces()):
        parts.append(parsed_times(cells, block, time))
        for line in block.lines[parts[-1] == NO_TIME][:1]:
            raise FileError(path, "the time is missing", int(line))
    return np.concatenate(parts)
