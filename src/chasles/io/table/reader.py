"""From a table's cells to a recording."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ...engine.arrays import Array
from ...formulas.representations import REPRESENTATIONS
from .. import arrow, parsing
from ..geodetic import in_east_north_up
from ..options import FileError, NoSamplesError, Options, as_file_error, nanoseconds_in, option
from ..parallel import in_threads, joined
from ..profile import Profile
from ..recording import HIDDEN, NAME, Recording
from .cells import Block, Cells
from .columns import choose_columns, given_columns, require_rates, settle_units, unit_of
from .groups import find_fixes, require_sensor
from .layout import Layout
from .names import angle_columns, key_of, meaning
from .times import choose_times

_SENSOR = (
    r"(.*_)?child_frame_id|(sensor|device|imu|(rigid_?)?body|segment)_?(id|name)?"
    r"|((mac|device|sensor)_?)?address"
)
# These are as often a row's number or a trial's name, and so is the index that pandas writes.
_BODY = "obj|object|robot|agent|model|link|joint|node|marker|tag|track|tracker"
_PERHAPS_SENSOR, _INDEX = f"id|name|({_BODY})_?(u?id|name)?", "||unnamed_0|level_0"


def _find_selector(layout: Layout, profile: Profile, options: Options) -> list[int]:
    """Return the column that names each row's sensor, in a table that has several in its rows."""
    given, meanings = given_columns(layout, options.columns), list(map(meaning, layout.names))
    clocks = ["stamp", "time", "ticks", "fraction", "counter" * bool(options.rate or layout.titles)]
    own = given.get("time") or [i for i, x in enumerate(meanings) if x.quantity in clocks]
    times = list(zip(*filter(None, map(layout.filled, own)), strict=False))
    is_beside = key_of(options.sensor or "") in {x.sensor for x in meanings if x.sensor}
    counts = {}
    for i, key in enumerate(map(key_of, layout.names)):
        # Only times can show that one label's rows go on from another's, as a second trial's do.
        cells = layout.filled(i)
        at_once = len({*zip(times, cells, strict=False)}) >= 2 * len({*times}) > 0
        take_turns = len([*groupby(cells)] if times else cells) >= 2 * len({*cells}) > 0
        is_label = re.fullmatch(_PERHAPS_SENSOR + _INDEX * (not (i or layout.may_be_times(i))), key)
        if re.fullmatch(_SENSOR, key) or (is_label and not is_beside and (take_turns or at_once)):
            counts[i] = len(set(cells))
    found = [max(counts, key=counts.__getitem__)] if counts else []
    return given.get("sensor", list(profile.sensor) or found)


