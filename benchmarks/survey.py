"""Every per-item function on every back end, ranked by its gap to a peer or to a memory copy."""

import sys
import time
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import quaternion
import torch
from scipy.spatial.transform import RigidTransform, Rotation
from torch.autograd import grad

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from chasles.engine.arrays import backend_of

from .timing import duration, print_table, race

jax.config.update("jax_enable_x64", True)
EULER = {"sequence": "zyx", "axes": "intrinsic"}
BODY = {"frame": "body", "order": "rotation-first"}
GIMBAL, CUBE = np.array([[0.0, 0, 1], [0, 1, 0], [1, 0, 1]]), ch.symmetry.octahedral()
ARM = ch.Chain.example_arm()

# Each function, with the names of its arguments among the inputs.
CASES = {
    "SO3.from_wxyz": (SO3.from_wxyz, "q"),
    "SO3.as_wxyz": (SO3.as_wxyz, "SO3"),
    "SO3.from_axis_angle": (SO3.from_axis_angle, "v t"),
    "SO3.as_axis_angle": (SO3.as_axis_angle, "SO3"),
    "SO3.from_euler": (lambda v: SO3.from_euler(v, **EULER), "v"),
    "SO3.as_euler": (lambda r: r.as_euler(**EULER), "SO3"),
    "SO3.from_mrp": (SO3.from_mrp, "v"),
    "SO3.as_mrp": (SO3.as_mrp, "SO3"),
    "SO3.from_6d": (lambda x: SO3.from_6d(x, layout="rows"), "SE3.log"),
    "SO3.as_6d": (lambda r: r.as_6d(layout="rows"), "SO3"),
    "SO3.about_x": (SO3.about_x, "t"),
    "SO3.nearest": (SO3.nearest, "SO3.matrix"),
    "SO3.from_two_vectors": (SO3.from_two_vectors, "v SO3.log"),
    "SO3.from_axes": (lambda u, v: SO3.from_axes(x=u, xy=v), "v SO3.log"),
    "SO3.swing_twist": (SO3.swing_twist, "SO3 v"),
    "SO3.from_euler, two axes": (lambda v: SO3.from_euler(v, "zy", axes="intrinsic"), "SO2.point"),
    "SO3.from_davenport": (lambda v: SO3.from_davenport(v, GIMBAL, axes="intrinsic"), "v"),
    "SO3.as_davenport": (lambda r: r.as_davenport(GIMBAL, axes="intrinsic"), "SO3"),
    "SO3.reduce, 24 turns": (lambda r: r.reduce(right=CUBE), "SO3"),
    "SO3.where": (lambda t, a, b: SO3.where(t > 0.5, a, b), "t SO3 SO3.other"),
    "SO3.distance_to_singularity": (
        lambda r: r.distance_to_singularity("euler-zyx-intrinsic"),
        "SO3",
    ),
    "SE3.translation": (lambda g: g.translation, "SE3"),
    "SE3.from_translation": (SE3.from_translation, "v"),
    "SE3.ad": (SE3.ad, "SE3.log"),
    "SE3.vee": (SE3.vee, "SE3.matrix"),
    "SE3.minus": (partial(SE3.minus, frame="body"), "SE3 SE3.other"),
    "SE3.isclose": (SE3.isclose, "SE3 SE3.other"),
    "SO2.from_angle": (SO2.from_angle, "t"),
    "SE3.from_parts": (SE3.from_parts, "SO3 v"),
    "SE3.from_screw": (SE3.from_screw, "v SO3.log t t"),
    "SE3.as_screw": (SE3.as_screw, "SE3"),
    "SE3.from_dual_quaternion": (lambda x: SE3.from_dual_quaternion(x, order="xyzw"), "dq"),
    "SE3.as_dual_quaternion": (lambda g: g.as_dual_quaternion(order="xyzw"), "SE3"),
    "convert, xyzw to Euler": (lambda q: ch.convert(q, "xyzw", "euler-zyx-intrinsic"), "q"),
    "wxyz.multiply": (ch.wxyz.multiply, "q q"),
    "wxyz.power": (ch.wxyz.power, "q t"),
    "wxyz.rate": (partial(ch.wxyz.rate, frame="body"), "q v"),
    "wxyz.angular_velocity": (partial(ch.wxyz.angular_velocity, frame="body"), "q q"),
    **{
        f"wxyz.{name}": (getattr(ch.wxyz, name), "q")
        for name in ("conjugate", "inverse", "norm", "normalize", "exp", "log")
    },
    **{f"losses.{name}": (getattr(ch.losses, name), "SO3 SO3.other") for name in ch.losses.__all__},
    "euler_rate_matrix": (lambda v: ch.euler_rate_matrix(v, **EULER, frame="body"), "v"),
    "euler_rate_matrix_inv": (lambda v: ch.euler_rate_matrix_inv(v, **EULER, frame="body"), "v"),
    "euler_rate_condition": (lambda v: ch.euler_rate_condition(v, **EULER), "v"),
    "change_frame": (partial(ch.change_frame, source="body", target="space"), "SE3.log SE3"),
    "Gaussian.inv": (ch.Gaussian.inv, "gaussian"),
    "Gaussian.covariance": (lambda x: x.covariance(**BODY | {"frame": "space"}), "gaussian"),
    "Gaussian.euler_covariance": (
        lambda x: x.euler_covariance(**EULER, order="rotation-first"),
        "gaussian",
    ),
    "Gaussian.mahalanobis": (ch.Gaussian.mahalanobis, "gaussian SE3.other"),
    "Gaussian.apply_direction": (ch.Gaussian.apply_direction, "gaussian v"),
    "Gaussian.with_clock_error": (
        partial(ch.Gaussian.with_clock_error, frame="body"),
        "gaussian SE3.log t",
    ),
    "Gaussian": (lambda g, c: ch.Gaussian(g, c, **BODY), "SE3 covariance"),
    "Gaussian.log_prob, from scale_tril": (
        lambda g, factor, h: ch.Gaussian(g, scale_tril=factor, **BODY).log_prob(h),
        "SE3 factor SE3.other",
    ),
    "Gaussian.compose": (ch.Gaussian.compose, "gaussian gaussian"),
    "Gaussian.log_prob": (ch.Gaussian.log_prob, "gaussian SE3.other"),
    "Gaussian.apply": (ch.Gaussian.apply, "gaussian v"),
    "Chain.forward": (ARM.forward, "SE3.log"),
    "Chain.forward_all": (ARM.forward_all, "SE3.log"),
    "Chain.manipulability": (ARM.manipulability, "SE3.log"),
    "Chain.jacobian": (lambda q: ARM.jacobian(q, frame="body"), "SE3.log"),
}
for G in (SO2, SE2, SO3, SE3):
    g = G.__name__
    methods = dict.fromkeys(["log", "inv", "as_matrix", "adjoint", "angle"], g)
    methods |= dict.fromkeys(["compose", "distance"], f"{g} {g}.other")
    methods |= dict.fromkeys(["exp", "hat", "left_jacobian", "left_jacobian_inv"], f"{g}.log")
    methods |= {"apply": f"{g} {g}.point", "power": f"{g} t", "from_matrix": f"{g}.matrix"}
    CASES |= {f"{g}.{name}": (getattr(G, name), inputs) for name, inputs in methods.items()}
    CASES[f"{g}.plus"] = (lambda a, xi: a.plus(xi, frame="body"), f"{g} {g}.log")
    CASES[f"interpolate, {g}"] = (ch.interpolate, f"{g} {g}.other t")


