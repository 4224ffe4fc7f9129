"""The length scale, and the constant changes of world and body frame."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...io.options import LENGTH_UNITS, option
from ...trajectories.axes import change_of_axes
from ..report import Finding, Severity
from .fitting import Fit, Reference
from .track import EVERYWHERE, Track
from .verdict import MAYBE_DRIFT, caution

_WORLDS = [("ned", "enu"), ("y-up", "z-up"), ("opencv", "opengl"), ("opencv", "ros")]
_BODIES = [("opencv", "opengl"), ("opencv", "ros"), ("opengl", "ros"), ("frd", "flu")]
# Beyond this, in radians, the motion does not tell a turn of the world from one of the body.
LARGEST_DOUBT = 0.2
_LARGEST_SCALE_DRIFT = 0.1
_SLIGHT_TURN = math.radians(3)


def body_changes(bodies: SO3) -> Array:
    """Count each turn of the body as no change, as half of one if it has a name, or as one."""
    known = SO3.from_matrix(np.stack([change_of_axes(pair) for pair in _BODIES]))
    to_known = bodies[:, None].angle_to(SO3.concatenate([known, known.inv()])).min(-1)
    return np.select([bodies.angle() < math.radians(30), to_known < math.radians(15)], [0, 0.5], 1)


def check_scale(
    track: Track, fit: Fit, reference: Reference, sample: SE3, duration: float
) -> Iterator[Finding]:
    world = reference.path_turn(sample.translation) if reference.is_orbit else fit.world
    error = partial(reference.position_error, world, sample.translation)
    scale = reference.plain_scale(world, sample.translation)
    if reference.is_orbit:
        # Another origin on the body gives another radius, but hardly twenty times as large.
        lever, least, share = False, math.log(20), 0.0
    else:
        # A lever can stand in for part of a scale, so allow one only if the data call for it.
        lever = error(scale, lever=False) > min(2 * fit.position, 1.2 * error(1, lever=True))
        scale = float(fit.scale) if lever else scale
        least, share = 0.02, fit.position / reference.position_spread
    before = error(1, lever=lever)
    clarity = before / (1.5 * error(scale, lever=lever))
    if scale <= 0 or abs(math.log(scale)) < least or clarity < 1:
        return
    read_as = track.recording.metres if track.recording else 1.0
    factors = {unit: size / read_as for unit, size in LENGTH_UNITS.items()}
    factors |= {f"1/{unit}": 1 / size for unit, size in LENGTH_UNITS.items()}
    unit = min(factors, key=lambda name: abs(math.log(scale / factors[name])))
    factor = factors[unit]
    is_unit = factor != 1 and abs(math.log(scale / factor)) < np.clip(share, 0.03, 0.1)
    # On a short path, a free scale such as 0.4 can come out near a foot.
    is_unit = is_unit and (abs(math.log(factor)) > 2 or clarity >= caution(duration))
    factor = factor if is_unit else scale
    message = f"The positions are {1 / scale:.4g} times the reference's"
    fix = f"tr.positions * {factor:.6g}"
    # To fit away an estimator's own error of scale would flatter it.
    is_clear = abs(scale - 1) > _LARGEST_SCALE_DRIFT and clarity >= caution(duration)
    # A short bend with its poses inverted is a bend too, of any other radius.
    sure = bool(is_unit or (is_clear and not (reference.is_orbit and caution(duration) > 1)))
    if not sure:
        message += ", which may be the estimator's own error, or a single camera's free scale."
    elif not is_unit:
        message += ", as from a single camera, which cannot see scale."
    elif unit in LENGTH_UNITS:
        message += f": they are in {unit}, unless a single camera's free scale happens to match."
        fix = f"{option('length_unit', unit)}, or {fix}"
    else:
        message += (
            f": they were converted from {unit[2:]} needlessly, or the reference is in {unit[2:]}."
        )
    after = error(factor, lever=lever)
    facts = {"scale": scale, "position_error_before": before, "position_error_after": after}
    severity: Severity = "error" if is_unit else "warning"
    yield Finding("length-scale", severity, EVERYWHERE, message, facts, fix, sure)
    if sure:
        trajectory = track.trajectory
        track.set_poses(SE3.from_parts(trajectory.rotations, trajectory.positions * factor))


def check_frames(
    track: Track, fit: Fit, reference: Reference, sample: Any, duration: float
) -> Iterator[Finding]:
    rotations = sample.rotation if isinstance(sample, SE3) else sample
    before = np.sqrt(np.mean(rotations.angle_to(reference.rotations) ** 2))
    facts = {
        "angle_error_deg_before": np.degrees(before),
        "angle_error_deg_after": np.degrees(fit.angle),
    }
    if fit.doubt > LARGEST_DOUBT:
        if before > 5 * fit.angle:
            message = "The frames differ, but this motion cannot tell the world's from the body's."
            fix = "audit a motion that turns about two axes, or whose path is not a line"
            yield Finding("frame-change", "note", "world or body frame", message, facts, fix)
        return
    track.has_open_mirror = False
    # Drift moves a fitted frame by about as much as the errors that it leaves.
    tolerance = max(3 * fit.angle, 2 * fit.doubt, math.radians(0.1))
    if (
        fit.world.angle() > tolerance
        and before < 3 * fit.angle
        and _path_fits(fit, reference, sample)
    ):
        # The fitted turns of the world and the body cancel, and the data do as well without them.
        return
    for side, turn in (("world", fit.world), ("body", fit.body.inv())):
        if turn.angle() > tolerance:
            yield _frame_change(track, side, turn, tolerance, duration, facts)
    if not reference.is_orbit and fit.position < reference.position_spread / 2:
        unmoved = reference.position_error(fit.world, sample.translation, fit.scale, lever=False)
        if unmoved > 3 * fit.position:
            is_slight = unmoved < reference.position_spread / 50
            sure = bool(unmoved > 3 * fit.position * caution(duration, is_slight))
            message = (
                f"The body's origin is {np.linalg.norm(fit.lever):.3g} m from the reference's."
            ) + MAYBE_DRIFT * (not sure)
            errors = {"position_error_before": unmoved, "position_error_after": fit.position}
            fix = (
                f"tr.poses @ SE3.from_translation({_numbers(-fit.lever)}), in the reference's axes"
            )
            evidence = {"lever": fit.lever, **errors}
            yield Finding("frame-change", "note", "body origin", message, evidence, fix, sure)
            if sure:
                track.set_poses(track.trajectory.poses @ SE3.from_translation(-fit.lever))


def _path_fits(fit: Fit, reference: Reference, sample: Any) -> bool:
    """Tell whether the positions, if any, fit nearly as well in their own world frame."""
    if not isinstance(sample, SE3):
        return True
    error = reference.position_error(SO3.identity(), sample.translation, fit.scale, lever=True)
    return bool(error < 3 * fit.position)


def _frame_change(
    track: Track, side: str, turn: SO3, tolerance: float, duration: float, facts: dict[str, Any]
) -> Finding:
    """Report a turn that takes our components to the reference's, and apply it if it is sure."""
    facts = {"turn_deg": turn.as_rotvec(degrees=True), **facts}
    nearest = np.round(turn.as_matrix())
    is_axis_change = (abs(nearest).sum(0) == 1).all() and (abs(nearest).sum(1) == 1).all()
    close = min(max(tolerance, math.radians(5)), math.radians(15))
    if is_axis_change and np.trace(nearest) < 3 and SO3.from_matrix(nearest).angle_to(turn) < close:
        names = axis_change_names(nearest, side)
        message = f"The {side} axes differ, as from " + " or ".join(map(" to ".join, names)) + "."
        fix = f"tr.change_axes({side}={names[0]})"
        track.trajectory = track.trajectory.change_axes(**{side: names[0]})
        return Finding("frame-change", "note", f"{side} frame", message, facts, fix, sure=True)
    message = f"The {side} frame is turned {turn.angle(degrees=True):.4g}° from the reference's."
    if side == "world":
        # Most estimators start a world frame of their own.
        fix = "none is needed; ch.compare(tr, reference).alignment has the change"
        return Finding("frame-change", "note", "world frame", message, facts, fix)
    poses = track.trajectory.poses
    is_pose = isinstance(poses, SE3)
    sure = bool(turn.angle() > tolerance * caution(duration, turn.angle() < _SLIGHT_TURN))
    if sure:
        track.set_poses(poses @ (SE3.from_rotation(turn.inv()) if is_pose else turn.inv()))
    else:
        message += MAYBE_DRIFT
    change = f"SO3.from_rotvec({_numbers(turn.inv().log())})"
    fix = f"tr.poses @ SE3.from_rotation({change})" if is_pose else f"tr.poses @ {change}"
    return Finding("frame-change", "note", "body frame", message, facts, fix, sure)


def axis_change_names(matrix: Array, side: str) -> list[tuple[str, str]]:
    """Return the pairs of conventions that a signed permutation goes between."""
    known = _WORLDS if side == "world" else _BODIES
    pairs = list(itertools.chain.from_iterable((pair, pair[::-1]) for pair in known))
    names = [x for x in pairs if (change_of_axes(x, world=side == "world") == matrix).all()]
    letters = "".join(("rfu" if x.sum() > 0 else "lbd")[abs(x).argmax()] for x in matrix.T)
    return names or [(letters, "rfu")]


def _numbers(vector: Array) -> list[float]:
    return (vector.round(6) + 0.0).tolist()
