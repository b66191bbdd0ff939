"""Every experiment runs as a user would run it, and finds what the gallery says it finds."""

import contextlib
import functools
import io
import re
import runpy
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDER, DOCS = ROOT / "experiments", ROOT / "docs"
NAMES = sorted(script.stem for script in FOLDER.glob("[!_]*.py"))
GALLERY = (DOCS / "gallery.md").read_text("utf-8")


class Result(NamedTuple):
    text: str
    out: Path

    def rows(self, label):
        """The numbers on each line that starts with `label`."""
        lines = re.findall(rf"^ *{re.escape(label)} (.*)", self.text, re.MULTILINE)
        return [[float(number) for number in line.split()] for line in lines]

    def numbers(self, before):
        """The number that follows each `before`."""
        text = self.text.replace("−", "-")
        return [float(n) for n in re.findall(rf"{re.escape(before)} (-?\d+(?:\.\d+)?)", text)]


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    """Runs a script in an empty folder, once for each set of options."""

    @functools.cache
    def run(name, *options):
        folder, script = tmp_path_factory.mktemp(name), str(FOLDER / f"{name}.py")
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(io.StringIO()) as printed,
            warnings.catch_warnings(action="error", category=UserWarning),
        ):
            # The oldest matplotlib sets off a pyparsing warning that is of both kinds.
            warnings.simplefilter("ignore", DeprecationWarning)
            patch.chdir(folder)
            patch.syspath_prepend(FOLDER)
            patch.setattr(sys, "argv", [script, *options])
            runpy.run_path(script, run_name="__main__")
        (out,) = folder.iterdir()
        return Result(printed.getvalue(), out)

    return run


@pytest.mark.parametrize("name", NAMES)
def test_writes_the_figures_that_the_gallery_shows_under_its_command(experiment, name):
    out = experiment(name).out
    (section,) = (part for part in GALLERY.split("###") if f"python experiments/{name}.py" in part)
    shown = set(re.findall(r"figures/(\w+)\.png", section))
    assert shown and out.name == "results"
    for kind in ("png", "pdf"):
        assert {path.stem for path in out.glob(f"*.{kind}")} == shown
    assert {path.stem for path in out.glob("*.gif")} == set(re.findall(r"(\w+)\.gif", section))


def test_the_gallery_holds_only_existing_scripts_and_small_figures():
    assert sorted(re.findall(r"experiments/(\w+)\.py", GALLERY)) == NAMES
    figures = [DOCS / path for path in re.findall(r"figures/\w+\.(?:png|gif)", GALLERY)]
    assert sorted(figures) == sorted((DOCS / "figures").iterdir())
    most_bytes = {".png": 40_000, ".gif": 200_000}
    assert all(path.stat().st_size <= most_bytes[path.suffix] for path in figures)


def test_out_names_a_folder_that_need_not_exist(experiment):
    assert (experiment("prml_1_17", "--out", "new/deep").out / "deep" / "prml_1_17.png").exists()


def test_table_1_1_matches_the_book(experiment):
    result = experiment("prml_1_4")
    assert result.rows("w0") == [[0.19, 0.19, 0.82, 0.82, 0.31, 0.31, 0.35, 0.35]]
    for j in range(10):
        (row,) = result.rows(f"w{j}")
        np.testing.assert_allclose(row[::2], row[1::2], rtol=2e-7)


def test_table_1_2_matches_the_book_at_other_penalties(experiment):
    result = experiment("prml_1_7")
    assert result.numbers("at ln λ =") == pytest.approx([-16.0813, np.log(10)], abs=1e-4)
    assert result.rows("w9")[0][2:] == [162.20, 72.68, 72.68, 0.20, 0.01, 0.01]
    for j in range(10):
        (row,) = result.rows(f"w{j}")
        assert (row[3], row[6]) == (row[4], row[7])


def test_figure_3_6_has_its_minimum_where_the_book_has(experiment):
    assert experiment("prml_3_5").numbers("least at ln λ =") == pytest.approx([-0.3], abs=0.1)


def test_figure_3_14_follows_eq_3_86(experiment):
    result = experiment("prml_3_14")
    assert [result.rows(f"M = {m}")[0][0] for m in (0, 3, 4, 9)] == [-23.1, -13.93, -13.71, -16.29]


def test_unconverged_descent_hides_overfitting(experiment):
    text = experiment("noisy_sine").text
    assert re.search(r"M = 1, N = 10\n.*underfits.*\n.*underfits.*; converged", text)
    assert re.search(r"M = 9, N = 10\n.*overfits.*\n.*fits well.*not converged", text)


