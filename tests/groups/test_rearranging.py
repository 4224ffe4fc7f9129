"""Choosing, replacing, reordering and moving the items of a value."""

import inspect

import dask.array as da
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import chasles as ch
from chasles import SE2, SE3, SO2, SO3
from tests.support.backends import as_numpy, assert_close


def test_where_chooses_item_by_item(group, backend):
    a, b = group.random((2, 1), 0, backend(0, np.float32)), group.random(3, 1)
    mask = np.array([[True, False, True], [False, False, True]])
    expected = np.where(mask[..., None, None], as_numpy(a.as_matrix()), b.as_matrix())
    for given in (mask, mask.tolist(), backend(mask, bool)):
        assert_close(group.where(given, a, b), expected, 1e-6)
    assert isinstance(group.where(backend(mask, bool), b, b).log(), backend.array_type)
    assert group.where(mask, a, a).dtype == a.dtype


def test_where_gives_the_side_not_taken_no_gradient(group, autodiff):
    xi, missing = (
        group.random(2, rng=0).log(),
        group.exp(group.identity().log() * np.nan, invalid="nan"),
    )

    def chosen(x):
        return group.where(
            [True, False], group.exp(x), group.where(False, missing, group.identity())
        ).log()

    assert_close(autodiff.gradient(chosen)(autodiff(xi)), np.ones_like(xi) * [[1], [0]], 1e-13)


def test_where_shields_a_model_from_a_missing_label(autodiff):
    labels = SO3.from_matrix([SO3.about_z(0.5).as_matrix(), np.zeros((3, 3))], invalid="nan")

    def loss(v):
        error = labels.inv() @ SO3.exp(v)
        return SO3.where(np.isfinite(labels.angle()), error, SO3.identity()).log() ** 2

    assert_close(autodiff.gradient(loss)(autodiff([0, 0, 0.2])), [0, 0, -0.6])


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ([0.5, 0, 1], "must be boolean"),
        ([True, False], r"\(2,\) for the mask, \(3,\) for a"),
        (np.ma.array([True] * 3, mask=[0, 1, 0]), "masked entries"),
    ],
)
def test_where_refuses_what_is_no_mask(mask, message):
    with pytest.raises(ValueError, match=message):
        SO3.where(mask, SO3.identity(3), SO3.identity())


@pytest.mark.parametrize("index", [1, (0, -1), (..., 1), np.array([1, 0]), np.eye(2, 3) > 0])
def test_replace_copies(group, backend, index):
    g = group.random((2, 3), 0, backend(0))
    new, before = group.random(g[index].shape[-1:], 1), as_numpy(g.as_matrix())
    expected = before.copy()
    expected[(*(index if isinstance(index, tuple) else [index]), slice(None), slice(None))] = (
        new.as_matrix()
    )
    assert_close(g.replace(index, new), expected, 0)
    assert_close(g, before, 0)


def test_replace_refuses_what_does_not_fit(backend):
    g = SO3.identity(3, like=backend(0))
    assert_close(g.replace([0, 2], SO3.about_x(1)).angle(), [1, 0, 1])
    with pytest.raises(ValueError, match=r"\(2,\) do not fit into \(\)"):
        g.replace(0, SO3.identity(2))
    with pytest.raises(IndexError):
        g.replace(3, SO3.identity())
    with pytest.raises(TypeError, match="expected an SO3"):
        g.replace(0, SE3.identity())


def test_a_masked_entry_selects_nothing(backend):
    g, scores = backend.group(SO3.about_z([0.1, 0.2])), np.ma.masked_equal([1, 9999], 9999)
    assert_close(g[scores > 0].angle(), [0.1])
    assert_close(g[None][:, scores > 0].angle(), [[0.1]])
    assert_close(g.replace(scores > 0, SO3.identity()).angle(), [0, 0.2])
    with pytest.raises(ValueError, match="an index is masked"):
        g[np.ma.masked_equal([0, 1], 1)]


