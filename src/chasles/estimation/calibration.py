"""The constant frames, offset and scale between two records of one motion."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..engine.arrays import Array
from ..groups.se3 import SE3
from ..groups.so3 import SO3
from ..trajectories import Trajectory
from .agreement import agreement
from .clocks import seconds
from .fitting import Fit, fit
from .gyro_pairs import GyroPairs
from .hidden import visible, without_frozen
from .noise import lengths
from .pairing import paired_rows, trajectory_pairs
from .pairs import BODY, FEWEST_SAMPLES, LAG, LEVER, SCALE, SHIFT, WORLD, Pairs, PosesAt
from .wording import decimals_for, undetermined_in_words, with_sigma

_FIRST_PAIRS, _MOST_PAIRS = 400, 2000
# Another offset must leave this many times less unexplained than the clocks as they are.
_OFFSET_MARGIN = 1.5
# Beyond this factor, a scale is no estimator's own error.
_LARGEST_SCALE_DRIFT = 1.25
_CLEAR_SIGMAS = 3


class Sigma(NamedTuple):
    """Standard deviations, which are infinite for what the motion cannot tell, and 0 if held.

    `world` and `body` are in the aligned frame: radians about the axes that the translation is
    given in, and then the translation itself, if there is one. So they have shape (6,), or (3,) for
    rotations. `time_offset` is in seconds, and includes how far the offset wanders during the
    recording. A gyro's `bias` (3,) is in rad/s.

    >>> walk = ch.read("examples/sample.tum")
    >>> sigma = ch.calibrate(walk, walk).sigma
    >>> sigma.body.shape, sigma.scale
    ((6,), 0.0)
    """

    world: Array
    body: Array
    time_offset: float
    scale: float
    bias: Array = None


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """`reference.at(t + time_offset) ≈ world @ estimate.at(t) @ body`, with positions scaled first.

    `world` and `body` are an SE3, or an SO3 if either record has no positions. Against a gyro,
    `world` is None, and the gyro reads `scale * body.inv().apply(rate) + bias`, with `bias` (3,)
    in rad/s. Lengths are in the reference's `length_unit`. Print it to see each number with its
    standard deviation, from `sigma`.

    >>> t = np.linspace(0, 20, 1000)
    >>> hand = ch.Trajectory(SE3.exp(np.sin(np.outer(t, [1, 2, 3, 4, 5, 6]) / 5)), seconds=t)
    >>> cal = ch.calibrate(hand @ SE3.from_translation([0.1, 0.2, 0.3]), hand)
    >>> cal.body.inv().translation.round(4), cal.undetermined
    (array([0.1, 0.2, 0.3]), ())
    """

    world: Any
    body: Any
    time_offset_ns: int
    scale: float
    bias: Array
    sigma: Sigma
    undetermined: tuple[str, ...]
    """What the motion cannot tell, in words."""
    pairs: int
    """How many pairs of samples were fitted. `outliers` of them were left out."""
    outliers: int
    angle_rmse: float | None
    """The error left on the other pairs, in radians. That of the rates is in rad/s."""
    position_rmse: float | None
    rate_rmse: float | None
    length_unit: Any = None

    @property
    def time_offset(self) -> float:
        """The seconds to add to the estimate's times."""
        return seconds(self.time_offset_ns)

    def apply(self, estimate: Trajectory) -> Trajectory:
        """Return the reference's body in the reference's world, and on its clock.

        Against a gyro, the world stays as it is. Covariances are dropped.

        >>> t = np.linspace(0, 20, 1000)
        >>> hand = ch.Trajectory(SE3.exp(np.sin(np.outer(t, [1, 2, 3, 4, 5, 6]) / 5)), seconds=t)
        >>> camera = hand @ SE3.from_translation([0.1, 0.2, 0.3])
        >>> moved = ch.calibrate(camera, hand).apply(camera)
        >>> bool(moved.poses.isclose(hand.poses, atol=1e-5).all())
        True
        """
        poses, unit = estimate.poses, self.length_unit
        world, body = SO3.identity() if self.world is None else self.world, self.body
        if not estimate.has_positions:
            world, body = (x.rotation if isinstance(x, SE3) else x for x in (world, body))
        elif isinstance(body, SE3):
            poses = SE3.from_parts(poses.rotation, poses.translation * self.scale, invalid="nan")
        else:
            world, body, unit = (
                SE3.from_rotation(world),
                SE3.from_rotation(body),
                estimate.length_unit,
            )
        result = Trajectory._of(world @ poses @ body, estimate._times, None, unit, estimate.names)
        return result.shifted(ns=self.time_offset_ns) if result.has_times else result

    def __repr__(self) -> str:
        sigma, unit = self.sigma, f" ({self.length_unit})" if self.length_unit else ""
        rows: list[tuple[str, Any, Any]] = []
        for name, frame, spread in [
            ("body", self.body, sigma.body),
            ("world", self.world, sigma.world),
        ]:
            if frame is not None:
                turn = frame.rotation if isinstance(frame, SE3) else frame
                # A free turn about any axis changes every entry of a rotation vector.
                angles = np.where(np.isinf(spread[:3]).any(), np.inf, np.degrees(spread[:3]))
                rows.append((f"{name} rotvec (deg)", np.degrees(turn.log()), angles))
            if isinstance(frame, SE3):
                rows.append((f"{name} translation{unit}", frame.translation, spread[3:]))
        rows += [("time offset (s)", self.time_offset, sigma.time_offset)] * (sigma.time_offset > 0)
        rows += [("scale", self.scale, sigma.scale)] * (sigma.scale > 0)
        rows += [("bias (rad/s)", self.bias, sigma.bias)] * (self.bias is not None)
        lines = [f"{name:22} {with_sigma(value, spread)}" for name, value, spread in rows]
        errors = {
            "angle rmse (deg)": self.angle_rmse and math.degrees(self.angle_rmse),
            f"position rmse{unit}": self.position_rmse,
            "rate rmse (rad/s)": self.rate_rmse,
        }
        lines += [f"{name:22} {x:.4g}" for name, x in errors.items() if x is not None]
        lines += [f"The motion cannot tell {what}." for what in self.undetermined]
        heading = f"Calibration on {self.pairs} pairs, less {self.outliers} outliers"
        return "\n".join([heading, *lines, *self._legend()])

    def _legend(self) -> list[str]:
        """Say which way the frames go, and give the inverse that hand–eye users often want."""
        lines = ["body is the pose of the reference's body in the estimate's body frame."]
        if np.isfinite(self.sigma.body).all():
            inverse = self.body.inv()
            turn = inverse.rotation if isinstance(inverse, SE3) else inverse
            parts = {"rotvec (deg)": (np.degrees(turn.log()), np.degrees(self.sigma.body[:3]))}
            if isinstance(inverse, SE3):
                parts["translation"] = inverse.translation, self.sigma.body[3:]
            texts = [
                f"{name} {(x.round(decimals_for(sigmas.max())) + 0.0).tolist()}"
                for name, (x, sigmas) in parts.items()
            ]
            lines.append(f"Its inverse has the {' and the '.join(texts)}.")
        return lines + ["world is the pose of the estimate's world in the reference's."] * (
            self.world is not None
        )


