"""Transposing between an array of structures in memory and a structure of arrays in registers.

Wide items move in runs whose lengths are powers of two, as square blocks. That takes few shuffles
of few kinds, which is quicker to run and to compile than what LLVM makes of one long shuffle.
"""

from __future__ import annotations

from collections.abc import Sequence

from .vector_ir import VectorWriter

# Up to these widths, one long shuffle measured faster.
_WIDEST_PLAIN_LOAD, _WIDEST_PLAIN_STORE = 3, 4


def load_packed(w: VectorWriter, first: str, width: int) -> list[str]:
    if width > _WIDEST_PLAIN_LOAD:
        return load_items(w, [w.at(first, i * width, w.float) for i in range(w.lanes)], width)
    kind = w.per_lane(w.float, width)
    items = w.let(f"load {kind}, ptr {first}, align 1")
    return [
        w.shuffle(kind, items, "poison", range(i, width * w.lanes, width)) for i in range(width)
    ]


def load_items(w: VectorWriter, items: Sequence[str], width: int) -> list[str]:
    """Read `width` scalars at each lane's address."""
    vectors = [""] * width
    for run in _runs(w, width):
        n = len(run)
        parts = [
            w.let(f"load <{n} x {w.float}>, ptr {w.at(item, run.start, w.float)}, align 1")
            for item in items
        ]
        rows = [_joined(w, parts[i::n], n) for i in range(n)]
        vectors[run.start : run.stop] = _transposed(w, rows)
    return vectors


def store_packed(w: VectorWriter, first: str, vectors: Sequence[str]) -> None:
    width = len(vectors)
    if width <= _WIDEST_PLAIN_STORE:
        picks = (i * w.lanes + lane for lane in range(w.lanes) for i in range(width))
        kind = w.per_lane(w.float, 1 << (width - 1).bit_length())
        items = w.shuffle(kind, _joined(w, vectors, w.lanes), "poison", picks)
        w.do(f"store {w.per_lane(w.float, width)} {items}, ptr {first}, align 1")
        return
    for run in _runs(w, width):
        n, rows = len(run), _transposed(w, vectors[run.start : run.stop])
        for lane in range(w.lanes):
            part = w.shuffle(w.floats, rows[lane % n], "poison", range(lane // n * n, w.lanes)[:n])
            target = w.at(first, lane * width + run.start, w.float)
            w.do(f"store <{n} x {w.float}> {part}, ptr {target}, align 1")


def _runs(w: VectorWriter, width: int) -> list[range]:
    """Cover an item. The last run may overlap the one before, but none leaves the item."""
    longest = min(1 << (width.bit_length() - 1), w.register_lanes)
    runs = [range(start, start + longest) for start in range(0, width - longest + 1, longest)]
    if left := width % longest:
        runs.append(range(width - (1 << (left - 1).bit_length()), width))
    return runs


def _joined(w: VectorWriter, parts: Sequence[str], length: int) -> str:
    while len(parts) > 1:
        pairs = zip(parts[::2], [*parts[1::2], "poison"], strict=False)
        parts = [w.shuffle(f"<{length} x {w.float}>", a, b, range(2 * length)) for a, b in pairs]
        length *= 2
    return parts[0]


def _transposed(w: VectorWriter, vectors: Sequence[str]) -> list[str]:
    """Transpose each square block of n vectors, in log n rounds."""
    rows, lanes = list(vectors), w.lanes
    for bit in (1 << i for i in range(len(rows).bit_length() - 1)):
        low = [lanes + lane - bit if lane & bit else lane for lane in range(lanes)]
        high = [lanes + lane if lane & bit else lane + bit for lane in range(lanes)]
        rows = [
            w.shuffle(w.floats, rows[i & ~bit], rows[i | bit], high if i & bit else low)
            for i in range(len(rows))
        ]
    return rows