def test_gradients_pass_through_replace(autodiff):
    def angles(x):
        return SO2.from_angle(x).replace(0, SO2.from_angle(3 * x[2])).as_angle()

    assert_close(autodiff.gradient(angles)(autodiff([0.1, 0.2, 0.3])), [0, 1, 4])
    vmap = jax.vmap if autodiff.name == "jax" else torch.func.vmap
    mapped = vmap(lambda x: SO2.identity(2).replace(1, SO2.from_angle(x)).as_angle())
    assert_close(mapped(autodiff([0.1, 0.2])), [[0, 0.1], [0, 0.2]])


@pytest.mark.parametrize(
    ("axes", "order"),
    [
        ((), (2, 1, 0)),
        ((0, -1), (2, 1, 0)),
        ((1, 0), (1, 0, 2)),
        ((1, 2, 0), (1, 2, 0)),
        (([-1, 0, 1],), (2, 0, 1)),
    ],
)
def test_transpose(backend, axes, order):
    g = SE3.random((2, 3, 4), 0, backend(0))
    assert_close(g.transpose(*axes).log(), as_numpy(g.log()).transpose(*order, 3), 0)
    with pytest.raises(ValueError, match="each of the 3 batch axes once"):
        g.transpose(0, 1, 1)


def test_to_cpu_and_numpy(group, backend):
    g = group.random(3, 0, backend(0))
    for narrow in (g.to(np.float32), g.to("cpu", dtype=np.dtype("f2")), g.to(jnp.float32).cpu()):
        assert isinstance(narrow.log(), backend.array_type)
        assert narrow.numpy().dtype == np.float32
        assert_close(narrow, g, 1e-6)
    wide = as_numpy(g.to(np.float32).to(float).as_matrix())
    assert_close(np.linalg.det(wide), 1)
    assert type(g.numpy().log()) is type(g.to(np.zeros(1)).log()) is np.ndarray
    assert isinstance(g.to(jax.devices()[0]).log(), jax.Array)
    with pytest.raises(ValueError, match="needs a float type"):
        g.to(np.int32)


def test_to_takes_pytorch_s_devices_and_types(backend):
    g = SO3.random(3, 0, backend(0))
    assert g.to(torch.device("meta"), non_blocking=True).device.type == "meta"
    assert g.to(torch.bfloat16).dtype == torch.float32
    assert_close(g.to(device="cpu", dtype=torch.float64), g, 0)


def test_to_keeps_gradients_and_numpy_drops_them():
    x = torch.tensor([0.1, 0.2, 0.3], requires_grad=True)
    SO3.exp(x).to(torch.float64).cpu().log().sum().backward()
    assert_close(x.grad, 1, 1e-6)
    assert_close(SO3.exp(x).numpy().log(), x, 1e-7)
    assert SO3.identity().to("meta").device.type == "meta"


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_convert_keeps_an_xarray_s_labels(wrap):
    xr = pytest.importorskip("xarray")
    r, coords = SO3.random(2, rng=0), {"time": [5, 6], "part": list("xyzw")}
    q = xr.DataArray(wrap(r.as_xyzw()), coords, dims=("time", "part"))
    m = ch.convert(q, "xyzw", "matrix")
    assert (m.dims, list(m.coords), type(m.data)) == (
        ("time", "row", "column"),
        ["time"],
        type(q.data),
    )
    assert_close(m.values, r)
    assert_close(ch.convert(m, "matrix", "rotvec").sel(time=6).values, r[1].log())
    with pytest.raises(ValueError, match="rename the dimension 'row'"):
        ch.convert(q.rename(time="row"), "xyzw", "matrix")


def test_degrees_is_a_keyword_everywhere():
    owners = (SO2, SE2, SO3, SE3, ch.Gaussian)
    functions = [
        ch.convert,
        *(
            f
            for G in owners
            for _, f in inspect.getmembers(G, inspect.isroutine)
            if f.__name__[0] != "_"
        ),
    ]
    found = [p for f in functions if (p := inspect.signature(f).parameters.get("degrees"))]
    assert len(found) > 20
    assert all(p.kind != p.POSITIONAL_ONLY and p.default is False for p in found)
    assert_close(SO3.about_z(90, True).as_rotvec(True), [0, 0, 90], 1e-13)
