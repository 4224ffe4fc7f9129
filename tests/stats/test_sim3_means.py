import numpy as np
import pytest

import chasles as ch
from chasles import SE3, Sim3
from tests.support.backends import assert_close


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_means_do_not_depend_on_the_unit_of_length(scale, rng):
    g = Sim3.exp(0.4 * rng.normal(size=(41, 7)))
    world = Sim3.from_pose(SE3.random(rng=rng)) @ Sim3.from_translation([5, 0, 0])
    world = Sim3.from_scale(scale) @ world
    assert_close(g.minus(ch.mean(g), frame="body").sum(0), 0, 1e-13)
    for average in (ch.mean, ch.median, lambda g: ch.mean(g, method="chordal")):
        assert_close(world.inv() @ average(world @ g), average(g), 1e-12)


def test_the_scale_is_averaged_apart(rng):
    g = Sim3.random(41, rng)
    assert_close(ch.median(g).scale, np.median(g.scale))
    assert_close(ch.median(g).pose, ch.median(g.pose))
    assert_close(ch.mean(g, method="chordal").scale, np.exp(np.log(g.scale).mean()))
