"""Every public function, as a function of one array, with a way to make that array."""

import numpy as np

import chasles as ch
from chasles import SE2, SE3, SO2, SO3, Sim3
from chasles.kinematics import Joint

POINT = [0.3, -1.2, 0.7]
GIMBAL = [[0, 0, 1], [0, 1, 0], [1, 0, 2]]
CLOUD = np.random.default_rng(1).normal(size=(5, 3))
_ARM, _REST = ch.Chain.example_arm(), np.array([0, 0.3, 0.5, 1.2, 0.4, 0.8])


def element(group, q):
    """Make a value of any group from quaternions, smoothly and in their library."""
    if group is Sim3:
        return Sim3.from_pose(element(SE3, q), 1 + q[..., 1] / 2, invalid="nan")
    if group in (SO3, SE3):
        r = SO3.from_wxyz(q, invalid="nan")
        return r if group is SO3 else SE3.from_parts(r, q[..., 1:] + 1, invalid="nan")
    r = SO2.from_angle(np.pi * q[..., 3], invalid="nan")
    return r if group is SO2 else SE2.from_parts(r, q[..., 1:3] + 1, invalid="nan")


def quaternions(r):
    return r.as_wxyz()


def _on_group(G):
    other, d = G.random(rng=2), 2 if G in (SO2, SE2) else 3
    xi, identity = other.log(), G.identity()

    def tangents(r):
        return element(G, r.as_wxyz()).log()

    on_values = {
        "log": lambda g: g.log(),
        "compose": lambda g: g.compose(other).compose(g.inv()).as_matrix(),
        "power": lambda g: g.power(0.3).as_matrix(),
        "apply": lambda g: g.apply(POINT[:d]),
        "adjoint": lambda g: g.adjoint(),
        "plus": lambda g: g.plus(xi, frame="aligned").as_matrix(),
        "minus": lambda g: g.minus(identity, frame="space"),
        "angle": lambda g: g.angle(),
        "angle_to": lambda g: g.angle_to(identity),
        "distance": lambda g: g.distance(identity),
        "geodesic": lambda g: ch.interpolate(identity, g, 0.3).as_matrix(),
        "decoupled": lambda g: ch.interpolate(g, identity, 0.3, "decoupled").as_matrix(),
        "nlerp": lambda g: ch.interpolate(identity, g, 0.5, "nlerp").as_matrix(),
    }
    for name, f in on_values.items():
        yield f"{G.__name__}.{name}", (quaternions, lambda q, f=f: f(element(G, q)))
    on_tangents = {
        "exp": lambda x: G.exp(x).as_matrix(),
        "hat_vee_ad": lambda x: G.ad(G.vee(G.hat(x))),
        "left_jacobian": G.left_jacobian,
        "right_jacobian_inv": G.right_jacobian_inv,
    }
    for name, f in on_tangents.items():
        yield f"{G.__name__}.{name}", (tangents, f)
    yield (
        f"{G.__name__}.from_matrix",
        (lambda r: element(G, r.as_wxyz()).as_matrix(), lambda m: G.from_matrix(m).as_matrix()),
    )
    yield (
        f"{G.__name__}.align",
        (
            lambda r: element(G, r.as_wxyz())[:, None].apply(CLOUD[:, :d]),
            lambda points: G.align(CLOUD[:, :d], points).as_matrix(),
        ),
    )


def _on_rotations():
    names = ["matrix", "xyzw", "rotvec", "axis-angle", "mrp", "6d-rows"]
    for name in [*names, "euler-zyx-intrinsic", "euler-zxz-extrinsic"]:
        yield f"to {name}", (quaternions, lambda q, name=name: ch.convert(q, "wxyz", name))
        yield (
            f"from {name}",
            (
                lambda r, name=name: ch.convert(r.as_wxyz(), "wxyz", name, degrees=True),
                lambda x, name=name: ch.convert(x, name, "matrix", degrees=True),
            ),
        )
    identity, cube = SO3.identity(), ch.symmetry.tetrahedral()
    cylinder = ch.symmetry.cylindrical([0, 0, 1])
    on_values = {
        "canonical": lambda r: r.as_xyzw(canonical=True),
        "as_davenport": lambda r: r.as_davenport(GIMBAL, axes="extrinsic"),
        "swing_twist": lambda r: SO3.stack(r.swing_twist([0, 0, 1]), -1).as_matrix(),
        "reduce": lambda r: r.reduce(cube[3:6], cube).as_matrix(),
        "where": lambda r: SO3.where(r.angle() > 2.5, r.inv(), r).as_matrix(),
        "replace": lambda r: SO3.stack([r, r]).replace(0, r.inv()).transpose().as_matrix(),
        "distance_to_singularity": lambda r: r.distance_to_singularity("euler-zyx-intrinsic"),
        "losses.geodesic": lambda r: ch.losses.geodesic(r, identity),
        "losses.geodesic_squared": lambda r: ch.losses.geodesic_squared(r, identity),
        "losses.chordal": lambda r: ch.losses.chordal(r, identity),
        "losses.quaternion": lambda r: ch.losses.quaternion(r, identity),
        "losses, finite symmetry": lambda r: ch.losses.geodesic(r, identity, symmetry=cube),
        "losses, axis": lambda r: ch.losses.geodesic(r, identity, symmetry=[0, 0, 1]),
        "losses, cylinder": lambda r: ch.losses.geodesic_squared(r, identity, symmetry=cylinder),
    }
    for name, f in on_values.items():
        yield name, (quaternions, lambda q, f=f: f(element(SO3, q)))