class Table:
    """A table whose columns have been chosen, for "poses", "rates" or "positions"."""

    def __init__(
        self, cells: Cells, profile: Profile, options: Options, kind: str, guessing: bool = False
    ) -> None:
        """`guessing` means that nobody has said which kind the file holds."""
        self.path, self.layout, layout = cells.path, cells.layout, cells.layout
        self._cells, self.profile, self.options = cells, profile, options
        names = layout.names or [""] * layout.width
        self.names = [name or f"column {i + 1}" for i, name in enumerate(names)]
        with as_file_error(self.path):
            self.selector = _find_selector(layout, profile, options)
            side_by_side = replace(options, sensor=None) if self.selector else options
            self.choice = choice = choose_columns(layout, profile, side_by_side, kind)
            if kind == "rates" and options.columns is None and not options.angle_unit:
                require_rates(layout, profile, choice, guessing)
            settle_units(layout, profile, options, choice)
            self.time = choose_times(layout, profile, options, choice)
        used = {*choice.values, *choice.position, *self.time.columns}
        for i in used.intersection(self.selector):
            cause = f"{self.names[i]!r} names the sensor: choose others with {option('columns')}"
            raise FileError(self.path, cause)
        self.other = [i for i in range(layout.width) if i not in used]
        self.lost = profile.lost and profile.lost(layout, choice.values or choice.position)
        wanted = kind == "poses" and not choice.is_geodetic and profile.covariance
        self._covariance = wanted(layout, bool(choice.position)) if wanted else None
        self.name_column = [i for i in self.other if key_of(self.names[i]) == key_of(NAME)][:1]
        if guessing and kind == "positions":
            cells.remarks.append("no rotation was found, so positions are read alone")

    def refuse_idle_options(self) -> None:
        """Raise an `IdleOptionError` for an option that would have no effect on these columns."""
        choice, time, options = self.choice, self.time, self.options
        takes_sensor = self.selector or choice.sensor == (key_of(options.sensor or "") or None)
        takes_unit = time.kind in ("time", "ticks") and nanoseconds_in(time.units[0])
        rules: list[tuple[Any, ...]] = [
            (False, "a table", "topic"),
            (takes_sensor, "these columns", "sensor"),
            (choice.rotation in REPRESENTATIONS, "what has no rotation", "rotation", "inverted"),
            (angle_columns(choice.rotation), "what has no angles", "angle_unit"),
            (choice.position, "what has no positions", "length_unit"),
            (choice.is_geodetic, "what has no latitude and longitude", "origin"),
            (time.kind != "none", "what has no times", "repeated", "sort"),
            (time.kind in ("ticks", "counter"), "times that come from no counter", "counter"),
            (takes_unit or options.times, "times that come from no column of numbers", "time_unit"),
        ]
        for applies, what, *names in rules:
            if not applies:
                options.refuse(self.path, what, *names)

    def recording(self) -> Recording:
        return self.whole_rows(self.all_rows())

    def all_rows(self, keep: bool = False) -> Recording:
        """Read the sensor's rows, even with NaN or NO_TIME. `keep` allows `text_rows`."""
        self._kept = list(self._cells.pieces()) if keep else []
        arrays = joined(in_threads(self._arrays, self._kept or self._cells.pieces()))
        choice, lines, values = self.choice, arrays["lines"], arrays["values"]
        if choice.rotation in REPRESENTATIONS:
            values = values.reshape(-1, *REPRESENTATIONS[choice.rotation].operand.shape)
        held = self.name_column + (self._covariance.columns if self._covariance else [])
        roles = {"time": self.time.columns, "position": choice.position, "rotation": choice.values}
        roles["other"] = [i for i in self.other if i not in held and self.names[i] != HIDDEN]
        rows = Recording(
            os.fspath(self.path),
            self.profile.name,
            choice.rotation,
            values,
            lines,
            times_ns=arrays.get("times"),
            positions=arrays.get("positions"),
            degrees=choice.degrees,
            length_unit=choice.length_unit,
            inverted=bool(self.options.inverted),
            covariances=arrays.get("covariances"),
            columns={role: [self.names[i] for i in columns] for role, columns in roles.items()},
            remarks=list(self._cells.remarks),
            labels={"name": list(arrays["names"])} if len(arrays["names"]) else {},
            row_name=self._cells.row_name,
        )
        labels, key = set(arrays["sensors"]) - {""}, key_of(self.names[(self.selector or [0])[0]])
        # Under a coarse clock, a label for each row may be its number or its image.
        are_rows = len(labels) == len(rows) and re.fullmatch("id|name|column_1", key)
        with as_file_error(self.path):
            if self.selector and not (are_rows and np.ptp(arrays.get("times", 0))):
                more = "; if these are no sensors, columns='sensor=' reads every row"
                require_sensor(sorted(labels), self.options.sensor, more)
            rows = replace(rows, times_ns=self.time.nanoseconds(rows, self.options))
        rows = replace(rows, **self.profile.grounds(self.layout, self.options, choice, self.time))
        if choice.is_geodetic:
            unit, has_height = unit_of(self.layout, choice.position[:1]), len(choice.position) == 3
            return in_east_north_up(rows, self.options.origin, unit, has_height)
        if choice.rotation != "gyro" and not choice.position and (fixes := find_fixes(self.layout)):
            rows.remarks.append(
                f"left out {self.layout.describe(fixes)}: pass {option('origin', 'first')} to make "
                "them positions, if the rotations' world is east-north-up too"
            )
        return rows

    def whole_rows(self, rows: Recording) -> Recording:
        """Leave out the rows that lack a part of their sample, unless they are to stay as gaps."""
        whole = rows.is_whole()
        if not whole.any():
            cause = f"none of the {len(rows)} rows has a whole {rows.sample_name}"
            if self.choice.position and self.choice.values:
                cause += f": for rotations only, pass {option('columns', 'position=')}"
            raise (NoSamplesError if self.lost else FileError)(self.path, cause)
        if not (self.profile.keeps_lost or HIDDEN in self.layout.preamble):
            rows = rows.only(whole)
        if rows.times_ns is not None and rows.times_ns.min() == parsing.NO_TIME:
            raise rows.error("the time is missing", int(rows.times_ns.argmin()))
        return self.profile.finish(rows)

    def text_rows(self) -> Iterator[Block]:
        """Yield every cell of the rows of `all_rows`, as text."""
        every = list(range(self.layout.width))
        return in_threads(lambda x: self._selected(self._cells.parse(x, [], every))[0], self._kept)

    def _arrays(self, piece: Any) -> dict[str, Any]:
        choice, time = self.choice, self.time
        derived = [i for x in (self.lost, self._covariance) if x for i in x.columns]
        frame = [i for i in choice.frame or [] if i not in time.columns]
        wanted = [*choice.values, *choice.position, *derived, *frame]
        block = self._cells.parse(piece, wanted, time.columns + self.selector + self.name_column)
        block, sensors = self._selected(block)

        def matrix(columns: list[int], least: int = 0) -> Array:
            result = np.zeros((len(block.lines), max(len(columns), least)))
            for k, i in enumerate(columns):
                result[:, k] = self._cells.values(block, i)
            return result

        names = [x for i in self.name_column for x in parsing.texts(block.columns[i])]
        names = names or [f"{x:06.0f}" for x in matrix(frame).flat]
        arrays = {"lines": block.lines, "values": matrix(choice.values)}
        arrays |= {"sensors": np.array(sensors, object), "names": np.array(names, object)}
        if choice.position:
            arrays["positions"] = matrix(choice.position, 3)
        if self._covariance:
            arrays["covariances"] = self._covariance.of(matrix(self._covariance.columns))
        if self.lost:
            is_lost = self.lost.of(matrix(self.lost.columns))
            for key in {"values", "positions"} & set(arrays):
                arrays[key][is_lost] = np.nan
        if time.columns:
            arrays["times"] = time.parse(self._cells, block)
        return arrays

    def _selected(self, block: Block) -> tuple[Block, list[str]]:
        """Keep the rows of the chosen sensor, and name all that there are."""
        if not self.selector:
            return block, []
        parts = (pc.utf8_trim_whitespace(block.columns[i]) for i in self.selector)
        names = pc.binary_join_element_wise(*parts, arrow.text(":"), null_handling="replace")
        if self.options.sensor is not None:
            mask = pc.equal(pc.utf8_lower(names), arrow.text(self.options.sensor.lower()))
            columns = {i: column.filter(mask) for i, column in block.columns.items()}
            block = Block(block.lines[arrow.is_true(mask)], columns)
        return block, names.unique().to_pylist()
