"""Models under JAX's transformations, and results through pickle."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import oracle
import pytest
import xarray as xr
from oracle import FAMILIES, assert_close, noisy_sine

import jaxpoly as jp
from jaxpoly.core.arrays import float64

x, y = noisy_sine(30)
AT = np.linspace(0.2, 0.8, 5)
BASES = [*FAMILIES, jp.Fourier(1.5), jp.Gaussian(AT[:3], 0.3), jp.Sigmoidal(AT[:3], 0.2)]


@pytest.mark.parametrize("basis", BASES[-4:], ids=str)
def test_a_model_passes_through_jit_grad_and_vmap(basis):
    model = jp.fit(x, y, 3, 0.01, basis)
    single = jax.jit(model)(np.float32(AT))
    assert isinstance(single, jax.Array) and single.dtype == np.float32
    assert_close(single, model(AT), 1e-5)
    with float64(), jax.numpy_rank_promotion("raise"):
        assert jax.jit(model)(np.float32(AT)).dtype == np.float32
        assert_close(jax.vmap(model)(AT), model(AT), 1e-13)
        slope = model
        for order in (1, 2, 3):
            slope = jax.grad(slope)
            assert_close(jax.jit(jax.vmap(slope))(AT), model.derivative(AT, order), 1e-10)


def test_curves_are_pytrees():
    X = np.c_[x, y]
    models = [jp.fit(scale * X, y**2, 2) for scale in (1, 2)]
    with float64():
        both = jax.tree.map(lambda *leaves: jnp.stack(leaves), *(m.curve for m in models))
        curves = jax.jit(jax.vmap(lambda curve: curve(X)))(both)
        assert_close(curves, [model(X) for model in models], 1e-12)
        slopes = jax.grad(lambda curve: curve(X[0]))(models[0].curve)
        assert slopes.coef @ models[0].curve.coef == pytest.approx(models[0](X[0]))


@pytest.mark.parametrize("basis", BASES, ids=str)
def test_design_matrix_takes_any_basis(basis):
    with float64():
        X = jax.jit(lambda x: jp.design_matrix(x, 3, basis, (-1, 2)))(x)
        assert_close(X, oracle.features(x, 3, basis, (-1, 2))(x).astype(float), 1e-13)
        assert jp.design_matrix(np.float32(x), 3, basis).dtype == np.float32


def test_design_matrix_of_several_inputs():
    assert jp.design_matrix([[2, 3]], 2).tolist() == [[1, 2, 3, 4, 6, 9]]
    assert jp.design_matrix([[2, 3]], 1, jp.Features(intercept=False)).tolist() == [[2]]


RESULTS = {
    "model": lambda: jp.fit(x, y),
    "posterior": lambda: jp.posterior(x, y, 3),
    "sweep": lambda: jp.sweep(x, y, [2, 3], penalty=lambda size: np.eye(size)),
    "fits": lambda: jp.fit_many(x, [y, y], 2),
    "curve": lambda: jp.learning_curve(x, y, 2),
    "race": lambda: jp.compare_optimizers(x, y, 2, 0, {"adam": optax.adam(0.1)}, 5),
    "study": lambda: jp.bias_variance(lambda x: x**2, noise=lambda x: x, datasets=80),
    "bootstrap": lambda: jp.bootstrap(x, y, datasets=80),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_pickles(name):
    result = RESULTS[name]()
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result)
    if callable(result):
        assert np.array_equal(copy(AT), result(AT))
    if isinstance(result, jp.Study):
        xr.testing.assert_identical(copy.profile(2, 0.1), result.profile(2, 0.1))
