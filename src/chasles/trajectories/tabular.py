"""Results that can become a data frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from importlib import import_module
from typing import Any

from ..engine.arrays import Array


class Tabular(ABC):
    @abstractmethod
    def _columns(self) -> dict[str, Array]: ...

    def to_pandas(self) -> Any:
        """Return a pandas DataFrame with a row for each sample.

        >>> markers = ch.Markers(["knee"], np.zeros((2, 1, 3)), seconds=[0, 0.01])
        >>> len(markers.to_pandas())
        2
        """
        return import_module("pandas").DataFrame(self._columns())

    def to_polars(self) -> Any:
        """Return a Polars DataFrame with a row for each sample.

        >>> markers = ch.Markers(["knee"], np.zeros((2, 1, 3)), seconds=[0, 0.01])
        >>> len(markers.to_polars())
        2
        """
        return import_module("polars").DataFrame(self._columns())