def _fisher(q):
    return ch.MatrixFisher(2 * element(SO3, q).as_matrix() + q[..., None, 1:], invalid="nan")


def _isotropic(q):
    return ch.IsotropicGaussian(element(SO3, q), 1.2 + q[..., 1], invalid="nan")


def _on_distributions():
    identity, cloud = SO3.identity(), SO3.exp(np.concatenate([CLOUD, CLOUD[:, ::-1]]) / 2)[:, None]
    on_each = {
        "log_prob": lambda x: x.log_prob(identity),
        "score": lambda x: x.score(identity, frame="space"),
        "entropy": lambda x: x.entropy(),
        "mode": lambda x: x.mode.as_matrix(),
    }
    for kind, make in {"MatrixFisher": _fisher, "IsotropicGaussian": _isotropic}.items():
        for name, f in on_each.items():
            yield f"{kind}.{name}", (quaternions, lambda q, f=f, make=make: f(make(q)))

    def samples(q):
        return ch.interpolate(cloud, element(SO3, q).compose(cloud[0]), 0.3)

    def as_fisher(q):
        a = _fisher(q).as_bingham(order="xyzw")
        return ch.MatrixFisher.from_bingham(a, order="wxyz", invalid="nan").f

    yield "MatrixFisher.from_bingham", (quaternions, as_fisher)
    yield "MatrixFisher.fit", (quaternions, lambda q: ch.MatrixFisher.fit(samples(q)).f / 100)
    yield (
        "IsotropicGaussian.fit",
        (quaternions, lambda q: ch.IsotropicGaussian.fit(samples(q)).sigma),
    )


def _on_skeletons():
    arm, rest = _ARM, _REST
    hip = ch.Chain([Joint("hip", "ball", "pelvis", "thigh", after=SE3.from_translation(POINT))])
    world_poses, arm_origins = ch.kinematics.world_poses, arm.origins

    def skeleton(q):
        bones = SE3.stack([element(SE3, q), element(SE3, -q).inv(), element(SE3, 2 * q)], -1)
        return world_poses(bones, [-1, 2, 0]).as_matrix()

    def ball(q):
        return hip.forward(element(SO3, q)[:, None], invalid="nan").as_matrix()

    def inverse(points):
        return arm.inverse(points, posture=rest, tolerance=1e-13).q / 100

    def placed(q):
        origins = SE3.stack([element(SE3, q), *[SE3.identity(len(q), like=q)] * 6], -1)
        return arm.forward_all(rest, origins=origins.compose(arm_origins)).as_matrix()

    def values(r):
        return rest + np.tile(r.log(), 2) / 10

    on_values = {
        "forward": lambda q: arm.forward(q).as_matrix(),
        "jacobian": lambda q: arm.jacobian(q, frame="aligned"),
        "manipulability": arm.manipulability,
    }
    for name, f in on_values.items():
        yield f"Chain.{name}", (values, f)
    yield "Chain.forward_all, at origins", (quaternions, placed)
    yield (
        "Chain.forward, by name",
        (quaternions, lambda q: hip.forward({"hip": element(SO3, q)}, invalid="nan").as_matrix()),
    )
    yield "world_poses", (quaternions, skeleton)
    yield "Chain.forward, of rotations", (quaternions, ball)

    def points_in_reach(r):
        points = r.apply([0.05, 0, 0]) + np.array([0.5, 0.2, 0.6])
        # The first call builds the solver, which torch.compile cannot do.
        inverse(points)
        return points

    yield "Chain.inverse", (points_in_reach, inverse)


def _sum_of_parts(screw):
    return screw.axis + screw.point + (screw.angle + screw.displacement)[..., None]


def _alignment_errors(vectors):
    fit = SO3.align_with_errors(CLOUD, vectors, [1, 2, 0, 4, 5])
    return fit.sensitivity + fit.residual[..., None, None]


