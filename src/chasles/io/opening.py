"""From a path or a data frame to its format, and from there to a recording."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from . import formats, spreadsheets
from .advice import UnknownColumnsError, column_advice
from .formats import _unread
from .options import FileError, NoSamplesError, Options, Path, TooFewColumnsError, as_file_error
from .profile import TABLE, Profile
from .recording import Recording
from .source import Source, suffix_of
from .table.cells import Cells
from .table.columns import given_columns
from .table.groups import find_fixes
from .table.reader import Table


def open_source(path: Path, options: Options) -> Source:
    if options.format is None:
        _unread.refuse_by_name(path)
    if suffix_of(path) in spreadsheets.SUFFIXES:
        return Source(path, spreadsheets.sheet_blocks(path, options.sheet))
    options.refuse(path, "what is no workbook", "sheet")
    return Source(path)


def open_table(
    source: Any, options: Options, *kinds: str, only_times: bool = False
) -> Table | Recording:
    """Choose a table's columns for the first of the `kinds` that it has. Other formats are read.

    `source` is a `Source` or a data frame, and the kinds are "poses", "rates" and "positions".
    """
    given = formats.named(options.format) if options.format not in (None, "csv") else None
    if isinstance(source, Source) and suffix_of(source.path) != ".parquet":
        twin = source.again() if "positions" in kinds else None
        profile = given or _recognised(source, options)
        if profile and profile.read:
            del twin
            if kinds == ("rates",):
                raise NoSamplesError(source.path, f"{profile.name} holds no angular rates")
            return profile.read(source, options)
        with as_file_error(source.path):
            cells = _cells(source, twin, profile or TABLE, options)
    else:
        from .dataframes import FrameCells, read_parquet

        cells = read_parquet(source.path) if isinstance(source, Source) else FrameCells(source)
        options.refuse(cells.path, "typed columns", "sheet", "first_row")
        profile = given or formats.by_sign(cells.layout.preamble.encode())
        # Typed columns have no lines for a format to rework.
        profile = None if profile and (profile.read or profile.blocks != TABLE.blocks) else profile
    with as_file_error(cells.path):
        # Whoever lists the rotation's columns has not left them to a format.
        is_open = not options.format and "rotation" not in given_columns(
            cells.layout, options.columns
        )
        if not profile and (cells.layout.is_named or (is_open and kinds != ("rates",))):
            profile = formats.by_shape(cells.layout, options)
    if only_times:
        options = replace(options, angle_unit=options.angle_unit or "rad")
    return _first_kind(cells, profile or TABLE, options, kinds)


def _cells(source: Source, twin: Source | None, profile: Profile, options: Options) -> Cells:
    try:
        return Cells(source, profile, options.first_row)
    except TooFewColumnsError:
        # A latitude and a longitude are the one sample that two numbers can hold.
        with suppress(FileError):
            if twin and find_fixes((cells := Cells(twin, profile, least_numbers=2)).layout):
                return cells
        raise


def _recognised(source: Source, options: Options) -> Profile | None:
    if options.format is None and (profile := formats.by_file_name(source.path)):
        return profile
    if profile := formats.by_sign(source.start):
        return None if profile.read and options.format else profile
    if options.format is None:
        _unread.refuse_by_sign(source.path, source.start)
    return None


def _first_kind(cells: Cells, profile: Profile, options: Options, kinds: tuple[str, ...]) -> Table:
    layout, first, given = cells.layout, kinds[0], options.columns
    listed = re.findall(r"(\w+)\s*=", given) if isinstance(given, str) else given
    if first == "poses" and options.rotation:
        kinds = kinds[:1]
    elif "rates" in kinds and listed is not None and "gyro" in list(listed):
        kinds = ("rates",)
    elif "positions" in kinds and (options.length_unit or options.origin is not None):
        kinds = tuple(sorted(kinds, key="rates".__eq__))
    # Three unnamed columns are no likelier to be rates than anything else.
    may_be_rates = layout.names or profile.places or options.angle_unit or given is not None
    errors = []
    for kind in (x for x in kinds if x != "rates" or first == "rates" or may_be_rates):
        try:
            table = Table(cells, profile, options, kind, guessing=kind != kinds[0])
        except NoSamplesError as error:
            errors.append(error)
        else:
            with as_file_error(cells.path):
                profile.check(layout, options, table.choice)
            return table
    cause = errors[0].cause
    if isinstance(errors[0], UnknownColumnsError):
        cause = column_advice(layout, cause, kinds, options.rotation)
    if kinds == ("poses",) and not options.rotation:
        with suppress(FileError):
            found = layout.describe(Table(cells, profile, options, "positions").choice.position)
            cause += f"; or read {found} alone, with ch.read_positions"
    raise NoSamplesError(cells.path, cause)
