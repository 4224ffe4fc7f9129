"""What all logs share: choosing a topic, and the options that apply to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..options import FileError, NoSamplesError, Options, Path, option
from ..recording import Recording

OPTIONS = ("topic", "inverted", "length_unit", "angle_unit")


def chosen_topic(
    path: Path, wanted: str, choices: Sequence[str], defaults: Sequence[str], gyro: bool
) -> str:
    """Return the topic that is wanted or, if none is, the only default."""
    what = "angular rates" if gyro else "poses"
    if wanted:
        found = [name for name in choices if name.strip("/") == wanted.strip("/")]
        problem = f"there is no topic {wanted!r} with {what}"
    else:
        found = list(defaults)
        problem = f"{'several topics have' if found else 'no topic has'} {what}"
    if len(found) == 1:
        return found[0]
    advice = f": pass {option('topic')} with one of {', '.join(choices)}" if choices else ""
    raise (FileError if found else NoSamplesError)(path, problem + advice)


def with_options(recording: Recording, options: Options) -> Recording:
    """Apply the options that overrule a message's definition, and refuse those with no effect."""
    is_gyro, has_positions = recording.rotation == "gyro", recording.positions is not None
    holds = "angular rates" if is_gyro else "poses" if has_positions else "rotations"
    applies = {"inverted": not is_gyro, "length_unit": has_positions, "angle_unit": is_gyro}
    what = f"the {holds} of {recording.columns['topic'][0]}"
    options.refuse(recording.path, what, *(name for name in applies if not applies[name]))
    return replace(
        recording,
        inverted=bool(options.inverted),
        length_unit=options.length_unit or "m",
        degrees=options.angle_unit == "deg",
    )
