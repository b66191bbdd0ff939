import numpy as np
import pytest
from matplotlib.contour import ContourSet
from oracle import assert_close, noisy_sine
from PIL import Image

import jaxpoly as jp
from jaxpoly.plot import figure

x, y = noisy_sine(23)
HELD, RATE, STEPS = noisy_sine(9, seed=1), 0.02, 40


@pytest.fixture(scope="module")
def race():
    options = {"validation": HELD, "basis": "monomial", "penalize_intercept": True}
    optimizers = {"_$a^$": jp.plain_descent}
    return jp.compare_optimizers(
        x, y, [0, 1, 3], [0.5, 2], optimizers, STEPS, learning_rates=[RATE, 1e9], **options
    )


def closed_form(degree, lam):
    """The Hessian, the optimum, and the path of plain descent from 0."""
    X = np.vander(x, degree + 1, increasing=True)
    hessian = X.T @ X + lam * np.eye(degree + 1)
    optimum, shrink = np.linalg.solve(hessian, X.T @ y), np.eye(degree + 1) - RATE * hessian
    path = [optimum - np.linalg.matrix_power(shrink, k) @ optimum for k in range(STEPS + 1)]
    return hessian, optimum, np.array(path)


@pytest.mark.parametrize("degree", [1, 3])
def test_paths_and_contours_lie_where_the_closed_form_puts_them(race, degree):
    hessian, optimum, path = closed_form(degree, 0.5)
    plane = np.eye(2)
    if degree > 1:
        plane = np.linalg.eigh(hessian).eigenvectors[:, [-1, 0]]
        plane *= np.sign(optimum @ plane)
    ax = race.plot("paths", degree=degree, lam=0.5)
    ax.figure.canvas.draw()
    assert_close(ax.lines[0].get_xydata(), path @ plane, 1e-9)
    assert_close(ax.lines[-1].get_xydata()[0], optimum @ plane, 1e-9)
    assert np.abs([ax.get_xlim(), ax.get_ylim()]).max() < 5  # the diverged run sets no scale
    (contours,) = (artist for artist in ax.collections if isinstance(artist, ContourSet))
    miss = (contours.get_paths()[6].vertices - optimum @ plane) @ plane.T
    np.testing.assert_allclose(0.5 * (miss @ hessian * miss).sum(1), contours.levels[6], rtol=1e-3)


def test_the_last_frame_shows_the_final_fit_and_its_errors(race, tmp_path):
    film = race.animate(frames=4)
    film.save(tmp_path / "race.gif", dpi=30)
    with Image.open(tmp_path / "race.gif") as gif:
        assert gif.n_frames == 4
    assert [path.name for path in tmp_path.iterdir()] == ["race.gif"]
    _, optimum, path = closed_form(3, 2)
    fits, errors = film.figure.axes
    for line, theta in zip(fits.lines[:2], (optimum, path[-1]), strict=True):
        assert_close(line.get_ydata(), np.polyval(theta[::-1], line.get_xdata()), 1e-9)
    for line, (points, targets) in zip(errors.lines[:2], ((x, y), HELD), strict=True):
        residuals = path @ np.vander(points, 4, increasing=True).T - targets
        assert_close(line.get_ydata(), (residuals**2).mean(axis=1), 1e-9)


def test_the_animation_plays_in_a_notebook(race):
    assert race.animate(frames=2)._repr_html_().count("data:image/png") == 2


def test_axes_may_come_first_or_second(race):
    _, (left, right) = figure(1, 2)
    assert race.plot(left) is left
    assert race.plot("paths", right) is right


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "path"}, "kind"),
        ({"score": "path"}, "score"),
        ({"degree": 2}, "degree=2 was not raced"),
        ({"kind": "paths", "degree": 0}, "two coefficients"),
    ],
)
def test_bad_requests(race, options, message):
    with pytest.raises(ValueError, match=message):
        race.plot(**options)
