import os
from pathlib import Path

import jax
import jax.experimental
import matplotlib
import pytest

matplotlib.use("Agg")
if not hasattr(jax, "enable_x64"):  # before JAX 0.8
    jax.enable_x64 = jax.experimental.enable_x64

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of published data sets, which are not part of this repository."""
    folder = Path(os.environ.get("JAXPOLY_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("published data sets not found; set JAXPOLY_DATA to their folder")
    return folder


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(params=["at once", "compiled"])
def route(request):
    """Run a test on NumPy, and again compiled."""
    from jaxpoly import compiling

    with compiling(request.param == "compiled"):
        yield


@pytest.fixture
def strict_float64():
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
    ):
        yield
