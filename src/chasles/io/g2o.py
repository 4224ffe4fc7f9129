"""Pose graphs in the text format of g2o, as its sources in g2o/types define it."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import InvalidItemError, one_of
from ..estimation.pose_graph import Convention, PoseGraph
from ..groups.se2 import SE2
from ..groups.se3 import SE3
from ..groups.sim3 import Sim3
from ..groups.so2 import SO2
from ..groups.so3 import SO3
from .options import FileError, Path
from .output import atomic_output
from .source import Source


class _Layout(NamedTuple):
    group: Any
    size: int  # of a pose
    decode: Callable[[Array], Any]
    encode: Callable[[Any], Array]
    order: list[int]  # For each entry of our tangent vectors, its place in g2o's error.
    camera: tuple[float, ...] = ()  # What a vertex has after its pose, by default.


# By what follows VERTEX_ and EDGE_.
_LAYOUTS = {
    "SE2": _Layout(
        SE2,
        3,
        lambda x: SE2.from_parts(SO2.from_angle(x[:, 2]), x[:, :2]),
        lambda g: np.column_stack([g.translation, g.rotation.as_angle()]),
        [2, 0, 1],
    ),
    "SE3:QUAT": _Layout(
        SE3,
        7,
        lambda x: SE3.from_parts(SO3.from_xyzw(x[:, 3:]), x[:, :3]),
        lambda g: np.column_stack([g.translation, g.rotation.as_xyzw()]),
        [3, 4, 5, 0, 1, 2],
    ),
    "SIM3:EXPMAP": _Layout(Sim3, 7, Sim3.exp, Sim3.log, [*range(7)], (1.0, 1.0, 0.0, 0.0)),
}


def _slopes(layout: _Layout, convention: str) -> Array:
    """Return what g2o's information is multiplied by. A quaternion's vector part is ω/2."""
    one_of("convention", convention, ("g2o", "gtsam"))
    slopes = np.ones(len(layout.order))
    if layout.group is SE3 and convention == "g2o":
        slopes[:3] = 0.5
    return np.outer(slopes, slopes)


@dataclass
class _Records:
    """The records of one kind: each has some ids, and then some numbers."""

    id_count: int
    number_count: int
    lines: list[int] = field(default_factory=list)
    ids: array[int] = field(default_factory=lambda: array("q"))
    numbers: array[float] = field(default_factory=lambda: array("d"))

    def add(self, words: list[bytes], line: int) -> None:
        if len(words) != 1 + (count := self.id_count + self.number_count):
            raise ValueError(f"{words[0].decode()} takes {count} numbers, not {len(words) - 1}")
        self.ids.extend(_parsed(int, words[1 : 1 + self.id_count]))
        self.numbers.extend(_parsed(float, words[1 + self.id_count :]))
        self.lines.append(line)

    def arrays(self) -> tuple[Array, Array]:
        ids, numbers = np.array(self.ids, np.int64), np.array(self.numbers)
        return ids.reshape(-1, self.id_count), numbers.reshape(-1, self.number_count)


def _parsed(kind: Any, words: list[bytes]) -> list[Any]:
    numbers = []
    for word in words:
        try:
            numbers.append(kind(word))
        except ValueError:
            expected = "a vertex's id" if kind is int else "a number"
            raise ValueError(f"{word.decode()[:40]!r} is not {expected}") from None
    return numbers


def _lines(path: Path) -> Iterator[tuple[int, list[bytes]]]:
    lines = (line for block in Source(path).blocks() for line in block.splitlines())
    for number, line in enumerate(lines, 1):
        if words := line.partition(b"#")[0].split():
            yield number, words


def _records(path: Path) -> tuple[_Layout, _Records, _Records, dict[int, int]]:
    """Return the layout, the vertices, the edges, and the line of each fixed id."""
    kinds: dict[bytes, _Records] = {}
    fixed: dict[int, int] = {}
    for line, words in _lines(path):
        try:
            if words[0] == b"FIX":
                fixed |= dict.fromkeys(_parsed(int, words[1:]), line)
                continue
            if words[0] not in kinds:
                layout, name = _layout_of(words[0].decode(), kinds)
                n = len(layout.order)
                kinds[f"VERTEX_{name}".encode()] = _Records(1, layout.size + len(layout.camera))
                kinds[f"EDGE_{name}".encode()] = _Records(2, layout.size + n * (n + 1) // 2)
            kinds[words[0]].add(words, line)
        except OverflowError:
            raise FileError(path, "an id does not fit into 64 bits", line) from None
        except ValueError as error:
            raise FileError(path, str(error), line) from None
    if not kinds or not [*kinds.values()][1].lines:
        raise FileError(path, "there are no edges")
    vertices, edges = kinds.values()
    return layout, vertices, edges, fixed


def _layout_of(tag: str, seen: dict[bytes, _Records]) -> tuple[_Layout, str]:
    part, _, name = tag.partition("_")
    if part not in ("VERTEX", "EDGE") or name not in _LAYOUTS:
        known = f"FIX, and VERTEX_ or EDGE_ with {', '.join(_LAYOUTS)}"
        raise ValueError(f"the record {tag[:40]!r} is unknown; a pose graph has {known}")
    if seen:
        raise ValueError(f"{tag} cannot be in one graph with {[*seen][1].decode()}")
    return _LAYOUTS[name], name


def read_g2o(path: Path, *, convention: Convention = "g2o") -> PoseGraph[Any]:
    """Read a graph of SE2, SE3 or Sim3 poses. Its nodes are in the order of their `ids`.

    In space, g2o's information is over the quaternion's vector part, which is half the rotation
    vector. GTSAM reads and writes it as if it were over the rotation vector itself: pass
    `convention="gtsam"` for files from GTSAM, or to get its results.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "step.g2o")
    ...     _ = path.write_text("EDGE_SE2 4 7 1 0 0 1 0 0 1 0 1")
    ...     read_g2o(path).ids.tolist()
    [4, 7]
    """
    layout, vertices, edges, fixed = _records(path)
    (vertex_ids, guesses), (ends, numbers) = vertices.arrays(), edges.arrays()
    ids, firsts = np.unique(vertex_ids if vertices.lines else ends, return_index=True)

    def refuse(is_bad: Array, lines: list[int], cause: Callable[[int], str]) -> None:
        if is_bad.any():
            raise FileError(path, cause(is_bad.argmax()), lines[is_bad.argmax()])

    for records, table in (vertices, guesses), (edges, numbers):
        refuse(~np.isfinite(table).all(1), records.lines, lambda i: "a number is not finite")
    is_repeat = ~np.isin(np.arange(len(vertex_ids)), firsts)
    refuse(is_repeat, vertices.lines, lambda i: f"vertex {vertex_ids[i, 0]} is given twice")
    is_new = ~np.isin(ends, ids)
    refuse(is_new.any(1), edges.lines, lambda i: f"there is no vertex {ends[i][is_new[i]][0]}")
    refuse(
        ~np.isin([*fixed], ids), [*fixed.values()], lambda i: f"there is no vertex {[*fixed][i]}"
    )

    n, records = len(layout.order), vertices
    places = np.zeros((n, n), int)
    places[np.triu_indices(n)] = layout.size + np.arange(n * (n + 1) // 2)
    places = np.maximum(places, places.T)[np.ix_(layout.order, layout.order)]
    try:
        guess = layout.decode(guesses[:, : layout.size])[firsts] if vertices.lines else None
        records = edges
        graph = PoseGraph(
            np.searchsorted(ids, ends),
            layout.decode(numbers[:, : layout.size]),
            numbers.take(places, 1) * _slopes(layout, convention),
            order="rotation-first",
            guess=guess,
            fixed=np.searchsorted(ids, [*fixed]) if fixed else 0,
            ids=ids,
        )
    except InvalidItemError as error:
        raise FileError(path, error.cause, records.lines[error.index[0]]) from None
    if layout.camera and vertices.lines:
        graph._cameras = guesses[firsts, layout.size :]
    return graph


def write_g2o(graph: PoseGraph[Any], path: Path, poses: Any, convention: str, force: bool) -> None:
    names = [name for name, layout in _LAYOUTS.items() if isinstance(graph.measured, layout.group)]
    if not names:
        raise ValueError(f"g2o has no records for {type(graph.measured).__name__}")
    name, layout = names[0], _LAYOUTS[names[0]]
    back = np.argsort(layout.order)
    a, b = (back[i] for i in np.triu_indices(len(back)))
    information = (graph._information / _slopes(layout, convention))[:, a, b]

    def lines(tag: str, ids: Array, *tables: Array) -> Iterator[bytes]:
        for own, numbers in zip(ids.tolist(), np.hstack(tables), strict=True):
            yield f"{tag} {' '.join(map(repr, own + numbers.tolist()))}\n".encode()

    with atomic_output(path, force) as file:
        if poses is not None:
            default = np.tile(layout.camera, (len(poses), 1))
            cameras = default if graph._cameras is None else graph._cameras
            file.writelines(
                lines(f"VERTEX_{name}", graph.ids[:, None], layout.encode(poses), cameras)
            )
        measured = layout.encode(graph.measured)
        file.writelines(lines(f"EDGE_{name}", graph.ids[graph.edges], measured, information))
        # Without FIX, the reader holds the least id.
        if graph.fixed.tolist() != [graph.ids.argmin()]:
            file.writelines(f"FIX {own}\n".encode() for own in graph.ids[graph.fixed].tolist())