def make_inputs(shape, like):
    rng = np.random.default_rng(1)
    x = {}
    for G in (SO2, SE2, SO3, SE3):
        g, a = G.__name__, G.random(shape, rng, like)
        x |= {g: a, f"{g}.other": G.random(shape, rng, like)}
        x |= {f"{g}.log": a.log(), f"{g}.matrix": a.as_matrix()}
    x["v"] = x["SO3.point"] = x["SE3.point"] = x["SE3.other"].translation
    x["SO2.point"] = x["SE2.point"] = x["SE2.other"].translation
    x |= {"t": x["SO3.other"].angle() / 4, "q": 1.5 * x["SO3"].as_wxyz()}
    x["dq"] = x["SE3"].as_dual_quaternion(order="xyzw")
    x["covariance"] = x["SE3"].adjoint() @ x["SE3"].adjoint().mT
    x["factor"] = backend_of(like).xp.tril(x["covariance"])
    return x | {"gaussian": ch.Gaussian(x["SE3"], x["covariance"], **BODY)}


def peers(x):
    """The quickest peer on NumPy's arrays. The core operations meet all the peers in `core`."""
    x = SimpleNamespace(**{name.replace(".", "_"): value for name, value in x.items()})
    r, s, g, h = (value.to_scipy() for value in (x.SO3, x.SO3_other, x.SE3, x.SE3_other))
    cube = CUBE.to_scipy()
    q, a, b = map(quaternion.from_float_array, (x.q, x.SO3.as_wxyz(), x.SO3_other.as_wxyz()))
    return {
        "SO3.from_wxyz": lambda: np.normalized(q),
        "SO3.as_wxyz": r.as_quat,
        "SO3.from_mrp": lambda: Rotation.from_mrp(x.v),
        "SO3.as_mrp": r.as_mrp,
        "SO3.from_euler, two axes": lambda: Rotation.from_euler("ZY", x.SO2_point),
        "SO3.from_davenport": lambda: Rotation.from_davenport(GIMBAL, "intrinsic", x.v),
        "SO3.as_davenport": lambda: r.as_davenport(GIMBAL, "intrinsic"),
        "SO3.reduce, 24 turns": lambda: r.reduce(right=cube),
        "SO3.inv": lambda: np.conjugate(a),
        "SO3.angle": r.magnitude,
        "SO3.power": lambda: a**x.t,
        "SO3.distance": lambda: quaternion.rotation_intrinsic_distance(a, b),
        "SO3.nearest": lambda: np.linalg.svd(x.SO3_matrix),
        "losses.geodesic": lambda: (r.inv() * s).magnitude(),
        "convert, xyzw to Euler": lambda: Rotation.from_quat(x.q).as_euler("ZYX"),
        "SE3.from_parts": lambda: RigidTransform.from_components(x.v, r),
        "SE3.from_matrix": lambda: RigidTransform.from_matrix(x.SE3_matrix),
        "SE3.as_matrix": g.as_matrix,
        "SE3.compose": lambda: x.SE3_matrix @ x.SE3_matrix,
        "SE3.inv": h.inv,
        "SE3.apply": lambda: g.apply(x.v),
        "SE3.from_dual_quaternion": lambda: RigidTransform.from_dual_quat(x.dq),
        "SE3.as_dual_quaternion": g.as_dual_quat,
        "wxyz.multiply": lambda: q * q,
        "wxyz.conjugate": lambda: np.conjugate(q),
        "wxyz.inverse": lambda: np.invert(q),
        "wxyz.norm": lambda: np.absolute(q),
        "wxyz.normalize": lambda: np.normalized(q),
        "wxyz.exp": lambda: np.exp(q),
        "wxyz.log": lambda: np.log(q),
        "wxyz.power": lambda: q**x.t,
    }