def assert_diagnosed(result):
    assert "Degree 1: high bias" in result.text
    assert "Degree 8: high variance" in result.text


def test_water_flow_says_when_its_data_are_made_up(experiment):
    result = experiment("water_flow")
    assert "made-up data" in result.text
    assert_diagnosed(result)


def test_water_flow_reproduces_the_exercise(experiment, shared_data):
    result = experiment("water_flow", "--data", str(shared_data / "ex5data1.mat"))
    assert "made-up" not in result.text
    assert_diagnosed(result)
    assert result.rows("m = 12")[0] == [22.373906, 29.433818]
    assert result.rows("λ = 3")[0][1] == 3.822907
    assert result.numbers("Test error at λ = 3:") == [3.8599]
    assert result.numbers("minibatch descent:") == pytest.approx([3.8599], abs=0.02)


def test_water_flow_explains_a_missing_file(experiment):
    with pytest.raises(SystemExit, match=r"--data: .*absent\.mat"):
        experiment("water_flow", "--data", "absent.mat")


def test_every_optimizer_arrives_on_legendre_and_no_first_order_one_always_on_powers(experiment):
    powers, legendre = experiment("optimizer_race").text.split("Legendre")
    assert legendre.count("63 of 63") == 5
    # At a condition number of 1e13, whether L-BFGS arrives depends on the library's rounding.
    first_order = powers.split("lbfgs")[0]
    assert (first_order.count(" of 63"), first_order.count("63 of 63")) == (4, 0)


def test_double_descent_peaks_at_interpolation_and_the_best_penalty_removes_it(experiment):
    result = experiment("double_descent")
    assert result.numbers("peaks at degree") == [14]
    assert result.numbers("peaks at sample size") == [15]
    assert min(result.numbers(", at")) > 100 * max(
        result.numbers("gives") + result.numbers("it is")
    )


def test_early_stopping_is_nearly_as_good_as_ridge(experiment):
    stopped, ridge = experiment("early_stopping").numbers("least error")
    assert ridge < stopped < 1.15 * ridge


def test_the_automatic_choice_and_the_evidence_win_the_contest(experiment):
    result = experiment("selection_contest")
    (auto, evidence, *others), (margin, *_) = (
        result.rows(label)[0] for label in ("mean loss", "its standard error")
    )
    assert 0 < auto < 0.05 - 3 * margin
    assert 10 * max(auto, evidence) < min(others)


def test_least_squares_on_gaussian_inputs_meets_its_closed_form(experiment):
    result = experiment("gaussian_inputs")
    assert "infinite at p = [39, 40, 41]" in result.text
    assert result.numbers("at most")[0] < 3


def test_random_features_peak_at_interpolation_by_their_seed_unless_penalised(experiment):
    result = experiment("random_features")
    assert result.numbers("peak is at width") == [40]
    weak, tuned = np.array(re.findall(r"^ *\d+ +(\S+) +(\S+)$", result.text, re.MULTILINE), float).T
    peak = weak.argmax()
    assert weak[peak] > 2 * max(weak[:peak].min(), weak[peak:].min())
    assert (np.diff(tuned) < 0).all()
    inputs, noise, seed = (result.numbers(f"the {name}")[0] for name in ("inputs", "noise", "seed"))
    assert seed > 2 * (inputs + noise)


def test_the_lasso_beats_ridge_and_ridge_beats_neighbours_on_a_sparse_truth(experiment):
    result = experiment("three_estimators")
    (neighbours, lasso, ridge), margin = result.numbers("least error"), max(result.numbers("±"))
    assert 0.25 < lasso < ridge - 3 * margin
    assert ridge < neighbours - 3 * margin


def test_ridge_beats_descent_and_descent_beats_adam(experiment):
    result = experiment("trained_against_ridge")
    ridge, plain, minibatch, adam = result.rows("error")[0]
    assert ridge < plain < minibatch < adam
    assert plain < 1.15 * ridge
    assert [part > 0 for part in result.rows("of which from the seed")[0]] == [0, 0, 1, 0]


def test_a_penalty_for_each_coefficient_beats_a_shared_one(experiment):
    result = experiment("relevance")
    (shared,), (each,) = result.rows("one λ"), result.rows("a λ each")
    assert each[0] > shared[0]
    assert [shared[2], each[2]] == pytest.approx([0.33, 0.26], abs=0.006)
