"""A robot or a skeleton."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from ..engine.arrays import Array
from ..engine.kernel import Kernel
from ..engine.program import Operand, several
from ..formulas import chains
from ..formulas.element import checked_tangent
from ..formulas.linear import Vec
from ..formulas.operands import element
from ..formulas.se3 import Pose3
from ..groups.options import Frame, Invalid
from ..groups.se3 import SE3
from . import tables
from .inverse import Solver
from .joints import Joint, JointRecord, record_of
from .long_chains import LongChain
from .skeletons import MOST_UNROLLED
from .targets import InverseResult, PathResult, Request, request_of
from .tree import Tree
from .values import coordinates

_MOST_SOLVERS = 32
_FORMULAS: dict[str, Any] = {
    "forward": chains.link_pose,
    "forward_all": chains.link_poses,
    "jacobian": chains.jacobian,
    "manipulability": chains.manipulability,
}


def _at_origins(formula: Any, tree: Tree, q: Vec, origins: list[Pose3], *options: Any) -> Any:
    return formula(tree.linkage_at(origins), q, *options)


class Chain:
    """A robot or a skeleton: links and the joints between them, in a line or a tree.

    Read one with `from_urdf` or `from_mjcf`, or build it from `joints`. The link `root` lies at the
    origin of space. By default it is the first parent that is no joint's child.

    Joint values `q` have shape (..., n), in the order of `joint_names`. Angles are in radians, and
    lengths in the model's own unit. `q` may also be a dict by joint name, in which a ball joint
    takes an SO3 and a floating joint an SE3. If all joints are balls, it may be one SO3
    (..., joints).

    Where a method takes a `link`, a chain without branches needs none: it means the tip. A chain is
    immutable.

    >>> arm = ch.Chain.example_arm()
    >>> arm.forward([0, np.pi / 2, 0, 0, 0, 0]).translation.round(9) + 0
    array([0.9, 0. , 0.3])
    """

    def __init__(self, joints: Iterable[Joint], root: str | None = None) -> None:
        records = [record_of(joint) for joint in joints]
        if root is None:
            children = {None, *(joint.child for joint in records)}
            root = next((joint.parent for joint in records if joint.parent not in children), None)
        tree = Tree(records, root)
        if tree.contradictions:
            raise ValueError("; ".join(tree.contradictions.values()))
        self._adopt(tree)

    def _adopt(self, tree: Tree) -> None:
        # The kernels refer to the linkage and not to the chain, so they are freed with the chain.
        q = Operand("q", (len(tree.names),), lambda x: checked_tangent(Vec(*x), "q"))
        self._tree = tree
        self._forward = Kernel("Chain.forward", partial(chains.link_pose, tree.linkage), q)
        self._forward_all = Kernel("Chain.forward_all", partial(chains.link_poses, tree.linkage), q)
        self._jacobian = Kernel("Chain.jacobian", partial(chains.jacobian, tree.linkage), q)
        self._manipulability = Kernel(
            "Chain.manipulability", partial(chains.manipulability, tree.linkage), q
        )
        origins = several(element("the origins", Pose3), len(tree.joints))
        self._placed = {
            name: Kernel(f"Chain.{name}", partial(_at_origins, formula, tree), q, origins)
            for name, formula in _FORMULAS.items()
        }
        self._solvers: dict[Any, Solver] = {}
        self._long_chains: dict[int | None, LongChain | None] = {}

    def _long_chain(self, link: int | None) -> LongChain | None:
        """Return the joints up to a link, or all joints, if they are too many to unroll."""
        tree = self._tree
        if len(tree.joints) <= MOST_UNROLLED:
            return None
        if link not in self._long_chains:
            indices = range(len(tree.joints)) if link is None else tree.joints_to(link)
            is_long = sum(tree.joints[i].kind != "fixed" for i in indices) > MOST_UNROLLED
            self._long_chains[link] = LongChain(tree, indices) if is_long else None
        return self._long_chains[link]

    @classmethod
    def from_screws(
        cls,
        screws: Array,
        home: SE3 | Array,
        *,
        frame: Literal["space", "body"],
        limits: Array = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """Build a serial chain from a product of exponentials.

        `screws` (n, 6) has one row (ω, v) for each joint, and `home` is the tip's pose when all
        joint values are zero. The tip is at exp(ξ₁q₁) ⋯ exp(ξₙqₙ) home for `frame="space"`, and at
        home exp(ξ₁q₁) ⋯ exp(ξₙqₙ) for `"body"`.

        `limits` is (2,) or (n, 2), and `names` has one for each joint. The links are named base,
        link1, ..., and tip.

        >>> lever = ch.Chain.from_screws(
        ...     [[0, 0, 1, 0, 0, 0]], SE3.from_translation([2, 0, 0]), frame="space"
        ... )
        >>> lever.forward([np.pi / 2]).translation.round(9) + 0
        array([0., 2., 0.])
        """
        return cls(tables.joints_of_screws(screws, home, frame, limits, names))

    @classmethod
    def from_dh(
        cls,
        *,
        a: Array,
        alpha: Array,
        d: Array,
        theta: Array = 0.0,
        convention: Literal["standard", "modified"],
        prismatic: Array = False,
        degrees: bool = False,
        base: SE3 | Array = None,
        tool: SE3 | Array = None,
        limits: Array = None,
        names: Sequence[str] | None = None,
    ) -> Self:
        """Build a serial chain from the columns (n,) of a Denavit–Hartenberg table.

        A row is Rz(θ) Tz(d) Tx(a) Rx(α) if `"standard"`, and Rx(α) Tx(a) Rz(θ) Tz(d) if
        `"modified"`. A joint's value adds to θ, or to d where `prismatic` is true. `degrees` covers
        the table and the limits, and not the joint values.

        `base` and `tool` are poses before the first row and after the last. The limits and names
        are as in `from_screws`.

        >>> planar = ch.Chain.from_dh(a=[2, 1], alpha=0, d=0, convention="standard")
        >>> planar.forward([0, np.pi / 2]).translation.round(9) + 0
        array([2., 1., 0.])
        """
        columns, ends = (a, alpha, d, theta), (base, tool)
        return cls(
            tables.joints_of_dh(columns, convention, prismatic, degrees, ends, limits, names)
        )

    @classmethod
    def from_urdf(cls, path: str | os.PathLike[str]) -> Self:
        """Read the links and joints of a URDF file. Its meshes are not needed.

        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "crate.urdf")
        ...     _ = path.write_text('<robot name="crate"><link name="box"/></robot>')
        ...     ch.Chain.from_urdf(path).link_names
        ['box']
        """
        from ..io.robots.urdf import read_urdf

        return read_urdf(path, cls)

    @classmethod
    def from_urdf_text(cls, text: str) -> Self:
        """Read URDF from a string, such as ROS's `robot_description` or the output of xacro.

        >>> ch.Chain.from_urdf_text(
        ...     '<robot name="cart"><link name="frame"/><link name="wheel"/>'
        ...     '<joint name="axle" type="continuous"><parent link="frame"/><child link="wheel"/>'
        ...     "</joint></robot>"
        ... ).joint_names
        ['axle']
        """
        from ..io.robots.urdf import read_urdf_text

        return read_urdf_text(text, cls)

    @classmethod
    def from_mjcf(cls, path: str | os.PathLike[str]) -> Self:
        """Read an MJCF file with MuJoCo. Its bodies and named sites become links.

        The values of hinges and slides are those of MuJoCo's `qpos`, in radians.

        >>> import pathlib, tempfile
        >>> body = '<body name="bob"><joint name="swing"/><geom size="1"/></body>'
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "pendulum.xml")
        ...     _ = path.write_text(f"<mujoco><worldbody>{body}</worldbody></mujoco>")
        ...     ch.Chain.from_mjcf(path).link_names
        ['world', 'bob']
        """
        from ..io.robots.mjcf import read_mjcf

        return read_mjcf(path, cls)

    @classmethod
    def example_arm(cls) -> Self:
        """Return an arm whose six joints turn about z, y, z, y, z and y, without limits.

        At rest it stands straight up: the y axes at heights 0.3, 0.7 and 1.1, and the tip at 1.2.

        >>> ch.Chain.example_arm()
        <Chain of 8 links with 6 joint values>
        """
        spin = [0, 0, 1, 0, 0, 0]
        screws = [row for height in (0.3, 0.7, 1.1) for row in (spin, [0, 1, 0, -height, 0, 0])]
        return cls.from_screws(screws, SE3.from_translation([0, 0, 1.2]), frame="space")

    def with_link(self, name: str, parent: str | None, origin: SE3) -> Self:
        """Return a chain with one more link, such as a tool, fixed at `origin` on `parent`.

        >>> arm = ch.Chain.example_arm().with_link("pen", "tip", SE3.from_translation([0, 0, 0.1]))
        >>> arm.forward(np.zeros(6), "pen").translation.round(9) + 0
        array([0. , 0. , 1.3])
        """
        if name in self._tree.links:
            raise ValueError(f"there is already a link {name!r}")
        parent = self.link_names[self._tree.link(parent)]
        mount = record_of(Joint(f"{name}_mount", "fixed", parent, name, origin=origin))
        chain = object.__new__(type(self))
        chain._adopt(Tree([*self._tree.joints, mount], self._tree.root))
        return chain

    @property
    def joint_names(self) -> list[str]:
        """The name of each joint value. Fixed and mimic joints have none, and some have several."""
        return list(self._tree.names)

    @property
    def link_names(self) -> list[str]:
        """The links in the order of `forward_all`, each after its parent."""
        return list(self._tree.links)

    @property
    def link_parents(self) -> list[int]:
        """The index of each link's parent, and -1 for a link without one."""
        links: Any = self._tree.links
        parents = {joint.child: links.get(joint.parent, -1) for joint in self._tree.joints}
        return [parents.get(name, -1) for name in links]

    @property
    def limits(self) -> Array:
        """The lower and upper limit (n, 2) of each joint value, infinite where there is none.

        Within them, every mimic is within its own limits too.
        """
        return self._tree.limits.copy()

    @property
    def origin_names(self) -> list[str]:
        """Every joint, fixed and mimic ones included, in the order of `origins`."""
        return [joint.name for joint in self._tree.joints]

    @property
    def origins(self) -> SE3:
        """The pose (joints,) of each joint in its parent link, before it moves."""
        return SE3._wrap(np.array([joint.origin for joint in self._tree.joints]).reshape(-1, 7))

    def forward(
        self,
        q: Array,
        link: str | None = None,
        *,
        origins: SE3 | None = None,
        invalid: Invalid = "raise",
    ) -> SE3:
        """Return the pose (...) of a link in space, at the joint values `q` (..., n).

        Limits are not enforced. `origins` (..., joints) takes the place of `chain.origins`. Its
        batch broadcasts with that of `q`, and gradients flow to it, so the geometry can be
        calibrated or learned.

        >>> arm = ch.Chain.example_arm()
        >>> doubled = SE3.from_parts(arm.origins.rotation, 2 * arm.origins.translation)
        >>> arm.forward(np.zeros(6), origins=doubled).translation.round(9) + 0
        array([0. , 0. , 2.4])
        """
        q, options = coordinates(self._tree, q), (self._tree.link(link),)
        if long := self._long_chain(options[0]):
            return SE3._wrap(long.forward(q, self._origin_data(origins), invalid))
        if origins is None:
            return SE3._wrap(self._forward(q, options=options, invalid=invalid))
        return SE3._wrap(self._run_at("forward", q, origins, options, invalid))

    def forward_all(
        self, q: Array, *, origins: SE3 | None = None, invalid: Invalid = "raise"
    ) -> SE3:
        """Return the poses (..., links) of all links in space, in the order of `link_names`.

        The arguments are those of `forward`.

        >>> arm = ch.Chain.example_arm()
        >>> arm.forward_all(np.zeros(6)).translation[:, 2].round(9)
        array([0. , 0. , 0.3, 0.3, 0.7, 0.7, 1.1, 1.2])
        """
        q = coordinates(self._tree, q)
        if long := self._long_chain(None):
            return SE3._wrap(long.forward_all(q, self._origin_data(origins), invalid))
        if origins is None:
            return SE3._wrap(self._forward_all(q, invalid=invalid))
        return SE3._wrap(self._run_at("forward_all", q, origins, (), invalid))

    def jacobian(
        self,
        q: Array,
        link: str | None = None,
        *,
        frame: Frame,
        origins: SE3 | None = None,
        invalid: Invalid = "raise",
    ) -> Array:
        """Return the matrices (..., 6, n) that take the rates of `q` to the link's twist (ω, v).

        `frame` is that of the twist: "body", "space" or "aligned". The last gives the geometric
        Jacobian, in which v is the velocity of the link's origin. The other arguments are those of
        `forward`.

        >>> arm = ch.Chain.example_arm()
        >>> arm.jacobian(np.zeros(6), frame="aligned")[:, 1].round(9) + 0
        array([0. , 1. , 0. , 0.9, 0. , 0. ])
        """
        if not self._tree.names:
            # A kernel cannot return an empty matrix.
            return self.forward(q, link, origins=origins).log()[..., None][..., :0]
        q, options = coordinates(self._tree, q), (self._tree.link(link), frame)
        if long := self._long_chain(options[0]):
            return long.jacobian(q, self._origin_data(origins), invalid, frame)
        if origins is None:
            return self._jacobian(q, options=options, invalid=invalid)
        return self._run_at("jacobian", q, origins, options, invalid)

    def manipulability(
        self,
        q: Array,
        link: str | None = None,
        *,
        part: Literal["full", "linear", "angular"] = "full",
        origins: SE3 | None = None,
        invalid: Invalid = "raise",
    ) -> Array:
        """Return Yoshikawa's manipulability (...) at `q` (..., n), which is zero at a singularity.

        It is the product of the singular values of the aligned Jacobian, over the joints that move
        the link. With enough joints that is √det(J Jᵀ). `part` may pick the three linear or the
        three angular rows.

        >>> arm = ch.Chain.example_arm()
        >>> arm.manipulability([np.zeros(6), [0, 0.3, 0.5, 1.2, 0.4, 0.8]]).round(3)
        array([0.   , 0.015])
        """
        q, options = coordinates(self._tree, q), (self._tree.link(link), part)
        if long := self._long_chain(options[0]):
            return long.manipulability(q, self._origin_data(origins), invalid, part)
        if origins is None:
            return self._manipulability(q, options=options, invalid=invalid)
        return self._run_at("manipulability", q, origins, options, invalid)

    def _run_at(self, name: str, q: Array, origins: SE3, options: Any, invalid: str) -> Any:
        return self._placed[name](q, self._origin_data(origins), options=options, invalid=invalid)

    def _origin_data(self, origins: SE3 | None) -> Array:
        if origins is None:
            return None
        data, count = SE3._data_of(origins), len(self._tree.joints)
        if origins.shape[-1:] != (count,):
            raise ValueError(
                f"origins must have shape (..., {count}), with one pose for each of "
                f"chain.origin_names, not {origins.shape}"
            )
        return data

    def inverse(
        self,
        target: Any,
        link: str | Sequence[str] | None = None,
        start: Array = None,
        *,
        posture: Array = None,
        tolerance: float | None = None,
        restarts: int = 120,
        rng: int | np.random.Generator | None = None,
        offset: Array = None,
        locked: Iterable[str] = (),
    ) -> InverseResult:
        """Find joint values within the limits that take a link to each target.

        The method is Levenberg–Marquardt with restarts. Up to 500 joint values may move the links.

        - `target` is an SE3, an SO3, or points (..., 3). With a list of links, give a list of
          targets, or a batch whose last axis is the links.
        - `start` (..., n) is where the search begins. It stays near there if it can.
        - `posture` (..., n) chooses among the solutions of a redundant arm: the result is nearer to
          it than the solutions around. It is also the default start.
        - `tolerance` is in units of length and in radians. By default it is 1e-6, but for a
          position no finer than the float type resolves: in float32, 5e-7 of the limb's length or
          of the distance from the origin.
        - `restarts` is how many other starts are tried where the first fails. They are the same on
          each call unless `rng` differs.
        - `offset` (..., 3) is the point that is to meet the target, in the link's frame. By default
          that is the link's origin. A list of links takes a list of offsets.
        - `locked` names joints that keep their start, as do those that do not move the links.

        Gradients flow from a converged `q` to the target, the offset and the posture. Without a
        posture, they are those of the least change in `q` that follows the target.

        >>> result = ch.Chain.example_arm().inverse([[0.5, 0, 0.5], [2, 0, 0.3]])
        >>> result.converged, result.position_error.round(5)
        (array([ True, False]), array([0. , 1.1]))
        """
        if operator.index(restarts) < 0:
            raise ValueError(f"restarts must be zero or more, not {restarts!r}")
        start, posture = coordinates(self._tree, start), coordinates(self._tree, posture)
        request = request_of(target, link, offset, start, posture)
        return self._solver(request, locked).solve(request, tolerance, restarts, rng)

    def follow(
        self,
        targets: Any,
        link: str | Sequence[str] | None = None,
        start: Array = None,
        *,
        posture: Array = None,
        max_step: float = math.radians(10),
        tolerance: float | None = None,
        offset: Array = None,
        locked: Iterable[str] = (),
    ) -> PathResult:
        """Solve a path of targets (steps, ...) in order, from the joint values `start` (..., n).

        A redundant arm keeps near `posture`, by default the start, so that a closed path brings it
        back; the result's `drift` shows where it does not. No joint moves by more than `max_step`
        radians from one point to the next. A point that is out of reach, or further than that, is
        not `converged`, and the link comes as near as it can.

        The other arguments are those of `inverse`, and hold for the whole path. No gradient flows.

        >>> arm, start = ch.Chain.example_arm(), [0, 0.3, 0, 1.2, 0, 0.8]
        >>> line = arm.forward(start).translation + np.outer(np.linspace(0, 0.5, 101), [1, 0, 0])
        >>> result = arm.follow(line, start=start)
        >>> line[result.converged.argmin()].round(2)
        array([0.83, 0.  , 0.64])
        """
        if start is None:
            raise TypeError("follow needs start=, the joint values before the first point")
        if not max_step > 0:
            raise ValueError(f"max_step must be positive, not {max_step!r}")
        start, posture = coordinates(self._tree, start), coordinates(self._tree, posture)
        request = request_of(targets, link, offset, start, posture)
        return self._solver(request, locked).follow(request, tolerance, max_step)

    def _solver(self, request: Request, locked: Iterable[str]) -> Solver:
        key = request.links, request.kinds, (locked,) if isinstance(locked, str) else tuple(locked)
        solver = self._solvers.get(key)
        if solver is None:
            if len(self._solvers) >= _MOST_SOLVERS:
                self._solvers.clear()
            solver = self._solvers[key] = Solver(self._tree, *key)
        return solver

    def __getstate__(self) -> dict[str, Any]:
        return {"root": self._tree.root, "joints": [joint._asdict() for joint in self._tree.joints]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(Tree([JointRecord(**joint) for joint in state["joints"]], state["root"]))

    def __repr__(self) -> str:
        tree = self._tree
        return f"<Chain of {len(tree.links)} links with {len(tree.names)} joint values>"
