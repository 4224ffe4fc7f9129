"""The length scale, and the constant changes of world and body frame."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...engine.arrays import Array
from ...estimation.noise import lengths, trimmed_rms
from ...estimation.pairs import BODY, LEVER, SCALE, WORLD
from ...estimation.wording import with_sigma
from ...groups.se3 import SE3
from ...groups.so3 import SO3
from ...io.options import LENGTH_UNITS, option
from ...trajectories import Trajectory
from ..report import Finding, Severity
from . import rule
from .axes import nearest_swap, swap_names
from .faults import numbers
from .track import EVERYWHERE
from .verdict import MAYBE_DRIFT, Step, Verdict


def scale_step(verdict: Verdict) -> Step:
    search, best = verdict.search, verdict.best
    scale, (sigma,) = best.fit.frames.scale, best.fit.sigma(np.eye(14)[SCALE])
    size = abs(math.log(scale))
    if search.judged[1] and size > max(rule.SIGNIFICANT * sigma, rule.LOG_SCALE.least):
        # Held at one, errors are in the reference's unit, and no longer in the estimate's.
        gain = search.gain(best, SCALE, log_scale=np.zeros(1)) + search.weight * max(
            0, -math.log(scale)
        )
        # To fit away an estimator's own error of scale would flatter it, however long the path.
        is_clear = rule.is_clear(
            gain, size, rule.LOG_SCALE, min(search.duration, rule.FULL_SECONDS)
        )
    elif (
        size > math.log(rule.LARGEST_RADIUS_RATIO) and verdict.agreement.shares[1] < rule.ALL_LEVER
    ):
        is_clear = True
    else:
        return Step([])
    read_as = search.track.recording.metres if search.track.recording else 1.0
    factors = {unit: length / read_as for unit, length in LENGTH_UNITS.items()}
    factors |= {f"1/{unit}": 1 / length for unit, length in LENGTH_UNITS.items()}
    unit = min(factors, key=lambda name: abs(math.log(scale / factors[name])))
    # A free scale can come out near a foot, unless that is known closely.
    near = rule.NEAR_UNIT * min(1, size * search.weight / 4)
    is_unit = is_clear and factors[unit] != 1 and abs(math.log(scale / factors[unit])) < near
    factor = factors[unit] if is_unit else float(f"{scale:.6g}")
    message = f"The positions are {1 / scale:.4g} times the reference's"
    fix = f"tr.positions * {factor:.6g}"
    if not is_clear:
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
    severity: Severity = "error" if is_unit else "warning"
    facts = {"scale": scale, "sigma": sigma * scale}
    finding = Finding("length-scale", severity, EVERYWHERE, message, facts, fix, is_clear)
    return Step([finding], partial(_scaled, factor))


def _scaled(factor: float, tr: Trajectory) -> Trajectory:
    poses, sizes = SE3.from_parts(tr.rotations, tr.positions * factor), np.repeat([1, factor], 3)
    covariances = None if tr._covariances is None else tr._covariances * np.outer(sizes, sizes)
    return tr._with(poses, tr._times, covariances)


def frame_steps(verdict: Verdict, with_lever: bool) -> Iterator[Step]:
    search, fit = verdict.search, verdict.best.fit
    world, body = fit.frames.world, fit.frames.body
    # Against positions alone, the body keeps its axes, and only the world can turn.
    is_known = verdict.is_body_observable or np.isfinite(fit.sigma(np.eye(14)[WORLD])).all()
    if not is_known:
        if max(world.angle(), body.angle()) > rule.NEAR_AXES:
            message = "The frames differ, but this motion cannot tell the world's from the body's."
            fix = "audit a motion that turns about two axes, or whose path is not a line"
            facts = {
                "world_turn_deg": world.angle(degrees=True),
                "body_turn_deg": body.angle(degrees=True),
            }
            yield Step(
                [Finding("frame-change", "note", "world or body frame", message, facts, fix)]
            )
        return
    # Drift turns a fitted world by about as much as the errors that it leaves.
    if _is_turned(verdict, WORLD, world) and world.angle() > fit.errors[0]:
        yield _turn_step(verdict, "world", world, sure=False)
    gain = search.weight * math.log(math.hypot(1, body.angle() / max(fit.errors[0], 1e-9)))
    is_turned = _is_turned(verdict, BODY, body)
    is_mounted = is_turned and rule.is_clear(gain, body.angle(), rule.TURN, search.duration)
    if is_turned:
        yield _turn_step(verdict, "body", body, is_mounted)
    if with_lever and search.judged[1:].any():
        yield _lever_step(verdict, is_mounted)


def _is_turned(verdict: Verdict, places: Array, turn: SO3) -> bool:
    significance = verdict.best.fit.significance(places, turn.log())
    return bool(significance > rule.SIGNIFICANT and turn.angle() > rule.TURN.least)


def _turn_step(verdict: Verdict, side: str, turn: SO3, sure: bool) -> Step:
    """Report the fitted turn, by the name of a change of axes if it is near one."""
    is_world, fit = side == "world", verdict.best.fit
    places = WORLD if is_world else BODY
    sigma = np.degrees(np.linalg.norm(fit.sigma(np.eye(14)[places])))
    swap, rest = nearest_swap(turn)
    facts = {"turn_deg": turn.as_rotvec(degrees=True), "sigma_deg": sigma}
    # The angle is as certain as the turn is about its own axis.
    (along,) = fit.sigma(turn.log()[None] / turn.angle() @ np.eye(14)[places])
    amount = with_sigma(turn.angle(degrees=True), np.degrees(along))
    message = f"The {side} frame is turned {amount}° from the reference's."
    constant: Any = SO3.from_rotvec(numbers(turn.log()))
    code = f"SO3.from_rotvec({numbers(turn.log())})"
    if verdict.search.track.trajectory.has_positions:
        constant, code = SE3.from_rotation(constant), f"SE3.from_rotation({code})"
    fix, axes = f"{code} @ tr" if is_world else f"tr @ {code}", None
    if np.trace(swap) < 3 and rest < rule.NEAR_AXES:
        names = swap_names(swap if is_world else swap.T, side)
        message = f"The {side} axes differ, as from {' or '.join(map(' to '.join, names))}"
        message += f", and by {with_sigma(np.degrees(rest), max(sigma, 0.01))}° more."
        # A flat path that is turned over is its own mirror image, and only rotations can tell.
        may_be_mirror = not verdict.search.pairs.has_turns and any(
            x.fit.frames.world.angle() < turn.angle() - rule.NEAR_AXES for x in verdict.hidden
        )
        message += " A mirror would look the same." * may_be_mirror
        facts["remaining_deg"], sure = np.degrees(rest), sure or (is_world and not may_be_mirror)
        if not _is_turned(verdict, places, SO3.from_matrix(swap).inv() @ turn):
            fix, axes = f"tr.change_axes({side}={names[0]})", {side: names[0]}
    elif is_world:
        # Most estimators start a world frame of their own.
        fix = "none is needed; ch.calibrate(tr, reference).world has the change"
    message += MAYBE_DRIFT * (not sure and not is_world)

    def change(tr: Trajectory) -> Trajectory:
        if axes:
            return tr.change_axes(**axes)
        return constant @ tr if is_world else tr @ constant

    return Step(
        [Finding("frame-change", "note", f"{side} frame", message, facts, fix, sure)], change
    )


def _lever_step(verdict: Verdict, is_mounted: bool) -> Step:
    """`is_mounted` says that the body's axes are the reference's by now."""
    search, fit = verdict.search, verdict.best.fit
    lever, to_axes = fit.frames.lever, (fit.frames.body.inv() if is_mounted else SO3.identity())
    path = search.pairs.reference_at(fit.rows, fit.offset)[0][:, 4:]
    size = np.linalg.norm(lever) / trimmed_rms(lengths(path - path.mean(0)))
    if fit.significance(LEVER, lever) < rule.SIGNIFICANT or size < rule.LEVER_SHARE.least:
        return Step([])
    # A sensor that is turned sits somewhere else too, so its lever needs no proof of its own.
    is_expected = is_mounted and search.weight == 1
    gain = math.inf if is_expected else search.gain(verdict.best, LEVER, lever=np.zeros(3))
    sigma = fit.sigma(to_axes.as_matrix() @ np.eye(14)[LEVER])
    if np.isinf(sigma).all():
        return Step([])
    sure = is_expected or rule.is_clear(gain, size, rule.LEVER_SHARE, search.duration)
    shift = numbers(to_axes.apply(lever))
    message = (
        f"The reference's origin is {np.linalg.norm(lever):.3g} m from the body's, "
        f"at ({with_sigma(shift, sigma)})." + MAYBE_DRIFT * (not sure)
    )
    fix, facts = f"tr @ SE3.from_translation({shift})", {"lever": shift, "sigma": sigma}
    finding = Finding("frame-change", "note", "body origin", message, facts, fix, sure)
    return Step([finding], lambda tr: tr @ SE3.from_translation(shift))
