import copy
import io

import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE3, SO3
from tests.support.backends import assert_close, run_fresh

IDENTITIES = {
    "9d": np.eye(3).ravel(),
    "6d-columns": [1, 0, 0, 0, 1, 0],
    "6d-rows": [1, 0, 0, 0, 1, 0],
    "wxyz": [1, 0, 0, 0],
    "xyzw": [0, 0, 0, 1],
    "rotvec": [0, 0, 0],
}
each_head = pytest.mark.parametrize("representation", IDENTITIES)


def pass_through(representation):
    """A head whose features are its raw output."""
    head = ch.nn.RotationHead(len(IDENTITIES[representation]), representation)
    torch.nn.init.eye_(head.linear.weight)
    torch.nn.init.zeros_(head.linear.bias)
    return head


@each_head
def test_a_head_reads_an_offset_from_the_identity(representation, rng):
    raw = rng.normal(size=(20, len(IDENTITIES[representation])))
    numbers = raw + IDENTITIES[representation]
    if representation == "9d":
        expected = SO3.nearest(numbers.reshape(-1, 3, 3))
    else:
        expected = ch.convert(numbers, representation, "matrix")
    assert_close(pass_through(representation).double()(torch.tensor(raw)), expected, 1e-13)


@each_head
def test_degenerate_outputs_are_rotations_with_finite_gradients(representation):
    identity = np.array(IDENTITIES[representation], float)
    ones = np.ones_like(identity)
    rows = [0 * ones, -identity, ones - identity, -2 * identity, 1e-40 * ones - identity]
    raw = torch.tensor(np.array([*rows, 1e12 * ones, 1e38 * ones]), dtype=torch.float32)
    m = pass_through(representation)(raw.requires_grad_()).as_matrix()
    assert_close(m @ m.mT, torch.eye(3).expand_as(m), 1e-6)
    assert_close(torch.linalg.det(m), 1, 1e-6)
    assert torch.autograd.grad((m * torch.arange(9).view(3, 3)).sum(), raw)[0].isfinite().all()
    assert pass_through(representation)(raw * torch.inf).as_matrix().isnan().all()


@each_head
def test_an_all_zero_head_learns(representation):
    head, features, target = ch.nn.PoseHead(2, representation), torch.ones(2), SE3.random(rng=4)
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    assert_close(head(features), np.eye(4), 0)
    optimiser = torch.optim.SGD(head.parameters(), lr=0.02)
    for _ in range(600):
        optimiser.zero_grad()
        head(features).minus(target, frame="body").square().sum().backward()
        optimiser.step()
    assert head(features).distance(target) < 1e-2


def test_heads_under_autocast_and_compilation():
    head, features = ch.nn.PoseHead(8), torch.randn(5, 8, generator=torch.manual_seed(0))
    with torch.autocast("cpu", torch.bfloat16):
        m = head(features).rotation.as_matrix()
    m.sum().backward()
    assert_close(m @ m.mT, torch.eye(3).expand_as(m), 1e-6)
    assert head.rotation.linear.weight.grad.isfinite().all()
    compiled = torch.compile(head, fullgraph=True, backend="eager")
    assert_close(compiled(features), head(features), 1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda p: torch.optim.SGD(p, lr=0.1, momentum=0.5),
        lambda p: torch.optim.AdamW(p, lr=0.05, weight_decay=1e-6),
        lambda p: torch.optim.LBFGS(p, max_iter=2, line_search_fn="strong_wolfe"),
    ],
)
def test_a_parameter_converges_on_its_group(group, make):
    start, target = group.random((2, 3), rng=0)
    parameter = ch.nn.GroupParameter(start)
    assert_close(parameter(), start)
    optimiser = make(parameter.parameters())

    def step():
        optimiser.zero_grad()
        loss = parameter().minus(target, frame="body").square().sum()
        loss.backward()
        return loss

    for _ in range(400):
        optimiser.step(step)
    assert parameter.value.distance(target).max() < 1e-3
    assert_close(group.from_matrix(parameter().as_matrix(), atol=1e-15), parameter())


def test_a_parameter_saves_casts_and_recenters():
    parameter = ch.nn.GroupParameter(SE3.random(2, 0, like=torch.zeros(1)))
    torch.nn.init.ones_(parameter.offset)
    value, file = parameter(), io.BytesIO()
    torch.save(parameter.state_dict(), file)
    other = ch.nn.GroupParameter(SE3.identity(2))
    other.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert_close(other(), value, 1e-6)
    wide = copy.deepcopy(parameter).double()
    assert_close(wide().rotation.as_wxyz().norm(dim=-1), 1, 3e-16)
    parameter.recenter()
    assert_close(parameter(), value, 1e-6)
    assert not parameter.offset.any()


def test_says_what_to_install():
    printed = run_fresh("""
        import sys
        sys.modules["torch"] = None
        import chasles
        try:
            chasles.nn
        except ImportError as error:
            print(error)
    """)
    assert "pip install torch" in printed


def test_a_head_for_many_joints_is_a_head_for_each():
    many, one = ch.nn.PoseHead(8, "rotvec", joints=4), ch.nn.PoseHead(8, "rotvec")
    one.load_state_dict({name: x[6:9] for name, x in many.state_dict().items()})
    features = torch.randn(2, 5, 8)
    assert many(features).shape == (2, 5, 4)
    assert_close(many(features)[..., 2], one(features), 1e-6)
    assert ch.nn.FisherHead(8, joints=1)(features).shape == (2, 5, 1)
    with pytest.raises(ValueError, match="joints must be 1 or more"):
        ch.nn.RotationHead(8, joints=0)


def test_a_fisher_head_learns_the_most_likely_distribution_from_the_uniform_one():
    samples = ch.MatrixFisher(np.diag([4.0, 2, -1])).sample(200, rng=0)
    head, features = ch.nn.FisherHead(1, dtype=torch.float64), torch.zeros(1, dtype=torch.float64)
    torch.nn.init.zeros_(head.linear.bias)
    optimizer = torch.optim.LBFGS(head.parameters(), max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimizer.zero_grad()
        value = -head(features).log_prob(samples).mean()
        value.backward()
        return value

    optimizer.step(loss)
    assert_close(head(features).f, ch.MatrixFisher.fit(samples).f, 1e-2)
    assert head(features * torch.nan).log_prob(samples).isnan().all()
