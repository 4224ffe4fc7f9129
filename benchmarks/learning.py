"""Densities on SO3 and skeletons, forward plus backward in float32, beside the usual PyTorch."""

import subprocess
import sys
from functools import partial, reduce

import torch
from smplx.lbs import batch_rigid_transform, batch_rodrigues

import chasles as ch
from chasles import SO3

from .timing import compare, duration, print_table, race

SMPL = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21]
USUAL = "usual PyTorch"


def fisher_by_svd(f, matrices):
    """An SVD, and the trapezoidal rule on 512 points, after Mohlin, Bianchi and Sullivan (2020)."""
    a, b, c = torch.linalg.svdvals(f)[..., None].unbind(-2)
    c, u = c * f.detach().det().sign()[..., None], torch.linspace(0, 1, 512)
    bessels = torch.special.i0e((b - c) * u) * torch.special.i0e((b + c) * (1 - u))
    integral = torch.trapezoid(bessels * torch.exp(-2 * (a + c) * u), u)
    return (f * matrices).sum((-2, -1)) - (a + b + c)[..., 0] - integral.log()


def isotropic_by_series(rotvec, sigma):
    half, angle = torch.arange(1000) + 0.5, rotvec.norm(dim=-1, keepdim=True)
    weights = 2 * half * torch.exp((0.25 - half**2) * sigma[..., None] ** 2 / 2)
    return (weights * torch.sin(half * angle) / torch.sin(angle / 2)).sum(-1).log()


def training_step(function, *inputs):
    leaves = [x.detach().requires_grad_() for x in inputs]
    return lambda: torch.autograd.grad(function(*leaves).sum(), leaves)


def raced(ours, theirs, *inputs):
    torch.testing.assert_close(ours(*inputs), theirs(*inputs), atol=2e-2, rtol=0)
    return {"chasles": training_step(ours, *inputs), USUAL: training_step(theirs, *inputs)}


def fisher(count):
    f = 3 * torch.randn(count, 3, 3)
    r = SO3.random(count, like=f)
    theirs = partial(fisher_by_svd, matrices=r.as_matrix())
    return raced(lambda f: ch.MatrixFisher(f).log_prob(r), theirs, f)


def isotropic(count):
    sigma = 0.2 + torch.rand(count)
    identity = SO3.identity(like=sigma)
    rotvec = ch.IsotropicGaussian(identity, sigma * 0.7).sample(()).log()

    def ours(rotvec, sigma):
        return ch.IsotropicGaussian(identity, sigma).log_prob(SO3.exp(rotvec))

    return raced(ours, isotropic_by_series, rotvec, sigma)


def skeleton(count, from_vectors=False):
    """Give the joints' positions, from rotation vectors as SMPL does, or from each one's own form.

    Only chasles checks and normalises its own form, the quaternions.
    """
    rest, parents = torch.randn(count, 24, 3), torch.tensor(SMPL)
    bones = torch.cat([rest[:, :1], rest[:, 1:] - rest[:, parents[1:]]], 1)
    r = SO3.random((count, 24), like=rest)
    our_form, their_form = (r.log(), r.log()) if from_vectors else (r.as_wxyz(), r.as_matrix())

    def ours(x, bones):
        turns = SO3.exp(x) if from_vectors else SO3.from_wxyz(x)
        return ch.kinematics.world_poses(turns, SMPL, bones=bones).translation

    def theirs(x, rest):
        matrices = batch_rodrigues(x.view(-1, 3)).view(count, 24, 3, 3) if from_vectors else x
        return batch_rigid_transform(matrices, rest, parents)[0]

    torch.testing.assert_close(ours(our_form, bones), theirs(their_form, rest), atol=1e-4, rtol=0)
    return {
        "chasles": training_step(ours, our_form, bones),
        "smplx": training_step(theirs, their_form, rest),
    }


class Idle(torch.autograd.Function):
    """An operation that computes nothing: it only fills its result, and then its gradient."""

    @staticmethod
    def forward(ctx, x, size):
        ctx.shape = x.shape
        return x.new_zeros((*x.shape[:-1], size))

    @staticmethod
    def backward(ctx, cotangent):
        return cotangent.new_zeros(ctx.shape), None


def idle_steps(count):
    """Return what PyTorch itself takes for one such operation, and for a skeleton's three."""
    return {
        "one": training_step(lambda x: Idle.apply(x, 1), torch.zeros(count, 9)),
        "three": training_step(
            lambda x: reduce(Idle.apply, (4, 7, 3), x), torch.zeros(count, 24, 4)
        ),
    }


def first_call(joints):
    program = (
        "import time, numpy as np, chasles as ch; start = time.perf_counter()\n"
        f"arm = ch.Chain.from_dh(a=np.ones({joints}), alpha=1, d=1, convention='standard')\n"
        f"arm.forward(np.zeros((64, {joints}))); print(time.perf_counter() - start)"
    )
    return duration(float(subprocess.check_output([sys.executable, "-c", program])))


def main(count=16_384):
    torch.manual_seed(0)
    sizes = sorted({min(64, count), min(1024, count), count})
    for title, case, peer in [
        ("MatrixFisher.log_prob, against an SVD and quadrature", fisher, USUAL),
        ("IsotropicGaussian.log_prob, against a series of 1,000 terms", isotropic, USUAL),
        ("world_poses on SMPL's 24 joints", skeleton, "smplx"),
        ("The same, from rotation vectors", partial(skeleton, from_vectors=True), "smplx"),
    ]:
        cases = {f"batch of {size:,}": case(size) for size in sizes}
        compare(f"{title}: forward and backward", cases, [peer])

    print("### A step with autograd functions that compute nothing\n")
    print_table(
        ["", "one, as for a density", "three, as for a skeleton"],
        [[f"batch of {n:,}", *map(duration, race(idle_steps(n)).values())] for n in sizes],
    )

    distributions = {
        "MatrixFisher": ch.MatrixFisher(30 * torch.randn(3, 3)),
        "IsotropicGaussian, σ = 0.3": ch.IsotropicGaussian(SO3.identity(), torch.tensor(0.3)),
        "IsotropicGaussian, σ = 1.2": ch.IsotropicGaussian(SO3.identity(), torch.tensor(1.2)),
    }
    times = race({name: partial(x.sample, count) for name, x in distributions.items()})
    print(f"### Drawing {count:,} samples\n")
    print_table(["", "chasles"], [[name, duration(time)] for name, time in times.items()])
    print("### A serial chain: the first poses, with building and compiling\n")
    print_table(
        ["Joints", "chasles"], [[f"{n:,}", first_call(n)] for n in (10, 64, 100, 1000, 10_000)]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
