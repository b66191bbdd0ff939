"""The page, driven in a browser: what it shows is what the library computes."""

import html
import importlib.util
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import jaxpoly as jp
from jaxpoly._explore.simulated import Simulation, sine
from jaxpoly.cli import main
from jaxpoly.prml import CONVENTION, POINTS

DEGREES, LAMS = range(10), np.append(0, np.exp(np.arange(-30, 3, 2.0)))
SIZES, NOISES = np.array([10, 15, 30, 100]), np.array([0.1, 0.3, 0.5])
DRAWS = Simulation(sine, (0, 1), SIZES, NOISES, datasets=20, seed=0)
THREE_DIGITS = {"rel": 5.1e-3, "abs": 1e-12}
PIXEL = 4 / 1000  # of a plot of the sine, 1,000 pixels high


class Tab:
    """An open page, with everything that it has logged or fetched."""

    def __init__(self, browser, path):
        self.page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
        self.problems = []
        self.page.on("pageerror", self.problems.append)
        self.page.on("console", lambda m: m.type == "log" or self.problems.append(m.text))
        local = (path.as_uri(), "data:", "blob:")
        self.page.on("request", lambda r: r.url.startswith(local) or self.problems.append(r.url))
        self.page.goto(path.as_uri())

    def wait(self):
        self.page.wait_for_selector("[data-ready]")
        return self

    def move(self, **positions):
        for control, position in positions.items():
            self.page.fill(f"#{control}", str(position))

    def choose(self, value):
        self.page.click(f"label:has([value={value}])")

    def numbers(self, selector):
        texts = self.page.locator(selector).all_text_contents()
        return [float(text.replace("−", "-").replace("–", "nan")) for text in texts]

    def score(self, name):
        return self.numbers(f"[data-score={name}]")[0]

    def coef(self):
        return self.numbers("#coef td:first-of-type")

    def of_plot(self, plot, expression):
        return self.page.evaluate(f"""() => {{
            const view = [...Bokeh.index].find((v) => v.el.parentElement?.id === "plot-{plot}");
            return {expression};
        }}""")

    def layer(self, plot, name):
        """The columns that Bokeh is drawing."""
        data = f"view.model.document.get_model_by_name('{name}').data"
        lists = "(key, value) => (ArrayBuffer.isView(value) ? [...value] : value)"
        columns = self.of_plot(plot, f"JSON.parse(JSON.stringify({data}, {lists}))")
        return [np.array(column, float) for column in columns.values()]

    def click_cell(self, degree, lam):
        place = f"[view.frame.x_scale.compute({degree}), view.frame.y_scale.compute({lam})]"
        x, y = self.of_plot("map", place)
        self.page.click("#plot-map", position={"x": x, "y": y})
        self.page.wait_for_function(f"document.getElementById('degree').value == {degree}")


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("these tests need chromium on PATH, such as Debian's package of that name")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a path or a `Page`. The test fails if it logs a problem or asks for any other file."""
    tabs = []

    def opened(page):
        if isinstance(page, jp.Page):
            page.save(tmp_path / "page.html")
            page = tmp_path / "page.html"
        tabs.append(Tab(browser, page))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.page.close()
        assert tab.problems == []


@pytest.fixture(scope="module")
def default_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("explore") / "page.html"
    assert main(["explore", "--out", str(path)]) == 0
    return path


def assert_shows_the_fit(tab, degree, lam, n, noise, dataset):
    """Each argument is a control's position."""
    x, targets = DRAWS.training(SIZES[n], NOISES[noise])
    test_x, test_t = DRAWS.test(NOISES[noise])
    models = [jp.fit(x, t, degree, LAMS[lam], **CONVENTION) for t in targets]
    model = models[dataset]
    np.testing.assert_array_equal(
        np.array(tab.layer("data", "points"))[:, : len(x)], [x, targets[dataset]]
    )
    at, curve = tab.layer("data", "fit")
    assert curve == pytest.approx(model(at), abs=PIXEL)
    assert np.abs(tab.layer("many", "fits")[1] - [m(at) for m in models]).max() < PIXEL
    noiseless = jp.fit(x, sine(x), degree, LAMS[lam], **CONVENTION)
    assert tab.layer("many", "mean")[1] == pytest.approx(noiseless(at), abs=PIXEL)
    assert tab.coef() == pytest.approx(model.coef, abs=0.006)

    exact = jp.bias_variance(
        sine, x=x, noise=NOISES[noise], exact=True, degrees=degree, lams=LAMS[lam], **CONVENTION
    ).scores
    expected = {
        "train": np.sqrt(np.mean(model.residuals**2)),
        "held_out": np.sqrt(np.mean((model(test_x) - test_t) ** 2)),
        **{name: exact[name].item() for name in ("bias2", "variance", "error")},
    }
    assert {name: tab.score(name) for name in expected} == pytest.approx(expected, **THREE_DIGITS)

    grid = jp.sweep(x, targets[dataset], DEGREES, LAMS, (test_x, test_t), **CONVENTION)
    errors = np.sqrt(grid.scores.validation.values)
    assert tab.layer("map", "cells")[2] == pytest.approx(errors.ravel(), rel=1e-5)
    assert tab.layer("errors-degree", "held_out")[1] == pytest.approx(errors[:, lam], rel=1e-5)
    star = tuple(int(position[0]) for position in tab.layer("map", "star"))
    assert errors[star] == pytest.approx(errors.min(), rel=1e-5)
    assert np.ravel(tab.layer("map", "picked")).tolist() == [degree, lam]


