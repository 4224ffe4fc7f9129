"""Rotations or poses at known times."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

from .differentiating import Differentiating
from .resampling import Method
from .series import DataWarning, LengthUnit, given_times
from .transforming import Transforming

__all__ = ["DataWarning", "LengthUnit", "Method", "Trajectory", "given_times"]


class Trajectory(Transforming, Differentiating):
    """An immutable series of rotations (SO3) or poses (SE3), each from body to world.

    - `poses`: of shape (N,), or a `Gaussian` about them. A pose that is NaN was hidden, and counts
      as a gap.
    - `seconds`, or integer `times_ns`: the times (N,), which may repeat but not go back. Without
      them, as from a KITTI file, everything works that needs none.
    - `length_unit`: "m" states that the positions are in metres.
    - `names`: one for each pose, such as those of a camera's images. `ch.compare` pairs by them.

    >>> tr = ch.Trajectory(SO3.about_z([0.0, 1.0]), seconds=[10, 12])
    >>> print(tr.at(10.5).angle().round(9))
    0.25
    """

    __slots__ = ()

    def write(
        self,
        path: str | PathLike[str],
        format: str | None = None,
        *,
        rotation: str | None = None,
        degrees: bool = False,
        force: bool = False,
        names: Sequence[str] | None = None,
    ) -> None:
        """Write a file, by default in the format that its suffix names.

        The formats are tum, kitti, euroc, openvins, csv, colmap and nerfstudio.
        `rotation` and `degrees` choose a CSV's columns. `names` are those of the images for colmap
        and nerfstudio, by default the trajectory's own. Only `force` replaces an existing file.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     ch.read("examples/sample.tum").write(f"{folder}/a.csv", rotation="rotvec")
        ...     len(ch.read(f"{folder}/a.csv"))
        61
        """
        from ..io.writing import write

        notes = write(
            self, path, format, rotation=rotation, degrees=degrees, force=force, names=names
        )
        for note in notes:
            warnings.warn(note, DataWarning, stacklevel=2)

    def to_pandas(self, *, rotation: str = "xyzw", degrees: bool = False) -> Any:
        """Return a pandas DataFrame with a row for each sample, which `ch.read` reads back.

        `rotation` and `degrees` choose its columns, as for a CSV.

        >>> list(ch.Trajectory(SO3.about_z([0.0]), seconds=[1]).to_pandas().columns)
        ['time (ns)', 'qx', 'qy', 'qz', 'qw']
        """
        from ..io.writing import as_data_frame

        return as_data_frame(self, "pandas", rotation, degrees)

    def to_polars(self, *, rotation: str = "xyzw", degrees: bool = False) -> Any:
        """Return a Polars DataFrame with the columns of `to_pandas`.

        >>> ch.Trajectory(SO3.about_z([0.0]), seconds=[1]).to_polars(rotation="wxyz").row(0)
        (1000000000, 1.0, 0.0, 0.0, 0.0)
        """
        from ..io.writing import as_data_frame

        return as_data_frame(self, "polars", rotation, degrees)