def calibrate(estimate: Trajectory, reference: Any, scale: bool = False) -> Calibration:
    """Fit the world frame, the body frame and the time offset between two records of a motion.

    Both records are of one rigid body, at any rates and on any clocks. Without times, the poses
    pair by name, or else in order. It raises `ValueError` if no constants reconcile them.

    - `estimate`: a `Trajectory` of N poses or rotations.
    - `reference`: the more accurate record. It is a `Trajectory`, positions alone as from
      `ch.read_positions`, or a gyro's rates in rad/s as from `ch.read_gyro`.
    - `scale`: fit a factor for the estimate's lengths too. A gyro's scale is always fitted.

    This is robot–world and hand–eye calibration with a time offset. A closed form (Shah, 2013)
    starts a robust, generalised least-squares fit, whose noise model is measured from the errors.

    >>> t = np.linspace(0, 20, 1000)
    >>> hand = ch.Trajectory(SE3.exp(np.sin(np.outer(t, [1, 2, 3, 4, 5, 6]) / 5)), seconds=t)
    >>> mount = SE3.from_parts(SO3.about_z(85, degrees=True), [0.1, 0, 0.05])
    >>> camera = ch.Trajectory(hand.poses @ mount.inv(), seconds=t + 3)
    >>> cal = ch.calibrate(camera, hand)
    >>> bool(cal.body.isclose(mount, atol=1e-5)), round(cal.time_offset, 5)
    (True, -3.0)
    """
    source, (estimate, rows) = estimate, visible(estimate)
    is_gyro = hasattr(reference, "rates") or hasattr(reference, "gyro")
    pairs: Pairs
    if is_gyro:
        pairs = GyroPairs(estimate, reference)
    else:
        estimate, rows = without_frozen(estimate, rows)
        pairs = trajectory_pairs(estimate, paired_rows(estimate, reference, rows, len(source)))
        if scale and pairs.channels == 1:
            raise ValueError("a scale needs positions in both trajectories")
    found = _best_fit(pairs, estimate.poses.__getitem__, scale or is_gyro)
    unit = None if is_gyro else reference.length_unit or (None if scale else estimate.length_unit)
    return _calibration(pairs, estimate.poses.__getitem__, found, unit)