def with_gradient(function, arguments):
    """Run forward and backward in PyTorch, unless the result has no gradient."""
    leaves, structure = jax.tree.flatten(arguments)
    leaves = [x.detach().requires_grad_() for x in leaves]
    arguments = jax.tree.unflatten(structure, leaves)

    def outputs():
        return [y for y in jax.tree.leaves(function(*arguments)) if y.requires_grad]

    seeds = [torch.ones_like(y) for y in outputs()]
    both_ways = {"PyTorch gradient": lambda: grad(outputs(), leaves, seeds, allow_unused=True)}
    return both_ways if seeds else {}


def main(count=300_000):
    plain = make_inputs((count,), np.zeros(1))
    variants = {
        "one item": make_inputs((), np.zeros(1)),
        "NumPy": plain,
        "float32": make_inputs((count,), np.zeros(1, np.float32)),
        "strided": {k: x[::2] for k, x in make_inputs((2 * count,), np.zeros(1)).items()},
        "PyTorch": make_inputs((count,), torch.zeros(1).double()),
        "jax.jit": make_inputs((count,), jax.numpy.zeros(1)),
    }
    rivals, rows = peers(plain), []
    for name, (function, names) in CASES.items():
        arguments = {v: [x[n] for n in names.split()] for v, x in variants.items()}
        first, *others = arguments["NumPy"]
        calls = {v: lambda f=function, a=a: f(*a) for v, a in arguments.items()}
        jitted, on_jax = jax.jit(function), arguments["jax.jit"]
        calls["jax.jit"] = lambda f=jitted, a=on_jax: jax.block_until_ready(f(*a))
        calls |= with_gradient(function, arguments["PyTorch"])
        if others:
            calls["broadcast"] = lambda f=function, a=(first[0], *others): f(*a)
        # No input was made with strides, so this call has to compile.
        start = time.perf_counter()
        function(*(x[:9] for x in arguments["strided"]))
        cold = time.perf_counter() - start
        size = sum(x.nbytes for x in jax.tree.leaves([arguments["NumPy"], calls["NumPy"]()]))
        calls["copy"] = np.ones(size // 16).copy
        times = race(calls | ({"peer": rivals[name]} if name in rivals else {}), seconds=0.005)
        gap = times["NumPy"] / times.get("peer", times["copy"])
        rows.append((gap, name, {**times, "first call": cold}))

    columns = ["first call", *variants, "PyTorch gradient", "broadcast", "copy", "peer"]
    print(f"### Every function, {count:,} items\n")
    print_table(
        ["", *columns, "NumPy over peer or copy"],
        [
            [f"`{name}`", *(duration(times.get(c)) for c in columns), f"{gap:.2f}"]
            for gap, name, times in sorted(rows, reverse=True)
        ],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
