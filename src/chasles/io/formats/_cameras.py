"""What the formats of cameras share: poses that have images' names, and no times."""

from __future__ import annotations

import re
from dataclasses import replace

from ..options import FileError, Options, as_file_error, option
from ..recording import Recording
from ..table.names import size_of
from ..table.times import TimeSource


def in_order_of_names(stored: Recording, options: Options) -> Recording:
    """Sort the images, whose order in the file means nothing, and apply the options."""
    path, names = stored.path, stored.labels["name"]
    timing = ("rate", "times", "time_unit") if options.times else ("rate",)
    options.allow_only(path, stored.format, "rotation", "inverted", "length_unit", *timing)
    rotation = options.rotation or stored.rotation
    if size_of(rotation) != size_of(stored.rotation):
        cause = f"{stored.format} holds {stored.rotation}: leave out {option('rotation')}"
        raise FileError(path, cause)
    if not names:
        raise FileError(path, "there are no images")
    # With numbers padded, frame_9 comes before frame_10.
    keys = [re.sub(r"(?<![\d.])\d+", lambda x: x[0].zfill(24), name) for name in names]
    order = sorted(range(len(names)), key=keys.__getitem__)
    times, clock = None, TimeSource("rows", rate=options.rate)
    if options.rate is not None or options.times:
        with as_file_error(path):
            times = clock.nanoseconds(stored, options)
    way = "from world to camera" if stored.inverted else "from camera to world"
    recording = replace(
        stored,
        rotation=rotation,
        values=stored.values[order],
        positions=stored.positions[order],
        lines=stored.lines[order],
        labels={key: [column[i] for i in order] for key, column in stored.labels.items()},
        times_ns=times,
        assumed=clock.assumed,
        length_unit=options.length_unit,
        inverted=stored.inverted if options.inverted is None else bool(options.inverted),
        stated=[
            *[way] * (options.inverted is None),
            *stored.stated,
            "in the order of the images' names",
        ],
    )
    return recording.only(recording.is_whole())