# The rest of Sim3's methods are those of SE3, on the same few formulas.
_OWN_TO_SIM3 = ("exp", "log", "compose", "adjoint", "right_jacobian_inv", "from_matrix", "align")

CATALOG = {
    **{name: case for G in (SO2, SE2, SO3, SE3) for name, case in _on_group(G)},
    **{name: case for name, case in _on_group(Sim3) if name.split(".")[1] in _OWN_TO_SIM3},
    **dict(_on_rotations()),
    **dict(_on_distributions()),
    **dict(_on_skeletons()),
    "SO3.nearest": (SO3.as_matrix, lambda m: SO3.nearest(m).as_matrix()),
    "SO2.nearest": (lambda r: r.as_matrix()[:, :2, :2], lambda m: SO2.nearest(m).as_matrix()),
    "about_y": (SO3.angle, lambda angle: SO3.about_y(angle).as_matrix()),
    "from_two_vectors": (
        lambda r: r.apply([0, 0, 1]),
        lambda v: SO3.from_two_vectors([0, 0, 1], v).as_matrix(),
    ),
    "complex": (SO3.angle, lambda x: SO2.from_complex(x - 1 + 1j * x).as_complex().imag),
    "align_scaled": (
        lambda r: r[:, None].apply(2 * CLOUD),
        lambda points: SE3.align_scaled(CLOUD, points, [1, 2, 3, 4, 5])[1],
    ),
    "align_with_errors": (lambda r: r[:, None].apply(CLOUD + 0.3), _alignment_errors),
    "align, exact pair": (
        lambda r: r[:, None].apply(CLOUD + 0.3),
        lambda vectors: SO3.align(CLOUD, vectors, [1, np.inf, 3, 4, 5]).as_matrix(),
    ),
    "from_davenport": (
        SO3.log,
        lambda angles: SO3.from_davenport(angles, GIMBAL, axes="intrinsic").as_matrix(),
    ),
    "from two Euler angles": (
        lambda r: r.log()[:, :2],
        lambda angles: SO3.from_euler(angles, "zx", axes="extrinsic").as_matrix(),
    ),
    "from_axes": (
        lambda r: r.as_6d(layout="columns"),
        lambda x: SO3.from_axes(z=x[..., :3], yz=x[..., :3] + x[..., 3:]).as_matrix(),
    ),
    "as_screw": (quaternions, lambda q: _sum_of_parts(element(SE3, q).as_screw())),
    "from_screw": (SO3.angle, lambda a: SE3.from_screw([1, 2, 3], POINT, a, a).as_matrix()),
    "as_dual_quaternion": (quaternions, lambda q: element(SE3, q).as_dual_quaternion(order="xyzw")),
    "from_dual_quaternion": (
        lambda r: element(SE3, r.as_wxyz()).as_dual_quaternion(order="wxyz"),
        lambda dq: SE3.from_dual_quaternion(dq, order="wxyz").as_matrix(),
    ),
    "wxyz.multiply": (quaternions, lambda q: ch.wxyz.multiply(q, ch.wxyz.conjugate(2 * q + 1))),
    "wxyz.norm": (quaternions, lambda q: ch.wxyz.norm(ch.wxyz.inverse(q) + ch.wxyz.normalize(q))),
    "wxyz.exp": (quaternions, ch.wxyz.exp),
    "wxyz.log": (quaternions, ch.wxyz.log),
    "wxyz.power": (quaternions, lambda q: ch.wxyz.power(q, 0.3 + q[..., 0])),
}
# These hold a loop that runs until it settles, which PyTorch's own operations cannot replay.
REPEATING = {"MatrixFisher.fit", "Chain.inverse"}


def _following(q):
    path = element(SO3, q).apply([[[0.01, 0, 0]], [[0.02, 0, 0]]])
    tip = SE3.from_translation([0.525, 0.246, 0.67])
    return _ARM.follow(tip.apply(path), start=_REST).q[-1]


# These take quaternions, and their results carry no gradient.
DETACHED = {
    "MatrixFisher.sample": lambda q: _fisher(q).sample((), rng=0).as_matrix(),
    "IsotropicGaussian.sample": lambda q: _isotropic(q).sample((), rng=0).as_matrix(),
    "Chain.follow": _following,
}

ORDINARY = SO3.random(3, rng=3)
# Identities, half turns, and gimbal lock exactly and to rounding error.
SINGULAR = SO3.concatenate(
    [
        SO3.from_wxyz([*np.eye(4), [-1, 0, 0, 0], [0, 1, 2, 3], [1, 0, 1, 0], [1, 0, -1, 0]]),
        SO3.from_euler([[0.3, np.pi / 2, -0.7], [2, -np.pi / 2, 1]], "zyx", axes="intrinsic"),
        SO3.about_x([np.pi, 1e-12]),
    ]
)
