"""Long calls show a bar where someone is watching, and warnings point at the user's line."""

import sys

import numpy as np
import pytest
from oracle import noisy_sine

import jaxpoly as jp
from jaxpoly import _progress

X, Y = noisy_sine(30)


@pytest.fixture
def terminal(capsys, monkeypatch):
    """Run a call as if on a terminal, and return what it wrote there."""

    def run(call, delay, watched=True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
        monkeypatch.setattr(_progress, "DELAY", delay)
        monkeypatch.setattr(_progress, "_BETWEEN_BARS", 0)
        call()
        return capsys.readouterr().err

    return run


CALLS = {
    "fit": (lambda: jp.fit(X, Y, 2, robust=True), "/30 "),
    "sweep": (lambda: jp.sweep(X, Y, 2, folds=3), "folds"),
    "fit_many": (lambda: jp.fit_many([X, X + 1], [Y, Y], 2), "series"),
    "learning_curve": (lambda: jp.learning_curve(X, Y, 1, sizes=[4, 8]), "sizes"),
    "compare_degrees": (lambda: jp.compare_degrees(X, Y), "rows"),
    "posterior": (lambda: jp.posterior(X, Y, 3), "rows"),
    "compare_optimizers": (lambda: jp.compare_optimizers(X, Y, 1, 0, ["plain"], 9), "steps"),
    "bootstrap": (lambda: jp.bootstrap(X, Y, 1, 1, datasets=50), "data sets"),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_bar_appears_only_on_a_terminal_and_after_the_wait(terminal, name):
    call, counted = CALLS[name]
    shown = terminal(call, delay=0)
    assert f"{name}: " in shown
    assert counted in shown
    assert not shown.rstrip("\r").split("\r")[-1].strip()  # it is wiped
    assert not terminal(call, delay=3600)
    assert not terminal(call, delay=0, watched=False)


def test_only_the_outermost_stage_has_a_bar(terminal):
    @_progress.reported
    def nested():
        for _ in _progress.track("ab", "letters"):
            list(_progress.track("123", "digits"))

    shown = terminal(nested, delay=0)
    assert "letters" in shown
    assert "digits" not in shown


def test_a_study_can_be_told_to_show_none(terminal):
    def study():
        jp.bias_variance(np.sin, noise=1, degrees=[1, 40], datasets=50, progress=False)

    assert not terminal(study, delay=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: jp.fit([0, 0, 1], [1, 2, 3], 2),
        lambda: jp.fit(X, Y, 1)(9.0),
        lambda: jp.sweep(X, Y, [0, 1], 0).best("loo"),
    ],
)
def test_a_warning_names_the_line_that_called(call):
    with pytest.warns(Warning) as caught:
        call()
    assert {warning.filename for warning in caught} == {__file__}