def _best_fit(pairs: Pairs, poses_at: PosesAt, with_scale: bool) -> Fit:
    held, tried, found = [] if pairs.has_times else [*LAG], [], None
    for offset in pairs.likely_offsets([poses_at]) if pairs.has_times else [0]:
        if len(rows := pairs.rows(offset, _FIRST_PAIRS)) >= FEWEST_SAMPLES:
            observed = pairs.observed(poses_at(pairs.ends(rows)), rows)
            start = pairs.start(observed[None], pairs.reference_at(rows, offset)[0])
            unexplained = start.shares().prod() * (_OFFSET_MARGIN if offset else 1)
            tried.append((unexplained, rows, offset, start.frames.at(0)))
    if tried:
        found = fit(pairs, poses_at, *min(tried, key=lambda x: x[0])[1:], held)
    if found:
        _require_agreement(pairs, poses_at, found)
        frames, rows = found.frames, pairs.rows(found.offset, _MOST_PAIRS)
        if not with_scale:
            _require_same_unit(found)
            frames, held = frames._replace(log_scale=np.zeros(1)), [*held, *SCALE]
        bias = np.zeros(14) if with_scale else _bias_of_held_scale(found)
        if found := fit(pairs, poses_at, rows, found.offset, frames, held):
            found = found._replace(covariance=found.covariance + np.outer(bias, bias))
    if not found:
        raise ValueError(
            f"the estimate and the reference share fewer than {FEWEST_SAMPLES} samples, "
            "and no shift in time makes their motions match"
        )
    return found


def _require_agreement(pairs: Pairs, poses_at: PosesAt, found: Fit) -> None:
    names = ["rates"] if isinstance(pairs, GyroPairs) else ["orientations", "positions"]
    left = agreement(pairs, poses_at, found)
    for name, share, is_unexplained in zip(names, left.shares, left.unexplained, strict=False):
        if is_unexplained:
            size = f"{share:.0%} of" if share < 1 else "as large as"
            raise ValueError(
                f"no constant frames make the {name} agree: the errors stay {size} the "
                "motion. Leave out any long loss of tracking; ch.audit (chasles audit) looks for "
                "a wrong convention"
            )


def _require_same_unit(found: Fit) -> None:
    scale, (sigma,) = found.frames.scale, found.sigma(np.eye(14)[SCALE])
    if abs(math.log(scale)) > math.log(_LARGEST_SCALE_DRIFT) + _CLEAR_SIGMAS * sigma:
        raise ValueError(
            f"the estimate's lengths are {1 / scale:.4g} times the reference's: pass scale=True "
            "(--scale), or read each with its length_unit= (--length-unit)"
        )


def _bias_of_held_scale(found: Fit) -> Array:
    """Return how far the other unknowns move if a scale that clearly differs is held at one."""
    (sigma,), column = found.sigma(np.eye(14)[SCALE]), found.covariance[:, SCALE[0]]
    excess = found.frames.log_scale[0] ** 2 - (_CLEAR_SIGMAS * sigma) ** 2
    if not excess > 0 < sigma:
        return np.zeros(14)
    return math.sqrt(excess) * (column / column[SCALE] - np.eye(14)[SCALE[0]])


def _calibration(pairs: Pairs, poses_at: PosesAt, found: Fit, length_unit: Any) -> Calibration:
    frames, rows, eye = found.frames, found.rows[found.kept], np.eye(14)
    observed = pairs.estimate_at(poses_at, rows, frames)
    estimate, reference = pairs.implied(frames, observed), pairs.reference_at(rows, found.offset)[0]
    world: Any = frames.world
    body: Any = frames.body
    of_world, of_body = world.as_matrix() @ eye[WORLD], body.as_matrix() @ eye[BODY]
    bias = bias_sigma = angle = position = rate = None
    if isinstance(pairs, GyroPairs):
        world, bias, bias_sigma = None, frames.shift, found.sigma(eye[SHIFT])
        rate = _rms(lengths(estimate - reference))
    elif pairs.has_turns:
        angle = _rms(SE3._wrap(estimate).angle_to(SE3._wrap(reference)))
    if pairs.channels == 2:
        arm = frames.scale * world.apply(frames.centre)
        moves = eye[SHIFT] + SO3.hat(arm) @ of_world - np.outer(arm, eye[SCALE])
        world, of_world = SE3.from_parts(world, frames.shift - arm), np.r_[of_world, moves]
        body, of_body = SE3.from_parts(body, frames.lever), np.r_[of_body, eye[LEVER]]
        position = _rms(lengths(estimate[:, 4:] - reference[:, 4:]))
    lag, scale = found.offset_sigma, float(found.sigma(eye[SCALE])[0] * frames.scale)
    world_sigma = None if world is None else found.sigma(of_world)
    sigma = Sigma(world_sigma, found.sigma(of_body), lag, scale, bias_sigma)
    counts = len(found.rows), len(found.rows) - len(rows)
    fitted = world, body, found.offset, frames.scale, bias
    return Calibration(
        *fitted,
        sigma,
        undetermined_in_words(found, pairs.has_turns),
        *counts,
        angle,
        position,
        rate,
        length_unit,
    )


def _rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(errors**2)))