def test_the_default_page_is_under_six_megabytes(default_page):
    assert default_page.stat().st_size < 6e6


def test_the_page_opens_on_the_books_points_and_table(show, default_page):
    tab = show(default_page).wait()
    np.testing.assert_allclose(np.array(tab.layer("data", "points"))[:, :10], POINTS, atol=1e-15)
    assert tab.coef() == [0.31, 7.99, -25.43, 17.37]
    tab.move(degree=1)
    assert tab.coef() == [0.82, -1.27]


def test_after_each_control_moves_the_numbers_are_the_librarys(show, default_page):
    tab, state = (
        show(default_page).wait(),
        {"degree": 3, "lam": 0, "n": 0, "noise": 1, "dataset": 0},
    )
    for change in ({"degree": 9}, {"lam": 7}, {"dataset": 19}, {"n": 2}, {"noise": 2}):
        tab.move(**change)
        state |= change
        assert_shows_the_fit(tab, **state)
    shown = tab.page.locator(".slider.in-fits b, #lam-value").all_text_contents()
    assert shown == ["−18 (λ = 1.5e-08)", "30", "0.5", "20 of 20"]

    tab.click_cell(5, 13)
    assert_shows_the_fit(tab, **state | {"degree": 5, "lam": 13})
    tab.choose("lam")
    x = np.linspace(0, 1, 30)
    exact = jp.bias_variance(sine, x=x, noise=0.5, exact=True, degrees=5, lams=LAMS, **CONVENTION)
    assert tab.layer("split-lam", "variance")[1] == pytest.approx(exact.scores.variance[0], 1e-5)


def test_the_race_shows_the_librarys_paths(show, default_page):
    names, tab = ["plain", "momentum", "adam", "lbfgs"], show(default_page).wait()
    options = {"validation": DRAWS.test(0.3), "records": 32, **CONVENTION}
    scores = jp.compare_optimizers(*POINTS, DEGREES, LAMS, names, 1000, **options).scores
    tab.move(n=3, dataset=4)  # the race stays on the first data set
    tab.choose("race")
    for degree, lam, step in [(3, 0, 0), (3, 0, 9), (6, 0, 9), (6, 14, 9)]:
        tab.move(degree=degree, lam=lam, step=step)
        cell = scores.isel(degree=degree, lam=lam, step=step)
        assert tab.numbers("#step-value") == [cell.step]
        expected = np.column_stack([cell.gap, cell.train**0.5, cell.validation**0.5])
        assert tab.numbers("[data-optimizer]") == pytest.approx(expected.ravel(), **THREE_DIGITS)
        for name, theta in zip(names, cell.path.values, strict=True):
            at, curve = tab.layer("race", name)
            assert curve == pytest.approx(np.polyval(theta[::-1], at), abs=PIXEL)
    assert tab.layer("race", "points")[1][:10] == pytest.approx(POINTS[1])

    tab.move(step=scores.step.size - 3)
    tab.page.click("#play")
    tab.page.wait_for_selector("#step-value:text-is('1000')")
    assert tab.page.text_content("#play") == "Play"


