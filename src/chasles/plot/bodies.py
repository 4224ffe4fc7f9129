"""Robots and skeletons, still or moving."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from plotly.graph_objects import Figure

from ..engine.arrays import Array
from ..groups.se3 import SE3
from ..kinematics import Chain, Clip
from . import marks
from .inputs import floats
from .layouts import Up, extent, finished, scene
from .scales import UNKNOWN_UNIT
from .thinning import peaks, second_differences

_MOST_FRAMES = 240
_FRAMES_PER_SECOND = 30


def robot_traces(chain: Chain, links: SE3, size: float) -> list[marks.Trace]:
    """Draw the links, and the axes of those that carry no other."""
    parents = chain.link_parents
    ends = links[np.setdiff1d(np.arange(len(parents)), parents)]
    bones = marks.bones(links.translation, parents, chain.link_names, 10)
    return [*bones, *marks.triads(ends, size)]


def robot(
    chain: Chain,
    q: Array = None,
    *,
    frame_time: float = 0.05,
    up: Up = "z",
    unit: str = UNKNOWN_UNIT,
    title: str = "Robot",
) -> Figure:
    """Draw a chain's links, still or moving.

    - `q`: joint values (n,), in radians or the chain's unit of length. By default they are the
      nearest to zero within the limits. Values (frames, n) make an animation.
    - `frame_time`: the seconds between those frames.
    - `up`: the axis that points up on the screen, such as "z" or "-y".
    - `unit`: the name of the chain's unit of length, for the axes.

    >>> q = np.linspace(0, 1, 20)[:, None] * np.ones(6)
    >>> len(ch.plot.robot(ch.Chain.example_arm(), q, unit="m").frames)
    20
    """
    if not isinstance(chain, Chain):
        raise TypeError(f"expected a Chain, as from ch.Chain.from_urdf, not {type(chain).__name__}")
    q = np.clip(0.0, *chain.limits.T) if q is None else floats(q)
    if q.ndim not in (1, 2):
        raise ValueError(f"q must have shape (n,) or (frames, n), not {q.shape}")
    links = chain.forward_all(q).reshape(-1, len(chain.link_names))
    size = extent(links.translation) * (0.12 if len(chain.link_names) < 20 else 0.04)
    return _animation(
        links.translation,
        lambda i: robot_traces(chain, links[i], size),
        frame_time,
        title,
        up,
        unit,
    )


def skeleton(
    clip: Clip, *, up: Up = "y", unit: str = UNKNOWN_UNIT, title: str = "Skeleton"
) -> Figure:
    """Animate a clip from `ch.read_bvh`, with a button to play it and a slider in seconds.

    `up` is the axis that points up on the screen. BVH states no unit of length, so `unit` names it.

    >>> swing = SE3.from_rotation(SO3.about_z([[0.0], [0.5], [1.0]]))
    >>> clip = ch.kinematics.Clip(["hip"], [-1], np.zeros((1, 3)), 0.25, [(0, [0, 1, 0])], swing)
    >>> ch.plot.skeleton(clip, unit="cm").layout.sliders[0].steps[-1].label
    '0.50 s'
    """
    if not isinstance(clip, Clip):
        raise TypeError(f"expected a Clip, as from ch.read_bvh, not {type(clip).__name__}")
    poses = clip.world_poses()
    carriers = [joint for joint, _ in clip.end_sites]
    offsets = np.reshape([offset for _, offset in clip.end_sites], (-1, 3))
    joints = np.concatenate(
        [poses.translation, poses[:, np.array(carriers, int)].apply(offsets)], 1
    )
    parents = [*clip.parents, *carriers]
    names = [*clip.joint_names, *(f"end of {clip.joint_names[i]}" for i in carriers)]
    return _animation(
        joints,
        lambda i: marks.bones(joints[i], parents, names, 6),
        clip.frame_time,
        title,
        up,
        unit,
    )


def _animation(
    joints: Array,
    draw: Callable[[int], list[marks.Trace]],
    frame_time: float,
    title: str,
    up: Up,
    unit: str,
) -> Figure:
    """Show one frame of each short run: the one that stands out most, so that a glitch shows."""
    count = len(joints)
    if not count:
        raise ValueError("there is nothing to draw: there are no frames")
    if count == 1:
        return finished(scene(draw(0), title, up=up, unit=unit))
    if not 0 < frame_time < np.inf:
        raise ValueError(f"frame_time must be positive and finite, not {frame_time!r}")
    most = min(_MOST_FRAMES, max(30, round(count * frame_time * _FRAMES_PER_SECOND)))
    shown = np.union1d(
        [0, count - 1], peaks(second_differences(joints.reshape(count, -1)), most)
    ).tolist()
    drawing = scene(draw(0), title, up=up, unit=unit, frames={str(i): draw(i) for i in shown})

    def control(label: str, frames: Any, seconds: float = 0) -> dict[str, Any]:
        timing = {"frame": {"duration": 1000 * seconds}, "transition": {"duration": 0}}
        how = {"mode": "immediate", "fromcurrent": True, **timing}
        return {"label": label, "method": "animate", "args": [frames, how]}

    buttons = [control("Play", None, count * frame_time / len(shown)), control("Pause", [None])]
    below = {"y": 0, "yanchor": "top", "xanchor": "left"}
    menu = {"type": "buttons", "direction": "left", "showactive": False, "pad": {"t": 24}}
    decimals = max(2, int(np.ceil(-np.log10(frame_time))))
    slider = {
        "steps": [control(f"{i * frame_time:.{decimals}f} s", [str(i)]) for i in shown],
        "currentvalue": {"xanchor": "right"},
        "pad": {"l": 140, "r": 12, "b": 8},
        "minorticklen": 0,
    }
    corner = {"xref": "paper", "yref": "paper", "x": 0, "y": 1, "showarrow": False}
    for frame in drawing["frames"]:
        frame["layout"] = {"annotations": [{"text": f"frame {frame['name']}", **corner}]}
    drawing["layout"] |= drawing["frames"][0]["layout"] | {
        "updatemenus": [{"buttons": buttons, "x": 0, **menu, **below}],
        "sliders": [{"x": 0, **slider, **below}],
        "legend": {"x": 1, "xanchor": "right"},
    }
    return finished(drawing, 680)
