"""Reading the positions of markers from TRC and C3D files.

TRC is Motion Analysis's format, as OpenSim's manual describes it. C3D is described at c3d.org.
"""

from __future__ import annotations

import io
import re
import warnings
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from ..engine.arrays import Array
from ..engine.errors import one_of
from ..sensors.markers import Markers
from ..trajectories import clock
from ..trajectories.trajectory import DataWarning
from . import arrow
from .options import LENGTH_UNITS, FileError, Path, as_file_error, option
from .parsing import BadCellError, floats
from .source import Source, chunks, suffix_of

MOST_MARKERS = 5000
# Times are often written to the millisecond.
_TIME_ROUNDING = 1.001e-3
# A model's results, which C3D keeps among the points.
_NOT_MARKERS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")


class _Stored(NamedTuple):
    names: list[str]
    times_ns: Array
    positions: Array
    unit: str
    declared_frames: int
    notes: tuple[str, ...] = ()


def read_markers(path: Path, *, length_unit: str | None = None) -> Markers:
    """Read a TRC or C3D file, which may be gzipped. The axes stay as they are in the file.

    Lengths become metres, and `length_unit` replaces the unit that the file states. A hidden marker
    becomes NaN, as does one at exactly (0, 0, 0). One without a label is named by its place, as
    in "marker 40". The limit is 5,000 markers. The result's `positions` are (frames, markers, 3).

    >>> import pathlib, tempfile
    >>> rows = [
    ...     "PathFileType;4", "DataRate;NumFrames;NumMarkers;Units", "100;1;1;mm",
    ...     "Frame#;Time;Heel", ";;X1;Y1;Z1", "1;0.0;10;20;30",
    ... ]  # fmt: skip
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "walk.trc")
    ...     _ = path.write_text("\\n".join(rows).replace(";", "\\t"))
    ...     ch.read_markers(path)["Heel"]
    array([[0.01, 0.02, 0.03]])
    """
    if length_unit is not None:
        one_of("length_unit", length_unit, LENGTH_UNITS)
    with as_file_error(path):
        stored = _c3d(path) if suffix_of(path) == ".c3d" else _trc(path)
        from .table.names import known_unit

        unit = length_unit or known_unit(stored.unit)
        if unit not in LENGTH_UNITS:
            cause = f"the unit {stored.unit!r} is not known" if stored.unit else "no unit is stated"
            raise ValueError(f"{cause}: pass {option('length_unit', 'mm')} or the like")
        positions = stored.positions
        positions[~positions.any(axis=-1)] = np.nan
        positions *= LENGTH_UNITS[unit]
        markers = Markers(stored.names, positions, times_ns=stored.times_ns)
    frames = f"it declares {stored.declared_frames} frames, and holds {len(markers)}"
    for note in [frames] * (len(markers) != stored.declared_frames) + list(stored.notes):
        warnings.warn(f"{path}: {note}: kept all", DataWarning, stacklevel=2)
    return markers


def _require_count(markers: int) -> None:
    if not 0 < markers <= MOST_MARKERS:
        raise ValueError(f"there are {markers} markers, and the limits are 1 and {MOST_MARKERS}")


def _words(line: str) -> list[str]:
    words = (word.strip(' "') for word in line.split("\t" if "\t" in line else None))
    return [word for word in words if word]


