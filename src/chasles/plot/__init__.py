"""Plotly figures of rotations, poses, uncertainty and bodies. Angles are shown in degrees."""

try:
    import plotly  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError('figures need an extra: pip install ".[plot]" in a clone') from error

from .bodies import robot, skeleton
from .comparisons import errors
from .cycles import band
from .densities import density
from .euler import angles
from .graphs import pose_graph
from .overviews import overview
from .page import html_fragment, html_page, save
from .repairs import before_and_after
from .series import positions, rates
from .space import frames, sphere, trajectory
from .uncertainty import banana, ellipsoids

__all__ = [
    "angles",
    "banana",
    "band",
    "before_and_after",
    "density",
    "ellipsoids",
    "errors",
    "frames",
    "html_fragment",
    "html_page",
    "overview",
    "pose_graph",
    "positions",
    "rates",
    "robot",
    "save",
    "skeleton",
    "sphere",
    "trajectory",
]