def test_the_keyboard_reaches_every_control_and_a_phone_needs_no_sideways_scroll(
    show, default_page
):
    tab = show(default_page).wait()
    tab.page.keyboard.press("Tab")  # to the choice of view
    for _ in range(6):
        tab.page.keyboard.press("Tab")
        tab.page.keyboard.press("ArrowRight")
    shown = tab.page.locator(".slider:not(.in-race) b").all_text_contents()
    assert shown == ["4", "−30 (λ = 9.4e-14)", "15", "0.5", "2 of 20"]
    assert tab.page.is_visible("#plot-errors-lam")
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.page.wait_for_function("document.documentElement.scrollWidth <= 360")


def test_a_file_is_shown_with_its_automatic_choice_and_its_names_stay_text(show, tmp_path):
    x_name, y_name = "$$x$$ & $x$", "</script><img src=x>{{1+1}}"
    x = np.arange(1990.0, 2020)
    y = 1e9 + 0.1 * (x - 2000) ** 2 + np.random.default_rng(0).normal(size=30)
    pd.DataFrame({x_name: x, y_name: y}).to_csv(tmp_path / "data.csv", index=False)
    out = tmp_path / "page.html"
    assert main(["explore", str(tmp_path / "data.csv"), "--out", str(out), "--no-race"]) == 0
    tab, grid = show(out).wait(), jp.sweep(x, y)
    assert tab.page.text_content("h1") == tab.page.title() == f"{y_name} against {x_name}"
    labels = "[...view.model.below, ...view.model.left].map((a) => a.axis_label)"
    assert tab.of_plot("data", f"{labels}.map((label) => [label.type, label.text])") == [
        ["PlainText", x_name],
        ["PlainText", y_name],
    ]
    at, automatic = tab.layer("data", "reference")
    assert automatic == pytest.approx(jp.fit(x, y)(at), abs=1e-3, rel=0)

    tab.move(degree=7, lam=12)
    model = jp.fit(x, y, 7, grid.lams[12])
    assert tab.layer("data", "fit")[1] == pytest.approx(model(at), abs=0.05, rel=0)
    assert tab.coef() == pytest.approx(model.coef, rel=1e-5)
    assert tab.score("held_out") == pytest.approx(
        grid.scores.loo.values[7, 12] ** 0.5, **THREE_DIGITS
    )
    tab.page.click("#automatic")
    best = [grid.best().degree, grid.lams.tolist().index(grid.best().lam)]
    assert np.ravel(tab.layer("map", "picked")).tolist() == best
    assert np.ravel(tab.layer("map", "star")).tolist() == best


def test_a_million_rows_are_fitted_whole_and_drawn_thinned(show):
    x = np.linspace(0, 1, 1_000_000)
    y = x + np.random.default_rng(0).normal(size=len(x))
    y[123_457] = 50
    page = jp.explore(x, y, [0, 1], [0, 1], race=False)
    tab = show(page).wait()
    tab.move(degree=1, lam=0)
    assert tab.coef() == pytest.approx(np.polyfit(x, y, 1)[::-1], rel=1e-5)
    drawn = tab.layer("data", "points")[1]
    assert len(drawn) == 2000 and drawn.max() == 50 and len(page.html) < 2e6
    assert "1,000,000 rows fitted, 2,000 drawn" in tab.page.text_content("header")


