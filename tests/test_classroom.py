"""The book's names, the plot that a lecturer draws, and the notebook."""

from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import jaxpoly as jp
from jaxpoly.prml import CONVENTION, POINTS

NOTEBOOK = Path(__file__).parents[1] / "docs" / "classroom.ipynb"


def test_the_convention_gives_the_solution_of_the_books_equation():
    x, t = POINTS
    powers = np.vander(x, 10, increasing=True)
    expected = np.linalg.solve(powers.T @ powers + 0.1 * np.eye(10), powers.T @ t)
    assert jp.fit(x, t, 9, 0.1, **CONVENTION).coef == pytest.approx(expected, rel=1e-9)


def test_the_books_points_cannot_be_changed_by_accident():
    with pytest.raises(ValueError, match="read-only"):
        POINTS[1][0] += 1


def test_a_model_is_drawn_beside_the_truth_and_without_bands():
    model = jp.fit(*POINTS, 3)
    ax = model.plot(truth=np.cos, bands=False)
    x, truth = next(line for line in ax.lines if line.get_label() == "truth").get_data()
    assert (x[0], x[-1]) == (0, 1) and truth == pytest.approx(np.cos(x))
    assert not any("band" in label for label in ax.get_legend_handles_labels()[1])
    labels = model.plot().get_legend_handles_labels()[1]
    assert "95% confidence band" in labels and "truth" not in labels


def test_the_notebook_runs_and_shows_what_its_text_says(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "Warning" not in printed
    assert "-25.43" in printed and "-5321.83" in printed  # Table 1.1
    assert "Degree 1: high bias" in printed and "Degree 8: high variance" in printed
    shown = [output.get("data", {}) for output in outputs]
    assert sum("image/png" in data for data in shown) == 6
    page, film = (data["text/html"] for data in shown if "text/html" in data)
    assert page.startswith("<iframe") and "<img" in film