def _trc(path: Path) -> _Stored:
    source = Source(path)
    blocks = source.blocks()
    # A spreadsheet saves the tabs as commas or semicolons.
    if mark := re.match(rb'[" ]*PathFileType"?([,;])', source.start):
        blocks = (block.replace(mark[1], b"\t") for block in blocks)
    *start, rest = next(blocks).split(b"\n", 5)
    header = [line.decode() for line in start]
    if len(header) < 5 or not header[0].lstrip('" ').startswith("PathFileType"):
        raise ValueError("a TRC file begins with PathFileType and four more lines of header")
    keys, values = map(_words, header[1:3])
    # Runs of tabs only line the values up, unless a value is missing.
    if len(keys) != len(values):
        keys, values = (x.split("\t" if "\t" in x else None) for x in header[1:3])
    facts = {key.strip(): value.strip() for key, value in zip(keys, values, strict=False)}
    try:
        rate = float(facts["DataRate"].replace(",", "."))
        count, declared = int(facts["NumMarkers"]), int(facts["NumFrames"])
    except (KeyError, ValueError):
        cause = "the header needs numbers for DataRate, NumFrames and NumMarkers"
        raise FileError(path, cause, 3) from None
    _require_count(count or 1)
    labels = _labels(path, header[3], header[4], count)
    notes = (f"it declares {count} markers, and names {len(labels)}",) * (count != len(labels))
    first_line, parts = 6, []
    for block in chain([rest], blocks):
        parts.append(_rows(path, block, first_line, 2 + 3 * len(labels)))
        first_line += block.count(b"\n")
    ends = np.cumsum([len(part) for part in parts])
    if not ends[-1]:
        raise ValueError("there are no frames")
    table = np.full((ends[-1], max(part.shape[1] for part in parts)), np.nan)
    for end, part in zip(ends, parts, strict=True):
        table[end - len(part) : end, : part.shape[1]] = part
    del parts
    _require_count(count := table.shape[1] // 3)
    times, positions = (
        _trc_times(table[:, 0], table[:, 1], rate),
        table[:, 2:].reshape(-1, count, 3),
    )
    return _Stored(_named(labels, count), times, positions, facts.get("Units", ""), declared, notes)


def _labels(path: Path, line: str, axes: str, declared: int) -> list[str]:
    """Return the labels in the order of the columns, with "" where a marker has none."""
    labels, count = _words(line)[2:], len(_words(axes)) // 3
    # NumMarkers may count unlabelled markers too, which the line of X1, Y1, Z1 then does not.
    if len(labels) in (declared, count):
        return labels
    # Otherwise, only its place above an X tells which marker has a label.
    cells = [cell.strip(' "') for cell in line.split("\t")[2:]]
    if len(cells) >= 3 * count > 0 and list(filter(None, cells[: 3 * count : 3])) == labels:
        return cells[: 3 * count : 3]
    raise FileError(path, f"{declared} markers are declared, but {len(labels)} are named", 4)


def _named(labels: list[str], count: int) -> list[str]:
    places = zip_longest(range(1, count + 1), labels[:count])
    return [label or f"marker {place}" for place, label in places]


def _rows(path: Path, block: bytes, first_line: int, width: int) -> Array:
    """Parse whole lines, whose cells lie between tabs, or else between spaces.

    Motion Analysis puts each frame's unlabelled markers after the `width` that the header names.
    """
    text = arrow.from_bytes(np.array([0, len(block)], np.int32), block.replace(b",", b"."))
    written = pc.split_pattern(text, "\n").flatten()
    lines = pc.ascii_trim_whitespace(written)
    numbers = first_line + np.flatnonzero(is_filled := np.diff(arrow.to_bytes(lines)[0]) > 0)
    written, lines = (x.filter(arrow.from_numpy(is_filled)) for x in (written, lines))
    has_tabs = pc.match_substring(lines, "\t")
    spaced = pc.ascii_split_whitespace(pc.if_else(has_tabs, arrow.text(""), lines))
    rows = pc.if_else(has_tabs, pc.split_pattern(pc.ascii_rtrim_whitespace(written), "\t"), spaced)
    counts = arrow.to_numpy(pc.list_value_length(rows), np.int32)
    # Hidden markers at the end of a row leave only tabs, and some writers drop those.
    may_be_cut = arrow.is_true(pc.match_substring(written, "\t"))
    for row in np.flatnonzero((counts % 3 != 2) | ((counts < width) & ~may_be_cut))[:1]:
        more = ", and three for each unlabelled marker" * bool(counts[row] > width)
        cause = f"the row has {counts[row]} cells, and needs {width}{more}"
        raise FileError(path, cause, int(numbers[row]))
    width = int(counts.max(initial=width))
    _require_count(width // 3 or 1)
    cells = pc.ascii_trim_whitespace(rows.flatten())
    cells = pc.if_else(pc.equal(cells, arrow.text("")), arrow.text("nan"), cells)
    table = np.full((len(counts), width), np.nan)
    try:
        table[np.arange(width) < counts[:, None]] = floats(cells, False)[1]
    except BadCellError as error:
        cell = error.args[0]
        cause = f"a cell is no number: {cells[cell].as_py()[:40]!r}"
        raise FileError(path, cause, int(numbers[counts.cumsum() > cell][0])) from None
    for number in numbers[~np.isfinite(table[:, :2]).all(1)][:1]:
        raise FileError(path, "the frame's number or time is missing", int(number))
    return table


def _trc_times(frames: Array, seconds: Array, rate: float) -> Array:
    """Undo the rounding of the times, if they agree with the rate. A stated rate may be stale."""
    stated = clock.from_seconds(seconds, "the time")
    if not 1e-3 < rate < 1e9 or np.abs(frames).max() > 2**53:
        return stated
    even = (frames - frames[0]) / rate
    if np.abs(seconds - seconds[0] - even).max() > _TIME_ROUNDING:
        return stated
    return stated[0] + clock.from_seconds(even)


def _c3d(path: Path) -> _Stored:
    try:
        import c3d  # type: ignore[import-untyped]
    except ImportError:
        raise ImportError('reading C3D needs an extra: pip install ".[c3d]" in a clone') from None
    content = b"".join(chunks(path))
    # The library warns of what many sound files lack, and fails in many ways on a damaged one.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return _c3d_contents(c3d.Reader(io.BytesIO(content)))
        except Exception as error:
            raise ValueError(
                f"this is no sound C3D file: {error or type(error).__name__}"
            ) from None


def _c3d_contents(reader: Any) -> _Stored:
    def texts(name: str) -> list[str]:
        found = reader.get(f"POINT:{name}")
        if found is None or not found.bytes:
            return []
        return [str(text).strip(" \0") for text in np.ravel(found.string_array)]

    count = int(reader.point_used)
    _require_count(count)
    # A parameter holds 255 labels at most, and the rest follow in LABELS2 and so on.
    labels = [x for i in range(1 + count // 255) for x in texts(f"LABELS{i + 1 if i else ''}")]
    labels = _named(labels, count)
    others = {label for name in _NOT_MARKERS for label in texts(name)}
    kept = np.flatnonzero([label not in others for label in labels])
    frames = [points[kept, :4] for _, points, _ in reader.read_frames(copy=False)]
    if not frames:
        raise ValueError("there are no frames")
    points = np.array(frames)
    positions = points[..., :3].astype(float)
    positions[points[..., 3] < 0] = np.nan
    # The rate is a float32, whose shortest decimal is the one that was meant.
    rate = float(str(np.float32(reader.point_rate)))
    times = clock.ticks(np.arange(len(frames)) + int(reader.first_frame) - 1, rate)
    unit = "".join(texts("UNITS")[:1])
    return _Stored([labels[i] for i in kept], times, positions, unit, int(reader.frame_count))