def test_dates_and_weights_reach_the_page_and_an_undetermined_cell_says_so(show):
    days, y, weights = pd.date_range("2024-03-01", periods=4), [0, 1, 3, 2], [1, 2, 3, 4]
    tab = show(jp.explore(days, y, [1, 5], [0, 1], weights=weights)).wait()
    tab.move(degree=0, lam=0)
    assert tab.coef() == pytest.approx(jp.fit(days, y, 1, weights=weights).coef, rel=1e-5)
    assert pd.to_datetime(tab.layer("data", "points")[0], unit="ms").tolist() == days.tolist()
    tab.move(degree=1)
    assert "Too few points" in tab.page.text_content("#coef") and np.isnan(tab.score("train"))


def test_a_notebook_shows_a_page_of_the_users_truth_in_a_frame(show, tmp_path):
    options = {"truth": np.exp, "domain": (1, 3), "n": 8, "noise": 0, "datasets": 2, "race": False}
    page = jp.explore(degrees=2, lams=0.5, **options)
    assert html.escape(page.html) in page._repr_html_()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{page._repr_html_()}", "utf-8")
    tab = show(tmp_path / "notebook.html")
    tab.page.frame_locator("iframe").locator("[data-ready]").wait_for()
    shown = tab.page.frames[1].locator("#coef td:first-of-type").all_text_contents()
    x = np.linspace(1, 3, 8)
    expected = jp.fit(x, np.exp(x), 2, 0.5).coef
    assert [float(text.replace("−", "-")) for text in shown] == pytest.approx(expected, rel=1e-5)


def test_a_grid_too_wild_for_an_automatic_choice_is_still_shown(show):
    tab = show(jp.explore(*POINTS, degrees=9, lams=0, race=False)).wait()
    assert tab.coef() == pytest.approx(jp.fit(*POINTS, 9).coef, rel=1e-5)
    assert tab.page.locator("#automatic").count() == 0


def test_only_the_default_truth_follows_the_book():
    small = {"degrees": 1, "lams": 0, "n": 10, "noise": 0.3, "datasets": 1, "race": False}
    assert '"asBook": true' in jp.explore(**small).html
    assert '"asBook": false' in jp.explore(truth=np.tanh, **small).html


def test_simulated_noise_has_its_stated_size():
    x, targets = DRAWS.training(100, 0.5)
    test_x, test_t = DRAWS.test(0.1)
    assert np.std(targets - sine(x)) == pytest.approx(0.5, rel=0.05)
    assert np.std(test_t - sine(test_x)) == pytest.approx(0.1, rel=0.07)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lams": np.geomspace(1e-9, 1, 500)}, "the limit is 5,000,000"),
        ({"x": [0, 1], "y": [0, 1], "lams": np.arange(10_000)}, "the limit is 5,000,000"),
        ({"degrees": range(32)}, "the limit for a page is 30"),
        ({"x": [0, 1, 2]}, "both x and y"),
        ({"x": np.eye(3), "y": [0, 1, 2]}, "one input, and x has 3"),
        ({"x": [1, 1, 1], "y": [0, 1, 2]}, "a single value"),
        ({"x": [0, 1], "y": [0, 1], "noise": 0.3}, "noise is for simulated data"),
        ({"weights": [1, 2]}, "weights needs x and y"),
        ({"basis": jp.Fourier(1.0)}, "basis must be one of"),
    ],
)
def test_what_a_page_cannot_show_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        jp.explore(**arguments)


def test_the_command_keeps_its_input_and_names_the_missing_extra(tmp_path, monkeypatch, capsys):
    data = tmp_path / "data.csv"
    data.write_text("x,y\n0,1\n1,3\n2,4\n")
    assert main(["explore", str(data), "--out", str(data)]) == 1
    assert "would overwrite" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "bokeh", None)
    assert importlib.util.find_spec("bokeh") is None
    assert main(["explore", "--out", str(tmp_path / "page.html")]) == 1
    assert '".[explore]"' in capsys.readouterr().err
