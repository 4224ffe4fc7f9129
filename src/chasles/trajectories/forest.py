"""Trees that grow by joining, and the route between two of their nodes."""

from __future__ import annotations

from typing import Generic, TypeVar

Label = TypeVar("Label")


class Forest(Generic[Label]):
    """Named nodes and labelled edges, without loops. Any name is a tree until it is joined.

    Each node knows its way to its root, so a route costs only its own length. Joining hangs the
    smaller tree on the larger (union by size), so no node moves more than log₂ n times.
    """

    def __init__(self) -> None:
        self._edges: dict[str, list[tuple[str, Label]]] = {}
        self._up: dict[str, tuple[str, Label]] = {}
        self._roots: dict[str, str] = {}
        self._depths: dict[str, int] = {}
        self._sizes: dict[str, int] = {}

    def root(self, node: str) -> str:
        return self._roots.get(node, node)

    def joins(self, a: str, b: str) -> bool:
        return self._roots.get(a, a) == self._roots.get(b, b)

    def join(self, a: str, b: str, label: Label) -> None:
        """Add an edge between two nodes that no route joins yet."""
        if self._sizes.get(self.root(a), 1) < self._sizes.get(self.root(b), 1):
            a, b = b, a
        root = self.root(a)
        self._sizes[root] = self._sizes.get(root, 1) + self._sizes.pop(self.root(b), 1)
        pending = [(a, b, label)]
        while pending:
            above, node, own = pending.pop()
            self._up[node], self._roots[node] = (above, own), root
            self._depths[node] = self._depths.get(above, 0) + 1
            pending += [(node, *edge) for edge in self._edges.get(node, ()) if edge[0] != above]
        self._edges.setdefault(a, []).append((b, label))
        self._edges.setdefault(b, []).append((a, label))

    def route(self, start: str, end: str) -> list[tuple[str, Label]]:
        """List the edges between two nodes of one tree, each with the node that it leaves."""
        rising, falling, depths = [], [], self._depths
        while start != end:
            if depths.get(start, 0) >= depths.get(end, 0):
                above, label = self._up[start]
                rising.append((start, label))
                start = above
            else:
                end, label = self._up[end]
                falling.append((end, label))
        return rising + falling[::-1]
